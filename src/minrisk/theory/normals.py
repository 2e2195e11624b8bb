"""The normal classes of a model, over the directions in which they vary."""

from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_triangular

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Floats, as_floats
from minrisk.core.errors import InputError
from minrisk.densities.gaussian import Gaussian
from minrisk.geometry.shapes import DiagonalShape, FullShape
from minrisk.theory.model import require_model

Normals: TypeAlias = DiagonalShape | FullShape
SAME = 1e-12  # variances whose ratio is this close to 1 differ by rounding alone


def normals_of(classifier: BayesClassifier) -> Normals | None:
    """The means and covariances of a model, or None if its classes are not normal."""
    shape = classifier.density_.shape_ if isinstance(classifier.density_, Gaussian) else None
    return shape if isinstance(shape, DiagonalShape | FullShape) else None


def require_normals(classifier: BayesClassifier, what: str) -> Normals:
    require_model(classifier)
    if (shape := normals_of(classifier)) is None:
        name = type(classifier.density_).__name__
        raise InputError(f"{what} needs Gaussian classes, but this model's density is {name}.")
    return shape


def variances(shape: DiagonalShape, k: int) -> Floats:
    return as_floats(shape.variances[k % len(shape.variances)])


def deviations_along(shape: Normals, weights: Floats) -> Floats:
    """The standard deviation of weights . x in each class, (K,)."""
    classes = range(len(shape.means))
    if isinstance(shape, DiagonalShape):
        return as_floats(np.sqrt([weights**2 @ variances(shape, k) for k in classes]))
    return as_floats([np.linalg.norm(weights @ shape._colouring(k)) for k in classes])


def diagonalise(shape: Normals, i: int, j: int) -> tuple[Floats, Floats]:
    """Class j's mean and variances (r,) on axes where class i is N(0, I) and j is uncorrelated."""
    gap = shape.means[j] - shape.means[i]
    if isinstance(shape, DiagonalShape):
        varies = variances(shape, i) > 0
        unit = variances(shape, i)[varies]
        return gap[varies] / np.sqrt(unit), variances(shape, j)[varies] / unit
    gap = shape.whitening(i) @ gap
    if shape.is_shared or not shape.rank:
        return gap, np.ones(shape.rank)
    root = solve_triangular(shape.factors[j], np.eye(shape.rank), lower=True)
    axes, deviations, _ = np.linalg.svd(shape.factors[i] @ root)
    return gap @ axes, as_floats(deviations**2)


def share_covariance(shape: Normals, i: int, j: int) -> bool:
    return shape.is_shared or bool((np.abs(diagonalise(shape, i, j)[1] - 1) < SAME).all())
