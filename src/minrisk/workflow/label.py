"""Which column holds the classes, and what they are."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from minrisk.core.arrays import Flags, Labels
from minrisk.core.errors import CellError, InputError, listed
from minrisk.core.text import folded
from minrisk.files.cells import MISSING, counted
from minrisk.files.table import LABEL_NAMES
from minrisk.workflow.columns import as_text
from minrisk.workflow.names import Matcher

_ASK = "Name the column that holds the classes, with --class on the command line."
_MOST_CODES = 30
_ALPHABET = 10
_NO_LABEL = ["", "?", *(marker for marker in MISSING if marker.startswith("#"))]


def find_label(names: Sequence[str], label: str | None) -> str:
    """The column that is named, or else the one called class or label."""
    if label is not None:
        return Matcher(names).columns([label], " to take the classes from")[0]
    if found := usual_label(names):
        return found
    raise InputError(
        f"No column is named 'class' or 'label'. {_ASK} The columns are {listed(names)}."
    )


def usual_label(names: Sequence[str]) -> str | None:
    """The column called class or label, if there is one."""
    return next(filter(None, map(Matcher(names), LABEL_NAMES)), None)


def choose_label(frame: pl.DataFrame, label: str | None, notes: list[str]) -> str:
    """As `find_label`, but a column of any name will do if no other could hold classes."""
    if label is not None or usual_label(frame.columns):
        return find_label(frame.columns, label)
    candidates = [column.name for column in frame if _could_be_classes(column)]
    if len(candidates) > 1:
        raise InputError(f"The classes could be in {listed(candidates)}. {_ASK}")
    label = find_label(frame.columns, next(iter(candidates), None))
    notes.append(f"Took the classes from {label!r}, the only column that could hold them.")
    return label


def _could_be_classes(column: pl.Series) -> bool:
    """Words, or a few whole numbers, that repeat."""
    if column.dtype.is_numeric():
        for cells in column.head(200), column:
            distinct = cells.drop_nulls().unique().cast(pl.Float64)
            if len(distinct) > _MOST_CODES or (distinct % 1 != 0).any():
                return False
    elif column.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
        return False
    return 2 <= column.drop_nulls().n_unique() <= column.count() / 2


def has_no_header(names: Sequence[str]) -> bool:
    return all(name == str(place) for place, name in enumerate(names, 1))


def numbered_around(place: int, count: int) -> list[str]:
    """Names for `count` columns with no header: the label at `place` is left out of the count."""
    names = [str(number) for number in range(1, count)]
    return [*names[: place - 1], f"column {place}", *names[place - 1 :]]


def label_place(name: str) -> int | None:
    """Where the label stood, if `numbered_around` named it."""
    match = re.fullmatch(r"column ([0-9]+)", name)
    return int(match[1]) if match else None


def names_as_trained(names: list[str], label: str, others: Collection[str]) -> list[str]:
    """A table's names for a rule from a file with no header, whether or not the label is there."""
    place, count = label_place(label), len(others)
    trained = sorted(others if place else [label, *others], key=_by_length)
    if not (has_no_header(names) and has_no_header(trained)):
        return names
    if len(names) not in (count, count + 1):
        raise InputError(
            f"The table has {counted(len(names), 'column')} and no header. The rule needs "
            f"{count}, or {count + 1} with the classes in column {place or label}."
        )
    trained = numbered_around(place, count + 1) if place else trained
    return [name for name in trained if name != label or len(names) > count]


def _by_length(name: str) -> tuple[int, str]:
    return len(name), name


def read_labels(
    column: pl.Series, notes: list[str], *, as_typed: bool = False
) -> tuple[Labels, Flags]:
    """The labels of the rows that have one, and which rows those are.

    Labels that differ only in case or spacing get one spelling, unless `as_typed`.
    """
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (infinite := column.is_infinite()).any():
            raise CellError(infinite.arg_true()[0], column.name, "infinity is not a class.")
        column = column.cast(pl.Int64) if (column % 1 == 0).all() else as_text(column)
    elif not (column.dtype.is_integer() or column.dtype == pl.Boolean):
        column = as_text(column).replace(_NO_LABEL, None)
        column = column if as_typed else one_spelling(column, notes)
    if column.null_count() == len(column):
        raise InputError(f"The column {column.name!r} is empty, so no row has a class.")
    if missing := column.null_count():
        notes.append(f"Set aside {counted(missing, 'row')} with no class in {column.name!r}.")
    return column.drop_nulls().to_numpy(), column.is_not_null().to_numpy()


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
    changed = {value: same for value, same in spelling.items() if value != same}
    if sum(len(value) == 1 for value in changed) >= _ALPHABET:  # as in recognising letters
        changed = {value: same for value, same in changed.items() if len(value) > 1}
    if changed:
        notes.append(
            f"In {text.name!r}, read {listed(changed, 5)} as {listed(changed.values(), 5)}."
        )
    return text.replace(changed) if changed else text
