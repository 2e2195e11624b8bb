"""From the words of a command line to a table and its columns."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.cli.options.learning import ColumnOptions, ValidationOptions
from minrisk.cli.options.rules import BatchOptions
from minrisk.cli.options.table import TableOptions
from minrisk.cli.terminal import note
from minrisk.core.errors import CellError, InputError, listed
from minrisk.files.reading import Reading
from minrisk.files.source import STANDARD_INPUT
from minrisk.files.table import FileError, Located, Table
from minrisk.files.tables import open_table
from minrisk.workflow.label import (
    choose_label,
    has_no_header,
    label_place,
    names_as_trained,
    numbered_around,
)
from minrisk.workflow.names import Matcher
from minrisk.workflow.rule import Rule


def table_of(given: TableOptions, *, keep_empty: bool = False) -> Table:
    """The table to learn from. A line says what was read; its `notes` are left to the caller."""
    return labelled(_open(given, keep_empty), given)


def labelled(table: Table, given: TableOptions) -> Table:
    """The table with its column of classes found, filled and left out of any numbering."""
    is_supervised = isinstance(given, ValidationOptions)
    if not (isinstance(given, ColumnOptions) and (is_supervised or given.label or given.fill_down)):
        return table
    with about(table, given):
        label = given.label and column_named(table, given.label)
        label = choose_label(table.typed(), label, table.remarks)
        if given.fill_down:
            table = table.filled_down([label])
    if has_no_header(table.names):
        table = table.renamed(numbered_around(int(label), len(table.names)))
        table.remarks.append(f"Numbered the features without the classes in column {label}.")
    return table


def table_for(rule: Rule, given: TableOptions, *, keep_empty: bool = False) -> Table:
    """The table to put to a rule, with its columns named as they were in training."""
    return named_for(rule, _open(given, keep_empty), given)


def named_for(rule: Rule, table: Table, given: TableOptions) -> Table:
    others = {*rule.columns.offered, *filter(None, [rule.group])}
    with about(table, given):
        label, named = rule.label, vars(given).get("label")
        if (
            named
            and label_place(label)
            and named.isdecimal()
            and 0 < int(named) <= len(table.names)
        ):
            label = f"column {int(named)}"
        table = table.renamed(names_as_trained(table.names, label, others))
    column = Matcher(table.names)
    if alike := {found: name for name in rule.features if (found := column(name) or name) != name}:
        table.remarks.append(f"Took {listed(alike, 5)} for the rule's {listed(alike.values(), 5)}.")
    if given.fill_down:
        table = table.filled_down([*filter(None, [column(label_for(rule, table, named))])])
    return table


def reading_options(given: TableOptions, keep_empty: bool) -> dict[str, Any]:
    options = {f.name: vars(given).get(f.name) for f in fields(Reading)} | {
        "keep_empty": keep_empty
    }
    if given.separator in ("tab", "\\t"):
        options["separator"] = "\t"
    return options


def _open(given: TableOptions, keep_empty: bool) -> Table:
    try:
        table = open_table(given.table, **reading_options(given, keep_empty))
    except InputError as error:
        raise InputError(as_options(str(error))) from None
    note(table.summary)
    return table


def as_options(message: str) -> str:
    """The remedies in a message, as a command line spells them."""
    message = message.replace("below_limit='half'", "--below-limit half")
    message = message.replace("header=True", "--header").replace("header=False", "--no-header")
    return re.sub(r"\b(separator|decimal|encoding|sheet)=(?=['\"])", r"--\1 ", message)


@contextlib.contextmanager
def about(table: Located, given: TableOptions) -> Iterator[None]:
    """Say which file, and which line of it, an error concerns."""
    try:
        yield
    except CellError as error:
        place = table.place(error.row) + f" (row {error.row + 1})" * (table.unit == "line")
        advice = " If the column holds categories, give --text." * (
            "not a number" in error.problem and "text" in vars(given)
        )
        raise InputError(as_options(error.at(place)) + advice) from None
    except InputError as error:
        if isinstance(error, FileError):
            raise InputError(as_options(str(error))) from None
        raise InputError(f"{table.path}: {error}") from None
    except (TypeError, ValueError) as error:
        if not (isinstance(given, ValidationOptions) and given.settings):
            raise
        raise InputError(f"--set {' '.join(given.settings)} cannot be used: {error}") from None


def column_named(table: Table, word: str) -> str:
    """A column's name, given that or its number."""
    names = table.names
    is_number = word.isdecimal() and 1 <= int(word) <= len(names)
    return Matcher(names)(word) or (names[int(word) - 1] if is_number else word)


