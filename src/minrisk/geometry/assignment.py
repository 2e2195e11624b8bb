"""Blocks of rows that find their nearest centres, in whichever way is quicker for each."""

from typing import Any

import numpy as np

from minrisk.core.arrays import Floats, Integers, Numbers, as_floats
from minrisk.core.sources import Sums
from minrisk.geometry.screen import build_screen
from minrisk.kernels.centres import assign, assign_screened
from minrisk.kernels.tile import SINGLE_LANES

UNWEIGHTED = np.empty(0)


class Block:
    """Rows (n, d) and their weights. No result depends on whether they are screened.

    They get a screen once the passes without one have cost about as much as making it. They lose
    it if it leaves many rows in doubt, as it does among clumps that are far apart.
    """

    def __init__(
        self, X: Numbers, weights: Floats = UNWEIGHTED, *, may_screen: bool = True
    ) -> None:
        self._X, self._weights = X, weights
        self._screen: Any = None
        self._credit = 128 + 1e7 / (X.size + 16 * len(X)) if may_screen else np.inf

    def assign(self, centres: Floats, part: int, labels: Integers) -> Sums:
        """The sums, changes and doubts of `kernels.centres.assign`."""
        X, sums = as_floats(self._X), np.zeros((len(centres), 2 + centres.shape[1]))
        task = X, self._weights, centres, part, labels, sums
        self._credit -= len(centres) + 16
        if self._credit > 0:
            return Sums((sums, *assign(*task)))
        self._screen = self._screen or build_screen(X, np.arange(0, len(X), SINGLE_LANES))
        panels, origin, scale = self._screen
        changes, doubts = assign_screened(panels, origin, scale, *task)
        if 4 * doubts > len(X):
            self._screen, self._credit = None, np.inf
        return Sums((sums, changes, doubts))
