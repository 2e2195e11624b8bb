"""From moments to covariances that can be inverted.

The textbook estimate stands wherever it is well defined. Directions that are constant over all
rows are projected out, and only a covariance that is still singular is shrunk.
"""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from scipy.linalg import lapack

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.errors import InputError, require_choice
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.geometry.shapes import DiagonalShape, FullShape, Shape
from minrisk.geometry.subspace import (
    TOLERANCE,
    Subspace,
    column_variances,
    reciprocal,
    without_rounding,
)


def inverse_cholesky(covariance: Floats, units: Floats | None = None) -> Floats | None:
    """L^-1 where L L' is the covariance, or None if it is singular beside the variances `units`."""
    if not covariance.size:
        return covariance
    if units is not None and not units.all():
        return None
    lower, failed = lapack.dpotrf(covariance, lower=True)
    if failed:
        return None
    factor = as_floats(lapack.dtrtri(lower, lower=True)[0])
    # The trace of the inverse bounds one over the least eigenvalue.
    if units is not None and ((factor * np.sqrt(units)) ** 2).sum() * TOLERANCE * len(units) > 1:
        return None
    return factor


def _oracle_shrinkage(correlation: Floats, d: int, n: float) -> float:
    """The oracle-approximating (OAS) weight for the identity, from n rows of d columns."""
    trace, squares = np.trace(correlation), (correlation**2).sum()
    excess = (n + 1) * (squares - trace**2 / d)
    return float(np.clip((squares + trace**2) / excess, 1e-6, 1)) if excess > 0 else 1.0


