"""The multivariate normal density of each class."""

from typing import Self

import numpy as np

from minrisk.core.arrays import Data, Floats
from minrisk.core.errors import InputError
from minrisk.densities.normal import NormalFamily, given, marginalise, normal_log_density
from minrisk.geometry.covariance import Recipe
from minrisk.geometry.priors import PartlyKnown, known_shape


class Gaussian(NormalFamily):
    """A normal density for each class.

    Constant and redundant columns are ignored. Missing cells (NaN) are inferred by EM when
    fitting, and marginalised out of a density. A stray row that is 100,000 times too far out in
    several columns would leave a full covariance no digits for the others, so it is left out.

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
    min_correlation : float from 0 to 1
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

    def __init__(
        self,
        covariance_type: str = "full",
        *,
        pooling: float = 0.0,
        unbiased: bool = False,
        shrinkage: float | str | None = "auto",
        target: Data = None,
        min_correlation: float = 0.0,
        means: Data = None,
        covariances: Data = None,
    ) -> None:
        self.covariance_type = covariance_type
        self.pooling = pooling
        self.unbiased = unbiased
        self.shrinkage = shrinkage
        self.target = target
        self.min_correlation = min_correlation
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
        recipe, count = density._recipe, len(centres)
        if not isinstance(recipe, PartlyKnown) or recipe.covariances is None:
            raise InputError("A known model needs covariances.")
        density.shape_, density.class_weights_ = (
            known_shape(centres, recipe.covariances),
            np.ones(count),
        )
        return density

    @property
    def _recipe(self) -> Recipe:
        classes, d = len(self.classes_), self.n_features_in_
        means = given(self, "means", (classes, d))
        covariances = given(self, "covariances", (classes, d, d), (1, d, d))
        unbiased = self.unbiased and means is None  # no freedom is spent on a known mean
        options = (
            self.pooling,
            unbiased,
            self.shrinkage,
            given(self, "target", (d, d)),
            self.min_correlation,
        )
        if means is None and covariances is None:
            return Recipe(self.covariance_type, *options)
        return PartlyKnown(self.covariance_type, *options, means, covariances)

    def _log_density(self, block: Floats) -> Floats:
        out = normal_log_density(self.shape_, block)
        return self._without_unseen(out) if self.means is None else out

    def _evidence(self, block: Floats) -> Floats:
        if not self.shape_.is_linear:
            return self._log_density(block)
        out = np.empty((len(block), len(self.classes_)))
        if not self.shape_.hyperplanes.fill(block, out):
            marginalise(self.shape_, block, out)
        return self._without_unseen(out) if self.means is None else out

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        return self.shape_.draw(count, k, random)
