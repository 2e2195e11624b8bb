"""Searches for the best subset of each size, under any criterion."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import InputError, require_choice, require_positive
from minrisk.features.criterion import Criterion, extended

# Efforts are seconds of work, as a criterion estimates them from sizes; no clock is read.
_MOST_EFFORT = 600.0
_PROOF_EFFORT = 60.0
_FIRST_PAIR_EFFORT = 2.0
_LATER_PAIRS_EFFORT = 0.25
_TIE = 1e-9  # scores this close are equal, so that rounding never decides
_BATCH = 2**15  # subsets
_NODES = 2**11  # expanded at a time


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

    def drop_one(self, size: int) -> bool:
        """Try the best subset of a size without each member; the last of equals goes."""
        subset = self.subsets[size]
        scores = self.criterion.dropping(subset[None])[0]
        worst = size - 1 - _first_best(scores[::-1])
        self.nodes += size
        return self.offer(np.delete(subset, worst)[None], scores[worst, None])

    def require(self, effort: float, what: str, remedy: str) -> None:
        if effort > self.budget:
            times = f"{effort / self.budget:,.0f}" if effort < 1e9 * self.budget else "over 1e9"
            raise InputError(
                f"{what} among {len(self.criterion):,} features would take about {times} times the "
                f"work that its budget allows. {remedy}, or raise the budget."
            )


def _ranking(search: Search, sizes: range) -> None:
    order = ranked(search.add_one(0))
    for size in range(2, sizes[-1] + 1):
        search.score(order[None, :size])


def _require_forward(search: Search, last: int, passes: int) -> None:
    d, effort = len(search.criterion), search.criterion.effort
    work = passes * sum((d - size) * effort(size + 1) for size in range(last))
    search.require(work, f"Adding {last} one by one", "Select fewer, use a quicker criterion")


def _forward(search: Search, sizes: range) -> None:
    _require_forward(search, sizes[-1], 1)
    for size in range(sizes[-1]):
        search.add_one(size)


def _backward(search: Search, sizes: range) -> None:
    d = len(search.criterion)
    work = sum(map(search.criterion.effort_of_dropping, range(2, d + 1)))
    search.require(work, "A backward search", "Use a floating one")
    search.score(np.arange(d)[None])
    for size in range(d, 1, -1):
        search.drop_one(size)
    search.proven.add(d - 1)


def _floating(search: Search, sizes: range) -> None:
    """Add the best feature, then drop features while that improves on the smaller subsets.

    Where it is cheap, a step also tries adding two, which finds features that are useless alone.
    The search runs two sizes past the last, to be able to float back to it.
    """
    d, size, spare = len(search.criterion), 0, _LATER_PAIRS_EFFORT
    _require_forward(search, last := min(d, sizes[-1] + 2) if sizes[-1] > 1 else 1, 2)
    paired: set[bytes] = set()
    while size < last:
        search.add_one(size)
        if size and (start := search.subsets[size - 1].tobytes()) not in paired:
            effort = math.comb(d - size + 1, 2) * search.criterion.effort(size + 1)
            if effort <= (_FIRST_PAIR_EFFORT if size == 1 else spare):
                search.add_two(size - 1)
                paired.add(start)
                spare -= effort * (size > 1)
        size += 1
        while size > 2 and search.drop_one(size):
            size -= 1


def _exhaustive(search: Search, sizes: range) -> None:
    """Smaller sizes than those asked for are searched in full too, if the budget allows."""
    d = len(search.criterion)

    def work(sizes: range) -> float:
        return sum(min(math.comb(d, k), 10**30) * search.criterion.effort(k) for k in sizes)

    what = f"Trying every subset of {'up to ' * (len(sizes) > 1)}{sizes[-1]}"
    search.require(work(sizes), what, "Use a floating search or branch and bound")
    if work(every := range(1, sizes.stop)) <= min(search.budget, 1 + 2 * work(sizes)):
        sizes = every
    else:
        _floating(search, range(1, sizes.start))
    for size in sizes:
        search.scores.pop(size, None)
        for subsets in combinations(d, size):
            search.score(subsets)
        search.proven.add(size)


def _branch_and_bound(search: Search, sizes: range) -> None:
    """A floating search gives the first bounds, and stands where the budget runs out."""
    if not search.criterion.is_monotone:
        raise InputError(
            "Branch and bound needs a criterion that never falls when a feature is added, and a "
            "held-out error or cost can. Use 'bhattacharyya', or an exhaustive or floating search."
        )
    _floating(search, sizes)
    search.nodes, left, d = 0, search.budget, len(search.criterion)
    unproven = [size for size in sizes if size not in search.proven and size < d]
    for place, size in enumerate(unproven):
        left -= _prove(search, size, left / (len(unproven) - place))


def _prove(search: Search, size: int, budget: float) -> float:
    """Drop features from the whole set, depth first, while a node can beat the best subset.

    The first `kept` features of a node stay in all of its descendants. The others are ordered by
    what their loss costs, and child i drops the i-th and keeps those before it. So the largest
    branches lack the most valuable features, and are cut soonest. Returns the effort spent.
    """
    criterion, spent = search.criterion, 0.0
    stack = [(np.arange(len(criterion))[None], np.zeros(1, np.int64), np.full(1, np.inf))]
    while stack:
        nodes, kept, scores = stack.pop()
        if not (can_win := scores > search.bound(size)).any():
            continue
        nodes, kept, k = nodes[can_win], kept[can_win], nodes.shape[1]
        if (spent := spent + len(nodes) * criterion.effort_of_dropping(k)) > budget:
            return spent - len(nodes) * criterion.effort_of_dropping(k)
        is_kept = np.arange(k) < kept[:, None]
        scores = np.where(is_kept, -np.inf, criterion.dropping(nodes))
        order = np.argsort(scores, axis=1, kind="stable")
        nodes = np.take_along_axis(nodes, order, axis=1)
        scores = np.take_along_axis(scores, order[:, : size + 1], axis=1)
        search.nodes += int((size + 1 - kept).sum())
        parents, kept = np.nonzero(scores > search.bound(size))
        scores, places = scores[parents, kept], np.arange(k - 1)
        children = nodes[parents[:, None], places + (places >= kept[:, None])]
        if (is_leaf := (kept == size) | (k - 1 == size)).any():
            leaves = children[is_leaf, :size]
            search.offer(leaves, scores[is_leaf] if k - 1 == size else criterion.scores(leaves))
            spent += len(leaves) * criterion.effort(size)
        inner = np.flatnonzero(~is_leaf)
        for start in range(0, len(inner), _NODES):
            part = inner[start : start + _NODES]
            stack.append((children[part], kept[part], scores[part]))
    search.proven.add(size)
    return spent


SEARCHES: dict[str, Callable[[Search, range], None]] = {
    "ranking": _ranking,
    "forward": _forward,
    "backward": _backward,
    "floating": _floating,
    "exhaustive": _exhaustive,
    "branch-and-bound": _branch_and_bound,
}


def run_search(
    name: str, criterion: Criterion, sizes: range, budget: float | None = None, share: float = 1.0
) -> Search:
    """Find a subset of each size up to the last of `sizes`; the exact searches prove those sizes.

    It may use that share of the budget.
    """
    require_choice("search", name, SEARCHES)
    usual = _PROOF_EFFORT if name == "branch-and-bound" else _MOST_EFFORT
    search = Search(
        criterion, share * require_positive("budget", usual if budget is None else budget)
    )
    SEARCHES[name](search, sizes)
    search.proven.add(len(criterion))
    return search
