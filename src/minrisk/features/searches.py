"""Searches for the best subset of each size, under any criterion."""

import math
from collections.abc import Callable

import numpy as np

from minrisk.core.errors import InputError, require_choice, require_positive
from minrisk.features.criterion import Criterion
from minrisk.features.record import Search, combinations, ranked
from minrisk.features.tree import FEW_SUBSETS, dive, prove

# Efforts are seconds of work, as a criterion estimates them from sizes; no clock is read.
_MOST_EFFORT = 600.0
_PROOF_EFFORT = 60.0
_FIRST_PAIR_EFFORT = 2.0
_DIVE_EFFORT = 0.1
_BEAM = 2**16
_EXTRA_EFFORT = 0.25  # for all the later pairs of a floating search, and as much for exchanges


def _ranking(search: Search, sizes: range) -> None:
    order = ranked(search.add_one(0))[: sizes[-1]]
    search.nodes += len(order) - 1
    for size, score in enumerate(search.criterion.growing(order)[1:, None], 2):
        search.offer(order[None, :size], score)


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

    Where it is cheap, a step also tries adding two, which finds features that are useless alone,
    and exchanging one, and a backward search sets the scores to beat. The search runs two sizes
    past the last, to be able to float back to it.
    """
    d, size, effort = len(search.criterion), 0, search.criterion.effort
    _require_forward(search, last := min(d, sizes[-1] + 2) if sizes[-1] > 1 else 1, 2)
    if search.criterion.is_monotone and math.comb(d, min(sizes[-1], d // 2)) > FEW_SUBSETS:
        dive(search, max(3, sizes[0]), _BEAM, _DIVE_EFFORT)
    tried: set[tuple[str, bytes]] = set()
    spare = {"first pair": _FIRST_PAIR_EFFORT, "pair": _EXTRA_EFFORT, "exchange": _EXTRA_EFFORT}

    def may(step: str, size: int, work: float = 0.0) -> bool:
        """Whether the step is new for that subset, and within what is left for its kind."""
        if (key := (step, search.subsets[size].tobytes())) in tried or work > spare.get(step, 0):
            return False
        tried.add(key)
        spare[step] = spare.get(step, 0) - work
        return True

    def is_bettered_by_exchange(size: int) -> bool:
        work = size * (d - size) * effort(size)
        is_open = size < d and size not in search.proven
        return is_open and may("exchange", size, work) and search.exchange_one(size)

    while size < last:
        if may("add", size):
            search.add_one(size)
        work = math.comb(d - size + 1, 2) * effort(size + 1)
        if size and may("first pair" if size == 1 else "pair", size - 1, work):
            search.add_two(size - 1)
        size += 1
        while size > 2:
            if search.drop_one(size):
                size -= 1
            elif not is_bettered_by_exchange(size):
                break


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
        left -= prove(search, size, left / (len(unproven) - place))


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
