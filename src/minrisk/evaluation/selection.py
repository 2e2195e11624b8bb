"""The error of choosing the best of several candidates on their held-out losses.

The winner's own figure is too low, because luck helped it to win. So the choice is made again on
each of many bootstrap resamples of the losses, and scored on the rows that the resample left out.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minrisk.core.arrays import Floats
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import Estimate, Interval

_RESAMPLES = 2000
_MOST_BUNDLES = 1000  # random bundles of units are resampled as well as units are, and faster


def choose(candidates: Sequence[Assessment], seed: Any) -> tuple[int, Estimate, Estimate]:
    """The first candidate of least cost, and the error and cost of choosing in that way."""
    winner = int(np.argmin([round(candidate.cost, 12) for candidate in candidates]))
    own = candidates[winner]
    if len(candidates) == 1:
        return 0, *own.estimates
    random = np.random.default_rng(seed)
    units = np.unique(own.units, return_inverse=True)[1]
    count = min(int(units.max()) + 1, _MOST_BUNDLES)
    bundles = (random.permutation(units.max() + 1) % count)[units]

    def totals(losses: list[Floats]) -> Floats:
        return np.transpose([np.bincount(bundles, own.weights * loss, count) for loss in losses])

    costs, errors = totals([c.losses for c in candidates]), totals([c.errors for c in candidates])
    drawn = random.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    picks = (drawn @ costs).round(9).argmin(axis=1)
    left_out = (drawn == 0) * 1.0
    weights = left_out @ np.bincount(bundles, own.weights, count)

    def estimate(table: Floats, interval: Interval) -> Estimate:
        sums = (left_out * table.T[picks]).sum(axis=1)
        low, high = np.quantile(sums[weights > 0] / weights[weights > 0], [0.025, 0.975])
        # Resampling cannot show errors that were never seen; the winner's own interval can.
        ends = min(float(low), interval[0]), max(float(high), interval[1])
        return Estimate(float(sums.sum() / weights.sum()), *ends)

    return winner, estimate(errors, own.interval), estimate(costs, own.cost_interval)
