"""Columns that say which row or specimen it is, and so would give the class away."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from minrisk.core.arrays import Flags, Floats, Integers

MOST_LEVELS = 200
_ID = re.compile(r"(?i:(^|[\W_])(id|index|nr|no|row|barcode)\W*$)|[a-z](Id|ID|Nr|No)$")
_BEING = "specimen|subject|patient|participant|individual|donor|volunteer|speaker|mouse|rat"
_NUMBERED = r"(?i)(^|[\W_])({})([\W_]?(number|num|code|name|id|#))?$"
_INDIVIDUAL = re.compile(_NUMBERED.format(_BEING))
_SPECIMEN = re.compile(_NUMBERED.format(_BEING + "|sample|batch|lot|serial|case|animal|tube"))
_CLOCK = re.compile(r"(?i)(^|[\W_])(timestamp|date|datetime)$")
_REPLICATE = r"(?i)^(.*\w)[\W_]+((r|rep)\W?)?\d\d?$|^(.*\d)[\W_]*([a-z]|r\d|rep\d)$"
_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]\d\d?:\d\d.*)?$"


def is_named(name: str) -> bool:
    """Whether the name is one that identifiers have."""
    return bool(_ID.search(name) or _SPECIMEN.search(name))


def _is_whole(values: Floats) -> Flags:
    return np.asarray(~(np.floor(values) < values).any(axis=0))


def _is_ordered(steps: Floats) -> Flags:
    return np.asarray(
        np.maximum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0)) > 0.75 * len(steps)
    )


def _mixing_by_chance(sizes: Integers, codes: Integers) -> float:
    """How many classes beyond their first would sets of these sizes hold, if drawn at random."""
    absent, counts = 1 - np.bincount(codes) / len(codes), np.bincount(sizes)
    (size,) = np.nonzero(counts)
    return float(counts[size] @ ((1 - absent ** size[:, None]).sum(axis=1) - 1))


def are_measurements(names: Sequence[str], X: Floats, codes: Integers | None, rows: int) -> Flags:
    """Which columns need no closer look, from some evenly spaced rows X of a table's `rows`."""
    with np.errstate(invalid="ignore"):
        is_suspect = _is_ordered(np.diff(X, axis=0)) | np.isnan(X).all(axis=0)
        if (whole := np.flatnonzero(_is_whole(X) & ~is_suspect)).size:
            is_suspect[whole] = _may_be_numbering(X[:, whole], codes, rows)
    return np.asarray(~is_suspect & ~np.array([is_named(name) for name in names], bool))


def _unrepeated_span(rows: int) -> float:
    """Whole measurements within this range would repeat, but for a chance of e^-10 or less."""
    return rows * min(rows / 20, 20)


def _may_be_numbering(X: Floats, codes: Integers | None, rows: int) -> Flags:
    """Whole numbers that fill their range once, or repeat within a class and not across."""
    codes = np.zeros(len(X), np.int64) if codes is None else codes
    # As complex numbers, cells sort by value and then by class.
    cells = np.sort(X.T + 1j * codes)
    is_repeat = np.diff(cells.real) == 0
    repeats, mixed = is_repeat.sum(axis=1), (is_repeat & (np.diff(cells.imag) != 0)).sum(axis=1)
    present, span = np.isfinite(X).sum(axis=0), np.fmax.reduce(X) - np.fmin.reduce(X)
    is_dense = (repeats <= 0.1 * present) & (span < 1.25 * rows)
    is_dense |= (repeats == 0) & (span < _unrepeated_span(rows))
    distinct = present - repeats
    is_pure = (distinct >= 10) & (mixed <= 0.1 * distinct) & codes.any()
    if len(X) == rows:  # in a part of the rows, a specimen may show only once
        is_pure &= repeats >= 0.25 * present
    # One column that fills its range numbers the rows; several are ranks.
    return np.asarray(np.where(is_dense, is_dense.sum() < 3, is_pure))


def is_counter(name: str, values: Floats, classes: int = 1) -> bool:
    """Nearly all different, and dense, or stepping evenly down the table, or named as an ID.

    A count that starts again in each class is one too.
    """
    values = values[np.isfinite(values)]
    n, distinct, is_whole = len(values), len(np.unique(values)), bool(_is_whole(values))
    is_distinct = distinct >= 0.95 * n
    if n < 10 or (is_whole and is_distinct and is_named(name)):
        return is_whole and is_distinct and is_named(name)
    steps = np.diff(values)
    usual = np.median(steps)
    even = np.isclose(steps, usual).mean() if usual else 0
    if not is_distinct:
        return bool(usual == 1 and even > 0.9 and distinct * classes >= 0.95 * n)
    is_clock = _CLOCK.search(name) or any(1e9 < values.min() / u < 2.5e9 for u in (1, 1000))
    if even > 0.75 or (is_clock and _is_ordered(steps)):
        return True
    # The steps of a sorted measurement are far less steady.
    if usual and n >= 30 and (np.abs(steps / usual - 1) < 0.6).mean() > 0.9:
        return True
    if is_whole and distinct == n and np.ptp(values) < _unrepeated_span(n):
        return True
    # Rows may have been deleted or shuffled since they were numbered, but hardly both.
    return bool(is_whole and n >= 20 and np.ptp(values) < (5 if _is_ordered(steps) else 1.25) * n)


