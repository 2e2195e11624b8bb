"""Where EM starts, which of its starts go on, and how many components there are."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from minrisk.core.arrays import Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows, Scattered
from minrisk.densities.em import Ascent, Family, Model, Sweep, effort, sweep
from minrisk.geometry.kmeans import Partition, Points
from minrisk.geometry.wild import bulk_limits

T = TypeVar("T")
STRAY = 30  # spreads of a column, beyond which a row would set the scale of any component
_ROWS = 20_000  # starts are compared on about this many
_STARTS = 10
_HEATS = (5, 4), (20, 2), (100, 1)  # after so many passes, so many starts go on
_LLOYD_STEPS = 20
_PATIENCE = 3  # sizes in a row that may fail to lower BIC
_SAME = 1e-10  # starts whose bounds are this close are one
_STRAYS = 8
_WORTH_A_THREAD = 300_000
_ROUGH = 1e-6  # a gain for each row below which starts and sizes can be compared


def is_few(rows: Rows) -> bool:
    return rows.count <= _ROWS


def subsample(rows: Rows, random: np.random.Generator) -> Sample:
    """The rows on which starts are compared: all if they are few, and any that have labels.

    A wild row that no start had seen would stretch the component that got it, so it is among them.
    """
    if is_few(rows):
        some = rows.whole()
    elif isinstance(rows, Scattered):
        share, draws = _ROWS / rows.count, rows.draws(random)
        some = rows.gather(lambda _, place: draws(place) < share)
        limits = bulk_limits(some.X, STRAY)
        far = rows.gather(lambda sample, _: _farthest(sample.X, *limits))
        some = Sample.joined([some, far[_farthest(far.X, *limits)]])
    else:
        is_labelled = rows.codes >= 0
        chance = np.where(is_labelled, _ROWS / max(is_labelled.sum(), 1), _ROWS / len(rows.X))
        some = rows[np.flatnonzero(random.random(len(rows.X)) < chance)]
        some = Sample.joined([some, rows[_farthest(rows.X, *bulk_limits(some.X, STRAY))]])
    return replace(some, X=as_floats(some.X))


def _farthest(X: Numbers, low: Floats, high: Floats) -> Integers:
    """A few of the rows that lie farthest outside the limits, in order."""

    def of_block(rows: slice) -> Integers:
        cells = np.flatnonzero((X[rows] < low) | (X[rows] > high))
        return np.unique(rows.start + cells // X.shape[1])

    found = np.concatenate([*map_blocks(of_block, max(1, len(X)), block_size(X.shape[1]))])
    beyond = np.abs(X[found] - np.clip(X[found], low, high)) / (high - low)
    excess = np.fmax.reduce(beyond, axis=1)
    return np.sort(found[np.argsort(-excess, kind="stable")[:_STRAYS]])


@dataclass(frozen=True, eq=False)
class Search:
    """The search for the likeliest mixture.

    Attributes
    ----------
    rows : Sample
        All the rows or a subsample, on which starts are made and compared.
    whole : Sweep or None
        A pass over all the rows, if `rows` are only some.
    n_init : int or None
        The starts that are each run to the end. None races several, and drops those that lag.
    """

    family: Family
    rows: Sample
    whole: Sweep | None
    random: np.random.Generator
    n_init: int | None
    max_iter: int
    tol: float
    accelerate: bool

    @cached_property
    def _points(self) -> Points:
        return Points(self.family.place(self.rows.X), self.rows.weights)

    def start(self, labels: Integers, count: int) -> Model:
        """The model of a partition of the rows."""
        labels = np.where(self.rows.codes >= 0, self.rows.codes, labels)
        shares = ((np.arange(count)[:, None] == labels) * self.rows.row_weights).T
        return self.family.maximise(self.family.summarise(self.rows.X, shares), None)

    def start_near(self, means: Floats) -> Model:
        return self.start(self._points.lloyd(self.family.place(means), 0).labels, len(means))

    def first_start(self, count: int) -> Model:
        return self.start(self._partition(count, _LLOYD_STEPS).labels, count)

    def _partition(self, count: int, steps: int) -> Partition:
        if count == 1:
            return self._points.partition(self._points.X[:1])
        centres = self._points.seed(count, self.random)
        if known := len(self.rows.classes):
            labelled = self.rows.codes >= 0
            means = Moments.of(self._points.X[labelled], self.rows.codes[labelled], known).mean
            distances = np.square(centres[:, None] - means).sum(axis=2).min(axis=1)
            centres = np.vstack([means, centres[np.argsort(distances)[known:]]])
        return self._points.lloyd(centres, steps)

    def best_start(self, count: int, rough: float = _ROUGH) -> Ascent:
        """The likeliest of the starts, some way up."""
        starts = self.n_init or _STARTS
        starts = 1 if count == 1 else min(starts, 2) if count == len(self.rows.classes) else starts
        if starts == 1:
            return self.ascent(self.first_start(count))
        # Lloyd steps find compact clusters, but often the same ones: so some starts take none.
        found = [self._partition(count, 0 if i % 2 else _LLOYD_STEPS) for i in range(starts)]
        if len(self.rows.X) <= self.family.needs:  # EM would move no row
            found = [min(found, key=lambda partition: partition.error)]
        few = functools.partial(sweep, self.rows)

        def begin(partition: Partition) -> Ascent:
            model = self.start(partition.labels, count)
            return Ascent(self.family, few, model, accelerate=self.accelerate)

        field = list[Ascent]()
        for ascent in self._each(begin, found, count):
            if all(abs(ascent.bound - other.bound) > _SAME for other in field):
                field.append(ascent)
        tol = self.tol if self.n_init else max(self.tol, rough)
        for passes, places in ((self.max_iter, 1),) if self.n_init else _HEATS:
            if len(field) > places:
                run = functools.partial(Ascent.run, max_iter=min(passes, self.max_iter), tol=tol)
                field = sorted(self._each(run, field, count), key=lambda a: -a.bound)[:places]
        if self.whole is None:
            return field[0]
        return self.ascent(field[0].run(min(100, self.max_iter), max(self.tol, rough)).model)

    def _each(self, work: Callable[[T], Ascent], starts: list[T], count: int) -> list[Ascent]:
        """A start to a thread, unless its passes are too short to leave Python for long."""
        if effort(self.rows, count) < _WORTH_A_THREAD:
            return [work(start) for start in starts]
        return list(map_blocks(lambda one: work(starts[one.start]), len(starts), 1))

    def ascent(self, model: Model) -> Ascent:
        """EM on all the rows."""
        whole = self.whole or functools.partial(sweep, self.rows)
        return Ascent(self.family, whole, model, accelerate=self.accelerate)

    def finish(self, ascent: Ascent) -> Ascent:
        """Run to the end. A component that was small only on the way is let go of its guard."""
        if not ascent.run(self.max_iter, self.tol).gain < self.tol:
            return ascent
        if ascent.model.guarded.any():
            freed = self.family.maximise(ascent.statistics, None)
            if freed.guarded.sum() < ascent.model.guarded.sum():
                again = self.ascent(freed).run(self.max_iter, self.tol)
                ascent = again if again.bound > ascent.bound else ascent
        return self._reviewed(ascent, self.max_iter, self.tol)

    @cached_property
    def _distinct(self) -> Sample | None:
        """One of each row, with no weight; None if that is how the rows are already."""
        points = self._points.X
        keys = (points * np.random.default_rng(0).random(points.shape[1])).sum(axis=1)
        firsts = np.unique(keys, return_index=True)[1]
        is_same = len(firsts) == len(points) and self.rows.weights is None
        return None if is_same else replace(self.rows[firsts], weights=None)

    def _reviewed(self, ascent: Ascent, max_iter: int, tol: float) -> Ascent:
        """Copies of a row can hide from the sums that a component rests on too few rows."""
        while len(ascent.model.weights) > 1 and self._distinct is not None:
            model, statistics = ascent.model, ascent.statistics
            once, all_ = (sweep(r, model).statistics.weight for r in (self._distinct, self.rows))
            share = np.divide(once, all_, out=np.ones(len(once)), where=all_ > 0.5)
            reviewed = self.family.review(
                statistics, model, statistics.weight * np.minimum(share, 1)
            )
            if not (reviewed.guarded > model.guarded).any():
                break
            ascent = self.ascent(reviewed).run(max_iter, tol)
        return ascent

    def best_size(self, sizes: range) -> tuple[Ascent, dict[int, float]]:
        """The mixture of least BIC, and the BIC of each size that was tried."""
        ascents, scores = {}, dict[int, float]()
        rough, extra = _ROUGH, self.family.n_parameters(2) - self.family.n_parameters(1)
        for count in sizes:
            limits = min(200, self.max_iter), max(self.tol, rough)
            ascent = self.best_start(count, rough).run(*limits)
            ascent = ascents[count] = self._reviewed(ascent, *limits)
            n = ascent.statistics.weight.sum()
            # A gain that is a small part of what BIC asks for a component decides nothing.
            rough = float(np.clip(0.005 * extra * np.log(n) / n, _ROUGH, 1e-4))
            scores[count] = float(
                self.family.n_parameters(count) * np.log(n) - 2 * n * ascent.bound
            )
            best = min(scores, key=scores.__getitem__)
            if count - best >= _PATIENCE:
                break
        return ascents[best], scores
