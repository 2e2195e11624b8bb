"""How iterative methods get where they do."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from minrisk.clustering.kmeans import KMeans
from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import InputError, require_count
from minrisk.core.inputs import as_matrix
from minrisk.geometry.kmeans import nearest_centres
from minrisk.plots.canvas import Style, axes, key, remark, thinned, whole
from minrisk.plots.planes import decision_regions
from minrisk.plots.points import as_rows, column_names, extent, labelled
from minrisk.plots.style import COLORS, INK, RULE, color, marker

_MOST_SAMPLES = 30
_TRAIL: Style = {"color": INK, "linewidth": 1.1, "marker": "o", "markersize": 3, "zorder": 4}


def training_history(fitted: Any, *, ax: Axes | None = None) -> Axes:
    """The training errors of a correcting rule at each pass, or a mixture's bound at each EM step.

    `fitted` is one estimator, or {name: estimator} for several of a kind.
    """
    named = fitted if isinstance(fitted, Mapping) else {type(fitted).__name__: fitted}
    if named and all(hasattr(each, "history_") for each in named.values()):
        curves = [each.history_["errors"] for each in named.values()]
        ax, first = axes(ax, "Pass over the rows", "Training errors", grid="y"), 1
        whole(ax.yaxis)
        ax.update_datalim([(1, 0), (1, 1)])
    elif named and all(hasattr(each, "lower_bounds_") for each in named.values()):
        curves = [each.lower_bounds_ for each in named.values()]
        ax, first = axes(ax, "EM step", "Log likelihood of a row, penalised", grid="y"), 0
    else:
        raise InputError("Give fitted rules that have a history_, or fitted mixtures, not both.")
    lines: list[Artist] = []
    for k, curve in enumerate(curves):
        points = thinned(first + np.arange(float(len(curve))), as_floats(curve))
        dots = marker(k) if len(curve) <= 40 else ""
        lines += ax.plot(*points, color=color(k), linewidth=1.6, marker=dots, markersize=4)
    whole(ax.xaxis)
    key(ax, lines, named)
    return ax


def solution_region(
    X: Data, y: Data, *, margin: float = 0.0, path: Data = None, ax: Axes | None = None
) -> Axes:
    """The weights that separate two classes by a `margin`, in a weight space of two dimensions.

    Each row, with its sign changed in the first class, bounds the region by a line. Up to 30 rows
    are drawn as vectors with their lines.

    Parameters
    ----------
    X : (n,), (n, 1) or (n, 2) rows
        One column has an intercept and a weight. Two have a weight each, and no intercept.
    y : (n,) labels
    margin : float
    path : (steps, 2) array, optional
        Weights to join in order, such as the `path_` of a rule trained with `plain=True`.
    """
    rows = as_rows(X)
    (classes, codes), d = labelled(len(rows), y), rows.shape[1]
    if d > 2 or len(classes) != 2 or not np.isfinite(rows).all():
        raise InputError("A solution region needs two classes, and one or two complete columns.")
    trail = np.empty((0, 2)) if path is None else as_floats(path)
    if trail.shape[1:] != (2,) or not np.isfinite(trail).all() or not 0 <= margin < np.inf:
        raise InputError("path must be (steps, 2) weights, and margin must be 0 or more.")
    vectors = np.c_[np.ones(len(rows)), rows][:, -2:] * (2 * codes[:, None] - 1)
    reach = 1.25 * max(np.abs(vectors).max(), np.abs(trail).max(initial=0)) or 1.0
    if len(far := _clipped(vectors, margin, 1e6 * reach)):  # bring the region's tip into view
        reach = max(reach, 1.6 * np.abs(far).max(axis=1).min())
    names = ["Intercept"] * (d == 1) + [f"Weight of {name}" for name in column_names(X, d)]
    ax = axes(ax, names[0], names[1], size=(4.8, 5))

    entries: dict[str, Artist] = {}
    if len(region := _clipped(vectors, margin, reach)):
        (entries["solution region"],) = ax.fill(*region.T, fc=(COLORS[2], 0.3), ec=COLORS[2])
    drawn = np.arange(0, len(rows), 1 + (len(rows) - 1) // _MOST_SAMPLES)
    normals = vectors[drawn][vectors[drawn].any(axis=1)]
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    feet, along = margin * normals / lengths**2, 2 * reach * normals[:, ::-1] * [1, -1] / lengths
    ends = np.stack([feet - along, feet + along], axis=1)
    ax.add_collection(LineCollection(list(ends), colors=RULE, linewidths=0.6, zorder=1))
    for k, name in enumerate([f"{classes[0]}, negated", str(classes[1])]):
        tips = vectors[drawn][codes[drawn] == k]
        spokes = np.stack([0 * tips, tips], axis=1).reshape(-1, 2)
        how: Style = {"marker": marker(k), "markevery": slice(1, None, 2), "markersize": 5}
        (entries[f"class {name}"],) = ax.plot(*spokes.T, color=color(k), linewidth=0.9, **how)
    if len(trail):
        (entries["corrections"],) = ax.plot(*trail[:: 1 + len(trail) // 300].T, **_TRAIL)
        ax.plot(*trail[-1], "*", color=INK, markersize=12, markeredgecolor="white", zorder=5)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    key(ax, list(entries.values()), entries)
    remark(
        ax,
        "no weights separate the classes" * (not len(far)),
        f"{len(drawn)} of {len(rows):,} rows drawn" * (len(drawn) < len(rows)),
    )
    return ax


def _clipped(vectors: Floats, margin: float, reach: float) -> Floats:
    """The corners of the part of a square where every vector's product exceeds the margin."""
    corners: Floats = reach * np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
    while len(vectors) and len(corners):
        # With no margin every line meets the tip, and rounding must not make them all cut it.
        slacks, noise = corners @ vectors.T - margin, 1e-14 * reach * np.abs(vectors).sum(axis=1)
        slacks[np.abs(slacks) <= noise] = 0
        if (slacks.max(axis=0) <= 0).any():
            return corners[:0]
        least = slacks.min(axis=0)
        slack, is_cutting = slacks[:, least.argmin()], least < 0
        is_cutting[least.argmin()] = False
        vectors, kept = vectors[is_cutting], []
        for i in range(len(corners)):
            if slack[i - 1] * slack[i] < 0:
                share = slack[i - 1] / (slack[i - 1] - slack[i])
                kept.append(corners[i - 1] + share * (corners[i] - corners[i - 1]))
            kept += [corners[i]] * bool(slack[i] >= 0)
        corners = np.reshape(kept, (-1, 2))
    return corners


