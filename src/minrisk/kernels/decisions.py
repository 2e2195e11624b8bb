"""The least-risk action for each row, and the test for rows that are grossly foreign."""

import numpy as np

from minrisk.kernels.compiler import (
    Matrix,
    OutIndices,
    OutMatrix,
    OutVector,
    Stack,
    Vector,
    inline,
    kernel,
)
from minrisk.kernels.posteriors import scale_to_one
from minrisk.kernels.tile import LANES, filled, fma, load, load_first, not_above, store, store_first


@inline
def _mix(posteriors: OutMatrix, floor: float, ratios: Vector, spare: OutMatrix) -> None:
    # Through a spare batch, because loading a row just after storing the one before it stalls.
    n, classes = posteriors.shape
    for first in range(0, n, len(spare)):
        count = min(len(spare), n - first)
        for i in range(count):
            for k in range(0, classes, LANES):
                row = load_first(posteriors, (first + i) * classes + k, classes - k)
                row = fma(row, 1 - floor, floor / classes) * load_first(ratios, k, classes - k)
                store_first(spare, i * classes + k, classes - k, row)
        scale_to_one(spare, count, posteriors, first)


@kernel
def least_risk(
    posteriors: OutMatrix,
    floor: float,
    ratios: Vector,
    costs: Stack,
    actions: int,
    chosen: OutIndices,
    action: OutIndices,
    risk: OutVector,
) -> None:
    """Mix in a share `floor` of the uniform posterior, multiply by `ratios`, and decide.

    `costs` are panels with an action in each lane. With no actions, each error costs 1.
    """
    n, classes = posteriors.shape
    assert len(ratios) == classes
    risks = np.empty(len(costs) * LANES)
    if floor > 0:
        _mix(posteriors, floor, ratios, np.empty((128, classes)))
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
