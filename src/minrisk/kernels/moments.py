"""Weight, mean and centred scatter of each group of rows, in one pass over the data."""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    Indices,
    Matrix,
    OutMatrix,
    OutStack,
    OutVector,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import line_start, padded
from minrisk.kernels.tile import (
    LANES,
    ROWS,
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

_BATCH = 64  # rows centred at a time: with 32 columns they stay in the first-level cache
AHEAD = 12  # a group's rows are scattered in memory, so ask for them this many rows early


@routine
def _sort_by_group(groups: Indices, weights: Vector, starts: Any, order: Any) -> None:
    """Rows of positive weight by group: those of group k are order[starts[k]:starts[k + 1]]."""
    if len(starts) == 3 and len(weights) == 0:  # counting into one cell waits on every store
        starts[1] = len(groups)
        for i in range(len(groups)):
            order[i] = i
        return
    for i in range(len(groups)):
        starts[groups[i] + 2] += len(weights) == 0 or weights[i] > 0
    for k in range(2, len(starts)):
        starts[k] += starts[k - 1]
    for i in range(len(groups)):
        if len(weights) == 0 or weights[i] > 0:
            order[starts[groups[i] + 1]] = i
            starts[groups[i] + 1] += 1


@inline
def _centre_batch(
    X: Matrix, rows: Any, count: int, pivot: int, shares: Any, seen: float, mean: Any, batch: Any
) -> float:
    """Write the batch's weighted deviations and update `mean`, which is kept relative to a row.

    One more row holds the gap between the batch's mean and the earlier one, so the outer
    products of the rows written are exactly what the batch adds to the scatter.
    """
    d, stride = X.shape[1], batch.shape[1]
    weight = 0.0
    for i in range(count):
        weight += shares[i]
        shares[_BATCH + i] = np.sqrt(shares[i])
    for j in range(0, d, LANES):
        origin, total = load_first(X, pivot * d + j, d - j), filled(0.0)
        for i in range(count):
            for line in range(0, LANES, 8):
                prefetch(X, rows[i + AHEAD] * d + j + line)
            value = load_first(X, rows[i] * d + j, d - j) - origin
            store(batch, i * stride + j, value)
            total = fma(value, shares[i], total)
        centre = total * (1 / weight)
        for i in range(count):
            store(
                batch, i * stride + j, (load(batch, i * stride + j) - centre) * shares[_BATCH + i]
            )
        earlier = load_first(mean, j, d - j)
        gap = centre - earlier
        store(batch, count * stride + j, gap * np.sqrt(seen * weight / (seen + weight)))
        store_first(mean, j, d - j, fma(gap, weight / (seen + weight), earlier))
    return weight


@inline
def _add_outer_products(batch: Any, count: int, scatter: Any, spill: Any) -> None:
    """Add batch' batch to the tiles of `scatter` that touch its lower triangle."""
    d, stride = len(scatter), batch.shape[1]
    for top in range(0, d, ROWS):
        for left in range(0, min(top + ROWS, d), LANES):
            total = repeat(0.0)
            for i in range(count):
                values = column(batch, i * stride + top, 1, ROWS)
                total = fma(values, load(batch, i * stride + left), total)
            store(spill, 0, total)
            for r in range(min(ROWS, d - top)):
                at = (top + r) * d + left
                updated = load_first(scatter, at, d - left) + load(spill, r * LANES)
                store_first(scatter, at, d - left, updated)


@inline
def _add_squares(batch: Any, count: int, scatter: Any) -> None:
    d, stride = scatter.shape[1], batch.shape[1]
    for j in range(0, d, LANES):
        total = load_first(scatter, j, d - j)
        for i in range(count):
            value = load(batch, i * stride + j)
            total = fma(value, value, total)
        store_first(scatter, j, d - j, total)


@inline
def _stride(d: int) -> int:
    return padded(d, LANES) + 8  # off a power of two, or all rows would share a cache set


@inline
def scratch_size(d: int) -> int:
    """The values that `add_group` works in."""
    return 8 + (_BATCH + 1) * _stride(d) + 2 * _BATCH + ROWS * LANES


@inline
def add_group(
    X: Matrix,
    order: Any,
    members: int,
    pivot: int,
    weights: Any,
    mean: Any,
    scatter: Any,
    memory: Any,
) -> float:
    """Fill the zeroed mean and scatter of the rows order[:members], and return their weight.

    Sums are taken about the row `pivot`. `order` has `AHEAD` more places.
    """
    d, stride, weight = X.shape[1], _stride(X.shape[1]), 0.0
    size, memory = (_BATCH + 1) * stride, memory[line_start(memory) :]
    batch = memory[:size].reshape(_BATCH + 1, stride)
    shares, spill = memory[size:], memory[size + 2 * _BATCH :]
    for first in range(0, members, _BATCH):
        count, rows = min(_BATCH, members - first), order[first:]
        for i in range(count):
            shares[i] = weights[rows[i]] if len(weights) else 1.0
        weight += _centre_batch(X, rows, count, pivot, shares, weight, mean, batch)
        if len(scatter) == d:
            _add_outer_products(batch, count + 1, scatter, spill)
        else:
            _add_squares(batch, count + 1, scatter)
    for j in range(d):
        mean[j] += X[pivot, j]
    for i in range(len(scatter)):
        for j in range(i):
            scatter[j, i] = scatter[i, j]
    return weight


@kernel
def summarise(
    X: Matrix,
    groups: Indices,
    weights: Vector,
    weight: OutVector,
    mean: OutMatrix,
    scatter: OutStack,
) -> None:
    """Fill zeroed weight (K,), mean (K, d) and scatter, (K, d, d) or its diagonals (K, 1, d).

    Empty `weights` mean ones. A NaN or an infinity in a row makes its group's mean non-finite.
    """
    n, d = X.shape
    starts, order = np.zeros(len(weight) + 2, np.int64), np.zeros(n + AHEAD, np.int64)
    _sort_by_group(groups, weights, starts, order)
    memory = np.zeros(scratch_size(d))
    for k in range(len(weight)):
        rows, members = order[starts[k] :], starts[k + 1] - starts[k]
        if members:
            weight[k] = add_group(X, rows, members, rows[0], weights, mean[k], scatter[k], memory)


@kernel
def add_observed_cells(
    X: Matrix,
    groups: Indices,
    weights: Vector,
    weight: OutMatrix,
    mean: OutMatrix,
    scatter: OutMatrix,
) -> None:
    """Update the weight, mean and scatter (K, d) of each column from the cells that it has."""
    for i in range(len(X)):
        k, w = groups[i], weights[i]
        for j in range(X.shape[1]):
            if w > 0 and not np.isnan(X[i, j]):
                weight[k, j] += w
                gap = X[i, j] - mean[k, j]
                mean[k, j] += gap * (w / weight[k, j])
                scatter[k, j] += w * gap * (X[i, j] - mean[k, j])
