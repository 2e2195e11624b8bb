"""Columns that say which row or specimen it is, and so would give the class away."""

import re

import numpy as np
import polars as pl

from minrisk.core.arrays import Floats, Integers

MOST_LEVELS = 200
_ID = re.compile(r"(?i:(^|[\W_])(id|index|nr|no|row)\W*$)|[a-z](Id|ID|Nr|No)$")
_SPECIMEN = re.compile(r"(?i)(^|[\W_])(specimen|sample|subject|patient|batch|lot)$")
_DATE = r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T]\d\d?:\d\d.*)?$"


def _is_whole(values: Floats) -> bool:
    return not (np.floor(values) < values).any()


def is_counter(name: str, values: Floats) -> bool:
    """Nearly all different, and dense, or stepping evenly down the table, or named as an ID."""
    values = values[np.isfinite(values)]
    head = np.diff(values[:100])
    if len(values) < 10 or not (_is_whole(values[:100]) or (head >= 0).mean() >= 0.9):
        return False
    steps, distinct = np.diff(values), len(np.unique(values))
    if distinct < 0.95 * len(values):
        return False
    is_even = np.median(steps) != 0 and np.isclose(steps, np.median(steps)).mean() > 0.75
    is_named = _ID.search(name) or _SPECIMEN.search(name)
    return bool(is_even or (_is_whole(values) and (is_named or np.ptp(values) < 1.25 * distinct)))


def names_specimens(column: pl.Series, codes: Integers | None) -> bool:
    """Many values that repeat, and either stay within one class or are named as an ID.

    Numbers that stay within a class could be a good measurement. They must also be so named, or
    come in runs of rows, or hop between the classes as no measurement would. Without classes,
    only the name can tell.
    """
    if codes is None:
        is_named = bool(_ID.search(column.name) or _SPECIMEN.search(column.name))
        return is_named and names_specimens(column, np.zeros(len(column), np.int64))
    classes, is_numeric = int(codes.max()) + 1, column.dtype.is_numeric()
    if is_numeric and not _is_whole(column[:100].cast(pl.Float64).to_numpy()):
        return False
    rows = pl.DataFrame({"value": column, "class": codes}).drop_nulls()
    count, pairs = rows["value"].n_unique(), rows.unique().sort("value")
    if not 10 <= count <= 0.75 * len(rows):
        return False
    if _ID.search(column.name):
        return True
    if len(pairs) > count or count < 3 * classes:
        return False
    if not is_numeric or _SPECIMEN.search(column.name):
        return True
    runs, hops = len(rows["value"].rle()), len(pairs["class"].rle())
    return runs == count or hops > max(2 * classes, count / 4)


def holds_dates(text: pl.Series) -> bool:
    return bool(text.drop_nulls().head(100).str.contains(_DATE).all())


def is_free_text(text: pl.Series, *, is_chosen: bool) -> bool:
    """Too many values to code, or so many that few rows share one."""
    count, n = text.drop_nulls().n_unique(), len(text)
    return count > MOST_LEVELS or (not is_chosen and count > max(min(n / 2, max(n / 4, 30)), 4))
