"""The table of truth by action, as the terminal, the report and the figure lay it out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.evaluation.assessment import Assessment

RIGHT, WRONG, REJECTED = range(3)
_MOST_COMMON = 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Counts of rows, with right answers on the diagonal.

    Attributes
    ----------
    truths, heads : list of str
        The heads are the A actions, and then each kind of rejection that occurred.
    counts, kinds : (truths, heads) arrays
        A kind is `RIGHT` for a class's cheapest action, `WRONG` for the others, or `REJECTED`.
    costs : (classes, A) array
    are_answers : bool
        Whether every head is just the most probable class.
    """

    truths: list[str]
    heads: list[str]
    counts: Integers
    kinds: Integers
    costs: Floats
    are_answers: bool

    @classmethod
    def of(cls, assessment: Assessment) -> Self:
        table, counts, terms = assessment.table(), assessment.counts, assessment.decision.terms
        truths, actions = list(map(str, table["truth"])), len(terms.actions)
        places = {truth: k for k, truth in enumerate(truths)}
        order = np.argsort([places.get(str(a), len(places)) for a in terms.actions], kind="stable")
        shown = np.append(order, actions + np.flatnonzero(counts[:, actions:].any(axis=0)))
        costs, kinds = terms.costs[:, order], np.full((len(truths), len(shown)), REJECTED)
        kinds[:, :actions] = WRONG
        kinds[: len(costs), :actions][costs == costs.min(axis=1, keepdims=True)] = RIGHT
        heads = np.array(table.columns[1:], object)[shown].tolist()
        are_answers = terms.policy.loss is None and len(shown) == actions
        return cls(truths, heads, counts[:, shown], kinds, costs, are_answers)

    @property
    def actions(self) -> list[str]:
        return self.heads[: self.costs.shape[1]]

    @property
    def commonest(self) -> list[tuple[str, str, int]]:
        """The truth, the action and the rows of the commonest mistakes."""
        cells = np.argwhere((self.kinds == WRONG) & (self.counts > 0))
        cells = cells[np.argsort(-self.counts[tuple(cells.T)], kind="stable")[:_MOST_COMMON]]
        return [(self.truths[i], self.heads[j], int(self.counts[i, j])) for i, j in cells]
