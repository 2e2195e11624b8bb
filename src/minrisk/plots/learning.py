"""What rows say of a density's parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy import stats
from sklearn.base import clone

from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import InputError, require_count
from minrisk.core.folds import stratified_subset
from minrisk.densities.base import Density
from minrisk.densities.bayesian import BayesianGaussian
from minrisk.densities.parametric import Formula, GridPosterior
from minrisk.plots.canvas import SIZE, Style, axes, key, remark
from minrisk.plots.models import line_over
from minrisk.plots.points import as_rows, checked_limits, one_column, span
from minrisk.plots.style import BLUE, INK, MUTED, RED

_MOST_ROWS = 2000
_SHADES = colormaps["Blues"]


def bayesian_learning(
    density: Density,
    values: Data,
    sizes: Sequence[int] | None = None,
    *,
    predictive: bool = False,
    limits: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A posterior as it sharpens with the first `sizes` of the values of one column.

    It is that of the mean of a `BayesianGaussian`, or of the one parameter of a `GridPosterior`,
    after their prior if it is proper. With `predictive` it is p(x | values), for any density.
    """
    X = one_column(values)[:, None]
    if sizes is None:
        sizes = np.unique(np.geomspace(1, max(1, len(X)), 5).round().astype(int)).tolist()
    if not len(sizes) or max(require_count("A size", size) for size in sizes) > len(X):
        raise InputError(f"Give sizes from 1 to the {len(X):,} values that there are.")
    stages = {f"n = {size:,}": clone(density).fit(X[:size]) for size in sorted(sizes)}
    if isinstance(density, GridPosterior) or vars(density).get("mean_covariance_prior") is not None:
        # Class 0 has no rows, so it keeps the prior.
        stages = {"prior": clone(density).partial_fit(X[:1], [1], classes=[0, 1])} | stages
    how: Style = {}
    if predictive:
        x, how = line_over(X[:: 1 + len(X) // 2000].T, limits or span(X[:, 0], 0.25))
        curves = [np.exp(stage.log_density(x[:, None])[:, 0]) for stage in stages.values()]
    else:
        x, curves = _posteriors(list(stages.values()), limits)
    name = "x" if predictive else "Mean" if isinstance(density, BayesianGaussian) else "Parameter"
    ax = axes(ax, name, "Predictive density" if predictive else "Posterior density")
    lines: list[Artist] = []
    for stage, curve, shade in zip(stages, curves, np.linspace(0.3, 1, len(curves)), strict=True):
        look: Style = {"color": MUTED, "ls": "--"} if stage == "prior" else {"c": _SHADES(shade)}
        lines += ax.plot(x, curve, linewidth=1.6, **look, **how)
    ax.set(xlim=limits or (x[0], x[-1]), ylim=(0, None))
    key(ax, lines, stages)
    return ax


def _posteriors(stages: list[Any], limits: Data) -> tuple[Floats, list[Floats]]:
    """Values of the parameter, and its density at each stage."""
    if all(isinstance(s, GridPosterior) and s.points_.shape[-1] == 1 for s in stages):
        x = stages[0].points_[:, 0]
        return x, [s.posterior_[0] / np.abs(np.gradient(x)) for s in stages]
    if not isinstance(stages[0], BayesianGaussian):
        raise InputError(
            "Only BayesianGaussian, and GridPosterior with one parameter, have a posterior to "
            "draw. Other densities take predictive=True."
        )
    laws = []
    for stage in stages:
        freedom, variance = stage.degrees_of_freedom_[0], stage.mean_covariances_[0, 0, 0]
        if not 0 < variance < np.inf:
            raise InputError("The mean's posterior has no variance yet. Start at a larger size.")
        laws.append(stats.t(freedom, stage.means_[0, 0], np.sqrt(variance * (1 - 2 / freedom))))
    ends = np.array([law.interval(0.98) for law in laws])
    low, high = checked_limits(limits or (ends.min(), ends.max()), 2)
    # Each law adds points of its own, or a late and narrow one would fall between them.
    own = [law.ppf(stats.norm.cdf(np.linspace(-4.5, 4.5, 61))) for law in laws]
    x = np.unique(np.clip(np.hstack([np.linspace(low, high, 200), *own]), low, high))
    return x, [law.pdf(x) for law in laws]


def likelihood_surface(
    log_pdf: Formula,
    X: Data,
    grid: Sequence[Data],
    *,
    names: Sequence[str] = ("First parameter", "Second parameter"),
    ax: Axes | None = None,
) -> Axes:
    """The log likelihood over a grid of one or two parameters, less its maximum, which is marked.

    Parameters
    ----------
    log_pdf : callable or str
        `log_pdf(X, *parameters)`, or the name of a distribution in `scipy.stats`.
    X : (n,) or (n, d) rows
        Of more than 2,000 different ones, about so many are used, and the figure says so.
    grid : one or two arrays
        The values of each parameter, ascending.
    names : the parameters' names
    """
    rows = as_rows(X)
    ticks = [as_floats(values) for values in ([grid] if np.isscalar(grid[0]) else grid)]
    if len(ticks) > min(2, len(names)) or any(len(t) < 2 or (np.diff(t) <= 0).any() for t in ticks):
        raise InputError("grid must be ascending values of one or two parameters, each named.")
    used, weights = rows, None
    if len(rows) > _MOST_ROWS:
        used = rows[stratified_subset(np.zeros(len(rows), np.int64), _MOST_ROWS, 0)]
        if rows.shape[1] == 1 and len((tally := np.unique_counts(rows)).values) <= _MOST_ROWS:
            used, weights = tally.values[:, None], tally.counts
    logs = GridPosterior(log_pdf, ticks).fit(used, sample_weight=weights).log_posterior_[0]
    logs = (logs - logs.max()).reshape([len(values) for values in ticks])
    best = [t[at] for t, at in zip(ticks, np.unravel_index(logs.argmax(), logs.shape), strict=True)]
    if len(ticks) == 1:
        ax = axes(ax, names[0], "Log likelihood, less its maximum", grid="y")
        ax.plot(ticks[0], logs, color=BLUE, linewidth=1.8)
        place = best[0], 0
    else:
        ax, place = axes(ax, names[0], names[1], size=(5.2, 4.4)), (best[0], best[1])
        _contours(ax, ticks, logs.T)
    star = ax.plot(*place, "*", color=RED, markersize=12, markeredgecolor="white", clip_on=False)
    key(ax, star, ["maximum at " + ", ".join(f"{value:.3g}" for value in best)])
    is_sampled = weights is None and len(used) < len(rows)
    levels = "log likelihood, less its maximum" * (len(ticks) == 2)
    remark(ax, levels, f"{len(used):,} of {len(rows):,} rows" * is_sampled)
    return ax


def _contours(ax: Axes, ticks: list[Floats], logs: Floats) -> None:
    """Levels at round numbers that fall geometrically, so that both peak and slopes show."""
    deepest = max(2, -np.quantile(logs[np.isfinite(logs)], 0.1))
    drops = np.outer(10.0 ** np.arange(30), [1, 2, 5]).ravel()
    levels = -drops[drops <= deepest][-8:][::-1]
    logs = np.maximum(logs, 10 * levels[0])
    shades = _SHADES(np.linspace(0.06, 0.7, len(levels)))
    ax.contourf(*ticks, logs, [*levels, 1], colors=shades)
    lines = ax.contour(*ticks, logs, levels, colors=MUTED, linewidths=0.5, linestyles="solid")
    ax.clabel(lines, fmt="%g", fontsize=SIZE - 2, colors=INK)
