"""Which rows of a table screen the candidates, which judge them, and which they are fitted to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import InputError
from minrisk.core.folds import Split, make_folds, make_splits, stratified_subset, subset_turns
from minrisk.core.inputs import Sample

_MOST_UNSCREENED = 2000  # rows on which every candidate is tried in full
_PILOT_ROWS = 2000
_JUDGED_UNITS = 4000
_PILOT_JUDGED_UNITS = 800
_LEAST_UNITS = 100  # with fewer, none can be spared for screening
_MOST_SPLITS = 20


@dataclass(frozen=True, eq=False)
class Plan:
    """Splits that test no row twice, and subsamples that hold all the tested rows.

    Attributes
    ----------
    turns : (n,) array or None
        A subsample takes the rows whose turn is first; None if all rows are taken.
    most_rows : int or None
        A further limit on subsamples.
    pilot : Plan or None
        Of rows that no split tests, so that what is learned from it cannot flatter the error.
    """

    sample: Sample
    splits: Sequence[Split]
    turns: Floats | None = None
    most_rows: int | None = None
    pilot: Self | None = None
    notes: list[str] = field(default_factory=list)

    def subsample(self, size: int | None) -> Integers | None:
        """Up to `size` rows, in order; None for all."""
        if size is None or self.turns is None or size >= len(self.turns):
            return None
        return _first(self.turns, size)

    def within(self, size: int | None) -> tuple[Sample, Sequence[Split], Integers | None]:
        """The rows that a candidate is validated on, the splits among them, and their places."""
        rows = self.subsample(size and min(size, self.most_rows or size))
        if rows is None:
            return self.sample, self.splits, None
        tests = (np.searchsorted(rows, test) for _, test in self.splits)
        splits = [(np.delete(np.arange(len(rows)), t), t) for t in tests]
        return self.sample[rows], splits, rows


def _first(turns: Floats, size: int) -> Integers:
    return np.sort(np.argpartition(turns, size)[:size])


def _enough_of(splits: Sequence[Split], units: Integers, wanted: int, share: float) -> list[Split]:
    """Evenly spaced splits that test about `wanted` units, and at most a share of them all."""
    needed = math.ceil(wanted / len(np.unique(units[splits[0][1]])) - 0.05)
    count = max(1, min(needed, int(share * len(splits))))
    return [splits[int((i + 0.5) * len(splits) / count)] for i in range(count)]


def make_plan(sample: Sample, cv: Any, seed: Any, most_rows: int | None, *, screens: bool) -> Plan:
    """`most_rows` is the least that any candidate can take, and `screens` says there are many."""
    if not isinstance(cv, int | float | str | np.integer):
        raise InputError(f"cv must be a number of folds, a share or a name, not {cv!r}.")
    n, units, notes = len(sample.X), sample.units, []
    splits = make_splits(cv, None, None, sample.codes, sample.groups, seed)
    screens, limit = screens and n > _MOST_UNSCREENED, None
    if not screens and n <= (most_rows or n):
        return Plan(sample, splits)
    if len(splits) > _MOST_SPLITS:
        notes.append(f"Used 10 folds, not {len(splits):,}: choose one simple --method for those.")
        splits = make_folds(10, sample.codes, sample.groups, seed)
    if screens and units.max() < _LEAST_UNITS:
        screens, limit = False, min(_MOST_UNSCREENED, most_rows or n)
    size, pilot = min(limit or most_rows or n, n), None
    turns, is_spare = subset_turns(sample.codes, size, seed), np.ones(n, bool)
    if screens:
        splits = _enough_of(splits, units, _JUDGED_UNITS * n // size, 0.7)
        for _, test in splits:
            is_spare[test] = False
        spare = np.flatnonzero(is_spare)
        pilot = _pilot(
            sample[spare[stratified_subset(sample.codes[spare], _PILOT_ROWS, seed)]], seed
        )
    if size == n:
        return Plan(sample, splits, pilot=pilot, notes=notes)
    is_kept = np.zeros(n, bool)
    is_kept[_first(turns, size)] = True
    splits = [(train, test[is_kept[test]]) for train, test in splits if is_kept[test].any()]
    return Plan(sample, splits, turns, limit, pilot, notes)


def _pilot(sample: Sample, seed: Any) -> Plan:
    folds = make_folds(5, sample.codes, sample.groups, seed)
    return Plan(sample, _enough_of(folds, sample.units, _PILOT_JUDGED_UNITS, 1))
