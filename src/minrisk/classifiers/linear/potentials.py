"""Ridge least squares on potential functions, tuned by leave-one-out in closed form.

The penalty is alpha w'Kw, where K holds the bumps at the centres. So a centre costs nothing that
its neighbours would not, and with every row a centre this is kernel ridge regression.
"""

from collections.abc import Callable, Sequence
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
        """With the best ridge near `start`, among its powers of 10."""

        def move(fit: Fit, by: float) -> Fit | None:
            return self.solve(fit.alpha * by) if 5e-5 < fit.alpha * by < 20 else None

        return self.solve(start) if is_fixed else _walk(self.solve(start), move, 0.1)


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
    return as_floats(scores[is_own] - scores.max(axis=1, where=~is_own, initial=-1e9))


def _loss(scores: Floats, codes: Integers) -> float:
    """A smoothed error count, which is steadier than the count and nearer the aim than squares.

    Half of it is at equal priors, or with a rare class nothing would beat always ignoring it.
    """
    if not len(codes):
        return np.inf
    counts, losses = np.bincount(codes, minlength=scores.shape[1]), []
    for worth in np.ones(len(counts)), 1 / np.maximum(counts, 5):
        leads = _leads(scores * worth / worth.mean(), codes)
        typical = np.average(np.abs(leads), weights=worth[codes]) + 1e-300
        losses.append(np.average(1 - np.tanh(2 * leads / typical), weights=worth[codes]))
    return float(np.mean(losses))


def _placed(metric: Metric, sample: Sample) -> Sample:
    return replace(sample, X=as_floats(sample.X) if metric is None else metric(as_floats(sample.X)))


def _radius(points: Floats) -> float:
    """The median distance from the centre, found twice so that a wild row cannot move it."""
    squares = np.zeros(len(points))
    for _ in range(2):
        centre = points[squares <= np.median(squares)].mean(axis=0)
        squares = np.square(points - centre).sum(axis=1)
    return float(np.sqrt(np.median(squares) or squares.mean())) or 1.0


def _walk(first: Fit, move: Callable[[Fit, float], Fit | None], factor: float) -> Fit:
    """Step by a factor, or else by its inverse, for as long as that helps."""
    best = first
    for step in factor, 1 / factor:
        for _ in range(4):
            if (trial := move(best, step)) is None or trial.loss >= best.loss:
                break
            best = trial
        if best is not first:
            break
    return best


def search(
    sample: Sample,
    metrics: Sequence[Metric],
    shapes: Sequence[str],
    width: float | None,
    alpha: float | None,
) -> Fit:
    """The best metric, bump, width and ridge, on a few hundred rows that are all centres."""
    few = sample[stratified_subset(sample.codes, _TRIAL_ROWS, 0)]

    def best_of(metric: Metric, points: Sample, bump: str) -> Fit:
        def attempt(width: float, ridge: float) -> Fit:
            problem = _Problem(
                Potentials(metric, points.X, width, bump), points, np.arange(len(few.X))
            )
            return problem.best(ridge, is_fixed=bool(alpha))

        first = attempt(
            width or _radius(points.X) * (2.0 if bump == "laplacian" else 0.8), alpha or 0.1
        )
        return (
            first
            if width
            else _walk(first, lambda fit, by: attempt(fit.basis.width * by, fit.alpha), 0.6)
        )

    placed = ((metric, _placed(metric, few)) for metric in metrics)
    return min(
        (best_of(*each, bump) for each in placed for bump in shapes), key=lambda fit: fit.loss
    )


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
