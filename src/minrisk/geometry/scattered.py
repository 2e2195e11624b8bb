"""The passes that k-means makes, over rows that stay in their partitions."""

import zlib

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.inputs import Sample
from minrisk.core.scattered import Place, Scattered
from minrisk.core.sources import Sums
from minrisk.geometry.kmeans import Partition, Points, PointSet, Tally, greatest
from minrisk.kernels.centres import EVERY_ROW


class ScatteredPoints(PointSet):
    """Labels do not travel: a checksum stands for them, which shows whether any has changed."""

    def __init__(self, rows: Scattered) -> None:
        self._rows, self.shape, self._label_count = rows, rows.shape, 1

    def whole(self) -> Points:
        sample = self._rows.whole()
        return Points(sample.X, sample.weights)

    def take(self, numbers: Integers) -> tuple[Floats, Floats]:
        distinct, places = np.unique(numbers, return_inverse=True)
        found = self._rows.gather(lambda _, place: _within(distinct, place))[places]
        return np.asarray(found.X, np.float64), found.row_weights

    def _step(self, centres: Floats, labels: Integers, part: int = EVERY_ROW) -> tuple[Tally, int]:
        def work(sample: Sample) -> Sums:
            found = Points(sample.X, sample.weights).partition(centres)
            checksum = zlib.crc32(found.labels.astype(np.min_scalar_type(len(centres))).data)
            return Sums((Tally(centres, found.sums), checksum))

        tally, checksum = self._rows.total(work)
        changes, labels[0] = 0 if checksum == labels[0] else self.shape[0], checksum
        return tally, changes

    def _worst_served(self, partition: Partition, count: int) -> Integers:
        centres = partition.centres

        def work(sample: Sample, place: Place) -> list[tuple[Integers, Floats]]:
            points = Points(sample.X, sample.weights)
            distances = points.distances(points.partition(centres))
            worst = greatest(distances, count)
            return [(place.rows.start + worst, distances[worst])]

        numbers, distances = map(np.concatenate, zip(*self._rows.total_at(work), strict=True))
        return np.asarray(numbers[greatest(distances, count)])

    def _drawn(
        self, rough: Partition, rates: Floats, sure: Integers, rng: np.random.Generator
    ) -> Points:
        centres, draws = rough.centres, self._rows.draws(rng)

        def work(sample: Sample, place: Place) -> list[tuple[Floats, Floats]]:
            points = Points(sample.X, sample.weights)
            own_rates = rates[points.partition(centres).labels]
            return [points.thinned(own_rates, _within(sure, place), draws(place))]

        X, weights = map(np.concatenate, zip(*self._rows.total_at(work), strict=True))
        return Points(X, weights)


def _within(numbers: Integers, place: Place) -> Integers:
    """The rows of a partition that are among these of the whole."""
    return numbers[(place.rows.start <= numbers) & (numbers < place.rows.stop)] - place.rows.start
