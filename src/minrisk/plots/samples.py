"""Pictures of labelled rows."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from minrisk.core.arrays import Data, Floats, Integers, Labels, as_floats
from minrisk.core.errors import InputError, require_choice, require_count
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import as_matrix
from minrisk.core.labels import encode
from minrisk.features.discriminants import FisherProjection
from minrisk.features.pca import PCA
from minrisk.plots.canvas import PLAIN, Style, axes, key, remark, shown, whole, write
from minrisk.plots.style import FEW, INK, color, marker

MOST_POINTS = 1500
_MOST_FITTED = 20_000
_MOST_NAMED = 40


def labelled(rows: int, y: Data, classes: Labels | None = None) -> tuple[Labels, Integers]:
    """The classes and each row's place among them. Without labels the rows are one class."""
    classes, codes = encode(np.zeros(rows, np.int64) if y is None else y, classes)
    if len(codes) != rows:
        raise InputError(f"There are {len(codes):,} labels for {rows:,} rows: give one for each.")
    return classes, codes


def column_names(X: Data, count: int) -> list[str]:
    return [str(name) for name in getattr(X, "columns", [f"x{j + 1}" for j in range(count)])]


def span(values: Floats, margin: float = 0.05) -> tuple[float, float]:
    """Limits that hold the values, but for a few so far out that they would squeeze the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        raise InputError("There are no finite values to draw.")
    low, high = np.quantile(values[:: 1 + len(values) // 100_000], [0.02, 0.98], method="nearest")
    if high > low:
        values = values[np.abs(values - (low + high) / 2) <= 2.5 * (high - low)]
    low, high = values.min(), values.max()
    room = margin * (high - low) if high > low else max(0.5, 1e-6 * abs(low))
    return float(low - room), float(high + room)


def scatter(ax: Axes, points: Floats, codes: Integers, count: int) -> list[Artist]:
    """Draw points (n, 2), and return one artist for each class."""
    size = float(np.clip(14 / len(points) ** 0.2, 3, 6.5))
    how: Style = {"linestyle": "", "markersize": size, "markeredgewidth": 0}
    how["alpha"] = 0.9 if len(points) < 200 else 0.7
    return [
        ax.plot(*points[codes == k].T, marker=marker(k), color=color(k), **how)[0]
        for k in range(count)
    ]


def name_classes(
    ax: Axes, points: Floats, codes: Integers, classes: Labels, handles: list[Artist]
) -> None:
    """A key to the classes. Of many, each name also stands at the median of its points."""
    if len(classes) > FEW:
        for k in np.argsort(-np.bincount(codes), kind="stable")[:_MOST_NAMED]:
            if (codes == k).any():
                box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": color(k), "alpha": 0.85}
                x, y = np.median(points[codes == k], axis=0)
                write(ax, x, y, shown(classes[k], 14), bbox=box, fontsize=7.5, in_layout=False)
    if 1 < len(classes) <= _MOST_NAMED:
        key(ax, handles, classes)


def not_drawn(ax: Axes, points: Floats, rows: int) -> str:
    """Words for the rows that were sampled away, or that lie beyond the limits."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    inside = int(((low <= points) & (points <= high)).all(axis=1).sum())
    parts = [f"{len(points):,} of {rows:,} rows"] * (len(points) < rows)
    return "; ".join(parts + [f"{len(points) - inside:,} off the scale"] * (inside < len(points)))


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
    drawn = stratified_subset(codes, MOST_POINTS, 0)
    marked = np.arange(0) if mark is None else np.arange(n)[mark]
    marked = marked[:: 1 + len(marked) // 300]
    drawn = np.union1d(drawn, marked)
    drawn = drawn[~np.isnan(matrix[drawn]).all(axis=1)]
    if d == 2 and method == "auto":
        points, names = as_floats(matrix[drawn]), column_names(X, 2)
    else:
        is_ample = len(classes) > 1 and n - len(classes) >= 5 * d
        fitted = stratified_subset(codes, max(_MOST_FITTED, 10 * d), 0)
        is_fisher = method == "fisher" or (method == "auto" and is_ample)
        points, names = _plane(matrix[fitted], codes[fitted] if is_fisher else None, matrix[drawn])
    ax = axes(ax, names[0], names[1], size=(5.2, 4.2) if len(classes) <= FEW else (6.4, 5.8))
    handles = scatter(ax, points, codes[drawn], len(classes))
    if len(marked):
        rings = points[np.isin(drawn, marked)].T
        ax.plot(*rings, "o", color=INK, fillstyle="none", markersize=8, markeredgewidth=0.8)
    ax.set(xlim=span(points[:, 0]), ylim=span(points[:, 1]))
    is_whole = np.isfinite(points).all(axis=1)
    name_classes(ax, points[is_whole], codes[drawn][is_whole], classes, handles)
    remark(ax, not_drawn(ax, points[is_whole], n))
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
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "fiub" or matrix.shape[1:] not in ((), (1,)) or not matrix.ndim:
        raise InputError("Give one column of numbers.")
    numbers = as_floats(matrix).ravel()
    classes, codes = labelled(len(numbers), y)
    edges = _edges(numbers, len(classes), bins)
    is_in = (edges[0] <= numbers) & (numbers <= edges[-1])
    count = len(edges) - 1
    places = ((numbers[is_in] - edges[0]) * (count / np.ptp(edges))).astype(np.int64)
    cells = codes[is_in] * count + np.minimum(places, count - 1)
    counts = np.bincount(cells, minlength=len(classes) * count).reshape(-1, count)
    kept = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_MOST_NAMED])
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
    wanted = (high - low) / np.clip(4 * np.cbrt(len(values) / classes), 8, 60)
    some = values[:: 1 + len(values) // 5000]
    step = np.diff(np.unique(some[(low <= some) & (some <= high)])).min(initial=high - low)
    step = max(step, wanted / 1000)
    wide = step * max(1, round(wanted / step))
    return as_floats(low - step / 2 + wide * np.arange(int((high - low + step / 2) / wide) + 2))
