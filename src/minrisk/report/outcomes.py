"""The table of truth by action, laid out for a page."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Integers
from minrisk.evaluation.assessment import Assessment

_MOST_COMMON = 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Counts of rows, without the kinds of rejection that did not occur.

    `kinds` has "right" for a class's cheapest action, "wrong" for the rest, and else "other".
    """

    truths: list[str]
    actions: list[str]
    counts: Integers
    kinds: list[list[str]]

    @classmethod
    def of(cls, assessment: Assessment) -> Self:
        table, counts, costs = assessment.table(), assessment.counts, assessment._costs
        kinds = np.full(counts.shape, "other")
        kinds[:, : costs.shape[1]] = np.where(costs == costs.min(axis=1)[:, None], "right", "wrong")
        shown = np.flatnonzero(((kinds != "other") | (counts > 0)).any(axis=0))
        truths, names = list(map(str, table["truth"])), [table.columns[1 + j] for j in shown]
        return cls(truths, names, counts[:, shown], kinds[:, shown].tolist())

    @property
    def commonest(self) -> list[tuple[str, str, int]]:
        """The truth, the action and the rows of the commonest mistakes."""
        cells = np.argwhere((np.array(self.kinds) == "wrong") & (self.counts > 0))
        cells = cells[np.argsort(-self.counts[tuple(cells.T)], kind="stable")[:_MOST_COMMON]]
        return [(self.truths[i], self.actions[j], int(self.counts[i, j])) for i, j in cells]
