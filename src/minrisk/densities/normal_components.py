"""The E and M steps of normal components, and what keeps them from collapsing.

The likelihood of a normal mixture has no maximum: a component can shrink onto a few rows. Two
things bound it. A variance has a floor in a column that was rounded. And a component that begins
to collapse is guarded: it gets a few rows' worth of the covariance that the components share.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from minrisk.core.arrays import Flags, Floats, as_floats
from minrisk.core.moments import Moments
from minrisk.densities.em import Family, Model
from minrisk.densities.missing import completed_moments
from minrisk.densities.normal import normal_log_density
from minrisk.geometry.covariance import forced_factor, inverse_cholesky
from minrisk.geometry.shapes import DiagonalShape, FullShape, Shape
from minrisk.geometry.subspace import TOLERANCE, column_variances, without_rounding
from minrisk.kernels.mixtures import summarise_shares

COVARIANCE_TYPES = "full", "tied", "diag", "spherical"
_RIDGE = 10 * TOLERANCE


def shared_moments(block: Floats, shares: Floats, *, diagonal: bool) -> Moments:
    """The moments of K groups, of which group k has the weight shares[i, k] of row i."""
    count, d = shares.shape[1], block.shape[1]
    weight, mean = np.zeros(count), np.zeros((count, d))
    scatter = np.zeros((count, 1 if diagonal else d, d))
    summarise_shares(block, as_floats(shares.T), weight, mean, scatter)
    return Moments(weight, mean, scatter[:, 0] if diagonal else scatter)


@dataclass(frozen=True, eq=False)
class Normals(Model):
    """A normal mixture. `anchor` is the covariance that its guarded components are drawn to."""

    shape: Shape
    anchor: Floats | None = None

    def log_density(self, block: Floats) -> Floats:
        return normal_log_density(self.shape, block)

    def summarise(self, block: Floats, shares: Floats) -> Moments:
        diagonal = isinstance(self.shape, DiagonalShape)
        if not np.isnan(block[:64]).any():
            moments = shared_moments(block, shares, diagonal=diagonal)
            if not math.isnan(moments.mean.sum()):
                return moments
        has_gap = np.isnan(block).any(axis=1)
        complete = shared_moments(block[~has_gap], shares[~has_gap], diagonal=diagonal)
        rows, own = block[has_gap], as_floats(shares[has_gap].T)
        return complete + Moments.stack([self._complete(rows, w, k) for k, w in enumerate(own)])

    def _complete(self, rows: Floats, weights: Floats, k: int) -> Moments:
        rows, weights, mean = rows[weights > 0], weights[weights > 0], self.shape.means[k]
        if isinstance(self.shape, FullShape):
            rows = np.where(self.shape.varies, rows, mean)
            return completed_moments(rows, weights, mean, self.shape.precision(k))
        gaps = np.isnan(rows)
        filled = Moments.of(np.where(gaps, mean, rows), weights=weights, diagonal=True)
        shape: Any = self.shape
        spread = weights @ gaps * shape.variances[k % len(shape.variances)]
        return replace(filled, scatter=filled.scatter + spread)


@dataclass(frozen=True, eq=False)
class NormalComponents(Family):
    """Normal components in r columns, all of which vary.

    Attributes
    ----------
    centre, scale : (r,) arrays
        Where the rows lie, and how widely.
    floors : (r,) array
        The least variance of each column, given the columns before it.
    ridge : float
        Added to every variance.
    weights, covariances : arrays or None
        Those that are known: (K,), and (K or 1, r, r) or only the diagonals.
    """

    covariance_type: str
    centre: Floats
    scale: Floats
    floors: Floats
    ridge: float = 0.0
    weights: Floats | None = None
    covariances: Floats | None = None

    @property
    def is_diagonal(self) -> bool:
        return self.covariance_type in ("diag", "spherical")

    @cached_property
    def _identity(self) -> Floats:
        return np.ones(len(self.scale)) if self.is_diagonal else np.eye(len(self.scale))

    @cached_property
    def _units(self) -> Floats:
        return self.scale**2 if self.is_diagonal else np.outer(self.scale, self.scale)

    def _each(self, values: Floats) -> Floats:
        """A number for each component, shaped to multiply its covariance."""
        return values[:, None] if self.is_diagonal else values[:, None, None]

    def place(self, block: Floats) -> Floats:
        points = np.nan_to_num((block - self.centre) / self.scale, copy=False)
        return points if points.size else np.zeros((len(block), 1))

    def n_parameters(self, count: int) -> int:
        r = len(self.scale)
        spread = {"diag": r, "spherical": min(r, 1)}.get(self.covariance_type, r * (r + 1) // 2)
        spreads = spread * (1 if self.covariance_type == "tied" else count)
        return (
            count * r + spreads * (self.covariances is None) + (count - 1) * (self.weights is None)
        )

    def summarise(self, block: Floats, shares: Floats) -> Moments:
        seen = ~np.isnan(block)
        if seen.all():
            return shared_moments(block, shares, diagonal=self.is_diagonal)
        sums = shares.T @ np.where(seen, block - self.centre, 0)
        means = self.centre + sums / np.maximum(shares.T @ seen, 1e-300)
        wide = DiagonalShape(means, False, self.scale[None] ** 2)
        shape = wide if self.is_diagonal else FullShape(means, False, np.diag(1 / self.scale)[None])
        return Normals(np.empty(0), np.empty(0, bool), 0.0, shape).summarise(block, shares)

    def shape_of(self, means: Floats, covariances: Floats) -> Shape:
        """From covariances that are positive definite."""
        if self.is_diagonal:
            return DiagonalShape(means, False, covariances)
        return FullShape(means, False, as_floats([forced_factor(c) for c in covariances]))

    def maximise(self, statistics: Moments, earlier: Normals | None) -> Normals:
        return self.review(statistics, earlier, statistics.weight)

    def review(self, statistics: Moments, model: Normals | None, distinct: Floats) -> Normals:
        rows, scatter = statistics.weight, statistics.scatter
        weights = rows / rows.sum() if self.weights is None else self.weights
        means = np.where(rows[:, None] > 0, statistics.mean, self.centre)
        if self.covariances is not None:
            return Normals(weights, np.zeros(1, bool), 0.0, self.shape_of(means, self.covariances))
        if self.covariance_type == "tied":
            rows, scatter = rows.sum(keepdims=True), scatter.sum(axis=0, keepdims=True)
            distinct = distinct.sum(keepdims=True)
        if self.ridge:
            scatter = scatter + self._each(self.ridge * rows) * self._identity
        guarded = np.zeros(len(rows), bool) if model is None else model.guarded
        anchor = None if model is None else model.anchor
        pooled = scatter.sum(axis=0) / rows.sum() if anchor is None else anchor
        while True:
            worth = as_floats(guarded * (self.needs + 1))
            blend = scatter
            if anchor is not None:  # with a ridge that rounding cannot swallow
                blend = scatter + self._each(worth) * (anchor + _RIDGE * scatter * self._identity)
            roots = self._roots(blend / self._each(np.maximum(rows + worth, 1e-300)), means)
            thinness = self._thinness(roots, pooled)
            collapsed = self._has_collapsed(distinct, thinness) & ~guarded
            if not collapsed.any():
                break
            guarded = guarded | collapsed
            pooled = anchor = self._anchor(statistics) if anchor is None else anchor
        shape = self._shape(means, roots)
        if anchor is None:
            return Normals(weights, guarded, 0.0, shape)
        # Each guard costs its worth times the divergence of the anchor from the covariance.
        ideal = self._shape(means, self._roots(anchor[None], 0 * means, floored=False))
        volumes = (shape.log_volumes - ideal.log_volumes)[: len(rows)]
        penalty = worth @ (volumes + len(self.scale) * (thinness - 1) / 2)
        return Normals(weights, guarded, float(penalty), shape, anchor)

    @property
    def needs(self) -> int:
        """A covariance from this many rows is singular."""
        return 1 if self.is_diagonal else len(self.scale)

    def _has_collapsed(self, rows: Floats, thinness: Floats) -> Flags:
        """The fewer rows a component has to spare, the likelier it is to be thin by chance."""
        spare = rows - self.needs
        return (spare < 0.5) | ~(thinness < 10 ** np.minimum(1.5 + spare / 2, 12))

    def _shape(self, means: Floats, roots: Floats) -> Shape:
        if self.is_diagonal:
            return DiagonalShape(means, False, roots**-2)
        return FullShape(means, False, roots)

    def _roots(self, covariances: Floats, means: Floats, *, floored: bool = True) -> Floats:
        """The inverse Cholesky factors, or their diagonals; NaN for a singular covariance.

        The likelihood is a product of regressions of each column on those before it, so raising a
        residual variance to its floor gives the maximum under that constraint.
        """
        floors, means = self.floors * floored, means[: len(covariances)]
        if self.is_diagonal:
            variances = without_rounding(covariances, means)
            if self.covariance_type == "spherical":
                variances, floors = (v @ self._average for v in (variances, floors))
            variances = np.maximum(variances, floors) * self._identity
            return as_floats(np.where(variances > 0, variances, np.nan) ** -0.5)
        roots = np.empty_like(covariances)
        for k, covariance in enumerate(covariances + self._least):
            root = inverse_cholesky(covariance)
            roots[k] = np.nan if root is None else root
        pivots = roots.diagonal(axis1=1, axis2=2)
        roots /= np.maximum(pivots * np.sqrt(floors), 1)[:, :, None]
        is_noise = pivots * pivots * covariances.diagonal(axis1=1, axis2=2) * TOLERANCE > 1
        roots[is_noise.any(axis=1)] = np.nan
        return roots

    @cached_property
    def _average(self) -> Floats:
        return np.ones((len(self.scale), 1)) / max(len(self.scale), 1)

    @cached_property
    def _least(self) -> Floats:
        """Lets a covariance be factorised where its floors will take over."""
        return np.diag(1e-9 * self.floors)

    def _thinness(self, roots: Floats, pooled: Floats) -> Floats:
        """The mean ratio of the pooled variance to a component's, over its directions."""
        ratios = roots * roots * pooled if self.is_diagonal else roots @ pooled * roots
        return as_floats(ratios.reshape(len(roots), -1).sum(axis=1) / max(len(self.scale), 1))

    def _anchor(self, moments: Moments) -> Floats:
        """The pooled covariance, or where that is singular a blend with its diagonal."""
        n, r = moments.weight.sum(), len(self.scale)
        variances = column_variances(moments, moments.squares.sum(axis=0) / n)
        variances = np.where(variances > 0, variances, self.scale**2)
        if self.is_diagonal:
            return variances
        pooled = moments.scatter.sum(axis=0) / n
        if inverse_cholesky(pooled, variances / np.sqrt(TOLERANCE)) is not None:
            return as_floats(pooled)
        return as_floats(pooled + r / (n + r) * (np.diag(variances) - pooled))

    def flatten(self, statistics: Moments) -> Floats:
        rows = statistics.weight
        covariances = statistics.scatter / self._each(np.maximum(rows, 1e-300)) / self._units
        means = (statistics.mean - self.centre) / self.scale * (rows > 0)[:, None]
        return np.concatenate([rows / rows.sum(), means.ravel(), covariances.ravel()])

    def unflatten(self, vector: Floats, like: Moments) -> Moments | None:
        count, cut = len(like.weight), len(like.weight) + like.mean.size
        rows = vector[:count] * like.weight.sum()
        means = vector[count:cut].reshape(like.mean.shape) * self.scale + self.centre
        scatter = vector[cut:].reshape(like.scatter.shape) * self._units * self._each(rows)
        is_possible = (np.sign(rows) == np.sign(like.weight)).all()
        return Moments(rows, means, scatter) if is_possible else None
