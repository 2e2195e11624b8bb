"""Pictures of labelled rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from minrisk.core.arrays import Data, Floats, Integers, as_floats
from minrisk.core.errors import require_choice, require_count
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import as_matrix
from minrisk.features.discriminants import FisherProjection
from minrisk.features.pca import PCA
from minrisk.plots.canvas import PLAIN, Style, axes, key, remark, shown, whole
from minrisk.plots.points import (
    MOST_NAMED,
    column_names,
    labelled,
    name_at_medians,
    not_drawn,
    one_column,
    scatter,
    some_rows,
    span,
)
from minrisk.plots.style import FEW, INK, color

_MOST_FITTED = 20_000


def projection(
    X: Data, y: Data = None, *, method: str = "auto", mark: Data = None, ax: Axes | None = None
) -> Axes:
    """The rows in a plane, by class. Of many rows, about 1,500 are drawn.

    Parameters
    ----------
    X : (n, d) array or data frame
        Two columns are drawn as they are, and one as histograms, unless a method is named.
    y : (n,) labels, optional
    method : "auto", "fisher" or "pca"
        Fisher's variates, or the principal axes of the standardised columns. With two classes the
        second axis is the principal one of what the first leaves. "auto" takes Fisher's only with
        five rows a column, since with fewer they would part the classes even in noise.
    mark : row numbers or (n,) flags, optional
        Rows to ring, such as those that were misclassified.
    """
    require_choice("method", method, ("auto", "fisher", "pca"))
    matrix = as_matrix(X)
    (n, d), (classes, codes) = matrix.shape, labelled(len(matrix), y)
    if d == 1:
        return class_histograms(matrix[:, 0], y, name=column_names(X, 1)[0], ax=ax)
    marked = np.arange(0) if mark is None else np.arange(n)[mark]
    marked = marked[:: 1 + len(marked) // 300]
    drawn = np.union1d(some_rows(matrix, codes), marked)
    if d == 2 and method == "auto":
        points, names = as_floats(matrix[drawn]), column_names(X, 2)
    else:
        is_ample = len(classes) > 1 and n - len(classes) >= 5 * d
        fitted = stratified_subset(codes, max(_MOST_FITTED, 10 * d), 0)
        is_fisher = method == "fisher" or (method == "auto" and is_ample)
        points, names = _plane(matrix[fitted], codes[fitted] if is_fisher else None, matrix[drawn])
        points = points.round(9)  # or an axis with no spread would magnify its rounding errors
    ax = axes(ax, names[0], names[1], size=(5.2, 4.2) if len(classes) <= FEW else (6.4, 5.8))
    is_whole = np.isfinite(points).all(axis=1)
    points, drawn = points[is_whole], drawn[is_whole]
    handles = scatter(ax, points, codes[drawn])
    if len(marked):
        rings = points[np.isin(drawn, marked)].T
        ax.plot(*rings, "o", color=INK, fillstyle="none", markersize=8, markeredgewidth=0.8)
    ax.set(xlim=span(points[:, 0]), ylim=span(points[:, 1]))
    if len(handles) > FEW:
        name_at_medians(ax, points, codes[drawn], classes)
    if len(classes) > 1 and len(handles) <= MOST_NAMED:
        key(ax, list(handles.values()), classes[list(handles)])
    named = f"the {MOST_NAMED} largest classes are named" * (len(handles) > MOST_NAMED)
    remark(ax, named, not_drawn(ax, points, n))
    return ax


def _plane(X: Floats, codes: Integers | None, rows: Floats) -> tuple[Floats, list[str]]:
    """The coordinates of `rows` in a plane that is fitted to X, and the names of its axes."""
    if codes is None:
        pca = PCA(min(2, len(X)), standardize=True).fit(X)
        shares = np.append(pca.explained_variance_ratio_, 0)[:2]
        names = [f"Principal axis {j + 1} ({s:.0%} of the variance)" for j, s in enumerate(shares)]
        return np.c_[pca.transform(rows), np.zeros(len(rows))][:, :2], names
    fisher = FisherProjection().fit(X, codes)
    scores, shares = fisher.transform(rows), fisher.explained_variance_ratio_
    if len(shares) > 1:
        return scores[:, :2], [
            f"Fisher axis {j + 1} ({shares[j]:.0%} of the separation)" for j in (0, 1)
        ]
    rest = PCA(standardize=True).fit_transform(rows)
    rest -= scores @ np.linalg.lstsq(scores, rest)[0]
    return np.c_[scores, PCA(1).fit_transform(rest)], ["Fisher axis", "Principal axis of the rest"]


def class_histograms(
    values: Data,
    y: Data = None,
    *,
    bins: int | None = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The histogram of one measurement in each class, on shared bins.

    Up to four classes overlap, in counts of rows. More have a line each, scaled to its own peak,
    and of more than 40 the largest are shown. `name` defaults to that of a series.
    """
    name = name or str(getattr(values, "name", None) or "Value")
    numbers = one_column(values)
    classes, codes = labelled(len(numbers), y)
    edges = _edges(numbers, len(classes), bins)
    is_in = (edges[0] <= numbers) & (numbers <= edges[-1])
    count = len(edges) - 1
    places = ((numbers[is_in] - edges[0]) * (count / np.ptp(edges))).astype(np.int64)
    cells = codes[is_in] * count + np.minimum(places, count - 1)
    counts = np.bincount(cells, minlength=len(classes) * count).reshape(-1, count)
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_NAMED])
    is_stacked = len(kept) > 4
    size = 5.2, max(3.2, 0.9 + 0.19 * len(kept))
    ax = axes(ax, name, "" if is_stacked else "Rows", size=size, grid="x" if is_stacked else "y")
    handles: list[Patch] = []
    for line, k in enumerate(kept):
        base = -line * is_stacked
        heights = counts[k] * (0.9 / max(1, counts[k].max()) if is_stacked else 1)
        fill: Style = {"facecolor": (color(k), 0.7 if is_stacked else 0.3), "edgecolor": color(k)}
        how: Style = {"fill": True, "linewidth": 0.5 if is_stacked else 1.3}
        handles.append(ax.stairs(base + heights, edges, baseline=base, **fill, **how))
    if np.ptp(edges) > 1.5 and (numbers[is_in][:5000] % 1 == 0).all() and edges[-1] < 1000:
        whole(ax.xaxis)
    if is_stacked:
        ax.set_yticks(0.3 - np.arange(len(kept)), map(shown, classes[kept]), color=INK, **PLAIN)
        ax.tick_params(left=False)
        ax.spines["left"].set_visible(False)
        ax.set_ylim(0.8 - len(kept), 1)
    else:
        whole(ax.yaxis)
        if len(classes) > 1:
            key(ax, handles, classes)
    missing = int(np.isnan(numbers).sum())
    beyond = len(numbers) - int(is_in.sum()) - missing
    remark(
        ax,
        f"the {len(kept)} largest of {len(classes):,} classes" * (len(kept) < len(classes)),
        f"{missing:,} missing" * bool(missing),
        f"{beyond:,} off the scale" * bool(beyond),
    )
    return ax


def _edges(values: Floats, classes: int, bins: int | None) -> Floats:
    """Equal bins. Unless they are counted, each holds as many steps of rounded values."""
    low, high = span(values, margin=0)
    if bins is not None:
        return np.linspace(low, high, require_count("bins", bins) + 1)
    if not (values == low).any():  # all are the same, midway between the limits
        return low + (high - low) * np.arange(-2.0, 4)
    wanted = (high - low) / np.clip(4 * np.cbrt(len(values) / classes), 8, 60)
    some = values[:: 1 + len(values) // 5000]
    step = np.diff(np.unique(some[(low <= some) & (some <= high)])).min(initial=high - low)
    step = max(step, wanted / 1000)
    wide = step * max(1, round(wanted / step))
    return as_floats(low - step / 2 + wide * np.arange(int((high - low + step / 2) / wide) + 2))