def _share(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How covariances are estimated; `minrisk.densities.Gaussian` describes the fields."""

    covariance_type: str = "full"
    pooling: float = 0.0
    unbiased: bool = False
    shrinkage: float | str | None = "auto"
    target: Floats | None = None
    min_correlation: float = 0.0

    def __post_init__(self) -> None:
        require_choice("covariance_type", self.covariance_type, ("full", "diag", "spherical"))
        _share("pooling", self.pooling)
        _share("min_correlation", self.min_correlation)
        if not self.amount and self.target is not None:
            raise InputError("A target needs a shrinkage above 0, to say how far to move to it.")

    @property
    def amount(self) -> float:
        """The shrinkage asked for."""
        return 0.0 if self.shrinkage in ("auto", None) else _share("shrinkage", self.shrinkage)

    @property
    def is_diagonal(self) -> bool:
        return self.covariance_type != "full"

    @property
    def _is_textbook(self) -> bool:
        return self.pooling in (0, 1) and not self.amount and not self.min_correlation

    def is_wide(self, rows: int, d: int) -> bool:
        """Whether the rows themselves are the smaller statistic, and are enough."""
        needs_matrix = self.target is not None or self.min_correlation > 0
        return d > max(rows, 256) and not self.is_diagonal and not needs_matrix

    def blend(self, moments: Moments) -> tuple[Floats, Floats]:
        """The classes' covariances, (K, ...) or (1, ...) if they share one, and the pooled one."""
        freedom = np.maximum(moments.weight - self.unbiased, 0)
        pooled = moments.scatter.sum(axis=0) / (freedom.sum() or np.inf)
        if self.pooling == 1:
            return pooled[None], pooled
        own = moments.scatter * reciprocal(freedom).reshape(-1, *[1] * pooled.ndim)
        return (1 - self.pooling) * own + self.pooling * pooled if self.pooling else own, pooled

    def estimate(self, moments: Moments) -> Shape:
        """The shape of the classes, from moments whose weights count rows."""
        own, pooled = self.blend(moments)
        if self.is_diagonal:
            return self._diagonal(own, pooled, moments)
        if self.amount or self.min_correlation:
            own, pooled = np.array([self._regularise(c) for c in own]), self._regularise(pooled)
        units = without_rounding(pooled.diagonal(), np.abs(moments.mean).max(axis=0))
        if (factor := inverse_cholesky(pooled, units)) is not None:
            shape = FullShape(moments.mean, self._is_textbook, factor[None])
            return self._per_class(own, pooled, moments, shape)
        space = Subspace.of_covariance(pooled, moments)
        return self._within(space, space.reduce(own), space.reduce(pooled), moments)

    def estimate_wide(self, sample: Sample, moments: Moments) -> FullShape:
        """The same from few, complete rows and their diagonal moments, at a cost of n^2 d."""
        space = Subspace.of_rows(sample, moments)
        rows = space.project(as_floats(sample.X))
        own, pooled = self.blend(
            Moments.of(rows, sample.codes, len(sample.classes), sample.weights)
        )
        identity = self.amount * np.eye(len(pooled))
        own, pooled = (1 - self.amount) * own + identity, (1 - self.amount) * pooled + identity
        shape = self._within(space, own, pooled, moments)
        return replace(shape, outside=self.amount) if self.amount else shape

    def _regularise(self, covariance: Floats) -> Floats:
        diagonal = np.diag(covariance.diagonal())
        if self.min_correlation:
            unit = reciprocal(np.sqrt(covariance.diagonal()))
            scale = unit * unit[:, None]
            covariance = np.where(
                np.abs(covariance * scale) < self.min_correlation, diagonal, covariance
            )
            # Zeroing can leave a negative eigenvalue: move to the diagonal until it is mirrored.
            if (least := np.linalg.eigvalsh(covariance * scale)[0]) < -TOLERANCE * len(unit):
                covariance += min(1, -2 * least / (1 - least)) * (diagonal - covariance)
        target = diagonal if self.target is None else self.target
        return (1 - self.amount) * covariance + self.amount * target

    def _allow_repair(self, which: str) -> None:
        if self.shrinkage != "auto" and not self.amount:
            raise InputError(
                f"{which} is singular: there are too few rows, or some direction does not vary "
                "within a class. Use shrinkage='auto'."
            )

    def _within(self, space: Subspace, own: Floats, pooled: Floats, moments: Moments) -> FullShape:
        """Factorise covariances that are given in the coordinates of a subspace."""
        n, r, d = moments.weight.sum(), len(pooled), np.count_nonzero(space.scale)
        freedom = n - np.count_nonzero(moments.weight)
        factor = inverse_cholesky(pooled, np.ones(r))
        too_few_rows = freedom < d and (factor is None or (r >= freedom and not self.amount))
        if factor is not None and not too_few_rows:
            shape = FullShape(moments.mean, self._is_textbook, factor[None], space)
            return self._per_class(own, pooled, moments, shape)
        self._allow_repair("The pooled covariance")
        if too_few_rows:
            outside = _oracle_shrinkage(pooled, int(d), freedom)
            pooled = (1 - outside) * pooled + outside * np.eye(r)
        else:  # a direction separates perfectly: treat it as `column_variances` does a column
            means = space.project(moments.mean) * np.sqrt(moments.weight / n)[:, None]
            outside, pooled = FullShape.outside, pooled + means.T @ means / n
        shape = FullShape(moments.mean, False, forced_factor(pooled)[None], space, outside)
        return self._per_class(own, pooled, moments, shape)

    def _per_class(
        self, own: Floats, pooled: Floats, moments: Moments, like: FullShape
    ) -> FullShape:
        """Factorise each class's covariance. A singular one gets r rows' worth of the pooled."""
        if self.pooling == 1:
            return like
        r, factors, is_textbook = len(pooled), np.empty_like(own), like.is_textbook
        for k, (covariance, rows) in enumerate(zip(own, moments.weight, strict=True)):
            if like.subspace is None:
                units = without_rounding(covariance.diagonal(), moments.mean[k])
            else:
                units = np.ones(r)
            factor = (
                None if self._is_textbook and rows <= r else inverse_cholesky(covariance, units)
            )
            if factor is None:
                if rows:
                    self._allow_repair(f"The covariance of class {k + 1} of {len(own)}")
                is_textbook = False
                factor = forced_factor(covariance + r / max(rows + r, 1) * (pooled - covariance))
            factors[k] = factor
        return replace(like, factors=factors, is_textbook=is_textbook)

    def _diagonal(self, own: Floats, pooled: Floats, moments: Moments) -> DiagonalShape:
        """A variance of zero in one class gets one row's worth of the pooled variance."""
        fallback, shared = column_variances(moments, pooled), self.pooling == 1
        varies, means = fallback > 0, np.abs(moments.mean)
        own = without_rounding(own, means.max(axis=0) if shared else means)
        if self.target is not None:
            own = (1 - self.amount) * own + self.amount * self.target.diagonal()
        if self.covariance_type == "spherical":
            count = max(1, np.count_nonzero(varies))
            own = (own * varies).sum(axis=1, keepdims=True) / count
            fallback = fallback.sum() / count
        rows = np.zeros((1, 1)) if shared else moments.weight[:, None]
        singular = (own == 0) & varies
        if (singular if shared else singular[moments.weight > 0]).any():
            self._allow_repair("A covariance")
        variances = np.where(singular, fallback / (rows + 1), own) * varies
        return DiagonalShape(moments.mean, self._is_textbook and not singular.any(), variances)


def forced_factor(covariance: Floats) -> Floats:
    """The factor of a covariance that is positive definite but for rounding."""
    ridge = TOLERANCE * len(covariance) * np.diag(covariance.diagonal())
    factor = inverse_cholesky(covariance)
    factor = inverse_cholesky(covariance + ridge) if factor is None else factor
    if factor is None:
        raise InputError("A covariance is not positive definite.")
    return factor
