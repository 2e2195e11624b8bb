"""95% intervals for mean losses."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from minrisk.core.arrays import Floats, Integers

Interval = tuple[float, float]


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    estimate: float
    low: float
    high: float


def are_independent(units: Integers) -> bool:
    """Whether each row is plainly a unit by itself."""
    return bool((units[1:] > units[:-1]).all())


def binomial_interval(errors: Any, rows: Any, tail: float = 0.025) -> tuple[Floats, Floats]:
    """The ends of the Clopper-Pearson interval for counts of errors in independent rows."""
    low = np.where(errors > 0, betaincinv(errors, rows - errors + 1, tail), 0.0)
    return low, np.where(errors < rows, betaincinv(errors + 1, rows - errors, 1 - tail), 1.0)


def mean_interval(
    losses: Floats,
    weights: Floats,
    units: Integers,
    least: float = 0.0,
    worst: Floats | float = 1.0,
    tail: float = 0.025,
    repeats: Integers | None = None,
) -> Interval:
    """The interval for a weighted mean of losses, each between `least` and its own `worst`.

    Rows of one unit are not independent. Each end is a quantile of the Bayesian bootstrap of the
    units, with one more unit at that bound to stand for what the sample may have missed. It is
    taken from the beta density of the same mean and variance, so for plain errors it is exactly
    the Clopper-Pearson interval.

    An entry may stand for `repeats` like rows, with their total weight. If its unit is negative,
    each of them is a unit.

    >>> [round(end, 4) for end in mean_interval(np.zeros(10), np.ones(10), np.arange(10))]
    [0.0, 0.3085]
    """
    sizes, is_alone = np.ones(len(losses)) if repeats is None else repeats, units < 0
    n = float(sizes.sum())
    weights = weights / sizes * (n / weights.sum())

    def squared_by_unit(values: Floats) -> float:
        together = np.bincount(units[~is_alone], (sizes * values)[~is_alone])
        together = together[together != 0]  # so that gaps in the numbering change no rounding
        return float(np.square(together).sum() + (sizes * values**2)[is_alone].sum()) / n**2

    span = float(np.max(weights * (worst - least)))
    if not span:
        return least, least
    scaled = weights * (losses - least) / span
    mean = min(float((sizes * scaled).sum()) / n, 1.0)
    trials = 1 / squared_by_unit(np.ones(len(losses)))
    spread = trials * squared_by_unit(scaled - mean * weights)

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
