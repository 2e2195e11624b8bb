"""What leave-one-out says about a neighbour rule: which k, and which rows to keep."""

import numpy as np

from minrisk.core.arrays import Data, Floats, Integers, Numbers
from minrisk.core.errors import InputError, require_count
from minrisk.core.folds import stratified_subset, with_copies
from minrisk.core.inputs import Sample, as_matrix
from minrisk.core.labels import encode, encode_groups
from minrisk.densities.neighborhood import Neighborhood
from minrisk.geometry.neighbors import NeighborIndex, Shortlist
from minrisk.kernels.condensing import condense_rows

_LARGEST_K = 50
_MOST_TRIALS = 20_000


def _left_out(points: Sample, rows: Integers, k: int, *, share_ties: bool = True) -> Shortlist:
    units = points.units
    counted, apart = len(points.classes) * share_ties, (units, units[rows])
    return NeighborIndex(points.X).search(
        points.X[rows], k, labels=points.codes, n_classes=counted, apart=apart
    )


def best_count(points: Sample, worth: Floats, *, share_ties: bool) -> int:
    """The least k of least leave-one-out error, where a row of class c counts `worth[c]`."""
    n, rows = len(points.X), stratified_subset(points.codes, _MOST_TRIALS, 0)
    most = max(1, min(_LARGEST_K, n - 1))
    grouped = Sample(
        points.X, points.codes, points.classes, groups=with_copies(points.X, points.groups)
    )
    found, codes = _left_out(grouped, rows, most, share_ties=share_ties), points.codes[rows]
    weights = (worth * points.class_weights)[codes] / np.bincount(codes)[codes]
    votes = (found.votes(points.codes, k, worth[None]) for k in range(1, most + 1))
    return 1 + int(np.argmin([round(weights[v.argmax(axis=1) != codes].sum(), 9) for v in votes]))


def edited(points: Sample, k: int, *, repeat: bool) -> Integers:
    kept, worth = np.arange(len(points.X)), np.ones((1, len(points.classes)))
    while len(kept) > k:
        part = points[kept]
        votes = _left_out(part, np.arange(len(kept)), k).votes(part.codes, k, worth)
        is_right = ~(votes[np.arange(len(kept)), part.codes] < votes.max(axis=1))
        is_right |= (np.bincount(part.codes, is_right) == 0)[part.codes]
        kept = kept[is_right]
        if not repeat or is_right.all():
            break
    return kept


def condensed(points: Sample) -> Integers:
    # In a fixed shuffle, because rows that are sorted would keep many more.
    order = np.random.default_rng(0).permutation(len(points.X))
    kept = np.empty(len(points.X), np.int64)
    return np.sort(kept[: condense_rows(points.X, points.codes, order, kept)])


def _points(X: Data, y: Data, metric: str, groups: Data = None) -> Sample:
    rows: Numbers = as_matrix(X)
    classes, codes = encode(y)
    if len(codes) != len(rows):
        raise InputError(f"There are {len(codes)} labels for {len(rows)} rows.")
    points = Neighborhood.of(Sample(rows, codes, classes), metric).points
    return Sample(points, codes, classes, groups=encode_groups(groups, len(codes)))


def edit(
    X: Data,
    y: Data,
    n_neighbors: int = 3,
    *,
    repeat: bool = False,
    metric: str = "euclidean",
    groups: Data = None,
) -> Integers:
    """Wilson's editing: the numbers of the rows that their neighbours classify rightly.

    With `repeat`, it goes on until no row is removed. A row's own group has no vote, and a class
    that would lose all its rows keeps them.

    >>> edit([[0], [1], [2], [3], [4], [10], [11], [12]], list("aabaabbb")).tolist()
    [0, 1, 3, 4, 5, 6, 7]
    """
    k = require_count("n_neighbors", n_neighbors)
    return edited(_points(X, y, metric, groups), k, repeat=repeat)


def condense(X: Data, y: Data, *, metric: str = "euclidean") -> Integers:
    """Hart's condensing: the numbers of rows by which 1-NN classifies every row rightly.

    That holds in the metric of all the rows, for any row that has no copy in another class.

    >>> len(condense([[0], [1], [2], [10], [11], [12]], list("aaabbb")))
    2
    """
    return condensed(_points(X, y, metric))
