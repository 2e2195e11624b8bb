"""From the words of a command line to a table and its columns."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.cli.options.learning import ColumnOptions, ValidationOptions
from minrisk.cli.options.table import TableOptions
from minrisk.core.errors import CellError, InputError
from minrisk.files.tables import Table, open_table
from minrisk.workflow.label import find_label
from minrisk.workflow.names import Matcher


def table_of(given: TableOptions, *, keep_empty: bool = False) -> Table:
    separator = "\t" if given.separator in ("tab", "\\t") else given.separator
    options: dict[str, Any] = {
        "separator": separator,
        "decimal": given.decimal,
        "header": given.header,
    }
    try:
        return open_table(given.table, keep_empty=keep_empty, **options)
    except InputError as error:  # the remedies, as a command line spells them
        message = re.sub(r"\b(separator|decimal)=('.+?')", r"--\1 \2", str(error))
        message = message.replace("header=True", "--header").replace("header=False", "--no-header")
        raise InputError(message) from None


@contextlib.contextmanager
def about(table: Table, given: TableOptions) -> Iterator[None]:
    """Say which file, and which line of it, an error concerns."""
    try:
        yield
    except CellError as error:
        place = f"{table.place(error.row)} (row {error.row + 1})"
        advice = " If the column holds categories, give --text." * (
            "not a number" in error.problem and "text" in vars(given)
        )
        raise InputError(error.at(place) + advice) from None
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None
    except (TypeError, ValueError) as error:
        if not (isinstance(given, ValidationOptions) and given.settings):
            raise
        raise InputError(f"--set {' '.join(given.settings)} cannot be used: {error}") from None


def column_named(table: Table, word: str) -> str:
    """A column's name, given that or its number."""
    names = table.cells.columns
    is_number = word.isdecimal() and 1 <= int(word) <= len(names)
    return Matcher(names)(word) or (names[int(word) - 1] if is_number else word)


def columns_named(table: Table, words: Sequence[str]) -> list[str]:
    """Each word is a column, or several with commas between."""
    parts = (word.split(",") if word not in table.cells.columns else [word] for word in words)
    return [column_named(table, name.strip()) for part in parts for name in part]


def typed(table: Table, label: str | None, text: Sequence[str] = ()) -> pl.DataFrame:
    """The table with its numbers read. Among labels that are text, NA and None can be classes."""
    frame, column = table.typed(), Matcher(table.cells.columns)
    is_text = False
    if label is not None and label in frame.columns:  # as text, 1.1 and 1.10 are merged aloud
        is_whole = frame.schema[label].is_numeric() and (frame[label] % 1 == 0).all()
        is_text = not is_whole and frame[label].null_count() == table.cells[label].null_count()
        is_text = is_text or frame.schema[label] == pl.String
    return table.typed([*filter(None, map(column, text)), *([label] if label and is_text else [])])


def column_roles(table: Table, given: ColumnOptions) -> dict[str, Any]:
    """The columns that the options name, as the audit takes them."""
    roles: dict[str, Any] = {
        "text": columns_named(table, given.text or ()),
        "ignore": columns_named(table, given.ignore or ()),
        "features": given.features and columns_named(table, [given.features]),
    }
    if isinstance(given, ValidationOptions):
        roles["group"] = given.group and column_named(table, given.group)
    return roles


def label_of(table: Table, given: ColumnOptions) -> str:
    """The column of classes: the one that is named, or else the one that clearly is."""
    return find_label(table.cells.columns, given.label and column_named(table, given.label))


def stem_of(given: TableOptions) -> str:
    """The table's name without its extensions, after which results are named."""
    return Path(given.table.name.removesuffix(".gz")).stem
