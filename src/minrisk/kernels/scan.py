"""Exact neighbour search over every row: screen in float32, settle in float64.

Let s and q be a sample and a query, centred and scaled, u = 2^-24, and D = |s - q|^2. Rounding
both to float32 moves 2 s.q by at most 2u (|s|^2 + |q|^2) to first order, since
2 |s||q| <= |s|^2 + |q|^2. The d additions of |s|^2 - 2 s.q add at most d u (2 |s|^2 + |q|^2),
and storing |s|^2 adds u |s|^2. So with c = (2d + 8) u / (1 - (2d + 8) u), the computed

    (1 - c) |s|^2 - 2 s.q  +  (1 - c) |q|^2

never exceeds D, and a sample for which it exceeds the query's k-th distance cannot be among the
k nearest. Every other sample has its distance taken from the float64 originals.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    Indices,
    Matrix,
    OutIndexMatrix,
    OutMatrix,
    OutSingles,
    Singles,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import (
    difference_tile,
    padded,
    product_tile,
    squared_distance,
    transpose_into,
)
from minrisk.kernels.shortlist import TIE, offer
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    SINGLE_LANES,
    add_lanes,
    column,
    filled,
    fma,
    load,
    load_first,
    lowest_bit,
    not_above,
    repeat,
    store,
)

_HUGE = 1e30  # a squared norm past which float32 could overflow: such a point passes every screen
TINY = 1e-30  # covers float32's underflow
_COLUMNS = 128  # transposed at a time, so that the lines written stay in cache
_CHUNK = 2**16  # float32 values that all the queries pass over while they are in cache


@inline
def rounding_bound(d: int) -> float:
    """The c above. From 1/32, at about 250,000 columns, nothing is screened."""
    bound = min((2 * d + 8) * 2.0**-24, 0.5)
    return bound / (1 - bound)


@inline
def _reduced_norm(X: Matrix, i: int, centre: Vector, scale: float) -> float:
    """(1 - c) times the squared norm of row i, centred and scaled; -inf if it has no screen."""
    d, total = X.shape[1], filled(0.0)
    for j in range(0, d, LANES):
        value = (load_first(X, i * d + j, d - j) - load_first(centre, j, d - j)) * scale
        total = fma(value, value, total)
    norm, c = add_lanes(total), rounding_bound(d)
    return float(norm * (1 - c)) if norm < _HUGE and c < 1 / 32 else -np.inf


@inline
def _write(
    X: Matrix, i: int, span: Any, centre: Vector, scale: float, out: Any, at: int, step: int
) -> None:
    for j in range(*span):
        place = np.uint64(j)
        out[np.uint64(at + j * step)] = (X[np.uint64(i), place] - centre[place]) * scale


@routine
def reduce_row(
    X: Matrix, i: int, centre: Vector, scale: float, out: Any, at: int, step: int
) -> float:
    """Write row i, centred and scaled, as float32, and return its reduced norm."""
    norm = _reduced_norm(X, i, centre, scale)
    _write(X, i, (0, X.shape[1]), centre, scale * (norm >= 0), out, at, step)
    return norm


@kernel
def pack_screen(X: Matrix, firsts: Indices, centre: Vector, scale: float, out: OutSingles) -> None:
    """Fill panels (P, d + 1, SINGLE_LANES) with the rows from each of `firsts`, then their norms.

    The norms are halved and the queries negated, which gives half the screen's value exactly.
    """
    n, d = X.shape
    for p in range(len(firsts)):
        first, count, norms = firsts[p], min(SINGLE_LANES, n - firsts[p]), out[p, d]
        panel = out[p].reshape(-1)
        for lane in range(SINGLE_LANES):
            norms[lane] = (
                _reduced_norm(X, first + lane, centre, scale) / 2 if lane < count else np.inf
            )
        for j in range(0, d, _COLUMNS):
            for lane in range(count):
                span, factor = (j, min(j + _COLUMNS, d)), scale * (norms[lane] >= 0)
                _write(X, first + lane, span, centre, factor, panel, lane, SINGLE_LANES)


@inline
def _limit(reach: float, scale: float, norm: float) -> float:
    """The screen's value that no neighbour exceeds, with room to round it to float32."""
    limit = (reach * TIE * scale * scale - norm) / 2
    return limit + abs(limit) * 2.0**-22 + TINY


