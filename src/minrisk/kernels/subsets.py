"""Many small sub-matrices inverted side by side, one to a lane."""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    IndexMatrix,
    OutMatrix,
    Stack,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import line_start
from minrisk.kernels.tile import LANES, Tile, filled, fma, load, store, store_first


@routine
def _gather(
    matrices: Stack, subsets: IndexMatrix, first: int, padding: float, places: Any, out: Any
) -> None:
    """Lane t takes matrix t // m and subset t % m. A column of -1 is padding, on the diagonal."""
    (m, k), d, flat = subsets.shape, matrices.shape[1], matrices.flat
    rows, columns = places[0], places[1]
    for lane in range(LANES):
        g, s = divmod(min(first + lane, len(matrices) * m - 1), m)
        for i in range(k):
            column = max(subsets[s, i], 0)
            rows[i, lane], columns[i, lane] = (g * d + column) * d, column
    for i in range(k):
        for j in range(i + 1):
            at = (i * k + j) * LANES
            for lane in range(LANES):
                out[np.uint64(at + lane)] = flat[np.uint64(rows[i, lane] + columns[j, lane])]
    for lane in range(LANES):
        s = (first + lane) % m
        for i in range(k):
            if subsets[s, i] < 0:
                for j in range(k):
                    out[(max(i, j) * k + min(i, j)) * LANES + lane] = padding * (i == j)


@inline
def _at(k: int, i: int, j: int) -> int:
    """Where an entry of a symmetric matrix is kept."""
    return (max(i, j) * k + min(i, j)) * LANES


@inline
def _copy_row(lower: Any, k: int, i: int, start: int, row: Any) -> None:
    for j in range(start, k):
        store(row, j * LANES, load(lower, _at(k, i, j)))


@inline
def _subtract_outer(lower: Any, k: int, start: int, row: Any, factor: Tile) -> None:
    """A -= factor row row', from `start` on."""
    for i in range(start, k):
        step = 0.0 - load(row, i * LANES) * factor
        for j in range(start, i + 1):
            at = (i * k + j) * LANES
            store(lower, at, fma(step, load(row, j * LANES), load(lower, at)))


@routine
def _regress(other: Any, k: int, p: int, row: Any, spare: Any) -> None:
    """C of the later columns' residuals, once they are regressed on column p as A's row says."""
    inverse, half = 1.0 / load(row, p * LANES), load(other, _at(k, p, p)) * 0.5
    for j in range(p + 1, k):
        shift = half * inverse * load(row, j * LANES) - load(other, _at(k, j, p))
        store(spare, j * LANES, shift * inverse)
    for i in range(p + 1, k):
        a, b = load(row, i * LANES), load(spare, i * LANES)
        for j in range(p + 1, i + 1):
            at = (i * k + j) * LANES
            part = fma(b, load(row, j * LANES), load(other, at))
            store(other, at, fma(a, load(spare, j * LANES), part))


@inline
def _form(lower: Any, k: int, start: int, row: Any) -> Any:
    """row' C row, from `start` on."""
    total = filled(0.0)
    for i in range(start, k):
        inner = load(lower, (i * k + i) * LANES) * load(row, i * LANES) * 0.5
        for j in range(start, i):
            inner = fma(load(lower, (i * k + j) * LANES), load(row, j * LANES), inner)
        total = fma(inner, load(row, i * LANES), total)
    return total * 2.0


@kernel
def invert_subsets(
    A: Stack, C: Stack, subsets: IndexMatrix, of_A: OutMatrix, of_C: OutMatrix
) -> None:
    """What the inverse P of each of G matrices A tells on each of m subsets of k columns.

    `of_A`, (k + f, G m), takes the pivots, whose product is |A|, and the last f of P's diagonal.
    The first H matrices have a C: `of_C`, (1 + f, H m), takes tr(P C) and the last f of P C P's.
    The other columns are only eliminated, which is a third of the work of sweeping them.
    """
    m, k = subsets.shape
    jobs, traced, kept = len(A) * m, len(C) * m, 2 * k - len(of_A)
    assert 0 <= kept <= k and of_A.shape[1] == jobs and of_C.shape == (1 + k - kept, traced)
    scratch, size = np.empty(2 * (k * k + k) * LANES + 8), k * k * LANES
    scratch = scratch[line_start(scratch) :]
    lower, other = scratch[:size], scratch[size : 2 * size]
    row, spare = scratch[2 * size :], scratch[2 * size + k * LANES :]
    places = np.empty((2, k, LANES), np.uint64)
    for first in range(0, jobs, LANES):
        has_C, trace = first < traced, filled(0.0)
        _gather(A, subsets, first, 1.0, places, lower)
        if has_C:
            _gather(C, subsets, first, 0.0, places, other)
        for p in range(k):
            start = min(p, kept)
            _copy_row(lower, k, p, start, row)
            store_first(of_A, p * jobs + first, jobs - first, load(row, p * LANES))
            inverse = 1.0 / load(row, p * LANES)
            _subtract_outer(lower, k, start + (p < kept), row, inverse)
            if p >= kept:  # a sweep, after the last of which the trailing block is -P
                for j in range(kept, k):
                    store(lower, _at(k, p, j), load(row, j * LANES) * inverse)
                store(lower, _at(k, p, p), 0.0 - inverse)
            elif has_C:
                trace = fma(load(other, _at(k, p, p)), inverse, trace)
                _regress(other, k, p, row, spare)
        for i in range(kept, k):
            precision = 0.0 - load(lower, _at(k, i, i))
            store_first(of_A, (k + i - kept) * jobs + first, jobs - first, precision)
            if has_C:
                _copy_row(lower, k, i, kept, row)
                for j in range(kept, k):
                    trace = trace - load(row, j * LANES) * load(other, _at(k, i, j))
                form = _form(other, k, kept, row)
                store_first(of_C, (1 + i - kept) * traced + first, traced - first, form)
        if has_C:
            store_first(of_C, first, traced - first, trace)
