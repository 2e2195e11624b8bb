"""What a rule decides over a plane."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from contourpy import contour_generator
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter

from minrisk.core.arrays import Data, Floats, Integers, Labels, as_floats
from minrisk.core.errors import InputError, listed
from minrisk.core.inputs import as_matrix
from minrisk.core.labels import places_of
from minrisk.decision.decision import STATUSES
from minrisk.plots.canvas import axes, key, remark
from minrisk.plots.points import (
    MOST_NAMED,
    checked_limits,
    column_names,
    extent,
    labelled,
    name_at_medians,
    not_drawn,
    scatter,
    some_rows,
)
from minrisk.plots.style import FEW, INK, MUTED, color

_GRID, _HALVINGS = 101, 2
_BORDER = 4
_TINT = 0.16


def trained_columns(rule: Any, count: int) -> list[str] | None:
    """The names of a fitted rule's columns, if it has any. There must be `count` of them."""
    names = getattr(rule, "feature_names_in_", getattr(rule, "features", None))
    found = getattr(rule, "n_features_in_", None if names is None else len(names))
    if found != count:
        state = "is not fitted" if found is None else f"has {found:,}"
        what = "one column" if count == 1 else "two columns"
        raise InputError(f"This figure needs a rule fitted to {what}, and this one {state}.")
    return None if names is None else list(names)


def as_trained(points: Floats, names: list[str] | None) -> Data:
    return points if names is None else pl.DataFrame(points, names, orient="row")


def decision_regions(
    rule: Any,
    X: Data = None,
    y: Data = None,
    *,
    ellipses: Sequence[float] = (2.0,),
    limits: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """The regions and boundaries of a rule of two columns, with samples and Mahalanobis ellipses.

    Parameters
    ----------
    rule : fitted classifier or clustering
        Anything with `predict`. A `Rule` or `MinimumRisk` shows its actions; rejections are grey.
    X, y : (n, 2) rows and (n,) labels, optional
    ellipses : sequence of float
        The Mahalanobis distances to draw around each normal class or component.
    limits : ((left, right), (bottom, top)), optional
        By default those of X, or of the normal classes.
    """
    names, (means, roots, owners) = trained_columns(rule, 2), _normals(rule)
    points, codes, rows = np.empty((0, 2)), np.arange(0), 0
    classes = _classes(rule)
    if X is not None:
        matrix = _columns_of(X, names)
        rows = len(matrix)
        codes = labelled(rows, y, None if y is None else classes)[1]
        drawn = some_rows(matrix, codes)
        drawn = drawn[np.isfinite(matrix[drawn]).all(axis=1)]
        points, codes = as_floats(matrix[drawn]), codes[drawn]
    reach = np.linalg.norm(roots, axis=2) * (max(ellipses, default=0) if rows else 3)
    if limits is None and not rows + len(means):
        raise InputError("Give the rows X, or limits, so that it is clear where to look.")
    box = checked_limits(
        extent(points, means - reach, means + reach) if limits is None else limits, 2, 2
    )
    x_name, y_name = names or column_names(X, 2)
    ax = axes(ax, x_name, y_name, size=(5.2, 4.6) if len(classes) <= FEW else (6.4, 5.8))
    outcomes, decide = _outcomes(rule, classes, names)
    patches = _fill(ax, box, _over_grid(decide, box), outcomes, classes)

    handles = scatter(ax, points, codes)
    if y is None and rows:
        handles.popitem()[1].set(color=MUTED)
    is_few = 0 < len(means) <= min(FEW, len(classes))
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 73))
    for mean, root, k in zip(means, roots, owners, strict=True):
        for radius in ellipses:
            ring = mean[:, None] + radius * root @ [circle.real, circle.imag]
            ax.plot(*ring, color=color(k), linewidth=1.2 if is_few else 0.5)
    if is_few and len(ellipses):
        ax.plot(*means.T, "+", color=INK, markersize=7, markeredgewidth=1.2)
    ax.set(xlim=box[0], ylim=box[1])
    if len(handles) > FEW:
        name_at_medians(ax, points, codes, classes)
    entries = {str(classes[k]): handle for k, handle in handles.items()}
    entries |= {name: patch for name, patch in patches.items() if name not in entries}
    if len(entries) <= MOST_NAMED:
        key(ax, list(entries.values()), entries)
    rings = f"ellipses at Mahalanobis distance {', '.join(f'{r:g}' for r in ellipses)}"
    remark(ax, rings * bool(len(means) and len(ellipses)), not_drawn(ax, points, rows))
    return ax


def _classes(rule: Any) -> Labels:
    """A classifier's classes, or the numbers of the centres of k-means or of a mixture."""
    for each in "cluster_centers_", "weights_":
        if hasattr(rule, each) and hasattr(rule, "fit_predict"):
            return np.arange(len(getattr(rule, each)))
    return np.asarray(rule.classes_)


