"""Whether every cell of a block lies in a density's support."""

import numpy as np

from minrisk.kernels.compiler import Matrix, kernel


@kernel
def all_within(X: Matrix, low: float, high: float, whole: bool) -> bool:
    """Whether low <= x <= high for all x, which no NaN is, and if `whole`, x has no fraction."""
    cells, outside = X.reshape(-1), 0
    for i in range(len(cells)):
        x = cells[i]
        outside += not ((x >= low) & (x <= high) & ((not whole) | (np.floor(x) == x)))
    return outside == 0
