"""The predictive density of normal classes whose parameters have a prior."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import InputError
from minrisk.core.inputs import copies_per_weight, incomplete_rows
from minrisk.densities.normal import NormalFamily, given, normal_log_density
from minrisk.geometry.priors import NormalPrior, NormalWishartPrior


class BayesianGaussian(NormalFamily):
    """p(x | rows), with the parameters of each class's Gaussian integrated out.

    With a known `covariance` only the mean is uncertain, and the result is a Gaussian. Otherwise
    the prior is normal-inverse-Wishart, and the result is Student's density. The default prior is
    flat for the mean, and expects the pooled covariance with the weight of d rows. It needs no
    units, and works with fewer rows than columns.

    Parameters
    ----------
    covariance : (d, d) or (K, d, d) array, optional
    mean_prior : (d,) or (K, d) array, optional
        By default the mean of all rows.
    mean_covariance_prior : (d, d) or (K, d, d) array, optional
        With a known covariance, that of the mean's Gaussian prior. By default it is flat.
    mean_precision_prior : float, optional
        Otherwise, how many rows the prior mean is worth: 1 if it is given, and 0 if not.
    covariance_prior : (d, d) or (K, d, d) array, optional
        The scale matrix of the inverse Wishart prior.
    degrees_of_freedom_prior : float, optional
        Its degrees of freedom: 2d + 1, or d + 2 if the scale is given.

    Attributes
    ----------
    means_, mean_covariances_ : (K, d) and (K, d, d) arrays
        The posterior of each mean.
    covariances_ : (K, d, d) array
        Of the predictive Gaussian, or the scale matrix of the Student density.
    degrees_of_freedom_ : (K,) array
        Of the Student density; infinite if the covariance is known.

    Examples
    --------
    >>> density = BayesianGaussian(covariance=1.0, mean_prior=0.0, mean_covariance_prior=1.0)
    >>> density.fit([[2.0], [4.0], [6.0]]).means_, density.mean_covariances_
    (array([[3.]]), array([[[0.25]]]))
    """

    def __init__(
        self,
        covariance: Data = None,
        *,
        mean_prior: Data = None,
        mean_covariance_prior: Data = None,
        mean_precision_prior: float | None = None,
        covariance_prior: Data = None,
        degrees_of_freedom_prior: float | None = None,
    ) -> None:
        self.covariance = covariance
        self.mean_prior = mean_prior
        self.mean_covariance_prior = mean_covariance_prior
        self.mean_precision_prior = mean_precision_prior
        self.covariance_prior = covariance_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior

    @property
    def _recipe(self) -> NormalPrior | NormalWishartPrior:
        classes, d = len(self.classes_), self.n_features_in_
        mean = given(self, "mean_prior", (1, d), (classes, d))
        matrices = [(1, d, d), (classes, d, d)]
        wishart = self.mean_precision_prior, self.covariance_prior, self.degrees_of_freedom_prior
        if (known := given(self, "covariance", *matrices)) is not None:
            spread = given(self, "mean_covariance_prior", *matrices)
            if any(part is not None for part in wishart) or (spread is None and mean is not None):
                raise InputError(
                    "With a known covariance, the prior is mean_covariance_prior and mean_prior."
                )
            known = np.broadcast_to(known, (classes, d, d))
            return NormalPrior(covariances=known, mean=mean, spread=spread)
        if self.mean_covariance_prior is not None:
            raise InputError("mean_covariance_prior needs a known covariance.")
        precision = float(mean is not None) if wishart[0] is None else wishart[0]
        if not 0 <= precision < np.inf:
            raise InputError(f"mean_precision_prior must be 0 or more, not {precision!r}.")
        scale = given(self, "covariance_prior", *matrices)
        return NormalWishartPrior(mean=mean, precision=precision, scale=scale, freedom=wishart[2])

    @property
    def _rows(self) -> Floats:
        return self.class_weights_ * copies_per_weight(self.class_weights_, self.n_samples_seen_)

    @property
    def degrees_of_freedom_(self) -> Floats:
        if isinstance(recipe := self._recipe, NormalPrior):
            return np.full(len(self.classes_), np.inf)
        return recipe.prior_freedom(self.shape_.rank) + self._rows - self.shape_.rank + 1

    @property
    def mean_covariances_(self) -> Floats:
        if isinstance(recipe := self._recipe, NormalPrior):
            return self.covariances_ - recipe.covariances
        freedom = self.degrees_of_freedom_
        inflation = np.where(freedom > 2, freedom / np.maximum(freedom - 2, 1e-300), np.inf)
        return as_floats(
            self.covariances_ * (inflation / (recipe.precision + self._rows + 1))[:, None, None]
        )

    def _log_density(self, block: Floats) -> Floats:
        freedom, shape = self.degrees_of_freedom_, self.shape_
        if self.covariance is not None:
            out = normal_log_density(self.shape_, block)
            return out if self.mean_covariance_prior is not None else self._without_unseen(out)
        distances = np.empty((len(block), len(freedom)))
        volumes: Any = shape.log_volumes
        r: Any = shape.rank
        if not shape.forms(block, 1.0, np.zeros(len(freedom)), distances):
            gaps, volumes = incomplete_rows(block), np.tile(volumes, (len(block), 1))
            distances[gaps], volumes[gaps] = shape.marginals(block[gaps])
            is_present = ~np.isnan(block[:, shape.varies])
            r = r * is_present.sum(axis=1, keepdims=True) / max(1, is_present.shape[1])
        constant = gammaln((freedom + r) / 2) - gammaln(freedom / 2) - r / 2 * np.log(freedom / 2)
        out = constant - volumes - (freedom + r) / 2 * np.log1p(distances / freedom)
        return out if self.mean_prior is not None else self._without_unseen(out)

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        rows = self.shape_.draw(count, k, random)
        mean = self.means_[k]
        freedom = self.degrees_of_freedom_[k]
        if np.isinf(freedom):
            return rows
        return as_floats(
            mean + (rows - mean) / np.sqrt(random.chisquare(freedom, (count, 1)) / freedom)
        )
