"""Normal classes on a line, where decisions change at the roots of quadratics."""

import math
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.theory.normals import SAME, Normals, deviations_along


class Intervals(NamedTuple):
    """Ascending cuts (m,), and the number of the action in each of the m + 1 intervals."""

    cuts: Floats
    actions: Integers

    def merged(self) -> "Intervals":
        """Without the cuts that have the same action on both sides."""
        changes = self.actions[1:] != self.actions[:-1]
        return Intervals(self.cuts[changes], self.actions[np.r_[True, changes]])


class _Parabola(NamedTuple):
    """a z^2 + b z + c, where z = (x - centre) / scale."""

    a: float
    b: float
    c: float
    centre: float = 0.0
    scale: float = 1.0

    def __call__(self, x: Floats) -> Floats:
        z = (x - self.centre) / self.scale
        return (self.a * z + self.b) * z + self.c

    def roots(self) -> list[float]:
        """Where the sign changes, in the form that does not cancel when a is small."""
        if (discriminant := self.b**2 - 4 * self.a * self.c) <= 0:
            return []
        q = -0.5 * (self.b + math.copysign(math.sqrt(discriminant), self.b))
        roots = [self.c / q, q / self.a] if self.a else [self.c / q]
        return [self.centre + self.scale * z for z in roots]


class Line(NamedTuple):
    """The means and standard deviations (K,) of univariate normal classes, about an origin."""

    means: Floats
    deviations: Floats
    origin: float = 0.0

    @classmethod
    def of(cls, shape: Normals) -> Self:
        """Classes that vary in one direction only, as the first column that varies shows them."""
        column = int(shape.covariance(0).diagonal().astype(bool).argmax())
        means, axis = shape.means[:, column], np.eye(1, shape.means.shape[1], column)[0]
        origin = float(np.median(means))
        return cls(means - origin, deviations_along(shape, axis), origin)

    def masses(self, cuts: Floats) -> Floats:
        """The probability of each interval in each class, (m + 1, K); cuts are about the origin."""
        z = (np.r_[-np.inf, cuts, np.inf][:, None] - self.means) / self.deviations
        low, high = z[:-1], z[1:]
        # The upper tail is mirrored, since 1 - ndtr(z) rounds to 0 from z = 8.3.
        return as_floats(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)))

    def _saving(self, weights: Floats) -> _Parabola | None:
        """A parabola with the sign of the sum of weights[k] p(x | k), if there is one."""
        gains, losses = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
        if not len(gains) or not len(losses):
            return _Parabola(0.0, 0.0, float(len(gains) - len(losses)))
        if len(gains) + len(losses) > 2:
            return None
        # Standardised by the narrower class, so that no coefficient is large enough to cancel.
        i, j = sorted([gains[0], losses[0]], key=lambda k: self.deviations[k])
        ratio = self.deviations[i] / self.deviations[j]
        gap = (self.means[j] - self.means[i]) / self.deviations[j]
        a = 0.0 if 1 - ratio < SAME else (1 - ratio**2) / 2
        c = math.log(-weights[j] / weights[i] * ratio) - gap**2 / 2
        sign = np.sign(weights[j])
        return _Parabola(sign * a, sign * gap * ratio, sign * c, self.means[i], self.deviations[i])

    def bayes_partition(self, priors: Floats, costs: Floats) -> Intervals | None:
        """The actions of least risk; None if some choice of two weighs more than two classes."""
        savings = {}
        for old, new in combinations(range(costs.shape[1]), 2):
            if (saving := self._saving(priors * (costs[:, old] - costs[:, new]))) is None:
                return None
            savings[old, new] = saving
        cuts = np.sort([root for saving in savings.values() for root in saving.roots()])
        # Where three classes cross at one point, rounding would leave a sliver between the roots.
        cuts = cuts[np.diff(cuts, prepend=-np.inf) > SAME * (np.abs(cuts) + self.deviations.min())]
        reach = 2 * np.abs(cuts).max(initial=0) + self.deviations.max()
        edges = np.r_[-reach, cuts, reach]
        # Off the middle, where classes with one mean can touch without crossing.
        inside = edges[:-1] + np.diff(edges) / math.e
        best = np.zeros(len(inside), np.int64)
        for (old, new), saving in savings.items():
            best[(best == old) & (saving(inside) > 0)] = new
        return Intervals(cuts, best).merged()
