"""The E and M steps of components that are estimated from sums: exponential families and tables."""

import copy
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Flags, Floats, as_floats, log
from minrisk.densities.base import Density
from minrisk.densities.categorical import Categorical
from minrisk.densities.counts import Multinomial
from minrisk.densities.em import Family, Model
from minrisk.densities.family import ExponentialFamily
from minrisk.densities.magnitudes import Gamma
from minrisk.geometry.subspace import reciprocal

_TRACE = 1e-6  # of a row, given to each component so that no estimate is exactly 0
_SOFTNESS = 0.1  # of each row that a start shares among all components: a 0 would never grow
_SPIKE = 12.0  # a gain in log density, for each row, that only equal values give two parameters
_MOST_VALUES = 16  # of a column that count in finding a start


@dataclass(frozen=True, eq=False)
class Sums:
    """The weight (K,) of each component, and its weighted sums (K, any). Parts add."""

    weight: Floats
    values: Floats

    def __add__(self, other: Self) -> Self:
        return type(self)(self.weight + other.weight, self.values + other.values)


@dataclass(frozen=True, eq=False)
class Mixed(Model):
    """A mixture whose components are the classes of a density."""

    density: Density
    family: "SummedComponents"

    def log_density(self, block: Floats) -> Floats:
        return self.density._evidence(block)

    def summarise(self, block: Floats, shares: Floats) -> Sums:
        return Sums(shares.sum(axis=0), self.family.sums(block, shares))


@dataclass(frozen=True, eq=False)
class SummedComponents(Family):
    """Components of the kind of `whole`, which is fitted to all the rows as one class.

    `base` is the part of the log-likelihood that no parameter changes, which a pass leaves out.
    """

    whole: Any
    base: float
    weights: Floats | None

    @abstractmethod
    def sums(self, block: Floats, shares: Floats) -> Floats: ...

    @property
    @abstractmethod
    def _scale(self) -> Floats | float:
        """The size of one row's part in each sum."""

    @property
    @abstractmethod
    def _free(self) -> int:
        """The free parameters of one component."""

    def n_parameters(self, count: int) -> int:
        return count * self._free + (count - 1) * (self.weights is None)

    def _blank(self, rows: Floats) -> Any:
        """A density with a class for each component, whose sums are yet to be set."""
        density = copy.copy(self.whole)
        density._forget()
        density.classes_, density.class_weights_ = np.arange(len(rows)), rows + _TRACE
        density.n_samples_seen_ = 0  # the weights already count rows
        return density

    def _mixed(self, density: Density, rows: Floats, guarded: Flags, penalty: float) -> Mixed:
        weights = rows / rows.sum() if self.weights is None else self.weights
        return Mixed(weights, guarded, float(penalty - self.base), density, self)

    def summarise(self, block: Floats, shares: Floats) -> Sums:
        soft = shares + _SOFTNESS * (shares.mean(axis=1, keepdims=True) - shares)
        return Sums(soft.sum(axis=0), self.sums(block, soft))

    def flatten(self, statistics: Sums) -> Floats:
        values = statistics.values / self._scale
        return np.concatenate([statistics.weight, values.ravel()])

    def unflatten(self, vector: Floats, like: Sums) -> Sums | None:
        rows, values = np.split(vector, [len(like.weight)])
        values = values.reshape(like.values.shape) * self._scale
        is_possible = (rows > 0).all() and (values * like.values >= 0).all()
        return Sums(rows, values) if is_possible else None


