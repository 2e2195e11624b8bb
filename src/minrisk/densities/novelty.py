"""Whether a row is like any that a rule was fitted on, whatever the classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, Numbers, as_floats
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import LARGEST, Sample, incomplete_rows
from minrisk.decision.bayes import prior_weights
from minrisk.decision.calibration import cut_for
from minrisk.decision.decision import Cause
from minrisk.densities.neighborhood import Neighborhood, Scaling
from minrisk.geometry.subspace import reciprocal, without_rounding
from minrisk.kernels.decisions import rows_to_check

_MOST_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Novelty:
    """Two tests: a box far around the training rows, and the distance to the nearest of them.

    Distances are in units of each column's range. In their own units a small column would not
    count, and in standard deviations a column that is rarely anything but 0 would drown the rest.

    Attributes
    ----------
    low, high : (d,) arrays
        The box. It is unbounded in a column that never varied.
    neighborhood : Neighborhood
        Up to about 10,000 of the training rows.
    codes, units, scores : (m,) arrays
        Their classes, their groups, and their squared distances to the nearest of another group.
    """

    low: Floats
    high: Floats
    neighborhood: Neighborhood
    codes: Integers
    units: Integers
    scores: Floats

    @classmethod
    def of(cls, sample: Sample, units: Integers) -> Self:
        kept = stratified_subset(sample.codes, _MOST_ROWS, 0)
        least, most = (as_floats(f.reduce(sample.X, axis=0)) for f in (np.fmin, np.fmax))
        least, most = np.nan_to_num(least), np.nan_to_num(most)
        ranges = np.sqrt(without_rounding((most - least) ** 2, most))
        rows = as_floats(sample.X[kept])
        inner, margin = _spread(rows)
        # A wild cell would stretch the range until its column no longer counted.
        scaling = Scaling(
            least, reciprocal(np.where(inner > 0, np.minimum(ranges, 10 * inner), ranges))
        )
        neighborhood = Neighborhood.of(Sample(rows, sample.codes[kept], sample.classes), scaling)
        index, apart = neighborhood.index, (units[kept], units[kept])
        scores = index.search(index.points, 1, apart=apart).squared_distances[:, 0]
        reach = np.where(ranges > 0, margin * ranges, np.inf)
        return cls(
            least - reach, most + reach, neighborhood, sample.codes[kept], units[kept], scores
        )

    def cut(self, rate: float, priors: Floats) -> float:
        """The score that a share `rate` of ordinary rows exceed."""
        return cut_for(self.scores, prior_weights(self.codes, priors), rate)

    def judge(
        self, block: Floats, causes: Integers, cut: float | None, units: Integers | None = None
    ) -> None:
        """Set the cause for each row that is empty, outside the box, or beyond a finite cut.

        With no cut, only empty rows are marked. Training rows are judged fairly with their `units`.
        """
        listed = np.empty(len(block), np.int64)
        rows = listed[: rows_to_check(block, self.low, self.high, listed)]
        if len(rows):
            causes[rows[np.isnan(block[rows]).all(axis=1)]] = Cause.EMPTY
        if len(rows) and cut is not None:
            outside = (block[rows] < self.low) | (block[rows] > self.high)
            found = outside.any(axis=1)
            causes[rows[found]] = Cause.OUTSIDE + outside[found].argmax(axis=1)
        if cut is not None and cut < np.inf:
            incomplete_rows(block)
            rows = np.flatnonzero(causes == Cause.NONE)
            points = self.neighborhood.place(block[rows].clip(-LARGEST, LARGEST))
            apart = None if units is None else (self.units, units[rows])
            scores = self.neighborhood.index.search(points, 1, apart=apart).squared_distances[:, 0]
            causes[rows[scores > cut]] = Cause.DISTANT


def _spread(rows: Floats) -> tuple[Floats, float]:
    """Each column's range without its outer 0.5%, and how many ranges the box extends by.

    The box allows ten times what all but a few rows would have needed had they been left out, and
    more if the rows are too few to show how long their tails are.
    """
    n, columns = len(rows), np.arange(rows.shape[1])
    order, last = np.argsort(rows, axis=0), np.maximum(np.isfinite(rows).sum(axis=0) - 1, 0)

    def ranked(rank: Numbers) -> Floats:
        return as_floats(np.nan_to_num(rows[order[np.clip(rank, 0, last), columns], columns]))

    trimmed = 1 + last // 200
    least, second, penultimate, most = map(ranked, (0 * last, 0 * last + 1, last - 1, last))
    needed = np.zeros(n + 1)
    np.maximum.at(needed, order[0], (second - least) * reciprocal(most - second))
    np.maximum.at(
        needed, order[last, columns], (most - penultimate) * reciprocal(penultimate - least)
    )
    margin = max(1 + 200 / n, 10 * np.sort(needed)[-2 - n // 500])
    return ranked(last - trimmed) - ranked(trimmed), float(margin)
