"""Exact Euclidean neighbour search, by a k-d tree or a screened scan."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.blocks import fill_blocks, in_worker
from minrisk.geometry.screen import build_screen
from minrisk.kernels.scan import scan
from minrisk.kernels.shortlist import put_in_order, vote
from minrisk.kernels.tile import LANES, SINGLE_LANES
from minrisk.kernels.tree import LEAF, build_tree, search_tree

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Each query's nearest rows, nearest first; rows that tie are in their original order.

    Attributes
    ----------
    squared_distances, rows : (m, k) arrays
    tied : (m, K) array
        By class, how many further rows tie with the k-th.
    """

    squared_distances: Floats
    rows: Integers
    tied: Floats

    def votes(self, labels: Integers, k: int, worth: Floats) -> Floats:
        """Each class's share (m, K) of the k nearest; a vote is worth `worth`, (1 or m, K)."""
        shares = np.empty((len(self.rows), worth.shape[1]))
        vote(self.squared_distances, self.rows, self.tied, labels, int(k), worth, shares)
        return shares


def plant_tree(points: Floats, order: Integers, columns: Floats) -> tuple[Integers, Floats]:
    """The nodes and boxes of a k-d tree over the rows in `order`, which is put in its order."""
    room = 8 * len(order) // LEAF + 1
    nodes, boxes = np.empty((room, 4), np.int64), np.empty((room, 2 * points.shape[1] + 1))
    count = build_tree(points, order, columns, nodes, boxes)
    return nodes[:count], boxes[:count]


class NeighborIndex:
    """Finds the nearest of `points`, finite float64 rows in C order that it keeps a view of.

    The tree is used while the rows outnumber 2^d enough for it to prune. Both ways give the same
    neighbours.
    """

    def __init__(self, points: Floats, *, tree: bool | None = None) -> None:
        self.points = points
        n, d = points.shape
        self.uses_tree = n >= 2 ** (d + 9) if tree is None else tree
        self.arrays = self._build_tree() if self.uses_tree else self._build_screen()

    def _build_tree(self) -> tuple[Any, ...]:
        n, d = self.points.shape
        order, columns = np.arange(n), np.empty((d, n + LANES))
        columns[:, n:] = 0
        return order, columns, *plant_tree(self.points, order, columns)

    def _build_screen(self) -> tuple[Any, ...]:
        # Sorted rows would improve on the shortlist at every step, so the panels are shuffled.
        firsts = np.random.default_rng(0).permutation(np.arange(0, len(self.points), SINGLE_LANES))
        panels, centre, scale = build_screen(self.points, firsts)
        return self.points, panels, firsts, centre, scale

    def block_size(self, queries: int) -> int:
        """A scan reads every point for each block, so blocks are large unless that idles a core."""
        if self.uses_tree:
            return 1056
        worth_a_thread = 96 + 2**25 // self.points.size
        return max(worth_a_thread, min(queries // 8, 1056)) // 24 * 24

    def search(
        self,
        queries: Floats,
        k: int,
        *,
        labels: Integers | None = None,
        n_classes: int = 0,
        apart: tuple[Integers, Integers] | None = None,
    ) -> Shortlist:
        """The k nearest points to each finite query.

        With `labels`, ties at the k-th distance are counted by class. `apart` gives a group to
        each point and each query, and a query ignores the points of its own group. A place that
        no point fills has an infinite distance and the row n.
        """
        n, m = len(self.points), len(queries)
        found = Shortlist(np.full((m, k), np.inf), np.full((m, k), n), np.zeros((m, n_classes)))
        groups, query_groups = apart or (_NONE, _NONE)
        classes = _NONE if labels is None else labels
        search: Any = search_tree if self.uses_tree else scan

        def work(block: Floats, own_groups: Integers, *out: Any) -> None:
            search(*self.arrays, classes, groups, block, own_groups, *out)
            put_in_order(*out[:2])

        outs = found.squared_distances, found.rows, found.tied
        size = m if in_worker() else self.block_size(m)
        fill_blocks(work, as_floats(queries), query_groups, *outs, size=size)
        return found
