"""The settings of potential functions, tuned by leave-one-out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from minrisk.classifiers.linear.bases import Metric, Potentials
from minrisk.classifiers.linear.metrics import placed, width_for
from minrisk.classifiers.linear.ridge import Fit, OnCentres, OnEveryRow
from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import Sample

_TRIAL_ROWS = 600
_JUDGED_ROWS = 1500


def _best(problem: OnCentres | OnEveryRow, start: float, *, is_fixed: bool) -> Fit:
    """With the best ridge near `start`, among its powers of 10."""

    def move(fit: Fit, by: float) -> Fit | None:
        return problem.solve(fit.alpha * by) if 5e-5 < fit.alpha * by < 20 else None

    return problem.solve(start) if is_fixed else _walk(problem.solve(start), move, 0.1)


def _leads(scores: Floats, codes: Integers) -> Floats:
    is_own = codes[:, None] == np.arange(scores.shape[1])
    return as_floats(scores[is_own] - scores.max(axis=1, where=~is_own, initial=-1e9))


def _loss(fit: Fit) -> float:
    """A smoothed error count, which is steadier than the count and nearer the aim than squares.

    Half of it is at equal priors, or with a rare class nothing would beat always ignoring it.
    """
    scores, codes = fit.scores, fit.codes
    counts, losses = np.bincount(codes, minlength=scores.shape[1]), []
    for worth in np.ones(len(counts)), 1 / np.maximum(counts, 5):
        leads = _leads(scores * worth / worth.mean(), codes)
        typical = np.average(np.abs(leads), weights=worth[codes]) + 1e-300
        losses.append(np.average(1 - np.tanh(2 * leads / typical), weights=worth[codes]))
    return float(np.mean(losses))


def _walk(first: Fit, move: Callable[[Fit, float], Fit | None], factor: float) -> Fit:
    """Step by a factor, or else by its inverse, for as long as that helps."""
    best = first
    for step in factor, 1 / factor:
        for _ in range(4):
            if (trial := move(best, step)) is None or _loss(trial) >= _loss(best):
                break
            best = trial
        if best is not first:
            break
    return best


def search(
    sample: Sample,
    metrics: Sequence[Metric],
    shapes: Sequence[str],
    width: float | str | None,
    alpha: float | None,
) -> Fit:
    """The best metric, bump, width and ridge, on a few hundred rows that are all centres."""
    few = sample[stratified_subset(sample.codes, _TRIAL_ROWS, 0)]

    def best_of(metric: Metric, points: Sample, bump: str) -> Fit:
        def attempt(width: float, ridge: float) -> Fit:
            basis = Potentials(metric, points.X, width, bump)
            problem = OnEveryRow(basis, points, np.arange(len(few.X)))
            return _best(problem, ridge, is_fixed=bool(alpha))

        rows = len(sample.X if width else few.X)
        first = attempt(width_for(width or "medium", bump, points.X, rows), alpha or 0.1)
        if width:
            return first
        return _walk(first, lambda fit, by: attempt(fit.basis.width * by, fit.alpha), 0.6)

    spaces = ((metric, placed(metric, few)) for metric in metrics)
    return min((best_of(*each, bump) for each in spaces for bump in shapes), key=_loss)


def extend(pilot: Fit, sample: Sample, centres: int, *, keep_width: bool, keep_alpha: bool) -> Fit:
    """Fit all the rows with the pilot's settings. Most centres go where the pilot is unsure."""
    n, basis = len(sample.X), pilot.basis
    if n == len(basis.centres) <= centres:
        return pilot
    points, random = placed(basis.metric, sample), np.random.default_rng(0)
    chosen, problem = np.arange(n), OnCentres if n > centres else OnEveryRow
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
    judged = np.flatnonzero(is_judged[points.units])
    basis = replace(basis, centres=points.X[chosen])
    if len(judged) < min(n, _JUDGED_ROWS / 3):  # groups too large to leave out: trust the pilot
        fit = problem(basis, points, np.arange(1)).solve(pilot.alpha)
        return fit._replace(scores=pilot.scores, codes=pilot.codes)
    best = _best(problem(basis, points, judged), pilot.alpha, is_fixed=keep_alpha)
    if keep_width or n < 2 * _TRIAL_ROWS:
        return best
    # More rows support more detail.
    narrower = problem(replace(basis, width=0.6 * basis.width), points, judged)
    return min(best, _best(narrower, best.alpha, is_fixed=keep_alpha), key=_loss)
