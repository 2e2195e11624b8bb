"""Sums of Parzen windows in few dimensions, to a relative tolerance, without every distance."""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    IndexMatrix,
    Matrix,
    OutMatrix,
    OutStack,
    OutVector,
    Stack,
    Vector,
    inline,
    kernel,
)
from minrisk.kernels.exponential import exp
from minrisk.kernels.tile import (
    LANES,
    add_lanes,
    at_least,
    filled,
    fma,
    load,
    load_first,
    store_first,
)
from minrisk.kernels.tree import DEPTH
from minrisk.kernels.windows import GAUSSIAN, HYPERCUBE, compact_window

_SCANNED = 384  # a node of no more points is quicker to scan than to descend


@kernel
def summarise_nodes(
    columns: Matrix, weights: Vector, nodes: IndexMatrix, boxes: Matrix, out: OutMatrix
) -> None:
    """For each node, the weighted sums of x - c, of |x - c|^2 and of 1; c is its lower corner."""
    d = len(columns)
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node, 3]
        for i in range(nodes[node, 0], 0 if left else nodes[node, 1]):
            for j in range(d):
                gap = columns[j, i] - boxes[node, j]
                out[node, j] += weights[i] * gap
                out[node, d] += weights[i] * gap * gap
            out[node, d + 1] += weights[i]
        for child in range(left, left + 2 if left else 0):
            for j in range(d):
                gap = boxes[child, j] - boxes[node, j]
                out[node, j] += out[child, j] + out[child, d + 1] * gap
                out[node, d] += gap * (2 * out[child, j] + out[child, d + 1] * gap)
            out[node, d] += out[child, d]
            out[node, d + 1] += out[child, d + 1]


@inline
def _reach(boxes: Matrix, node: int, query: Any, is_cube: bool) -> tuple[float, float]:
    """The least and greatest squared distance to a node's box."""
    d, near, far = len(query), 0.0, 0.0
    for j in range(d):
        below, above = boxes[node, j] - query[j], query[j] - boxes[node, d + j]
        least, most = max(below, above, 0.0) ** 2, min(below, above) ** 2
        near, far = (max(near, least), max(far, most)) if is_cube else (near + least, far + most)
    return near, far


@kernel
def tree_sums(
    columns: Matrix,
    weights: Vector,
    nodes: IndexMatrix,
    boxes: Matrix,
    sums: Matrix,
    window: int,
    width: float,
    tolerance: float,
    nearest: Vector,
    queries: Matrix,
    out: OutVector,
) -> None:
    """The log of the weighted windows at each query.

    A compact window takes a node that lies inside it whole. The Gaussian window is relative to its
    value at the squared distance `nearest`, and skips a node if even all the weight at that
    distance would add under `tolerance` of the sum so far.
    """
    (d, stride), precision, is_cube = columns.shape, 1 / width**2, window == HYPERCUBE
    edge = width**2 / 4 if is_cube else width**2
    waiting = np.zeros(DEPTH + 2, np.int64)
    for i in range(len(queries)):
        query, total, waiting[0], pending = queries[i], 0.0, 0, 1
        reach = np.inf if window == GAUSSIAN else edge * (1 + 1e-9)
        while pending:
            pending -= 1
            node, left = waiting[pending], nodes[waiting[pending], 3]
            near, far = _reach(boxes, node, query, is_cube)
            if near > reach:
                continue
            if window != GAUSSIAN and far <= edge:
                squares = sums[node, d]
                for j in range(d):
                    gap = boxes[node, j] - query[j]
                    squares += gap * (2 * sums[node, j] + sums[node, d + 1] * gap)
                total += sums[node, d + 1] - (0.0 if is_cube else squares * precision)
            elif left and nodes[node, 1] - nodes[node, 0] > _SCANNED:
                side = query[nodes[node, 2]] >= boxes[node, 2 * d]
                waiting[pending], waiting[pending + 1] = left + 1 - side, left + side
                pending += 2
            else:
                added = filled(0.0)
                for first in range(nodes[node, 0], nodes[node, 1], LANES):
                    gaps = filled(0.0)
                    for j in range(d):
                        step = load(columns, j * stride + first) - query[j]
                        gaps = at_least(gaps, step * step) if is_cube else fma(step, step, gaps)
                    if window == GAUSSIAN:
                        values = exp(at_least(gaps - nearest[i], 0.0) * (-0.5 * precision))
                    else:
                        values = compact_window(gaps, window, precision)
                    added = fma(values, load_first(weights, first, nodes[node, 1] - first), added)
                total += add_lanes(added)
                if window == GAUSSIAN:
                    reach = nearest[i] - 2 * edge * min(
                        np.log(tolerance * total / sums[0, d + 1]), 0.0
                    )
        out[i] = np.log(max(total, 0.0)) - (
            0.5 * precision * nearest[i] if window == GAUSSIAN else 0
        )