def names_specimens(column: pl.Series, codes: Integers | None) -> bool:
    """Many values that repeat, and either stay within one class or are named as an ID.

    Numbers that stay within a class could be a good measurement. They must also be so named, or
    come in runs of rows, or hop between the classes as no measurement would. Without classes,
    only the name can tell.
    """
    name, is_numeric = column.name, column.dtype.is_numeric()
    if is_numeric and not _is_whole(column[:100].cast(pl.Float64).to_numpy()):
        return False
    n, count = column.count(), column.drop_nulls().n_unique()
    if not 4 <= count <= (0.75 if is_numeric and not is_named(name) else 0.95) * n:
        return False
    if codes is None:
        return is_named(name) and count >= 10
    rows = pl.DataFrame({"value": column, "class": codes}).drop_nulls()
    pairs, classes = rows.unique(), int(codes.max()) + 1
    sizes = rows["value"].unique_counts().to_numpy().astype(np.int64)
    by_chance = _mixing_by_chance(sizes, codes)
    if len(pairs) - count > 0.1 * min(count, by_chance):  # a few may be mislabelled
        return bool(_INDIVIDUAL.search(name) or (_ID.search(name) and count >= 10))
    if is_named(name):
        return count >= 2 * classes
    if count < max(10, 3 * classes) or by_chance < 3:
        return False
    runs, hops = len(rows["value"].rle()), len(pairs.sort("value", "class")["class"].rle())
    if not is_numeric:  # plain words that many scattered rows share are categories
        is_word = "name" not in name.lower() and not column.alias("").str.contains(r"\d").any()
        return not (is_word and n >= 8 * count and runs > n / 2)
    return runs == count or hops > max(2 * classes, count / 4) + 2 * (len(pairs) - count)


def implied_specimens(column: pl.Series, codes: Integers) -> tuple[pl.Series, str] | None:
    """The specimens that a column of different names implies, and how, if each has one class."""
    text = column.cast(pl.String).alias("")
    if text[0] is not None and text.null_count() >= 0.4 * len(text):
        names, how = text.forward_fill(), "names the first row of"
        sizes = names.unique_counts().to_numpy()
        if not is_named(column.name) and (sizes == np.median(sizes)).mean() < 0.8:
            return None
    elif column.dtype == pl.String and not holds_dates(text):
        names, how = text.str.replace(_REPLICATE, "${1}${4}"), "without its endings marks"
    else:
        return None
    is_repeated = 10 <= names.n_unique() <= 0.75 * len(names)
    return (names, how) if is_repeated and _classes_per_value(names, codes) <= 1.1 else None


def is_specimen_value(column: pl.Series) -> bool:
    """Whether numbers that mark specimens were measured, once for each, and not given as names.

    Names are called so, or are dense, or start near 0, or have one length, or rise down the table.
    Levels such as 5, 10, 15 are not names.
    """
    if is_named(column.name) or not column.dtype.is_numeric():
        return False
    values = column.drop_nulls().unique(maintain_order=True).cast(pl.Float64).to_numpy()
    if np.gcd.reduce(np.diff(values).astype(np.int64)) > 1:
        return True
    lengths = np.unique(np.floor(np.log10(np.abs(values).clip(1))))
    is_sparse = np.ptp(values) > 20 * len(values) and 0 < values.max() < 20 * values.min()
    return bool(is_sparse and len(lengths) > 1 and not _is_ordered(np.diff(values)))


def _classes_per_value(column: pl.Series, codes: Integers) -> float:
    pairs = pl.DataFrame({"value": column, "class": codes}).drop_nulls().unique()
    return len(pairs) / pairs["value"].n_unique()


def is_individual(column: pl.Series, codes: Integers) -> bool:
    """Whether each value is one being or thing: so named, or nearly always of one class."""
    return bool(_INDIVIDUAL.search(column.name)) or _classes_per_value(column, codes) <= 1.1


def is_code_for_class(column: pl.Series, codes: Integers) -> bool:
    """Named as an ID, with too few values to hold out by, each of one class."""
    is_few = is_named(column.name) and column.drop_nulls().n_unique() < 2 * (codes.max() + 1)
    return bool(is_few and _classes_per_value(column, codes) == 1)


def holds_dates(text: pl.Series) -> bool:
    return bool(text.drop_nulls().head(100).str.contains(_DATE).all())


def is_free_text(text: pl.Series, *, is_chosen: bool) -> bool:
    """Too many values to code, or so many that few rows share one."""
    count, n = text.drop_nulls().n_unique(), len(text)
    return count > MOST_LEVELS or (not is_chosen and count > max(min(n / 2, max(n / 4, 30)), 4))
