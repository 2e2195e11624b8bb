"""Single, complete and average linkage by a chain of nearest neighbours, over rows of distances.

A merge changes one row and one column of the matrix. Writing the column would miss the cache at
every value, so each row catches up with the list of merges only when it is next read.
"""

from typing import Any

import numpy as np

from minrisk.kernels.closest import distances_to_panel
from minrisk.kernels.compiler import (
    OutIndexMatrix,
    OutMatrix,
    OutVector,
    Stack,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.tile import (
    LANES,
    at_least,
    filled,
    largest_lane,
    load,
    not_above,
    sqrt,
    store,
)

SINGLE, COMPLETE, AVERAGE = range(3)
HELD = 64  # single points in the chain that keep their rows; deeper ones make them again


@routine
def _measure(panels: Stack, point: int, row: Any) -> None:
    own = panels[point // LANES, :, point % LANES]
    for p in range(len(panels)):
        store(row, p * LANES, sqrt(distances_to_panel(own, panels, p)))


@inline
def _combine(method: int, a: float, b: float, share: float) -> float:
    """The distance to a union from those to its parts, of which b is `share` by size."""
    if method == AVERAGE:
        return (1 - share) * a + share * b
    return max(a, b) if method == COMPLETE else min(a, b)


@routine
def _catch_up(row: Any, method: int, pairs: Any, shares: Any) -> None:
    for i in range(len(shares)):
        a, b = np.uint64(pairs[i, 0]), np.uint64(pairs[i, 1])
        row[a], row[b] = _combine(method, row[a], row[b], shares[i]), np.inf


@routine
def _unite(row: Any, other: Any, method: int, share: float) -> None:
    for i in range(len(row)):
        row[i] = _combine(method, row[i], other[i], share)


@routine
def _least(row: Any) -> int:
    """The first place of the least value."""
    least, start = np.inf, 0
    for first in range(0, len(row), 16 * LANES):
        negated = filled(-np.inf)
        for at in range(first, min(first + 16 * LANES, len(row)), LANES):
            negated = at_least(negated, 0.0 - load(row, at))
        if not_above(0.0 - negated, least) and -largest_lane(negated) < least:
            least, start = -largest_lane(negated), first
    while row[start] > least:
        start += 1
    return start


@kernel
def follow_chain(
    panels: Stack,
    rows: OutMatrix,
    sizes: OutVector,
    method: int,
    pairs: OutIndexMatrix,
    heights: OutVector,
) -> None:
    """List the n - 1 merges of points with these sizes, in no order of height.

    `rows` are whole panels wide. With no `panels` they hold the distances. Otherwise a point's row
    is made when the chain reaches it, and n / 2 + HELD + 1 rows are room enough.
    """
    n, merges, length, is_given = len(sizes), 0, 0, len(panels) == 0
    slots, versions, shares = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    chain, links, in_chain = np.empty(n, np.int64), np.empty(n), np.empty(n, np.bool_)
    free, spare, is_merged = np.empty(n, np.int64), n, np.empty(n, np.bool_)
    for i in range(n):
        slots[i], free[i], versions[i] = i if is_given else -1, n - 1 - i, 0
        in_chain[i] = is_merged[i] = False
    a = 0
    while merges < n - 1:
        if length == 0:
            chain[0], links[0], in_chain[a], length = a, np.inf, True, 1
        for a in chain[max(0, length - 2) : length]:
            if slots[a] < 0:
                spare -= 1
                slots[a], versions[a] = free[spare], 0
                _measure(panels, a, rows[slots[a]])
            row = rows[slots[a]]
            _catch_up(row, method, pairs[versions[a] : merges], shares[versions[a] : merges])
            row[a], versions[a] = np.inf, merges
            for i in range(n, len(row)):
                row[i] = np.inf
        b = _least(row)
        if row[b] < links[length - 1] and not in_chain[b]:  # two rows may differ by rounding
            chain[length], links[length], in_chain[b] = b, row[b], True
            length += 1
            deep = chain[max(0, length - HELD - 1)]
            if length > HELD and not (is_given or is_merged[deep] or slots[deep] < 0):
                free[spare], slots[deep], spare = slots[deep], -1, spare + 1
            continue
        b, length = chain[length - 2], length - 2
        pairs[merges, 0], pairs[merges, 1], heights[merges] = a, b, links[length + 1]
        shares[merges] = sizes[b] / (sizes[a] + sizes[b])
        _unite(row, rows[slots[b]], method, shares[merges])
        merges += 1
        row[b], sizes[a], versions[a] = np.inf, sizes[a] + sizes[b], merges
        in_chain[a], in_chain[b], is_merged[a] = False, False, True
        if not is_given:
            free[spare], spare = slots[b], spare + 1
