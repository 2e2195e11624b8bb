"""Linkages that need only the points: single by a spanning tree, centroid and Ward by means.

Each returns its merges as pairs (n - 1, 2), a point of each cluster, and their heights.
"""

from typing import Any

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.blocks import map_blocks
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.kernels.closest import describe_nodes, find_closest
from minrisk.kernels.merges import join_groups, merge_means
from minrisk.kernels.tile import LANES

Merges = tuple[Integers, Floats]
_FEW = 256  # clusters, for which rounds and new trees cost more than they save
_NO_LIMITS = np.empty(0)


def room_for_merges(points: int) -> Merges:
    return np.empty((points - 1, 2), np.int64), np.empty(points - 1)


class _Tree:
    """Points in the order of a k-d tree, as `kernels.closest` searches them."""

    def __init__(self, points: Floats, spans: Floats) -> None:
        self.order, _, self.nodes, self.boxes = NeighborIndex(points, tree=True).arrays
        self.points, self.spans = points.take(self.order, axis=0), spans[self.order]
        self.groups = np.arange(len(points))

    def arrays(self) -> tuple[Any, Any, Any, Any, Any, Any, Any]:
        summary = np.empty(len(self.nodes)), np.empty(len(self.nodes), np.int64)
        describe_nodes(self.spans, self.groups, self.nodes, *summary)
        return self.points, self.spans, self.groups, self.nodes, self.boxes, *summary

    def search(
        self, queries: Integers, costs: Floats, closest: Integers, limits: Floats = _NO_LIMITS
    ) -> None:
        arrays, worth_a_thread = self.arrays(), min(2048, 2**25 // self.points.size)

        def work(block: slice) -> None:
            find_closest(*arrays, limits.copy(), queries[block], costs, closest)

        size = (max(worth_a_thread, len(queries) // 16) // LANES + 1) * LANES
        list(map_blocks(work, len(queries), size))


def spanning_tree(points: Floats) -> Merges:
    """The minimum spanning tree by Boruvka's method, whose edges are single linkage's merges."""
    n, done = len(points), 0
    tree, (pairs, heights) = _Tree(points, np.full(n, 0.5)), room_for_merges(n)
    costs, closest, limits = np.zeros(n), np.full(n, -1), np.full(n, np.inf)
    while done < n - 1:
        # A point's last cost bounds its next, so most cannot better their group's shortest edge.
        queries = np.flatnonzero(costs < limits[tree.groups])
        tree.search(queries, costs, closest, limits if done else _NO_LIMITS)
        done += join_groups(tree.groups, costs, closest, limits, pairs[done:], heights[done:])
        limits = limits[: n - done]
    return tree.order[pairs], np.sqrt(heights)


def _centred(points: Floats) -> Floats:
    """Columns about their medians, so that means keep their digits, except where that rounds."""
    probes = np.sort(points[:: len(points) // 32 + 1], axis=0)
    centre = probes[len(probes) // 2]
    moved = points - centre
    is_exact = ((moved + centre == points) & (points - moved == centre)).all(axis=0)
    return np.where(is_exact, moved, points)


def merge_by_means(points: Floats, sizes: Floats, *, is_ward: bool) -> Merges:
    """Centroid linkage, in the order of its merges, or Ward's in no order.

    Ward's merges many pairs a round, between searches that all threads share. Merges blunt the
    tree, so it is built again whenever a third of the clusters have gone.
    """
    n, done = len(points), 0
    pairs, heights = room_for_merges(n)
    members, costs, closest, seen = np.arange(n), np.zeros(n), np.arange(n), np.full(n, -1.0)
    points, alive = _centred(points), np.arange(n)
    while done < n - 1:
        tree = _Tree(points[alive], 0.5 / sizes[alive] if is_ward else np.full(len(alive), 0.5))
        kept, places = alive[tree.order], np.zeros(len(sizes), np.int64)
        places[kept] = np.arange(len(kept))
        seen = np.where(sizes[closest] == seen, seen, -1)[kept]
        members, sizes, costs, closest = (
            members[kept],
            sizes[kept],
            costs[kept],
            places[closest[kept]],
        )
        first, stop = done, n - 1 if len(kept) <= _FEW else done + len(kept) // 3
        in_order = False
        while done < stop:
            if is_ward or done == 0:
                stale = np.flatnonzero((sizes[closest] != seen) & (sizes > 0))
                tree.search(stale, costs, closest)
                seen[stale] = sizes[closest[stale]]
            in_order = in_order or not is_ward or len(kept) <= _FEW
            end = stop if in_order else n - 1
            state = sizes, costs, closest, seen
            count = merge_means(
                *tree.arrays(), *state, is_ward, in_order, pairs[done:end], heights[done:]
            )
            in_order = count * _FEW < len(kept)
            done += count
        pairs[first:done] = members[pairs[first:done]]
        points, alive = tree.points, np.flatnonzero(sizes)
    return pairs, np.sqrt(heights)
