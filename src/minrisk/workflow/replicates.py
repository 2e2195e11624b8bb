"""Repeated measurements of specimens that no column names."""

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Numbers
from minrisk.core.inputs import Sample
from minrisk.densities.neighborhood import fit_metric
from minrisk.geometry.neighbors import NeighborIndex

_MOST_ROWS, _MOST_CELLS = 50_000, 2**22
_LARGEST_CLUMP, _FEWEST_CLUMPS = 12, 10
_TRIAL_ROWS = 40


def _before_gap(squares: Floats, d: int) -> Flags:
    """Which of each point's neighbours lie before the last wide gap in their squared distances.

    Among points scattered in d dimensions, about one in 2^d has a gap of a factor of 2.
    """
    is_gap = (squares[:, 1:] > max(2, 8 ** (1 / d)) ** 2 * squares[:, :-1]) & (squares[:, :-1] > 0)
    return np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]


def near_copies(X: Numbers, codes: Integers) -> Integers | None:
    """The clump of each row, if nearly all lie in small clumps and every class has several."""
    n = len(X)
    if not 2 * _FEWEST_CLUMPS <= n <= _MOST_ROWS or X.size > _MOST_CELLS:
        return None
    gaps, rows = np.isnan(X), np.array(X, np.float64)
    if gaps.any():
        means = np.nansum(rows, axis=0) / np.maximum(n - gaps.sum(axis=0), 1)
        rows = np.where(gaps, means, rows)
    scaled = fit_metric("scaled", Sample(rows, codes, codes[:0]))
    assert scaled is not None
    index = NeighborIndex(points := scaled(rows))
    for some, share in (points[:: max(1, n // _TRIAL_ROWS)], 0.6), (points, 0.8):
        found = index.search(some, _LARGEST_CLUMP + 1)
        is_twin = _before_gap(found.squared_distances, X.shape[1])
        if is_twin.any(axis=1).mean() < share:
            return None
    # Where specimens lie close together there is no gap, but replicates are as near as elsewhere.
    neighbors, squares = found.rows[:, :-1], found.squared_distances[:, :-1]
    is_twin |= squares <= 4 * np.median((squares * is_twin).max(axis=1))
    from scipy.sparse import coo_array, csgraph

    links = coo_array(
        (np.ones(is_twin.sum()), (is_twin.nonzero()[0], neighbors[is_twin])), shape=(n, n)
    )
    count, clumps = csgraph.connected_components(links, directed=False)
    fewest = np.bincount(np.unique(codes * n + clumps) // n).min()
    return clumps.astype(np.int64) if count >= _FEWEST_CLUMPS and fewest >= 3 else None
