"""Potential functions: a bump around each centre, evaluated on the distance tile."""

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, Stack, kernel
from minrisk.kernels.exponential import exp
from minrisk.kernels.products import difference_tile
from minrisk.kernels.tile import LANES, ROWS, at_least, load, sqrt, store, store_first


@kernel
def bumps(X: Matrix, centres: Stack, width: float, is_laplacian: bool, out: OutMatrix) -> None:
    """exp(-r / width) or exp(-r^2 / (2 width^2)), at the distance r to each centre in the panels.

    A bump is never below 1e-100, so that products of bumps make no slow subnormal numbers.
    """
    (n, d), count = X.shape, out.shape[1]
    assert centres.shape[1] == d and len(centres) * LANES >= count
    spill = np.empty(ROWS * LANES)
    for top in range(0, n, ROWS):
        for first in range(0, count, LANES):
            store(spill, 0, difference_tile(X, top, centres, first * d))
            for r in range(min(ROWS, n - top)):
                squares = load(spill, r * LANES)
                logs = sqrt(squares) * (-1 / width) if is_laplacian else squares * (-0.5 / width**2)
                store_first(
                    out, (top + r) * count + first, count - first, exp(at_least(logs, -230.0))
                )
