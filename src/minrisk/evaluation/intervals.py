"""95% intervals for mean losses."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from minrisk.core.arrays import Floats, Integers

Interval = tuple[float, float]


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    estimate: float
    low: float
    high: float


def binomial_interval(errors: float, trials: float) -> Interval:
    """The exact (Clopper-Pearson) interval for a rate; the counts need not be whole.

    >>> [round(end, 4) for end in binomial_interval(0, 10)]
    [0.0, 0.3085]
    """
    low = betaincinv(errors, trials - errors + 1, 0.025) if errors > 0 else 0.0
    high = betaincinv(errors + 1, trials - errors, 0.975) if errors < trials else 1.0
    return float(low), float(high)


def mean_interval(
    losses: Floats,
    weights: Floats,
    units: Integers,
    least: float = 0.0,
    worst: Floats | float = 1.0,
) -> Interval:
    """The interval for a weighted mean of losses, each between `least` and its own `worst`.

    Rows of one unit are not independent. The interval is the binomial one for the number of
    independent trials that would give the variance seen between units, so it is exact for plain
    errors, and stays wide where no loss was seen.
    """
    n, weights = len(losses), weights / weights.mean()
    span = float(np.max(weights * (worst - least)))
    if not span:
        return least, least
    scaled, sizes = weights * (losses - least) / span, np.bincount(units) / n
    mean, trials = min(float(scaled.mean()), 1.0), 1 / float(np.square(sizes).sum())
    is_binomial = sizes.max() == 1 / n and np.isin(scaled, (0, 1)).all()
    if 0 < mean < 1 and not is_binomial:
        variance = float(np.square(np.bincount(units, scaled - mean * weights) / n).sum())
        # One more unit, at the far bound, stands for a loss that the sample may have missed.
        trials = mean * (1 - mean) / (variance + (max(mean, 1 - mean) / trials) ** 2)
    low, high = binomial_interval(mean * trials, trials)
    return least + span * low, min(least + span * high, float(np.max(worst)))
