"""Sets of merged points: the groups of a growing spanning tree, and a linkage matrix.

A list of merges is `pairs` (m, 2), a member of each of the two clusters, with their `heights`.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    IndexMatrix,
    OutIndexMatrix,
    OutIndices,
    OutMatrix,
    OutVector,
    Vector,
    inline,
    kernel,
)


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
