"""What a search has found so far, and the steps that all searches are made of."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import InputError
from minrisk.features.criterion import Criterion, extended

_TIE = 1e-9  # scores this close are equal, so that rounding never decides
_BATCH = 2**15  # subsets


def _beyond(score: float) -> float:
    """What a score must exceed to be better."""
    return score + _TIE * max(abs(score), 1) if math.isfinite(score) else score


def _first_best(scores: Floats) -> int:
    return int(np.argmax(scores >= -_beyond(-float(scores.max()))))


def ranked(scores: Floats) -> Integers:
    """Places from best to worst; of equals, the earlier comes first."""
    order = np.argsort(-scores, kind="stable")
    falls = -np.diff(scores[order]) > _TIE * np.maximum(np.abs(scores[order][1:]), 1)
    return order[np.lexsort((order, np.append(0, falls.cumsum())))]


def combinations(count: int, size: int) -> Iterator[Integers]:
    """Every subset of that size, in order and in batches (m, size)."""
    if size == 2 and count < 2048:  # every floating search asks for these
        yield np.transpose(np.triu_indices(count, 1))
        return
    flat = itertools.chain.from_iterable(itertools.combinations(range(count), size))
    while len(batch := np.fromiter(itertools.islice(flat, _BATCH * size), np.int64)):
        yield batch.reshape(-1, size)


@dataclass(eq=False)
class Search:
    """A search under way or done: the best subset that it has seen of each size.

    Attributes
    ----------
    subsets, scores : {size: features in order}, {size: score}
    proven : set of int
        The sizes at which no subset can be better.
    nodes : int
        The subsets that have been scored; for branch and bound, the nodes of its tree.
    """

    criterion: Criterion
    budget: float
    subsets: dict[int, Integers] = field(default_factory=lambda: {0: np.arange(0)})
    scores: dict[int, float] = field(default_factory=dict)
    proven: set[int] = field(default_factory=set)
    nodes: int = 0

    def offer(self, subsets: Integers, scores: Floats) -> bool:
        """Keep the first best of subsets (m, k), if it is better than any seen of that size."""
        best, size = _first_best(scores), subsets.shape[1]
        if is_better := bool(scores[best] > self.bound(size)):
            self.subsets[size], self.scores[size] = np.sort(subsets[best]), float(scores[best])
        return is_better

    def bound(self, size: int) -> float:
        return _beyond(self.scores.get(size, -np.inf))

    def score(self, subsets: Integers) -> None:
        self.nodes += len(subsets)
        self.offer(subsets, self.criterion.scores(subsets))

    def others(self, size: int) -> Integers:
        return np.delete(np.arange(len(self.criterion)), self.subsets[size])

    def add_one(self, size: int) -> Floats:
        """Try the best subset of a size with each of the other features."""
        subset, others = self.subsets[size], self.others(size)
        scores = self.criterion.adding(subset, others)
        self.nodes += len(others)
        self.offer(extended(subset, others[:, None]), scores)
        self.proven |= {1} if not size else set()
        return scores

    def add_two(self, size: int) -> None:
        others = self.others(size)
        for pairs in combinations(len(others), 2):
            self.score(extended(self.subsets[size], others[pairs]))
        self.proven |= {2} if not size else set()

    def exchange_one(self, size: int) -> bool:
        """Try the best subset of a size with each member replaced by each other feature."""
        subset, others = self.subsets[size], self.others(size)
        rests = (np.delete(subset, place) for place in range(size))
        subsets = np.vstack([extended(rest, others[:, None]) for rest in rests])
        self.nodes += len(subsets)
        return self.offer(subsets, self.criterion.scores(subsets))

    def drop_one(self, size: int) -> bool:
        """Try the best subset of a size without each member; the last of equals goes."""
        subset = self.subsets[size]
        scores = self.criterion.dropping(subset[None])[0]
        worst = size - 1 - _first_best(scores[::-1])
        self.nodes += size
        return self.offer(np.delete(subset, worst)[None], scores[worst, None])

    def require(self, effort: float, what: str, remedy: str) -> None:
        if effort > self.budget:
            times = (
                f"{effort / self.budget:,.1f}"
                if effort < 1e6 * self.budget
                else "a million or more"
            )
            raise InputError(
                f"{what} among {len(self.criterion):,} features would take {times} times the "
                f"work that its budget allows. {remedy}, or raise the budget."
            )
