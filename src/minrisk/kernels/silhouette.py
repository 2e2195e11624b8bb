"""Each point's mean distance to its own cluster, and to the nearest other."""

import numpy as np

from minrisk.kernels.compiler import Indices, Matrix, OutVector, kernel
from minrisk.kernels.products import difference_tile, line_start, transpose_into
from minrisk.kernels.tile import LANES, ROWS, add_rows, load, sqrt, store


@kernel
def mean_distances(
    points: Matrix, ends: Indices, queries: Matrix, own: Indices, inner: OutVector, outer: OutVector
) -> None:
    """For queries among the points, which are sorted by cluster, with cluster k up to ends[k]."""
    n, d = points.shape
    space = np.zeros((d + ROWS + 1) * LANES + 8)
    panel = space[line_start(space) :]
    spill, sums = panel[d * LANES :], panel[(d + ROWS) * LANES :]
    for first in range(0, len(queries), LANES):
        count, k = min(LANES, len(queries) - first), 0
        transpose_into(panel, 0, queries, first, count)
        clusters, within, between = own[first:], inner[first:], outer[first:]
        for lane in range(count):
            between[lane] = np.inf
        for top in range(0, n, ROWS):
            tile = sqrt(difference_tile(points, top, panel, 0))
            if top + ROWS < ends[k]:
                store(sums, 0, load(sums, 0) + add_rows(tile))
                continue
            store(spill, 0, tile)
            for point in range(top, min(top + ROWS, n)):
                store(sums, 0, load(sums, 0) + load(spill, (point - top) * LANES))
                if point + 1 == ends[k]:
                    size = ends[k] - (ends[k - 1] if k else 0)
                    for lane in range(count):
                        if clusters[lane] == k:
                            within[lane] = sums[lane] / max(size - 1, 1)
                        else:
                            between[lane] = min(between[lane], sums[lane] * (1 / size))
                    store(sums, 0, load(sums, 0) * 0.0)
                    k += 1
