"""Linear, diagonal and full quadratic forms of each row, for K classes at once.

Each kernel subtracts a centre before it multiplies, and returns whether its first column of
results is finite, which it is not where a row holds a NaN or an infinity.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, Stack, Vector, inline, kernel
from minrisk.kernels.products import line_start, transpose_into
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    Tile,
    add_rows,
    column,
    filled,
    fma,
    load,
    load_first,
    prefetch,
    repeat,
    store,
    store_first,
)

_BATCH = 64  # rows transposed at a time


@inline
def _write(tile: Tile, spill: Any, out: OutMatrix, first: int, k: int) -> None:
    n, classes = out.shape
    store(spill, 0, tile)
    for r in range(min(ROWS, n - first)):
        store_first(out, (first + r) * classes + k, classes - k, load(spill, r * LANES))


@inline
def _are_panels(panels: Stack, points: int, d: int) -> bool:
    return bool(len(panels) * LANES >= points and panels.shape[1] == d)


@inline
def _is_finite(out: OutMatrix) -> bool:
    finite = True
    for i in range(len(out) if out.shape[1] else 0):
        finite &= abs(out[i, 0]) < np.inf
    return finite


@kernel
def linear_forms(X: Matrix, centre: Vector, weights: Stack, offset: Vector, out: OutMatrix) -> bool:
    """out[i, k] = w_k . (x_i - centre) + offset[k], with the w_k given as panels."""
    (n, d), classes = X.shape, out.shape[1]
    assert len(centre) == d and len(offset) == classes and _are_panels(weights, classes, d)
    spill = np.empty(ROWS * LANES)
    for first in range(0, n, ROWS):
        for k in range(0, classes, LANES):
            total = repeat(load_first(offset, k, classes - k))
            for j in range(d):
                prefetch(X, (first + 2 * ROWS) * d + j * ROWS)
                values = column(X, first * d + j, d, n - first) - centre[j]
                total = fma(values, load(weights, k * d + j * LANES), total)
            _write(total, spill, out, first, k)
    return _is_finite(out)


@kernel
def diagonal_forms(
    X: Matrix, means: Stack, precisions: Stack, scale: float, offset: Vector, out: OutMatrix
) -> bool:
    """out[i, k] = scale * sum_j precision_kj (x_ij - mean_kj)^2 + offset[k], from panels."""
    (n, d), classes = X.shape, out.shape[1]
    assert _are_panels(means, classes, d) and _are_panels(precisions, classes, d)
    assert len(offset) == classes
    spill = np.empty(ROWS * LANES)
    for first in range(0, n, ROWS):
        for k in range(0, classes, LANES):
            total = repeat(0.0)
            for j in range(d):
                prefetch(X, (first + 2 * ROWS) * d + j * ROWS)
                at = k * d + j * LANES
                gap = column(X, first * d + j, d, n - first) - load(means, at)
                total = fma(gap * gap, load(precisions, at), total)
            _write(fma(total, scale, load_first(offset, k, classes - k)), spill, out, first, k)
    return _is_finite(out)


def as_strips(factors: Any) -> Any:
    """Lower triangular factors (G, d, d) as strips of ROWS rows, (G, strips, d * ROWS).

    Rows of zeros go on top, where a strip is shortest.
    """
    count, d, _ = factors.shape
    strips = -(-d // ROWS)
    padded = np.zeros((count, strips * ROWS, d))
    padded[:, strips * ROWS - d :] = factors
    packed = padded.reshape(count, strips, ROWS, d).transpose(0, 1, 3, 2).copy()
    return packed.reshape(count, strips, d * ROWS)


@kernel
def quadratic_forms(
    X: Matrix, means: Matrix, factors: Stack, scale: float, offset: Vector, out: OutMatrix
) -> bool:
    """out[i, k] = scale * |F_k (x_i - mean_k)|^2 + offset[k], with F as strips; one F is shared."""
    (n, d), strips = X.shape, factors.shape[1]
    assert means.shape == (len(offset), d) and out.shape == (n, len(offset))
    assert len(factors) and factors.shape[2] == d * ROWS
    panels, totals = np.zeros(min(_BATCH, n + LANES) * d + 8), np.empty(LANES)
    origin = line_start(panels)
    for first in range(0, n, _BATCH):
        count = min(_BATCH, n - first)
        transpose_into(panels, origin, X, first, count)
        for k in range(len(means)):
            factor = k % len(factors) * strips
            for lane in range(0, count, LANES):
                total = filled(0.0)
                for strip in range(strips):
                    at, whitened = (factor + strip) * d * ROWS, repeat(0.0)
                    for j in range(d - (strips - 1 - strip) * ROWS):
                        gap = load(panels, origin + lane * d + j * LANES) - means[k, j]
                        whitened = fma(column(factors, at + j * ROWS, 1, ROWS), gap, whitened)
                    total = total + add_rows(whitened * whitened)
                store(totals, 0, fma(total, scale, offset[k]))
                for i in range(min(LANES, count - lane)):
                    out[first + lane + i, k] = totals[i]
    return _is_finite(out)
