"""Pictures of a clustering."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from minrisk.clustering.dendrogram import as_linkage, cut, cut_levels
from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import InputError, require_choice, require_count
from minrisk.plots.canvas import DASHED, PLAIN, Style, axes, key, remark, shown, whole
from minrisk.plots.style import BLUE, MUTED, color

if TYPE_CHECKING:
    from minrisk.clustering.validity import ClusterCount

_CRITERIA = {
    "gap": "Gap statistic",
    "error": "Squared error within clusters",
    "silhouette": "Mean silhouette",
    "bic": "BIC of a normal mixture",
    "separation": "Separation",
    "duda_hart": "Duda-Hart z of one more split",
    "jump": "Jump in the dendrogram",
}


def dendrogram(
    Z: Data,
    n_clusters: int | None = None,
    *,
    labels: Data = None,
    leaves: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """The last merges of a linkage matrix, down to so many `leaves`.

    A leaf of several rows shows their number in brackets, and a single row its label or its place
    from 1. With `n_clusters` the cut is drawn, and each cluster has the colour of its number.
    """
    matrix = as_linkage(Z)
    n, parts = len(matrix) + 1, matrix[:, :2].astype(np.int64)
    count = 1 if n_clusters is None else n_clusters
    clusters = cut(matrix, count)
    if labels is not None and len(labels := np.asarray(labels)) != n:
        raise InputError(f"There are {len(labels):,} labels for {n:,} rows: give one for each.")
    lowest = 2 * n - min(n, require_count("leaves", leaves))  # the first merge that is drawn

    tips: list[int] = []
    stack = [2 * n - 2]
    while stack:
        if (node := stack.pop()) < lowest:
            tips.append(node)
        else:
            stack += parts[node - n, ::-1].tolist()
    x = {node: float(place) for place, node in enumerate(tips)}
    y = dict.fromkeys(tips, 0.0)
    lines, colors = [], []
    for node in range(lowest, 2 * n - 1):
        a, b = parts[node - n]
        x[node], y[node] = (x[a] + x[b]) / 2, matrix[node - n, 2]
        for child in a, b:
            corner, own = (x[child], y[node]), color(clusters[_some_row(matrix, child)])
            lines += [[(x[child], y[child]), corner], [corner, (x[node], y[node])]]
            colors += [own if top < 2 * n - count else MUTED for top in (child, node)]

    ax = axes(
        ax, "Rows" if len(tips) == n else "Branches (rows)", "Height of the merge", size=(6, 3.6)
    )
    ax.add_collection(LineCollection(lines, colors=colors, linewidths=1.4, capstyle="projecting"))
    if 1 < count <= len(tips):
        levels = np.append(0, cut_levels(matrix))
        ax.axhline(levels[n - count : n - count + 2].mean(), **DASHED)
        remark(ax, f"cut into {count:,} clusters")
    names = [
        f"({matrix[t - n, 3]:,.0f})"
        if t >= n
        else shown(t + 1 if labels is None else labels[t], 16)
        for t in tips
    ]
    is_long = len(tips) * max(map(len, names)) > 55
    ax.set_xticks(range(len(tips)), names, rotation=90 * is_long, fontsize=7.5, **PLAIN)
    ax.tick_params(bottom=False, pad=1)
    ax.spines["bottom"].set_visible(False)
    ax.set(xlim=(-0.8, len(tips) - 0.2), ylim=(0, 1.04 * max(y.values()) or 1))
    return ax


def _some_row(matrix: Floats, node: int) -> int:
    """A row under a node. Rows have the least numbers, so the lesser part soon leads to one."""
    while node > len(matrix):
        node = int(matrix[node - len(matrix) - 1, :2].min())
    return node


def cluster_criterion(
    counts: "ClusterCount", criterion: str = "gap", *, ax: Axes | None = None
) -> Axes:
    """One index from `count_clusters` against the number of clusters, with its recommendation.

    `criterion` is "gap", with a band of one standard error, "error", "silhouette", "bic",
    "separation", "duda_hart" or "jump". If only one count was tried, its error is drawn.
    """
    require_choice("criterion", criterion, _CRITERIA)
    table = counts.table
    criterion = criterion if criterion in table.columns else "error"
    sizes, values = table["clusters"].to_numpy(), as_floats(table[criterion].to_numpy())
    ax = axes(ax, "Number of clusters", _CRITERIA[criterion], grid="y")
    ax.plot(sizes, values, "o-", color=BLUE, linewidth=1.8, markersize=4)
    handles: list[Artist] = [ax.axvline(counts.n_clusters, **DASHED)]
    names = [f"recommended: {counts.n_clusters}"]
    if criterion == "gap":
        noise = table["gap_se"].to_numpy()
        how: Style = {"color": BLUE, "alpha": 0.15, "linewidth": 0}
        handles.append(ax.fill_between(sizes, values - noise, values + noise, **how))
        names.append("one standard error")
    whole(ax.xaxis)
    key(ax, handles, names)
    return ax
