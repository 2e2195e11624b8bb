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


def mean_interval(
    losses: Floats,
    weights: Floats,
    units: Integers,
    least: float = 0.0,
    worst: Floats | float = 1.0,
    tail: float = 0.025,
) -> Interval:
    """The interval for a weighted mean of losses, each between `least` and its own `worst`.

    Rows of one unit are not independent. Each end is a quantile of the Bayesian bootstrap of the
    units, with one more unit at that bound to stand for what the sample may have missed. It is
    taken from the beta density of the same mean and variance, so for plain errors it is exactly
    the Clopper-Pearson interval.

    >>> [round(end, 4) for end in mean_interval(np.zeros(10), np.ones(10), np.arange(10))]
    [0.0, 0.3085]
    """
    n, weights = len(losses), weights / weights.mean()
    span = float(np.max(weights * (worst - least)))
    if not span:
        return least, least
    scaled = weights * (losses - least) / span
    mean, trials = (
        min(float(scaled.mean()), 1.0),
        1 / float(np.square(np.bincount(units) / n).sum()),
    )
    spread = trials * float(np.square(np.bincount(units, scaled - mean * weights) / n).sum())

    def end(bound: int, level: float) -> float:
        centre = (trials * mean + bound) / (trials + 1)
        variance = (
            trials * (spread + (bound - mean) ** 2 / (trials + 1)) / (trials + 1) / (trials + 2)
        )
        if not variance or not 0 < centre < 1:
            return centre
        size = max(centre * (1 - centre) / variance - 1, 1)
        return float(betaincinv(centre * size, (1 - centre) * size, level))

    return least + span * end(0, tail), min(least + span * end(1, 1 - tail), float(np.max(worst)))
