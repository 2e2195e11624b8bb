"""Whether a row is like any that a rule was fitted on, whatever the classifier."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import fill_blocks
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import LARGEST, Sample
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
    units, codes : (m,) arrays
        Their groups and classes.
    """

    low: Floats
    high: Floats
    neighborhood: Neighborhood
    units: Integers
    codes: Integers

    @classmethod
    def of(cls, sample: Sample) -> Self:
        kept = stratified_subset(sample.codes, _MOST_ROWS, 0)
        least, most = (np.nan_to_num(as_floats(f.reduce(sample.X))) for f in (np.fmin, np.fmax))
        ranges = np.sqrt(without_rounding((most - least) ** 2, most))
        rows = Sample(as_floats(sample.X[kept]), sample.codes[kept], sample.classes)
        inner, margin = _spread(rows.X)
        # A wild cell would stretch the range until its column no longer counted.
        extents = np.where(inner > 0, np.minimum(ranges, 10 * inner), ranges)
        reach = np.where(ranges > 0, margin * ranges, np.inf)
        # In a column that stays well above 0, a tenth of its least value is another unit.
        is_positive = least > ranges * (1 + 200 / len(kept)) / 4
        low = np.where(
            is_positive & (ranges > 0), np.maximum(least - reach, least / 10), least - reach
        )
        space = Neighborhood.of(rows, Scaling(least, reciprocal(extents)))
        return cls(low, most + reach, space, sample.units[kept], rows.codes)

    def _distances(self, block: Floats, units: Integers | None = None) -> Floats:
        points = self.neighborhood.place(block.clip(-LARGEST, LARGEST))
        apart = None if units is None else (self.units, units)
        return self.neighborhood.index.search(points, 1, apart=apart).squared_distances[:, 0]

    def left_out(self, X: Numbers, units: Integers) -> Floats:
        """The scores of training rows, each without its own group; NaN for an empty row."""

        def work(block: Floats, own: Integers, out: Floats) -> None:
            out[:] = np.where(np.isnan(block).all(axis=1), np.nan, self._distances(block, own))

        scores = np.empty(len(X))
        fill_blocks(work, X, units, scores, size=self.neighborhood.index.block_size(len(X)))
        return scores

    def judge(self, block: Floats, causes: Integers, cut: float | None) -> None:
        """Set the cause for each row that is empty, outside the box, or beyond a finite cut.

        With no cut, only empty rows are marked.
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
            rows = np.flatnonzero(causes == Cause.NONE)
            causes[rows[self._distances(block[rows]) > cut]] = Cause.DISTANT


def _spread(rows: Floats) -> tuple[Floats, float]:
    """Each column's range without its outer 0.5%, and how many ranges the box extends by.

    The box allows ten times what all but a few rows would have needed had they been left out, and
    more if the rows are too few to show how long their tails are. A few wild cells must not open
    it for every column, so the typical column's tails set a limit.
    """
    (n, d), columns = rows.shape, np.arange(rows.shape[1])
    ordered, last = np.sort(rows, axis=0), np.maximum(np.isfinite(rows).sum(axis=0) - 1, 0)

    def ranked(rank: Numbers) -> Floats:
        return as_floats(np.nan_to_num(ordered[np.clip(rank, 0, last), columns]))

    least, second, penultimate, most = map(ranked, (0 * last, 0 * last + 1, last - 1, last))
    below = (second - least) * reciprocal(most - second)
    above = (most - penultimate) * reciprocal(penultimate - least)
    needed, trimmed = np.zeros(n + 1), 1 + last // 200
    np.maximum.at(needed, (rows == least).argmax(axis=0), below)
    np.maximum.at(needed, (rows == most).argmax(axis=0), above)
    typical = np.sort(np.maximum(below, above))[(d - 1) // 2]
    margin = max(1 + 200 / n, min(10 * np.sort(needed)[-2 - n // 500], 10 + 500 * typical * d / n))
    return ranked(last - trimmed) - ranked(trimmed), float(margin)
