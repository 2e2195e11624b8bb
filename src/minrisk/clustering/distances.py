"""Rows and given distances, checked and made ready for work on all their pairs."""

import numpy as np
from scipy.spatial.distance import squareform

from minrisk.core.arrays import Data, Floats, Numbers, as_floats
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.errors import CellError, InputError
from minrisk.core.inputs import LARGEST, as_matrix, incomplete_rows
from minrisk.kernels.tile import LANES

METRICS = "euclidean", "precomputed"
_FARTHEST = 1e290  # past which a height could overflow
_EXPONENT = 400  # of the largest value: sums of squares cannot overflow, and underflow last


def require_complete(X: Numbers, largest: float = LARGEST) -> None:
    """Refuse a cell that is missing, infinite or too large."""

    def check(rows: slice) -> None:
        if incomplete_rows(X[rows], largest).any():
            row, column = np.argwhere(np.isnan(X[rows]))[0].tolist()
            remedy = "Fill it in, or give the table to minrisk.cluster or GaussianMixture."
            raise CellError(row, column, f"NaN is an empty cell, which has no distances. {remedy}")

    list(map_blocks(check, len(X), 2 * block_size(X.shape[1])))


def as_points(X: Data) -> tuple[Floats, int]:
    """The rows times 2^exponent, which rounds nothing, and that exponent: 0 in ordinary units."""
    rows = as_floats(as_matrix(X))
    largest = max(rows.max(), -rows.min())
    if 1e-30 < largest < 1e100:
        return rows, 0
    exponent = _EXPONENT - int(np.frexp(largest)[1])
    require_complete(rows, _FARTHEST)
    return np.ldexp(rows, exponent), exponent


def strip_height(n: int, d: int) -> int:
    """Rows to a strip of the n x n distances: whole panels, few enough to stay in cache.

    But a strip reads all the rows again, so with many columns it must not be too low.
    """
    height = max(min(2**19 // n, 2**25 // (n * d)), min(d, 96, 2**20 // n))
    return max(1, height // LANES) * LANES


def is_condensed(X: Data) -> bool:
    """Whether X is SciPy's flat list of distances. A frame's column is never taken for one."""
    return isinstance(X, np.ndarray | list | tuple) and np.ndim(X) == 1


def rows_of_pairs(pairs: int) -> int:
    """The number of rows that have this many pairs."""
    rows = int(np.ceil(np.sqrt(2 * pairs))) or 1
    if rows * (rows - 1) != 2 * pairs:
        raise InputError(
            f"A flat array holds the distances of all pairs of rows, but no number of rows has "
            f"{pairs:,} pairs. For one column of values, pass X.reshape(-1, 1)."
        )
    return rows


def as_distances(X: Data) -> Floats:
    """A square matrix of distances, from one or from SciPy's condensed form."""
    if is_condensed(X):
        rows_of_pairs(len(X))
        X = squareform(np.asarray(X, np.float64))
    given = as_matrix(X)
    if given.shape[0] != given.shape[1]:
        raise InputError(f"Precomputed distances must be a square matrix, not {given.shape}.")
    require_complete(matrix := as_floats(given))
    if matrix.min() < 0:
        raise InputError("Negative values in data: a distance cannot be below 0.")
    rounding = 1e-6 * matrix.max()
    if matrix.diagonal().max() > rounding:
        raise InputError("Precomputed distances must be 0 on the diagonal. Are they similarities?")
    for first in range(0, len(matrix), 64):
        strip = slice(first, first + 64)
        if np.abs(matrix[first:, strip] - matrix[strip, first:].T).max() > rounding:
            raise InputError("Precomputed distances must be symmetric. Try (D + D.T) / 2.")
    return matrix
