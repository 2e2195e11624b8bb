"""The Bayes rules for normal classes, by their usual names."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from minrisk.classifiers.base import contrast
from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Data, Floats, Labels
from minrisk.core.inputs import check_rows, require_fitted
from minrisk.core.lazy import lazily
from minrisk.decision.bayes import Priors, keys_by_class
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.unlabelled import learn_unlabelled


class Discriminants(NamedTuple):
    """log P(k) p(x | k) = x' W[k] x + w[k] . x + w0[k], in the columns' own units."""

    W: Floats
    w: Floats
    w0: Floats


class GaussianClassifier(BayesClassifier):
    """What a Bayes rule can tell about itself when its classes are normal."""

    density_: Gaussian

    @property
    def means_(self) -> Floats:
        """The mean of each class, (K, d)."""
        return self.density_.means_

    def fit_unlabelled(self, X: Data) -> Self:
        """Update a fitted rule with rows (n, d) that have no labels, by EM."""
        rows = check_rows(self, X)
        learn_unlabelled(self.density_, rows, None if self.priors is None else self.priors_)
        return self._adopt(self.density_)

    @lazily
    def mahalanobis(self, X: Data) -> Floats:
        """The squared Mahalanobis distance to each class's mean, (n, K)."""
        rows = check_rows(self, X)
        return self.density_._fill(self.density_._distances, rows)

    def discriminants(self) -> Discriminants:
        """The coefficients W (K, d, d), w (K, d) and w0 (K,) of each class's discriminant."""
        require_fitted(self)
        shape, identity = self.density_.shape_, np.eye(self.n_features_in_)
        precisions = np.array([shape.solve(identity, k) for k in range(len(self.classes_))])
        w = np.einsum("kij,kj->ki", precisions, shape.means)
        w0 = self._log_priors - shape.log_volumes - 0.5 * (w * shape.means).sum(axis=1)
        return Discriminants(-0.5 * precisions, w, w0)


class _SharedCovariance(GaussianClassifier):
    """With one covariance for all classes the quadratic term cancels, and the rule is linear."""

    @property
    def coef_(self) -> Floats:
        """Weights (K, d); with two classes (1, d), for the log odds of the second."""
        return contrast(self.density_.shape_.hyperplanes.weights)

    @property
    def intercept_(self) -> Floats:
        """Constants (K,), or (1,) with two classes."""
        return contrast(self.density_.shape_.hyperplanes.at_origin + self._log_priors)

    @property
    def covariance_(self) -> Floats:
        """The covariance that the classes share, (d, d)."""
        return self.density_.shape_.covariance(0)


class LinearDiscriminant(_SharedCovariance):
    """The Bayes rule for normal classes that share a covariance.

    Parameters
    ----------
    shrinkage, unbiased, target, min_correlation
        As for `minrisk.densities.Gaussian`.
    priors : {label: p}, "equal" or None

    Examples
    --------
    >>> rule = LinearDiscriminant().fit([[0], [2], [4], [6]], ["a", "a", "b", "b"])
    >>> rule.coef_, rule.intercept_
    (array([[4.]]), array([-12.]))
    """

    def __init__(
        self,
        shrinkage: float | str | None = "auto",
        unbiased: bool = False,
        priors: Priors = None,
        *,
        target: Data = None,
        min_correlation: float = 0.0,
    ) -> None:
        self.shrinkage = shrinkage
        self.unbiased = unbiased
        self.priors = priors
        self.target = target
        self.min_correlation = min_correlation

    def _new_density(self, classes: Labels) -> Gaussian:
        return Gaussian(pooling=1.0, **self._density_options())


class QuadraticDiscriminant(GaussianClassifier):
    """The Bayes rule for normal classes, each with its own covariance.

    Parameters
    ----------
    shrinkage, pooling, unbiased, target, min_correlation
        As for `minrisk.densities.Gaussian`.
    priors : {label: p}, "equal" or None

    Examples
    --------
    >>> rule = QuadraticDiscriminant().fit([[-1], [1], [-9], [9]], ["a", "a", "b", "b"])
    >>> rule.predict([[-5], [0], [5]]).tolist()
    ['b', 'a', 'b']
    """

    def __init__(
        self,
        shrinkage: float | str | None = "auto",
        pooling: float = 0.0,
        unbiased: bool = False,
        priors: Priors = None,
        *,
        target: Data = None,
        min_correlation: float = 0.0,
    ) -> None:
        self.shrinkage = shrinkage
        self.pooling = pooling
        self.unbiased = unbiased
        self.priors = priors
        self.target = target
        self.min_correlation = min_correlation

    def _new_density(self, classes: Labels) -> Gaussian:
        return Gaussian(**self._density_options())

    @property
    def covariance_(self) -> Floats:
        """The covariance of each class, (K, d, d)."""
        return self.density_.covariances_


class NaiveBayes(GaussianClassifier):
    """The Bayes rule for normal classes whose columns are independent.

    Parameters
    ----------
    pooling, unbiased
        As for `minrisk.densities.Gaussian`.
    priors : {label: p}, "equal" or None

    Examples
    --------
    >>> NaiveBayes().fit([[0, 0], [2, 4], [8, 0], [9, 6]], [0, 0, 1, 1]).var_
    array([[1.  , 4.  ],
           [0.25, 9.  ]])
    """

    def __init__(
        self, priors: Priors = None, *, pooling: float = 0.0, unbiased: bool = False
    ) -> None:
        self.priors = priors
        self.pooling = pooling
        self.unbiased = unbiased

    def _new_density(self, classes: Labels) -> Gaussian:
        return Gaussian("diag", **self._density_options())

    @property
    def var_(self) -> Floats:
        """The variance of each column in each class, (K, d)."""
        shape: Any = self.density_.shape_
        return np.broadcast_to(shape.variances, self.means_.shape).copy()


class MinimumDistance(_SharedCovariance):
    """Chooses the nearest class mean or template, in the columns' own units.

    It is the Bayes rule for equally likely classes with one spherical covariance, whose
    estimated size gives the posteriors.

    Parameters
    ----------
    priors : {label: p}, "equal" or None
    templates : {label: row} or (K, d) array, optional
        Ideal members of the classes, used in place of their means.

    Examples
    --------
    >>> rule = MinimumDistance(templates={"low": [0], "high": [10]})
    >>> rule.fit([[1], [2], [7]], ["low", "low", "high"]).predict([[4.9], [5.1]]).tolist()
    ['low', 'high']
    """

    def __init__(self, priors: Priors = "equal", *, templates: Data = None) -> None:
        self.priors = priors
        self.templates = templates

    def _new_density(self, classes: Labels) -> Gaussian:
        means = self.templates
        if isinstance(means, Mapping):
            means = [means[key] for key in keys_by_class(means, classes, "the templates")]
        return Gaussian("spherical", pooling=1.0, means=means)
