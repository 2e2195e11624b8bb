"""Which rows train and which test."""

import itertools
import operator
import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from minrisk.core.arrays import Data, Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import InputError
from minrisk.core.labels import factorise, stratified_chances

Split = tuple[Integers, Integers]
_ORDERED_FOLDS = 10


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


def _in_order_of_appearance(units: Integers) -> tuple[Integers, Integers]:
    """For each row, its unit's first row and its unit's rank by that."""
    _, first, place = np.unique(units, return_index=True, return_inverse=True)
    return first[place], np.argsort(np.argsort(first))[place]


def _consecutive(codes: Integers, units: Integers) -> Integers:
    """Runs of rows. In a table that is sorted by class, each class is cut by itself."""
    is_sorted = np.count_nonzero(np.diff(codes)) < 2 * len(np.unique(codes))
    first, rank = _in_order_of_appearance(units)
    strata, fold = codes[first] * is_sorted, np.empty(len(codes), np.int64)
    for stratum in np.unique(strata):
        places = np.unique(rank[strata == stratum], return_inverse=True)[1]
        fold[strata == stratum] = places * _ORDERED_FOLDS // (places.max() + 1)
    return fold


def _odd_even(units: Integers) -> Split:
    """Groups alternate as rows do, but a few copies do not shift the rows after them."""
    first, rank = _in_order_of_appearance(units)
    is_tested = (first if rank.max() >= 0.75 * len(units) else rank) % 2 == 1
    return np.flatnonzero(~is_tested), np.flatnonzero(is_tested)


def _random_share(share: float, codes: Integers, units: Integers, seed: Any) -> Split:
    """That share of each class's units is tested."""
    if not 0 < share < 1:
        raise InputError(f"The share of rows to test must be between 0 and 1, not {share!r}.")
    count = int(units.max()) + 1
    place = _dealt(codes, units, count, seed) + np.random.default_rng(seed).random()
    is_tested = np.floor((place + 1) * share) > np.floor(place * share)
    if is_tested.all() or not is_tested.any():
        raise InputError(f"A share of {share} of {count} samples leaves a part empty.")
    return np.flatnonzero(~is_tested), np.flatnonzero(is_tested)


def _units(codes: Integers, groups: Integers | None) -> Integers:
    units = np.arange(len(codes)) if groups is None else factorise(groups)[1]
    if units.max() < 1:
        raise InputError("Nothing can be held out: there is only 1 sample, or one group.")
    return units


def make_folds(cv: Any, codes: Integers, groups: Integers | None, seed: Any) -> Partition:
    """A number of stratified, shuffled folds; "loo", one a row or group; or 10 "ordered" runs."""
    units = _units(codes, groups)
    if isinstance(cv, str) and cv in ("loo", "ordered"):
        return Partition(units if cv == "loo" else _consecutive(codes, units))
    if not isinstance(cv, Integral) or int(cv) < 2:
        raise InputError(
            f"The split must be 2 or more folds, 'loo', 'odd-even' or 'ordered', not {cv!r}."
        )
    if groups is None and np.bincount(codes).max() >= int(cv):
        return Partition(_stratified(codes, int(cv), seed))
    return Partition(_dealt(codes, units, int(cv), seed))


def make_splits(
    cv: Any, X: Data, y: Data, codes: Integers, groups: Integers | None, seed: Any
) -> Sequence[Split]:
    """The splits that `cv` stands for.

    It is what `make_folds` takes, "odd-even", a share to test, a splitter, or the splits.
    """
    if isinstance(cv, str) and cv == "odd-even":
        return [_odd_even(_units(codes, groups))]
    if isinstance(cv, float):
        return [_random_share(cv, codes, _units(codes, groups), seed)]
    if isinstance(cv, str | Real):
        return make_folds(cv, codes, groups, seed)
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
        is_complement = np.array_equal(train, np.delete(np.arange(rows), test))
        if not is_complement or (fold[test] >= 0).any():
            return None
        fold[test] = number
    return Partition(fold) if fold.min() >= 0 else None


def repeats_by_chance(X: Numbers, rows: float) -> bool:
    """Whether the columns have so few values that this many rows must repeat."""
    values = (len(np.unique(column)) for column in X.T)
    return all(count <= rows for count in itertools.accumulate(values, operator.mul))


def with_copies(X: Numbers, groups: Integers | None) -> Integers | None:
    """Groups merged so that copies of a row are left out together; None if all rows stand alone.

    Copies are left apart where the columns have so few values that rows must repeat by chance.
    """
    n, d = X.shape
    hashes = np.empty(n, np.uint64)
    odd = np.random.default_rng(0).integers(2**63, size=d, dtype=np.uint64) * 2 + 1

    def digest(block: Any, out: Any) -> None:
        bits = np.nan_to_num(block + 0.0, nan=np.inf).view(np.uint64)
        out[:] = (bits ^ bits >> 29 ^ bits >> 47) @ odd

    fill_blocks(digest, X, hashes, size=block_size(4 * d))
    distinct, copies = np.unique(hashes, return_inverse=True)
    if len(distinct) == n or repeats_by_chance(X, n):
        return groups
    if groups is None:
        return copies
    from scipy.sparse import coo_array, csgraph

    names, own = factorise(groups)
    links = coo_array((np.ones(n), (own, n + copies)), shape=(2 * n, 2 * n))
    kept, merged = factorise(csgraph.connected_components(links, directed=False)[1][own])
    # Copies that chain most groups together, as in an image, would leave nothing to hold out.
    is_chained = 2 * np.bincount(merged).max() > n or len(kept) < min(len(names) / 3, 30)
    return groups if is_chained else merged


def subset_turns(codes: Integers, size: int, seed: Any) -> Floats:
    """Below 1 for about `size` rows: each class in its share, but a rare one with up to 200."""
    chance = stratified_chances(np.bincount(codes), size)
    return as_floats(np.random.default_rng(seed).random(len(codes)) / chance[codes])


def stratified_subset(codes: Integers, size: int, seed: Any) -> Integers:
    """About `size` rows, in order, chosen by `subset_turns`."""
    if len(codes) <= size:
        return np.arange(len(codes))
    return np.flatnonzero(subset_turns(codes, size, seed) < 1)
