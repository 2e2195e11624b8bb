"""Seeding and Lloyd steps for the squared-error criterion, in the columns' own units."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import block_size, fill_blocks, map_blocks
from minrisk.core.sources import Sums, add_up
from minrisk.geometry.assignment import UNWEIGHTED, Block
from minrisk.kernels.centres import CHANGED_ROWS, EVERY_ROW
from minrisk.kernels.moves import own_distances
from minrisk.kernels.seeding import TRIALS, choose_seeds

_SPARE_BYTES = 2**26  # that copies of the rows may take, beyond the size of the input
_HOPE = 4  # further steps, as good as the last, in which a rival must be within reach
_MANY_CELLS = 2**14
_LEAST = np.finfo(np.float64).tiny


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
        return self.centres + self.sums[:, 2:] / np.maximum(self.sums[:, :1], _LEAST)

    def about(self, centres: Floats) -> "Tally":
        """The same rows, summed about other centres."""
        moves, sums = centres - self.centres, self.sums.copy()
        sums[:, 2:] -= moves * sums[:, :1]
        sums[:, 1] -= np.einsum("kj,kj->k", moves, sums[:, 2:] + self.sums[:, 2:])
        return Tally(centres, sums)


@dataclass(frozen=True, eq=False)
class Partition(Tally):
    """A tally of all the rows, with each one's nearest centre and the Lloyd steps taken."""

    labels: Integers
    steps: int


