"""Directions w that make Fisher's ratio, w'Sb w / w'Sw w, great.

Sb and Sw are the scatters between and within the classes. In coordinates where Sw is the
identity, the best directions are the principal axes of the class means.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import chdtrc

from minrisk.core.arrays import Data, Floats, Labels, as_floats
from minrisk.core.blocks import algebra_of_order
from minrisk.core.errors import InputError
from minrisk.core.inputs import Sample, check_batch, require_fitted, require_labels
from minrisk.core.moments import Moments
from minrisk.core.scattered import check_training
from minrisk.features.base import require_two_classes
from minrisk.features.projection import Projection, check_components, padded, signs
from minrisk.geometry.covariance import Recipe
from minrisk.geometry.shapes import FullShape
from minrisk.geometry.spectrum import fisher_axes
from minrisk.geometry.subspace import column_variances

if TYPE_CHECKING:
    import polars as pl


class _Discriminants(Projection):
    """A projection that is estimated from the class means and the pooled covariance."""

    _stored = (*Projection._stored, "classes_")
    _needs_labels = True
    shrinkage: float | str | None
    classes_: Labels

    @abstractmethod
    def _directions(self, between: Floats, shape: FullShape, moments: Moments) -> Floats:
        """The vectors (k, d). The ratio along w is |between w|^2 / w'C w, for the shape's C."""

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit to rows (n, d) and their labels. A weight counts as copies of its row."""
        self._forget()
        rows = check_training(self, X, y, sample_weight)
        self._absorb(rows).classes_ = rows.classes
        return self

    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those seen. If the first batch lacks a class, give `classes` with it."""
        require_labels(self, y)
        more = self.__sklearn_is_fitted__()
        sample = check_batch(self, X, y, sample_weight, classes, more)
        self._absorb(sample, more=more).classes_ = sample.classes
        return self

    def fit_moments(self, moments: Moments, classes: Data = None, rows: int | None = None) -> Self:
        """Fit to the moments of the classes. `rows` counts their rows, if those had weights."""
        names = np.arange(len(moments.weight)) if classes is None else np.asarray(classes)
        if names.shape != moments.weight.shape:
            raise InputError(f"Give one class for each of the {len(moments.weight)} groups.")
        self._fit_moments(moments, rows).classes_ = names
        return self

    def _estimate(self, moments: Moments, kept: Sample | None) -> Floats:
        require_two_classes(len(moments.weight))
        recipe = Recipe(pooling=1.0, unbiased=True, shrinkage=self.shrinkage)
        freedom = max(1.0, np.maximum(moments.weight - 1, 0).sum())
        gaps = moments.mean - moments.grand_mean
        with algebra_of_order(self.n_features_in_ if kept is None else len(kept.X)):
            shape = (
                recipe.estimate(moments) if kept is None else recipe.estimate_wide(kept, moments)
            )
            assert isinstance(shape, FullShape)
            between = gaps * np.sqrt(moments.weight / freedom)[:, None]
            vectors = self._directions(between, shape, moments)
        vectors *= signs(vectors * _deviations(moments))
        if len(gaps) == 2:
            vectors[0] *= -1 if vectors[0] @ (gaps[1] - gaps[0]) < 0 else 1
        return vectors

    @property
    def components_(self) -> Floats:
        return self.map_.weights

    @property
    def means_(self) -> Floats:
        return self.moments_.mean

    @property
    def centroids_(self) -> Floats:
        return self.map_(self.means_)


def _deviations(moments: Moments) -> Floats:
    """Each column's standard deviation within the classes."""
    pooled = moments.squares.sum(axis=0) / (np.maximum(moments.weight - 1, 0).sum() or np.inf)
    return np.sqrt(column_variances(moments, pooled))


