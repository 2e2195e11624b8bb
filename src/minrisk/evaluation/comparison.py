"""Two classifiers on the same rows: only the rows that they disagree on tell them apart."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.errors import InputError
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import Interval, mean_interval
from minrisk.evaluation.scores import HeldOut

_FLIPS = 4000
_MOST_BUNDLES = 200  # the signs of sums of units are flipped as well as theirs, and faster


class Comparison(NamedTuple):
    """The first's mean loss less the second's, its 95% interval, and the chance of one so large."""

    difference: float
    interval: Interval
    p_value: float

    @property
    def is_tie(self) -> bool:
        return self.p_value > 0.05


def compare(first: HeldOut | Assessment, second: HeldOut | Assessment) -> Comparison:
    """The paired difference in error, or between two assessments, in cost.

    The test flips the sign of each row's or group's difference, which for plain errors is
    McNemar's exact test.

    Parameters
    ----------
    first, second : HeldOut or Assessment
        Of the same rows, with the same groups.

    Examples
    --------
    >>> from minrisk import KNearestNeighbors, LinearDiscriminant, held_out
    >>> X, y = np.arange(-30.0, 30)[:, None], [0] * 20 + [1] * 20 + [0] * 20
    >>> result = compare(held_out(KNearestNeighbors(), X, y), held_out(LinearDiscriminant(), X, y))
    >>> result.difference < 0, result.is_tie
    (True, False)
    """
    if not (
        np.array_equal(first.codes, second.codes) and np.array_equal(first.units, second.units)
    ):
        raise InputError("The two must be scored on the same rows, with the same groups.")
    if type(first) is not type(second):
        raise InputError("Compare two results of held_out, or two assessments, not one of each.")
    a, b = (as_floats(s.is_wrong) if isinstance(s, HeldOut) else s.losses for s in (first, second))
    span, weights = float(np.ptp([a, b])) or 1.0, first.weights
    return Comparison(
        float(np.average(a - b, weights=weights)),
        mean_interval(a - b, weights, first.units, -span, span),
        _sign_flip(weights * (a - b), first.units),
    )


def _sign_flip(differences: Floats, units: Integers) -> float:
    sums = np.bincount(units, differences)
    sums = sums[np.abs(sums) > 1e-12 * np.abs(differences).max()]
    if not len(sums):
        return 1.0
    if np.allclose(np.abs(sums), abs(sums[0]), atol=0):
        return min(1.0, 2 * float(bdtr(min((sums > 0).sum(), (sums < 0).sum()), len(sums), 0.5)))
    random = np.random.default_rng(0)
    sums = np.bincount(random.permutation(len(sums)) % _MOST_BUNDLES, sums)
    flipped = random.choice([-1.0, 1.0], (_FLIPS, len(sums))) @ sums
    return float(1 + (np.abs(flipped) >= abs(sums.sum()) * (1 - 1e-9)).sum()) / (1 + _FLIPS)
