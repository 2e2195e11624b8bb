"""Values so far from the rest of their column that they are slips, or codes for no value."""

import numpy as np

from minrisk.core.arrays import Flags, Floats, Numbers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments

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


def wild_rows(sample: Sample, spreads: float, columns: int = 1) -> Flags:
    """The few rows of each class that are beyond `bulk_limits` in at least that many columns.

    Where a class has more than a few, they are taken to be part of it.
    """
    (low, high), is_wild = bulk_limits(sample.X, spreads), np.empty(len(sample.X), bool)

    def work(block: Floats, out: Flags) -> None:
        out[:] = np.count_nonzero((block < low) | (block > high), axis=1) >= columns

    fill_blocks(work, sample.X, is_wild, size=block_size(sample.X.shape[1]))
    wild, rows = np.bincount(sample.codes, is_wild), np.bincount(sample.codes)
    return is_wild & ((wild <= 2 + rows / 20) & (2 * wild < rows))[sample.codes]


def swamping_rows(sample: Sample) -> Flags:
    """Rows that would leave a scatter matrix no digits for the others.

    One wild cell spoils only its own column. A row with several makes those columns seem to be
    copies of each other, and the matrix loses rank.
    """
    return wild_rows(sample, _SWAMPING, 2)


def without_swamping(sample: Sample, moments: Moments) -> Sample:
    """The sample less its `swamping_rows`, or itself. Its moments mostly show that it has none."""
    few = np.sort(as_floats(sample.X[:: max(1, len(sample.X) // 8)]), axis=0)
    usual = few[len(few) * 3 // 4] - few[len(few) // 4]
    means = moments.mean[moments.weight > 0]  # a row that is alone in its group has no scatter
    spread = np.sqrt(moments.squares.max(axis=0)) + (np.ptp(means, axis=0) if len(means) else 0)
    is_wide = spread > _SWAMPING / 10 * usual
    is_complete = sample.weights is not None or moments.weight.sum() == len(sample.X)
    if is_complete and np.count_nonzero(is_wide & (usual > 0)) < 2:
        return sample
    return sample[~is_wild] if (is_wild := swamping_rows(sample)).any() else sample
