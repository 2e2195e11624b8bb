"""Ways out of the local minima at which Lloyd steps stop."""

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.geometry.kmeans import Partition, Points
from minrisk.kernels.moves import cheapest_mergers, split, transfer

_TRIAL = 30, 1e-2  # steps and tolerance: a trial need only show which minimum it is heading for
_FEW = 8  # up to this many centres, a fresh start is worth trying when no swap is
_SMALL = 100  # rows in a cluster: among more, one row hardly shifts the mean
_PATIENCE = 4
_CHANCE = 0.1  # of a merger's cost: a split that saves less will not pay after Lloyd steps either
_WORTHWHILE = 1e-3  # a smaller relative saving is kept, but does not prolong the search


def transferred(points: Points, start: Partition, max_iter: int = 300) -> Partition:
    """Move single rows while that lowers the error, counting the shift of both means."""
    means, sizes = start.means, start.weight.copy()
    sweeps = transfer(points.X, points.row_weights, start.labels.copy(), means, sizes, max_iter)
    found = points.lloyd(means, max_iter)
    return Partition(found.centres, found.sums, found.labels, start.steps + sweeps)


def best_splits(points: Points, labels: Integers, means: Floats) -> tuple[Floats, Floats]:
    """The means (K, 2, d) of two halves of each cluster, and the error that they would save."""
    halves, gains = np.zeros((len(means), 2, means.shape[1])), np.zeros(len(means))
    split(points.X, points.row_weights, labels, means, halves, gains)
    return halves + means[:, None], gains


class _Swaps:
    """A swap merges two clusters and splits a third, as Isodata does, so K stays the same."""

    def __init__(self, points: Points, partition: Partition) -> None:
        self.means, self.sizes = partition.means, partition.weight.copy()
        count = len(self.means)
        self.partners, self.costs = np.empty(count, np.int64), np.empty(count)
        cheapest_mergers(self.means, self.sizes, self.partners, self.costs)
        self.gains = partition.errors  # no split saves more
        if count > 2 and not self.is_hopeless:
            self.halves, self.gains = best_splits(points, partition.labels, self.means)

    @property
    def is_hopeless(self) -> bool:
        """Whether the clusters stand so far apart that no other partition can compete."""
        return bool(self.gains.max() <= _CHANCE * self.costs.min())

    def centres(self, rng: np.random.Generator | None) -> Floats | None:
        """After every swap that is sure to pay; or with `rng`, after one that might."""
        luck = 1.0 if rng is None else np.exp(rng.normal(0, 0.5, len(self.means)))
        splits = np.argsort(-self.gains * luck).tolist()
        centres, used = self.means.copy(), set[int]()
        for a in np.argsort(self.costs * luck).tolist():
            pair = {a, b := int(self.partners[a])}
            if pair & used:
                continue
            k = next((k for k in splits if k not in used and k not in pair), None)
            if k is None or self.gains[k] <= self.costs[a] * (1 if rng is None else _CHANCE):
                break
            centres[b] += (centres[a] - centres[b]) * self.sizes[a] / self.sizes[[a, b]].sum()
            centres[[a, k]] = self.halves[k]
            used |= {a, b, k}
            if rng is not None:
                break
        return centres if used else None


def _swapped(points: Points, best: Partition, rng: np.random.Generator) -> Partition:
    """Swap centres, or start afresh, until a few trials in a row have saved next to none."""
    count, failures, swaps = len(best.centres), 0, None
    while failures < _PATIENCE and count > 1 and best.error > 0:
        centres = None
        if swaps is None:
            if (swaps := _Swaps(points, best)).is_hopeless:
                break
            centres = swaps.centres(None)
        if centres is None:
            centres = swaps.centres(rng)
        if centres is None and count > _FEW:
            break
        centres = points.seed(count, rng) if centres is None else centres
        trial = points.lloyd(centres, *_TRIAL, rival=best.error)
        failures = 0 if trial.error < best.error * (1 - _WORTHWHILE) else failures + 1
        if trial.error < best.error:
            best, swaps = trial, None
    return best


def search(points: Points, start: Floats, rng: np.random.Generator) -> Partition:
    """Lloyd steps and swaps, then transfers if the clusters are small."""
    best = _swapped(points, points.lloyd(start, *_TRIAL), rng)
    best = points.lloyd(best.means, 100, 1e-4)
    return transferred(points, best, 10) if len(points.X) <= _SMALL * len(start) else best
