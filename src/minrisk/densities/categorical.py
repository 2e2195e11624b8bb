"""Tables of probabilities, for columns of text or of codes."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from minrisk.core.arrays import Floats, Integers, Labels, Numbers, as_floats, log
from minrisk.core.errors import InputError, require_not_negative
from minrisk.core.inputs import Sample, copies_per_weight, incomplete_rows
from minrisk.densities.base import Density
from minrisk.geometry.subspace import reciprocal
from minrisk.kernels.support import find_places

_MOST_CELLS = 2**24


class Categorical(Density):
    """The probability of each value, or of each combination of values.

    A value that was never seen is treated as a missing cell, which is summed out.

    Parameters
    ----------
    alpha : float
        Added to the count of every cell of a table: the uniform Dirichlet prior is 1, and
        maximum likelihood is 0.
    joint : bool
        One table for all the columns, in place of one for each.

    Attributes
    ----------
    categories_ : list of d arrays
    probabilities_ : list of arrays
        (K, values) for each column, or the one table (K, values, ..., values).

    Examples
    --------
    >>> density = Categorical(alpha=0).fit([["oak"], ["ash"], ["oak"], ["oak"]])
    >>> density.categories_[0].tolist(), density.probabilities_
    (['ash', 'oak'], [array([[0.25, 0.75]])])
    """

    _stored = (*Density._stored, "values_", "counts_", "n_samples_seen_")
    _takes_text = True
    values_: list[Floats]
    counts_: list[Floats]  # each axis has one more place, for a missing cell
    n_samples_seen_: int

    def __init__(self, alpha: float = 1.0, *, joint: bool = False) -> None:
        self.alpha = alpha
        self.joint = joint

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    @property
    def _tables(self) -> list[list[int]]:
        """The columns of each table."""
        columns = range(self.n_features_in_)
        return [list(columns)] if self.joint else [[j] for j in columns]

    def _places(self, j: int, cells: Numbers) -> Integers:
        return _places(cells, self.values_[j])

    def _learn(self, sample: Sample) -> None:
        require_not_negative("alpha", self.alpha)
        self.values_, self.n_samples_seen_ = [np.empty(0)] * self.n_features_in_, 0
        self.counts_ = [np.empty(0)] * len(self._tables)
        self._update(sample)

    def _update(self, sample: Sample) -> None:
        incomplete_rows(sample.X)
        sample = sample.weighty()
        columns, earlier, classes = as_floats(sample.X.T), self.values_, len(sample.classes)
        values = [_with_new(old, new) for old, new in zip(earlier, columns, strict=True)]
        shapes = [(classes, *(len(values[j]) + 1 for j in table)) for table in self._tables]
        if sum(map(math.prod, shapes)) > _MOST_CELLS:
            raise InputError(
                f"The tables would have over {_MOST_CELLS:,} cells. Use fewer columns or values."
            )
        self.values_ = values
        for t, (table, shape) in enumerate(zip(self._tables, shapes, strict=True)):
            cells = np.ravel_multi_index(
                (sample.codes, *(self._places(j, columns[j]) for j in table)), shape
            )
            counts = as_floats(np.bincount(cells, sample.weights, math.prod(shape))).reshape(shape)
            if self.n_samples_seen_:
                moved = (self._places(j, np.append(earlier[j], np.nan)) for j in table)
                counts[np.ix_(np.arange(classes), *moved)] += self.counts_[t]
            self.counts_[t] = counts
        self.n_samples_seen_ += sample.count

    @property
    def categories_(self) -> list[Labels]:
        text = self.text_levels_
        return [
            np.array(text[j])[v.astype(int)] if j in text else v for j, v in enumerate(self.values_)
        ]

    @cached_property
    def probabilities_(self) -> list[Floats]:
        copies = copies_per_weight(self.class_weights_, self.n_samples_seen_)
        return [_estimate(counts * copies, self.alpha) for counts in self.counts_]

    @cached_property
    def _log_tables(self) -> list[Floats]:
        return [as_floats(np.moveaxis(log(_with_sums(p)), 0, -1)) for p in self.probabilities_]

    def _block_size(self, rows: int) -> int:
        return max(super()._block_size(rows), 4096)  # each column is a call of its own

    def _log_density(self, block: Floats) -> Floats:
        incomplete_rows(block)
        out = np.zeros((len(block), len(self.classes_)))
        for table, logs in zip(self._tables, self._log_tables, strict=True):
            places = tuple(self._places(j, block[:, j]) for j in table)
            out += logs[places] if self.joint else logs.take(places[0], axis=0)
        return out

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        rows = np.empty((count, self.n_features_in_))
        for table, chances in zip(self._tables, self.probabilities_, strict=True):
            cells = random.choice(chances[k].size, count, p=chances[k].ravel())
            for j, places in zip(table, np.unravel_index(cells, chances[k].shape), strict=True):
                rows[:, j] = np.append(self.values_[j], np.nan)[places]
        return rows


def _places(cells: Numbers, values: Floats) -> Integers:
    places = np.empty(len(cells), np.int64)
    find_places(as_floats(cells), values, places)
    return places


def _with_new(values: Floats, cells: Floats) -> Floats:
    """The first cells show most of the values, so few of the others need sorting."""
    for part in filter(len, (cells[:200], cells[200:])):
        new = part[(_places(part, values) == len(values)) & ~np.isnan(part)]
        values = np.union1d(values, new) if len(new) else values
    return values


def _with_sums(table: Floats) -> Floats:
    """The table with its sum appended along each axis but the classes'."""
    for axis in range(1, table.ndim):
        table = np.concatenate([table, table.sum(axis, keepdims=True)], axis)
    return table


def _estimate(counts: Floats, alpha: float) -> Floats:
    """Probabilities from counts whose last place on each axis is for missing cells, by EM."""
    axes = tuple(range(1, counts.ndim))
    if 1 in counts.shape[1:]:  # a column with no values
        counts = np.pad(counts, [(0, 0), *((int(size == 1), 0) for size in counts.shape[1:])])

    def normalised(table: Floats) -> Floats:
        table = table + (table.sum(axes, keepdims=True) == 0)
        return as_floats(table / table.sum(axes, keepdims=True))

    complete = counts[(slice(None), *[slice(-1)] * len(axes))]
    if len(axes) == 1 or complete.sum() == counts.sum():
        return normalised(complete + alpha)
    chances = normalised(complete + 1)
    for _ in range(500):
        ratios = counts * reciprocal(_with_sums(chances))
        for axis in axes:
            ratios = np.add(*np.split(ratios, [-1], axis))
        earlier, chances = chances, normalised(chances * ratios + alpha)
        if np.abs(chances - earlier).max() < 1e-10:
            break
    return chances
