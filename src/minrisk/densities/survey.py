"""What a normal mixture learns about the columns before EM, from sums and from some of the rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Numbers, as_floats
from minrisk.core.inputs import LARGEST, Sample, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.geometry.affine import Affine
from minrisk.geometry.covariance import inverse_cholesky
from minrisk.geometry.subspace import TOLERANCE, reciprocal, without_rounding

_FEW_POINTS = 3  # so few distinct rows are points, and show no grid


@dataclass(frozen=True, eq=False)
class Extent:
    """Each column's least and greatest value, and the moments of the complete rows. Parts add."""

    low: Floats
    high: Floats
    complete: Moments

    @classmethod
    def of(cls, rows: Sample, *, diagonal: bool) -> Self:
        """Refuses a cell that is infinite or too large."""
        weights = rows.row_weights * ~incomplete_rows(rows.X, LARGEST)
        low, high = (as_floats(f.reduce(rows.X)) for f in (np.fmin, np.fmax))
        return cls(low, high, Moments.of(rows.X, weights=weights, diagonal=diagonal))

    def __add__(self, other: Self) -> Self:
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return type(self)(low, high, self.complete + other.complete)

    @property
    def varies(self) -> Flags:
        return without_rounding(np.nan_to_num(self.high - self.low) ** 2, self.high) > 0


def modelled_columns(extent: Extent, rows: Floats) -> tuple[Integers, Affine]:
    """The columns that are neither constant nor redundant, and the map from them to all.

    Only full moments can show that a column is redundant.
    """
    is_kept, moments = extent.varies, extent.complete
    centre = np.where(is_kept, moments.mean[0], np.nan_to_num(extent.low))
    is_redundant = np.zeros_like(is_kept)
    if not moments.is_diagonal and moments.weight[0] > len(centre) + 1:
        is_redundant = _follow_from_earlier(moments.scatter[0]) & is_kept
    if is_redundant.any():  # a far row or cluster makes all the others look like one point
        is_redundant &= _follow_from_earlier(_core(rows, moments).scatter[0])
    kept = np.flatnonzero(is_kept & ~is_redundant)
    slopes = np.zeros((len(centre), len(kept) * (not moments.is_diagonal)))
    if is_redundant.any():
        scale = reciprocal(np.sqrt(moments.squares[0, kept]))
        scatter = moments.scatter[0][kept] * scale[:, None]
        solved = np.linalg.lstsq(scatter[:, kept] * scale, scatter[:, is_redundant])[0]
        slopes[is_redundant] = solved.T * scale
    return kept, Affine(centre[kept], slopes, centre)


def _follow_from_earlier(scatter: Floats) -> Flags:
    """The columns that vary, but not once those before them are known."""
    squares = scatter.diagonal()
    follows = np.zeros(len(squares), bool)
    if inverse_cholesky(scatter, squares) is None:
        rest = scatter.copy()
        for j in np.flatnonzero(squares):
            follows[j] = rest[j, j] < TOLERANCE * squares[j]
            if not follows[j]:
                rest[j:, j:] -= np.outer(rest[j:, j] / rest[j, j], rest[j, j:])
    return follows


def _core(rows: Floats, moments: Moments) -> Moments:
    """The moments of the complete rows that lie nearest to a typical one."""
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) < 4 * rows.shape[1]:
        return moments
    typical = rows[np.argsort(rows[:, moments.squares[0].argmax()])[len(rows) // 2]]
    distances = np.square(rows - typical) @ reciprocal(moments.squares[0])
    core = Moments.of(rows[distances <= np.quantile(distances, 0.4)])
    return replace(core, scatter=core.scatter + 1e-24 * moments.scatter)


def centre_and_scale(ordered: Floats) -> tuple[Floats, Floats]:
    """From columns that are each sorted: a mean and a deviation that a wild cell leaves be."""
    seen = np.count_nonzero(~np.isnan(ordered), axis=0)
    last, columns = np.maximum(seen - 1, 0), np.arange(ordered.shape[1])
    trimmed = np.minimum(1 + last // 100, last // 2)
    low, centre, high = (
        np.nan_to_num(ordered[rank, columns]) for rank in (trimmed, last // 2, last - trimmed)
    )
    reach = np.where(high > low, high - low, np.inf)
    deviations = np.nan_to_num(np.clip(ordered, low - reach, high + reach) - centre)
    seen = np.maximum(seen, 1)
    shift = deviations.sum(axis=0) / seen
    variances = np.square(deviations).sum(axis=0) / seen - shift**2
    return centre + shift * (high > low), np.sqrt(np.where(variances > 0, variances, 1))


def rounding_steps(rows: Sample, ordered: Numbers) -> Floats:
    """The step of the grid that each column was rounded to, or 0 if its values seldom repeat."""
    gaps = np.diff(ordered, axis=0, append=np.nan)
    gaps[~(gaps > 1e-14 * np.abs(ordered))] = np.inf
    count, columns = np.isfinite(gaps).sum(axis=0), np.arange(gaps.shape[1])
    repeats = (count > 0) & (2 * (count + 1) <= rows.row_weights @ ~np.isnan(rows.X))
    if not repeats.any() or (
        count.max() < _FEW_POINTS and len(np.unique(np.nan_to_num(rows.X), axis=0)) <= _FEW_POINTS
    ):
        return np.zeros(len(columns))
    gaps.sort(axis=0)
    # On a grid most gaps are one step, and a few stray values do not change that.
    quartile, median = gaps[count // 4, columns], gaps[count // 2, columns]
    return np.where(repeats, np.where(quartile > 0.7 * median, quartile, gaps[0]), 0)
