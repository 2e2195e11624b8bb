"""Results that hold whatever the densities are."""

import math
from numbers import Real

from scipy.optimize import minimize_scalar
from scipy.stats import binom

from minrisk.core.errors import InputError, require_count


def neighbor_error_bounds(
    bayes_error: float, n_classes: int = 2, k: int = 1
) -> tuple[float, float]:
    """The range (low, high) of the k-nearest-neighbour error as the training set grows.

    The low end is the Bayes error P. For one neighbour the high end is Cover and Hart's
    P (2 - P K / (K - 1)). For two classes it is the least concave function above the k-NN error
    at a point, and falls to P as k grows. For more classes and neighbours the one-neighbour bound
    is returned, which holds but is not tight. Tied votes are taken to be settled at random.

    Parameters
    ----------
    bayes_error : float from 0 to 1 - 1 / n_classes
    n_classes, k : int

    Examples
    --------
    >>> [round(bound, 4) for bound in neighbor_error_bounds(0.1, 2, 1)]
    [0.1, 0.18]
    >>> [round(bound, 4) for bound in neighbor_error_bounds(0.1, 2, 3)]
    [0.1, 0.1316]
    """
    require_count("n_classes", n_classes, 2)
    require_count("k", k)
    chance = 1 - 1 / n_classes
    if not isinstance(bayes_error, Real) or not 0 <= bayes_error <= chance + 1e-12:
        raise InputError(
            f"With {n_classes} classes a Bayes error is from 0 to {chance:g}, not {bayes_error!r}."
        )
    error = min(float(bayes_error), chance)
    if n_classes > 2 or k <= 2:
        return error, error * (2 - error / chance)
    odd = k - 1 + k % 2  # with random ties, an even k errs as often as k - 1

    def factor(p: float) -> float:
        """The k-NN error over p, at a point where the rarer class has posterior p."""
        return float(1 + (1 - 2 * p) * binom.sf(odd // 2, odd, p) / p)

    # The envelope is the tangent from the origin up to where it touches, and then the curve.
    # It touches within 1 / sqrt(k) of 1/2; far from there the factor is too flat to search.
    span = max(0, 0.5 - 1 / math.sqrt(odd)), 0.5
    touch = minimize_scalar(lambda p: -factor(p), bounds=span, options={"xatol": 1e-12}).x
    return error, error * factor(max(error, float(touch)))


def separable_fraction(n: int, d: int) -> float:
    """The share of the 2^n labellings of n points in d dimensions that a hyperplane separates.

    For points in general position it is 2^(1 - n) times the sum of C(n - 1, i) for i up to d:
    1 up to n = d + 1, and 1/2 at n = 2 (d + 1).

    Examples
    --------
    >>> round(separable_fraction(4, 2), 6), separable_fraction(22, 10)
    (0.875, 0.5)
    """
    require_count("n", n)
    require_count("d", d, 0)
    return 0.5 if n == 2 * (d + 1) else float(binom.cdf(d, n - 1, 0.5))
