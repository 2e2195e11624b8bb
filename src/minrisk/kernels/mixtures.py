"""The E step of a mixture, around the Bayes step: the likelihood, and each component's moments."""

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, OutStack, OutVector, Vector, kernel
from minrisk.kernels.moments import AHEAD, add_group, scratch_size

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
    order, own, memory = np.zeros(n + AHEAD, np.int64), np.empty(n), np.zeros(scratch_size(d))
    for k in range(len(weight)):
        members, pivot, largest = 0, 0, 0.0
        for i in range(n):
            order[members], own[i] = i, shares[i, k]
            members += own[i] > 0
            if own[i] > largest:
                pivot, largest = i, own[i]
        if members:
            weight[k] = add_group(X, order, members, pivot, own, mean[k], scatter[k], memory)
