"""Estimates of the error that do not come from one set of held-out scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, indexable

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.classifiers.gaussian import QuadraticDiscriminant
from minrisk.core.arrays import Data
from minrisk.core.errors import InputError, require_count
from minrisk.core.labels import encode, encode_groups
from minrisk.evaluation.foreign import fit_clone
from minrisk.evaluation.held_out import held_out, on_test_set
from minrisk.evaluation.scores import HeldOut
from minrisk.theory.risk import rule_error


@dataclass(frozen=True, repr=False)
class ErrorEstimate:
    """An `error`, the `method` that gave it, and whether that is known to flatter a classifier."""

    error: float
    method: str
    is_optimistic: bool

    def __float__(self) -> float:
        return self.error

    def __repr__(self) -> str:
        return (
            f"ErrorEstimate({self.error:.4f}, {self.method}{', optimistic' * self.is_optimistic})"
        )


def _resubstituted(estimator: Any, X: Data, y: Data, groups: Data) -> HeldOut:
    return on_test_set(fit_clone(estimator, X, y, groups), X, y)


def resubstitution_error(estimator: Any, X: Data, y: Data, groups: Data = None) -> ErrorEstimate:
    """The error on the very rows that the estimator was fitted to.

    >>> from minrisk import KNearestNeighbors
    >>> resubstitution_error(KNearestNeighbors(1), [[0], [1], [2], [3]], [0, 1, 0, 1])
    ErrorEstimate(0.0000, resubstitution, optimistic)
    """
    return ErrorEstimate(_resubstituted(estimator, X, y, groups).error, "resubstitution", True)


def bootstrap_error(
    estimator: Any,
    X: Data,
    y: Data,
    groups: Data = None,
    *,
    n_resamples: int = 100,
    random_state: Any = 0,
) -> ErrorEstimate:
    """The .632+ bootstrap of Efron and Tibshirani. Whole groups are drawn.

    The error on rows left out of a resample is too high, since a resample holds only 63.2% of the
    rows. It is mixed with the resubstitution error, which gets less weight the more it overfits.

    >>> from minrisk import LinearDiscriminant
    >>> X, y = np.arange(20.0)[:, None] + np.repeat([[0], [50]], 10, 0), [0] * 10 + [1] * 10
    >>> bootstrap_error(LinearDiscriminant(), X, y)
    ErrorEstimate(0.0000, .632+ bootstrap)
    """
    X, y, groups = indexable(X, y, groups)
    rows, random = np.arange(len(encode(y)[1])), check_random_state(random_state)
    units = rows if groups is None else np.asarray(encode_groups(groups, len(rows)))
    if (count := units.max() + 1) < 2:
        raise InputError("Nothing can be held out: there is only 1 sample, or one group.")
    splits: list[Any] = []
    while len(splits) < require_count("n_resamples", n_resamples):
        draws = np.bincount(random.randint(count, size=count), minlength=count)[units]
        if not draws.all():
            splits.append((np.repeat(rows, draws), rows[draws == 0]))
    # As groups, the copies of a row stay together in whatever the estimator tunes.
    left_out, own = (
        held_out(estimator, X, y, splits, units),
        _resubstituted(estimator, X, y, groups),
    )
    times = np.bincount(left_out.rows)[left_out.rows]
    truth, chosen = (np.bincount(c, minlength=len(own.classes)) for c in (own.codes, own.chosen))
    blind = 1 - float(truth @ chosen) / len(rows) ** 2  # if classes and rows were independent
    unseen = float(np.average(left_out.is_wrong, weights=1 / times))
    error = 0.368 * own.error + 0.632 * unseen
    if (excess := min(unseen, blind) - own.error) > 0:
        overfitting = excess / (blind - own.error)
        error += excess * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return ErrorEstimate(error, ".632+ bootstrap", False)


def plug_in_error(
    estimator: Any, X: Data, y: Data, model: BayesClassifier | None = None, *, random_state: Any = 0
) -> ErrorEstimate:
    """The error that the fitted estimator would have if the rows followed a fitted `model`.

    By default the model is the estimator itself if it has class densities, and otherwise one
    Gaussian a class. Both come from the same rows, so the figure is too low.

    >>> from minrisk import LinearDiscriminant
    >>> plug_in_error(LinearDiscriminant(), [[-2], [0], [0], [2]], [0, 0, 1, 1])
    ErrorEstimate(0.1587, parametric plug-in, optimistic)
    """
    rule = clone(estimator).fit(X, y)
    is_own = model is None and isinstance(rule, BayesClassifier)
    world = rule if is_own else clone(model or QuadraticDiscriminant()).fit(X, y)
    error = float(rule_error(world, rule, random_state=random_state))
    return ErrorEstimate(error, "parametric plug-in", True)
