"""Sums of Parzen windows over every sample, for several widths from one pass over the distances.

With u = |x - sample|^2 / width^2, the windows are exp(-u / 2), max(1 - u, 0), and for the
hypercube, 1 while no coordinate differs by more than half the width.
"""

from typing import Any

import numpy as np

from minrisk.kernels.compiler import (
    Indices,
    Matrix,
    OutStack,
    Stack,
    Vector,
    inline,
    kernel,
    routine,
)
from minrisk.kernels.exponential import exp
from minrisk.kernels.products import difference_tile, largest_difference_tile
from minrisk.kernels.shortlist import TIE
from minrisk.kernels.tile import (
    LANES,
    ROWS,
    Tile,
    add_lanes,
    at_least,
    filled,
    fma,
    is_at_most,
    largest_lane,
    load,
    store,
)

GAUSSIAN, EPANECHNIKOV, HYPERCUBE = range(3)
_PANELS = 32  # whose distances from ROWS queries stay in the first-level cache
_NEGLIGIBLE = 80.0  # e^-80 of the nearest sample's window


@inline
def compact_window(distances: Tile, window: int, precision: float) -> Tile:
    """The Epanechnikov or hypercube window at squared distances; `precision` is 1 / width^2."""
    if window == HYPERCUBE:
        return is_at_most(distances, TIE * 0.25 / precision)
    return at_least(fma(distances, -precision, 1.0), 0.0)


@routine
def _add_chunk(
    gaps: Any, r: int, count: int, weights: Any, window: int, precision: float, state: Any
) -> None:
    """Add the windows of one query's squared distances, row r of `count` tiles, to its state.

    The state is a sum for each width, then the least distance so far. Gaussian sums are relative
    to the window at that distance, so they cannot underflow. Each width's window is the square of
    the one before it.
    """
    levels, first, step, negated = len(state) - 1, r * LANES, ROWS * LANES, filled(-np.inf)
    for p in range(count):
        negated = at_least(negated, 0.0 - load(gaps, first + p * step))
    nearest, least = -largest_lane(negated), state[levels]
    state[levels] = min(nearest, least)
    for level in range(levels if nearest < np.inf else 0):
        total = filled(0.0)
        if window != GAUSSIAN:
            if nearest * precision > 1:
                return
            for p in range(count):
                values = compact_window(load(gaps, first + p * step), window, precision)
                total = fma(values, load(weights, p * LANES), total)
        elif (nearest - least) * precision > 2 * _NEGLIGIBLE:
            return
        elif level == 0:
            for p in range(count):
                values = exp((load(gaps, first + p * step) - state[levels]) * (-0.5 * precision))
                store(gaps, first + p * step, values)
                total = fma(values, load(weights, p * LANES), total)
        else:
            for p in range(count):
                values = at_least(load(gaps, first + p * step), 1e-150)  # no slow subnormals
                store(gaps, first + p * step, values * values)
                total = fma(values * values, load(weights, p * LANES), total)
        if window == GAUSSIAN and nearest < least:
            state[level] *= np.exp(0.5 * precision * (nearest - least))
        state[level] += add_lanes(total)
        precision *= 2


@kernel
def window_sums(
    panels: Stack,
    weights: Vector,
    groups: Indices,
    starts: Indices,
    widths: Vector,
    window: int,
    least: float,
    queries: Matrix,
    query_groups: Indices,
    out: OutStack,
) -> None:
    """out[i, k, j] = log of the weighted windows of class k at query i, at widths[k] / sqrt(2)^j.

    Class k has the panels from starts[k] to starts[k + 1], whose spare lanes are at infinity. With
    `groups`, a query ignores its own, and samples at a squared distance below `least`.
    """
    (m, d), levels = queries.shape, out.shape[2]
    assert panels.shape[1] == d and len(widths) == out.shape[1] == len(starts) - 1
    gaps, states = np.empty(_PANELS * ROWS * LANES), np.empty((m, levels + 1))
    for k in range(len(widths)):
        precision = 1 / widths[k] ** 2
        for i in range(m):
            for level in range(levels + 1):
                states[i, level] = 0.0 if level < levels else np.inf
        for first in range(starts[k], starts[k + 1], _PANELS):
            count, shares = min(_PANELS, starts[k + 1] - first), weights[first * LANES :]
            for top in range(0, m, ROWS):
                for p in range(count):
                    if window == HYPERCUBE:
                        tile = largest_difference_tile(
                            queries, top, panels, (first + p) * d * LANES
                        )
                    else:
                        tile = difference_tile(queries, top, panels, (first + p) * d * LANES)
                    store(gaps, p * ROWS * LANES, tile)
                for i in range(top, min(top + ROWS, m)):
                    if len(groups):
                        _leave_out(
                            gaps, i - top, count, groups[first * LANES :], query_groups[i], least
                        )
                    _add_chunk(gaps, i - top, count, shares, window, precision, states[i])
        for i in range(m):
            shift = 0.5 * precision * states[i, levels] if window == GAUSSIAN else 0.0
            for level in range(levels):
                out[i, k, level], shift = np.log(states[i, level]) - shift, 2 * shift


@inline
def _leave_out(gaps: Any, r: int, count: int, groups: Any, own: int, least: float) -> None:
    for p in range(count):
        for lane in range(LANES):
            at = np.uint64((p * ROWS + r) * LANES + lane)
            is_out = (groups[np.uint64(p * LANES + lane)] == own) | (gaps[at] < least)
            gaps[at] = np.inf if is_out else gaps[at]
