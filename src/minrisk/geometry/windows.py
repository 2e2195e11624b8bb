"""Parzen windows summed over weighted points: exactly, or locally to a tolerance."""

import numpy as np
from scipy.special import gammaln

from minrisk.core.arrays import Floats, Integers, as_floats, log
from minrisk.core.blocks import fill_blocks
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.kernels.local_windows import (
    gather_from_grid,
    spread_on_grid,
    summarise_nodes,
    tree_sums,
)
from minrisk.kernels.products import as_panels
from minrisk.kernels.tile import LANES
from minrisk.kernels.windows import GAUSSIAN, window_sums

WINDOWS = "gaussian", "epanechnikov", "hypercube"  # in the order of the kernels' numbers
_NONE = np.empty(0, np.int64)


def log_ball_volume(d: int) -> float:
    return float(d / 2 * np.log(np.pi) - gammaln(d / 2 + 1))


def log_window_volume(window: str, d: int) -> float:
    """The log integral of the window of unit width, whose peak is 1."""
    volumes = d / 2 * np.log(2 * np.pi), log_ball_volume(d) + np.log(2 / (d + 2)), 0
    return float(volumes[WINDOWS.index(window)])


def draw_in_window(window: str, count: int, d: int, random: np.random.Generator) -> Floats:
    """Random offsets from the centre of the window of unit width."""
    if window == "hypercube":
        return random.random((count, d)) - 0.5
    if window == "gaussian":
        return random.normal(size=(count, d))
    sphere = random.normal(size=(count, d + 4))  # its shadow in d dimensions is the parabola
    return as_floats(sphere[:, :d] / np.linalg.norm(sphere, axis=1, keepdims=True))


class WindowSums:
    """Points by class, packed for the distance tile."""

    def __init__(self, points: Floats, codes: Integers, classes: int, weights: Floats) -> None:
        counts = np.bincount(codes, minlength=classes)
        self._starts = np.append(0, np.cumsum(-(-counts // LANES)))
        skipped = self._starts[:-1] * LANES - (np.cumsum(counts) - counts)
        self._lanes = np.empty(len(codes), np.int64)
        self._lanes[np.argsort(codes, kind="stable")] = np.arange(len(codes)) + skipped.repeat(
            counts
        )
        self._panels = as_panels(self._in_lanes(points, np.inf))
        self._weights = self._in_lanes(weights, 0)

    def _in_lanes(self, values: np.ndarray, spare: float) -> np.ndarray:
        lanes = np.full((self._starts[-1] * LANES, *values.shape[1:]), spare, values.dtype)
        lanes[self._lanes] = values
        return lanes

    def block_size(self) -> int:
        return (
            int(np.clip(2**26 // (self._panels.size + 8 * self._weights.size), 48, 4800)) // 24 * 24
        )

    def __call__(self, queries: Floats, window: str, widths: Floats) -> Floats:
        """The log of each class's weighted windows, (m, K)."""
        out, arrays = np.empty((len(queries), len(widths), 1)), (self._panels, self._weights)
        window_sums(
            *arrays, _NONE, self._starts, widths, WINDOWS.index(window), 0.0, queries, _NONE, out
        )
        return out[:, :, 0]

    def left_out(
        self,
        queries: Floats,
        window: str,
        widest: float,
        levels: int,
        apart: tuple[Integers, Integers],
        *,
        keep_copies: bool,
    ) -> Floats:
        """The same (m, K, levels) at widest / sqrt(2)^j, without a query's group or its copies."""
        widths, groups = np.full(len(self._starts) - 1, widest), self._in_lanes(apart[0], -1)
        out, least = np.empty((len(queries), len(widths), levels)), 0.0 if keep_copies else 1e-300
        fixed = (
            self._panels,
            self._weights,
            groups,
            self._starts,
            widths,
            WINDOWS.index(window),
            least,
        )

        def work(block: Floats, own: Integers, part: Floats) -> None:
            window_sums(*fixed, block, own, part)

        fill_blocks(work, queries, apart[1], out, size=self.block_size())
        return out


class LocalSums:
    """One class's windows in up to three dimensions, within a relative tolerance.

    A k-d tree visits only the points that matter. For the Gaussian window that is still too many
    where they are dense, so there a grid takes over: the window is the convolution of two narrower
    ones, and the trapezoid rule for that integral has a relative error that is known in advance.
    """

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        window: str,
        width: float,
        tolerance: float,
        cells: int,
    ) -> None:
        self._index, d = NeighborIndex(points, tree=True), points.shape[1]
        order, columns, nodes, boxes = self._index.arrays
        sums, self._weight = np.zeros((len(nodes), d + 2)), weights.sum()
        summarise_nodes(columns, weights[order], nodes, boxes, sums)
        self._tree = columns, weights[order], nodes, boxes, sums
        self._window, self._width, self._tolerance = WINDOWS.index(window), width, tolerance
        self._grid: Floats | None = None
        if self._window == GAUSSIAN:
            # In widths. The rule errs by 2 exp(-pi^2 / (2 step^2)) on each axis, and the stencils
            # lose at most exp(-radius^2) of all the weight on each.
            self._step = np.pi / np.sqrt(2 * np.log(5 * d / tolerance))
            self._size = int(
                np.ceil(2 * np.sqrt(np.log(1e4 * len(points) / tolerance)) / self._step)
            )
            self._spread(points[order], weights[order], cells)

    def _spread(self, points: Floats, weights: Floats, most_cells: int) -> None:
        """Cover as much of the middle of the points as there are cells for."""
        cell, probes = self._step * self._width, points[:: max(1, len(points) // 50_000)]
        for outer in 0, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.4:
            low, high = np.quantile(probes, [outer, 1 - outer], axis=0)
            shape = np.ceil((high - low) / cell) + 2 * self._size
            if shape.prod() <= most_cells:
                self._origin = low - self._size * cell
                self._grid = np.zeros((*[1] * (3 - len(shape)), *shape.astype(int)))
                spread_on_grid(
                    (points - self._origin) / cell, weights, self._step, self._size, self._grid
                )
                return

    def __call__(self, queries: Floats) -> Floats:
        out, d = np.zeros(len(queries)), queries.shape[1]
        if self._grid is not None:
            places = (queries - self._origin) / (self._step * self._width)
            gather_from_grid(places, self._step, self._size, self._grid, out)
            out *= (self._step * np.sqrt(2 / np.pi)) ** d
            lost = 4 * d * np.exp(-((self._size * self._step / 2) ** 2)) * self._weight
            out[out * self._tolerance < 2 * lost] = 0
        rest, out = np.flatnonzero(out == 0), log(out)
        if len(rest) > 1:  # in the order of their own tree, queries find their points in cache
            rest = rest[NeighborIndex(queries[rest], tree=True).arrays[0]]
        nearest, sums = np.zeros(len(rest)), np.empty(len(rest))
        if self._window == GAUSSIAN:
            nearest = self._index.search(queries[rest], 1).squared_distances[:, 0]
        tree_sums(
            *self._tree,
            self._window,
            self._width,
            self._tolerance / 2,
            nearest,
            queries[rest],
            sums,
        )
        out[rest] = sums
        return out
