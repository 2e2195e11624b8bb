"""Seeding and Lloyd steps for the squared-error criterion, in the columns' own units."""

import functools
import operator
from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import map_blocks
from minrisk.geometry.screen import build_screen
from minrisk.kernels.centres import assign
from minrisk.kernels.seeding import TRIALS, choose_seeds
from minrisk.kernels.tile import SINGLE_LANES

_UNWEIGHTED = np.empty(0)


@dataclass(frozen=True, eq=False)
class Tally:
    """What the rows nearest to each of K centres add up to. Tallies of the same centres add.

    Attributes
    ----------
    centres : (K, d) array
    sums : (K, 2 + d) array
        Of w, w |x - centre|^2 and w (x - centre).
    """

    centres: Floats
    sums: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(self.centres, self.sums + other.sums)

    @property
    def weight(self) -> Floats:
        return self.sums[:, 0]

    @property
    def errors(self) -> Floats:
        return self.sums[:, 1]

    @property
    def error(self) -> float:
        """The criterion at these centres. It is not finite if a cell was not."""
        return float(self.errors.sum())

    @property
    def means(self) -> Floats:
        """The next centres. One that has no rows stays where it is."""
        return self.centres + self.sums[:, 2:] / np.where(self.weight > 0, self.weight, 1)[:, None]


@dataclass(frozen=True, eq=False)
class Partition(Tally):
    """A tally of all the rows, with each one's nearest centre and the Lloyd steps taken."""

    labels: Integers
    steps: int


class Points:
    """Finite rows (n, d) and their weights, screened once for any number of steps.

    Examples
    --------
    >>> points = Points(np.array([[0.0], [2.0], [10.0], [12.0]]))
    >>> found = points.lloyd(points.seed(2, np.random.default_rng(0)))
    >>> sorted(found.centres.ravel().tolist()), found.error
    ([1.0, 11.0], 4.0)
    """

    def __init__(self, X: Numbers, weights: Floats | None = None) -> None:
        self.X, self.weights = as_floats(X), _UNWEIGHTED if weights is None else as_floats(weights)
        self._screen = build_screen(self.X, np.arange(0, len(X), SINGLE_LANES))

    @property
    def row_weights(self) -> Floats:
        return self.weights if len(self.weights) else np.ones(len(self.X))

    def seed(self, count: int, rng: np.random.Generator) -> Floats:
        """Starting centres (count, d) by greedy k-means++. They repeat only if the rows run out."""
        chosen = np.zeros(count, np.int64)
        choose_seeds(self.X, self.row_weights, rng.random((count, TRIALS)), chosen)
        return self.X[chosen]

    def step(self, centres: Floats, labels: Integers) -> tuple[Tally, int]:
        """Write each row's nearest centre in `labels`; return the tally and how many changed."""
        (n, d), count = self.X.shape, len(centres)
        panels, origin, scale = self._screen

        def of_block(rows: slice) -> tuple[Tally, int]:
            sums, first = np.zeros((count, 2 + d)), rows.start // SINGLE_LANES
            block = self.X[rows], panels[first:], origin, scale, self.weights[rows]
            return Tally(centres, sums), assign(*block, centres, labels[rows], sums)

        size = max(1024, 2**27 // ((count + 32) * (d + 12)) // 64 * 64)
        tallies, changes = zip(*map_blocks(of_block, n, size), strict=True)
        return functools.reduce(operator.add, tallies), sum(changes)

    def lloyd(self, centres: Floats, max_iter: int = 300, tol: float = 0.0) -> Partition:
        """Move each centre to the mean of its rows, until no row changes its centre.

        It stops sooner after `max_iter` moves, or when the centres' squared moves sum to `tol`.
        """
        labels = np.full(len(self.X), -1)
        tally, changes = self.step(as_floats(centres), labels)
        steps = 0
        while changes and steps < max_iter:
            means, steps = tally.means, steps + 1
            moved = np.square(means - tally.centres).sum()
            tally, changes = self.step(means, labels)
            if not moved > tol:
                break
        return Partition(tally.centres, tally.sums, labels, steps)


def lloyd_step(centres: Floats, X: Numbers, weights: Floats | None = None) -> Tally:
    """One step on a block of rows. Add the blocks' tallies, and the sum's `means` come next."""
    return Points(X, weights).lloyd(centres, max_iter=0)
