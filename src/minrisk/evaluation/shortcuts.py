"""Held-out log posteriors with fewer fits, wherever the result equals refitting.

Each function returns them as (n, K), with NaN in the rows that still need a refit.
"""

import itertools
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import Classifier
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
from minrisk.decision.bayes import posteriors, resolve_priors
from minrisk.decision.link import Link
from minrisk.densities.gaussian import Gaussian
from minrisk.evaluation.leave_one_out import left_out_densities

_GAUSSIAN = BayesClassifier, LinearDiscriminant, QuadraticDiscriminant, NaiveBayes, MinimumDistance
_MOST_CELLS = 2**23  # in the moments of all the folds


def is_ours(estimator: Any) -> bool:
    """By its module: a user's subclass may fit in any way."""
    return isinstance(estimator, Classifier) and type(estimator).__module__.startswith("minrisk.")


def is_plain_neighbors(estimator: Any) -> bool:
    """Whether it keeps every row and is told its k."""
    if type(estimator) is not KNearestNeighbors or estimator.edit or estimator.condense:
        return False
    return isinstance(estimator.n_neighbors, Integral)


def gaussian_scores(classifier: Any, sample: Sample, folds: Partition) -> Floats:
    """By rank-one updates when one row is left out, and otherwise by adding the folds' moments."""
    (n, d), classes = sample.X.shape, len(sample.classes)
    scores = np.full((n, classes), np.nan)
    density = classifier._new_density(sample.classes) if type(classifier) in _GAUSSIAN else None
    if type(density) is not Gaussian:
        return scores
    density.n_features_in_, density.classes_ = d, sample.classes
    if len(folds) == n and density.means is None and density.covariances is None:
        if not np.isfinite(sample.X).all():
            return scores
        if density._absorb(sample).shape_.is_textbook:
            evidence, is_exact = left_out_densities(density, sample)
            counts = density.class_weights_ - np.eye(classes)
            priors = np.array(
                [resolve_priors(classifier.priors, sample.classes, c) for c in counts]
            )
            joint = evidence[is_exact] + log(priors)[sample.codes[is_exact]]
            scores[is_exact] = posteriors(joint, np.zeros(classes), logs=True)
            return scores
    is_diagonal = density._recipe.is_diagonal
    if len(folds) * classes * d * (1 if is_diagonal else d) > _MOST_CELLS or d > n:
        return scores
    groups = folds.fold * classes + sample.codes
    moments = Moments.of(sample.X, groups, len(folds) * classes, diagonal=is_diagonal)
    if not moments.is_finite:
        return scores
    parts = [moments[start : start + classes] for start in range(0, len(moments.weight), classes)]
    for (_, test), rest in zip(steps("folds", folds), _all_but_each(parts), strict=True):
        density._estimate(rest, n - len(test))
        density.class_weights_ = rest.weight
        log_priors = log(resolve_priors(classifier.priors, sample.classes, rest.weight))
        evidence = density._fill(density._evidence, sample.X[test])
        scores[test] = posteriors(evidence, log_priors, logs=True)
    return scores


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
