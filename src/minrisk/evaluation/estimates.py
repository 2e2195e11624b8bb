"""Estimates of the error that do not come from one set of held-out scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state, indexable

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.classifiers.gaussian import QuadraticDiscriminant
from minrisk.core.arrays import Data, Integers
from minrisk.core.errors import InputError, require_count
from minrisk.core.folds import Split
from minrisk.core.labels import encode, encode_groups
from minrisk.core.progress import steps
from minrisk.core.sources import require_in_memory
from minrisk.evaluation.foreign import fit_clone
from minrisk.evaluation.held_out import held_out, on_test_set
from minrisk.evaluation.scores import HeldOut
from minrisk.theory.risk import rule_error

_DRAWN_ROWS = 2**18  # in the resamples that are held at one time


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

    Parameters
    ----------
    estimator, X, y, groups
        As for `held_out`.

    Examples
    --------
    >>> from minrisk import KNearestNeighbors
    >>> resubstitution_error(KNearestNeighbors(1), [[0], [1], [2], [3]], [0, 1, 0, 1])
    ErrorEstimate(0.0000, resubstitution, optimistic)
    """
    require_in_memory(X, "resubstitution_error")
    return ErrorEstimate(_resubstituted(estimator, X, y, groups).error, "resubstitution", True)


def _resample(units: Integers, random: np.random.RandomState) -> Split:
    """The rows of units drawn with replacement, and the others, of which there are some."""
    rows, count = np.arange(len(units)), units.max() + 1
    while (draws := np.bincount(random.randint(count, size=count), minlength=count)[units]).all():
        pass
    return np.repeat(rows, draws), rows[draws == 0]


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

    Parameters
    ----------
    estimator, X, y, groups, random_state
        As for `held_out`.
    n_resamples : int
        Each costs one fit.

    Examples
    --------
    >>> from minrisk import LinearDiscriminant
    >>> X, y = np.arange(20.0)[:, None] + np.repeat([[0], [50]], 10, 0), [0] * 10 + [1] * 10
    >>> bootstrap_error(LinearDiscriminant(), X, y)
    ErrorEstimate(0.0000, .632+ bootstrap)
    """
    require_in_memory(X, "bootstrap_error")
    X, y, groups = indexable(X, y, groups)
    n, random = len(encode(y)[1]), check_random_state(random_state)
    units = np.arange(n) if groups is None else np.asarray(encode_groups(groups, n))
    if units.max() < 1:
        raise InputError("Nothing can be held out: there is only 1 sample, or one group.")
    (times, wrong), batch = np.zeros((2, n)), 1 + _DRAWN_ROWS // n
    for done in steps("resamples", range(0, require_count("n_resamples", n_resamples), batch)):
        splits = [_resample(units, random) for _ in range(min(batch, n_resamples - done))]
        # As groups, the copies of a row stay together in whatever the estimator tunes.
        left_out = held_out(estimator, X, y, splits, units)
        times += np.bincount(left_out.rows, minlength=n)
        wrong += np.bincount(left_out.rows, left_out.is_wrong, n)
    unseen = float(np.mean(wrong[times > 0] / times[times > 0]))
    own = _resubstituted(estimator, X, y, groups)
    truth, chosen = (np.bincount(c, minlength=len(own.classes)) for c in (own.codes, own.chosen))
    blind = 1 - float(truth @ chosen) / n**2  # if classes and rows were independent
    error = 0.368 * own.error + 0.632 * unseen
    if (excess := min(unseen, blind) - own.error) > 0:
        overfitting = excess / (blind - own.error)
        error += excess * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    return ErrorEstimate(error, ".632+ bootstrap", False)


def plug_in_error(
    estimator: Any, X: Data, y: Data, model: BayesClassifier | None = None, *, random_state: Any = 0
) -> ErrorEstimate:
    """The error that the fitted estimator would have if the rows followed a fitted `model`.

    Both come from the same rows, so the figure is too low.

    Parameters
    ----------
    estimator, X, y
        As for `held_out`.
    model : BayesClassifier, optional
        By default the estimator itself if it has class densities, and else one Gaussian a class.
    random_state : int
        For Monte Carlo, where no closed form applies.

    Examples
    --------
    >>> from minrisk import LinearDiscriminant
    >>> plug_in_error(LinearDiscriminant(), [[-2], [0], [0], [2]], [0, 0, 1, 1])
    ErrorEstimate(0.1587, parametric plug-in, optimistic)
    """
    require_in_memory(X, "plug_in_error")
    rule = clone(estimator).fit(X, y)
    is_own = model is None and isinstance(rule, BayesClassifier)
    world = rule if is_own else clone(model or QuadraticDiscriminant()).fit(X, y)
    error = float(rule_error(world, rule, random_state=random_state))
    return ErrorEstimate(error, "parametric plug-in", True)
