"""Sammon's stress of each row against a set of anchors, with no matrix of distances.

With D a distance between rows and d that between their places on the map, a pair's stress is
(d - D)^2 / D. A floor under the divisor keeps near copies from outweighing all other pairs.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, Stack, Vector, inline, kernel
from minrisk.kernels.products import difference_tile, line_start
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    add_lanes,
    at_least,
    filled,
    fma,
    is_at_most,
    load,
    sqrt,
    store,
)

_PANELS = 12  # whose distances of both kinds from ROWS rows stay in the first-level cache
_TILE = ROWS * LANES


@inline
def _add_pairs(
    apart: Any, drawn: Any, at: int, count: int, weights: Any, floor: float, sums: Any
) -> None:
    """Add one row's sums from its squared distances, and turn `drawn` into (d - D) / (D d)."""
    stress, stiffness, length = filled(0.0), filled(0.0), filled(0.0)
    for p in range(count):
        D, weight = sqrt(load(apart, at + p * _TILE)), load(weights, p * LANES)
        d = at_least(sqrt(load(drawn, at + p * _TILE)), 1e-12 * floor)
        share = (weight - weight * is_at_most(D, 0.0)) / (at_least(D, floor) * d)
        store(drawn, at + p * _TILE, share * (d - D))
        stress = fma(share * d * (d - D), d - D, stress)
        stiffness, length = fma(share, d, stiffness), fma(weight, D, length)
    sums[0] += add_lanes(stress)
    sums[1] += add_lanes(stiffness)
    sums[2] += add_lanes(length)


@kernel
def stress_sums(
    anchors: Stack,
    places: Stack,
    weights: Vector,
    floor: float,
    X: Matrix,
    Y: Matrix,
    sums: OutMatrix,
    slopes: OutMatrix,
) -> None:
    """For rows X at places Y, add up over the anchors, which are panels with weights.

    `sums` (m, 3) gets the stress, 1 / D and D; `slopes` (m, k) half the gradient of the stress.
    An anchor that equals the row is left out.
    """
    (m, d), k = X.shape, Y.shape[1]
    assert anchors.shape[1] == d and places.shape[1] == k and slopes.shape == (m, k)
    assert len(weights) == len(anchors) * LANES == len(places) * LANES and sums.shape == (m, 3)
    memory = np.empty(2 * _PANELS * _TILE + 8)
    apart = memory[line_start(memory) :]
    drawn = apart[_PANELS * _TILE :]
    for first in range(0, len(anchors), _PANELS):
        count, shares = min(_PANELS, len(anchors) - first), weights[first * LANES :]
        for top in range(0, m, ROWS):
            for p in range(count):
                store(apart, p * _TILE, difference_tile(X, top, anchors, (first + p) * d * LANES))
                store(drawn, p * _TILE, difference_tile(Y, top, places, (first + p) * k * LANES))
            for i in range(top, min(top + ROWS, m)):
                at = (i - top) * LANES
                _add_pairs(apart, drawn, at, count, shares, floor, sums[i])
                for j in range(k):
                    slope = filled(0.0)
                    for p in range(count):
                        gap = Y[i, j] - load(places, ((first + p) * k + j) * LANES)
                        slope = fma(load(drawn, at + p * _TILE), gap, slope)
                    slopes[i, j] += add_lanes(slope)