@inline
def _stencil(point: Any, shape: Any, step: float, spans: Any, factors: Any) -> None:
    """The cells near a point on each of three axes, and exp(-(distance in widths)^2) at them.

    The point is in cells. With fewer than three coordinates, the first axes have one cell.
    """
    size, spare = factors.shape[1], 3 - len(point)
    for axis in range(3):
        spans[axis, 0], spans[axis, 1], factors[axis, 0] = 0, 1, 1.0
        if axis >= spare:
            x = min(max(point[axis - spare], -size), shape[axis] + size)
            first = int(np.ceil(x - size / 2))
            spans[axis, 0], spans[axis, 1] = max(first, 0), min(first + size, shape[axis])
            gap = (spans[axis, 0] - x) * step
            value = np.exp(-gap * gap)
            ratio = np.exp(-step * (2 * gap + step))
            decay = np.exp(-2 * step**2)
            for cell in range(spans[axis, 1] - spans[axis, 0]):
                factors[axis, cell], value, ratio = value, value * ratio, ratio * decay


@kernel
def spread_on_grid(points: Matrix, weights: Vector, step: float, size: int, grid: OutStack) -> None:
    """Add each point's weight times its stencil, `size` cells a side, to the grid."""
    spans, factors = np.empty((3, 2), np.int64), np.empty((3, size))
    for i in range(len(points)):
        _stencil(points[i], grid.shape, step, spans, factors)
        for c in range(spans[2, 0], spans[2, 1], LANES):
            count = spans[2, 1] - c
            row = load_first(factors, 2 * size + c - spans[2, 0], count) * weights[i]
            for a in range(spans[0, 0], spans[0, 1]):
                for b in range(spans[1, 0], spans[1, 1]):
                    at = (a * grid.shape[1] + b) * grid.shape[2] + c
                    factor = factors[0, a - spans[0, 0]] * factors[1, b - spans[1, 0]]
                    store_first(grid, at, count, fma(row, factor, load_first(grid, at, count)))


@kernel
def gather_from_grid(points: Matrix, step: float, size: int, grid: Stack, out: OutVector) -> None:
    """The sum of the grid times each point's stencil, or 0 if the stencil leaves the grid."""
    spans, factors = np.empty((3, 2), np.int64), np.empty((3, size))
    for i in range(len(points)):
        _stencil(points[i], grid.shape, step, spans, factors)
        total, is_inside = filled(0.0), True
        for axis in range(3 - points.shape[1], 3):
            is_inside &= spans[axis, 1] - spans[axis, 0] == size
        for c in range(spans[2, 0], spans[2, 1] if is_inside else 0, LANES):
            count, part = spans[2, 1] - c, filled(0.0)
            for a in range(spans[0, 0], spans[0, 1]):
                for b in range(spans[1, 0], spans[1, 1]):
                    at = (a * grid.shape[1] + b) * grid.shape[2] + c
                    factor = factors[0, a - spans[0, 0]] * factors[1, b - spans[1, 0]]
                    part = fma(load_first(grid, at, count), factor, part)
            total = fma(part, load_first(factors, 2 * size + c - spans[2, 0], count), total)
        out[i] = add_lanes(total)
