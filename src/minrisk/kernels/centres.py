"""Each row's nearest centre, and what the rows of each centre add up to.

Rows lie in the lanes. One pass takes float64 differences; for many passes or many centres it is
quicker to make a float32 screen.

With the terms of `scan.py`, a row x and a centre m then get the score m.x - (1 - c) |m|^2 / 2, and
h = (1 - c) |x|^2 / 2, so that L = 2 (h - score) is at most their squared distance D. Also
D <= L + 2c (|x|^2 + |m|^2) and |m|^2 <= 2 |x|^2 + 2D, which give D <= (L + 6c |x|^2) / (1 - 4c).
So no centre is nearer than the best scorer unless it scores

    at least  best - 5c (h - best) - 10c h,

which leaves room for its own rounding. In either way a row with two such centres is settled by
`squared_distance`, so both give the same labels.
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
from minrisk.kernels.products import (
    difference_tile,
    line_start,
    padded,
    product_tile,
    squared_distance,
    transpose_into,
)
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
_LEAST, _LARGEST = 1e-300, 1e299  # squared distances that can be trusted


@inline
def _shortlist(scores: Any, count: int, lanes: int, slope: float, shift: Any, found: Any) -> None:
    """Write each lane's floor, then the sum of `count + k` over the centres k that reach it."""
    best = load(scores, 0)
    for k in range(1, count):
        best = at_least(best, load(scores, k * lanes))
    floor = fma(best, slope, shift)
    total = is_at_most(floor, load(scores, 0)) * count
    for k in range(1, count):
        total = fma(is_at_most(floor, load(scores, k * lanes)), count + k, total)
    store(found, 0, floor)
    store(found, lanes, total)


@routine
def _settle(
    X: Matrix, row: int, centres: Matrix, scores: Any, step: int, floor: float
) -> tuple[int, float]:
    """The nearest of the centres that reach the floor, or of all if it is not finite; and its D."""
    nearest, least = 0, np.inf
    for k in range(len(centres)):
        if not scores[k * step] < floor < np.inf:
            distance = squared_distance(X, row, centres, k)
            if distance < least:
                nearest, least = k, distance
    return nearest, least


@inline
def _add(X: Matrix, row: int, w: float, centres: Matrix, k: int, totals: Any, sums: Any) -> None:
    """Add w to centre k's weight, and to its `totals` the lanes of w (x - m)^2, then w (x - m)."""
    d = X.shape[1]
    start = k * _width(d)
    squares = load(totals, start)
    for j in range(0, d, LANES):
        gap = load_first(X, row * d + j, d - j) - load_first(centres, k * d + j, d - j)
        store(totals, start + LANES + j, fma(gap, w, load(totals, start + LANES + j)))
        squares = fma(gap * w, gap, squares)
    store(totals, start, squares)
    sums[k, 0] += w


@inline
def _width(d: int) -> int:
    return padded(d, LANES) + LANES


@inline
def _label(task: Any, totals: Any, row: int, k: int) -> bool:
    """Give the row to centre k, and return whether that is a change."""
    X, weights, centres, part, labels, sums = task
    old, labels[row] = labels[row], k
    if part == EVERY_ROW or (part == CHANGED_ROWS and old != k):
        weight = weights[row] if len(weights) else 1.0
        _add(X, row, weight, centres, k, totals, sums)
        if part == CHANGED_ROWS:
            _add(X, row, -weight, centres, old, totals, sums)
    return bool(old != k)


@routine
def _write_sums(totals: Any, sums: Any) -> None:
    d = sums.shape[1] - 2
    for k in range(len(sums)):
        sums[k, 1] = add_lanes(load(totals, k * _width(d)))
        for j in range(d):
            sums[k, 2 + j] = totals[k * _width(d) + LANES + j]


@kernel
def assign(
    X: Matrix, weights: Vector, centres: Matrix, part: int, labels: OutIndices, sums: OutMatrix
) -> tuple[int, int]:
    """Label the rows. Return how many labels that changed, and how many rows were in doubt.

    A tie goes to the first centre. Row k of `sums`, (K, 2 + d), gets centre k's sums of w,
    w |x - m|^2 and w (x - m) over `part` of the rows. A changed row is also taken from the sums of
    its old label. A row that is not finite, or too large to square, is always in doubt.
    """
    (n, d), count, task = X.shape, len(centres), (X, weights, centres, part, labels, sums)
    assert centres.shape[1] == d and sums.shape == (count, 2 + d)
    assert len(labels) == n and len(weights) in (0, n)
    space = np.zeros((d + padded(count, ROWS) + 2) * LANES + count * _width(d) + 8)
    panel, changes, doubts = space[line_start(space) :], 0, 0
    found, scores = panel[d * LANES :], panel[(d + 2) * LANES :]
    totals = scores[padded(count, ROWS) * LANES :]
    is_wide = count <= min(d // 24, 6)  # then transposing the rows would cost more than it saves
    for row in range(n if is_wide else 0):
        for line in range(0, d, 8):
            prefetch(X, row * d + line + 512)
        k, least = _settle(X, row, centres, scores, 0, np.inf)
        changes, doubts = changes + _label(task, totals, row, k), doubts + (least > _LARGEST)
    for first in range(0, 0 if is_wide else n, LANES):
        rows = min(LANES, n - first)
        transpose_into(panel, 0, X, first, rows)
        for line in range(0, min(d, 64) * LANES, 8):
            prefetch(X, (first + LANES) * d + line)
        for top in range(0, count, ROWS):
            store(scores, top * LANES, 0.0 - difference_tile(centres, top, panel, 0))
        _shortlist(scores, count, LANES, 1 + d * 2.0**-50, -_LEAST, found)
        for lane in range(rows):
            k = int(found[LANES + lane]) - count
            if not (0 <= k < count and found[lane] > -_LARGEST):
                k = _settle(X, first + lane, centres, scores[lane:], LANES, found[lane])[0]
                doubts += 1
            changes += _label(task, totals, first + lane, k)
    _write_sums(totals, sums)
    return changes, doubts


@kernel
def assign_screened(
    panels: Singles,
    origin: Vector,
    scale: float,
    X: Matrix,
    weights: Vector,
    centres: Matrix,
    part: int,
    labels: OutIndices,
    sums: OutMatrix,
) -> tuple[int, int]:
    """As `assign`, and with the same labels and sums, from a screen of the rows."""
    (n, d), count, task = X.shape, len(centres), (X, weights, centres, part, labels, sums)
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
    spare = np.zeros(count * _width(d) + 8)
    totals = spare[line_start(spare) :]
    size, c, changes, doubts = (d + 1) * SINGLE_LANES, rounding_bound(d), 0, 0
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
        shift = load(panels, start + d * SINGLE_LANES) * (-15 * c) - TINY
        _shortlist(scores, count, SINGLE_LANES, 1 + 5 * c, shift, found)
        for lane in range(min(SINGLE_LANES, n - first)):
            row, k = first + lane, int(found[SINGLE_LANES + lane]) - count
            if not (0 <= k < count < 2**23 and found[lane] < np.inf):
                k = _settle(X, row, centres, scores[lane:], SINGLE_LANES, found[lane])[0]
                doubts += 1
            changes += _label(task, totals, row, k)
    _write_sums(totals, sums)
    return changes, doubts
