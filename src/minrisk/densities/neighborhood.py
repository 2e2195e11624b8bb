"""Training rows kept under a metric: what every method that keeps its samples stands on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Floats, Numbers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import require_choice
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows
from minrisk.densities.gaussian import Gaussian
from minrisk.geometry.affine import Affine
from minrisk.geometry.covariance import Recipe
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.geometry.shapes import FullShape
from minrisk.geometry.subspace import reciprocal, standardising_factors

METRICS = "euclidean", "scaled", "mahalanobis"


@dataclass(frozen=True, eq=False)
class Scaling:
    """x -> (x - centre) * factors."""

    centre: Floats
    factors: Floats

    def __call__(self, block: Floats) -> Floats:
        return (block - self.centre) * self.factors


def pooled_shape(sample: Rows, moments: Moments | None = None) -> FullShape:
    """The within-class Gaussian of the rows; their full moments save a pass, if they are known."""
    if moments is None or moments.is_diagonal:
        shape = Gaussian(pooling=1.0)._absorb(sample).shape_
    else:
        shape = Recipe(pooling=1.0).estimate(
            moments * copies_per_weight(moments.weight, sample.count)
        )
    assert isinstance(shape, FullShape)
    return shape


def overall_shape(
    X: Numbers, weights: Floats | None = None, moments: Moments | None = None
) -> FullShape:
    """One Gaussian for all rows. It sees no labels, since a row to classify has none."""
    return pooled_shape(_as_one_class(X, weights), moments)


def _as_one_class(X: Numbers, weights: Floats | None) -> Sample:
    return Sample(X, np.zeros(len(X), np.int64), np.zeros(1), weights)


def completed(rows: Rows) -> tuple[Rows, FullShape]:
    """The rows with each gap at its conditional mean, and the Gaussian of all that gives those."""
    one = {"classes": np.zeros(1), "class_weights": rows.class_weights.sum(keepdims=True)}
    filler = pooled_shape(rows.changed(lambda s: _as_one_class(s.X, s.weights), **one))

    def fill(sample: Sample) -> Sample:
        gaps, X = incomplete_rows(sample.X, LARGEST), np.array(sample.X, np.float64, order="C")
        if gaps.any():
            X[gaps] = filler.complete(X[gaps], 0)[0]
        return replace(sample, X=X)

    return rows.changed(fill), filler


def fit_metric(name: str, sample: Rows) -> Scaling | Affine | None:
    if name == "scaled":
        moments = sample.total(lambda part: Moments.of(part.X, weights=part.weights, diagonal=True))
        return Scaling(moments.mean[0], standardising_factors(moments))
    if name == "mahalanobis":
        shape = pooled_shape(sample)
        weights = shape.whitening(0) if shape.rank else np.zeros((1, sample.shape[1]))
        return Affine(shape.means[sample.class_weights.argmax()], weights, np.zeros(len(weights)))
    return None


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """Complete training rows, and the map to coordinates in which their metric is Euclidean.

    A missing cell, in a training row or a query, is filled with its conditional mean under
    `filler`, the Gaussian of all the training rows. If they had no gaps, it is fitted at need.
    """

    rows: Floats
    metric: Scaling | Affine | None
    filler: FullShape | None

    @classmethod
    def of(cls, sample: Sample, metric: str | Scaling) -> Self:
        if not isinstance(metric, Scaling):
            require_choice("metric", metric, METRICS)
        rows, filler = np.empty(sample.X.shape), None
        gaps = np.empty(len(rows), bool)

        def copy(block: Floats, kept: Floats, flags: Floats) -> None:
            kept[:], flags[:] = block, incomplete_rows(block, LARGEST)

        fill_blocks(copy, sample.X, rows, gaps, size=block_size(sample.X.shape[1]))
        if gaps.any():
            filler = overall_shape(rows, sample.weights)
            rows[gaps] = filler.complete(rows[gaps], 0)[0]
        complete = Sample(rows, sample.codes, sample.classes, sample.weights)
        return cls(
            rows, fit_metric(metric, complete) if isinstance(metric, str) else metric, filler
        )

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _filler(self) -> FullShape:
        return self.filler or overall_shape(self.rows)

    def subset(self, rows: Any) -> Self:
        """Some of the rows, with the metric and the filler of all."""
        return type(self)(self.rows[rows].copy(), self.metric, self._filler)

    @cached_property
    def points(self) -> Floats:
        """The rows in the metric's coordinates."""
        return self.rows if self.metric is None else self.metric(self.rows)

    @cached_property
    def index(self) -> NeighborIndex:
        return NeighborIndex(self.points)

    @cached_property
    def _stretches(self) -> Floats:
        """The factors by which the metric stretches the directions that it does not ignore."""
        if isinstance(self.metric, Affine):  # the diagonal of a triangular factor of the same map
            factors = np.abs(np.linalg.qr(self.metric.weights.T).R.diagonal())
        else:
            factors = np.ones(self.rows.shape[1]) if self.metric is None else self.metric.factors
        return as_floats(factors[factors > 0])

    @property
    def rank(self) -> int:
        return len(self._stretches)

    @property
    def log_jacobian(self) -> float:
        """What turns a log density in the metric's coordinates into one in the columns' units."""
        return float(np.log(self._stretches).sum())

    def unplace(self, offsets: Floats) -> Floats:
        """Offsets (n, rank) in the metric's coordinates, in the columns' units."""
        if isinstance(self.metric, Affine):
            unit = reciprocal(np.linalg.norm(self.metric.weights, axis=0))
            inverse = np.linalg.pinv(self.metric.weights * unit)[:, : self.rank]
            return as_floats(offsets @ inverse.T * unit)
        out = np.zeros((len(offsets), self.rows.shape[1]))
        out[:, slice(None) if self.metric is None else self.metric.factors > 0] = (
            offsets / self._stretches
        )
        return out

    def place(self, X: Numbers) -> Floats:
        """Rows in the metric's coordinates, with their gaps filled."""
        block = as_floats(X)
        if (gaps := incomplete_rows(block, LARGEST)).any():
            block = block.copy()
            block[gaps] = self._filler.complete(block[gaps], 0)[0]
        return block if self.metric is None else self.metric(block)
