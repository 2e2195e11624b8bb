"""Agglomerative hierarchies, as SciPy's linkage matrix."""

from typing import Any

import numpy as np
import psutil
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from minrisk.clustering.distances import (
    METRICS,
    as_distances,
    as_points,
    is_condensed,
    rows_of_pairs,
    strip_height,
)
from minrisk.clustering.merging import (
    NO_PANELS,
    Merges,
    merge_by_means,
    room_for_merges,
    spanning_tree,
)
from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.errors import InputError, require_choice
from minrisk.kernels.chain import AVERAGE, COMPLETE, HELD, SINGLE, follow_chain
from minrisk.kernels.merges import number_merges
from minrisk.kernels.products import aligned, as_panels
from minrisk.kernels.strips import fill_distances
from minrisk.kernels.tile import LANES

METHODS = "single", "complete", "average", "centroid", "ward"
_CHAINED = {"single": SINGLE, "complete": COMPLETE, "average": AVERAGE}
_NARROW = 24  # columns, up to which measuring one row at a time is as quick as reading it back


def linkage(X: Data, method: str = "ward", *, metric: str = "euclidean") -> Floats:
    """Merge the two closest clusters until one is left.

    Parameters
    ----------
    X : (n, d) array or frame
        Or distances: SciPy's condensed form, or with `metric="precomputed"` a square matrix.
    method : "single", "complete", "average", "centroid" or "ward"
        Clusters are as far apart as their nearest rows, their farthest rows, their rows on average,
        or their means; Ward's height is the root of twice the rise in squared error.
    metric : "euclidean" or "precomputed"

    Returns
    -------
    (n - 1, 4) array
        Row i has the two clusters that merge into cluster n + i, their distance and its size.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "average").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 4.5, 3.0]]
    """
    require_choice("method", method, METHODS)
    require_choice("metric", metric, METRICS)
    if metric == "precomputed" or is_condensed(X):
        return _link_distances(X, method)
    points, exponent = as_points(X)
    firsts, places = _distinct(points)
    if _is_short_and_wide(*points.shape):
        order = np.argsort(places, kind="stable")
        distances = _all_distances(points.take(order, axis=0))
        pairs, heights = _merge_distances(distances, np.ones(len(order)), method)
        pairs = order[pairs]
    else:
        sizes = np.bincount(places).astype(np.float64)
        copies = np.flatnonzero(firsts[places] != np.arange(len(places)))
        points, originals = points.take(firsts, axis=0), firsts[places[copies]]
        del places
        pairs, heights = _merge_points(points, sizes, method)
        pairs = np.vstack([np.column_stack([originals, copies]), firsts[pairs]])
        heights = np.hstack([np.zeros(len(copies)), heights])
    return _as_matrix(pairs, np.ldexp(heights, -exponent), method)


def _is_short_and_wide(n: int, d: int) -> bool:
    """Whether no tree would help, and all the distances take under 80 MB more than the points."""
    return d > _NARROW and 1 < n <= 10 * d and n * (2 * n - d) < 10**7


def _distinct(points: Floats) -> tuple[Integers, Integers]:
    """The first of each distinct row, and each row's place among those.

    They are in order of value, so that ties fall the same way for every order of the rows.
    """
    order, is_new = np.argsort(points[:, 0]), np.ones(len(points), bool)
    if not np.diff(points[order, 0]).all():  # the first column alone does not tell the rows apart
        keys, size = np.empty(points.shape, ">u8"), block_size(points.shape[1])
        for first in range(0, len(points), size):
            bits = (points[first : first + size] + 0.0).view(np.int64)  # -0 becomes 0
            bits ^= (bits >> 63) | np.int64(-(2**63))  # unsigned, these sort as the floats do
            keys[first : first + size] = bits
        order = np.argsort(keys.view(f"V{8 * points.shape[1]}").ravel(), kind="stable")
        for first in range(1, len(points), size):
            rows = points[order[first - 1 : first + size]]
            is_new[first : first + size] = (rows[1:] != rows[:-1]).any(axis=1)
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places


def _as_matrix(pairs: Integers, heights: Floats, method: str) -> Floats:
    order = np.arange(len(heights)) if method == "centroid" else np.argsort(heights, kind="stable")
    matrix = np.empty((len(pairs), 4))
    number_merges(pairs.take(order, axis=0), matrix)
    matrix[:, 2] = heights[order]
    return matrix


def _require_memory(method: str, rows: int, values: int) -> None:
    if values > 2**22 and 8 * values > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{method.capitalize()} linkage of {rows:,} rows needs {8 * values / 1e9:,.1f} GB for "
            f"their distances, and {free / 1e9:,.1f} GB is free. Single, centroid and Ward linkage "
            "would fit: given the rows themselves, they hold no matrix of distances."
        )


def _chain(panels: Floats, rows: Floats, sizes: Floats, method: str) -> Merges:
    merges = room_for_merges(len(sizes))
    follow_chain(panels, rows, sizes, _CHAINED[method], *merges)
    return merges


def _room_for_rows(n: int, height: int) -> Floats:
    rows: Floats = aligned((height, -(-n // LANES) * LANES))
    return rows


def _all_distances(points: Floats) -> Floats:
    n = len(points)
    panels, rows = as_panels(points), _room_for_rows(n, n)

    def work(strip: slice) -> None:
        fill_distances(panels[strip.start // LANES :], points[strip], strip.start, rows[strip])
        rows[:, :n][strip.stop :, strip] = rows[strip, strip.stop : n].T

    list(map_blocks(work, n, max(strip_height(*points.shape), 2 * LANES)))
    return rows


def _merge_distances(rows: Floats, sizes: Floats, method: Any) -> Merges:
    """Merges from rows of distances that are whole panels wide, which are overwritten.

    Centroid and Ward linkage are left to SciPy, so for them every size must be 1.
    """
    if method in _CHAINED:
        return _chain(NO_PANELS, rows, sizes, method)
    n = len(rows)
    matrix = hierarchy.linkage(squareform(rows[:, :n], checks=False), method)
    members = list(range(n))
    for part in matrix[:, 0].astype(np.int64).tolist():
        members.append(members[part])
    return np.take(members, matrix[:, :2].astype(np.int64)), matrix[:, 2]


def _merge_points(points: Floats, sizes: Floats, method: str) -> Merges:
    n, d = points.shape
    if method in ("complete", "average"):
        height = n if d > _NARROW else min(n, n // 2 + HELD + 1)
        _require_memory(method, n, height * n)
        if d <= _NARROW:
            return _chain(as_panels(points), _room_for_rows(n, height), sizes, method)
        return _merge_distances(_all_distances(points), sizes, method)
    if method == "single":
        return spanning_tree(points)
    return merge_by_means(points, sizes, is_ward=method == "ward")


def _link_distances(X: Data, method: str) -> Floats:
    n = rows_of_pairs(len(X)) if is_condensed(X) else len(X)
    _require_memory(method, n, (1 + is_condensed(X) + (method not in _CHAINED)) * n * n)
    distances, rows = as_distances(X), _room_for_rows(n, n)
    if n == 1:
        return np.empty((0, 4))
    rows[:, :n] = distances
    return _as_matrix(*_merge_distances(rows, np.ones(n), method), method)
