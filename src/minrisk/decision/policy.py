"""What the user wants of a decision: losses, priors, and when not to decide."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.arrays import Floats, Labels
from minrisk.core.errors import InputError, listed
from minrisk.decision.bayes import Priors, keys_by_class, meant_classes

Loss = Mapping[Any, Mapping[Any, float]]


class LossTable(NamedTuple):
    """The actions (A,), and their costs (K, A) with one row for each true class."""

    actions: Labels
    costs: Floats


def loss_table(loss: Loss | None, classes: Labels) -> LossTable:
    """A loss in the order of the classes. None costs 1 for each error."""
    if loss is None:
        return LossTable(classes, 1 - np.eye(len(classes)))
    rows = [loss[key] for key in keys_by_class(loss, classes, "the loss table")]
    names = list(dict.fromkeys(action for row in rows for action in row))
    for label, row in zip(classes, rows, strict=True):
        if absent := [name for name in names if not _is_number(row.get(name))]:
            raise InputError(
                f"The loss table has no cost for the action {listed(absent)} when the truth is "
                f"{str(label)!r}. The classes are {listed(classes)}; the actions {listed(names)}."
            )
    labels = meant_classes(names, classes)
    actions, are_classes = [labels.get(name, name) for name in names], len(labels) == len(names)
    costs = np.array([[row[name] for name in names] for row in rows], np.float64)
    return LossTable(np.array(actions, classes.dtype if are_classes else object), costs)


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


@dataclass(frozen=True)
class Policy:
    """How posteriors become actions. No part of it enters a fit, so any can change afterwards.

    Parameters
    ----------
    loss : {truth: {action: cost}}, optional
        Actions need not be classes. By default they are, and each error costs 1.
    priors : {label: p} or "equal", optional
        The class shares where the rule is used, in place of the classifier's own.
    reject_cost : float, optional
        The cost of not deciding. A row whose best action risks more is `doubtful`.
    max_review : float, optional
        The largest share of ordinary rows to call `doubtful`. They are those for which knowing
        the class would save most.
    unknown : float, optional
        The share of ordinary rows that may be called `unknown`, as the price of catching rows of
        no known class. By default only grossly foreign rows are, and with 0 none is.
    otherwise : optional
        The action for `unknown` and `invalid` rows. By default they get none.

    Examples
    --------
    >>> loss = {"good": {"pass": 0, "scrap": 1}, "bad": {"pass": 20, "scrap": 0}}
    >>> policy = Policy(loss, priors={"good": 0.98, "bad": 0.02}, unknown=0.01, otherwise="scrap")
    """

    loss: Loss | None = None
    priors: Priors = None
    reject_cost: float | None = None
    max_review: float | None = None
    unknown: float | None = None
    otherwise: Any = None

    def __post_init__(self) -> None:
        rows = self.loss.values() if isinstance(self.loss, Mapping) else [self.loss]
        if self.loss is not None and not all(isinstance(row, Mapping) and row for row in rows):
            raise InputError("loss must be keyed by name, as {truth: {action: cost}}.")
        if self.reject_cost is not None and not _is_number(self.reject_cost):
            raise InputError(f"reject_cost must be a number, not {self.reject_cost!r}.")
        for name in "max_review", "unknown":
            share = getattr(self, name)
            if share is not None and not (_is_number(share) and 0 <= share < 1):
                raise InputError(f"{name} must be a share below 1, such as 0.02, not {share!r}.")

    @property
    def has_costs(self) -> bool:
        """Whether decisions are judged by something other than their errors."""
        return self.loss is not None or self.reject_cost is not None
