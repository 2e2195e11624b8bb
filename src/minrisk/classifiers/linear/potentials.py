"""Ridge least squares on potential functions, tuned by leave-one-out in closed form.

The penalty is alpha w'Kw, where K holds the bumps at the centres. So a centre costs nothing that
its neighbours would not, and with every row a centre this is kernel ridge regression.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from minrisk.classifiers.linear.bases import Metric, Potentials
from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import Sample
from minrisk.geometry.affine import Affine

_TRIAL_ROWS = 600
_JUDGED_ROWS = 1500


class Fit(NamedTuple):
    """A trained set of bumps, and the left-out scores of the rows that judged it."""

    loss: float
    basis: Potentials
    alpha: float
    planes: Affine
    scores: Floats
    codes: Integers


class _Problem:
    """The normal equations of one basis on points, built a block of rows at a time.

    All the algebra goes through SciPy, whose threads would otherwise compete with NumPy's.
    """

    def __init__(self, basis: Potentials, points: Sample, judged: Integers) -> None:
        (n, classes), count = (len(points.X), len(points.classes)), len(basis.centres)
        self.basis, self.judges, self.shares = basis, points[judged], points.class_weights / n
        self.penalty = basis.at(basis.centres).T
        self.gram, self.pull = np.zeros((count, count), order="F"), np.zeros((count, classes))
        for start in range(0, n, 2048):
            part = points[start : start + 2048]
            values = self.penalty if basis.centres is points.X and n <= 2048 else basis.at(part.X).T
            self.gram = blas.dsyrk(1.0, values, 1.0, self.gram, lower=True, overwrite_c=True)
            self.pull += blas.dgemm(1.0, values, self._targets(part))
        self.values = values if len(judged) == n <= 2048 else basis.at(self.judges.X).T

    def _targets(self, points: Sample) -> Floats:
        return as_floats((points.codes[:, None] == np.arange(len(self.shares))) - self.shares)

    def solve(self, alpha: float) -> Fit:
        system = self.penalty * alpha
        system += self.gram
        system[np.diag_indices_from(system)] += 1e-13 * np.trace(system)  # wide bumps are collinear
        factor = lapack.dpotrf(system, lower=True, clean=False, overwrite_a=True)[0]
        weights = lapack.dpotrs(factor, self.pull, lower=True)[0]
        roots, targets = (
            blas.dtrsm(1.0, factor, self.values, lower=True).T,
            self._targets(self.judges),
        )
        residuals = targets - blas.dgemm(1.0, self.values, weights, trans_a=True)
        scores = targets + self.shares - _left_out(residuals, roots, self.judges.units)
        planes = Affine(np.zeros(len(weights)), as_floats(weights.T), self.shares)
        return Fit(
            _loss(scores, self.judges.codes), self.basis, alpha, planes, scores, self.judges.codes
        )

    def best(self, start: float, *, is_fixed: bool) -> Fit:
        """Walk from one ridge to the next, in the direction that helps, while it does."""
        best = self.solve(start)
        for factor in () if is_fixed else (0.1, 10):
            while 5e-5 < best.alpha * factor < 20:
                if (trial := self.solve(best.alpha * factor)).loss >= best.loss:
                    break
                best = trial
            if best.alpha != start:
                break
        return best


def _left_out(residuals: Floats, roots: Floats, units: Integers) -> Floats:
    """(I - H)^-1 residuals within each group, where the hat matrix is H = roots roots'."""
    sizes, order = np.bincount(units)[units], np.argsort(units, kind="stable")
    out = residuals / np.maximum(1 - np.einsum("ij,ij->i", roots, roots), 1e-9)[:, None]
    for size in np.unique(sizes[sizes > 1]):
        rows = order[sizes[order] == size].reshape(-1, size)
        rest = (1 + 1e-9) * np.eye(size) - roots[rows] @ roots[rows].transpose(0, 2, 1)
        out[rows] = np.linalg.solve(rest, residuals[rows])
    return as_floats(out)


