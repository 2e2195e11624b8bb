"""A k-d tree, as arrays, and exact neighbour search in it.

`nodes[i]` is (first, stop, axis, left child); the right child follows the left, and a leaf has
none. `boxes[i]` is the lower corner, the upper corner and the cut. The node's points are
`columns[:, first:stop]`, and `order` gives their rows.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    OutIndexMatrix,
    OutIndices,
    OutMatrix,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.shortlist import TIE, offer
from minrisk.kernels.tile import LANES, filled, fma, load, lowest_bit, not_above, store

LEAF = 48
_PROBES = 7
DEPTH = 128  # a node this deep stays a leaf, however large; halving never gets near it


@inline
def _choose_cut(X: Matrix, rows: Any, step: int, probes: Any) -> tuple[int, float]:
    """The widest axis among every `step`-th row, or -1 if they are all equal, and its median."""
    axis, widest = -1, 0.0
    for j in range(X.shape[1]):
        low = high = X[rows[0], j]
        for i in range(step, len(rows), step):
            low, high = min(low, X[rows[i], j]), max(high, X[rows[i], j])
        if high - low > widest:
            axis, widest = j, high - low
    for i in range(_PROBES):
        probes[i] = X[rows[(2 * i + 1) * len(rows) // (2 * _PROBES)], axis]
    for end in range(_PROBES - 1, _PROBES // 2 - 1, -1):
        for i in range(end):
            probes[i], probes[i + 1] = min(probes[i], probes[i + 1]), max(probes[i], probes[i + 1])
    return axis, probes[_PROBES // 2]


@routine
def _partition(X: Matrix, rows: Any, axis: int, cut: float, spare: Any) -> int:
    """Move the rows below the cut to the front, with no branch, and return their number."""
    below = above = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        is_below = np.uint64(X[np.uint64(row), np.uint64(axis)] < cut)
        rows[below], spare[above] = row, row
        below, above = below + is_below, above + np.uint64(1) - is_below
    for i in range(above):
        rows[below + np.uint64(i)] = spare[np.uint64(i)]
    return int(np.int64(below))


@kernel
def build_tree(
    X: Matrix, order: OutIndices, columns: OutMatrix, nodes: OutIndexMatrix, boxes: OutMatrix
) -> int:
    """Build the tree over `order`, in as many nodes as there is room for; return their number.

    `columns` may be empty.
    """
    n, d = len(order), X.shape[1]
    spare, probes = np.empty(n, np.int64), np.empty(_PROBES)
    waiting = np.zeros((DEPTH + 1, 2), np.int64)  # node, depth
    nodes[0, 0], nodes[0, 1], count, pending = 0, n, 1, 1
    while pending:
        pending -= 1
        node, depth = waiting[pending, 0], waiting[pending, 1]
        first, stop, axis, cut = nodes[node, 0], nodes[node, 1], -1, 0.0
        rows = order[first:stop]
        if len(rows) > LEAF and depth < DEPTH and count + 2 <= len(nodes):
            for step in (len(rows) // 8, 1):
                if axis < 0:
                    axis, cut = _choose_cut(X, rows, step, probes)
        nodes[node, 2], nodes[node, 3] = axis, 0 if axis < 0 else count
        if axis < 0:
            for j in range(d):
                low, high = np.inf, -np.inf
                for i in range(first, stop):
                    value = X[order[i], j]
                    if len(columns):
                        columns[j, i] = value
                    low, high = min(low, value), max(high, value)
                boxes[node, j], boxes[node, d + j] = low, high
            continue
        below = _partition(X, rows, axis, cut, spare)
        if below == 0:  # the median is the least value, so its copies go to the left
            cut = np.nextafter(cut, np.inf)
            below = _partition(X, rows, axis, cut, spare)
        boxes[node, 2 * d] = cut
        nodes[count, 0], nodes[count, 1] = first, first + below
        nodes[count + 1, 0], nodes[count + 1, 1] = first + below, stop
        for child in (count + 1, count):
            waiting[pending, 0], waiting[pending, 1] = child, depth + 1
            pending += 1
        count += 2
    for node in range(count - 1, -1, -1):
        left = nodes[node, 3]
        for j in range(d if left else 0):
            boxes[node, j] = min(boxes[left, j], boxes[left + 1, j])
            boxes[node, d + j] = max(boxes[left, d + j], boxes[left + 1, d + j])
    return count


@inline
def distance_to_box(boxes: Matrix, node: int, queries: Matrix, query: int) -> float:
    d, total = queries.shape[1], 0.0
    for j in range(d):
        gap = max(boxes[node, j] - queries[query, j], queries[query, j] - boxes[node, d + j], 0.0)
        total += gap * gap
    return total


@kernel
def search_tree(
    order: Indices,
    columns: Matrix,
    nodes: IndexMatrix,
    boxes: Matrix,
    labels: Indices,
    groups: Indices,
    queries: Matrix,
    query_groups: Indices,
    distances: OutMatrix,
    rows: OutIndexMatrix,
    tied: OutMatrix,
) -> None:
    """Fill a shortlist from the tree's rows, except those in the query's own group, if any."""
    d, stride = columns.shape
    assert queries.shape[1] == d
    found, slack = (distances, rows, tied), TIE * (1 + d * 2.0**-50)
    waiting, bounds, spill = np.zeros(DEPTH + 1, np.int64), np.zeros(DEPTH + 1), np.empty(LANES)
    for query in range(len(queries)):
        waiting[0], bounds[0], pending = 0, 0.0, 1
        while pending:
            pending -= 1
            node, reach = waiting[pending], distances[query, -1] * slack
            if bounds[pending] > reach or distance_to_box(boxes, node, queries, query) > reach:
                continue
            while nodes[node, 3]:
                gap = queries[query, nodes[node, 2]] - boxes[node, 2 * d]
                waiting[pending], bounds[pending] = nodes[node, 3] + (gap < 0), gap * gap
                pending += gap * gap <= reach
                node = nodes[node, 3] + (gap >= 0)
            stop = nodes[node, 1]
            for first in range(nodes[node, 0], stop, LANES):
                total = filled(0.0)
                for j in range(d):
                    gaps = load(columns, j * stride + first) - queries[query, j]
                    total = fma(gaps, gaps, total)
                mask = not_above(total, distances[query, -1] * TIE)
                mask &= (1 << min(LANES, stop - first)) - 1
                store(spill, 0, total)
                while mask:
                    lane = lowest_bit(mask)
                    row = order[first + lane]
                    if not (len(groups) and groups[row] == query_groups[query]):
                        offer(found, labels, query, spill[lane], row)
                    mask &= (mask - 1) & not_above(total, distances[query, -1] * TIE)
