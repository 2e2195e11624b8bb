"""The E step of a mixture, around the Bayes step: the likelihood, and each component's moments."""

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, OutStack, OutVector, Vector, kernel
from minrisk.kernels.moments import (
    _AHEAD,
    _BATCH,
    _add_outer_products,
    _add_squares,
    _centre_batch,
)
from minrisk.kernels.products import line_start, padded
from minrisk.kernels.tile import LANES, ROWS

_NEGLIGIBLE = 1e-15  # a posterior below this is lost in the rounding of the row's largest


@kernel
def share_out(
    evidence: Matrix, log_priors: Vector, weights: Vector, shares: OutMatrix, out: OutVector
) -> float:
    """Turn posteriors (n, K) into shares of each row's weight. Write log p(x), and sum it.

    By Bayes' rule p(x) = P(k) p(x | k) / P(k | x) for any k, and the likeliest is the most exact.
    """
    assert shares.shape == evidence.shape == (len(weights), len(log_priors)) and len(out) == len(
        weights
    )
    total = 0.0
    for i in range(len(shares)):
        joint, posterior = -np.inf, 0.0
        for k in range(len(log_priors)):
            share = shares[i, k]
            joint, posterior = max(joint, evidence[i, k] + log_priors[k]), max(posterior, share)
            shares[i, k] = weights[i] * share * (share > _NEGLIGIBLE)
        out[i] = joint - np.log(posterior)
        total += weights[i] * out[i]
    return total


@kernel
def summarise_shares(
    X: Matrix, shares: Matrix, weight: OutVector, mean: OutMatrix, scatter: OutStack
) -> None:
    """As `summarise`, where row i belongs to every group k with the weight shares[i, k]."""
    n, d = X.shape
    assert shares.shape == (n, len(weight))
    order = np.zeros(n + 1 + _AHEAD, np.int64)
    stride = padded(d, LANES) + 8
    memory = np.zeros((_BATCH + 1) * stride + 8)
    batch = memory[line_start(memory) :][: (_BATCH + 1) * stride].reshape(_BATCH + 1, stride)
    own, spill = np.empty(2 * _BATCH), np.empty(ROWS * LANES)
    for k in range(len(weight)):
        members, pivot, largest = 0, 0, 0.0
        for i in range(n):
            order[members] = i
            members += shares[i, k] > 0
            if shares[i, k] > largest:
                pivot, largest = i, shares[i, k]
        for first in range(0, members, _BATCH):
            count, rows = min(_BATCH, members - first), order[first:]
            for i in range(count):
                own[i] = shares[rows[i], k]
            weight[k] += _centre_batch(X, rows, count, pivot, own, weight[k], mean[k], batch)
            if scatter.shape[1] == d:
                _add_outer_products(batch, count + 1, scatter[k], spill)
            else:
                _add_squares(batch, count + 1, scatter[k])
        for j in range(d):
            mean[k, j] += X[pivot, j]
        for i in range(scatter.shape[1]):
            for j in range(i):
                scatter[k, j, i] = scatter[k, i, j]
