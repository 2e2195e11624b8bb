"""A model of one column: its densities, posteriors, thresholds and errors."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from minrisk import theory
from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Data, Floats, Labels, as_floats
from minrisk.core.errors import InputError
from minrisk.decision.policy import Loss
from minrisk.plots.canvas import DASHED, SIZE, Style, axes, inches, key, remark, shown, width, write
from minrisk.plots.planes import as_trained, trained_columns
from minrisk.plots.points import checked_limits, name_at_medians, span
from minrisk.plots.style import FEW, color, palette
from minrisk.theory.model import costs_of, draw, require_model


def line_over(draws: Floats, limits: Data) -> tuple[Floats, Style]:
    """Where to evaluate densities that gave these draws, and how to join the values.

    Counts are evaluated at whole numbers and drawn as steps.
    """
    if limits is None:
        limits = span(np.sort(draws, axis=-1)[..., 2:-2].ravel(), 0.04)
    low, high = checked_limits(limits, 2)
    if len(draws) and (draws == draws.round()).all() and high - low < 5000:
        low = max(low, 0) if draws.min() >= 0 else low
        return as_floats(np.arange(np.floor(low), np.ceil(high) + 1)), {"drawstyle": "steps-mid"}
    return np.linspace(low, high, 500), {}


def _draws(model: BayesClassifier) -> Floats:
    """As many values of each class, so that a rare one is in view too."""
    require_model(model)
    present = np.flatnonzero(model.priors_)
    return draw(model, present.repeat(2000), np.random.default_rng(0)).reshape(len(present), -1)


def _curves(ax: Axes, x: Floats, values: Floats, classes: Labels, top: float, how: Style) -> None:
    """A line for each class, with a key. Of many, each is named at its peak instead."""
    lines: list[Artist] = []
    for k, column in enumerate(values.T):
        lines += ax.plot(x, column, color=color(k), lw=1.8 if len(classes) <= FEW else 1, **how)
    ax.set(xlim=(x[0], x[-1]), ylim=(0, top or 1))
    if len(classes) <= FEW:
        key(ax, lines, classes)
    else:
        places, codes = np.nonzero(values >= 0.99 * values.max(axis=0))
        name_at_medians(ax, np.c_[x[places], values[places, codes]], codes, classes)


def weighted_densities(
    classifier: BayesClassifier,
    loss: Loss | None = None,
    *,
    limits: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """P(k) p(x | k) for each class of a model of one column, with the Bayes thresholds.

    The shaded area is the probability of error: in each region it stacks the classes for which
    another action is cheaper. More than eight classes are not shaded.
    """
    names, (actions, costs) = trained_columns(classifier, 1), costs_of(classifier, loss)
    regions = theory.decision_regions(classifier, loss)
    cuts = np.array([region.high for region in regions[:-1]])
    x, how = line_over(_draws(classifier), limits)
    inner = cuts[(x[0] < cuts) & (cuts < x[-1])]
    x = x if how else np.union1d(x, np.r_[inner, np.nextafter(inner, np.inf)])
    density = classifier.density_
    joint = classifier.priors_ * np.exp(density._fill(density._log_density, x[:, None]))
    chosen = np.array([actions.tolist().index(r.action) for r in regions])[np.searchsorted(cuts, x)]
    wrong = joint * (costs.min(axis=1) < costs[:, chosen].T)

    ax = axes(ax, names[0] if names else "x", "Prior times density", size=(5.6, 3.6))
    heights = joint
    if is_shaded := len(costs) <= FEW:
        colors, heights = palette(len(costs)), np.c_[joint, wrong.sum(axis=1)]
        ax.stackplot(x, wrong.T, colors=colors, alpha=0.4, linewidth=0, step="mid" if how else None)
    top = 1.16 * heights[np.isfinite(heights)].max()
    _curves(ax, x, joint, classifier.classes_, top, how)
    ax.vlines(inner, 0, top, **DASHED, alpha=1 if len(inner) <= FEW else 0.4)
    for region in regions:
        low, high = np.clip([region.low, region.high], x[0], x[-1])
        name = f"decide {shown(region.action)}"
        if (high - low) / np.ptp(x) * width(ax) > inches([name]):
            write(ax, (low + high) / 2, top, name, dy=-SIZE / 2, va="top")
    risk = theory.bayes_risk(classifier, loss)
    remark(
        ax,
        f"threshold{'s' * (len(cuts) > 1)} {', '.join(f'{cut:.4g}' for cut in cuts)}"
        * (0 < len(cuts) <= 3),
        f"error {100 * risk:.3g}%{', shaded' * is_shaded}" if loss is None else f"cost {risk:.3g}",
    )
    return ax


def posteriors(rule: Any, *, limits: Data = None, ax: Axes | None = None) -> Axes:
    """P(k | x) for each class, from any rule of one column that has `predict_proba`.

    `limits` is (low, high). A `BayesClassifier` needs none, since its densities show where to look.
    """
    names = trained_columns(rule, 1)
    is_model = isinstance(rule, BayesClassifier) and hasattr(rule.density_, "_draw")
    if limits is None and not is_model:
        raise InputError("Give limits=(low, high): this rule has no densities to take them from.")
    x, how = line_over(_draws(rule) if is_model else np.empty(0), limits)
    values = rule.predict_proba(as_trained(x[:, None], names))
    ax = axes(ax, names[0] if names else "x", "Posterior probability", size=(5.6, 3.6), grid="y")
    _curves(ax, x, values, rule.classes_, 1.04, how)
    ax.set_ylim(bottom=-0.02)
    return ax
