"""Values so far from the rest of their column that they are slips, or codes for no value."""

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows, Scattered

_GLANCE = 512
_SWAMPING = 1e5  # spreads; rank is lost from about 1e6


def bulk_limits(X: Numbers, spreads: float) -> tuple[Floats, Floats]:
    """Limits (d,) that many times the spread of a column's middle 90% beyond it.

    They are infinite where that part is constant, or the rows are too few to show it.
    """
    rows = np.sort(as_floats(X[:: max(1, len(X) // _GLANCE)]), axis=0)
    last, columns = np.maximum(np.isfinite(rows).sum(axis=0) - 1, 0), np.arange(X.shape[1])
    cut = np.minimum(1 + last // 20, last)
    low, high = np.nan_to_num(rows[[cut, last - cut], columns])
    reach = np.where((high > low) & (last >= 9), spreads * (high - low), np.inf)
    return low - reach, high + reach


def _beyond(X: Numbers, limits: tuple[Floats, Floats], columns: int) -> Flags:
    (low, high), is_wild = limits, np.empty(len(X), bool)

    def work(block: Floats, out: Flags) -> None:
        out[:] = np.count_nonzero((block < low) | (block > high), axis=1) >= columns

    fill_blocks(work, X, is_wild, size=block_size(X.shape[1]))
    return is_wild


def _are_few(wild: Floats | Integers, rows: Integers) -> Flags:
    return (wild <= 2 + rows / 20) & (2 * wild < rows)


def wild_rows(sample: Sample, spreads: float, columns: int = 1) -> Flags:
    """The few rows of each class that are beyond `bulk_limits` in at least that many columns.

    Where a class has more than a few, they are taken to be part of it.
    """
    is_wild, codes = _beyond(sample.X, bulk_limits(sample.X, spreads), columns), sample.codes
    return is_wild & _are_few(np.bincount(codes, is_wild), np.bincount(codes))[codes]


def swamping_rows(sample: Sample) -> Flags:
    """Rows that would leave a scatter matrix no digits for the others.

    One wild cell spoils only its own column. A row with several makes those columns seem to be
    copies of each other, and the matrix loses rank.
    """
    return wild_rows(sample, _SWAMPING, 2)


def without_swamping(sample: Rows, moments: Moments) -> Rows:
    """The sample less its `swamping_rows`, or itself. Its moments mostly show that it has none."""
    if isinstance(sample, Scattered):
        return _without_scattered(sample, moments)
    few = np.sort(as_floats(sample.X[:: max(1, len(sample.X) // 8)]), axis=0)
    usual = few[len(few) * 3 // 4] - few[len(few) // 4]
    means = moments.mean[moments.weight > 0]  # a row that is alone in its group has no scatter
    spread = np.sqrt(moments.squares.max(axis=0)) + (np.ptp(means, axis=0) if len(means) else 0)
    is_wide = spread > _SWAMPING / 10 * usual
    is_complete = sample.weights is not None or moments.weight.sum() == len(sample.X)
    if is_complete and np.count_nonzero(is_wide & (usual > 0)) < 2:
        return sample
    return sample[~is_wild] if (is_wild := swamping_rows(sample)).any() else sample


def _without_scattered(rows: Scattered, moments: Moments) -> Scattered:
    """This takes two passes, so only if some columns seem to be copies, or rows were left out."""
    total, step = moments.total, max(1, rows.shape[0] // _GLANCE)
    if not total.is_diagonal and np.isclose(total.weight[0], rows.class_weights.sum(), 1e-13, 0):
        varies = np.flatnonzero(total.squares[0])
        roots = np.sqrt(total.squares[0, varies])
        correlations = total.scatter[0][np.ix_(varies, varies)] / np.outer(roots, roots)
        if np.linalg.eigvalsh(correlations).min(initial=1) > 1e-4:
            return rows
    glance = rows.gather(lambda _, place: slice(-place.rows.start % step, None, step))
    limits, K = bulk_limits(glance.X, _SWAMPING), len(rows.classes)
    wild = rows.total(lambda part: np.bincount(part.codes, _beyond(part.X, limits, 2), K))
    if not (are_few := _are_few(as_floats(wild), rows.class_sizes) & (wild > 0)).any():
        return rows
    return rows.where(lambda part, _: ~(_beyond(part.X, limits, 2) & are_few[part.codes]))
