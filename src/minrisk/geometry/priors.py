"""Shapes from moments and from what was known beforehand."""

from dataclasses import dataclass, replace

import numpy as np

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.errors import InputError
from minrisk.core.moments import Moments
from minrisk.geometry.covariance import Recipe, forced_factor, inverse_cholesky
from minrisk.geometry.shapes import FullShape, Shape
from minrisk.geometry.subspace import reciprocal


def known_shape(means: Floats, covariances: Floats) -> FullShape:
    """From covariances (K or 1, d, d) that a user gave."""
    factors = [inverse_cholesky(covariance) for covariance in covariances]
    is_symmetric = np.allclose(covariances, covariances.transpose(0, 2, 1), atol=0)
    if not is_symmetric or any(factor is None for factor in factors):
        raise InputError("A given covariance must be symmetric and positive definite.")
    return FullShape(means, False, np.array(factors))


@dataclass(frozen=True, eq=False)
class PartlyKnown(Recipe):
    """The means, the covariances or both are given, and are not estimated."""

    means: Floats | None = None
    covariances: Floats | None = None

    def is_wide(self, rows: int, d: int) -> bool:
        return False

    def estimate(self, moments: Moments) -> Shape:
        moments = moments if self.means is None else moments.about(self.means)
        if self.covariances is None:
            return super().estimate(moments)
        return known_shape(moments.mean, self.covariances)


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalPrior(Recipe):
    """Known covariances (K, d, d), and the prior N(mean, spread) for each mean, or a flat one."""

    covariances: Floats
    mean: Floats | None
    spread: Floats | None

    def is_wide(self, rows: int, d: int) -> bool:
        return False

    def estimate(self, moments: Moments) -> Shape:
        """The predictive density, N(posterior mean, covariance + posterior spread)."""
        known_shape(moments.mean, self.covariances)
        n = moments.weight[:, None, None]
        if self.spread is None:
            return known_shape(moments.mean, self.covariances * (1 + reciprocal(n)))
        centre = moments.grand_mean[None] if self.mean is None else self.mean
        known_shape(centre, self.spread)
        gain = self.spread @ np.linalg.inv(n * self.spread + self.covariances)
        means = centre + (n * gain @ (moments.mean - centre)[:, :, None])[:, :, 0]
        spread = gain @ self.covariances
        return known_shape(means, self.covariances + (spread + spread.transpose(0, 2, 1)) / 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalWishartPrior(Recipe):
    """Covariance ~ inverse Wishart(scale, freedom), and mean ~ N(mean, covariance / precision).

    Without a scale, the prior expects the pooled covariance, in the subspace where that is regular.
    """

    mean: Floats | None
    precision: float
    scale: Floats | None
    freedom: float | None

    def is_wide(self, rows: int, d: int) -> bool:
        return self.scale is None and super().is_wide(rows, d)

    def prior_freedom(self, r: int) -> float:
        """By default the pooled covariance is worth r rows, and a given scale is worth one."""
        if self.freedom is None:
            return 2 * r + 1 if self.scale is None else r + 2
        if not self.freedom > r - 1:
            raise InputError(f"degrees_of_freedom_prior must be above {r - 1}, for {r} columns.")
        return self.freedom

    def estimate(self, moments: Moments) -> Shape:
        if self.scale is None:
            return super().estimate(moments)
        like = known_shape(moments.mean, self.scale)
        return self._student(self.blend(moments)[0], self.scale, moments, like)

    def _per_class(
        self, own: Floats, pooled: Floats, moments: Moments, like: FullShape
    ) -> FullShape:
        worth = max(self.prior_freedom(len(pooled)) - len(pooled) - 1, 1)
        return self._student(own, worth * pooled, moments, like)

    def _student(self, own: Floats, scale: Floats, moments: Moments, like: FullShape) -> FullShape:
        """The centres and scale matrices of the predictive Student densities."""
        n, r = moments.weight, own.shape[1]
        centre = moments.grand_mean[None] if self.mean is None else self.mean
        precision, gaps = self.precision + n, moments.mean - centre
        shrunk = (self.precision * reciprocal(precision))[:, None] * gaps
        gaps = gaps * np.sqrt(self.precision * n * reciprocal(precision))[:, None]
        gaps = gaps if like.subspace is None else gaps @ like.subspace.project.weights.T
        scatter = scale + n[:, None, None] * own + gaps[:, :, None] * gaps[:, None, :]
        widening = (1 + reciprocal(precision)) / (self.prior_freedom(r) + n - r + 1)
        factors = as_floats([forced_factor(s * w) for s, w in zip(scatter, widening, strict=True)])
        return replace(like, means=moments.mean - shrunk, is_textbook=False, factors=factors)