def columns_named(table: Table, words: Sequence[str]) -> list[str]:
    """Each word is a column, or several with commas between."""
    parts = (word.split(",") if word not in table.columns else [word] for word in words)
    return [column_named(table, name.strip()) for part in parts for name in part]


def typed(table: Table, label: str | None, text: Sequence[str] = ()) -> pl.DataFrame:
    """The table with its numbers read. Among labels that are text, NA and None can be classes."""
    texts = [*filter(None, map(Matcher(table.names), text))]
    if label in table.columns and _is_better_as_text(table, label):
        texts.append(label)
    return table.typed(texts)


def typed_for(rule: Rule, table: Table, label: str | None = None) -> pl.DataFrame:
    """The table with its numbers read, but with the rule's texts as typed."""
    return typed(table, label, list(rule.columns.levels))


def group_for(rule: Rule, table: Table, given: BatchOptions) -> str | None:
    """The column of groups: the one that is named, or else the rule's, if the table has it."""
    if not given.group:
        return rule.group and Matcher(table.names)(rule.group)
    with about(table, given):
        name = column_named(table, given.group)
        return Matcher(table.names).columns([name], " to take the groups from")[0]


def _is_better_as_text(table: Table, label: str) -> bool:
    """Words and codes are. So are fractions, since 1.1 and 1.10 are then merged aloud."""
    values = table.columns[label].values
    if values.dtype == pl.String or table.columns[label].lows:
        return True
    if not values.dtype.is_float():
        return False
    (text,) = table.spelled([label])
    if text.dtype != pl.String or values.count() != text.count():
        return False
    return not (values % 1 == 0).all() or text.alias("").str.contains("^0[0-9]").any()


def column_roles(table: Table, given: ColumnOptions) -> dict[str, Any]:
    """The columns that the options name, as the audit takes them."""
    roles: dict[str, Any] = {
        "text": columns_named(table, given.text or ()),
        "ignore": columns_named(table, given.ignore or ()),
        "features": given.features and columns_named(table, [given.features]),
    }
    if isinstance(given, ValidationOptions):
        if given.group and given.no_group:
            raise InputError("Give --group or --no-group, not both.")
        roles["group"] = (
            False if given.no_group else given.group and column_named(table, given.group)
        )
        if given.keep:
            roles["keep"] = columns_named(table, given.keep)
    return roles


def label_of(table: Table, given: ColumnOptions) -> str:
    """The column of classes: the one that is named, or else the one that clearly is."""
    label = _numbered_label(table) or (given.label and column_named(table, given.label))
    return choose_label(table.typed(), label, [])


def label_for(rule: Rule, table: Table, named: str | None) -> str:
    """The column of true classes: the one that is named, or else the one of the rule."""
    return _numbered_label(table) or column_named(table, named or rule.label)


def _numbered_label(table: Table) -> str | None:
    place = next(filter(None, map(label_place, table.names)), None)
    is_numbered = place and table.names == numbered_around(place, len(table.names))
    return f"column {place}" if is_numbered else None


def stem_of(given: TableOptions) -> str:
    """The table's name without its extensions, after which results are named."""
    is_piped = str(given.table) == STANDARD_INPUT
    return "table" if is_piped else Path(given.table.name.removesuffix(".gz")).stem
