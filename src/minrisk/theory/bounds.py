"""Upper bounds on the Bayes error of normal classes, from min(a, b) <= a^s b^(1 - s)."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.optimize import minimize_scalar

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Floats
from minrisk.core.errors import InputError
from minrisk.theory.normals import Normals, diagonalise, require_normals

_LogBound = Callable[[float], float]


def _log_bound(shape: Normals, priors: Floats, i: int, j: int) -> _LogBound:
    """s -> the log of the integral of (P(i) p(x | i))^s (P(j) p(x | j))^(1 - s)."""
    gap, variances = diagonalise(shape, i, j)

    def at(s: float) -> float:
        blend = 1 - s + s * variances
        distance = (s * (1 - s) * gap**2 / blend + np.log(blend) - s * np.log(variances)).sum() / 2
        return float(s * np.log(priors[i]) + (1 - s) * np.log(priors[j]) - distance)

    return at


def _log_bounds(classifier: BayesClassifier) -> list[_LogBound]:
    shape, priors = require_normals(classifier, "This bound"), classifier.priors_
    pairs = combinations(np.flatnonzero(priors).tolist(), 2)
    return [_log_bound(shape, priors, i, j) for i, j in pairs]


def _best_exponent(bound: _LogBound) -> float:
    # The function is convex, but the search never tries the ends, where uneven priors may put it.
    inner = minimize_scalar(bound, bounds=(0, 1), method="bounded", options={"xatol": 1e-10}).x
    return min((0.5, float(inner), 0.0, 1.0), key=bound)


def bhattacharyya_bound(classifier: BayesClassifier) -> float:
    """The bound sqrt(P(0) P(1)) exp(-B) on the Bayes error, B being the Bhattacharyya distance.

    With more than two classes it is the sum over all pairs, or 1 if that is less.

    Parameters
    ----------
    classifier : BayesClassifier
        With a `Gaussian` density.

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1))
    >>> round(bhattacharyya_bound(model), 4)
    0.4412
    """
    return min(1.0, math.fsum(math.exp(bound(0.5)) for bound in _log_bounds(classifier)))


def chernoff_bound(classifier: BayesClassifier) -> float:
    """The bound at its best exponent, which is never above the Bhattacharyya bound.

    With more than two classes it is the sum over all pairs, each at its own exponent, or 1.

    Parameters
    ----------
    classifier : BayesClassifier
        With a `Gaussian` density.

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 3], [1, 9]))
    >>> round(chernoff_bound(model), 4), round(bhattacharyya_bound(model), 4)
    (0.2855, 0.3093)
    """
    logs = [bound(_best_exponent(bound)) for bound in _log_bounds(classifier)]
    return min(1.0, math.fsum(map(math.exp, logs)))


def chernoff_exponent(classifier: BayesClassifier) -> float:
    """The power s of the first of two classes at which `chernoff_bound` is reached.

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1))
    >>> round(chernoff_exponent(model), 4)
    0.5
    """
    if len(bounds := _log_bounds(classifier)) != 1:
        raise InputError("One exponent needs exactly two classes with priors above 0.")
    return _best_exponent(bounds[0])
