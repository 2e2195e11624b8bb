"""What was decided about each row, and why."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, Labels

if TYPE_CHECKING:
    from minrisk.decision.terms import Terms

REVIEW = "review"
STATUSES = "ok", "doubtful", "unknown", "invalid"


class Cause(IntEnum):
    """Why a row was not decided. `OUTSIDE + j` blames column j."""

    NONE = 0
    DOUBT = 1
    EMPTY = 2
    DISTANT = 3
    IMPOSSIBLE = 4
    OUTSIDE = 5


_STATUS_OF_CAUSE = np.array([0, 1, 3, 2, 2, 2])


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """Decisions about n rows.

    Attributes
    ----------
    predicted : (n,) array
        The most probable class, whatever the status.
    action : (n,) array
        The action of least risk; "review" for a doubtful row; and the policy's `otherwise`, or
        None, for an unknown or invalid one.
    status : (n,) array
        "ok", "doubtful", "unknown" or "invalid".
    reason : (n,) array
        Why the status is not "ok", or "".
    risk : (n,) array
        The expected loss of the best action other than rejecting.
    posteriors : (n, K) array
        Under the priors of use, in the order of `classes`.
    """

    terms: "Terms"
    posteriors: Floats
    chosen: Integers
    best_action: Integers
    risk: Floats
    causes: Integers
    columns: tuple[str, ...] = ()

    @classmethod
    def blank(cls, terms: "Terms", rows: int, columns: tuple[str, ...] = ()) -> Self:
        """Room for `Terms.fill` to write in."""
        chosen, best_action = np.empty((2, rows), np.int64)
        posteriors, causes = np.empty((rows, len(terms.classes))), np.zeros(rows, np.int64)
        return cls(terms, posteriors, chosen, best_action, np.empty(rows), causes, columns)

    @property
    def arrays(self) -> tuple[Floats, Integers, Integers, Floats, Integers]:
        return self.posteriors, self.chosen, self.best_action, self.risk, self.causes

    def __len__(self) -> int:
        return len(self.risk)

    def __getitem__(self, rows: Any) -> Self:
        posteriors, chosen, action, risk, causes = (array[rows] for array in self.arrays)
        return type(self)(self.terms, posteriors, chosen, action, risk, causes, self.columns)

    def __repr__(self) -> str:
        counts = ", ".join(f"{status}={count}" for status, count in self.counts.items())
        return f"Decision(rows={len(self)}, {counts})"

    @property
    def classes(self) -> Labels:
        return self.terms.classes

    @cached_property
    def predicted(self) -> Labels:
        return self.classes[self.chosen]

    @property
    def doubts(self) -> Floats:
        """What the policy's cut is on: the risk, or under `max_review` its avoidable part."""
        return self.terms.doubts(self.posteriors, self.best_action, self.risk)

    @cached_property
    def status_codes(self) -> Integers:
        """Places in `STATUSES`."""
        return _STATUS_OF_CAUSE.take(self.causes, mode="clip")

    @property
    def counts(self) -> dict[str, int]:
        """The number of rows of each status."""
        return dict(
            zip(STATUSES, np.bincount(self.status_codes, minlength=4).tolist(), strict=True)
        )

    @cached_property
    def status(self) -> Labels:
        return np.array(STATUSES, object)[self.status_codes]

    @cached_property
    def action(self) -> Labels:
        if not self.causes.any():
            return self.terms.actions[self.best_action]
        otherwise: Any = self.terms.otherwise
        names = np.array([*self.terms.actions.tolist(), REVIEW, otherwise, otherwise], object)
        rejected = len(self.terms.actions) - 1 + self.status_codes
        return names[np.where(self.causes, rejected, self.best_action)]

    @cached_property
    def reason(self) -> Labels:
        blamed = range(int(self.causes.max(initial=0)) - Cause.OUTSIDE + 1)
        names = [repr(self.columns[j]) if self.columns else f"column {j + 1}" for j in blamed]
        reasons = [
            "",
            f"the {self.terms.doubt_name} of the best action is above {self.terms.cut:.3g}",
            "the row has no usable measurement",
            "unlike every training row",
            "every class has zero density here",
            *(f"{name} is far outside the training range" for name in names),
        ]
        return np.array(reasons, object)[self.causes]
