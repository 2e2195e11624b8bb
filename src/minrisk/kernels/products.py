"""The two inner loops of every heavy kernel: a tile of products and a tile of differences.

Both set `ROWS` rows of one operand against a panel of the other. A panel holds one point per
lane, a coordinate at a time.
"""

import math
from typing import Any

import numpy as np

from minrisk.kernels.compiler import inline
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    SQUARE,
    Tile,
    add_lanes,
    at_least,
    column,
    filled,
    fma,
    load,
    load_first,
    repeat,
    transpose_square,
)


@inline
def padded(size: int, multiple: int) -> int:
    """The size rounded up to a multiple."""
    return (size + multiple - 1) // multiple * multiple


def aligned(shape: tuple[int, ...], dtype: type[np.floating[Any]] = np.float64) -> Any:
    """Zeros that start on a cache line: a vector load across two lines costs double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def as_panels(points: Any) -> Any:
    """Points (n, d) as float64 panels (ceil(n / LANES), d, LANES), with zeros in spare lanes."""
    n, d = points.shape
    panels = aligned((-(-n // LANES), d, LANES))
    whole, by_point = n // LANES, panels.transpose(0, 2, 1)
    by_point[:whole] = points[: whole * LANES].reshape(whole, LANES, d)
    by_point[whole:, : n % LANES] = points[whole * LANES :]
    return panels


@inline
def line_start(array: Any) -> int:
    """The first offset in a float64 array that starts a cache line, at most 7."""
    return int(-np.int64(array.ctypes.data) % 64 // 8)


@inline
def transpose_into(panels: Any, at: int, X: Any, first: int, count: int) -> None:
    """Copy `count` rows of X, from `first`, into consecutive float64 panels in a flat array."""
    d = X.shape[1]
    whole = count // SQUARE * SQUARE * (d >= SQUARE)
    for i in range(0, whole, SQUARE):
        start = at + i // LANES * d * LANES + i % LANES
        for left in range(0, d, SQUARE):
            j = min(left, d - SQUARE)  # the last square may overlap the one before
            transpose_square(panels, start + j * LANES, X, (first + i) * d + j, d)
    for i in range(whole, count):
        start = at + i // LANES * d * LANES + i % LANES
        for j in range(d):
            panels[np.uint64(start + j * LANES)] = X[np.uint64(first + i), np.uint64(j)]


@inline
def product_tile(
    total: Tile, left: Any, at: int, panel: Any, start: int, step: int, depth: int
) -> Tile:
    """total[r, lane] + sum over j of left[at + j * ROWS + r] * panel[start + j * step + lane]."""
    for j in range(depth):
        total = fma(column(left, at + j * ROWS, 1, ROWS), load(panel, start + j * step), total)
    return total


@inline
def difference_tile(X: Any, first: int, panel: Any, start: int) -> Tile:
    """Squared distances from the rows of X at `first` to a float64 panel, exact at any offset."""
    n, d = X.shape
    total = repeat(0.0)
    for j in range(d):
        gap = column(X, first * d + j, d, n - first) - load(panel, start + j * LANES)
        total = fma(gap, gap, total)
    return total


@inline
def largest_difference_tile(X: Any, first: int, panel: Any, start: int) -> Tile:
    """The same, with the largest squared difference in any coordinate in place of their sum."""
    n, d = X.shape
    largest = repeat(0.0)
    for j in range(d):
        gap = column(X, first * d + j, d, n - first) - load(panel, start + j * LANES)
        largest = at_least(largest, gap * gap)
    return largest


@inline
def squared_distance(A: Any, a: int, B: Any, b: int) -> float:
    """The squared distance between row a of A and row b of B."""
    d = A.shape[1]
    total = filled(0.0)
    for j in range(0, d, LANES):
        gap = load_first(A, a * d + j, d - j) - load_first(B, b * d + j, d - j)
        total = fma(gap, gap, total)
    return float(add_lanes(total))
