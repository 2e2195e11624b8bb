"""What the densities that stand on class moments share: summarise, add, estimate."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.blocks import algebra_of_order
from minrisk.core.errors import InputError
from minrisk.core.inputs import LARGEST, Sample, check_rows, copies_per_weight, incomplete_rows
from minrisk.core.lazy import lazily
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows, Scattered
from minrisk.core.sources import Sums
from minrisk.densities.base import Density
from minrisk.densities.missing import expected_moments, independent_moments
from minrisk.geometry.covariance import Recipe
from minrisk.geometry.shapes import Shape
from minrisk.geometry.wild import without_swamping

_KEPT_CELLS = 2**20  # of incomplete rows, which `partial_fit` infers afresh with each batch


class NormalFamily(Density):
    """A density whose contours are the ellipsoids of a `Shape`, which a `Recipe` estimates.

    Attributes
    ----------
    moments_ : Moments or None
        Of the rows that have been summarised.
    kept_ : Sample or None
        The others: incomplete rows, or all rows while there are fewer than columns.
    """

    _stored = (*Density._stored, "shape_", "moments_", "kept_", "n_samples_seen_")
    shape_: Shape
    moments_: Moments | None
    kept_: Sample | None
    n_samples_seen_: int

    @property
    @abstractmethod
    def _recipe(self) -> Recipe: ...

    @property
    def means_(self) -> Floats:
        return self.shape_.means

    @property
    def covariances_(self) -> Floats:
        return np.array([self.shape_.covariance(k) for k in range(len(self.classes_))])

    @lazily
    def mahalanobis(self, X: Data) -> Floats:
        """The squared Mahalanobis distance to each class's mean, (n, K)."""
        return self._fill(self._distances, check_rows(self, X))

    def _learn(self, sample: Rows) -> None:
        self.moments_, self.kept_, self.n_samples_seen_ = None, None, 0
        self._update(sample)

    def _learn_scattered(self, rows: Scattered) -> None:
        self._learn(rows)

    def _update(self, sample: Rows) -> None:
        recipe, rows = self._recipe, self.n_samples_seen_ + sample.count
        if self.kept_ is not None:
            sample = sample.whole()
            incomplete_rows(sample.X, LARGEST)  # so that a bad cell is named by its own row
            sample = self.kept_ + sample
        is_wide = self.moments_ is None and recipe.is_wide(*sample.shape)
        sample = sample.whole() if is_wide else sample
        complete, incomplete = complete_moments(sample, diagonal=recipe.is_diagonal or is_wide)
        if not recipe.is_diagonal and (tame := without_swamping(sample, complete)) is not sample:
            sample, rows = tame, rows - sample.count + tame.count
            complete, incomplete = complete_moments(sample, diagonal=is_wide)
        if is_wide:
            self._estimate_wide(sample.whole(), complete, incomplete, rows)
            return
        moments = complete = complete if self.moments_ is None else self.moments_ + complete
        if incomplete is not None:
            copies = copies_per_weight(complete.weight + incomplete.class_weights, rows)
            with algebra_of_order(self.n_features_in_):
                moments = expected_moments(complete, incomplete, recipe, copies)
        self._estimate(moments, rows)
        if isinstance(incomplete, Scattered) or (incomplete and incomplete.X.size > _KEPT_CELLS):
            complete, incomplete = moments, None
        self.moments_, self.kept_ = complete, incomplete

    def _estimate(self, moments: Moments, rows: int) -> None:
        copies = copies_per_weight(moments.weight, rows)
        with algebra_of_order(self.n_features_in_):
            self.shape_ = self._recipe.estimate(moments if copies == 1 else moments * copies)
        self.n_samples_seen_ = rows

    def _estimate_wide(
        self, sample: Sample, moments: Moments, incomplete: Rows | None, rows: int
    ) -> None:
        X, recipe = np.array(sample.X, np.float64), self._recipe
        self.kept_ = Sample(X, sample.codes.copy(), sample.classes, sample.row_weights.copy())
        if incomplete is not None:
            moments = independent_moments(moments, incomplete, recipe.pooling)
            X = np.where(np.isnan(X), moments.mean[sample.codes], X)
        copies = copies_per_weight(moments.weight, rows)
        filled = replace(sample, X=X, weights=sample.row_weights * copies)
        with algebra_of_order(len(X)):
            self.shape_ = recipe.estimate_wide(filled, moments * copies)
        self.n_samples_seen_ = rows

    def _distances(self, block: Floats) -> Floats:
        out = np.empty((len(block), len(self.classes_)))
        if not self.shape_.forms(block, 1.0, np.zeros(out.shape[1]), out):
            gaps = incomplete_rows(block)
            out[gaps] = self.shape_.marginals(block[gaps])[0]
        return out


def given(estimator: Any, name: str, *shapes: tuple[int, ...]) -> Floats | None:
    """A parameter, if it is set, as an array of the first of the shapes that fits it."""
    if getattr(estimator, name) is None:
        return None
    values = np.array(getattr(estimator, name), np.float64)
    for shape in shapes:
        fits = np.squeeze(values).shape == tuple(size for size in shape if size != 1)
        if fits and np.isfinite(values).all():
            return as_floats(values.reshape(shape))
    raise InputError(f"{name} must be finite, of shape {shapes[0]}; got shape {values.shape}.")


def normal_log_density(shape: Shape, block: Floats) -> Floats:
    """log N(x | k), (n, K), over the cells that each row has."""
    out = np.empty((len(block), len(shape.means)))
    if not shape.forms(block, -0.5, -shape.log_volumes, out):
        marginalise(shape, block, out)
    return out


def marginalise(shape: Shape, block: Floats, out: Floats) -> None:
    """Write the log densities of the rows that have missing cells."""
    if (gaps := incomplete_rows(block)).any():
        distances, log_volumes = shape.marginals(block[gaps])
        out[gaps] = -0.5 * distances - log_volumes


def complete_moments(rows: Rows, *, diagonal: bool) -> tuple[Moments, Rows | None]:
    """The moments of the complete rows, and the other rows, if there are any.

    Those stay in their partitions, unless they are few.
    """
    if isinstance(rows, Sample):
        return _summarise_sample(rows, diagonal)

    def work(sample: Sample) -> Sums:
        moments, incomplete = _summarise_sample(sample, diagonal)
        return Sums((moments, incomplete.X.size if incomplete else 0))

    moments, cells = rows.total(work)
    if not cells:
        return moments, None
    choose = rows.where if cells > _KEPT_CELLS else rows.gather
    return moments, choose(lambda sample, _: incomplete_rows(sample.X))


def _summarise_sample(sample: Sample, diagonal: bool) -> tuple[Moments, Sample | None]:
    groups = sample.X, sample.codes, len(sample.classes)
    moments = Moments.of(*groups, sample.weights, diagonal=diagonal)
    if moments.is_finite:
        return moments, None
    gaps = incomplete_rows(sample.X, LARGEST)
    return Moments.of(*groups, sample.row_weights * ~gaps, diagonal=diagonal), sample[gaps]
