"""The principal axes of standardised rows, in which least squares is a division."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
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
    def of(cls, sample: Sample, moments: Moments) -> Self:
        """From the rows' moments by class, or from the rows if those have only diagonals."""
        total = moments.total
        unit = standardising_factors(total)
        if total.is_diagonal:
            rows = (sample.X - total.mean) * unit * np.sqrt(sample.row_weights)[:, None]
            scatters, vectors = np.linalg.eigh(rows @ rows.T)
            vectors = rows.T @ (vectors * reciprocal(np.sqrt(np.maximum(scatters, 0))))
        else:
            scatters, vectors = np.linalg.eigh(total.scatter[0] * unit * unit[:, None])
        kept = scatters > 1e-14 * len(unit) * max(scatters[-1], 0)
        weights = as_floats(vectors[:, kept].T * unit)
        return cls(Affine(total.mean[0], weights, np.zeros(len(weights))), scatters[kept])

    def planes(self, weights: Floats, offset: Floats) -> Affine:
        """Weights (K, r) on these coordinates, as discriminants in the columns' units."""
        return Affine(self.axes.centre, weights @ self.axes.weights, as_floats(offset))
