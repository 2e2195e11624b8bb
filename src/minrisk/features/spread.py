"""Class means and covariances, made once so that every sub-matrix of them can be inverted.

All subsets are cut from the same matrices, which keeps the criteria monotone. They are the
maximum-likelihood estimates unless those are singular. Then a covariance that lacks a direction in
which the rows do vary gets one row's worth of a wider one, and a tiny ridge lets a constant or
redundant column add nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import algebra_of_order
from minrisk.core.inputs import Sample, copies_per_weight, require_squarable
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows
from minrisk.core.sources import add_up
from minrisk.densities.missing import observed_cells
from minrisk.features.criterion import Features
from minrisk.geometry.subspace import column_variances, reciprocal

_RIDGE = 1e-9  # in within-class variances, as is the next
_NULL = 1e-11
_FEW_COLUMNS = 32  # whose whole scatter costs little more than its diagonal
_SPIKE = 0.8001  # of a class's rows; just over four fifths, so that rounding never decides


class Entries(NamedTuple):
    """Some entries (a, b) of the classes' matrices, in standardised units.

    Attributes
    ----------
    own, within : (K, a, b) and (1, a, b) arrays
        Each class's covariance, and the pooled one.
    left, right : arrays that broadcast to (K, a, b)
        The class means less the grand mean, at each entry's row and at its column.
    rows, columns : arrays that broadcast to (a, b)
    """

    own: Floats
    within: Floats
    left: Floats
    right: Floats
    rows: Integers
    columns: Integers


class Spread:
    """The classes that have rows. A missing cell counts as a random draw from its column.

    With `sparingly`, few entries off the diagonal will be asked for, so they are not all made.
    """

    def __init__(self, sample: Rows, features: Features, *, sparingly: bool = False) -> None:
        sample = sample.weighty()
        if not (present := sample.class_weights > 0).all():
            numbers, names = np.cumsum(present) - 1, sample.classes[present]
            sample = sample.changed(
                lambda part: replace(part, codes=numbers[part.codes], classes=names), classes=names
            )
        (n, d), classes = sample.shape, len(sample.classes)
        self.is_sparing = sparingly and d > _FEW_COLUMNS and isinstance(sample, Sample)
        if is_wide := self.is_sparing or d > max(n, 256) or classes * d * d > max(n * d, 2**24):
            sample = sample.whole()
        self._original, self._in_block = sample, features.widths[features.owners] > 1
        moments = _by_class(sample, np.asarray, diagonal=is_wide)
        unseen = np.zeros((classes, d))
        if not moments.is_finite:
            sample, unseen = _filled(sample)
            moments = _by_class(sample, np.asarray, diagonal=is_wide)
        weight = moments.weight[:, None]
        self.priors = moments.weight / weight.sum()
        variances = moments.squares / weight
        self._unit = reciprocal(
            np.sqrt(column_variances(moments, self.priors @ (variances + unseen)))
        )
        self.means = (moments.mean - moments.grand_mean) * self._unit
        self._variances, self._unseen = variances * self._unit**2, unseen * self._unit**2
        self._matrices: Floats | None = None
        if not is_wide:
            self._matrices = moments.scatter / weight[:, None] * np.outer(self._unit, self._unit)
        rows = moments.weight * copies_per_weight(moments.weight, sample.count)
        self._sample, self._moments, self._rows = sample, moments, rows
        is_thin, all_thin, is_singular = self._shortfalls(rows)
        self._to_pooled, self._to_total = is_thin / (rows + 1), all_thin / rows.sum()
        self._ridge = _RIDGE * is_singular

    def _shortfalls(self, rows: Floats) -> tuple[Flags, bool, bool]:
        """Which classes lack a direction of the rows, whether all lack one, and if any is flat."""
        d = len(self._unit)
        if self._matrices is None:
            is_flat = (self._variances + self._unseen < _NULL) & (self._unit > 0)
            return (
                (rows <= d) | is_flat.any(1),
                bool(rows.sum() < d + len(rows) or is_flat.all(0).any()),
                True,
            )
        own = self._matrices + self._unseen[:, None] * np.eye(d)
        within = np.tensordot(self.priors, own, 1)
        # Means far apart would drown the small eigenvalues; only their directions matter here.
        means = self.means / max(1, np.abs(self.means).max())
        with algebra_of_order(d):
            spectra = np.linalg.eigvalsh([*own, within, within + means.T @ means])
        ranks = (spectra > _NULL * d).sum(axis=1)
        return ranks[:-2] < ranks[-1], bool(ranks[-2] < ranks[-1]), bool(ranks.min() < d)

    def _deviations(self, columns: Integers | slice) -> list[Floats]:
        """Each class's rows as (columns, rows), scaled so that their products are covariances."""
        sample, moments = self._sample.whole(), self._moments
        roots = np.sqrt(sample.row_weights / moments.weight[sample.codes])
        z = sample.X[:, columns] - moments.mean[:, columns][sample.codes]
        z *= self._unit[columns]
        z *= roots[:, None]
        return [as_floats(z[sample.codes == k].T) for k in range(len(self.priors))]

    @cached_property
    def _all_deviations(self) -> list[Floats]:
        return self._deviations(slice(None))

    def block(self, rows: Integers, columns: Integers) -> Entries:
        """Every pair of one of the rows (a,) and one of the columns (b,)."""
        if self._matrices is not None:
            own = self._matrices[:, rows[:, None], columns]
        elif self.is_sparing and rows is columns:
            own = np.array([z @ z.T for z in self._deviations(rows)])
        else:
            own = np.array([z[rows] @ z[columns].T for z in self._all_deviations])
        return self._repaired(own, rows[:, None], columns[None])

    def diagonal(self, columns: Integers) -> Entries:
        """The variances of the columns, as one row of entries."""
        return self._repaired(self._variances[:, None, columns], columns[None], columns[None])

    def _repaired(self, own: Floats, rows: Integers, columns: Integers) -> Entries:
        left, right = self.means[:, rows], self.means[:, columns]
        own = own + (rows == columns) * (self._unseen[:, columns] + self._ridge)
        within = self.average(own)
        if self._to_total:
            within += self._to_total * self.average(left * right)
        own += self._to_pooled[:, None, None] * (within - own)
        return Entries(own, within, left, right, rows, columns)

    def average(self, by_class: Floats) -> Floats:
        """The mean (1, a, b) of matrices (K, a, b), weighted by the class shares."""
        return as_floats(np.einsum("k,kab->ab", self.priors, by_class)[None])

    @cached_property
    def is_spike(self) -> Flags:
        """Which columns are so far from normal that a class's variance says nothing of its spread.

        Some class has nearly all its rows at the least or the greatest value, as with a rare flag
        or a count that is mostly 0; or the column has two values and is one of a block.
        """
        sample, moments, is_spike = self._sample, self._moments, self._in_block.copy()
        ends = np.vstack(sample.total(lambda part: [part.X.min(axis=0), part.X.max(axis=0)]))
        low, high, blocked = ends.min(axis=0), ends.max(axis=0), np.flatnonzero(is_spike)

        def between(part: Sample) -> Integers:
            X = part.X[:, blocked]
            return np.asarray(((low[blocked] < X) & (high[blocked] > X)).sum(axis=0))

        if len(blocked):
            is_spike[blocked] = self._original.total(between) == 0
        deviations = np.sqrt(moments.squares / moments.weight[:, None])
        for end in low, high:
            # By Cantelli's inequality a spike lies within a deviation of the mean.
            near = np.flatnonzero((np.abs(moments.mean - end) <= deviations).any(axis=0))
            if len(near):
                shares = _by_class(sample, partial(_equals, near, end[near]), diagonal=True).mean
                is_spike[near] |= (shares[self._rows > 1] > _SPIKE).any(axis=0)
        return is_spike


def _equals(columns: Integers, values: Numbers, X: Numbers) -> Flags:
    return np.asarray(X[:, columns] == values)


def _by_class(rows: Rows, values: Callable[[Numbers], Numbers], *, diagonal: bool) -> Moments:
    """The moments of a function of the rows."""
    return rows.total(
        lambda s: Moments.of(values(s.X), s.codes, len(s.classes), s.weights, diagonal=diagonal)
    )


def _filled(rows: Rows) -> tuple[Rows, Floats]:
    """Gaps filled with their columns' means, and the variance (K, d) that this leaves out."""
    rows.total(require_squarable)
    cells, d = rows.total(observed_cells), rows.shape[1]
    columns = add_up(cells[start : start + d] for start in range(0, len(cells.weight), d))
    mean, variance = columns.mean[:, 0], columns.scatter[:, 0] * reciprocal(columns.weight)
    missing = _by_class(rows, np.isnan, diagonal=True).mean
    filled = rows.changed(lambda part: replace(part, X=np.where(np.isnan(part.X), mean, part.X)))
    return filled, missing * variance
