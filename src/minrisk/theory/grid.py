"""Any density of one column, on a grid that is fine wherever a class has mass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from scipy.special import logsumexp, roots_legendre

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Floats, Integers, as_floats, log
from minrisk.decision.bayes import posteriors
from minrisk.theory.crossings import Intervals, Line
from minrisk.theory.model import draw, evidence
from minrisk.theory.normals import normals_of

Choice: TypeAlias = Callable[[Floats], Integers]
"""From rows (n, d) to the number of each one's action."""

_POINTS = 2000  # drawn from each class; a normal one is cheap, and gets ten times as many
_MOST_CELLS = 10**7  # every class is evaluated at the points of all, so many classes get fewer
_TAIL = np.geomspace(1e-4, 1e3, 200)  # beyond a class's points, in multiples of their range
_MOST_CUTS = 500  # with more, regions narrower than a cell are likely to have been missed
_MOST_COUNTS = 10**5


def least_risk(classifier: BayesClassifier, costs: Floats) -> Choice:
    """The Bayes rule, in logs: where a posterior underflows, it may still settle a tie."""
    log_regrets = log(costs - costs.min(axis=1, keepdims=True))

    def choose(rows: Floats) -> Integers:
        logs = posteriors(evidence(classifier, rows), log(classifier.priors_), logs=True)
        risks = [logsumexp(logs + column, axis=1) for column in log_regrets.T]
        return np.asarray(np.argmin(risks, axis=0))

    return choose


@dataclass(frozen=True, eq=False)
class Grid:
    """Ascending points over a model's classes. For counts they are the whole numbers."""

    classifier: BayesClassifier
    points: Floats
    resolution: float
    is_discrete: bool = False
    line: Line | None = None

    @classmethod
    def of(cls, classifier: BayesClassifier) -> Self:
        shape, present = normals_of(classifier), np.flatnonzero(classifier.priors_)
        line = Line.of(shape) if shape is not None and shape.rank else None
        most = max(_POINTS // 10, _MOST_CELLS // len(classifier.priors_) ** 2)
        if line is not None:
            steps = np.outer(line.deviations, np.linspace(-8, 8, min(10 * _POINTS, most)))
            bodies = line.origin + (line.means[:, None] + steps)[present]
        else:
            codes = np.repeat(present, min(_POINTS, most))
            rows = draw(classifier, codes, np.random.default_rng(0))
            bodies = rows.reshape(len(present), -1)
        low, high = bodies.min(axis=1, keepdims=True), bodies.max(axis=1, keepdims=True)
        if line is None and (bodies == bodies.round()).all() and np.ptp(bodies) < _MOST_COUNTS:
            spare = 3 * np.ptp(bodies)
            start = max(low.min() - spare, 0 if low.min() >= 0 else -np.inf)
            return cls(classifier, as_floats(np.arange(start, high.max() + spare + 1)), 1.0, True)
        tails = (high - low) * _TAIL
        points = np.unique(np.hstack([low - tails, bodies, high + tails]))
        return cls(classifier, points, 1e-15 * float((high - low).min()), line=line)

    def _log_density(self, points: Floats) -> Floats:
        density = self.classifier.density_
        return density._fill(density._log_density, points[:, None])

    def _refine(self, points: Floats, choose: Choice) -> tuple[Floats, Integers] | None:
        """Halve each cell whose ends differ, which also finds any third choice between them."""
        chosen = choose(points[:, None])
        while len(cells := np.flatnonzero(chosen[1:] != chosen[:-1])) <= _MOST_CUTS:
            low, high = points[cells], points[cells + 1]
            middle = low + (high - low) / 2
            wide = (high - low > self.resolution) & (low < middle) & (middle < high)
            if not wide.any():
                return points, chosen
            points = np.insert(points, cells[wide] + 1, middle[wide])
            chosen = np.insert(chosen, cells[wide] + 1, choose(middle[wide, None]))
        return None

    @cached_property
    def _support(self) -> Floats:
        """The points over the span of the densities, crowding to where each starts or ends."""

        def count(rows: Floats) -> Integers:
            return np.asarray((self._log_density(rows[:, 0]) > -np.inf).sum(axis=1))

        if (refined := self._refine(self.points, count)) is None:
            return self.points
        points, inside = refined[0], np.flatnonzero(refined[1])
        return points[inside[0] : inside[-1] + 1]

    def partition(self, choose: Choice) -> Intervals | None:
        """The intervals of a rule, or None if it changes its mind too often for this grid."""
        if (refined := self._refine(self._support, choose)) is None:
            return None
        points, chosen = refined
        return Intervals(points[:-1] + np.diff(points) / 2, chosen).merged()

    def masses(self, cuts: Floats) -> Floats | None:
        """The probability of each interval in each class, (m + 1, K); None if much is missed."""
        if self.line is not None:
            return self.line.masses(cuts - self.line.origin)
        points = self._support
        if self.is_discrete:
            starts, cells = points, np.exp(self._log_density(points))
        else:
            edges, (nodes, weights) = np.union1d(points, cuts), roots_legendre(6)
            starts, halves = edges[:-1], np.diff(edges)[:, None] / 2
            logs = self._log_density((starts[:, None] + halves * (1 + nodes)).ravel())
            cells = halves * (weights @ np.exp(logs).reshape(-1, len(nodes), logs.shape[1]))
        masses = np.zeros((len(cuts) + 1, cells.shape[1]))
        np.add.at(masses, np.searchsorted(cuts, starts, side="right"), cells)
        totals = np.where(self.classifier.priors_ > 0, masses.sum(axis=0), 1)
        return masses / totals if (np.abs(totals - 1) < 1e-4).all() else None
