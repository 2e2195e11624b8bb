"""Training rows that stay in their partitions. The queries go to them, and the answers merge."""

from dataclasses import dataclass, replace
from typing import NoReturn, Self

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.blocks import fill_blocks
from minrisk.core.errors import require_choice
from minrisk.core.inputs import Sample
from minrisk.core.scattered import Place, Scattered
from minrisk.core.sources import not_distributed
from minrisk.densities.neighborhood import METRICS, Neighborhood, completed, fit_metric
from minrisk.geometry.neighbors import NeighborIndex, Shortlist
from minrisk.geometry.windows import WindowSums
from minrisk.kernels.shortlist import TIE


@dataclass(frozen=True, eq=False)
class Nearest(Shortlist):
    """A shortlist with the class of each row. An earlier partition's and a later one's add."""

    codes: Integers

    def __add__(self, later: Self) -> Self:
        k, both = self.rows.shape[1], (self, later)
        fields = zip(*((s.squared_distances, s.rows, s.codes) for s in both), strict=True)
        distances, rows, codes = map(np.hstack, fields)
        order = _nearest_first(distances)
        distances, rows, codes = (np.take_along_axis(a, order, 1) for a in (distances, rows, codes))
        reach = distances[:, k - 1 : k] * TIE
        tied = np.sum([s.tied * (s.squared_distances[:, -1:] <= reach) for s in both], axis=0)
        if tied.size:
            queries, slots = np.nonzero((distances[:, k:] <= reach) & (reach < np.inf))
            np.add.at(tied, (queries, codes[queries, k + slots]), 1)
        return type(self)(distances[:, :k].copy(), rows[:, :k].copy(), tied, codes[:, :k].copy())

    def voters(self) -> tuple[Shortlist, Integers]:
        """The shortlist with its rows numbered by their places in it, and their classes."""
        places = np.arange(self.rows.size).reshape(self.rows.shape)
        places[np.isinf(self.squared_distances)] = places.size
        return Shortlist(self.squared_distances, places, self.tied), self.codes.ravel()


def _nearest_first(distances: Floats) -> Integers:
    """The order of each row's entries, in which those that tie keep the order that they have."""
    order = np.argsort(distances, axis=1, kind="stable")
    ordered = np.take_along_axis(distances, order, 1)
    ranks = np.zeros(order.shape, np.int64)
    ranks[:, 1:] = np.cumsum(ordered[:, 1:] > ordered[:, :-1] * TIE, axis=1)
    return np.take_along_axis(order, np.lexsort((order, ranks)), 1)


@dataclass(frozen=True, eq=False)
class _LogSums:
    logs: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(np.logaddexp(self.logs, other.logs))


@dataclass(frozen=True, eq=False)
class ScatteredNeighborhood(Neighborhood):
    """`rows` is empty, and `placed` has the training rows in the metric's coordinates."""

    placed: Scattered

    @classmethod
    def over(cls, rows: Scattered, metric: str) -> Self:
        require_choice("metric", metric, METRICS)
        complete, filler = completed(rows := rows.weighty())
        space = Neighborhood(np.empty((0, rows.shape[1])), fit_metric(metric, complete), filler)
        placed = rows.changed(lambda sample: replace(sample, X=space.place(sample.X)))
        return cls(space.rows, space.metric, filler, placed)

    def __len__(self) -> int:
        return self.placed.count

    @property
    def index(self) -> NoReturn:
        raise not_distributed("A search for every training row", "Give the rows to search for.")

    def nearest(self, queries: Floats, k: int, n_classes: int) -> Nearest:
        """As `NeighborIndex.search`, with rows numbered in the whole."""

        def work(sample: Sample, place: Place) -> Nearest:
            index = NeighborIndex(sample.X)
            found = index.search(queries, k, labels=sample.codes, n_classes=n_classes)
            codes = sample.codes.take(found.rows, mode="clip")
            return Nearest(
                found.squared_distances, place.rows.start + found.rows, found.tied, codes
            )

        return self.placed.total_at(work)

    def window_sums(self, queries: Floats, window: str, widths: Floats) -> Floats:
        """As `WindowSums`."""

        def work(sample: Sample) -> _LogSums:
            sums = WindowSums(sample.X, sample.codes, len(widths), sample.row_weights)
            out = np.empty((len(queries), len(widths)))

            def fill(block: Floats, part: Floats) -> None:
                part[:] = sums(block, window, widths)

            fill_blocks(fill, queries, out, size=sums.block_size())
            return _LogSums(out)

        return self.placed.total(work).logs
