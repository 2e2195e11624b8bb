"""The silhouette: how much nearer each row is to its own cluster than to the next."""

import functools

import numpy as np

from minrisk.clustering.distances import METRICS, as_distances, as_points
from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import InputError, require_choice
from minrisk.core.labels import as_labels, factorise
from minrisk.kernels.silhouette import mean_distances


def silhouette(X: Data, labels: Data, *, metric: str = "euclidean") -> float:
    """The mean of `silhouette_samples`: near 1 for tight clusters far apart, near 0 for none.

    Examples
    --------
    >>> round(silhouette([[0], [1], [10], [11]], ["a", "a", "b", "b"]), 3)
    0.9
    """
    return float(silhouette_samples(X, labels, metric=metric).mean())


def silhouette_samples(X: Data, labels: Data, *, metric: str = "euclidean") -> Floats:
    """Each row's (b - a) / max(a, b), (n,), or 0 for a row that is alone in its cluster.

    a is its mean distance to the rest of its cluster, and b the least of its mean distances to the
    other clusters. X is (n, d), or with `metric="precomputed"` the distances, square or condensed.
    """
    require_choice("metric", metric, METRICS)
    data = as_distances(X) if metric == "precomputed" else as_points(X)[0]
    codes = factorise(as_labels(labels))[1]
    sizes, n = np.bincount(codes), len(data)
    if len(codes) != n:
        raise InputError(f"There are {len(codes)} labels for {n} rows: give one for each row.")
    if len(sizes) < 2:
        raise InputError("A silhouette compares clusters, so it needs at least 2. There is 1.")
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(sizes)
    a, b = np.empty(n), np.empty(n)
    if metric == "precomputed":
        work = functools.partial(_mean_given_distances, order, sizes)
        fill_blocks(work, data, codes, a, b, size=block_size(n))
    else:
        work = functools.partial(mean_distances, data[order], ends)
        fill_blocks(work, data, codes, a, b, size=block_size(n * (data.shape[1] + 8) // 128))
    larger = np.maximum(a, b)
    return np.divide(b - a, larger, out=np.zeros(n), where=(sizes[codes] > 1) & (larger > 0))


def _mean_given_distances(
    order: Integers, sizes: Integers, distances: Floats, own: Integers, a: Floats, b: Floats
) -> None:
    sums = np.add.reduceat(distances.take(order, axis=1), np.cumsum(sizes) - sizes, axis=1)
    rows = np.arange(len(own))
    a[:] = sums[rows, own] / np.maximum(sizes[own] - 1, 1)
    sums[rows, own] = np.inf
    b[:] = (sums / sizes).min(axis=1)
