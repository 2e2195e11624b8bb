"""Branch and bound: drop features from the whole set for as long as a node can still win.

The first `kept` features of a node stay in all of its descendants. The others are ordered by what
their loss costs, and child i drops the i-th and keeps those before it. So the largest branches lack
the most valuable features, and are cut soonest. Nodes of one shape wait to be expanded together.
"""

import math
from collections import defaultdict
from functools import partial

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.blocks import map_blocks
from minrisk.features.criterion import Criterion
from minrisk.features.record import Search

_ROUND = 2**23  # k^2 times the nodes of k features that are expanded under one bound
_PARTS = 4  # of a round, for the threads
_BEAM = 2**18  # likewise, for the nodes of the first dive
FEW_SUBSETS = 10**6  # among which a dive costs more than it saves

Nodes = tuple[Integers, Floats]
"""Subsets (m, k) and their scores."""


def _children(
    criterion: Criterion, nodes: Integers, kept: int, size: int, bound: float, part: slice
) -> list[Nodes]:
    """The children that score above the bound, by their number; one that keeps `size` is a leaf."""
    nodes = nodes[part]
    scores = np.ascontiguousarray(criterion.dropping(nodes, kept))
    rows, order = np.arange(len(nodes))[:, None], np.argsort(scores, axis=1, kind="stable")
    nodes[:, kept:], scores = nodes[rows, kept + order], scores[rows, order[:, : size + 1 - kept]]
    children = []
    for place, score in enumerate(scores.T, kept):
        parents, score = nodes[score > bound], score[score > bound]
        if place == size and len(parents):
            children.append((parents[:, :size], criterion.scores(parents[:, :size])))
        else:
            children.append((np.delete(parents, place, axis=1), score))
    return children


def dive(search: Search, size: int, beam: int, budget: float) -> float:
    """A backward search that follows beam / k^2 subsets of k features, if the budget allows.

    Returns the effort spent.
    """
    criterion, d = search.criterion, len(search.criterion)
    if criterion.effort_of_dropping(d) > budget:
        return 0.0
    effort = sum(criterion.effort_of_dropping(k) * (1 + beam // k**2) for k in range(size, d + 1))
    if effort > budget:
        return 0.0
    nodes = np.arange(d)[None]
    for k in range(d, size, -1):
        scores = criterion.dropping(nodes).ravel()
        best = np.argsort(-scores, kind="stable")[: 1 + beam // k**2]
        parents, places = np.divmod(best, k)
        nodes = nodes[parents][np.arange(k) != places[:, None]].reshape(-1, k - 1)
        search.nodes += len(scores)
        search.offer(nodes, scores[best])
        nodes = np.unique(nodes, axis=0)
    return effort


def prove(search: Search, size: int, budget: float) -> float:
    """Find the best subset of a size, or stop at the budget. Returns the effort spent."""
    criterion, d = search.criterion, len(search.criterion)
    # A good first bound cuts most of the tree.
    spent = dive(search, size, _BEAM, budget / 4) if math.comb(d, size) > FEW_SUBSETS else 0.0
    waiting: dict[tuple[int, int], list[Nodes]] = defaultdict(list)
    waiting[d, 0].append((np.arange(d)[None], np.full(1, np.inf)))
    counts = defaultdict(int, {(d, 0): 1})
    while waiting:
        # The deepest full round keeps memory small; failing that, the top fills the others.
        full = [shape for shape, count in counts.items() if count * shape[0] ** 2 >= _ROUND]
        k, kept = shape = min(full) if full else max(waiting)
        nodes, scores = map(np.concatenate, zip(*waiting.pop(shape), strict=True))
        nodes, bound = nodes[scores > search.bound(size)], search.bound(size)
        del counts[shape]
        if spent + (effort := len(nodes) * criterion.effort_of_dropping(k)) > budget:
            return spent
        spent += effort
        search.nodes += len(nodes) * (size + 1 - kept)
        expand = partial(_children, criterion, nodes, kept, size, bound)
        for children in map_blocks(expand, len(nodes), 1 + _ROUND // k**2 // _PARTS):
            for place, (subsets, scores) in enumerate(children, kept):
                if len(subsets) and subsets.shape[1] == size:
                    search.offer(subsets, scores)
                elif len(subsets):
                    waiting[k - 1, place].append((subsets, scores))
                    counts[k - 1, place] += len(subsets)
    search.proven.add(size)
    return spent
