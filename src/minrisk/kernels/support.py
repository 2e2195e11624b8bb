"""Where the cells of a block lie in a density's support, if they do."""

import numpy as np

from minrisk.kernels.compiler import Matrix, OutIndices, Vector, kernel


@kernel
def all_within(X: Matrix, low: float, high: float, whole: bool) -> bool:
    """Whether low <= x <= high for all x, which no NaN is, and if `whole`, x has no fraction."""
    cells, outside = X.reshape(-1), 0
    for i in range(len(cells)):
        x = cells[i]
        outside += not ((x >= low) & (x <= high) & ((not whole) | (np.floor(x) == x)))
    return outside == 0


@kernel
def find_places(cells: Vector, values: Vector, out: OutIndices) -> None:
    """Each cell's place among sorted values, or their number if it is not one, with no branch."""
    for i in range(len(cells)):
        place, size = np.uint64(0), np.uint64(len(values))
        while size > 1:
            half = size >> np.uint64(1)
            place += half * np.uint64(values[place + half] <= cells[i])
            size -= half
        out[i] = np.int64(place) if size and values[place] == cells[i] else len(values)