@dataclass(frozen=True, eq=False)
class FamilyComponents(SummedComponents):
    """The sums are the cells seen, then each statistic, by column. A guard is an average row."""

    whole: ExponentialFamily

    def sums(self, block: Floats, shares: Floats) -> Floats:
        is_present = ~np.isnan(block)
        if is_present.all():
            seen = np.repeat(shares.sum(axis=0)[:, None], block.shape[1], axis=1)
            return np.hstack([seen, shares.T @ self.whole._statistics(block)])
        present = self.whole._present_statistics(block, is_present)
        return as_floats(shares.T @ np.hstack([is_present, present]))

    def place(self, block: Floats) -> Floats:
        roots = np.sqrt(block)  # evens out the spread of small and large values
        if isinstance(self.whole, Multinomial):
            roots = np.nan_to_num(roots)
            return roots * reciprocal(np.linalg.norm(roots, axis=1, keepdims=True))
        seen = ~np.isnan(roots)
        means = np.nansum(roots, axis=0) / np.maximum(seen.sum(axis=0), 1)
        deviations = np.where(seen, roots - means, 0)
        return as_floats(deviations * reciprocal(deviations.std(axis=0)))

    @cached_property
    def _average(self) -> Floats:
        """The mean of each statistic, (m, 1, d); for counts, a half, which is inside any range."""
        counts, sums = self.whole._totals
        return np.full(sums.shape, 0.5) if self.whole._support.whole else sums / counts

    @cached_property
    def _scale(self) -> Floats:
        sizes = np.ones(self._average.shape)
        if not self.whole._support.whole:  # the first statistic has units, and logarithms have none
            sizes[0] = np.abs(self._average[0]) + 1e-300
        return np.append(np.ones(self.whole.n_features_in_), sizes)

    @property
    def _per_column(self) -> int:
        is_shape_known = isinstance(self.whole, Gamma) and self.whole.shape is not None
        return len(self._average) - is_shape_known

    @property
    def _free(self) -> int:
        return self._per_column * self.whole.n_features_in_ - isinstance(self.whole, Multinomial)

    def maximise(self, statistics: Sums, earlier: Mixed | None) -> Mixed:
        rows, is_discrete = statistics.weight, self.whole._support.whole
        values = statistics.values.reshape(len(rows), -1, self.whole.n_features_in_)
        counts, sums = values[:, 0], values[:, 1:].transpose(1, 0, 2)
        guarded = np.zeros(len(rows), bool) if earlier is None else earlier.guarded
        while True:
            worth = (guarded + _TRACE * is_discrete)[:, None]
            density = self._blank(rows)
            density.counts_, density.sums_ = counts + worth, sums + worth * self._average
            if is_discrete:  # a probability is at most 1, so there is nothing to collapse to
                break
            gain = self._gain(density, sums * reciprocal(counts)).max(axis=1)
            spike = _SPIKE if self._per_column > 1 else 10 * _SPIKE
            on_zeros = ((sums[0] == 0) & (counts > 0) & (self._average[0] > 0)).any(axis=1)
            collapsed = ((rows < self._per_column - 0.5) | (gain > spike) | on_zeros) & ~guarded
            if not collapsed.any():
                break
            guarded = guarded | collapsed
        penalty = -(worth * self._gain(density, self._average)).sum()
        return self._mixed(density, rows, guarded, penalty)

    def _gain(self, density: ExponentialFamily, statistics: Floats) -> Floats:
        """The mean log density of rows with these mean statistics, less that of `whole`, (K, d)."""
        (own, own_normaliser), (all_, normaliser) = density._linear, self.whole._linear
        eta = (own.weights - all_.weights).reshape(len(own_normaliser), len(statistics), -1)
        return as_floats((eta.transpose(1, 0, 2) * statistics).sum(0) - own_normaliser + normaliser)


@dataclass(frozen=True, eq=False)
class TableComponents(SummedComponents):
    """Latent classes. The sums count each value of each column, and its missing cells."""

    whole: Categorical
    _scale = 1.0

    @cached_property
    def _sizes(self) -> list[int]:
        return [len(values) + 1 for values in self.whole.values_]

    @property
    def _free(self) -> int:
        return sum(max(size - 2, 0) for size in self._sizes)

    def sums(self, block: Floats, shares: Floats) -> Floats:
        places = [self.whole._places(j, cells) for j, cells in enumerate(block.T)]
        columns = list(zip(places, self._sizes, strict=True))
        return as_floats([np.hstack([np.bincount(p, s, n) for p, n in columns]) for s in shares.T])

    def place(self, block: Floats) -> Floats:
        commonest = (np.argsort(-counts[0])[:_MOST_VALUES] for counts in self.whole.counts_)
        marks = [self.whole._places(j, block[:, j])[:, None] == v for j, v in enumerate(commonest)]
        return as_floats(np.hstack(marks))

    def maximise(self, statistics: Sums, earlier: Mixed | None) -> Mixed:
        rows = statistics.weight
        density = self._blank(rows)
        density.counts_ = np.split(statistics.values + _TRACE, np.cumsum(self._sizes)[:-1], axis=1)
        tables = zip(density.probabilities_, self.whole.probabilities_, strict=True)
        penalty = (density.alpha + _TRACE) * sum(log(all_ / own).sum() for own, all_ in tables)
        return self._mixed(density, rows, np.zeros(len(rows), bool), penalty)
