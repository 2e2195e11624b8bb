"""Merging clusters by their closest pairs, and writing the merges as a linkage matrix.

A list of merges is `pairs` (m, 2), a member of each of the two clusters, with their `heights`.
"""

from typing import Any

import numpy as np

from minrisk.kernels.closest import PLACES, WORK_SPACE, search_panel
from minrisk.kernels.compiler import (
    IndexMatrix,
    Indices,
    OutIndexMatrix,
    OutIndices,
    OutMatrix,
    OutVector,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.tile import LANES


@inline
def _root(parents: Any, member: int) -> int:
    while parents[member] != member:
        parents[member] = parents[parents[member]]
        member = parents[member]
    return member


@kernel
def number_merges(pairs: IndexMatrix, out: OutMatrix) -> None:
    """Fill a linkage matrix but for its heights. Merge i makes the cluster n + i."""
    n = len(pairs) + 1
    parents, sizes = np.empty(2 * n - 1, np.int64), np.empty(2 * n - 1)
    for cluster in range(2 * n - 1):
        parents[cluster], sizes[cluster] = cluster, 1
    for i in range(n - 1):
        a, b = _root(parents, pairs[i, 0]), _root(parents, pairs[i, 1])
        parents[a] = parents[b] = n + i
        out[i, 0], out[i, 1] = min(a, b), max(a, b)
        out[i, 3] = sizes[n + i] = sizes[a] + sizes[b]


@kernel
def join_groups(
    groups: OutIndices,
    costs: Vector,
    closest: OutIndices,
    limits: OutVector,
    pairs: OutIndexMatrix,
    heights: OutVector,
) -> int:
    """Boruvka's step: join each group along its shortest edge, and return the number of merges.

    The groups are numbered afresh from 0. A partner that is now in the point's own group becomes
    -1, and `limits` gets each group's shortest edge among those that are left.
    """
    count, merges = len(limits), 0
    shortest, parents = np.empty(count, np.int64), np.empty(count, np.int64)
    for group in range(count):
        shortest[group], parents[group], limits[group] = -1, group, np.inf
    for point, group in enumerate(groups):
        if closest[point] >= 0 and (shortest[group] < 0 or costs[point] < costs[shortest[group]]):
            shortest[group] = point
    for group in range(count):
        point = shortest[group]
        a, b = _root(parents, group), _root(parents, groups[closest[point]])
        if a != b:
            parents[max(a, b)] = min(a, b)
            pairs[merges, 0], pairs[merges, 1] = point, closest[point]
            heights[merges] = costs[point]
            merges += 1
    numbers, count = shortest, 0
    for group, parent in enumerate(parents):  # a parent comes before its children
        numbers[group] = count if parent == group else numbers[parent]
        count += parent == group
    for point, group in enumerate(groups):
        groups[point] = numbers[group]
    for point, group in enumerate(groups):
        if closest[point] >= 0 and groups[closest[point]] != group:
            limits[group] = min(limits[group], costs[point])
        else:
            closest[point] = -1
    return merges


@routine
def _merge(tree: Any, sizes: Any, is_ward: bool, a: int, b: int) -> None:
    """Move a to the mean of a and b, widen the boxes that hold it, and remove b."""
    points, spans, _, nodes, boxes = tree[:5]
    d, share = points.shape[1], sizes[b] / (sizes[a] + sizes[b])
    for j in range(d):
        points[a, j] += share * (points[b, j] - points[a, j])
    points[b, 0], sizes[a], sizes[b] = np.inf, sizes[a] + sizes[b], 0
    if is_ward:
        spans[a] = 0.5 / sizes[a]
    node = 0
    while node >= 0:
        for j in range(d):
            boxes[node, j] = min(boxes[node, j], points[a, j])
            boxes[node, d + j] = max(boxes[node, d + j], points[a, j])
        left = nodes[node, 3]
        node = left + (a >= nodes[left, 1]) if left else -1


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


@kernel
def merge_means(
    points: OutMatrix,
    spans: OutVector,
    groups: Indices,
    nodes: IndexMatrix,
    boxes: OutMatrix,
    node_spans: Vector,
    node_groups: Indices,
    sizes: OutVector,
    costs: OutVector,
    closest: OutIndices,
    seen: OutVector,
    is_ward: bool,
    in_order: bool,
    pairs: OutIndexMatrix,
    heights: OutVector,
) -> int:
    """Merge clusters that stand at their means, and return the number of merges.

    `seen` is the size that a cluster's partner had when it was found. Once that has changed the
    cost is only a lower bound, on the costs to all the clusters that there were then.

    `in_order`, the cheapest pair is merged until `pairs` is full, with searches as they are needed.
    Otherwise one pass merges every pair of which neither has a cheaper partner. That is sound for
    Ward's criterion, where a merged cluster is never closer than the closer of its parts.
    """
    tree = points, spans, groups, nodes, boxes, node_spans, node_groups
    n, d = points.shape
    work, found = np.empty(WORK_SPACE + d * LANES), np.empty(PLACES, np.int64)
    winners, merges, a = np.empty(2 * n, np.int64), 0, -1
    for match in range(2 * n - 1 if in_order else 0, 0, -1):
        if match >= n:
            winners[match] = match - n
        else:
            _play(winners, costs, match)
    while merges < len(pairs) and (in_order or a + 1 < n):
        a = winners[1] if in_order else a + 1
        b = closest[a]
        if sizes[b] == seen[a] and costs[a] <= costs[b]:
            pairs[merges, 0], pairs[merges, 1], heights[merges] = a, b, costs[a]
            merges += 1
            kept, gone = (a, b) if sizes[a] >= sizes[b] else (b, a)
            _merge(tree, sizes, is_ward, kept, gone)
            costs[kept], costs[gone], seen[a], seen[b] = costs[a], np.inf, -1, -1
            if in_order:
                _replay(winners, costs, gone)
            a = kept if in_order else a
        if in_order:
            work[0] = np.inf
            search_panel(tree, groups[a : a + 1], work, found)
            costs[a], closest[a], seen[a] = work[0], found[0], sizes[found[0]]
            _replay(winners, costs, a)
    return merges
