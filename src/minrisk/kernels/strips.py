"""Strips of the upper triangle of a distance matrix."""

import numpy as np

from minrisk.kernels.compiler import Matrix, OutMatrix, Stack, kernel
from minrisk.kernels.products import difference_tile
from minrisk.kernels.tile import LANES, ROWS, load, sqrt, store


@kernel
def fill_distances(panels: Stack, X: Matrix, out: OutMatrix) -> None:
    """End each row of `out` with the distances from that row of X to each lane of the panels."""
    (n, d), width, spill = X.shape, out.shape[1], np.empty(ROWS * LANES)
    chunk = max(1, 2**15 // (d * LANES))
    for first in range(0, len(panels), chunk):
        for top in range(0, n, ROWS):
            for p in range(first, min(first + chunk, len(panels))):
                store(spill, 0, sqrt(difference_tile(X, top, panels, p * d * LANES)))
                for r in range(min(ROWS, n - top)):
                    at = (top + r + 1) * width - (len(panels) - p) * LANES
                    store(out, at, load(spill, r * LANES))