def _columns_of(X: Data, names: list[str] | None) -> Floats:
    if names is not None and hasattr(X, "columns"):
        if absent := [name for name in names if name not in X.columns]:
            raise InputError(f"X lacks the rule's column {listed(absent)}.")
        X = X[names]
    if (matrix := as_matrix(X)).shape[1] != 2:
        raise InputError(f"X must have the rule's two columns, not {matrix.shape[1]:,}.")
    return matrix


def _normals(rule: Any) -> tuple[Floats, Floats, Integers]:
    """The mean, a root of the covariance, and the class, of each normal density in a rule."""
    for inner in "classifier_", "density_":
        rule = getattr(rule, inner, rule)
    # A mixture's shape leaves out a redundant column, and then it has no ellipses.
    if not hasattr(getattr(rule, "shape_", None), "covariance") or rule.shape_.means.shape[1] < 2:
        return np.empty((0, 2)), np.empty((0, 2, 2)), np.arange(0)
    count = len(rule.means_)
    variances, directions = np.linalg.eigh([rule.shape_.covariance(k) for k in range(count)])
    roots = directions * np.sqrt(np.maximum(variances, 0))[:, None]
    return rule.means_, roots, getattr(rule, "owners_", np.arange(count))


def _outcomes(
    rule: Any, classes: Labels, names: list[str] | None
) -> tuple[list[Any], Callable[[Floats], Integers]]:
    """What the rule can say, and a function from points to places there; rejections are below 0."""
    if not hasattr(rule, "decide"):

        def predict(points: Floats) -> Integers:
            said, places = np.unique(rule.predict(as_trained(points, names)), return_inverse=True)
            return places_of(said, classes).take(places)

        return classes.tolist(), predict
    actions = rule.decide(as_trained(np.zeros((1, 2)), names)).terms.actions.tolist()

    def decide(points: Floats) -> Integers:
        decision = rule.decide(as_trained(points, names))
        status = decision.status_codes
        return np.asarray(np.where(status, -status, decision.best_action))

    return [*actions, *STATUSES[:0:-1]], decide


def _over_grid(decide: Callable[[Floats], Integers], box: Floats) -> Integers:
    """Decisions on a fine grid. After a coarse pass the rule is asked only near its boundaries."""

    def ask(is_asked: Any) -> Integers:
        return decide(box[:, 0] + np.argwhere(is_asked) * np.diff(box).T / (len(is_asked) - 1))

    chosen = ask(np.ones((_GRID, _GRID), bool)).reshape(_GRID, _GRID)
    for _ in range(_HALVINGS):
        chosen = chosen.repeat(2, 0).repeat(2, 1)[:-1, :-1]
        if (is_near := maximum_filter(chosen, 5) != minimum_filter(chosen, 5)).any():
            chosen[is_near] = ask(is_near)
    return chosen


def _fill(
    ax: Axes, box: Floats, chosen: Integers, outcomes: list[Any], classes: Labels
) -> dict[str, Artist]:
    """Paint each outcome's region. An action that is a class has that class's colour."""
    owners = list(dict.fromkeys([*classes.tolist(), *outcomes]))
    step, patches = np.diff(box)[:, 0] / (len(chosen) - 1), dict[str, Artist]()
    # A border of the same decisions, then of none, closes each outline out of sight.
    padded = np.pad(np.pad(chosen, _BORDER, "edge"), _BORDER, constant_values=len(outcomes))
    for place in sorted(np.unique(chosen).tolist(), key=lambda place: place % len(outcomes)):
        name, is_own = outcomes[place], padded == place
        tint = (color(owners.index(name)), _TINT) if place >= 0 else (MUTED, -0.18 * place)
        # A slight blur takes the steps out of the outline, and only its surroundings need it.
        cells = np.argwhere(is_own)
        low, high = cells.min(axis=0) - _BORDER, cells.max(axis=0) + _BORDER + 1
        inside = gaussian_filter(is_own[low[0] : high[0], low[1] : high[1]].astype(float), 0.9)
        rings = [
            _simplified(ring) + low - 2 * _BORDER
            for ring in contour_generator(z=inside.T).lines(0.5)
        ]
        outline = Path.make_compound_path(*(Path(box[:, 0] + step * ring) for ring in rings))
        patch = PathPatch(outline, facecolor=tint, edgecolor=MUTED, linewidth=0.7)
        patches[str(name)] = ax.add_artist(patch)
    return patches


def _simplified(ring: Any) -> Floats:
    """Fewer points, within a third of a cell of the line."""
    path = Path(ring)
    path.simplify_threshold = 0.33
    return as_floats(path.cleaned(simplify=True).vertices)[:-1]
