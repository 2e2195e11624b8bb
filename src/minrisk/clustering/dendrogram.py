"""Reading a linkage matrix: cuts, and the largest jump in height."""

from typing import NamedTuple

import numpy as np

from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.errors import InputError, require_count, require_positive


class Jump(NamedTuple):
    """A cut at any height between `low` and `high` leaves `n_clusters`."""

    n_clusters: int
    low: float
    high: float


def as_linkage(linkage: Data) -> Floats:
    """A checked linkage matrix."""
    matrix = np.asarray(linkage, np.float64)
    if matrix.ndim == 2 and matrix.shape[1] == 4:
        parts, m = matrix[:, :2], len(matrix)
        is_tree = np.array_equal(np.sort(parts, axis=None), np.arange(2 * m))
        if is_tree and (m + np.arange(m) >= parts.T).all() and (matrix[:, 2] >= 0).all():
            return matrix
    raise InputError("This is not a linkage matrix. `minrisk.linkage` makes one.")


def cut_levels(matrix: Floats) -> Floats:
    """The height that a cut must pass to make each merge: a centroid's may be below the last."""
    return np.maximum.accumulate(matrix[:, 2])


def cut(
    linkage: Data, n_clusters: int | None = None, *, distance_threshold: float | None = None
) -> Integers:
    """Each row's cluster, (n,), numbered from 0 in the order of their first rows.

    The merges stop when `n_clusters` are left, or at the first that reaches `distance_threshold`.

    Examples
    --------
    >>> from minrisk import linkage
    >>> cut(linkage([[0, 0], [10, 0], [5, 9]], "centroid"), 2).tolist()
    [0, 0, 1]
    """
    matrix = as_linkage(linkage)
    n = len(matrix) + 1
    check_cut(n, n_clusters, distance_threshold)
    merges = n - int(n_clusters or 0)
    if distance_threshold is not None:
        merges = int(np.count_nonzero(cut_levels(matrix) < distance_threshold))
    tops = np.arange(n + merges)
    tops[matrix[:merges, :2].astype(np.int64)] = n + np.arange(merges)[:, None]
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    firsts = np.full(len(tops), n)
    np.minimum.at(firsts, tops[:n], np.arange(n))
    leaders = firsts[tops[:n]]
    return np.asarray(np.cumsum(leaders == np.arange(n))[leaders] - 1)


def check_cut(rows: int, n_clusters: int | None, distance_threshold: float | None) -> None:
    """Refuse a cut that a tree of so many rows does not have."""
    if (n_clusters is None) == (distance_threshold is None):
        raise InputError("Give one of n_clusters and distance_threshold, and None for the other.")
    if n_clusters is None:
        if distance_threshold not in (0, np.inf):
            require_positive("distance_threshold", distance_threshold)
    elif require_count("n_clusters", n_clusters) > rows:
        raise InputError(f"n_clusters={n_clusters} is more than the rows, n_samples={rows}.")


def largest_jump(linkage: Data, max_clusters: int | None = None) -> Jump:
    """The widest gap between the heights of two successive merges.

    Every tree has one, so it does not show that there are clusters. It leaves 1 cluster only if
    no merge is higher than the one before.

    Examples
    --------
    >>> from minrisk import linkage
    >>> largest_jump(linkage([[0], [1], [10], [12], [20]], "single"))
    Jump(n_clusters=3, low=2.0, high=8.0)
    """
    falling = cut_levels(as_linkage(linkage))[::-1]
    if max_clusters is not None:
        falling = falling[: require_count("max_clusters", max_clusters)]
    gaps = falling[:-1] - falling[1:]
    if not gaps.any():
        return Jump(1, float(falling.max(initial=0)), np.inf)
    widest = int(gaps.argmax())
    return Jump(widest + 2, float(falling[widest + 1]), float(falling[widest]))
