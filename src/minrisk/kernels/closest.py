"""Each cluster's closest other cluster, found in a k-d tree for a panel of them or for one.

Points are in the tree's order. Joining points a and b costs |a - b|^2 / (spans[a] + spans[b]):
with spans of 1/2 that is their squared distance, and with 1 / (2 size) it is Ward's criterion.
Points of one group are never joined. For each node, `node_spans` bounds its points' spans and
`node_groups` is their one group, or -1. A point with an infinite coordinate is never found.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    IndexMatrix,
    Indices,
    Matrix,
    OutIndices,
    OutVector,
    Stack,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import difference_tile, line_start
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    Tile,
    at_least,
    column,
    filled,
    fma,
    load,
    load_first,
    lowest_bit,
    not_above,
    store,
)
from minrisk.kernels.tree import DEPTH, distance_to_box

# Where the rows of a search's work space start. The panel of queries comes last.
_COST, _SPAN, _GROUP, _SPILL, _PANEL = (row * LANES for row in (0, 1, 2, 3, 3 + ROWS))


@inline
def _strangers(work: Any, group: float) -> int:
    """A mask of the queries that are not in the group."""
    gap = load(work, _GROUP) - group
    return int(~not_above(gap * gap, 0.0))


@inline
def _reach(work: Any, span: Any) -> Tile:
    """The squared distance within which a point of this span would lower each query's cost."""
    return load(work, _COST) * (load(work, _SPAN) + span)


@inline
def _distances_to_box(boxes: Matrix, node: int, work: Any) -> Tile:
    d, total = boxes.shape[1] // 2, filled(0.0)
    for j in range(d):
        values = load(work, _PANEL + j * LANES)
        gap = at_least(at_least(boxes[node, j] - values, values - boxes[node, d + j]), 0.0)
        total = fma(gap, gap, total)
    return total


@routine
def _compare(tree: Any, first: int, stop: int, work: Any, found: Any) -> None:
    """Offer the points from `first` to `stop` to every query."""
    points, spans, groups = tree[:3]
    for top in range(first, stop, ROWS):
        tile = difference_tile(points, top, work, _PANEL)
        if not not_above(tile, _reach(work, column(spans, top, 1, len(points) - top))):
            continue
        store(work, _SPILL, tile)
        for point in range(top, min(top + ROWS, stop)):
            at = _SPILL + (point - top) * LANES
            mask = not_above(load(work, at), _reach(work, spans[point]))
            mask &= _strangers(work, groups[point])
            while mask:
                lane = lowest_bit(mask)
                mask &= mask - 1
                cost = work[at + lane] / (work[_SPAN + lane] + spans[point])
                if cost < work[_COST + lane]:
                    work[_COST + lane], found[lane] = cost, point


@inline
def _opens(tree: Any, node: int, small: int, guide: int, waiting: Any) -> bool:
    """Put a node's children in waiting, the one nearer the guide last, unless the node is small.

    The more columns there are, the less a small box rules out.
    """
    points, nodes, boxes = tree[0], tree[3], tree[4]
    left = nodes[node, 3]
    if left == 0 or nodes[node, 1] - nodes[node, 0] <= small:
        return False
    is_right = points[guide, nodes[node, 2]] >= boxes[node, -1]
    waiting[0], waiting[1] = left + 1 - is_right, left + is_right
    return True


