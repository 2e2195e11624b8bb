"""Moves that lower the squared error where Lloyd steps cannot: transfers, splits and mergers."""

from typing import Any

import numpy as np

from minrisk.kernels.closest import distances_to_panel
from minrisk.kernels.compiler import (
    Indices,
    Matrix,
    OutIndices,
    OutMatrix,
    OutStack,
    OutVector,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.products import padded, squared_distance, transpose_into
from minrisk.kernels.tile import (
    LANES,
    Tile,
    add_lanes,
    filled,
    fma,
    load,
    load_first,
    lowest_bit,
    not_above,
    store,
)


@inline
def _gap(X: Matrix, i: int, means: Any, k: int, j: int) -> Tile:
    """x_i - m_k, in the columns from j."""
    d = X.shape[1]
    return load_first(X, i * d + j, d - j) - load_first(means, k * d + j, d - j)


@kernel
def own_distances(X: Matrix, labels: Indices, out: OutVector, centres: Matrix) -> None:
    """Each row's squared distance to its own centre."""
    for i in range(len(X)):
        out[i] = squared_distance(X, i, centres, labels[i])


@kernel
def transfer(
    X: Matrix, weights: Vector, labels: OutIndices, means: OutMatrix, sizes: OutVector, sweeps: int
) -> int:
    """Move single rows, and both means with them, while that pays. Return the sweeps taken.

    A row of weight w at squared distance D from the mean of a cluster of weight n saves
    w D n / (n - w) by leaving it, and costs w D n / (n + w) by joining it.
    """
    (count, d), size = means.shape, padded(len(means), LANES)
    panels = np.zeros((size // LANES, d, LANES))
    transpose_into(panels.reshape(-1), 0, means, 0, count)
    for sweep in range(sweeps):
        is_still = True
        for i in range(len(X)):
            own, w = labels[i], weights[i]
            if w == 0 or sizes[own] - w < 1e-9 * w:
                continue
            least = squared_distance(X, i, means, own) * sizes[own] / (sizes[own] - w)
            best, least = own, least * (1 - 1e-9)
            for first in range(0, count, LANES):
                mask = (1 << min(LANES, count - first)) - 1
                if count > 4 + d // 32:  # enough for a panel to rule most of them out sooner
                    joined = load_first(sizes, first, count - first)
                    costs = distances_to_panel(X[i], panels, first // LANES) * joined
                    mask &= not_above(costs, (joined + w) * least)
                while mask:
                    k = first + lowest_bit(mask)
                    mask &= mask - 1
                    cost = squared_distance(X, i, means, k) * sizes[k] / (sizes[k] + w)
                    if cost < least and k != own:
                        best, least = k, cost
            if best != own:
                for k, signed in (own, -w), (best, w):
                    sizes[k] += signed
                    for j in range(d):
                        means[k, j] += (X[i, j] - means[k, j]) * (signed / sizes[k])
                        panels[k // LANES, j, k % LANES] = means[k, j]
                labels[i], is_still = best, False
        if is_still:
            return sweep + 1
    return sweeps


@routine
def _halve(
    X: Matrix, weights: Vector, labels: Indices, means: Matrix, cuts: Any, sums: Any
) -> None:
    """Sum w (x - m), then w, over each side of each cluster's cut: its normal, then its offset."""
    d, width = X.shape[1], sums.shape[1]
    for i in range(len(X)):
        k, along = labels[i], filled(0.0)
        for j in range(0, d, LANES):
            along = fma(_gap(X, i, means, k, j), load(cuts, k * width + j), along)
        half = 2 * k + int(add_lanes(along) > cuts[k, -1])
        for j in range(0, d, LANES):
            at = half * width + j
            store(sums, at, fma(_gap(X, i, means, k, j), weights[i], load(sums, at)))
        sums[half, -1] += weights[i]


@kernel
def split(
    X: Matrix, weights: Vector, labels: Indices, means: Matrix, halves: OutStack, gains: OutVector
) -> None:
    """Two-means within each cluster: the halves' means less its own, (K, 2, d), and the saving.

    It starts twice, square to the direction of the farthest row: through the mean, to part two
    like groups, and halfway to that row, to part a small group from a large one.
    """
    (count, d), width = means.shape, padded(means.shape[1], LANES) + 8
    farthest, reach = np.zeros(count, np.int64), np.zeros(count)
    for i in range(len(X)):
        distance = squared_distance(X, i, means, labels[i])
        if distance > reach[labels[i]] and weights[i] > 0:
            farthest[labels[i]], reach[labels[i]] = i, distance
    cuts = np.zeros((count, width))
    for share, steps in (0.0, 5), (0.5, 2):
        for k in range(count):
            cuts[k, -1] = share * reach[k]
            for j in range(d):
                cuts[k, j] = X[farthest[k], j] - means[k, j]
        for _ in range(steps):
            sums = np.zeros((2 * count, width))
            _halve(X, weights, labels, means, cuts, sums)
            for k in range(count):
                low, high, gain = sums[2 * k, -1], sums[2 * k + 1, -1], 0.0
                cuts[k, -1] = 0
                for j in range(d if low > 0 and high > 0 else 0):
                    a, b = sums[2 * k, j] / low, sums[2 * k + 1, j] / high
                    cuts[k, j] = b - a
                    cuts[k, -1] += (b - a) * (a + b) / 2
                    gain += (b - a) ** 2 * (low / (low + high) * high)
                for j in range(d if gain > gains[k] else 0):
                    halves[k, 0, j], halves[k, 1, j] = (
                        sums[2 * k, j] / low,
                        sums[2 * k + 1, j] / high,
                    )
                gains[k] = max(gains[k], gain)


@kernel
def cheapest_mergers(means: Matrix, sizes: Vector, partners: OutIndices, costs: OutVector) -> None:
    """For each cluster, the other whose union with it adds least to the error, and how much."""
    for a in range(len(means)):
        partners[a], costs[a] = a, np.inf
        for b in range(len(means)):
            share = sizes[a] / (sizes[a] + sizes[b]) * sizes[b]
            cost = share * squared_distance(means, a, means, b)
            if a != b and cost < costs[a]:
                partners[a], costs[a] = b, cost
