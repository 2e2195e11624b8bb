"""Scoring rows with classifiers that were fitted without them."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, indexable
from sklearn.utils.validation import check_is_fitted

from minrisk.classifiers.base import Classifier
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.core.arrays import Data, Floats, Integers, Numbers
from minrisk.core.errors import InputError, listed, require_count
from minrisk.core.folds import Partition, Split, make_splits
from minrisk.core.inputs import LARGEST, Sample, check_sample, incomplete_rows
from minrisk.core.labels import encode, encode_groups, places_of
from minrisk.core.progress import steps
from minrisk.core.sources import is_partitioned, require_in_memory
from minrisk.evaluation import shortcuts
from minrisk.evaluation.foreign import (
    fit_clone,
    is_ours,
    likeliest_priors,
    own_priors,
    require_classifier,
    rows_of,
    scored,
)
from minrisk.evaluation.scattered import held_out_scattered
from minrisk.evaluation.scores import HeldOut


def held_out(
    estimator: Any,
    X: Data,
    y: Data,
    cv: Any = 10,
    groups: Data = None,
    random_state: Any = 0,
    *,
    repeats: int = 1,
) -> HeldOut:
    """Score every row with a copy of the estimator that was fitted without it.

    Parameters
    ----------
    estimator : any scikit-learn classifier or pipeline
    X : (n, d) array or data frame
        A Dask collection or a `Source` takes a number of folds. The scores of about 100,000 of its
        rows are kept, and the error counts all.
    y : (n,) labels
    cv : int, float, "loo", "odd-even", "ordered", a splitter, or (train, test) pairs
        A number of stratified, shuffled folds; a random share of each class to test; leave-one-out;
        odd rows to train and even rows to test; or 10 folds of consecutive rows.
    groups : (n,) names, optional
        Rows of one group, such as the replicates of a specimen, are left out together.
    random_state : int
    repeats : int
        How many times the folds, or the share, are drawn. All the scores are pooled, and the
        interval counts each row once.

    Examples
    --------
    >>> from minrisk import LinearDiscriminant
    >>> X, y = [[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1]
    >>> held_out(LinearDiscriminant(), X, y, cv="loo")
    HeldOut(rows=6, error=0.0000, interval=(0.0000, 0.4593))
    """
    require_classifier(estimator)
    if is_partitioned(X):
        return held_out_scattered(estimator, X, y, cv, groups, random_state, repeats)
    X, y, groups = indexable(X, y, groups)
    classes, codes = encode(y)
    units, seeds = encode_groups(groups, len(codes)), [random_state]
    if require_count("repeats", repeats) > 1:
        if not isinstance(cv, Real):
            raise InputError("Only a number of folds, or a share of the rows, can be repeated.")
        seeds += check_random_state(random_state).randint(2**31, size=repeats - 1).tolist()
    rounds = [make_splits(cv, X, classes[codes], codes, units, seed) for seed in seeds]
    if is_ours(estimator):
        sample = check_sample(clone(estimator), X, y, groups=units)
        incomplete_rows(sample.X, LARGEST)
        return HeldOut.joined([held_out_each([estimator], sample, each)[0] for each in rounds])
    priors, parts = own_priors(estimator, classes, codes), []

    def refitted(train: Integers, test: Integers) -> HeldOut:
        fitted, rows = fit_clone(estimator, *rows_of(train, X, y, groups)), np.sort(test)
        chosen, logs = scored(fitted, rows_of(rows, X)[0], classes)
        own = rows if units is None else units[rows]
        return HeldOut(classes, codes[rows], chosen, logs, rows, own, priors)

    for splits in rounds:
        parts.append(HeldOut.joined([refitted(*split) for split in steps("folds", splits)]))
    scores = HeldOut.joined(parts)
    if isinstance(estimator, Classifier):
        return scores
    return replace(scores, priors=likeliest_priors(priors, scores.log_posteriors, scores.codes))


def on_test_set(fitted: Any, X: Data, y: Data, groups: Data = None) -> HeldOut:
    """Score rows that a fitted classifier or pipeline has not seen.

    Parameters
    ----------
    fitted : any fitted scikit-learn classifier or pipeline
    X : (n, d) array or data frame
    y : (n,) labels
        One that it does not know is a class with a posterior of 0, and so an error.
    groups : (n,) names, optional
        Rows of one group are not independent, which widens the interval.

    Examples
    --------
    >>> from minrisk import LinearDiscriminant
    >>> rule = LinearDiscriminant().fit([[0], [1], [10], [11]], list("aabb"))
    >>> on_test_set(rule, [[2], [3], [4], [9]], list("aabb"))
    HeldOut(rows=4, error=0.2500, interval=(0.0063, 0.8059))
    """
    require_classifier(fitted)
    check_is_fitted(fitted)
    require_in_memory(X, "on_test_set")
    X, y, groups = indexable(X, y, groups)
    known, (found, codes) = np.asarray(fitted.classes_), encode(y)
    if not set(known.tolist()) & set(found.tolist()):
        raise InputError(f"None of the labels {listed(found, 5)} is a class: {listed(known, 5)}.")
    classes = np.union1d(known, found)
    codes = codes if len(found) == len(classes) else places_of(found, classes)[codes]
    rows, units = np.arange(len(codes)), encode_groups(groups, len(codes))
    priors: Numbers = np.bincount(codes, minlength=len(classes)) / len(codes)
    if hasattr(fitted, "priors_"):
        priors = np.bincount(places_of(known, classes), fitted.priors_, len(classes))
    units = rows if units is None else units
    return HeldOut(classes, codes, *scored(fitted, X, classes), rows, units, priors)


def held_out_each(
    classifiers: Sequence[Any], sample: Sample, splits: Sequence[Split]
) -> list[HeldOut]:
    """`held_out` for several of our classifiers and checked rows, sharing what they can."""
    is_partition = isinstance(splits, Partition)
    rows = np.arange(len(sample.X)) if is_partition else np.hstack([test for _, test in splits])
    if np.bincount(rows).max() > 1:
        parts = [held_out_each(classifiers, sample, [split]) for split in steps("folds", splits)]
        return [HeldOut.joined(each) for each in zip(*parts, strict=True)]
    rows, families = np.sort(rows), dict[object, list[int]]()
    for place, each in enumerate(classifiers):
        family = (each.metric, each.ties) if shortcuts.is_plain_neighbors(each) else place
        families.setdefault(family, []).append(place)
    scores: dict[int, Floats] = {}
    for places in steps("methods", list(families.values())):
        members = [classifiers[place] for place in places]
        if shortcuts.is_plain_neighbors(members[0]):
            found = shortcuts.neighbor_scores(members, sample, splits)
        else:
            found = [_scores(members[0], sample, splits)]
        scores.update(zip(places, (logs.take(rows, axis=0) for logs in found), strict=True))
        del found  # a table's worth, of which few rows may have been tested
    return [
        HeldOut.of(sample, rows, scores.pop(i), own_priors(c, sample.classes, sample.codes))
        for i, c in enumerate(classifiers)
    ]


def _scores(classifier: Any, sample: Sample, splits: Sequence[Split]) -> Floats:
    """Log posteriors (n, K) of the tested rows: by a shortcut, and by refits where it has none."""
    logs, left = np.full((len(sample.X), len(sample.classes)), np.nan), list(range(len(splits)))
    if isinstance(splits, Partition):
        is_squares = type(classifier) is LeastSquares
        shortcut = shortcuts.least_squares_scores if is_squares else shortcuts.gaussian_scores
        logs = shortcut(classifier, sample, splits)
        left = np.unique(splits.fold[np.isnan(logs[:, 0])]).tolist()
    for number in steps("folds", left):
        train, test = splits[number]
        logs[test] = _relearn(classifier, sample, train, test)
    return logs


def _relearn(classifier: Classifier, sample: Sample, train: Integers, test: Integers) -> Floats:
    """Unlike `fit`, this keeps a class that the training rows lack, so its prior stays valid."""
    fitted = clone(classifier)._learn(sample[train])
    return np.asarray(fitted._posteriors(sample.X[test], logs=True))
