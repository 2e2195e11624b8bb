"""The rule that a clustering leaves. It is applied like any other, but has no error rate."""

from dataclasses import dataclass, replace
from typing import ClassVar, NoReturn, Self

from minrisk.core.arrays import Data
from minrisk.core.errors import InputError
from minrisk.decision.policy import Policy
from minrisk.workflow.rule import Rule

_NO_TRUTH = (
    "This rule assigns rows to clusters, which are not true classes, so it has no error to test. "
    "To set clusters against classes, use `minrisk cluster --class`."
)


@dataclass(frozen=True, eq=False, repr=False)
class ClusterRule(Rule):
    """Assigns rows to clusters 1 to K, or calls them unknown. `error` and `cost` are NaN."""

    has_error: ClassVar[bool] = False

    def __repr__(self) -> str:
        shape = f"{len(self.classes_)} clusters from {len(self.features)} columns"
        return f"ClusterRule({self.name}, {shape})"

    def with_policy(self, policy: Policy) -> Self:
        """The same rule under another policy, with no refit."""
        return replace(self, model=self.model.with_policy(policy))

    @property
    def assessment(self) -> NoReturn:
        raise InputError(_NO_TRUTH)

    def test(self, table: Data, y: Data = None, notes: list[str] | None = None) -> NoReturn:
        raise InputError(_NO_TRUTH)
