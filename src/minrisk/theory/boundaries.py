"""The surface between two normal classes.

A surface is written about a centre near the data, since its constant term about a distant origin
would cancel to nothing.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Data, Floats, as_floats, log
from minrisk.core.errors import InputError, listed
from minrisk.core.inputs import as_matrix
from minrisk.decision.policy import Loss
from minrisk.theory.discriminants import likelihood_ratio_threshold
from minrisk.theory.model import place_of
from minrisk.theory.normals import require_normals, share_covariance


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """The zeros of g(x) = weights . (x - centre) + offset. Calling it on rows (n, d) gives g.

    Parameters
    ----------
    weights : (d,) array
    offset : float
    centre : (d,) array, optional
        By default, the origin.

    Examples
    --------
    >>> Hyperplane([3, 4], -5)([[0, 0], [3, 4]])
    array([-5., 20.])
    """

    weights: Data
    offset: float = 0.0
    centre: Data = 0.0

    def __call__(self, X: Data) -> Floats:
        weights = as_floats(self.weights)
        return as_floats(_about(self.centre, X, len(weights)) @ weights + self.offset)

    @property
    def intercept(self) -> float:
        """The value of g at the origin."""
        return float(self(np.zeros((1, np.size(self.weights))))[0])


@dataclass(frozen=True, eq=False)
class Quadric:
    """The zeros of g(x) = u' quadratic u + weights . u + offset, where u = x - centre.

    Parameters
    ----------
    quadratic : (d, d) array
    weights : (d,) array
    offset : float
    centre : (d,) array, optional

    Examples
    --------
    >>> circle = Quadric(np.eye(2), [0, 0], -25)
    >>> circle([[0, 0], [3, 4]])
    array([-25.,   0.])
    """

    quadratic: Data
    weights: Data
    offset: float = 0.0
    centre: Data = 0.0

    def __call__(self, X: Data) -> Floats:
        u = _about(self.centre, X, len(self.weights))
        return as_floats(((u @ self.quadratic + self.weights) * u).sum(axis=1) + self.offset)


def _about(centre: Data, X: Data, d: int) -> Floats:
    rows = as_floats(as_matrix(X))
    if rows.shape[1] != d:
        raise InputError(f"X has {rows.shape[1]} columns, but the surface has {d}.")
    return rows - as_floats(centre)


def boundary(
    classifier: BayesClassifier, classes: tuple[Any, Any] | None = None, loss: Loss | None = None
) -> Hyperplane | Quadric:
    """The surface between two normal classes, positive on the side of the second.

    Parameters
    ----------
    classifier : BayesClassifier
        With a `Gaussian` density.
    classes : (first, second), optional
        Needed if there are more than two. The others are ignored, and may hide the surface.
    loss : {truth: {action: cost}}, optional
        For a model of two classes, with two actions.

    Returns
    -------
    Hyperplane or Quadric
        A hyperplane if the two share a covariance. Its value is the log likelihood ratio less
        the log of its threshold, which without a loss is the log odds.

    Examples
    --------
    >>> import minrisk as mr
    >>> density = mr.densities.Gaussian.known([[0, 0], [2, 0]], np.eye(2))
    >>> plane = boundary(mr.BayesClassifier.known(density))
    >>> plane.weights, plane.intercept
    (array([2., 0.]), -2.0)
    """
    shape = require_normals(classifier, "A boundary")
    labels = classifier.classes_ if classes is None else classes
    pair = [place_of(classifier, label) for label in labels] if np.ndim(labels) else []
    if len(pair) != 2 or pair[0] == pair[1]:
        known = listed(classifier.classes_)
        raise InputError(f"Name two classes, as classes=(first, second). The classes are {known}.")
    i, j = pair
    if not classifier.priors_[pair].all():
        raise InputError("A class with a prior of 0 is never chosen, so it has no boundary.")
    if loss is None:
        level = log(classifier.priors_[i] / classifier.priors_[j])
    else:
        level = (j - i) * log(likelihood_ratio_threshold(classifier, loss))

    centre = shape.means[pair].mean(axis=0)
    first, second = shape.means[pair] - centre
    pull_i, pull_j = shape.solve(first, i), shape.solve(second, j)
    volumes = shape.log_volumes[i] - shape.log_volumes[j]
    offset = float(0.5 * (first @ pull_i - second @ pull_j) + volumes - level)
    if share_covariance(shape, i, j):
        return Hyperplane(pull_j - pull_i, offset, centre)
    identity = np.eye(len(centre))
    quadratic = 0.5 * (shape.solve(identity, i) - shape.solve(identity, j))
    return Quadric(quadratic, pull_j - pull_i, offset, centre)


def hyperplane_of(rule: Any) -> Hyperplane | None:
    """The hyperplane of a two-class rule that has `coef_` and `intercept_`."""
    weights, intercept = getattr(rule, "coef_", None), getattr(rule, "intercept_", None)
    if weights is None or intercept is None or np.size(intercept) != 1:
        return None
    if np.shape(weights)[:-1] not in ((), (1,)) or not np.ndim(weights):
        return None
    return Hyperplane(as_floats(weights).ravel(), as_floats(intercept).item())


def signed_distance(plane: Any, X: Data) -> Floats:
    """The distance g(x) / |weights| of each row from a hyperplane, in the columns' own units.

    Parameters
    ----------
    plane : Hyperplane, or a fitted two-class rule with `coef_` and `intercept_`
    X : (n, d) array

    Returns
    -------
    (n,) array
        Positive on the side to which the weights point, that of the second class.

    Examples
    --------
    >>> signed_distance(Hyperplane([3, 4], -5), [[0, 0], [3, 4]])
    array([-1.,  4.])
    """
    surface = plane if isinstance(plane, Hyperplane) else hyperplane_of(plane)
    if surface is None:
        raise InputError(
            f"This {type(plane).__name__} is not one hyperplane. Give a Hyperplane, or a fitted "
            "two-class rule with coef_ and intercept_."
        )
    if not (length := np.linalg.norm(surface.weights)):
        raise InputError("All weights are zero, so there is no hyperplane to measure from.")
    return surface(X) / length