def kmeans_steps(X: Data, init: Data, *, max_iter: int = 20, ax: Axes | None = None) -> Axes:
    """The path of each centre under Lloyd's steps from `init` (K, 2), over the last partition."""
    rows, trail = as_matrix(X), [np.array(init, np.float64, ndmin=2)]
    if rows.shape[1] != 2:
        raise InputError(f"This figure needs rows of two columns, not {rows.shape[1]:,}.")
    is_settled = False
    while not is_settled and len(trail) <= require_count("max_iter", max_iter):
        model = KMeans(len(trail[0]), init=trail[-1], max_iter=1, algorithm="lloyd").fit(X)
        if model.cluster_centers_.shape != trail[0].shape:
            raise InputError("There are fewer different rows than centres.")
        is_settled = np.array_equal(model.labels_, nearest_centres(trail[-1], rows))
        trail.append(model.cluster_centers_)
    limits = extent(rows, trail[0])
    ax = decision_regions(model, X, model.labels_, limits=limits, ax=ax)
    for path in np.swapaxes(trail, 0, 1):
        steps = ax.plot(*path.T, **_TRAIL)
    start = ax.plot(*trail[0].T, "o", color="white", markeredgecolor=INK, markersize=7, zorder=5)
    end = ax.plot(*trail[-1].T, "*", color=INK, markersize=13, markeredgecolor="white", zorder=5)
    count = f"{len(trail) - 1} step{'s' * (len(trail) != 2)}"
    key(ax, [*start, *steps, *end], ["start", count, "settled" if is_settled else "latest"])
    return ax
