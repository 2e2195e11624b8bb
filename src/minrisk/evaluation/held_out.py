"""Scoring rows with classifiers that were fitted without them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import has_fit_parameter

from minrisk.classifiers.base import Classifier
from minrisk.core.arrays import Data, Floats, Integers, Labels, log
from minrisk.core.folds import Partition, Split, make_splits
from minrisk.core.inputs import LARGEST, Sample, as_matrix, incomplete_rows
from minrisk.core.labels import as_labels, encode, factorise, places_of
from minrisk.core.progress import steps
from minrisk.evaluation import shortcuts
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
    return held_out_each([estimator], X, y, cv, groups, random_state)[0]


def held_out_each(
    estimators: Sequence[Any], X: Data, y: Data, cv: Any, groups: Data, random_state: Any
) -> list[HeldOut]:
    """`held_out` for several estimators on the same folds, sharing what they can."""
    X, y, groups = indexable(X, y, groups)
    classes, codes = encode(y)
    units = None if groups is None else factorise(as_labels(groups), "group")[1]
    splits = make_splits(cv, X, as_labels(y), codes, units, random_state)
    is_partition = isinstance(splits, Partition)
    rows = np.arange(len(codes)) if is_partition else np.hstack([test for _, test in splits])
    ours = [e for e in estimators if shortcuts.is_bayes(e) or shortcuts.is_neighbors(e)]
    scores: dict[int, Floats] = {}
    if ours:
        sample = Sample(as_matrix(X), codes, classes)
        incomplete_rows(sample.X, LARGEST)
        scores = _score_ours(ours, sample, splits)
    results = []
    for estimator in estimators:
        if id(estimator) in scores:
            logs = scores[id(estimator)]
            chosen = logs.argmax(axis=1)
        else:
            parts = [_refit(estimator, X, y, groups, classes, *s) for s in steps("folds", splits)]
            chosen, logs = map(np.concatenate, zip(*parts, strict=True))
            if is_partition:
                order = np.argsort(np.hstack([test for _, test in splits]))
                chosen, logs = chosen[order], logs[order]
        results.append(
            HeldOut(
                classes, codes[rows], chosen, logs, rows, rows if units is None else units[rows]
            )
        )
    return results


def _score_ours(
    estimators: list[Any], sample: Sample, splits: Sequence[Split]
) -> dict[int, Floats]:
    """Log posteriors by each estimator's identity."""
    if not isinstance(splits, Partition):
        return {id(e): np.vstack([_relearn(e, sample, *s) for s in splits]) for e in estimators}
    families: dict[object, list[Any]] = {}
    for e in estimators:
        families.setdefault((e.metric, e.ties) if shortcuts.is_neighbors(e) else id(e), []).append(
            e
        )
    scores = {}
    for family in steps("methods", list(families.values())):
        if shortcuts.is_neighbors(first := family[0]):
            found = shortcuts.neighbor_scores(family, sample, splits)
            scores.update(zip(map(id, family), found, strict=True))
            continue
        logs = scores[id(first)] = shortcuts.gaussian_scores(first, sample, splits)
        for number in steps("folds", np.unique(splits.fold[np.isnan(logs[:, 0])]).tolist()):
            train, test = splits[number]
            logs[test] = _relearn(first, sample, train, test)
    return scores


def _relearn(classifier: Classifier, sample: Sample, train: Integers, test: Integers) -> Floats:
    """Unlike `fit`, this keeps a class that the training rows lack, so its prior stays valid."""
    fitted = clone(classifier)._learn(sample[train])
    fitted.n_features_in_ = sample.X.shape[1]
    return np.asarray(fitted.predict_log_proba(sample.X[test]))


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


def fit_clone(estimator: Any, X: Data, y: Data, groups: Data) -> Any:
    """A fitted copy, which is told the groups if it holds rows out itself."""
    takes_groups = groups is not None and has_fit_parameter(estimator, "groups")
    return clone(estimator).fit(X, y, **({"groups": groups} if takes_groups else {}))


def log_posteriors(classifier: Any, X: Data) -> Floats:
    """Of any classifier, from its own logarithms where they are exact."""
    if isinstance(classifier, Classifier):
        return classifier.predict_log_proba(X)
    return log(classifier.predict_proba(X))
