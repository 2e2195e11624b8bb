"""Bayes' rule over rows of log evidence (n, K).

A row with no finite evidence for any possible class says nothing, and gets the priors.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import Matrix, OutIndices, OutMatrix, Vector, inline, kernel
from minrisk.kernels.exponential import exp
from minrisk.kernels.tile import (
    LANES,
    add_lanes,
    at_least,
    filled,
    is_at_most,
    load_first,
    store_first,
)

_BATCH = 128


@inline
def _largest(evidence: Matrix, i: int, power: float, log_priors: Vector) -> tuple[int, float]:
    best, top = 0, -np.inf
    for k in range(len(log_priors)):
        score = power * evidence[i, k] + log_priors[k]
        best, top = (k, score) if score > top else (best, top)
    return best, top


@inline
def _first_largest(values: Vector) -> int:
    best = 0
    for k in range(len(values)):
        best = k if values[k] > values[best] else best
    return best


@inline
def _row_sum(values: Any, i: int) -> float:
    classes, total = values.shape[1], filled(0.0)
    for k in range(0, classes, LANES):
        total = total + load_first(values, i * classes + k, classes - k)
    return float(add_lanes(total))


@inline
def scale_to_one(values: Any, count: int, out: Any, first: int) -> None:
    """Write the first `count` rows of `values`, each over its sum, to `out` from row `first`."""
    classes = values.shape[1]
    for i in range(count):
        scale = 1 / _row_sum(values, i)
        for k in range(0, classes, LANES):
            row = load_first(values, i * classes + k, classes - k)
            store_first(out, (first + i) * classes + k, classes - k, row * scale)


@kernel
def most_probable(evidence: Matrix, log_priors: Vector, out: OutIndices) -> None:
    """The first class of greatest posterior."""
    assert evidence.shape[1] == len(log_priors)
    likeliest = _first_largest(log_priors)
    for i in range(len(evidence)):
        best, top = _largest(evidence, i, 1.0, log_priors)
        out[i] = best if np.isfinite(top) else likeliest


@kernel
def normalise(
    evidence: Matrix, power: float, log_priors: Vector, logs: bool, out: OutMatrix
) -> int:
    """Posteriors, or their logarithms, which stay exact where a posterior underflows.

    The likelihoods are raised to `power`, which is 1 in Bayes' rule.
    Returns the number of rows that say nothing.
    """
    n, classes = evidence.shape
    assert classes == len(log_priors) and out.shape == evidence.shape
    odds = np.empty((_BATCH, classes))
    likeliest, silent = _first_largest(log_priors), 0
    for first in range(0, n, _BATCH):
        count = min(_BATCH, n - first)
        for i in range(first, first + count):
            _, top = _largest(evidence, i, power, log_priors)
            if np.isfinite(top):
                for k in range(0, classes, LANES):
                    scores = load_first(evidence, i * classes + k, classes - k)
                    scores = scores * power + load_first(log_priors, k, classes - k)
                    store_first(out, i * classes + k, classes - k, scores - top)
            else:
                silent += 1
                for k in range(classes):
                    out[i, k] = log_priors[k] - log_priors[likeliest]
        for at in range(0, count * classes, LANES):
            rest = count * classes - at
            x = load_first(out, first * classes + at, rest)
            # A posterior of 0 means impossible, so one that is merely tiny stays at about 1e-304.
            store_first(odds, at, rest, exp(at_least(x, -700.0)) * is_at_most(0.0 - x, 1e308))
        if logs:
            for i in range(count):
                log_total = np.log(_row_sum(odds, i))
                for k in range(classes):
                    out[first + i, k] -= log_total
        else:
            scale_to_one(odds, count, out, first)
    return silent
