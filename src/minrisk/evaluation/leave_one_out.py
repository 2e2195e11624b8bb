"""Gaussian log densities of each row under the model of all the others, in closed form.

Without a row that is v from the mean of its class of n, the scatter S loses c v v', where
c = n / (n - 1), and the row is c v from the new mean. Its leverage is h = c v' S^-1 v. The
formulas divide by 1 - h, so a row whose leverage is near 1 is left for a refit.
"""

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.inputs import Sample
from minrisk.densities.gaussian import Gaussian
from minrisk.geometry.shapes import DiagonalShape, FullShape

_LEAST_REST = 1e-4  # of 1 - h: rounding errors grow by its inverse


def left_out_densities(density: Gaussian, sample: Sample) -> tuple[Floats, Flags]:
    """Log densities (n, K), up to a term in each row, and which rows they are right for.

    The density is the textbook estimate from all of these complete, unweighted rows.
    """
    shape, counts = density.shape_, density.class_weights_
    freedoms = counts - density.unbiased
    freedoms = np.full(len(counts), freedoms.sum()) if shape.is_shared else freedoms
    evidence, rests = np.empty((len(sample.X), len(counts))), np.empty(len(sample.X))
    between = density._distances(shape.means)

    def work(block: Floats, codes: Integers, out: Floats, rest: Floats) -> None:
        own, freedom = (np.arange(len(block)), codes), freedoms[codes, None]
        c, distances = 1 + 1 / (counts[codes, None] - 1), density._distances(block)
        # The leverage has one column for each part of the covariance that is estimated apart.
        if density.covariance_type == "diag":
            assert isinstance(shape, DiagonalShape)
            h = c * (block - shape.means[codes]) ** 2 * shape.precisions[codes] / freedom
        else:
            h = c * distances[own][:, None] / freedom
        r = shape.rank
        if density.covariance_type == "spherical":
            h /= max(r, 1)
        rest[:], shrink = 1 - h.max(axis=1), (freedom - 1) / freedom
        if not shape.is_shared:
            repeats = r if density.covariance_type == "spherical" else 1
            change = (np.log(1 - h) + (freedom - 1) * c * h / (1 - h)).sum(axis=1) * repeats
            out[:] = -0.5 * distances - shape.log_volumes
            out[own] = -0.5 * (change - r * np.log(shrink[:, 0])) - shape.log_volumes[codes]
            return
        if isinstance(shape, FullShape):
            # u' Sigma^-1 v, with u from any mean and v from the row's own, by the cosine rule.
            products = (distances + distances[own][:, None] - between[codes]) / 2
            distances += c / (freedom * (1 - h)) * products**2
        elif density.covariance_type == "spherical":
            distances /= 1 - h
        else:
            assert isinstance(shape, DiagonalShape)
            precisions = shape.precisions[0] / (1 - h)
            distances = as_floats([((block - m) ** 2 * precisions).sum(1) for m in shape.means]).T
        distances[own] *= c[:, 0] ** 2
        out[:] = -0.5 * distances * shrink

    quietly = np.errstate(divide="ignore", invalid="ignore")(work)
    size = block_size(4 * (sample.X.shape[1] + len(counts)))
    fill_blocks(quietly, sample.X, sample.codes, evidence, rests, size=size)
    return evidence, (rests > _LEAST_REST) & ((counts > 1) & (freedoms > 1))[sample.codes]
