"""How much room a normal class takes."""

import math
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Data
from minrisk.core.errors import InputError
from minrisk.densities.gaussian import Gaussian
from minrisk.geometry.shapes import DiagonalShape
from minrisk.theory.model import place_of
from minrisk.theory.normals import require_normals, variances


def ellipsoid_volume(
    source: Data, radius: float = 1.0, *, label: Any = None, log: bool = False
) -> float:
    """The volume within a Mahalanobis distance of a mean: V_d sqrt(det covariance) radius^d.

    V_d is the volume of the unit ball. With constant or redundant columns the ellipsoid is flat,
    and d counts the directions that it spans.

    Parameters
    ----------
    source : (d, d) covariance, or a BayesClassifier with a `Gaussian` density
    radius : float
        The Mahalanobis distance, not its square.
    label : optional
        The class of a model, needed unless all have one covariance.
    log : bool
        Return the logarithm, which stays in range however many columns there are.

    Examples
    --------
    >>> round(ellipsoid_volume([[4, 0], [0, 9]]) / math.pi, 6)
    6.0
    """
    if not isinstance(radius, Real) or not 0 < radius < math.inf:
        raise InputError(f"radius must be a number above 0, not {radius!r}.")
    if not isinstance(source, BaseEstimator):
        covariance = np.atleast_2d(source)
        if covariance.dtype.kind not in "fiu":
            raise InputError("An ellipsoid needs a covariance matrix of numbers, or a model.")
        source = BayesClassifier.known(Gaussian.known(np.zeros((1, len(covariance))), covariance))
    shape = require_normals(source, "An ellipsoid")
    if label is None and not shape.is_shared:
        raise InputError("Each class has its own covariance. Name one, as label=...")
    k, d = 0 if label is None else place_of(source, label), shape.rank
    if isinstance(shape, DiagonalShape):
        widths = np.sqrt(variances(shape, k)[variances(shape, k) > 0])
    else:
        widths = np.abs(np.linalg.qr(shape._colouring(k), mode="r").diagonal())
    ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    logarithm = ball + np.log(widths).sum() + d * math.log(radius)
    with np.errstate(over="ignore"):
        return float(logarithm if log else np.exp(logarithm))
