"""The distribution of a row's missing cells, given the others, under one Gaussian."""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, OutVector, Vector, kernel, routine
from minrisk.kernels.tile import LANES, add_lanes, filled, fma, load_first


@routine
def _inverse_factor(precision: Matrix, gaps: Any, count: int, factor: Any) -> float:
    """Write L^-1, where L L' is the block of the precision at the gaps, and return log det L."""
    log_determinant = 0.0
    for a in range(count):
        for b in range(a + 1):
            rest = precision[gaps[a], gaps[b]]
            for c in range(b):
                rest -= factor[a, c] * factor[b, c]
            factor[a, b] = np.sqrt(rest) if a == b else rest / factor[b, b]
        log_determinant += np.log(factor[a, a])
    for a in range(count):
        factor[a, a] = 1 / factor[a, a]
        for b in range(a):
            rest = 0.0
            for c in range(b, a):
                rest -= factor[a, c] * factor[c, b]
            factor[a, b] = rest * factor[a, a]
    return log_determinant


@kernel
def fill_gaps(
    X: OutMatrix,
    mean: Vector,
    precision: Matrix,
    log_spread: OutVector,
    weights: Vector,
    spread: OutMatrix,
) -> None:
    """Replace each NaN in X by its conditional mean.

    `log_spread[i]` is half the log determinant of the conditional covariance of row i's gaps.
    Unless `weights` is empty, those covariances are added to `spread` (d, d), weighted.
    Working from the precision costs the cube of the number of gaps, not of the cells present.
    """
    n, d = X.shape
    assert len(mean) == d and precision.shape == (d, d)
    gaps, factor = np.zeros(d, np.int64), np.empty((d, d))
    deviation, pull = np.empty(d), np.empty(d)
    for i in range(n):
        count = 0
        for j in range(d):
            missing = np.isnan(X[i, j])
            deviation[j] = 0.0 if missing else X[i, j] - mean[j]
            gaps[count] = j
            count += missing
        log_spread[i] = -_inverse_factor(precision, gaps, count, factor)
        for a in range(count):
            total = filled(0.0)
            for j in range(0, d, LANES):
                row = load_first(precision, gaps[a] * d + j, d - j)
                total = fma(row, load_first(deviation, j, d - j), total)
            pull[a], X[i, gaps[a]] = add_lanes(total), mean[gaps[a]]
        for a in range(count):
            whitened = 0.0
            for b in range(a + 1):
                whitened += factor[a, b] * pull[b]
            for b in range(a + 1):
                X[i, gaps[b]] -= factor[a, b] * whitened
        for a in range(count if len(weights) else 0):
            for b in range(a + 1):
                covariance = 0.0
                for c in range(a, count):
                    covariance += factor[c, a] * factor[c, b]
                spread[gaps[a], gaps[b]] += weights[i] * covariance
                spread[gaps[b], gaps[a]] = spread[gaps[a], gaps[b]]
