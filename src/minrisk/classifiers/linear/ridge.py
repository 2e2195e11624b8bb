"""Ridge least squares on potential functions, with left-out scores in closed form.

The penalty is alpha w'Kw, where K holds the bumps at the centres. So a centre costs nothing that
its neighbours would not, and with every row a centre this is kernel ridge regression. All the
algebra goes through SciPy, whose threads would otherwise compete with NumPy's.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from minrisk.classifiers.linear.bases import Potentials
from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.inputs import Sample
from minrisk.geometry.affine import Affine

MOST_SERIAL = 1100  # rows, up to which a second BLAS thread gains nothing
_MOST_DOUBLE = 1500  # rows; past that, float32 halves the time and the memory
_CACHED_CELLS = 2**16
_SINGLE_ROUNDING = 5e-7  # for each row: a smaller ridge would drown in it


class Fit(NamedTuple):
    """A trained set of bumps, and the left-out scores of the rows that judged it."""

    basis: Potentials
    alpha: float
    planes: Affine
    scores: Floats
    codes: Integers


def _targets(points: Sample, shares: Floats) -> Floats:
    return as_floats((points.codes[:, None] == np.arange(len(shares))) - shares)


def _planes(weights: Floats, shares: Floats) -> Affine:
    return Affine(np.zeros(len(weights)), as_floats(weights.T), shares)


def _lapack(name: str, lower: Any, *others: Any, **options: bool) -> Any:
    """The routine for the precision of a lower triangle."""
    routine = getattr(lapack, ("s" if lower.dtype == np.float32 else "d") + name)
    return routine(lower, *others, lower=True, **options)


def _solve_by_unit(
    blocks: Callable[[Integers], Any], diagonal: Floats, values: Floats, units: Integers
) -> Floats:
    """Each unit's values divided by its block of a positive matrix, given for rows (m, size)."""
    sizes, order = np.bincount(units)[units], np.argsort(units, kind="stable")
    out = values / diagonal[:, None]
    for size in np.unique(sizes[sizes > 1]):
        rows = order[sizes[order] == size].reshape(-1, size)
        for part, block in zip(rows, blocks(rows), strict=True):
            out[part] = _lapack("posv", block, values[part])[1]
    return as_floats(out)


class OnEveryRow:
    """(K + alpha I) w = targets. The judged rows go last, where the factor's corner serves them."""

    def __init__(self, basis: Potentials, points: Sample, judged: Integers) -> None:
        order = np.append(np.delete(np.arange(len(points.X)), judged), judged)
        self.points, self.judges = points[order], points[judged]
        self.basis = replace(basis, centres=as_floats(self.points.X))
        self.shares = points.class_weights / len(order)

    def _factor(self, alpha: float, dtype: Any) -> Any:
        centres = self.basis.centres
        system = np.zeros((len(centres), len(centres)), dtype, order="F")

        def fill(block: slice) -> None:
            later = replace(self.basis, centres=centres[block.start :])
            points, out = centres[block], system.T[block, block.start :]
            step = 24 * max(1, _CACHED_CELLS // (24 * len(later.centres)))
            for start in range(0, len(points), step):
                part = out[start : start + step]
                part[:] = later.at(points[start : start + step])
                # The floor keeps products of bumps above the slow subnormal numbers.
                np.maximum(part, np.finfo(dtype).eps / 100, out=part)

        deque(map_blocks(fill, len(centres), max(256, block_size(len(centres)))), maxlen=0)
        system[np.diag_indices_from(system)] += alpha + 1e-13 * len(centres)
        return _lapack("potrf", system, clean=False, overwrite_a=True)

    def solve(self, alpha: float) -> Fit:
        n, first = len(self.points.X), len(self.points.X) - len(self.judges.X)
        is_single = n > _MOST_DOUBLE and alpha > _SINGLE_ROUNDING * n
        factor, has_failed = self._factor(alpha, np.float32 if is_single else np.float64)
        if has_failed:  # many near copies, whose rounding errors add up
            del factor
            return self.solve(10 * alpha)
        targets = _targets(self.points, self.shares)
        weights = as_floats(_lapack("potrs", factor, targets)[0])
        scores = targets[first:] + self.shares
        if first < n:
            factor = np.asfortranarray(factor[first:, first:])
            inverse = _lapack("potri", factor, overwrite_c=True)[0]
            scores -= _solve_by_unit(
                lambda rows: inverse[rows[:, :, None], rows[:, None]],
                inverse.diagonal(),
                weights[first:],
                self.judges.units,
            )
        return Fit(self.basis, alpha, _planes(weights, self.shares), scores, self.judges.codes)


class OnCentres:
    """The normal equations for fewer centres than rows, built a block of rows at a time."""

    def __init__(self, basis: Potentials, points: Sample, judged: Integers) -> None:
        (n, classes), count = (len(points.X), len(points.classes)), len(basis.centres)
        self.basis, self.judges, self.shares = basis, points[judged], points.class_weights / n
        self.penalty = basis.at(basis.centres).T
        self.gram, self.pull = np.zeros((count, count), order="F"), np.zeros((count, classes))
        for start in range(0, n, 2048):
            part = points[start : start + 2048]
            values = basis.at(part.X).T
            self.gram = blas.dsyrk(1.0, values, 1.0, self.gram, lower=True, overwrite_c=True)
            self.pull += blas.dgemm(1.0, values, _targets(part, self.shares))
        self.values = basis.at(self.judges.X).T

    def solve(self, alpha: float) -> Fit:
        system = self.penalty * alpha
        system += self.gram
        system[np.diag_indices_from(system)] += 1e-13 * np.trace(system)  # wide bumps are collinear
        factor = lapack.dpotrf(system, lower=True, clean=False, overwrite_a=True)[0]
        weights = lapack.dpotrs(factor, self.pull, lower=True)[0]
        roots = blas.dtrsm(1.0, factor, self.values, lower=True).T  # the hat matrix is roots roots'
        targets = _targets(self.judges, self.shares)

        def rest(rows: Integers) -> Floats:
            hat = roots[rows] @ roots[rows].transpose(0, 2, 1)
            return as_floats((1 + 1e-9) * np.eye(rows.shape[1]) - hat)

        left_out = _solve_by_unit(
            rest,
            np.maximum(1 - np.einsum("ij,ij->i", roots, roots), 1e-9),
            targets - blas.dgemm(1.0, self.values, weights, trans_a=True),
            self.judges.units,
        )
        scores = targets + self.shares - left_out
        return Fit(self.basis, alpha, _planes(weights, self.shares), scores, self.judges.codes)
