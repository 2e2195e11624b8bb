"""Which column holds the classes, and what they are."""

from collections.abc import Sequence

import polars as pl

from minrisk.core.arrays import Flags, Labels
from minrisk.core.errors import CellError, InputError, listed
from minrisk.files.tables import LABEL_NAMES
from minrisk.workflow.columns import as_text
from minrisk.workflow.names import Matcher, folded


def find_label(names: Sequence[str], label: str | None) -> str:
    """The column that is named, or else the one called class or label."""
    if label is not None:
        return Matcher(names).columns([label], " to take the classes from")[0]
    for usual in LABEL_NAMES:
        if found := Matcher(names)(usual):
            return found
    raise InputError(
        "No column is named 'class' or 'label'. Name the one that holds the classes, with --class "
        f"on the command line. The columns are {listed(names)}."
    )


def read_labels(column: pl.Series, notes: list[str]) -> tuple[Labels, Flags]:
    """The labels of the rows that have one, and which rows those are."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (infinite := column.is_infinite()).any():
            raise CellError(infinite.arg_true()[0], column.name, "infinity is not a class.")
        column = column.cast(pl.Int64) if (column % 1 == 0).all() else as_text(column)
    elif not (column.dtype.is_integer() or column.dtype == pl.Boolean):
        column = one_spelling(as_text(column).replace(["", "?"], None), notes)
    if column.null_count() == len(column):
        raise InputError(f"The column {column.name!r} is empty, so no row has a class.")
    if missing := column.null_count():
        notes.append(f"Set aside {rows_in_words(missing)} with no class in {column.name!r}.")
    return column.drop_nulls().to_numpy(), column.is_not_null().to_numpy()


def rows_in_words(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def one_spelling(text: pl.Series, notes: list[str]) -> pl.Series:
    """Values that differ only in case or spacing, in their commonest spelling."""
    counts = (
        text.drop_nulls()
        .alias("value")
        .value_counts()
        .sort("count", "value", descending=[True, False])
    )
    usual: dict[str, str] = {}
    spelling = {value: usual.setdefault(folded(value), value) for value in counts["value"]}
    if changed := {value: same for value, same in spelling.items() if value != same}:
        notes.append(
            f"In {text.name!r}, read {listed(changed, 5)} as {listed(changed.values(), 5)}."
        )
    return text.replace(changed) if changed else text
