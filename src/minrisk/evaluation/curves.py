"""The error against the number of training rows, and against the number of columns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import _safe_indexing, check_random_state, indexable

from minrisk.core.arrays import Data, Integers, Numbers, as_floats
from minrisk.core.errors import InputError, require_choice, require_count
from minrisk.core.folds import Split, make_splits
from minrisk.core.inputs import as_matrix
from minrisk.core.labels import encode, encode_groups
from minrisk.core.moments import Moments
from minrisk.core.sources import require_in_memory
from minrisk.evaluation.assessment import frame
from minrisk.evaluation.estimates import resubstitution_error
from minrisk.evaluation.foreign import rows_of
from minrisk.evaluation.held_out import held_out
from minrisk.evaluation.scores import HeldOut
from minrisk.geometry.subspace import reciprocal

if TYPE_CHECKING:
    import polars as pl

_POINTS = 8


def learning_curve(
    estimator: Any,
    X: Data,
    y: Data,
    sizes: Sequence[int] | None = None,
    cv: Any = 5,
    groups: Data = None,
    random_state: Any = 0,
) -> "pl.DataFrame":
    """The held-out `error`, `low` to `high`, and the `training_error`, at each number of `rows`.

    Each fold's training rows are cut down in the class shares, by whole groups, and each size
    holds the smaller ones.

    Parameters
    ----------
    estimator, X, y, cv, groups, random_state
        As for `held_out`.
    sizes : list of int, optional
        Numbers of training rows; by default about 8, up to all that a fold has.

    Examples
    --------
    >>> from minrisk import LinearDiscriminant
    >>> X, y = np.arange(40.0)[:, None] + np.repeat([[0], [99]], 20, 0), [0] * 20 + [1] * 20
    >>> learning_curve(LinearDiscriminant(), X, y, [8, 32]).select("rows", "error").rows()
    [(8, 0.0), (32, 0.0)]
    """
    require_in_memory(X, "learning_curve")
    X, y, groups = indexable(X, y, groups)
    classes, codes = encode(y)
    units = encode_groups(groups, len(codes))
    splits = make_splits(cv, X, y, codes, units, random_state)
    most = min(len(train) for train, _ in splits)
    counts = _checked(sizes, min(most, max(4 * len(classes), 10)), most, "training rows")
    turns = _turns(codes, np.arange(len(codes)) if units is None else units, random_state)
    points = []
    for size in counts:
        cut = [(a[turns[a] <= np.partition(turns[a], size - 1)[size - 1]], b) for a, b in splits]
        rows = round(sum(len(train) for train, _ in cut) / len(cut))
        points.append({"rows": rows} | _point(estimator, X, y, groups, [(None, cut)]))
    return _table(points)


def _turns(codes: Integers, units: Integers, seed: Any) -> Integers:
    """When each row's unit joins: first one of each class, and then the classes in their shares."""
    random, first = check_random_state(seed), np.unique(units, return_index=True)[1]
    times = np.empty(len(first))
    for k in np.unique(codes[first]):
        count = int((is_own := codes[first] == k).sum())
        times[is_own] = random.permutation(count) / count
    ranks = np.empty(len(times), np.int64)
    ranks[np.argsort(times, kind="stable")] = np.arange(len(times))
    return ranks[units]


def feature_curve(
    estimator: Any,
    X: Data,
    y: Data,
    sizes: Sequence[int] | None = None,
    cv: Any = 5,
    groups: Data = None,
    random_state: Any = 0,
    *,
    order: str = "ranked",
) -> "pl.DataFrame":
    """The held-out `error`, `low` to `high`, and the `training_error`, on some first `features`.

    Parameters
    ----------
    estimator, X, y, cv, groups, random_state
        As for `held_out`.
    sizes : list of int, optional
        Numbers of columns; by default each of a few, or about 8 of many.
    order : "ranked" or "given"
        By their F ratio inside each fold, or as they stand.

    Examples
    --------
    >>> from minrisk import LinearDiscriminant
    >>> X = np.random.default_rng(0).normal(size=(40, 3)) + np.repeat([[0, 0, 0], [0, 0, 9]], 20, 0)
    >>> feature_curve(LinearDiscriminant(), X, [0] * 20 + [1] * 20)["error"].to_list()
    [0.0, 0.0, 0.0]
    """
    require_in_memory(X, "feature_curve")
    require_choice("order", order, ("ranked", "given"))
    X, y, groups = indexable(X if hasattr(X, "shape") else np.asarray(X), y, groups)
    codes = encode(y)[1]
    splits = make_splits(cv, X, y, codes, encode_groups(groups, len(codes)), random_state)
    if order == "given":
        folds = [(splits, np.arange(X.shape[1]))]
    else:
        numbers = as_matrix(X)
        folds = [([(a, b)], _ranked(numbers, codes, a)) for a, b in splits]
    points = []
    for size in _checked(sizes, 1, X.shape[1], "columns"):
        parts = [(np.sort(best[:size]), each) for each, best in folds]
        points.append({"features": size} | _point(estimator, X, y, groups, parts))
    return _table(points)


def _ranked(X: Numbers, codes: Integers, rows: Integers) -> Integers:
    """The columns by their share of scatter between the classes, which ranks as F does."""
    classes, weights = int(codes.max()) + 1, as_floats(np.bincount(rows, minlength=len(X)))
    if not (moments := Moments.of(X, codes, classes, weights, diagonal=True)).is_finite:
        gaps = np.isnan(X := X[rows])
        X = np.where(gaps, np.nansum(X, axis=0) / np.maximum((~gaps).sum(axis=0), 1), X)
        moments = Moments.of(X, codes[rows], classes, diagonal=True)
    total = moments.total.scatter[0]
    return np.argsort((moments.scatter.sum(axis=0) - total) * reciprocal(total), kind="stable")


def _checked(sizes: Sequence[int] | None, least: int, most: int, what: str) -> list[int]:
    if sizes is None:
        is_short = most - least < 2 * _POINTS
        spaced = np.arange(least, most + 1) if is_short else np.geomspace(least, most, _POINTS)
        return sorted({round(float(size)) for size in spaced})
    if not len(sizes) or max(require_count("A size", size) for size in sizes) > most:
        raise InputError(f"Give sizes from 1 to the {most:,} {what} that there are.")
    return [int(size) for size in sizes]


def _point(
    estimator: Any,
    X: Data,
    y: Data,
    groups: Data,
    parts: Sequence[tuple[Integers | None, Sequence[Split]]],
) -> dict[str, float]:
    """From sets of columns and the splits of each. The training error is that of the first."""

    def table(columns: Integers | None) -> Data:
        is_whole = columns is None or len(columns) == X.shape[1]
        return X if is_whole else _safe_indexing(X, columns, axis=1)

    scores = HeldOut.joined([held_out(estimator, table(c), y, s, groups) for c, s in parts])
    columns, splits = parts[0]
    seen = rows_of(splits[0][0], table(columns), y, groups)
    low, high = scores.interval
    training = resubstitution_error(estimator, *seen).error
    return {"error": scores.error, "low": low, "high": high, "training_error": training}


def _table(points: list[dict[str, Any]]) -> "pl.DataFrame":
    return frame({name: [point[name] for point in points] for name in points[0]})
