"""Class means and covariances, made once so that every sub-matrix of them can be inverted.

All subsets are cut from the same matrices, which keeps the criteria monotone. They are the
maximum-likelihood estimates unless those are singular. Then a covariance that lacks a direction in
which the rows do vary gets one row's worth of a wider one, and a tiny ridge lets a constant or
redundant column add nothing.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import algebra_of_order
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.features.criterion import Features
from minrisk.geometry.subspace import column_variances, reciprocal

_RIDGE = 1e-9  # in within-class variances, as is the next
_NULL = 1e-11
_LOPSIDED = 0.2 * 0.8  # the variance of a 0/1 column whose rarer value has a fifth of the rows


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
    """The classes that have rows. A missing cell counts as a random draw from its column."""

    def __init__(self, sample: Sample, features: Features) -> None:
        self._original, self._features = sample.X, features
        present = sample.class_weights > 0
        codes = sample.codes if present.all() else (np.cumsum(present) - 1).clip(0)[sample.codes]
        sample = replace(sample, codes=codes, classes=sample.classes[present])
        (n, d), classes = sample.X.shape, len(sample.classes)
        is_wide = d > max(n, 256) or classes * d * d > max(n * d, 2**24)
        moments = Moments.of(sample.X, codes, classes, sample.weights, diagonal=is_wide)
        unseen = np.zeros((classes, d))
        if not moments.is_finite:
            sample, unseen = _filled(sample)
            moments = Moments.of(sample.X, codes, classes, sample.weights, diagonal=is_wide)
        weight = moments.weight[:, None]
        self.priors = moments.weight / weight.sum()
        variances = moments.squares / weight
        self._unit = reciprocal(
            np.sqrt(column_variances(moments, self.priors @ (variances + unseen)))
        )
        self.means = (moments.mean - moments.grand_mean) * self._unit
        self._variances, self._unseen = variances * self._unit**2, unseen * self._unit**2
        self._matrices: Floats | None = None
        if is_wide:  # the rows of each class are the smaller statistic
            roots = np.sqrt(sample.row_weights / moments.weight[codes])[:, None]
            deviations = (sample.X - moments.mean[codes]) * self._unit * roots
            self._deviations = [as_floats(deviations[codes == k].T) for k in range(classes)]
        else:
            self._matrices = moments.scatter / weight[:, None] * np.outer(self._unit, self._unit)
        rows = moments.weight * copies_per_weight(moments.weight, sample.count)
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

    def block(self, rows: Integers, columns: Integers) -> Entries:
        """Every pair of one of the rows (a,) and one of the columns (b,)."""
        if self._matrices is None:
            own = np.array([z[rows] @ z[columns].T for z in self._deviations])
        else:
            own = self._matrices[:, rows[:, None], columns]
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
    def is_category(self) -> Flags:
        """Which columns code categories that a variance says nothing about.

        They have two values, and either one of those is rare in some class or the column is one
        of a block of such.
        """
        steps = _steps(self._original[:64])
        maybe = np.flatnonzero(~np.isnan(steps))
        steps[maybe] = _steps(self._original[:, maybe])
        is_rare = self._variances.min(axis=0) < _LOPSIDED * (steps * self._unit) ** 2
        in_block = self._features.widths[self._features.owners] > 1
        return np.asarray(is_rare | (in_block & (steps > 0)))


def _steps(X: Numbers) -> Floats:
    """The range of each column that has at most two values, and NaN for the others."""
    X = as_floats(X)
    low, high = np.fmin.reduce(X), np.fmax.reduce(X)
    return np.where(((low < X) & (high > X)).any(axis=0), np.nan, np.nan_to_num(high - low))


def _filled(sample: Sample) -> tuple[Sample, Floats]:
    """Gaps filled with their columns' means, and the variance (K, d) that this leaves out."""
    incomplete_rows(sample.X, LARGEST)
    X, weights = as_floats(sample.X), sample.row_weights
    gaps, origin = np.isnan(X), np.nan_to_num(np.fmax.reduce(X))
    share, offsets = reciprocal(weights @ ~gaps), np.nan_to_num(X - origin)
    mean = weights @ offsets * share
    variance = weights @ np.where(gaps, 0, offsets - mean) ** 2 * share
    missing = Moments.of(gaps, sample.codes, len(sample.classes), weights, diagonal=True).mean
    return replace(sample, X=np.where(gaps, origin + mean, X)), missing * variance
