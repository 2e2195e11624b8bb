"""The directions in which the rows vary at all. Tolerances are in within-class deviations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.geometry.affine import Affine

TOLERANCE = 1e-12  # a variance below this share of the sum over all columns is rounding error


def without_rounding(variances: Floats, means: Floats) -> Floats:
    """Variances, or zero where the values differ only in their last bits."""
    return np.where(np.sqrt(variances) > 4 * np.finfo(np.float64).eps * np.abs(means), variances, 0)


def standardising_factors(total: Moments) -> Floats:
    """One over each column's standard deviation in a single group, or 0 where it is constant."""
    return reciprocal(np.sqrt(without_rounding(total.squares[0] / total.weight, total.mean[0])))


def column_variances(moments: Moments, pooled: Floats) -> Floats:
    """Each column's pooled variance, and zero only where it is the same in all rows.

    A column that is constant within each class separates them perfectly. It gets the variance
    that it would have if one row had strayed by the spread between the classes.
    """
    centre, n = moments.grand_mean, moments.weight.sum()
    between = without_rounding(moments.weight @ (moments.mean - centre) ** 2 / n, centre)
    within = without_rounding(pooled, np.abs(moments.mean).max(axis=0))
    return np.where(within > 0, within, between / n)


@dataclass(frozen=True, eq=False)
class Subspace:
    """Coordinates z = basis' (x - centre) / scale, with an orthonormal basis (d, r).

    A constant column has a scale of 0 and takes no part.
    """

    centre: Floats
    scale: Floats
    basis: Floats

    @classmethod
    def of_covariance(cls, pooled: Floats, moments: Moments) -> Self:
        """The span of a pooled covariance (d, d) and of the differences between the means."""
        scale = np.sqrt(column_variances(moments, pooled.diagonal()))
        unit = reciprocal(scale)
        variances, axes = np.linalg.eigh(pooled * unit * unit[:, None])
        return cls._with_means(axes[:, variances > TOLERANCE * len(scale)], scale, moments)

    @classmethod
    def of_rows(cls, sample: Sample, moments: Moments) -> Self:
        """The same span from few rows of many columns, with no (d, d) matrix."""
        n = moments.weight.sum()
        scale = np.sqrt(column_variances(moments, moments.squares.sum(axis=0) / n))
        rows = sample.X - moments.mean[sample.codes]
        rows *= reciprocal(scale)
        rows *= np.sqrt(sample.row_weights / sample.row_weights.sum())[:, None]
        variances, axes = np.linalg.eigh(rows @ rows.T)
        kept = variances > TOLERANCE * len(scale)
        return cls._with_means(rows.T @ (axes[:, kept] / np.sqrt(variances[kept])), scale, moments)

    @classmethod
    def _with_means(cls, within: Floats, scale: Floats, moments: Moments) -> Self:
        centre = moments.grand_mean
        gaps = (moments.mean[moments.weight > 0] - centre) * reciprocal(scale)
        noise = np.sqrt(TOLERANCE * len(scale)) + TOLERANCE * np.abs(gaps).max()
        for _ in range(2):  # the second pass removes what rounding left of the first
            gaps -= gaps @ within @ within.T
        axes, separations, _ = np.linalg.svd(gaps.T, full_matrices=False)
        basis = np.hstack([within, axes[:, separations > noise]])
        basis[scale == 0] = 0
        return cls(centre, scale, basis)

    @cached_property
    def project(self) -> Affine:
        weights = self.basis.T * reciprocal(self.scale)
        return Affine(self.centre, weights, np.zeros(len(weights)))

    def reduce(self, covariances: Floats) -> Floats:
        """Covariances (..., d, d) in these coordinates."""
        return as_floats(self.project.weights @ covariances @ self.project.weights.T)

    def outside(self, deviations: Floats) -> Floats:
        """The part of each deviation (n, d) that the basis does not span, standardised."""
        standard = deviations * reciprocal(self.scale)
        return as_floats(standard - standard @ self.basis @ self.basis.T)


def reciprocal(values: Floats) -> Floats:
    """1 / x, and 0 for 0: what does not vary carries no weight."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)