class PointSet(ABC):
    """Seeding and Lloyd steps, in terms of passes over finite rows that may lie anywhere."""

    shape: tuple[int, int]
    _label_count: int

    @abstractmethod
    def whole(self) -> "Points":
        """All the rows in float64, if they are few."""

    @abstractmethod
    def take(self, numbers: Integers) -> tuple[Floats, Floats]:
        """Some rows, and their weights."""

    @abstractmethod
    def _step(self, centres: Floats, labels: Integers, part: int = EVERY_ROW) -> tuple[Tally, int]:
        """Write each row's nearest centre in `labels`; return the tally and how many changed."""

    @abstractmethod
    def _worst_served(self, partition: Partition, count: int) -> Integers:
        """The rows that are farthest from their centres, of those that have any weight."""

    @abstractmethod
    def _drawn(
        self, rough: Partition, rates: Floats, sure: Integers, rng: np.random.Generator
    ) -> "Points":
        """The `sure` rows, and any other with the chance of its weight times its cluster's rate."""

    def seed(self, count: int, rng: np.random.Generator) -> Floats:
        """Starting centres (count, d) by greedy k-means++. They repeat only if the rows run out."""
        points, chosen = self.summary(count, rng), np.zeros(count, np.int64)
        choose_seeds(points.X, points.row_weights, rng.random((count, TRIALS)), chosen)
        return points.X[chosen]

    def summary(self, count: int, rng: np.random.Generator) -> "Points":
        """A weighted sample that stands for the rows in a search for `count` centres, if many.

        Rows in a small cluster of a rough partition are the likelier to be drawn, and the farthest
        from its centres always are, so a small distant group is kept.
        """
        n, size = self.shape[0], max(3072, 128 * count)
        if n <= 2 * size:
            return self.whole()
        few = Points(*self.take(rng.integers(n, size=size // 4)))
        rough = self.partition(few.seed(count, rng))
        sizes = np.where(rough.weight > 0, rough.weight, 1)
        rates = (0.5 / rough.weight.sum() + 0.5 / count / sizes) * size
        return self._drawn(rough, rates, self._worst_served(rough, size // 8), rng)

    def partition(self, centres: Floats) -> Partition:
        """Each row with its nearest centre."""
        labels = np.zeros(self._label_count, np.int64)
        return Partition(centres, self._step(centres, labels)[0].sums, labels, 0)

    def lloyd(
        self, centres: Floats, max_iter: int = 300, tol: float = 0.0, rival: float = np.inf
    ) -> Partition:
        """Move each centre to the mean of its rows, until no row changes its centre.

        It stops sooner after `max_iter` moves, when the centres' squared moves sum to `tol` times
        the variance of a column within the clusters, or when it is losing to the `rival` error.
        """
        (n, d), labels, steps = self.shape, np.full(self._label_count, -1), 0
        tally, changes = self._full_step(as_floats(centres), labels)
        enough, summed = tol / (tally.weight.sum() * d), tally
        while changes and steps < max_iter:
            earlier, means, steps = tally, tally.means, steps + 1
            if changes * 4 < n and n * d > _MANY_CELLS and steps < max_iter:
                # Once few rows change, only they are read in float64. But that subtracts, so all
                # are summed afresh if a cluster has lost most of its digits, and at the end.
                difference, changes = self._step(means, labels, CHANGED_ROWS)
                tally = tally.about(means) + difference
                if (tally.sums[:, :2] < 1e-4 * summed.sums[:, :2]).any():
                    tally = summed = self._full_step(means, labels)[0]
                    changes += 1
            else:
                tally, changes = self._full_step(means, labels)
                summed = tally
            moves, error = (means - earlier.centres).ravel(), tally.error
            if tol and not moves @ moves > enough * error:
                break
            if error - rival > _HOPE * (earlier.error - error):
                break
        tally = tally if tally is summed else self._full_step(tally.centres, labels)[0]
        return Partition(tally.centres, tally.sums, labels, steps)

    def _full_step(self, centres: Floats, labels: Integers) -> tuple[Tally, int]:
        """A centre that gets no rows moves to the row that is worst served, while there is one."""
        tally, changes = self._step(centres, labels)
        last_error = np.inf
        while np.count_nonzero(tally.weight) < len(centres) and 0 < tally.error < last_error:
            empty, centres = np.flatnonzero(tally.weight == 0)[: self.shape[0]], centres.copy()
            worst = self._worst_served(Partition(centres, tally.sums, labels, 0), len(empty))
            centres[empty], last_error = self.take(worst)[0], tally.error
            tally, changes = self._step(centres, labels)[0], self.shape[0]
        return tally, changes


class Points(PointSet):
    """Finite rows (n, d) and their weights, made ready once for any number of steps.

    Many rows of a narrower type than float64 stay as they are, and each step converts them.

    Examples
    --------
    >>> points = Points(np.array([[0.0], [2.0], [10.0], [12.0]]))
    >>> found = points.lloyd(points.seed(2, np.random.default_rng(0)))
    >>> sorted(found.centres.ravel().tolist()), found.error
    ([1.0, 11.0], 4.0)
    """

    def __init__(self, X: Numbers, weights: Floats | None = None) -> None:
        room = X.nbytes + _SPARE_BYTES
        self.X = _in_c_order(X, np.float64 if 8 * X.size <= room else X.dtype)
        self.weights = UNWEIGHTED if weights is None else as_floats(weights)
        self.shape, self._label_count = (len(X), X.shape[1]), len(X)
        self._may_screen = 4 * X.size <= room - (self.X is not X) * self.X.nbytes
        self._size, self._blocks = 0, list[Block]()

    @functools.cached_property
    def row_weights(self) -> Floats:
        return self.weights if len(self.weights) else np.ones(len(self.X))

    def whole(self) -> "Points":
        return self if self.X.dtype == np.float64 else Points(as_floats(self.X), self.row_weights)

    def take(self, numbers: Integers) -> tuple[Floats, Floats]:
        weights = self.weights[numbers] if len(self.weights) else np.ones(len(numbers))
        return as_floats(self.X[numbers]), weights

    def distances(self, partition: Partition) -> Floats:
        """Squared, from each row to its centre; 0 for a row that has no weight."""
        distances, size = np.empty(len(self.X)), 2 * block_size(self.X.shape[1])
        work = functools.partial(own_distances, centres=partition.centres)
        fill_blocks(work, self.X, partition.labels, distances, size=size)
        return distances * (self.weights > 0) if len(self.weights) else distances

    def _worst_served(self, partition: Partition, count: int) -> Integers:
        return greatest(self.distances(partition), count)

    def thinned(self, rates: Floats, sure: Integers, draws: Floats) -> tuple[Floats, Floats]:
        """The rows whose draws are below their chances, with weights that make up for the rest."""
        weights = self.row_weights
        chances = rates * weights
        chances[sure] = 1
        np.minimum(chances, weights > 0, out=chances)
        drawn = np.flatnonzero(draws < chances)
        return as_floats(self.X[drawn]), weights[drawn] / chances[drawn]

    def _drawn(
        self, rough: Partition, rates: Floats, sure: Integers, rng: np.random.Generator
    ) -> "Points":
        return Points(*self.thinned(rates[rough.labels], sure, rng.random(len(self.X))))

    def _step(self, centres: Floats, labels: Integers, part: int = EVERY_ROW) -> tuple[Tally, int]:
        n, size = len(self.X), _block_size(self.X, len(centres))
        if size != self._size:
            parts = (slice(first, first + size) for first in range(0, n, size))
            new = functools.partial(Block, may_screen=self._may_screen)
            self._size, self._blocks = size, [new(self.X[p], self.weights[p]) for p in parts]

        def of_block(rows: slice) -> Sums:
            block: Block = self._blocks[rows.start // size]
            return block.assign(centres, part, labels[rows])

        found = of_block(slice(0, n)) if n <= size else add_up(map_blocks(of_block, n, size))
        return Tally(centres, found[0]), found[1]


def greatest(values: Floats, count: int) -> Integers:
    """The places of up to `count` of the greatest values, greatest first."""
    places = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return places[np.lexsort((places, -values[places]))]


def _in_c_order(X: Numbers, dtype: Any) -> Numbers:
    """As `np.ascontiguousarray`, on every core."""
    if X.dtype == dtype and X.flags.c_contiguous:
        return X
    out = np.empty(X.shape, dtype)
    list(map_blocks(lambda rows: np.copyto(out[rows], X[rows]), len(X), block_size(X.shape[1])))
    return out


def _block_size(X: Numbers, count: int) -> int:
    """Equal blocks, each worth a thread, with more rows than centres, and small if converted."""
    n, d = X.shape
    blocks = min(n * (count + 32) * (d + 32) // 2**25, n // (4 * count))
    size = -(-n // max(1, min(blocks, max(8, blocks // 4)) // 2 * 2))
    return size if X.dtype == np.float64 else min(size, max(block_size(d), 4 * count))


def nearest_centres(centres: Floats, X: Numbers) -> Integers:
    """The nearest centre of each finite row. A tie goes to the first."""
    return Points(X).partition(centres).labels
