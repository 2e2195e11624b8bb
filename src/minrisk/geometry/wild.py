"""Values so far from the rest of their column that they are slips, or codes for no value."""

import numpy as np

from minrisk.core.arrays import Floats, Numbers, as_floats

_GLANCE = 512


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
