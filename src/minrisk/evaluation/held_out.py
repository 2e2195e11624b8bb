"""Scoring rows with classifiers that were fitted without them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable

from minrisk.classifiers.base import Classifier
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.core.arrays import Data, Floats, Integers, Labels, log
from minrisk.core.folds import Partition, make_splits
from minrisk.core.inputs import LARGEST, Sample, check_sample, incomplete_rows
from minrisk.core.labels import encode, encode_groups, places_of
from minrisk.core.progress import steps
from minrisk.evaluation import shortcuts
from minrisk.evaluation.foreign import fit_clone, likeliest_priors, log_posteriors, own_priors
from minrisk.evaluation.scores import HeldOut


def held_out(
    estimator: Any, X: Data, y: Data, cv: Any = 10, groups: Data = None, random_state: Any = 0
) -> HeldOut:
    """Score every row with a copy of the estimator that was fitted without it.

    Parameters
    ----------
    estimator : any scikit-learn classifier or pipeline
    X : (n, d) array or data frame
    y : (n,) labels
    cv : int, "loo", a splitter, or (train, test) pairs
        A number of folds, which are stratified and shuffled, or leave-one-out.
    groups : (n,) names, optional
        Rows of one group, such as the replicates of a specimen, are left out together.
    random_state : int

    Examples
    --------
    >>> from minrisk import LinearDiscriminant
    >>> X, y = [[0], [1], [2], [10], [11], [12]], [0, 0, 0, 1, 1, 1]
    >>> held_out(LinearDiscriminant(), X, y, cv="loo")
    HeldOut(rows=6, error=0.0000, interval=(0.0000, 0.4593))
    """
    X, y, groups = indexable(X, y, groups)
    classes, codes = encode(y)
    units = encode_groups(groups, len(codes))
    splits = make_splits(cv, X, classes[codes], codes, units, random_state)
    if shortcuts.is_ours(estimator):
        sample = check_sample(clone(estimator), X, y, groups=units)
        incomplete_rows(sample.X, LARGEST)
        if isinstance(splits, Partition):
            return held_out_each([estimator], sample, splits)[0]
        logs = np.vstack([_relearn(estimator, sample, *split) for split in steps("folds", splits)])
        chosen = logs.argmax(axis=1)
    else:
        parts = [_refit(estimator, X, y, groups, classes, *s) for s in steps("folds", splits)]
        chosen, logs = map(np.concatenate, zip(*parts, strict=True))
    rows = np.hstack([test for _, test in splits])
    priors, units = own_priors(estimator, classes, codes), rows if units is None else units[rows]
    if not isinstance(estimator, Classifier):
        priors = likeliest_priors(priors, logs, codes[rows])
    scores = HeldOut(classes, codes[rows], chosen, logs, rows, units, priors)
    return scores[np.argsort(rows)] if np.bincount(rows).max() == 1 else scores


def held_out_each(classifiers: Sequence[Any], sample: Sample, folds: Partition) -> list[HeldOut]:
    """`held_out` for several of our classifiers and checked rows, sharing what they can."""
    families: dict[object, list[int]] = {}
    for place, each in enumerate(classifiers):
        family = (each.metric, each.ties) if shortcuts.is_plain_neighbors(each) else place
        families.setdefault(family, []).append(place)
    scores: dict[int, Floats] = {}
    for places in steps("methods", list(families.values())):
        members = [classifiers[place] for place in places]
        if shortcuts.is_plain_neighbors(members[0]):
            found = shortcuts.neighbor_scores(members, sample, folds)
            scores.update(zip(places, found, strict=True))
            continue
        is_squares = type(members[0]) is LeastSquares
        shortcut = shortcuts.least_squares_scores if is_squares else shortcuts.gaussian_scores
        logs = scores[places[0]] = shortcut(members[0], sample, folds)
        for number in steps("folds", np.unique(folds.fold[np.isnan(logs[:, 0])]).tolist()):
            train, test = folds[number]
            logs[test] = _relearn(members[0], sample, train, test)
    classes, codes, rows = sample.classes, sample.codes, np.arange(len(sample.X))
    units = sample.units
    return [
        HeldOut(
            classes,
            codes,
            scores[i].argmax(1),
            scores[i],
            rows,
            units,
            own_priors(c, classes, codes),
        )
        for i, c in enumerate(classifiers)
    ]


def _relearn(classifier: Classifier, sample: Sample, train: Integers, test: Integers) -> Floats:
    """Unlike `fit`, this keeps a class that the training rows lack, so its prior stays valid."""
    fitted = clone(classifier)._learn(sample[train])
    return np.asarray(fitted._posteriors(sample.X[test], logs=True))


def _refit(
    estimator: Any, X: Data, y: Data, groups: Data, classes: Labels, train: Integers, test: Integers
) -> tuple[Integers, Floats]:
    fitted = fit_clone(
        estimator, *(None if a is None else _safe_indexing(a, train) for a in (X, y, groups))
    )
    rows = _safe_indexing(X, test)
    chosen = encode(fitted.predict(rows), classes)[1]
    if not hasattr(fitted, "predict_proba"):
        return chosen, log(np.eye(len(classes))[chosen])
    logs = np.full((len(test), len(classes)), -np.inf)
    logs[:, places_of(np.asarray(fitted.classes_), classes)] = log_posteriors(fitted, rows)
    return chosen, logs
