"""Which rows train and which test."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from minrisk.core.arrays import Data, Integers
from minrisk.core.errors import InputError
from minrisk.core.labels import factorise

Split = tuple[Integers, Integers]


class Partition(Sequence[Split]):
    """Folds that test each row once and train on all the others; `fold` numbers the rows."""

    def __init__(self, fold: Integers) -> None:
        names, self.fold = factorise(fold)
        self._count = len(names)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: Any) -> Any:
        tested = self.fold == range(self._count)[number]
        return np.flatnonzero(~tested), np.flatnonzero(tested)


def _stratified(codes: Integers, count: int, seed: Any) -> Integers:
    from sklearn.model_selection import StratifiedKFold

    fold = np.empty(len(codes), np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
        for number, (_, test) in enumerate(splitter.split(fold, codes)):
            fold[test] = number
    return fold


def _dealt(codes: Integers, groups: Integers, count: int, seed: Any) -> Integers:
    """Whole groups dealt to the folds in turn: class by class, and the largest first."""
    sizes = np.bincount(groups)
    pairs, rows = np.unique(groups * (codes.max() + 1) + codes, return_counts=True)
    main_class = np.empty(len(sizes), np.int64)
    group, label = np.divmod(pairs[np.argsort(rows, kind="stable")], codes.max() + 1)
    main_class[group] = label
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, main_class))
    return (np.argsort(order) % count)[groups]


def make_splits(
    cv: Any, X: Data, y: Data, codes: Integers, groups: Integers | None, seed: Any
) -> Sequence[Split]:
    """The splits that `cv` stands for: a number of folds, "loo", a splitter, or the splits."""
    units = np.arange(len(codes)) if groups is None else groups
    if isinstance(cv, str | Integral):
        if units.max() < 1:
            raise InputError("Nothing can be held out: there is only 1 sample, or one group.")
        if cv == "loo":
            return Partition(units)
        if not isinstance(cv, Integral) or int(cv) < 2:
            raise InputError(f"cv must be 2 or more folds, 'loo' or a splitter, not {cv!r}.")
        if groups is None and np.bincount(codes).max() >= int(cv):
            return Partition(_stratified(codes, int(cv), seed))
        return Partition(_dealt(codes, units, int(cv), seed))
    pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
    rows = np.arange(len(codes))
    splits = [(rows[train], rows[test]) for train, test in pairs]
    if not splits:
        raise InputError("cv gives no splits.")
    if groups is not None and any(np.isin(groups[b], groups[a]).any() for a, b in splits):
        raise InputError("cv splits a group between training and test. Give a number of folds.")
    return _as_partition(splits, len(codes)) or splits


def _as_partition(splits: list[Split], rows: int) -> Partition | None:
    fold = np.full(rows, -1)
    for number, (train, test) in enumerate(splits):
        is_complement = np.array_equal(train, np.setdiff1d(np.arange(rows), test))
        if not is_complement or (fold[test] >= 0).any():
            return None
        fold[test] = number
    return Partition(fold) if fold.min() >= 0 else None