def _leads(scores: Floats, codes: Integers) -> Floats:
    is_own = codes[:, None] == np.arange(scores.shape[1])
    return as_floats(scores[is_own] - scores.max(axis=1, where=~is_own, initial=-1))


def _loss(scores: Floats, codes: Integers) -> float:
    """A smoothed error count, which is steadier than the count and nearer the aim than squares."""
    leads = _leads(scores, codes)
    if not len(leads):
        return np.inf
    return float(np.mean(1 - np.tanh(leads / (0.5 * np.abs(leads).mean() + 1e-300))))


def _placed(metric: Metric, sample: Sample) -> Sample:
    return replace(sample, X=as_floats(sample.X) if metric is None else metric(as_floats(sample.X)))


def search(
    sample: Sample,
    metrics: Sequence[Metric],
    shapes: Sequence[str],
    width: float | None,
    alpha: float | None,
) -> Fit:
    """The best metric, bump, width and ridge, on a few hundred rows that are all centres."""
    few, fits = sample[stratified_subset(sample.codes, _TRIAL_ROWS, 0)], []
    for metric in metrics:
        points, everyone = _placed(metric, few), np.arange(len(few.X))
        radius = (
            float(np.sqrt(np.median(np.square(points.X - np.median(points.X, axis=0)).sum(axis=1))))
            or 1.0
        )
        for bump in shapes:

            def attempt(width: float, ridge: float) -> Fit:
                basis = Potentials(metric, points.X, width, bump)  # noqa: B023
                return _Problem(basis, points, everyone).best(alpha or ridge, is_fixed=bool(alpha))  # noqa: B023

            start = width or radius * (2.0 if bump == "laplacian" else 0.8)
            best = attempt(start, 0.1)
            for factor in () if width else (0.6, 1 / 0.6):
                for _ in range(4):
                    if (trial := attempt(best.basis.width * factor, best.alpha)).loss >= best.loss:
                        break
                    best = trial
                if best.basis.width != start:
                    break
            fits.append(best)
    return min(fits, key=lambda fit: fit.loss)


def extend(pilot: Fit, sample: Sample, centres: int, *, keep_width: bool, keep_alpha: bool) -> Fit:
    """Fit all the rows with the pilot's settings. Most centres go where the pilot is unsure."""
    n, basis = len(sample.X), pilot.basis
    if n == len(basis.centres) <= centres:
        return pilot
    points, random = _placed(basis.metric, sample), np.random.default_rng(0)
    chosen = np.arange(n)
    if n > centres:
        leads = np.empty(n)

        def work(block: Floats, codes: Integers, out: Floats) -> None:
            out[:] = _leads(pilot.planes(basis.at(block)), codes)

        fill_blocks(work, points.X, points.codes, leads, size=block_size(len(basis.centres)))
        ranks = np.argsort(np.argsort(leads)) / n
        chosen = np.argsort(random.exponential(size=n) * (ranks + 0.1) ** 2)[:centres]
    order = random.permutation(points.units.max() + 1)
    is_judged = np.zeros(len(order), bool)
    is_judged[order] = np.cumsum(np.bincount(points.units)[order]) <= _JUDGED_ROWS
    judged, basis = (
        np.flatnonzero(is_judged[points.units]),
        replace(basis, centres=points.X[chosen]),
    )
    if len(judged) < min(n, _JUDGED_ROWS / 3):  # groups too large to leave out: trust the pilot
        fit = _Problem(basis, points, np.arange(1)).solve(pilot.alpha)
        return fit._replace(scores=pilot.scores, codes=pilot.codes)
    best = _Problem(basis, points, judged).best(pilot.alpha, is_fixed=keep_alpha)
    if keep_width or n < 2 * _TRIAL_ROWS:
        return best
    # More rows support more detail.
    narrower = _Problem(replace(basis, width=0.6 * basis.width), points, judged)
    return min(best, narrower.best(best.alpha, is_fixed=keep_alpha), key=lambda fit: fit.loss)