@inline
def _settle(search: Any, query: int, first: int, mask: int) -> int:
    """Offer the rows `first + lane` that a mask names; return how many proved too far."""
    X, labels, groups, queries, query_groups, found = search
    distances, misses = found[0], 0
    while mask:
        row = first + lowest_bit(mask)
        mask &= mask - 1
        if row < len(X) and not (len(groups) and groups[row] == query_groups[query]):
            distance = squared_distance(X, row, queries, query)
            misses += distance > distances[query, -1] * TIE
            offer(found, labels, query, distance, row)
    return misses


@routine
def _settle_tile(search: Any, screen: Any, top: int, first: int, spill: Any) -> int:
    scale, norms, limits = screen
    distances, misses = search[5][0], 0
    for query in range(top, min(top + ROWS, len(distances))):
        mask = not_above(load(spill, (query - top) * SINGLE_LANES), limits[query])
        if mask:
            misses += _settle(search, query, first, mask)
            limits[query] = _limit(distances[query, -1], scale, norms[query])
    return misses


@routine
def _compare_exactly(search: Any, firsts: Indices, panels: Any, spill: Any) -> None:
    """Screen with float64 differences, for data whose spread hides its detail from float32."""
    X, queries, distances = search[0], search[3], search[5][0]
    (n, d), (m, k) = X.shape, distances.shape
    slack = TIE * (1 + d * 2.0**-50)  # the tile adds in another order than the final distance
    for first in firsts:
        count = min(SINGLE_LANES, n - first)
        transpose_into(panels, 0, X, first, count)
        for top in range(0, m, ROWS):
            for lane in range(0, count, LANES):
                tile = difference_tile(queries, top, panels, lane * d)
                if not_above(tile, column(distances, top * k + k - 1, k, m - top) * slack):
                    store(spill, 0, tile)
                    for query in range(top, min(top + ROWS, m)):
                        row = load(spill, (query - top) * LANES)
                        mask = not_above(row, distances[query, -1] * slack)
                        _settle(search, query, first + lane, mask)


@kernel
def scan(
    X: Matrix,
    panels: Singles,
    firsts: Indices,
    centre: Vector,
    scale: float,
    labels: Indices,
    groups: Indices,
    queries: Matrix,
    query_groups: Indices,
    distances: OutMatrix,
    rows: OutIndexMatrix,
    tied: OutMatrix,
) -> None:
    """Fill a shortlist from the rows of X, except those in the query's own group, if any."""
    m, d = queries.shape
    assert X.shape[1] == d
    search = X, labels, groups, queries, query_groups, (distances, rows, tied)
    strips = np.zeros(padded(m, ROWS) * d, np.float32)
    norms, limits = np.empty(m), np.empty(padded(m, ROWS), np.float32)
    for i in range(len(limits)):
        limits[i] = np.inf if i < m else -np.inf
    for i in range(m):
        norms[i] = reduce_row(
            queries, i, centre, -scale, strips, i // ROWS * ROWS * d + i % ROWS, ROWS
        )
    spill = np.empty(ROWS * SINGLE_LANES, np.float32)
    size, chunk = (d + 1) * SINGLE_LANES, max(4, _CHUNK // ((d + 1) * SINGLE_LANES))
    for start in range(0, len(firsts), chunk):
        stop, misses = min(start + chunk, len(firsts)), 0
        for top in range(0, m, ROWS):
            for p in range(start, stop):
                tile = repeat(load(panels, p * size + d * SINGLE_LANES))
                tile = product_tile(tile, strips, top * d, panels, p * size, SINGLE_LANES, d)
                if not_above(tile, column(limits, top, 1, ROWS)):
                    store(spill, 0, tile)
                    misses += _settle_tile(search, (scale, norms, limits), top, firsts[p], spill)
        if start and misses * 16 > m * (stop - start) * SINGLE_LANES:
            wide = np.zeros(SINGLE_LANES * d)
            _compare_exactly(search, firsts[stop:], wide, np.empty(ROWS * LANES))
            return
