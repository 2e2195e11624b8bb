"""The least-risk action for each row, and the test for rows that are grossly foreign."""

import numpy as np

from minrisk.kernels.compiler import (
    Indices,
    Matrix,
    OutIndices,
    OutMatrix,
    OutVector,
    Stack,
    Vector,
    kernel,
)
from minrisk.kernels.posteriors import scale_to_one
from minrisk.kernels.tile import LANES, filled, fma, load, load_first, not_above, store, store_first

_LEAD = 1e-7  # a bare lead, which still shrinks with the leader's own posterior


@kernel
def mix_in_priors(
    posteriors: OutMatrix, leaders: Indices, floor: float, priors: Vector, ratios: Vector
) -> None:
    """Mix in a share `floor` of the priors, keep each row's leader ahead, and apply `ratios`."""
    n, classes = posteriors.shape
    assert len(priors) == len(ratios) == classes
    spare = np.empty((128, classes))  # loading a row just after storing it would stall
    for first in range(0, n, len(spare)):
        count = min(len(spare), n - first)
        for i in range(count):
            leader, rivals = leaders[first + i], 0
            lead = (1 - floor) * posteriors[first + i, leader] + floor * priors[leader]
            for k in range(0, classes, LANES):
                row = load_first(posteriors, (first + i) * classes + k, classes - k) * (1 - floor)
                row = row + load_first(priors, k, classes - k) * floor
                mask = not_above(filled(lead), row)
                rivals += (mask != 0) + (mask & (mask - 1) != 0)
                row = row * load_first(ratios, k, classes - k)
                store_first(spare, i * classes + k, classes - k, row)
            if rivals > 1:  # the leader itself is one
                top = lead
                for k in range(classes):
                    top = max(top, (1 - floor) * posteriors[first + i, k] + floor * priors[k])
                spare[i, leader] = (top + _LEAD * (lead + 1e-5)) * ratios[leader]
        scale_to_one(spare, count, posteriors, first)


@kernel
def least_risk(
    posteriors: Matrix,
    costs: Stack,
    actions: int,
    chosen: OutIndices,
    action: OutIndices,
    risk: OutVector,
) -> None:
    """The most probable class, the action of least risk, and that risk.

    `costs` are panels with an action in each lane. With no actions, each error costs 1.
    """
    n, classes = posteriors.shape
    assert costs.shape[1] == classes
    risks = np.empty(len(costs) * LANES)
    for i in range(n):
        best, top = 0, -1.0
        for k in range(classes):
            best, top = (k, posteriors[i, k]) if posteriors[i, k] > top else (best, top)
        chosen[i], least = best, np.inf if actions else 1 - top
        for a in range(0, actions, LANES):
            expected = filled(0.0)
            for k in range(classes):
                expected = fma(load(costs, a * classes + k * LANES), posteriors[i, k], expected)
            store(risks, a, expected)
        for a in range(actions):
            best, least = (a, risks[a]) if risks[a] < least else (best, least)
        action[i], risk[i] = best, least


@kernel
def rows_to_check(X: Matrix, low: Vector, high: Vector, out: OutIndices) -> int:
    """List the rows with a NaN, or a value not strictly between its bounds; return how many."""
    (n, d), count = X.shape, 0
    assert len(low) == len(high) == d
    for i in range(n):
        outside = 0
        for j in range(0, d, LANES):
            values = load_first(X, i * d + j, d - j)
            mask = not_above(values, load_first(low, j, d - j))
            mask |= not_above(load_first(high, j, d - j), values)
            outside |= mask & ((1 << min(LANES, d - j)) - 1)
        out[count] = i
        count += outside != 0
    return count
