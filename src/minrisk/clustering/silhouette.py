"""The silhouette: how much nearer each row is to its own cluster than to the next."""

import functools
from collections.abc import Callable

import numpy as np

from minrisk.clustering.distances import METRICS, as_distances, as_points, strip_height
from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.errors import InputError, require_choice
from minrisk.core.labels import as_labels, factorise
from minrisk.kernels.products import aligned, as_panels
from minrisk.kernels.silhouette import add_strip, measure_means
from minrisk.kernels.strips import fill_distances
from minrisk.kernels.tile import LANES

Tally = tuple[Integers, Integers, Floats]
"""The codes, ends and state of `kernels.silhouette`."""
_WIDE = 40
_LONGEST_STRIP = 100_000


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
    other clusters.

    Parameters
    ----------
    X : (n, d) array or frame
        Or with `metric="precomputed"` the distances, square or condensed.
    labels : (n,) numbers or text
        Of at least two clusters.
    metric : "euclidean" or "precomputed"

    Examples
    --------
    >>> silhouette_samples([[0], [1], [5]], ["a", "a", "b"]).tolist()
    [0.8, 0.75, 0.0]
    """
    require_choice("metric", metric, METRICS)
    data = as_distances(X) if metric == "precomputed" else as_points(X)[0]
    codes = factorise(as_labels(labels))[1]
    sizes, n = np.bincount(codes), len(data)
    if len(codes) != n:
        raise InputError(f"There are {len(codes)} labels for {n} rows: give one for each row.")
    if len(sizes) < 2:
        raise InputError("A silhouette compares clusters, so it needs at least 2. There is 1.")
    order, ends = np.argsort(codes, kind="stable"), np.hstack([0, np.cumsum(sizes)])
    state = np.repeat([[0], [0], [np.inf]], n, axis=1)
    tally = codes[order], ends, state
    if metric == "precomputed":
        _add_strips(functools.partial(_given_strip, data, order), strip_height(n, 1), tally)
    else:
        _measure(data, order, tally)
    a, b = means = np.empty((2, n))
    means[:, order] = state[1:]
    larger = np.maximum(a, b)
    return np.divide(b - a, larger, out=np.zeros(n), where=(sizes[codes] > 1) & (larger > 0))


def _measure(points: Floats, order: Integers, tally: Tally) -> None:
    """Strips halve the distances to measure, which with many columns repays storing them."""
    n, d = points.shape
    if d > _WIDE and n <= _LONGEST_STRIP:
        panels = aligned((-(-n // LANES), d, LANES))
        for first in range(0, n, size := block_size(d)):
            part = as_panels(points[order[first : first + size]])
            panels[first // LANES :][: len(part)] = part
        strip = functools.partial(_measured_strip, points, order, panels)
        _add_strips(strip, strip_height(n, d), tally)
    else:
        points, size = points.take(order, axis=0), block_size(n * (d + 8) // 128)
        list(map_blocks(lambda rows: measure_means(points, rows.start, rows.stop, *tally), n, size))


def _add_strips(strip: Callable[[slice], Floats], height: int, tally: Tally) -> None:
    for number, distances in enumerate(map_blocks(strip, len(tally[0]), height)):
        add_strip(distances, number * height, *tally)


def _given_strip(distances: Floats, order: Integers, rows: slice) -> Floats:
    return distances.take(order[rows], axis=0).take(order[rows.start :], axis=1)


def _measured_strip(points: Floats, order: Integers, panels: Floats, rows: slice) -> Floats:
    own, later = points[order[rows]], panels[rows.start // LANES :]
    strip = np.empty((len(own), len(later) * LANES))
    fill_distances(later, own, 0, strip)
    return strip
