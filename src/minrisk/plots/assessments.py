"""Curves of held-out performance."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import InputError, require_count
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import mean_interval
from minrisk.evaluation.scores import HeldOut
from minrisk.plots.canvas import (
    DASHED,
    Style,
    axes,
    key,
    percent,
    remark,
    shown,
    thinned,
    whole,
    write,
)
from minrisk.plots.style import BLUE, FEW, INK, ORANGE, RULE, color

_SQUARE = 4.2, 4.0
_SIZES = {"rows": "Training rows", "features": "Number of features", "size": "Number of features"}


def assessed(scores: Assessment | HeldOut) -> Assessment:
    if not isinstance(scores, Assessment | HeldOut):
        raise InputError("Give what `minrisk.held_out` returns, or its `assess(policy)`.")
    return scores.assess() if isinstance(scores, HeldOut) else scores


def error_reject(assessment: Assessment | HeldOut, *, ax: Axes | None = None) -> Axes:
    """The error of the rows that are kept, as the riskiest are rejected; with losses, their cost.

    A dot marks the policy's own cut. The curve stops where a tenth of the rows are left.
    """
    assessment = assessed(assessment)
    terms, curve = assessment.decision.terms, assessment.error_reject_curve()
    measure = "error" if terms.policy.loss is None else "cost"
    rejected, rest = curve["rejected"].to_numpy(), curve[measure].to_numpy()
    ax = axes(
        ax, "Rows rejected, the riskiest first", f"{measure.title()} of the rest", grid="both"
    )
    # Once nothing is left to gain, the rest of the curve would only squeeze the part that matters.
    end = min(0.9, max(0.1, 1.5 * rejected[rest != 0].max(initial=0)))
    stop = int(np.searchsorted(rejected, end)) + 1
    x, y = thinned(rejected[:stop], rest[:stop])
    ax.plot(
        x,
        y,
        color=BLUE,
        linewidth=1.8,
        marker="o" * (len(x) < 10),
        markersize=4,
        clip_on=len(x) > 1,
    )
    remark(ax, "all rows have the same risk" * (len(rest) == 1), f"no {measure}" * (not rest.any()))
    here = int(np.searchsorted(-curve["cut"].to_numpy(), -terms.cut))
    if 0 < here < len(rest):
        end = max(end, min(1, rejected[here] + 0.05))
        dot = ax.plot(rejected[here], rest[here], "o", color=INK, clip_on=False, zorder=3)
        key(ax, dot, [f"this policy: {rejected[here]:.1%} rejected"])
    ax.set_xlim(0, end)
    ax.set_ylim(min(0, y.min()), 1.08 * max(y.max(), 0) or 0.01)
    for axis in (ax.xaxis, ax.yaxis)[: 1 + (measure == "error")]:
        percent(axis)
    return ax


def roc(assessment: Assessment | HeldOut, label: Any = None, *, ax: Axes | None = None) -> Axes:
    """Hits against false alarms for one class against the rest, with the area under the curve.

    By default it is the second of two classes, or each of several. Of many, the three with the
    least area are named. A dot marks where the most probable class is chosen.
    """
    assessment = assessed(assessment)
    names = [str(name) for name in assessment.decision.classes]
    if label is not None or len(names) == 2:
        labels = [names[1] if label is None else str(label)]
    else:
        counted = np.unique(assessment.codes[assessment.weights > 0])
        labels = [names[k] for k in counted if k < len(names)]
    curves = {name: _rates(assessment, name) for name in labels}
    named = labels if len(labels) <= FEW else sorted(labels, key=lambda c: curves[c][2])[:3]
    ax = axes(
        ax, "False alarms among the other classes", "Hits in the class", size=_SQUARE, grid="both"
    )
    ax.plot([0, 1], [0, 1], **DASHED)
    if others := [
        np.vstack([np.c_[curves[c][:2]], [np.nan] * 2]) for c in labels if c not in named
    ]:
        ax.plot(*np.vstack(others).T, color=RULE, linewidth=0.7)
    lines, corner = [], 0.0
    for place, name in enumerate(named):
        k, (alarms, hits, _) = names.index(name), curves[name]
        ink = color(k if len(named) == len(labels) > 1 else place)
        lines += ax.plot(alarms, hits, color=ink, linewidth=1.8)
        is_own, weights = assessment.codes == k, assessment.weights
        is_called = assessment.decision.chosen == k
        rates = [np.average(is_called, weights=weights * part) for part in (~is_own, is_own)]
        ax.plot(*rates, "o", color=ink, markeredgecolor="white", zorder=3)
        corner = max(corner, rates[0], 1 - rates[1], np.maximum(alarms, 1 - hits).min())
    key(ax, lines, [f"{shown(name, 18)}: area {curves[name][2]:.3f}" for name in named])
    # Curves that hug the corner would hide one another.
    side = 0.1 if corner < 0.05 else 0.3 if corner < 0.1 else 1
    remark(ax, f"hardest 3 of {len(labels)} classes" * bool(others), "the corner only" * (side < 1))
    return _rates_within(ax, 0, 1 - side, side)


def _rates(assessment: Assessment, label: str) -> tuple[Floats, Floats, float]:
    _, alarms, hits = (column.to_numpy() for column in assessment.roc_curve(label))
    return *thinned(alarms, hits, 200), float(np.trapezoid(hits, alarms))


def calibration(
    assessment: Assessment | HeldOut, *, bins: int = 10, ax: Axes | None = None
) -> Axes:
    """How often the predicted class is right, against the probability that it was given.

    Each bin has its 95% interval and its number of rows. Points under the diagonal are
    overconfident. A bin of under ten rows joins the next.
    """
    assessment = assessed(assessment)
    stated = assessment.decision.posteriors.max(axis=1)
    weights, is_right = assessment.weights, 1 - assessment.errors
    rows = np.flatnonzero((weights > 0) & np.isfinite(stated))
    places = np.minimum((stated[rows] * require_count("bins", bins)).astype(np.int64), bins - 1)
    points, first, counts = [], 0, np.bincount(places)
    for last in range(len(counts)):
        if counts[first : last + 1].sum() >= 10 or last == len(counts) - 1:
            own, first = rows[(first <= places) & (places <= last)], last + 1
            means = (np.average(v[own], weights=weights[own]) for v in (stated, is_right))
            interval = mean_interval(is_right[own], weights[own], assessment.units[own])
            points.append((*means, *interval, len(own)))
    x, y, low, high, sizes = np.transpose(points)
    ax = axes(ax, "Probability of the predicted class", "Share right", size=_SQUARE, grid="both")
    ideal = ax.plot([0, 1], [0, 1], **DASHED)
    ax.vlines(x, low, high, BLUE, linewidth=1.2, alpha=0.55)
    seen = ax.plot(x, y, "o-", color=BLUE, linewidth=1.5, markersize=5, clip_on=False)
    for at, under, size in zip(x, low, sizes, strict=True):
        write(
            ax, at, under, f"{size:,.0f}", dx=3, dy=-3, ha="left", va="top", fontsize=7, color=BLUE
        )
    key(ax, [*seen, *ideal], ["observed, with rows", "ideal"])
    least = max(0, np.floor(10 * min(x.min(), low.min()) - 0.6) / 10)
    return _rates_within(ax, least, least, 1 - least)


def _rates_within(ax: Axes, left: float, bottom: float, side: float) -> Axes:
    ends = side * np.array([-0.02, 1.02])
    ax.set(xlim=left + ends, ylim=bottom + ends)
    percent(ax.xaxis)
    percent(ax.yaxis)
    return ax


def error_curve(frame: Data, *, chosen: int | None = None, ax: Axes | None = None) -> Axes:
    """The held-out error and its 95% interval against the number of rows or of features.

    `frame` is from `learning_curve` or `feature_curve`, or is the `subsets` of a ranking.
    `chosen` is a size to mark.
    """
    columns = list(getattr(frame, "columns", ()))
    if not ({"error", "low", "high"} <= set(columns) and columns[0] in _SIZES):
        raise InputError("Give a table from learning_curve, feature_curve or Ranking.subsets.")
    frame = frame[np.argsort(frame[columns[0]].to_numpy())]
    sizes, error, low, high = (as_floats(frame[c]) for c in (columns[0], "error", "low", "high"))
    ax = axes(ax, _SIZES[columns[0]], "Error", grid="y")
    band = ax.fill_between(sizes, low, high, color=BLUE, alpha=0.15, linewidth=0)
    how: Style = {"linewidth": 1.8, "markersize": 4, "clip_on": False}
    handles = [*ax.plot(sizes, error, "o-", color=BLUE, **how), band]
    names = ["held out", "95% interval"]
    if "training_error" in columns:
        handles += ax.plot(sizes, frame["training_error"].to_numpy(), "s--", color=ORANGE, **how)
        names.append("training rows")
    if chosen is not None:
        handles.append(ax.axvline(chosen, **DASHED))
        names.append(f"chosen: {chosen:,}")
    is_geometric = sizes[-1] > max(50, 15 * sizes[0]) and np.median(sizes) < sizes[-1] / 3
    ax.set_xscale("log" if is_geometric else "linear")
    whole(ax.xaxis)
    if is_geometric:
        rounds = np.outer(
            10 ** np.arange(10), [1, 3] if sizes[-1] < 2e3 * sizes[0] else [1]
        ).ravel()
        ax.set_xticks(rounds[(sizes[0] <= rounds) & (rounds <= sizes[-1])])
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_ylim(bottom=0)
    percent(ax.yaxis)
    key(ax, handles, names)
    return ax