@routine
def _search_panel(tree: Any, queries: Any, work: Any, found: Any, waiting: Any) -> None:
    """Lower each query's cost, `work[lane]`, and put its partner in `found[lane]`, or else -1."""
    points, spans, groups, nodes, boxes, node_spans, node_groups = tree
    n, d = points.shape
    for lane in range(LANES):
        query, found[lane] = queries[min(lane, len(queries) - 1)], -1
        work[_SPAN + lane], work[_GROUP + lane] = spans[query], groups[query]
        if lane >= len(queries):
            work[_COST + lane] = -1.0
        for j in range(d):
            work[np.uint64(_PANEL + j * LANES + lane)] = points[query, j]
    done = 0
    for query in queries:  # points next in order are near, so the descent starts with good bounds
        first, done = max(done, query - ROWS // 2), min(n, max(done, query + ROWS // 2))
        _compare(tree, first, done, work, found)
    guide, waiting[0], pending = queries[len(queries) // 2], 0, 1
    while pending:
        pending -= 1
        node = waiting[pending]
        within = not_above(_distances_to_box(boxes, node, work), _reach(work, node_spans[node]))
        if not within & _strangers(work, node_groups[node]):
            continue
        if _opens(tree, node, 4 * d, guide, waiting[pending:]):
            pending += 2
        else:
            _compare(tree, nodes[node, 0], nodes[node, 1], work, found)


@inline
def distances_to_panel(point: Any, panels: Stack, p: int) -> Tile:
    """Squared distances from one point to each lane of a panel."""
    d, total = len(point), filled(0.0)
    for j in range(d):
        gap = load(panels, (p * d + j) * LANES) - point[np.uint64(j)]
        total = fma(gap, gap, total)
    return total


@routine
def search_one(tree: Any, panels: Stack, query: int, waiting: Any, spill: Any) -> tuple[float, int]:
    """One point's least cost to any other, and that partner. `panels` hold the points too."""
    points, spans, _, nodes, boxes, node_spans, _ = tree
    (n, d), own, span = points.shape, points[query], spans[query]
    least, partner, waiting[0], pending = np.inf, -1, 0, 1
    while pending:
        pending -= 1
        node = waiting[pending]
        if distance_to_box(boxes, node, points, query) > least * (span + node_spans[node]):
            continue
        if _opens(tree, node, 24 * d, query, waiting[pending:]):
            pending += 2
            continue
        for p in range(nodes[node, 0] // LANES, (nodes[node, 1] - 1) // LANES + 1):
            first, distances = p * LANES, distances_to_panel(own, panels, p)
            joint = load_first(spans, first, n - first) + span
            mask = not_above(distances, joint * least)
            if mask:
                store(spill, 0, distances / joint)
            while mask:
                lane = lowest_bit(mask)
                mask &= mask - 1
                if spill[lane] < least and first + lane != query and first + lane < n:
                    least, partner = spill[lane], first + lane
    return least, partner


@kernel
def find_closest(
    points: Matrix,
    spans: Vector,
    groups: Indices,
    nodes: IndexMatrix,
    boxes: Matrix,
    node_spans: Vector,
    node_groups: Indices,
    limits: OutVector,
    queries: Indices,
    costs: OutVector,
    closest: OutIndices,
) -> None:
    """Set each query's least cost and its partner, or else its group's limit and -1.

    `limits`, by group, fall as partners are found. They may be empty.
    """
    tree = points, spans, groups, nodes, boxes, node_spans, node_groups
    space, found = np.empty(_PANEL + points.shape[1] * LANES + 8), np.empty(LANES, np.int64)
    waiting = np.empty(DEPTH + 2, np.int64)
    work = space[line_start(space) :]
    for first in range(0, len(queries), LANES):
        panel = queries[first : first + LANES]
        for lane, query in enumerate(panel):
            work[lane] = limits[groups[query]] if len(limits) else np.inf
        _search_panel(tree, panel, work, found, waiting)
        for lane, query in enumerate(panel):
            costs[query], closest[query] = work[lane], found[lane]
            if len(limits):
                limits[groups[query]] = min(limits[groups[query]], work[lane])


@kernel
def describe_nodes(
    spans: Vector, groups: Indices, nodes: IndexMatrix, node_spans: OutVector, shared: OutIndices
) -> None:
    """Set each node's largest span, and the group that all its points share, or -1."""
    for node in range(len(nodes) - 1, -1, -1):
        first, stop, left = nodes[node, 0], nodes[node, 1], nodes[node, 3]
        if left:
            node_spans[node] = max(node_spans[left], node_spans[left + 1])
            shared[node] = shared[left] if shared[left] == shared[left + 1] else -1
            continue
        span, group = spans[first], groups[first]
        for point in range(first + 1, stop):
            span, group = max(span, spans[point]), group if groups[point] == group else -1
        node_spans[node], shared[node] = span, group
