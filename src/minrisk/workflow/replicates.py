"""Repeated measurements of specimens that no column names."""

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Numbers, as_floats
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.geometry.subspace import reciprocal

_MOST_ROWS, _MOST_CELLS = 50_000, 2**22
_LARGEST_CLUMP, _FEWEST_CLUMPS = 12, 10
_TRIAL_ROWS = 60
_LEAST_SHARE = 0.25  # of the rows, that must have a twin
_CHANCE = 0.04  # that a row without one seems to have one
_AGREEMENT = 0.5  # standard deviations
_MOST_WORK = 2**27  # differences of cells, for filling gaps


def near_copies(X: Numbers, codes: Integers) -> Integers | None:
    """The clump of each row, if many lie in small, tight clumps and every class has several."""
    n = len(X)
    if not 2 * _FEWEST_CLUMPS <= n <= _MOST_ROWS or X.size > _MOST_CELLS:
        return None
    points = _standardised(X)
    points = _filled(points[:, _repeating_columns(points)])
    if not points.size:
        return None
    index = NeighborIndex(points)
    trial = index.search(points[:: 1 + n // _TRIAL_ROWS], min(n, 2 * _LARGEST_CLUMP + 3))
    dimension = _dimension(trial.squared_distances, points.shape[1])
    if _before_gap(trial.squared_distances, dimension).any(axis=1).mean() < _LEAST_SHARE / 2:
        return None
    found = index.search(points, _LARGEST_CLUMP + 1)
    is_twin = _before_gap(found.squared_distances, dimension)
    if (has_twin := is_twin.any(axis=1)).sum() < max(_LEAST_SHARE * n, 2 * _FEWEST_CLUMPS - 4):
        return None
    # Where specimens lie close together there is no gap, but replicates are as near as elsewhere.
    neighbors, squares = found.rows[:, :-1], found.squared_distances[:, :-1]
    usual = np.median((squares * is_twin).max(axis=1)[has_twin])
    is_twin |= squares <= (1 + 5 / np.sqrt(points.shape[1])) * usual
    from scipy.sparse import coo_array, csgraph

    pairs = is_twin.nonzero()[0], neighbors[is_twin]
    links = coo_array((np.ones(is_twin.sum()), pairs), shape=(n, n))
    count, clumps = csgraph.connected_components(links, directed=False)
    fewest = np.bincount(np.unique(codes * n + clumps) // n).min()
    return clumps.astype(np.int64) if count >= _FEWEST_CLUMPS and fewest >= 3 else None


def _standardised(X: Numbers) -> Floats:
    """The columns that vary, in standard deviations, with their gaps kept."""
    points = as_floats(X[:, np.fmax.reduce(X) > np.fmin.reduce(X)])
    points -= np.nanmean(points, axis=0)
    return as_floats(points * reciprocal(np.nanstd(points, axis=0)))


def _repeating_columns(points: Floats) -> Flags:
    """All but the few in which rows that agree elsewhere differ, such as a replicate's number."""
    (n, d), cells, gaps = points.shape, points.astype(np.float32), []
    if d < 3:
        return np.ones(d, bool)
    trials = np.clip(2**24 // points.size, 12, _TRIAL_ROWS)
    for row in np.random.default_rng(0).permutation(n)[:trials]:
        capped = np.fmin(np.abs(cells - cells[row]), _AGREEMENT)
        totals = capped.sum(axis=1)
        totals[row] = np.inf
        gaps.append(np.nan_to_num(np.abs(cells[totals.argmin()] - cells[row])))
    typical = np.minimum(gaps, _AGREEMENT).mean(axis=0)
    return np.asarray(typical <= 2 * np.median(typical) + 0.02)


def _filled(points: Floats) -> Floats:
    """A gap takes the value of the nearest row that has one, which for a replicate is its twin.

    Many gaps get the mean instead, or the filling itself would make twins.
    """
    gaps = np.isnan(points)
    if 0 < gaps.any(axis=1).sum() * points.size <= _MOST_WORK and gaps.mean() < 0.12:
        from sklearn.impute import KNNImputer

        points = KNNImputer(n_neighbors=1).fit_transform(points)
    return as_floats(np.nan_to_num(points))


def _dimension(squares: Floats, columns: int) -> float:
    """How many directions the rows vary in, from how distances grow beyond any clump."""
    last = squares.shape[1] - 1
    near, far = squares[:, (last + 1) // 2], squares[:, last]
    growth = np.median(np.log((far + 1e-300) / (near + 1e-300))) / 2
    return float(np.clip(np.log(2) / (growth + 1e-9), 1, columns))


def _before_gap(squares: Floats, dimension: float) -> Flags:
    """Which of each point's neighbours lie before the last wide gap in their squared distances.

    Among points scattered in d dimensions, about one in g^d has a gap of a factor of g.
    """
    squares, factor = squares[:, : _LARGEST_CLUMP + 1], max(1.8, _CHANCE ** (-1 / dimension))
    is_gap = (squares[:, 1:] > factor**2 * squares[:, :-1]) & (squares[:, :-1] > 0)
    return np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]
