"""Where the cells of a block lie in a density's support, if they do."""

import numpy as np

from minrisk.kernels.compiler import Matrix, OutIndices, Vector, kernel
from minrisk.kernels.tile import LANES, filled, load_first, lowest_bit, not_above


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
    """Each cell's place among sorted values, or their number if it is not one of them."""
    count = len(values)
    for i in range(len(cells)):
        first, size = 0, count
        while size > LANES:
            half = size // 2
            first, size = (
                (first + half, size - half) if values[first + half] <= cells[i] else (first, half)
            )
        row, cell = load_first(values, first, size), filled(cells[i])
        mask = not_above(row, cell) & not_above(cell, row) & ((1 << size) - 1)
        out[i] = first + lowest_bit(mask) if mask and not np.isnan(cells[i]) else count
