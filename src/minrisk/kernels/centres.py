"""Each row's nearest centre, and what the rows of each centre add up to.

Rows lie in the lanes of a float32 screen. With the terms of `scan.py`, a row x and a centre m get
the score m.x - (1 - c) |m|^2 / 2, and h = (1 - c) |x|^2 / 2, so that L = 2 (h - score) is at most
their squared distance D. Also D <= L + 2c (|x|^2 + |m|^2) and |m|^2 <= 2 |x|^2 + 2D, which give
D <= (L + 6c |x|^2) / (1 - 4c). So no centre is nearer than the best scorer unless it scores

    at least  best - 5c (h - best) - 10c h,

which leaves room for its own rounding. A row with two such centres is settled in float64.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    Matrix,
    OutIndices,
    OutMatrix,
    Singles,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import line_start, padded, product_tile, squared_distance
from minrisk.kernels.scan import TINY, reduce_row, rounding_bound
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    SINGLE_LANES,
    add_lanes,
    at_least,
    column,
    fma,
    is_at_most,
    load,
    load_first,
    prefetch,
    store,
)

EVERY_ROW, CHANGED_ROWS, NO_ROWS = range(3)


@inline
def _shortlist(scores: Any, count: int, half_norms: Any, c: float, found: Any) -> None:
    """Write each lane's floor, then the sum of `count + k` over the centres k that reach it."""
    best = load(scores, 0)
    for k in range(1, count):
        best = at_least(best, load(scores, k * SINGLE_LANES))
    floor = fma(best, 1 + 5 * c, half_norms * (-15 * c)) - TINY
    total = is_at_most(floor, load(scores, 0)) * count
    for k in range(1, count):
        total = fma(is_at_most(floor, load(scores, k * SINGLE_LANES)), count + k, total)
    store(found, 0, floor)
    store(found, SINGLE_LANES, total)


@routine
def _settle(X: Matrix, row: int, centres: Matrix, scores: Any, lane: int, floor: float) -> int:
    """The nearest of the centres that reach the floor, which is not finite if the screen failed."""
    nearest, least = 0, np.inf
    for k in range(len(centres)):
        if not scores[k * SINGLE_LANES + lane] < floor < np.inf:
            distance = squared_distance(X, row, centres, k)
            if distance < least:
                nearest, least = k, distance
    return nearest


@inline
def _add(X: Matrix, row: int, w: float, centres: Matrix, k: int, totals: Any, sums: Any) -> None:
    """Add w to centre k's weight, and to its `totals` the lanes of w (x - m)^2, then w (x - m)."""
    d = X.shape[1]
    start = k * (padded(d, LANES) + LANES)
    squares = load(totals, start)
    for j in range(0, d, LANES):
        gap = load_first(X, row * d + j, d - j) - load_first(centres, k * d + j, d - j)
        store(totals, start + LANES + j, fma(gap, w, load(totals, start + LANES + j)))
        squares = fma(gap * w, gap, squares)
    store(totals, start, squares)
    sums[k, 0] += w


@kernel
def assign(
    X: Matrix,
    panels: Singles,
    origin: Vector,
    scale: float,
    weights: Vector,
    centres: Matrix,
    part: int,
    labels: OutIndices,
    sums: OutMatrix,
) -> int:
    """Label the rows, and return how many labels that changed. A tie goes to the first centre.

    Row k of `sums`, (K, 2 + d), gets centre k's sums of w, w |x - m|^2 and w (x - m) over `part`
    of the rows. A changed row is also taken from the sums of its old label.
    """
    (n, d), count = X.shape, len(centres)
    assert centres.shape[1] == d and sums.shape == (count, 2 + d) and len(labels) == n
    assert panels.shape[1] == d + 1 and len(panels) * SINGLE_LANES >= n and len(weights) in (0, n)
    strips = np.zeros(padded(count, ROWS) * d, np.float32)
    offsets = np.zeros(padded(count, ROWS), np.float32)
    for k in range(count):
        at = k // ROWS * ROWS * d + k % ROWS
        offsets[k] = -reduce_row(centres, k, origin, scale, strips, at, ROWS) / 2
    room = np.empty(len(offsets) * SINGLE_LANES // 2 + 8)
    scores = room[line_start(room) :].view(np.float32)
    found = np.empty(2 * SINGLE_LANES, np.float32)
    width = padded(d, LANES) + LANES
    spare = np.zeros(count * width + 8)
    totals = spare[line_start(spare) :]
    size, changes = (d + 1) * SINGLE_LANES, 0
    lines = -(-SINGLE_LANES * d // 8 // (len(offsets) // ROWS))
    for first in range(0, n, SINGLE_LANES):
        start = first * (d + 1)
        for top in range(0, count, ROWS):
            for line in range(top // ROWS * lines, (top // ROWS + 1) * lines):
                prefetch(X, (first * d + line * 8) * (part == EVERY_ROW))
                prefetch(panels, start + size + line * 8)
            tile = column(offsets, top, 1, ROWS)
            tile = product_tile(tile, strips, top * d, panels, start, SINGLE_LANES, d)
            store(scores, top * SINGLE_LANES, tile)
        _shortlist(scores, count, load(panels, start + d * SINGLE_LANES), rounding_bound(d), found)
        for lane in range(min(SINGLE_LANES, n - first)):
            row, k = first + lane, int(found[SINGLE_LANES + lane]) - count
            if not (0 <= k < count < 2**23 and found[lane] < np.inf):
                k = _settle(X, row, centres, scores, lane, found[lane])
            old = labels[row]
            if old != k or part == EVERY_ROW:
                changes, labels[row] = changes + (old != k), k
                weight = weights[row] if len(weights) else 1.0
                if part != NO_ROWS:
                    _add(X, row, weight, centres, k, totals, sums)
                if part == CHANGED_ROWS:
                    _add(X, row, -weight, centres, old, totals, sums)
    for k in range(count):
        sums[k, 1] = add_lanes(load(totals, k * width))
        for j in range(d):
            sums[k, 2 + j] = totals[k * width + LANES + j]
    return changes
