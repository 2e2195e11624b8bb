"""The multivariate normal density of each class."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import InputError
from minrisk.core.inputs import LARGEST, Sample, check_rows, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.densities.base import Density
from minrisk.densities.missing import expected_moments, independent_moments
from minrisk.geometry.covariance import Recipe, inverse_cholesky
from minrisk.geometry.shapes import FullShape, Shape

_KEPT_CELLS = 2**20  # of incomplete rows, which `partial_fit` infers afresh with each batch


class Gaussian(Density):
    """A normal density for each class.

    Constant and redundant columns are ignored. Missing cells (NaN) are inferred by EM when
    fitting, and marginalised out of a density.

    Parameters
    ----------
    covariance_type : "full", "diag" or "spherical"
    pooling : float from 0 to 1
        The share of the pooled covariance in each class's: 0 is its own, 1 is one for all.
    unbiased : bool
        Divide the scatter by n - 1 (pooled, by n - K), not by n as maximum likelihood does.
    shrinkage : "auto" or float from 0 to 1
        How far each covariance moves to `target`. With "auto" only a singular one is changed;
        with 0 a singular one is refused.
    target : (d, d) array, optional
        By default, the covariance's own diagonal.
    threshold : float from 0 to 1
        Covariances whose correlation is smaller than this in size are set to zero.
    means : (K, d) array, optional
        Known means, which are then not estimated.
    covariances : (K, d, d) or (d, d) array, optional
        Known covariances, likewise.

    Attributes
    ----------
    means_ : (K, d) array
    covariances_ : (K, d, d) array

    Examples
    --------
    >>> density = Gaussian().fit([[0.0], [2.0], [10.0], [14.0]], ["a", "a", "b", "b"])
    >>> density.means_.ravel(), density.covariances_.ravel()
    (array([ 1., 12.]), array([1., 4.]))
    >>> Gaussian.known([0.0], [1.0]).score_samples([[0.0]]).round(4)
    array([-0.9189])
    """

    _stored = (*Density._stored, "shape_", "moments_", "kept_", "n_samples_seen_")
    shape_: Shape
    moments_: Moments | None
    kept_: Sample | None
    n_samples_seen_: int

    def __init__(
        self,
        covariance_type: str = "full",
        *,
        pooling: float = 0.0,
        unbiased: bool = False,
        shrinkage: float | str | None = "auto",
        target: Data = None,
        threshold: float = 0.0,
        means: Data = None,
        covariances: Data = None,
    ) -> None:
        self.covariance_type = covariance_type
        self.pooling = pooling
        self.unbiased = unbiased
        self.shrinkage = shrinkage
        self.target = target
        self.threshold = threshold
        self.means = means
        self.covariances = covariances

    @classmethod
    def known(cls, means: Data, covariances: Data) -> Self:
        """A model that needs no data, with classes 0 to K - 1.

        Means are (K, d) and covariances (K, d, d), or (d, d) for one that all share. In one
        dimension they may be K means and K variances, or one.
        """
        centres = np.array(means, np.float64, ndmin=1)
        centres = centres.reshape(len(centres), -1)
        density = cls(means=centres, covariances=covariances)
        density.n_features_in_, density.classes_ = centres.shape[1], np.arange(len(centres))
        density.moments_, density.kept_, density.n_samples_seen_ = None, None, 0
        density.shape_ = density._known_shape(density._given("means", centres.shape))
        density.class_weights_ = np.ones(len(centres))
        return density

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def means_(self) -> Floats:
        return self.shape_.means

    @property
    def covariances_(self) -> Floats:
        return np.array([self.shape_.covariance(k) for k in range(len(self.classes_))])

    def mahalanobis(self, X: Data) -> Floats:
        """The squared Mahalanobis distance to each class's mean, (n, K)."""
        return self._fill(self._distances, check_rows(self, X))

    # Fitting: summarise, add, estimate.

    def _given(self, name: str, *shapes: tuple[int, ...]) -> Floats:
        """A parameter as an array of the first of the shapes that fits it."""
        values = np.array(getattr(self, name), np.float64)
        for shape in shapes:
            fits = np.squeeze(values).shape == tuple(size for size in shape if size != 1)
            if fits and np.isfinite(values).all():
                return as_floats(values.reshape(shape))
        raise InputError(f"{name} must be finite, of shape {shapes[0]}; got shape {values.shape}.")

    @property
    def _recipe(self) -> Recipe:
        d = self.n_features_in_
        target = None if self.target is None else self._given("target", (d, d))
        options = self.pooling, self.unbiased, self.shrinkage, target, self.threshold
        return Recipe(self.covariance_type, *options)

    def _learn(self, sample: Sample) -> None:
        self.moments_, self.kept_, self.n_samples_seen_ = None, None, 0
        self._update(sample)

    def _update(self, sample: Sample) -> None:
        recipe, rows = self._recipe, self.n_samples_seen_ + sample.count
        if self.kept_ is not None:
            incomplete_rows(sample.X, LARGEST)  # so that a bad cell is named by its own row
            sample = self.kept_ + sample
        is_estimated = self.means is None and self.covariances is None
        is_wide = self.moments_ is None and is_estimated and recipe.is_wide(*sample.X.shape)
        complete, incomplete = _summarise(sample, diagonal=recipe.is_diagonal or is_wide)
        if is_wide:
            self._estimate_wide(sample, complete, incomplete, rows)
            return
        complete = complete if self.moments_ is None else self.moments_ + complete
        moments = complete
        if incomplete is not None:
            copies = _copies(complete.weight + incomplete.class_weights, rows)
            moments = expected_moments(complete, incomplete, recipe, copies)
        self._estimate(moments, rows)
        if incomplete is not None and incomplete.X.size > _KEPT_CELLS:
            complete, incomplete = moments, None
        self.moments_, self.kept_ = complete, incomplete

    def _estimate(self, moments: Moments, rows: int) -> None:
        if self.means is not None:
            moments = moments.about(self._given("means", moments.mean.shape))
        if self.covariances is not None:
            self.shape_ = self._known_shape(moments.mean)
        else:
            copies = _copies(moments.weight, rows)
            recipe = self._recipe if self.means is None else replace(self._recipe, unbiased=False)
            self.shape_ = recipe.estimate(moments if copies == 1 else moments * copies)
        self.n_samples_seen_ = rows

    def _estimate_wide(
        self, sample: Sample, moments: Moments, incomplete: Sample | None, rows: int
    ) -> None:
        X = np.array(sample.X, np.float64)
        self.kept_ = Sample(X, sample.codes.copy(), sample.classes, sample.row_weights.copy())
        if incomplete is not None:
            moments = independent_moments(moments, incomplete, self.pooling)
            X = np.where(np.isnan(X), moments.mean[sample.codes], X)
        copies = _copies(moments.weight, rows)
        filled = replace(sample, X=X, weights=sample.row_weights * copies)
        self.shape_ = self._recipe.estimate_wide(filled, moments * copies)
        self.n_samples_seen_ = rows

    def _known_shape(self, means: Floats) -> FullShape:
        classes, d = means.shape
        factors = []
        for covariance in self._given("covariances", (classes, d, d), (1, d, d)):
            factor = inverse_cholesky(covariance)
            if factor is None or not np.allclose(covariance, covariance.T, atol=0):
                raise InputError("Known covariances must be symmetric and positive definite.")
            factors.append(factor)
        return FullShape(means, False, np.array(factors))

    # Evaluation, a block at a time.

    def _distances(self, block: Floats) -> Floats:
        out = np.empty((len(block), len(self.classes_)))
        if not self.shape_.forms(block, 1.0, np.zeros(out.shape[1]), out):
            gaps = incomplete_rows(block)
            out[gaps] = self.shape_.marginals(block[gaps])[0]
        return out

    def _log_density(self, block: Floats) -> Floats:
        out = np.empty((len(block), len(self.classes_)))
        if not self.shape_.forms(block, -0.5, -self.shape_.log_volumes, out):
            self._marginalise(block, out)
        return self._without_unseen(out)

    def _evidence(self, block: Floats) -> Floats:
        if not self.shape_.is_linear:
            return self._log_density(block)
        out = np.empty((len(block), len(self.classes_)))
        if not self.shape_.hyperplanes.fill(block, out):
            self._marginalise(block, out)
        return self._without_unseen(out)

    def _marginalise(self, block: Floats, out: Floats) -> None:
        if (gaps := incomplete_rows(block)).any():
            distances, log_volumes = self.shape_.marginals(block[gaps])
            out[gaps] = -0.5 * distances - log_volumes

    def _without_unseen(self, out: Floats) -> Floats:
        """A class with no rows yet has no mean, and so no density."""
        if self.means is None and not self.class_weights_.all():
            out[:, self.class_weights_ == 0] = -np.inf
        return out

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        return self.shape_.draw(count, k, random)


def _summarise(sample: Sample, *, diagonal: bool) -> tuple[Moments, Sample | None]:
    """The moments of the complete rows, and the other rows, if there are any."""
    groups = sample.X, sample.codes, len(sample.classes)
    moments = Moments.of(*groups, sample.weights, diagonal=diagonal)
    if moments.is_finite:
        return moments, None
    gaps = incomplete_rows(sample.X, LARGEST)
    return Moments.of(*groups, sample.row_weights * ~gaps, diagonal=diagonal), sample[gaps]


def _copies(weights: Floats, rows: int) -> float:
    """Weights count as copies of a row, unless they average below 1: then only their ratios do."""
    return max(1.0, rows / float(weights.sum()))
