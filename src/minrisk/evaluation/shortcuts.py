"""Held-out log posteriors with fewer fits, wherever the result equals refitting.

Each function returns them as (n, K), with NaN in the rows that still need a refit.
"""

import copy
import itertools
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.classifiers.gaussian import (
    LinearDiscriminant,
    MinimumDistance,
    NaiveBayes,
    QuadraticDiscriminant,
)
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.classifiers.neighbors import KNearestNeighbors
from minrisk.core.arrays import Floats, Integers, as_floats, log
from minrisk.core.folds import Partition, Split
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.core.progress import steps
from minrisk.core.scattered import Rows
from minrisk.decision.bayes import posteriors, resolve_priors
from minrisk.decision.link import Link
from minrisk.densities.gaussian import Gaussian
from minrisk.evaluation.leave_one_out import left_out_densities
from minrisk.geometry.wild import without_swamping

_GAUSSIAN = BayesClassifier, LinearDiscriminant, QuadraticDiscriminant, NaiveBayes, MinimumDistance
_MOST_CELLS = 2**23  # in the moments of all the folds


def is_plain_neighbors(estimator: Any) -> bool:
    """Whether it keeps every row and is told its k."""
    if type(estimator) is not KNearestNeighbors or estimator.edit or estimator.condense:
        return False
    return isinstance(estimator.n_neighbors, Integral)


def gaussian_scores(classifier: Any, sample: Sample, folds: Partition) -> Floats:
    """By rank-one updates when one row is left out, and otherwise by adding the folds' moments."""
    n, classes = len(sample.X), len(sample.classes)
    scores = np.full((n, classes), np.nan)
    if (density := gaussian_of(classifier, sample)) is None:
        return scores
    if len(folds) == n and density.means is None and density.covariances is None:
        if not np.isfinite(sample.X).all():
            return scores
        if density._absorb(sample).shape_.is_textbook and density.n_samples_seen_ == n:
            evidence, is_exact = left_out_densities(density, sample)
            counts = density.class_weights_ - np.eye(classes)
            priors = np.array(
                [resolve_priors(classifier.priors, sample.classes, c) for c in counts]
            )
            joint = evidence[is_exact] + log(priors)[sample.codes[is_exact]]
            scores[is_exact] = posteriors(joint, np.zeros(classes), logs=True)
            return scores
    if not folds_can_add(density, sample, len(folds)):
        return scores
    moments = fold_moments(density, sample, folds.fold, len(folds))
    if moments.is_finite and without_swamping(sample, moments) is sample:
        rules = fold_rules(classifier, density, moments)
        for (_, test), rule in zip(steps("folds", folds), rules, strict=True):
            scores[test] = rule._posteriors(sample.X[test], logs=True)
    return scores


def gaussian_of(classifier: Any, rows: Rows) -> Gaussian | None:
    """The classifier's density for these rows, not yet fitted, if it is a plain Gaussian."""
    density = classifier._new_density(rows.classes) if type(classifier) in _GAUSSIAN else None
    if type(density) is not Gaussian:
        return None
    density.n_features_in_, density.classes_ = rows.shape[1], rows.classes
    return density


def folds_can_add(density: Gaussian, rows: Rows, folds: int) -> bool:
    n, d = rows.shape
    cells = folds * len(rows.classes) * d * (1 if density._recipe.is_diagonal else d)
    return cells <= _MOST_CELLS and d <= n


def fold_moments(density: Gaussian, sample: Sample, fold: Integers, folds: int) -> Moments:
    """Of each class in the first fold, then in the next."""
    classes, diagonal = len(sample.classes), density._recipe.is_diagonal
    return Moments.of(sample.X, fold * classes + sample.codes, folds * classes, diagonal=diagonal)


def fold_rules(classifier: Any, density: Gaussian, moments: Moments) -> Iterator[Any]:
    """The classifier as fitted without each fold."""
    classes = len(density.classes_)
    parts = [moments[start : start + classes] for start in range(0, len(moments.weight), classes)]
    for rest in _all_but_each(parts):
        own = copy.copy(density)
        own._estimate(rest, int(rest.weight.sum()))
        own.class_weights_ = rest.weight
        yield copy.copy(classifier)._adopt(own)


def least_squares_scores(classifier: LeastSquares, sample: Sample, folds: Partition) -> Floats:
    """Leave-one-out discriminants in closed form, made posteriors by one link for all."""
    scores = np.full((len(sample.X), len(sample.classes)), np.nan)
    if len(folds) == len(scores) and np.isfinite(sample.X).all():
        values = clone(classifier)._left_out(sample)
        if (is_exact := ~np.isnan(values[:, 0])).any():
            values, zeros = values[is_exact], np.zeros(len(sample.classes))
            link = Link.fit(values, sample.codes[is_exact], np.ones(len(values)))
            scores[is_exact] = posteriors(link(values), zeros, logs=True)
    return scores


def _all_but_each(parts: list[Moments]) -> list[Moments]:
    """From prefix and suffix sums: subtracting a part with an outlier would lose the rest."""
    before = list(itertools.accumulate(parts[:-1]))
    after = list(itertools.accumulate(parts[:0:-1]))[::-1]
    return [after[0], *(a + b for a, b in zip(before, after[1:], strict=False)), before[-1]]


def neighbor_scores(rules: Sequence[Any], sample: Sample, folds: Sequence[Split]) -> list[Floats]:
    """For rules of one metric and tie rule, from one search a fold for the largest k.

    With the Euclidean metric and no gaps nothing is fitted, and one search leaves out every row.
    """
    n, classes = len(sample.X), len(sample.classes)
    scores = [np.empty((n, classes)) for _ in rules]
    widest = clone(max(rules, key=lambda rule: rule.n_neighbors)).set_params(priors=None)
    reach = max(rule._reach(int(rule.n_neighbors)) for rule in rules)
    priors = [resolve_priors(rule.priors, sample.classes, sample.class_weights) for rule in rules]

    def vote(test: Any, points: Floats, counts: Floats, apart: Any = None) -> None:
        found = widest._search(points, reach, apart)
        for rule, shares, out in zip(rules, priors, scores, strict=True):
            out[test] = log(rule._vote(found, int(rule.n_neighbors), widest.codes_, counts, shares))

    is_fixed = widest.metric == "euclidean" and np.isfinite(sample.X).all()
    if is_fixed and isinstance(folds, Partition) and len(folds) == n > widest.n_neighbors:
        own: Integers = np.arange(n)
        points = widest._learn(sample).neighborhood_.rows
        vote(own, points, sample.class_weights - np.eye(classes)[sample.codes], (own, own))
        return scores
    for train, test in steps("folds", folds):
        points = widest._learn(sample[train]).neighborhood_.place(as_floats(sample.X[test]))
        vote(test, points, widest.class_count_[None])
    return scores
