"""Hart's condensing: keep a row only if the rows kept so far would misclassify it."""

import numpy as np

from minrisk.kernels.compiler import Indices, Matrix, OutIndices, kernel
from minrisk.kernels.products import padded
from minrisk.kernels.shortlist import TIE
from minrisk.kernels.tile import LANES, filled, fma, load, lowest_bit, not_above, store


@kernel
def condense_rows(X: Matrix, labels: Indices, order: Indices, kept: OutIndices) -> int:
    """Pass over the rows in `order` until none is added to `kept`; return how many were.

    A row is right only if its own class is strictly nearest, so no rule for ties can lose it.
    Each row remembers its nearest friend and enemy, and meets each kept row once.
    """
    n, d = X.shape
    panels, spill = np.zeros(padded(n, LANES) * d), np.empty(LANES)
    nearest, met = np.empty((n, 2)), np.zeros(n, np.int64)  # met is -1 once a row is kept
    for i in range(n):
        nearest[i, 0] = nearest[i, 1] = np.inf
    count, before = 0, -1
    while count > before:
        before = count
        for i in order:
            if met[i] < 0:
                continue
            for first in range(met[i] // LANES * LANES, count, LANES):
                total = filled(0.0)
                for j in range(d):
                    gaps = load(panels, first * d + j * LANES) - X[i, j]
                    total = fma(gaps, gaps, total)
                mask = not_above(total, min(nearest[i, 0], nearest[i, 1]) * TIE**2)
                mask &= (1 << min(LANES, count - first)) - 1
                store(spill, 0, total)
                while mask:
                    lane, mask = lowest_bit(mask), mask & (mask - 1)
                    is_enemy = int(labels[kept[first + lane]] != labels[i])
                    nearest[i, is_enemy] = min(nearest[i, is_enemy], spill[lane])
            met[i] = count
            if not nearest[i, 0] * TIE**2 < nearest[i, 1]:
                for j in range(d):
                    panels[count // LANES * LANES * d + j * LANES + count % LANES] = X[i, j]
                kept[count], met[i], count = i, -1, count + 1
    return count
