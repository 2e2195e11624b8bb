"""Checked training rows that stay in their partitions.

`Scattered` and `Sample` both have `total(work)`, so an estimator that sums statistics is written
once for both. Random choices go by a row's number in the whole, and are those made in memory.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias, TypeVar

import numpy as np

from minrisk.core.arrays import Data, Flags, Floats, Integers, Labels, as_floats
from minrisk.core.errors import CellError, InputError
from minrisk.core.inputs import (
    NO_WEIGHT,
    Sample,
    as_matrix,
    check_rows,
    check_sample,
    check_weights,
    require_labels,
)
from minrisk.core.labels import encode, places_of, stratified_chances
from minrisk.core.sources import Part, Source, Sums, as_source, is_partitioned, not_distributed
from minrisk.core.text import Levels

T = TypeVar("T")
_MOST_GATHERED = 2**26  # cells


class Place(NamedTuple):
    """Where a partition lies: the rows of each class, (K,), that precede it and that it has.

    If those rows were chosen from more, `among` is where these lay.
    """

    before: Integers
    sizes: Integers
    among: Any = None

    @property
    def rows(self) -> range:
        return range(start := int(self.before.sum()), start + int(self.sizes.sum()))


@dataclass(frozen=True, eq=False)
class Scattered:
    """A source whose rows have been counted, and whose classes are known.

    Attributes
    ----------
    shape : (n, d)
    count : int
        The rows that have any weight.
    order : (K,) array
        The classes in the order of their first rows.
    prepare : callable
        Makes a `Sample` of a partition.
    """

    source: Source
    places: Sequence[Place]
    shape: tuple[int, int]
    count: int
    classes: Labels
    class_weights: Floats
    order: Integers
    names: tuple[str, ...]
    prepare: Callable[[Part, Place], Sample]

    @classmethod
    def of(cls, estimator: Any, source: Source, *, labelled: bool | None) -> Self:
        """Count the rows in one pass, and make the estimator expect their columns.

        Labels are required if `labelled`, ignored if it is False, and optional if it is None.
        """
        counts = list(source.map(lambda part, n: _Count.of(part, n, labelled), skim=True))
        if not (seen := [count for count in counts if count is not None]):
            raise InputError("The partitions have no rows.")
        if len({(np.shape(count.first), count.names) for count in seen}) > 1:
            raise InputError("The partitions must all have the same columns, in the same order.")
        d = check_rows(estimator, seen[0].first, reset=True, learn=True).shape[1]
        if getattr(estimator, "text_levels_", None):
            raise not_distributed("A column of text", "Give each of its values a 0/1 column.")
        require_labels(estimator, None if labelled and not all(c.has_labels for c in seen) else 0)
        classes, appearances = encode(np.concatenate([count.classes for count in seen]))
        sizes, weights = np.zeros((len(counts), len(classes)), np.int64), np.zeros(len(classes))
        for row, count in zip(sizes, counts, strict=True):
            if count is not None:
                row[own := places_of(count.classes, classes)] = count.sizes
                weights[own] += count.weights
        if not weights.any():
            raise InputError(NO_WEIGHT)
        names = tuple(getattr(estimator, "feature_names_in_", ()))

        def prepare(part: Part, place: Place) -> Sample:
            if len(part.X) != len(place.rows):
                raise InputError(_UNEVEN)
            X, has_labels = as_matrix(part.X), part.y is not None and labelled is not False
            codes = encode(part.y, classes)[1] if has_labels else np.zeros(len(X), np.int64)
            if len(codes) != len(X):
                raise InputError(_UNEVEN)
            weights = check_weights(part.weights, len(X), some=False)
            return Sample(X, codes, classes, weights, names=names)

        return cls(
            source,
            list(map(Place, sizes.cumsum(axis=0) - sizes, sizes)),
            (int(sizes.sum()), d),
            sum(count.weighted for count in seen),
            classes,
            weights,
            np.argsort(np.unique(appearances, return_index=True)[1]),
            names,
            prepare,
        )

    @property
    def levels(self) -> Levels:
        return {}

    @property
    def class_sizes(self) -> Integers:
        return self.places[-1].before + self.places[-1].sizes

    def total(self, work: Callable[[Sample], T]) -> T:
        """The sum of `work` over the partitions that have rows."""
        return self.total_at(lambda sample, _: work(sample))

    def total_at(self, work: Callable[[Sample, Place], T]) -> T:
        """The same, for work that depends on where a partition lies."""
        prepare, names = self.prepare, self.names

        def run(part: Part, place: Place) -> T | None:
            try:
                return work(prepare(part, place), place) if place.rows else None
            except CellError as error:
                raise error.named(names, place.rows.start) from None

        return self.source.total(run, self.places)

    def changed(self, change: Callable[[Sample], Sample], **fields: Any) -> Self:
        """With each partition changed as it is read. `fields` say what that does to the whole."""
        prepare = self.prepare
        return replace(self, prepare=lambda *at: change(prepare(*at)), **fields)

    def where(self, choose: Callable[[Sample, Place], Flags]) -> Self:
        """The chosen rows, which are counted in one pass and stay where they are."""
        earlier, classes = self.prepare, len(self.class_sizes)

        def tally(sample: Sample, place: Place) -> Sums:
            chosen = replace(sample, X=sample.X[:, :0])[choose(sample, place)]
            sizes = np.bincount(chosen.codes, minlength=classes)
            return Sums(([(place.rows, sizes)], chosen.count, chosen.class_weights))

        def prepare(part: Part, place: Place) -> Sample:
            sample = earlier(part, place.among)
            return sample[choose(sample, place.among)]

        pairs, count, weights = self.total_at(tally)
        found, none = dict(pairs), np.zeros(classes, np.int64)
        sizes = np.array([found.get(place.rows, none) for place in self.places])
        places = list(map(Place, sizes.cumsum(axis=0) - sizes, sizes, self.places))
        counted = {"shape": (int(sizes.sum()), self.shape[1]), "count": count}
        return replace(self, places=places, prepare=prepare, class_weights=weights, **counted)

    def weighty(self) -> Self:
        """The rows that have any weight."""
        return self if self.count == self.shape[0] else self.where(lambda s, _: s.row_weights > 0)

    def gather(self, choose: Callable[[Sample, Place], Flags | Integers | slice]) -> Sample:
        """A few chosen rows, in order and in memory."""
        return Sample.joined(self.total_at(lambda sample, place: [sample[choose(sample, place)]]))

    def whole(self) -> Sample:
        """All the rows, for when they are so few that they are the smaller statistic."""
        if self.shape[0] * self.shape[1] > _MOST_GATHERED:
            remedy = "Use fewer columns, or a method that takes them to be independent."
            raise not_distributed(f"A model of {self.shape[1]:,} columns and so few rows", remedy)
        return self.gather(lambda *_: slice(None))

    def draws(self, random: np.random.Generator) -> Callable[[Place], Floats]:
        """A function that gives a partition its stretch of `random.random(n)`."""
        if not isinstance(random.bit_generator, np.random.PCG64):  # no other can skip ahead so
            random = np.random.default_rng(random.integers(2**63))
        bits: Any = random.bit_generator
        first, state = copy.deepcopy(bits), bits.state
        bits.state = state | {"state": bits.advance(self.shape[0]).state["state"]}

        def stretch(place: Place) -> Floats:
            own = np.random.Generator(copy.deepcopy(first).advance(place.rows.start))
            return own.random(len(place.rows))

        return stretch

    def chooser(self, size: int, seed: Any) -> Callable[[Sample, Place], Flags]:
        """Picks the rows of a partition that `stratified_subset` would pick from the whole."""
        chances = stratified_chances(self.class_sizes, size)
        draws = self.draws(np.random.default_rng(seed))
        return lambda sample, place: draws(place) < chances[sample.codes]

    def subsample(self, size: int, seed: Any = 0) -> Sample:
        """About `size` rows, in order: each class in its share, but a rare one with up to 200."""
        return self.gather(self.chooser(size, seed))


Rows: TypeAlias = Sample | Scattered
_UNEVEN = (
    "A partition has different numbers of rows and labels, or changed between two passes. "
    "X, y and the weights must be partitioned alike."
)


class _Count(NamedTuple):
    """A partition's first row, and its classes in the order of their first rows."""

    first: Data
    names: tuple[str, ...]
    has_labels: bool
    classes: Labels
    sizes: Integers
    weights: Floats
    weighted: int

    @classmethod
    def of(cls, part: Part, number: int, labelled: bool | None) -> Self | None:
        n = len(part.X if part.y is None else part.y)
        if not n or not len(part.X):
            if n or len(part.X):
                raise InputError(_UNEVEN)
            return None
        y = np.zeros(n, np.int64) if part.y is None or labelled is False else part.y
        try:
            (classes, codes), weights = encode(y), check_weights(part.weights, n, some=False)
        except InputError as error:
            raise InputError(f"In partition {number + 1}: {error}") from None
        firsts = np.full(len(classes), n)
        np.minimum.at(firsts, codes, np.arange(n))
        order, names = np.argsort(firsts), tuple(map(str, getattr(part.X, "columns", ())))
        return cls(
            part.X.head(1) if names else copy.deepcopy(part.X[:1]),
            names,
            part.y is not None,
            classes[order],
            np.bincount(codes)[order],
            as_floats(np.bincount(codes, weights))[order],
            n if weights is None else int(np.count_nonzero(weights)),
        )


def check_training(
    estimator: Any,
    X: Data,
    y: Data,
    sample_weight: Data = None,
    groups: Data = None,
    *,
    labelled: bool | None = True,
) -> Rows:
    """As `check_sample`, for an estimator that can also learn from partitions."""
    if not is_partitioned(X):
        require_labels(estimator, y if labelled else 0)
        return check_sample(estimator, X, y, sample_weight, groups)
    if groups is not None:
        raise not_distributed("Leaving out whole groups")
    return Scattered.of(estimator, as_source(X, y, sample_weight), labelled=labelled)
