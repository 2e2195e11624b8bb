"""Linkages that need only the points: single by a spanning tree, centroid and Ward by means.

Each returns its merges as pairs (n - 1, 2), a point of each cluster, and their heights.
The points are overwritten.
"""

from typing import Any

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.blocks import map_blocks
from minrisk.geometry.neighbors import plant_tree
from minrisk.kernels.closest import describe_nodes, find_closest
from minrisk.kernels.means import CENTROID, WARD_CHAIN, WARD_ROUND, merge_means
from minrisk.kernels.merges import join_groups
from minrisk.kernels.products import as_panels
from minrisk.kernels.tile import LANES

Merges = tuple[Integers, Floats]
_FEW = 256  # clusters, for which rounds and new trees cost more than they save
_SEARCHES = 40  # for each merge, past which a chain is quicker than rounds
_STRIP = 2**20  # cells
_NO_LIMITS, NO_PANELS = np.empty(0), np.empty((0, 0, LANES))


def room_for_merges(points: int) -> Merges:
    return np.empty((points - 1, 2), np.int64), np.empty(points - 1)


def _column_strips(points: Floats) -> list[Floats]:
    """Views of a few columns each, so that working on them in place takes little memory."""
    width = max(1, _STRIP // len(points))
    return [points[:, first : first + width] for first in range(0, points.shape[1], width)]


class _Tree:
    """Some of the points, which it moves to the top in the order of a k-d tree."""

    def __init__(self, points: Floats, chosen: Integers, spans: Floats) -> None:
        self.order, self.points = chosen, points[: len(chosen)]
        self.nodes, self.boxes = plant_tree(points, self.order, np.empty((0, 0)))
        for part in _column_strips(points):
            part[: len(chosen)] = part[self.order]
        self.spans, self.groups = spans[self.order], np.arange(len(chosen))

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
    tree, (pairs, heights) = _Tree(points, np.arange(n), np.full(n, 0.5)), room_for_merges(n)
    costs, closest, limits = np.zeros(n), np.full(n, -1), np.full(n, np.inf)
    while done < n - 1:
        # A point's last cost bounds its next, so most cannot better their group's shortest edge.
        queries = np.flatnonzero(costs < limits[tree.groups])
        tree.search(queries, costs, closest, limits if done else _NO_LIMITS)
        done += join_groups(tree.groups, costs, closest, limits, pairs[done:], heights[done:])
        limits = limits[: n - done]
    return tree.order[pairs], np.sqrt(heights)


def _centre(points: Floats) -> None:
    """Take columns about their medians, so that means keep their digits, unless that rounds."""
    probes = np.sort(points[:: len(points) // 32 + 1], axis=0)
    centre = probes[len(probes) // 2]
    moved = points - centre
    is_exact = ((moved + centre == points) & (points - moved == centre)).all(axis=0)
    np.copyto(points, moved, where=is_exact)


class _Means:
    """Clusters as `kernels.means` merges them, each with one of its points as its member."""

    def __init__(self, points: Floats, sizes: Floats, is_ward: bool) -> None:
        n, self.is_ward = len(points), is_ward
        for part in _column_strips(points):
            _centre(part)
        self.points, self.members = points, np.arange(n)
        self.state = sizes, np.zeros(n), np.arange(n), np.full(n, -1.0)

    def plant_tree(self) -> None:
        """Drop the clusters that have gone, and put the rest in the order of a new tree."""
        sizes, costs, closest, seen = self.state
        alive, places = np.flatnonzero(sizes), np.zeros(len(sizes), np.int64)
        spans = 0.5 / np.maximum(sizes, 1) if self.is_ward else np.full(len(sizes), 0.5)
        vars(self).pop("tree", None)  # so that there is room for the next
        self.tree = _Tree(self.points, alive, spans)
        self.points, kept = self.tree.points, self.tree.order
        places[kept], self.members = np.arange(len(kept)), self.members[kept]
        seen = np.where(sizes[closest] == seen, seen, -1)
        self.state = sizes[kept], costs[kept], places[closest[kept]], seen[kept]

    def refresh(self, share: float) -> int:
        """Find partners for the cheapest `share` of the stale clusters, and return their number.

        The dearer ones are far from merging, and with many columns would soon be stale again.
        """
        sizes, costs, closest, seen = self.state
        stale = np.flatnonzero((sizes[closest] != seen) & (sizes > 0))
        if (wanted := int(share * len(stale)) + _FEW // 4) < len(stale):
            stale = stale[costs[stale] <= np.partition(costs[stale], wanted)[wanted]]
        self.tree.search(stale, costs, closest)
        seen[stale] = sizes[closest[stale]]
        return len(stale)

    def merge(self, plan: int, pairs: Integers, heights: Floats) -> int:
        panels = NO_PANELS if plan == WARD_ROUND else as_panels(self.points)
        count = merge_means(*self.tree.arrays(), panels, *self.state, plan, pairs, heights)
        pairs[:count] = self.members[pairs[:count]]
        return count


def merge_by_means(points: Floats, sizes: Floats, *, is_ward: bool) -> Merges:
    """Centroid linkage, in the order of its merges, or Ward's in no order.

    Ward's goes in rounds, whose searches all threads share, for as long as they merge many pairs.
    Merges blunt the tree, so it is planted again whenever a third of the clusters have gone.
    """
    n, done = len(points), 0
    clusters, (pairs, heights) = _Means(points, sizes, is_ward), room_for_merges(n)
    while (left := n - done) > 1:
        clusters.plant_tree()
        stop = done + left // 3 if left > _FEW else n - 1
        if done == 0:
            clusters.refresh(1)
        while is_ward and left > _FEW and done < stop:
            searches = clusters.refresh(0.3 if points.shape[1] > 8 else 1)
            count = clusters.merge(WARD_ROUND, pairs[done:], heights[done:])
            done += count
            if count < max(searches / _SEARCHES, left / _FEW):
                break
        if done < stop:
            plan = WARD_CHAIN if is_ward else CENTROID
            done += clusters.merge(plan, pairs[done:stop], heights[done:stop])
    return pairs, np.sqrt(heights)
