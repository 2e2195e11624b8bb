"""Rows that were gathered in runs, such as one speaker or one day after another."""

import numpy as np

from minrisk.core.arrays import as_floats
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import Sample
from minrisk.densities.neighborhood import fit_metric
from minrisk.geometry.neighbors import NeighborIndex

_MOST_ROWS, _MOST_COLUMNS = 2000, 200
_FEWEST_ROWS = 30  # of a class
_NEARBY = 0.05  # of a class's rows, to either side


def share_nearby(sample: Sample) -> float:
    """How often a row's most similar classmate, outside its group, is near it in the table.

    That is about a tenth if the order means nothing. A class that is sorted by a column is skipped.
    """
    rows = stratified_subset(sample.codes, _MOST_ROWS, 0)
    codes, units = sample.codes[rows], sample.units[rows]
    X = as_floats(sample.X[rows, :: 1 + sample.shape[1] // _MOST_COLUMNS])
    X = np.where(np.isnan(X), np.nansum(X, axis=0) / np.isfinite(X).sum(axis=0).clip(1), X)
    scaled, is_near = fit_metric("scaled", Sample(X, codes, sample.classes)), []
    assert scaled is not None
    for k in np.flatnonzero(np.bincount(codes) >= _FEWEST_ROWS):
        points, own = scaled(X[codes == k]), units[codes == k]
        rises, falls = (np.diff(points, axis=0) > 0).sum(0), (np.diff(points, axis=0) < 0).sum(0)
        if (np.abs(rises - falls) > 0.9 * (rises + falls)).any():
            continue
        found = NeighborIndex(points).search(points, 1, apart=(own, own))
        gaps = np.abs(found.rows[:, 0] - np.arange(len(points)))
        is_near += list((gaps <= _NEARBY * len(points)) & (found.squared_distances[:, 0] > 0))
    return float(np.mean(is_near)) if is_near else 0.0
