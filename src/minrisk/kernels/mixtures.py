"""The E step of a mixture: each row's likelihood and shares, and each component's moments.

Rows lie in the lanes, since a mixture often has few components and few columns.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    Matrix,
    OutMatrix,
    OutStack,
    OutVector,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.exponential import exp
from minrisk.kernels.moments import AHEAD, add_group, scratch_size
from minrisk.kernels.products import line_start, padded, transpose_into
from minrisk.kernels.tile import (
    LANES,
    Tile,
    add_lanes,
    at_least,
    filled,
    fma,
    is_at_most,
    largest_lane,
    load,
    load_first,
    not_above,
    store,
    store_first,
)

_NEGLIGIBLE = 1e-15  # a posterior below this is lost in the rounding of the row's largest
_NARROW = 66  # cells of a scatter matrix's triangle, up to which the rows may go in lanes


@inline
def _largest(panel: Any, log_priors: Vector) -> Tile:
    top = filled(-np.inf)
    for k in range(len(log_priors)):
        top = at_least(top, load(panel, k * LANES) + log_priors[k])
    return top


@kernel
def share_out(
    evidence: Matrix, log_priors: Vector, weights: Vector, shares: OutMatrix, out: OutVector
) -> float:
    """From log p(x | k), (n, K), write weight times posterior, (K, n), and log p(x); sum that.

    Any of the last three may be empty, and then the weights are 1. As in the Bayes step, a row with
    no finite evidence gets the priors.
    """
    n, count = evidence.shape
    assert len(log_priors) == count and len(weights) in (0, n) and len(out) in (0, n)
    assert shares.shape == (count, n) or len(shares) == 0
    space, total = np.zeros((count + 2) * LANES + 8), 0.0
    panel = space[line_start(space) :]
    tops, sums = panel[count * LANES :], panel[(count + 1) * LANES :]
    for first in range(0, n, LANES):
        rows = min(LANES, n - first)
        transpose_into(panel, 0, evidence, first, rows)
        top = _largest(panel, log_priors)
        store(tops, 0, top)
        if not_above(top - top, -1.0):
            for lane in range(LANES):
                for k in range(0 if np.isfinite(tops[lane]) else count):
                    panel[k * LANES + lane] = 0
            top = _largest(panel, log_priors)
        sum_ = filled(0.0)
        for k in range(count):
            odds = exp(at_least(load(panel, k * LANES) + log_priors[k] - top, -100.0))
            odds = odds * is_at_most(0.0 - odds, -_NEGLIGIBLE)
            store(panel, k * LANES, odds)
            sum_ = sum_ + odds
        store(sums, 0, sum_)
        scale = (load_first(weights, first, rows) if len(weights) else filled(1.0)) / sum_
        for k in range(len(shares)):
            store_first(shares, k * n + first, rows, load(panel, k * LANES) * scale)
        if len(weights) or len(out):
            for lane in range(rows):
                value = tops[lane] + np.log(sums[lane])
                total += value * (weights[first + lane] if len(weights) else 1.0)
                if len(out):
                    out[first + lane] = value
        else:  # each sum is from 1 to K, so one logarithm serves them all
            product = 1.0
            for lane in range(rows):
                product *= sums[lane]
            total += add_lanes(load_first(tops, 0, rows)) + np.log(product)
    return total


@routine
def _add_columns(columns: Any, own: Any, pivot: int, mean: Any, scatter: Any) -> float:
    """As `add_group`, from the rows as columns (d, n) and their weights, both in whole lanes."""
    (d, n), total = columns.shape, filled(0.0)
    for i in range(0, n, LANES):
        total = total + load(own, i)
    weight = add_lanes(total)
    for a in range(d):
        origin, total = columns[a, pivot], filled(0.0)
        for i in range(0, n, LANES):
            total = fma(load(columns, a * n + i) - origin, load(own, i), total)
        mean[a] = shift = add_lanes(total) / weight
        for b in range(0 if len(scatter) == d else a, a + 1):
            other, other_shift, total = columns[b, pivot], mean[b], filled(0.0)
            for i in range(0, n, LANES):
                gap = (load(columns, a * n + i) - origin - shift) * load(own, i)
                total = fma(gap, load(columns, b * n + i) - other - other_shift, total)
            scatter[b % len(scatter), a] = scatter[a % len(scatter), b] = add_lanes(total)
    for a in range(d):
        mean[a] += columns[a, pivot]
    return float(weight)


@kernel
def summarise_shares(
    X: Matrix, shares: Matrix, weight: OutVector, mean: OutMatrix, scatter: OutStack
) -> None:
    """As `summarise`, where row i belongs to every group k with the weight shares[k, i]."""
    n, d = X.shape
    assert shares.shape == (len(weight), n)
    cells, size = d * (scatter.shape[1] + 1) // 2, padded(n, LANES) + LANES
    height = d if cells <= _NARROW else 0
    space = np.empty((height + 1) * size + 8)
    own = space[line_start(space) :]
    columns = own[size : (height + 1) * size].reshape(height, size)
    for j in range(height):
        for i in range(n, size):
            columns[j, i] = 0
    for first in range(0, n if height else 0, 64):
        for j in range(d):
            for i in range(first, min(first + 64, n)):
                columns[np.uint64(j), np.uint64(i)] = X[np.uint64(i), np.uint64(j)]
    order, memory = np.zeros(n + AHEAD, np.int64), np.zeros(scratch_size(d))
    for k in range(len(weight)):
        absent, largest, pivot = filled(0.0), filled(0.0), 0
        for i in range(0, size, LANES):
            values = load_first(shares, k * n + i, n - i)
            store(own, i, values)
            absent, largest = absent + is_at_most(values, 0.0), at_least(largest, values)
        members, enough = size - int(add_lanes(absent)), largest_lane(largest) / 2
        while own[pivot] < enough:
            pivot += 1
        if height and members * 100 > n * cells:
            weight[k] = _add_columns(columns, own, pivot, mean[k], scatter[k])
        elif members:
            members = 0
            for i in range(n):
                order[members] = i
                members += own[i] > 0
            weight[k] = add_group(X, order, members, pivot, own, mean[k], scatter[k], memory)
