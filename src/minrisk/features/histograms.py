"""Distances between the classes' histograms of single features, which assume no shape.

Both distances add up over independent features, and a subset is scored as if its features were.
"""

from abc import abstractmethod

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.core.labels import factorise
from minrisk.features.criterion import Criterion, Features, in_batches
from minrisk.features.pairs import Pairs


def _bins(values: Floats, weights: Floats, count: int) -> Integers:
    """Bins of about equal weight. Equal values share one, and a few values get one each."""
    order, bins = np.argsort(values), np.empty(len(values), np.int64)
    ordered = values[order]
    stops = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    numbers = np.arange(len(stops))
    if len(stops) > count:
        edges = np.append(0, weights[order].cumsum()[stops])
        numbers = ((edges[:-1] + edges[1:]) / 2 / edges[-1] * count).astype(np.int64)
    bins[order] = (
        numbers if len(stops) == len(values) else numbers.repeat(np.diff(stops, prepend=-1))
    )
    return bins


def _counts(X: Floats, codes: Integers, weights: Floats, classes: int, count: int) -> Floats:
    """The weight (K, bins) in each bin that has any. Several columns share about `count` bins."""
    each = max(2, round(count ** (1 / X.shape[1])))
    bins = _bins(X[:, 0], weights, each)
    for values in X.T[1:]:
        bins = factorise(bins * each + _bins(values, weights, each))[1]
    cells = np.bincount(bins * classes + codes, weights, (int(bins.max()) + 1) * classes)
    cells = cells.reshape(-1, classes)
    return as_floats(cells[cells.any(axis=1)].T)


class Histograms(Criterion):
    """A block has a bin for each combination of its columns' bins."""

    def __init__(self, sample: Sample, features: Features) -> None:
        super().__init__(features)
        has_gaps, sample = incomplete_rows(sample.X, LARGEST).any(), sample.weighty()
        weights = sample.row_weights * copies_per_weight(sample.row_weights, sample.count)
        codes = factorise(sample.codes)[1]
        sizes = np.bincount(codes, weights)
        self.pairs = Pairs(sizes / sizes.sum())
        count = max(2, round(2 * (sizes.sum() / len(sizes)) ** (1 / 3)))

        def of_feature(members: Integers) -> Floats:
            X = as_floats(sample.X[:, members[members >= 0]])
            seen = ~np.isnan(X).any(axis=1) if has_gaps else slice(None)
            if not len(X := X[seen]):
                return np.zeros(len(self.pairs))
            cells = _counts(X, codes[seen], weights[seen], len(sizes), count)
            # One more row in each class, and each of its gaps, is spread as the whole column is.
            cells += np.outer(sizes + 1 - cells.sum(axis=1), cells.sum(axis=0) / cells.sum())
            shares = cells / (sizes + 1)[:, None]
            return self._distance(shares[self.pairs.first], shares[self.pairs.second])

        self._singles = in_batches(
            lambda part: np.array([of_feature(members) for members in part]),
            features.members,
            2**18 / len(codes),
        ).T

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