class FisherProjection(_Discriminants):
    """Fisher's canonical variates: up to K - 1 uncorrelated coordinates that separate K classes.

    They solve Sb w = eigenvalue Sw w, and have a variance of 1 within the classes (by n - K).
    Each has its largest standardised coefficient positive; with two classes, it is the second
    class that scores higher.

    Parameters
    ----------
    n_components : int, optional
        By default K - 1, or the number of directions in which the rows vary if that is less.
    shrinkage : "auto" or float from 0 to 1
        Of the pooled covariance, as for `minrisk.densities.Gaussian`.

    Attributes
    ----------
    components_, standardized_components_ : (k, d) arrays
        The raw coefficients, and those times each column's deviation within the classes.
    eigenvalues_, canonical_correlations_, explained_variance_ratio_ : (k,) arrays
        Fisher's ratio; sqrt(ratio / (1 + ratio)); and the ratio's share of the sum of all.
    wilks_lambda_ : float
        det Sw / det(Sw + Sb), over all the variates: 1 if the means are equal.
    means_, centroids_ : (K, d) and (K, k) arrays
        The class means, and their coordinates.

    Examples
    --------
    >>> fisher = FisherProjection().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
    >>> fisher.eigenvalues_, round(fisher.wilks_lambda_, 6)
    (array([4.]), 0.2)
    """

    _stored = (*_Discriminants._stored, "ratios_", "deviations_", "p_values_")

    def __init__(
        self, n_components: int | None = None, *, shrinkage: float | str | None = "auto"
    ) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    def _directions(self, between: Floats, shape: FullShape, moments: Moments) -> Floats:
        most = min(len(between) - 1, self.n_features_in_)
        count = max(1, min(most, shape.rank))
        if self.n_components is not None:
            bound = "the lesser of the columns and one less than the classes"
            count = check_components(self.n_components, most, bound)
        ratios, vectors = fisher_axes(between, shape.whitening(0), count)
        self.ratios_, self.deviations_ = padded(ratios, most), _deviations(moments)
        self.p_values_ = _bartlett(self.ratios_, shape, moments.weight)
        return padded(vectors, count)

    @property
    def scalings_(self) -> Floats:
        """The raw coefficients as columns, (d, k)."""
        return self.components_.T

    @property
    def standardized_components_(self) -> Floats:
        return self.components_ * self.deviations_

    @property
    def eigenvalues_(self) -> Floats:
        return self.ratios_[: self.n_components_]

    @property
    def explained_variance_ratio_(self) -> Floats:
        return as_floats(self.eigenvalues_ / (self.ratios_.sum() or 1))

    @property
    def canonical_correlations_(self) -> Floats:
        return np.sqrt(self.eigenvalues_ / (1 + self.eigenvalues_))

    @property
    def wilks_lambda_(self) -> float:
        return float(np.exp(_log_wilks(self.ratios_)[0]))

    def table(self) -> "pl.DataFrame":
        """A row for each variate. Wilks' lambda and its test cover that variate and all after it.

        The test is Bartlett's. It has no p value if the covariance was shrunk.
        """
        import polars as pl

        require_fitted(self)
        count = self.n_components_
        columns = {
            "variate": self.get_feature_names_out().tolist(),
            "eigenvalue": self.eigenvalues_,
            "share": self.explained_variance_ratio_,
            "correlation": self.canonical_correlations_,
            "wilks_lambda": np.exp(_log_wilks(self.ratios_)[:count]),
            "p_value": self.p_values_[:count],
        }
        return pl.DataFrame(columns, nan_to_null=True)


def _log_wilks(ratios: Floats) -> Floats:
    return as_floats(-np.log1p(ratios)[::-1].cumsum()[::-1])


def _bartlett(ratios: Floats, shape: FullShape, weight: Floats) -> Floats:
    """The chance of so small a lambda from each variate on, if normal classes differ in none."""
    classes, before = np.count_nonzero(weight), np.arange(len(ratios))
    statistic = -(weight.sum() - 1 - (shape.rank + classes) / 2) * _log_wilks(ratios)
    freedom = np.maximum(shape.rank - before, 0) * np.maximum(classes - 1 - before, 0)
    return np.where(shape.is_textbook & (freedom > 0), chdtrc(freedom, statistic), np.nan)


class FoleySammon(_Discriminants):
    """Orthonormal vectors, each with the best Fisher ratio at right angles to those before it.

    There can be more of them than K - 1, so two classes get a plane to be seen in. The first is
    Fisher's direction. Right angles are in the columns' own units, so the others depend on those.

    Parameters
    ----------
    n_components : int
        Those beyond the number of directions in which the rows vary are zero.
    shrinkage : "auto" or float from 0 to 1
        Of the pooled covariance, as for `minrisk.densities.Gaussian`.

    Attributes
    ----------
    components_ : (k, d) array
    ratios_ : (k,) array
        Fisher's ratio along each; it never rises.
    means_, centroids_ : (K, d) and (K, k) arrays
        The class means, and their coordinates.

    Examples
    --------
    >>> X = [[-2, 0], [2, 0], [0, -1], [0, 1], [14, 3], [18, 3], [16, 2], [16, 4]]
    >>> FoleySammon(2).fit(X, [0, 0, 0, 0, 1, 1, 1, 1]).components_
    array([[ 0.8,  0.6],
           [ 0.6, -0.8]])
    """

    _stored = (*_Discriminants._stored, "ratios_")

    def __init__(self, n_components: int = 2, *, shrinkage: float | str | None = "auto") -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    def _directions(self, between: Floats, shape: FullShape, moments: Moments) -> Floats:
        count = check_components(self.n_components, self.n_features_in_, "the number of columns")
        vectors, self.ratios_ = np.zeros((count, self.n_features_in_)), np.zeros(count)
        whitening = shape.whitening(0)
        for j in range(min(count, shape.rank)):
            ratios, (vector,) = fisher_axes(between, whitening, 1)
            vector -= vectors[:j] @ vector @ vectors[:j]  # only what rounding left
            vectors[j], self.ratios_[j] = vector / np.linalg.norm(vector), ratios[0]
            whitening = _at_right_angles(whitening, vectors[j])
        return vectors


def _at_right_angles(whitening: Floats, vector: Floats) -> Floats:
    """A whitening of the directions orthogonal to the vector, which has one row fewer.

    A reflection mixes the rows so that only the first has any part along the vector.
    """
    mirror = whitening @ vector
    mirror[0] += np.copysign(np.linalg.norm(mirror), mirror[0])
    return as_floats(
        whitening[1:] - np.outer(mirror[1:], 2 * mirror @ whitening / (mirror @ mirror))
    )
