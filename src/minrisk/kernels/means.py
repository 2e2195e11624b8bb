"""Centroid and Ward linkage: merging clusters that stand at their means.

Each cluster has a cost and a partner, from its last search, and `seen` is the size that the partner
had then. Once that has changed the cost is stale, but still bounds the costs to the clusters that
there were. For Ward's criterion it bounds them all, since a merged cluster is never closer than the
closer of its parts. So any two clusters may merge if neither has a cheaper partner.
"""

from typing import Any

import numpy as np

from minrisk.kernels.closest import search_one
from minrisk.kernels.compiler import (
    IndexMatrix,
    Indices,
    OutIndexMatrix,
    OutIndices,
    OutMatrix,
    OutStack,
    OutVector,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.tile import LANES
from minrisk.kernels.tree import DEPTH

CENTROID, WARD_CHAIN, WARD_ROUND = range(3)


@inline
def _is_fresh(state: Any, a: int) -> bool:
    sizes, _, closest, seen = state
    return bool(sizes[closest[a]] == seen[a])


@routine
def _refresh(search: Any, state: Any, a: int) -> None:
    tree, panels, waiting, spill = search
    sizes, costs, closest, seen = state
    if not _is_fresh(state, a):
        costs[a], closest[a] = search_one(tree, panels, a, waiting, spill)
        seen[a] = sizes[closest[a]]


@routine
def _merge(search: Any, state: Any, plan: int, a: int, pair: Any) -> float:
    """Merge a with its partner, set the pair to the one kept and the one gone, and return the cost.

    The larger moves to their mean, and the boxes that hold it widen.
    """
    (points, spans, _, nodes, boxes), panels = search[0][:5], search[1]
    sizes, costs, closest, seen = state
    b, cost = closest[a], costs[a]
    a, b = (a, b) if sizes[a] >= sizes[b] else (b, a)
    d, share, node = points.shape[1], sizes[b] / (sizes[a] + sizes[b]), 0
    for j in range(d):
        points[a, j] += share * (points[b, j] - points[a, j])
    points[b, 0] = np.inf
    if plan != WARD_ROUND:
        for j in range(d):
            panels[a // LANES, j, a % LANES] = points[a, j]
        panels[b // LANES, 0, b % LANES] = np.inf
    sizes[a], costs[a], seen[a], pair[0] = sizes[a] + sizes[b], cost, -1, a
    sizes[b], costs[b], seen[b], pair[1] = 0, np.inf, -1, b
    if plan != CENTROID:
        spans[a] = 0.5 / sizes[a]
    while node >= 0:
        for j in range(d):
            boxes[node, j] = min(boxes[node, j], points[a, j])
            boxes[node, d + j] = max(boxes[node, d + j], points[a, j])
        left = nodes[node, 3]
        node = left + (a >= nodes[left, 1]) if left else -1
    return float(cost)


@inline
def _play(winners: Any, costs: Any, match: int) -> None:
    a, b = winners[2 * match], winners[2 * match + 1]
    winners[match] = a if costs[a] <= costs[b] else b


@inline
def _replay(winners: Any, costs: Any, point: int) -> None:
    """Mend the tournament, whose winner has the least cost, after one cost has changed."""
    match = (len(costs) + point) // 2
    while match:
        _play(winners, costs, match)
        match //= 2


@routine
def _merge_cheapest(search: Any, state: Any, winners: Any, pairs: Any, heights: Any) -> int:
    costs, merges = state[1], 0
    for point in range(len(costs)):
        winners[len(costs) + point] = point
    for match in range(len(costs) - 1, 0, -1):
        _play(winners, costs, match)
    while merges < len(pairs):
        a = winners[1]
        if _is_fresh(state, a):
            heights[merges] = _merge(search, state, CENTROID, a, pairs[merges])
            _replay(winners, costs, pairs[merges, 1])
            a, merges = pairs[merges, 0], merges + 1
        _refresh(search, state, a)
        _replay(winners, costs, a)
    return merges


@routine
def _merge_along_chain(search: Any, state: Any, chain: Any, pairs: Any, heights: Any) -> int:
    """Follow partners to a pair that can merge, which takes about three searches a merge."""
    sizes, costs, closest, _ = state
    merges = length = start = 0
    while merges < len(pairs):
        if length == 0:
            while sizes[start] == 0:
                start += 1
            chain[0], length = start, 1
        a = chain[length - 1]
        if sizes[a] == 0:
            length -= 1
            continue
        _refresh(search, state, a)
        b = closest[a]
        if costs[b] < costs[a]:
            _refresh(search, state, b)
        if costs[b] < costs[a]:
            length = min(length + 1, len(chain))
            chain[length - 1] = b
        else:
            heights[merges] = _merge(search, state, WARD_CHAIN, a, pairs[merges])
            merges, length = merges + 1, max(0, length - 2)
    return merges


@routine
def _merge_mutual(search: Any, state: Any, pairs: Any, heights: Any) -> int:
    costs, closest, merges = state[1], state[2], 0
    for a in range(len(costs)):
        if _is_fresh(state, a) and costs[a] <= costs[closest[a]]:
            heights[merges] = _merge(search, state, WARD_ROUND, a, pairs[merges])
            merges += 1
    return merges


@kernel
def merge_means(
    points: OutMatrix,
    spans: OutVector,
    groups: Indices,
    nodes: IndexMatrix,
    boxes: OutMatrix,
    node_spans: Vector,
    node_groups: Indices,
    panels: OutStack,
    sizes: OutVector,
    costs: OutVector,
    closest: OutIndices,
    seen: OutVector,
    plan: int,
    pairs: OutIndexMatrix,
    heights: OutVector,
) -> int:
    """List merges until `pairs` is full, or for WARD_ROUND all that need no search; count them.

    Only a search reads `panels`, the points again, so for WARD_ROUND they may be empty.
    """
    tree = points, spans, groups, nodes, boxes, node_spans, node_groups
    search = tree, panels, np.empty(DEPTH + 2, np.int64), np.empty(LANES)
    state, places = (sizes, costs, closest, seen), np.empty(2 * len(points), np.int64)
    if plan == CENTROID:
        return _merge_cheapest(search, state, places, pairs, heights)
    if plan == WARD_CHAIN:
        return _merge_along_chain(search, state, places, pairs, heights)
    return _merge_mutual(search, state, pairs, heights)
