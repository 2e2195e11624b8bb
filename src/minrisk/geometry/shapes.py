"""K Gaussian ellipsoids, as their means and the factors of their covariances.

One covariance may stand for all K. Rows are float64 blocks; NaN marks a missing cell.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minrisk.core.arrays import Flags, Floats, as_floats
from minrisk.geometry.affine import Affine
from minrisk.geometry.subspace import Subspace, reciprocal
from minrisk.kernels.forms import as_strips, diagonal_forms, quadratic_forms
from minrisk.kernels.gaps import fill_gaps
from minrisk.kernels.products import as_panels

LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Shape(ABC):
    """`is_textbook` says that no covariance was shrunk, blended or otherwise changed."""

    means: Floats
    is_textbook: bool

    @cached_property
    def hyperplanes(self) -> Affine:
        """With one covariance for all: the log densities, less the term that they share."""
        centre = self.means.mean(axis=0)
        weights = self.solve(self.means - centre, 0)
        return Affine(centre, weights, -0.5 * (weights * (self.means - centre)).sum(axis=1))

    @cached_property
    def is_linear(self) -> bool:
        """Whether `hyperplanes` apply, and are exact to 1e-10: they cancel as distance squared."""
        return self.is_shared and bool(np.abs(self.hyperplanes.offset).max() < 1e6)

    @property
    @abstractmethod
    def is_shared(self) -> bool:
        """Whether all classes have one covariance."""

    @property
    @abstractmethod
    def varies(self) -> Flags:
        """Which columns take part, (d,)."""

    @property
    @abstractmethod
    def rank(self) -> int:
        """The number of directions that take part."""

    @property
    @abstractmethod
    def log_volumes(self) -> Floats:
        """log sqrt(det(2 pi covariance)) of each class, (K,)."""

    @abstractmethod
    def forms(self, block: Floats, scale: float, offset: Floats, out: Floats) -> bool:
        """Write scale * squared Mahalanobis distance + offset; False if a row may not be finite."""

    @abstractmethod
    def marginals(self, block: Floats) -> tuple[Floats, Floats]:
        """Squared distances and log volumes (n, K) over the cells that each row has."""

    @abstractmethod
    def solve(self, vectors: Floats, k: int) -> Floats:
        """Rows of `vectors` times the inverse covariance of class k."""

    @abstractmethod
    def covariance(self, k: int) -> Floats:
        """The covariance of class k, (d, d)."""

    @abstractmethod
    def draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        """Random rows of class k."""


@dataclass(frozen=True, eq=False)
class DiagonalShape(Shape):
    """Independent columns, with variances (K or 1, d). A column of variance 0 takes no part."""

    variances: Floats

    @property
    def is_shared(self) -> bool:
        return len(self.variances) == 1

    @property
    def varies(self) -> Flags:
        return np.asarray(self.variances[0] > 0)

    @property
    def rank(self) -> int:
        return int(self.varies.sum())

    @cached_property
    def precisions(self) -> Floats:
        return np.broadcast_to(reciprocal(self.variances), self.means.shape)

    @cached_property
    def _log_widths(self) -> Floats:
        return as_floats(
            -0.5 * np.log(np.where(self.precisions > 0, self.precisions / (2 * np.pi), 1))
        )

    @cached_property
    def _panels(self) -> tuple[Floats, Floats]:
        return as_panels(self.means), as_panels(self.precisions)

    @cached_property
    def log_volumes(self) -> Floats:
        return as_floats(self._log_widths.sum(axis=1))

    def forms(self, block: Floats, scale: float, offset: Floats, out: Floats) -> bool:
        return diagonal_forms(block, *self._panels, scale, offset, out)

    def marginals(self, block: Floats) -> tuple[Floats, Floats]:
        gaps, distances = np.isnan(block), np.empty((len(block), len(self.means)))
        for k, mean in enumerate(self.means):
            deviations = np.where(gaps, 0, block - mean)
            distances[:, k] = np.einsum("ij,ij,j->i", deviations, deviations, self.precisions[k])
        return distances, np.einsum("ij,kj->ik", 1.0 - gaps, self._log_widths)

    def solve(self, vectors: Floats, k: int) -> Floats:
        return as_floats(vectors * self.precisions[k])

    def covariance(self, k: int) -> Floats:
        return np.diag(self.variances[k % len(self.variances)])

    def draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        deviations = np.sqrt(self.variances[k % len(self.variances)])
        return as_floats(random.normal(self.means[k], deviations, (count, len(deviations))))


@dataclass(frozen=True, eq=False)
class FullShape(Shape):
    """Correlated columns: `factors` (K or 1, r, r) are the inverses of Cholesky factors.

    With a subspace they act on its coordinates, and what lies outside is ignored. To infer a
    missing cell, the directions outside are given the standardised variance `outside`.
    """

    factors: Floats
    subspace: Subspace | None = None
    outside: float = 1e-8

    @property
    def is_shared(self) -> bool:
        return len(self.factors) == 1

    @property
    def varies(self) -> Flags:
        return np.ones(self.rank, bool) if self.subspace is None else self.subspace.scale > 0

    @property
    def rank(self) -> int:
        return int(self.factors.shape[1])

    def _project(self, block: Floats) -> Floats:
        return block if self.subspace is None else self.subspace.project(block)

    @cached_property
    def _operands(self) -> tuple[Floats, Floats]:
        return self._project(self.means), as_strips(self.factors)

    @cached_property
    def log_volumes(self) -> Floats:
        logs = (LOG_ROOT_2PI - np.log(self.factors.diagonal(axis1=1, axis2=2))).sum(axis=1)
        if self.subspace is not None:
            logs += np.log(self.subspace.scale[self.subspace.scale > 0]).sum()
        return as_floats(logs + np.zeros(len(self.means)))

    def forms(self, block: Floats, scale: float, offset: Floats, out: Floats) -> bool:
        finite = quadratic_forms(self._project(block), *self._operands, scale, offset, out)
        return finite and self.rank > 0

    def whitening(self, k: int) -> Floats:
        """The matrix (r, d) that takes class k's deviations to unit covariance."""
        factor: Floats = self.factors[k % len(self.factors)]
        return factor if self.subspace is None else factor @ self.subspace.project.weights

    def _colouring(self, k: int) -> Floats:
        root = as_floats(np.linalg.inv(self.factors[k % len(self.factors)]))
        space = self.subspace
        return root if space is None else space.scale[:, None] * space.basis @ root

    def solve(self, vectors: Floats, k: int) -> Floats:
        factor: Floats = self.factors[k % len(self.factors)]
        if self.subspace is None:
            return vectors @ factor.T @ factor
        weights = self.subspace.project.weights
        return vectors @ weights.T @ factor.T @ factor @ weights

    def covariance(self, k: int) -> Floats:
        root = self._colouring(k)
        return root @ root.T

    def draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        root = self._colouring(k)
        return as_floats(self.means[k] + random.normal(size=(count, root.shape[1])) @ root.T)

    def marginals(self, block: Floats) -> tuple[Floats, Floats]:
        # p(cells present) = p(row with its gaps at their mode) / p(that mode | cells present)
        means, strips = self._operands
        distances, volumes, beyond = np.zeros((3, len(means), len(block)))
        for k in range(len(means)):
            filled, log_spread = self.complete(block, k)
            factor, out = strips[k % len(strips)][None], distances[k][:, None]
            quadratic_forms(self._project(filled), means[k][None], factor, 1.0, np.zeros(1), out)
            volumes[k] = self.log_volumes[k] - log_spread
            if self.subspace is not None and self.rank < np.count_nonzero(self.varies):
                beyond[k] = (self.subspace.outside(filled - self.means[k]) ** 2).sum(axis=1)
        return (distances + (beyond - beyond.min(axis=0)) / self.outside).T, volumes.T

    def complete(self, block: Floats, k: int) -> tuple[Floats, Floats]:
        """Rows with each gap at its conditional mean in class k, and the gaps' log volume."""
        space, log_spread = self.subspace, np.empty(len(block))
        filled = block.copy() if space is None else np.where(space.scale > 0, block, space.centre)
        counts = np.isnan(filled).sum(axis=1)
        if space is not None and len(space.basis) > 2 * space.basis.shape[1] + 64:
            log_spread[:] = [self._complete_wide(row, k, space) for row in filled]
        else:
            precision = self.precision(k)
            fill_gaps(filled, self.means[k], precision, log_spread, np.empty(0), np.empty((0, 0)))
        return filled, log_spread + counts * LOG_ROOT_2PI

    def precision(self, k: int) -> Floats:
        """The inverse covariance (d, d) of class k that infers its missing cells."""
        return self._precisions[k % len(self.factors)]

    @cached_property
    def _precisions(self) -> list[Floats]:
        identity = np.eye(self.means.shape[1])
        beyond = 0 * identity if self.subspace is None else self.subspace.outside(identity)
        shared = beyond @ beyond.T / self.outside
        return [self.solve(identity, k) + shared for k in range(len(self.factors))]

    def _complete_wide(self, row: Floats, k: int, space: Subspace) -> float:
        """The same in r dimensions: standardised, the precision is (I + B M B') / outside."""
        gaps, factor = np.isnan(row), self.factors[k % len(self.factors)]
        identity, missing = np.eye(len(factor)), space.basis[gaps]
        M = self.outside * factor.T @ factor - identity
        system = identity + M @ (missing.T @ missing)
        present = space.project.weights @ np.where(gaps, 0, row - self.means[k])
        pull = missing @ np.linalg.solve(system, M @ present)
        row[gaps] = self.means[k, gaps] - space.scale[gaps] * pull
        widths = np.log(space.scale[gaps] * np.sqrt(self.outside)).sum()
        return float(widths - 0.5 * np.linalg.slogdet(system)[1])
