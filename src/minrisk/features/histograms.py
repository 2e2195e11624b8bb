"""Distances between the classes' histograms of single features, which assume no shape.

Both distances add up over independent features, and a subset is scored as if its features were.
"""

from abc import abstractmethod

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.features.criterion import Criterion, Features, in_batches
from minrisk.features.pairs import Pairs


def _bins(values: Floats, weights: Floats, count: int) -> Integers:
    """Bins of about equal weight. Equal values share one, and a few values get one each."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= count:
        return places
    mass = np.bincount(places, weights)
    middles = (mass.cumsum() - mass / 2) / mass.sum()
    return np.asarray((middles * count).astype(np.int64)[places])


class Histograms(Criterion):
    """A block has a bin for each combination of its columns' bins."""

    def __init__(self, sample: Sample, features: Features) -> None:
        super().__init__(features)
        incomplete_rows(sample.X, LARGEST)
        sample = sample[sample.row_weights > 0]
        weights = sample.row_weights * copies_per_weight(sample.row_weights, sample.count)
        codes = np.unique(sample.codes, return_inverse=True)[1]
        sizes = np.bincount(codes, weights)
        self.pairs = Pairs(sizes / sizes.sum())
        count = max(2, round(2 * (sizes.sum() / len(sizes)) ** (1 / 3)))

        def of_feature(members: Integers) -> Floats:
            X = as_floats(sample.X[:, members[members >= 0]])
            is_seen = ~np.isnan(X).any(axis=1)
            if not is_seen.any():
                return np.zeros(len(self.pairs))
            each = max(2, round(count ** (1 / X.shape[1])))
            bins = np.zeros(is_seen.sum(), np.int64)
            for values in X[is_seen].T:
                joint = bins * each + _bins(values, weights[is_seen], each)
                bins = np.unique(joint, return_inverse=True)[1]
            cells = np.zeros((len(sizes), bins.max() + 1))
            np.add.at(cells, (codes[is_seen], bins), weights[is_seen])
            # One more row in each class, and each of its gaps, is spread as the whole column is.
            spare = sizes + 1 - cells.sum(axis=1)
            shares = (cells + np.outer(spare, cells.sum(axis=0) / cells.sum())) / (sizes + 1)[
                :, None
            ]
            return self._distance(shares[self.pairs.first], shares[self.pairs.second])

        self._singles = np.transpose([of_feature(members) for members in features.members])

    @abstractmethod
    def _distance(self, p: Floats, q: Floats) -> Floats:
        """Between the histograms (P, bins) of each pair."""

    @abstractmethod
    def _combine(self, distances: Floats) -> Floats: ...

    def scores(self, subsets: Integers) -> Floats:
        batch = 2**18 / len(self.pairs) / subsets.shape[1]
        return in_batches(lambda s: self._combine(self._singles[:, s].sum(axis=2)), subsets, batch)

    def effort(self, size: int) -> float:
        return 1e-8 * len(self.pairs) * (size + 3)


class HistogramBhattacharyya(Histograms):
    """-log of the sum of sqrt(p q)."""

    def _distance(self, p: Floats, q: Floats) -> Floats:
        return as_floats(-np.log(np.sqrt(p * q).sum(axis=1)))

    def _combine(self, distances: Floats) -> Floats:
        return self.pairs.bound(distances)


class HistogramJeffriesMatusita(HistogramBhattacharyya):
    def _combine(self, distances: Floats) -> Floats:
        return self.pairs.jeffries_matusita(distances)


class HistogramDivergence(Histograms):
    """The sum of (p - q) log(p / q)."""

    def _distance(self, p: Floats, q: Floats) -> Floats:
        return as_floats(((p - q) * np.log(p / q)).sum(axis=1))

    def _combine(self, distances: Floats) -> Floats:
        return self.pairs.mean(distances)
