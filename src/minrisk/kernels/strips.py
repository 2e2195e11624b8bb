"""Strips of a matrix of distances."""

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, Stack, kernel
from minrisk.kernels.products import difference_tile
from minrisk.kernels.tile import LANES, ROWS, load, prefetch, sqrt, store, store_first


@kernel
def fill_distances(panels: Stack, X: Matrix, start: int, out: OutMatrix) -> None:
    """out[i, start + k] is the distance from row i of X to lane k of the panels, if it fits."""
    (n, d), width, spill = X.shape, out.shape[1], np.empty(ROWS * LANES)
    assert panels.shape[1] == d and len(out) == n and start >= 0
    chunk = max(1, 2**15 // (d * LANES))
    for first in range(0, len(panels), chunk):
        for top in range(0, n, ROWS):
            for line in range(min(d, 64)):
                prefetch(X, (top + 2 * ROWS) * d + line * 8)
            for p in range(first, min(first + chunk, len(panels))):
                store(spill, 0, sqrt(difference_tile(X, top, panels, p * d * LANES)))
                at = start + p * LANES
                for r in range(min(ROWS, n - top)):
                    store_first(out, (top + r) * width + at, width - at, load(spill, r * LANES))
