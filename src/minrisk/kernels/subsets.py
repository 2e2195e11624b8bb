"""Many small sub-matrices inverted side by side, one to a lane."""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    IndexMatrix,
    OutMatrix,
    OutStack,
    Stack,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import line_start
from minrisk.kernels.tile import LANES, filled, fma, load, store, store_first


@routine
def _gather(matrices: Stack, subsets: IndexMatrix, first: int, padding: float, out: Any) -> None:
    """Lane t takes matrix t // m and subset t % m. A column of -1 is padding, on the diagonal."""
    m, k = subsets.shape
    for lane in range(LANES):
        g, s = divmod(min(first + lane, len(matrices) * m - 1), m)
        for i in range(k):
            a = subsets[s, i]
            for j in range(i + 1):
                b, at = subsets[s, j], np.uint64((i * k + j) * LANES + lane)
                if min(a, b) < 0:
                    out[at] = padding * (i == j)
                else:
                    out[at] = matrices[np.uint64(g), np.uint64(a), np.uint64(b)]


@inline
def _entry(lower: Any, k: int, i: int, j: int) -> Any:
    return load(lower, (max(i, j) * k + min(i, j)) * LANES)


@routine
def _sweep(lower: Any, k: int, row: Any, pivots: Any) -> None:
    """Replace A by -A^-1. The product of the pivots is its determinant."""
    for p in range(k):
        for j in range(k):
            store(row, j * LANES, _entry(lower, k, p, j))
        store(pivots, p * LANES, load(row, p * LANES))
        for lane in range(LANES):
            row[p * LANES + lane] = 1 / pivots[p * LANES + lane]
        inverse = load(row, p * LANES)
        for i in range(k):
            ratio = load(row, i * LANES) * inverse
            step = 0.0 - ratio
            for j in range(i + 1):
                at = (i * k + j) * LANES
                store(lower, at, fma(step, load(row, j * LANES), load(lower, at)))
        for j in range(k):
            store(lower, (max(p, j) * k + min(p, j)) * LANES, load(row, j * LANES) * inverse)
        store(lower, (p * k + p) * LANES, 0.0 - inverse)


@inline
def _form(lower: Any, k: int, row: Any) -> Any:
    """row' C row."""
    total = filled(0.0)
    for i in range(k):
        inner = load(lower, (i * k + i) * LANES) * load(row, i * LANES) * 0.5
        for j in range(i):
            inner = fma(load(lower, (i * k + j) * LANES), load(row, j * LANES), inner)
        total = fma(inner, load(row, i * LANES), total)
    return total * 2.0


@kernel
def invert_subsets(
    A: Stack, C: Stack, subsets: IndexMatrix, of_A: OutStack, traces: OutMatrix
) -> None:
    """What the inverse P of each of G matrices A tells on each of m subsets of k columns.

    `of_A`, (2, k, G m), takes the pivots and the diagonal of P. The first H matrices have a C:
    `traces`, (1, H m), takes tr(P C), and if it has k more rows they take the diagonal of P C P.
    """
    m, k = subsets.shape
    jobs, traced = len(A) * m, len(C) * m
    assert of_A.shape == (2, k, jobs) and traces.shape[1] == traced and len(traces) in (1, k + 1)
    scratch, size = np.empty(2 * (k * k + k) * LANES + 8), k * k * LANES
    scratch = scratch[line_start(scratch) :]
    inverse, other = scratch[:size], scratch[size : 2 * size]
    row, pivots = scratch[2 * size :], scratch[2 * size + k * LANES :]
    for first in range(0, jobs, LANES):
        _gather(A, subsets, first, 1.0, inverse)
        _sweep(inverse, k, row, pivots)
        for i in range(k):
            store_first(of_A, i * jobs + first, jobs - first, load(pivots, i * LANES))
            store_first(of_A, (k + i) * jobs + first, jobs - first, 0.0 - _entry(inverse, k, i, i))
        if first >= traced:
            continue
        _gather(C, subsets, first, 0.0, other)
        trace = filled(0.0)
        for i in range(k):
            for j in range(k):
                store(row, j * LANES, _entry(inverse, k, i, j))
                trace = trace - load(row, j * LANES) * _entry(other, k, i, j)
            if len(traces) > 1:
                store_first(traces, (i + 1) * traced + first, traced - first, _form(other, k, row))
        store_first(traces, first, traced - first, trace)
