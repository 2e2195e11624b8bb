"""Each point's mean distance to the rest of its own cluster, and its least to another.

Points are sorted by cluster: `codes` gives each one's, and cluster k is ends[k] to ends[k + 1].
The rows of `state` are a point's sum over the cluster under way, and then those two means.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import Indices, Matrix, OutMatrix, inline, kernel
from minrisk.kernels.products import difference_tile, line_start, transpose_into
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    add_lanes,
    add_rows,
    filled,
    load,
    load_first,
    sqrt,
    store,
)


@inline
def _close(state: Any, point: int, total: float, size: int, is_own: bool) -> None:
    if is_own:
        state[1, point] = total / max(size - 1, 1)
    else:
        state[2, point] = min(state[2, point], total * (1 / size))


@kernel
def measure_means(
    points: Matrix, start: int, stop: int, codes: Indices, ends: Indices, state: OutMatrix
) -> None:
    """Set the means of some points, from distances that never leave the registers."""
    n, d = points.shape
    space = np.zeros((d + ROWS + 1) * LANES + 8)
    panel = space[line_start(space) :]
    spill, sums = panel[d * LANES :], panel[(d + ROWS) * LANES :]
    for first in range(start, min(stop, n), LANES):
        count, k = min(LANES, n - first), 0
        transpose_into(panel, 0, points, first, count)
        for top in range(0, n, ROWS):
            tile = sqrt(difference_tile(points, top, panel, 0))
            if top + ROWS < ends[k + 1]:
                store(sums, 0, load(sums, 0) + add_rows(tile))
                continue
            store(spill, 0, tile)
            for point in range(top, min(top + ROWS, n)):
                store(sums, 0, load(sums, 0) + load(spill, (point - top) * LANES))
                if point + 1 == ends[k + 1]:
                    size = ends[k + 1] - ends[k]
                    for lane in range(count):
                        _close(state, first + lane, sums[lane], size, codes[first + lane] == k)
                    store(sums, 0, filled(0.0))
                    k += 1


@kernel
def add_strip(strip: Matrix, first: int, codes: Indices, ends: Indices, state: OutMatrix) -> None:
    """Take in the distances from some points to all, both from `first` on. Strips come in order.

    Each point meets the clusters one after another: down its column, and then along its row.
    """
    n, stop = len(codes), first + len(strip)
    running = state[0, stop:]
    for point in range(first, stop):
        row, own = strip[point - first], codes[point]
        later = row[stop - first :]
        for j in range(n - stop):
            running[j] += later[j]
        if point + 1 == ends[own + 1]:
            share, least = 1 / (ends[own + 1] - ends[own]), state[2, stop:]
            for j in range(n - stop):
                least[j], running[j] = min(least[j], running[j] * share), 0.0
        total = state[0, point]
        for k in range(codes[first], len(ends) - 1):
            start, end = max(ends[k], first) - first, ends[k + 1] - first
            if end - start > ROWS:
                sums = filled(0.0)
                for at in range(start, end, LANES):
                    sums = sums + load_first(row, at, end - at)
                total += add_lanes(sums)
            else:
                for at in range(start, end):
                    total += row[np.uint64(at)]
            _close(state, point, total, ends[k + 1] - ends[k], k == own)
            total = 0.0
