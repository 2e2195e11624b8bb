"""Greedy k-means++: each centre is the best of a few rows drawn in proportion to squared error."""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import Matrix, OutIndices, Vector, kernel, routine
from minrisk.kernels.products import difference_tile, line_start, padded, transpose_into
from minrisk.kernels.tile import LANES, ROWS, add_lanes, at_least, filled, fma, load, repeat, store

TRIALS = 8


@routine
def _draw(running: Any, errors: Any, shares: Any, target: float) -> int:
    """The row at which the running sum of weighted errors passes the target."""
    low, high = 0, len(running) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if running[middle] <= target else (low, middle)
    row, total = 0, running[low - 1] if low else 0.0
    for i in range(low * LANES, (low + 1) * LANES):
        if errors[i] * shares[i] > 0 and total <= target:
            row, total = i, total + errors[i] * shares[i]
    return row


@kernel
def choose_seeds(X: Matrix, weights: Vector, draws: Matrix, chosen: OutIndices) -> None:
    """Choose a row for each row of `draws`, which holds TRIALS numbers from [0, 1)."""
    n, d = X.shape
    assert len(weights) == n and draws.shape == (len(chosen), TRIALS)
    size = padded(n, LANES)
    panels, shares, errors = np.zeros(size * d + 8), np.zeros(size), np.ones(size)
    origin = line_start(panels)
    transpose_into(panels, origin, X, 0, n)
    for i in range(n):
        shares[i] = weights[i]
    running, trials = np.empty(size // LANES), np.empty((TRIALS, d))
    rows, gains = np.empty(TRIALS, np.int64), np.empty((TRIALS + ROWS) * LANES)
    for k in range(len(chosen)):
        total = 0.0
        for p in range(len(running)):
            total += add_lanes(load(errors, p * LANES) * load(shares, p * LANES))
            running[p] = total
        for t in range(TRIALS):
            rows[t] = _draw(running, errors, shares, draws[k, t] * total) if total else chosen[0]
            for j in range(d):
                trials[t, j] = X[rows[t], j]
        for top in range(0, TRIALS if k else 0, ROWS):
            gain = repeat(0.0)
            for i in range(0, n, LANES):
                saved = load(errors, i) - difference_tile(trials, top, panels, origin + i * d)
                gain = fma(at_least(saved, 0.0), load(shares, i), gain)
            store(gains, top * LANES, gain)
        best = 0
        for t in range(1, TRIALS if k else 0):
            if add_lanes(load(gains, t * LANES)) > add_lanes(load(gains, best * LANES)):
                best = t
        chosen[k] = rows[best]
        for i in range(0, n, LANES):
            distance = filled(0.0)
            for j in range(d):
                gap = load(panels, origin + i * d + j * LANES) - trials[best, j]
                distance = fma(gap, gap, distance)
            store(errors, i, at_least(distance * -1, load(errors, i) * -1) * -1 if k else distance)
