"""Out-of-sample scores, from which every error rate, interval and table derives."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Labels
from minrisk.evaluation.intervals import Interval, mean_interval


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """What a classifier said of rows that it was not fitted on.

    Every figure pools all the rows, and none is an average over folds. If each row was tested
    once, they are in their original order.

    Attributes
    ----------
    classes : (K,) array
    codes, chosen : (n,) arrays
        The true and the predicted class of each row, as places in `classes`.
    log_posteriors : (n, K) array
    rows : (n,) array
        Which row of the data each is.
    units : (n,) array
        Rows with the same number, as those of one group, are not independent.
    """

    classes: Labels
    codes: Integers
    chosen: Integers
    log_posteriors: Floats
    rows: Integers
    units: Integers

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        names = "codes", "chosen", "log_posteriors", "rows", "units"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"HeldOut(rows={len(self)}, error={self.error:.4f}, interval=({low:.4f}, {high:.4f}))"
        )

    @property
    def truth(self) -> Labels:
        return self.classes[self.codes]

    @property
    def predicted(self) -> Labels:
        return self.classes[self.chosen]

    @property
    def posteriors(self) -> Floats:
        """(n, K), in the order of `classes`."""
        return np.exp(self.log_posteriors)

    @property
    def is_wrong(self) -> Flags:
        return np.asarray(self.chosen != self.codes)

    @property
    def error(self) -> float:
        """The share of rows that were misclassified."""
        return float(self.is_wrong.mean())

    @property
    def interval(self) -> Interval:
        """A 95% interval for the error: exact binomial, or widened for rows that are grouped."""
        return mean_interval(self.is_wrong * 1.0, np.ones(len(self)), self.units)
