"""The principal axes of rows. On those of standardised rows, least squares is a division."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.blocks import algebra_of_order
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows
from minrisk.geometry.affine import Affine
from minrisk.geometry.subspace import reciprocal, standardising_factors


@dataclass(frozen=True, eq=False)
class Spectrum:
    """`axes` takes rows to uncorrelated coordinates, whose scatters are `scatters`, (r,).

    Directions in which the rows do not vary are left out, as by a pseudoinverse.
    """

    axes: Affine
    scatters: Floats

    @classmethod
    def of(cls, sample: Rows, moments: Moments) -> Self:
        """From the rows' moments by class, or from the rows if those have only diagonals."""
        total = moments.total
        unit = standardising_factors(total)
        rows = sample.whole() if total.is_diagonal else None
        scatters, axes = _eigenpairs(total, rows, unit, len(unit))
        return cls(Affine(total.mean[0], as_floats(axes * unit), np.zeros(len(axes))), scatters)

    def planes(self, weights: Floats, offset: Floats) -> Affine:
        """Weights (K, r) on these coordinates, as discriminants in the columns' units."""
        return Affine(self.axes.centre, weights @ self.axes.weights, as_floats(offset))


def principal_axes(
    total: Moments, sample: Sample | None, unit: Floats, most: int
) -> tuple[Floats, Floats]:
    """The greatest scatters (r,) of the columns times `unit`, and their orthonormal axes (r, d).

    There are `most` of them, or as many as the rows span. `total` is one group; if it has only
    diagonals, the rows are needed too.
    """
    scatters, axes = _eigenpairs(total, sample, unit, most)
    standard = standardising_factors(total)
    deviations = unit * reciprocal(standard)
    sizes = deviations[deviations > 0]
    if not len(sizes) or sizes.max() < 100 * sizes.min():
        return scatters, axes
    expected = min(most, len(sizes), most if sample is None else sample.count - 1)
    if len(scatters) >= expected and scatters[-1] > 1e-8 * scatters[0]:
        return scatters, axes
    # Eigenvalues are exact only beside the greatest, which drowns the columns of small units.
    # Standardised rows have no such columns, and a square root of the scatter has half the range.
    scatters, axes = _eigenpairs(total, sample, standard, len(unit))
    order = np.argsort(-deviations)
    root = np.sqrt(scatters)[:, None] * axes * deviations
    vectors, roots, _ = np.linalg.svd(root.T[order], full_matrices=False)
    return roots[:most] ** 2, vectors.T[:most, np.argsort(order)]


def fisher_axes(between: Floats, whitening: Floats, most: int) -> tuple[Floats, Floats]:
    """All the stationary values of |between w|^2 / w'C w, greatest first, and up to `most` w.

    `whitening` (r, d) makes C the identity, so that these are principal axes. Each w'C w is 1.
    """
    _, roots, axes = np.linalg.svd(between @ whitening.T, full_matrices=False)
    return roots**2, axes[:most] @ whitening


def _eigenpairs(
    total: Moments, sample: Sample | None, unit: Floats, most: int
) -> tuple[Floats, Floats]:
    if total.is_diagonal:
        assert sample is not None
        rows = sample.X - total.mean
        rows *= unit
        if sample.weights is not None:
            rows *= np.sqrt(sample.weights)[:, None]
        products = rows @ rows.T
    else:
        products = total.scatter[0] * unit * unit[:, None]
    order = len(products)
    with algebra_of_order(order):
        if 8 * most < order:
            scatters, vectors = linalg.eigh(products, subset_by_index=(order - most, order - 1))
        else:
            scatters, vectors = np.linalg.eigh(products)
    kept = np.flatnonzero(scatters > 1e-14 * len(unit) * max(scatters[-1], 0))[::-1][:most]
    scatters, axes = scatters[kept], vectors.T[kept]
    return scatters, axes / np.sqrt(scatters)[:, None] @ rows if total.is_diagonal else axes
