"""Read a table from delimited text, as a person, a spreadsheet or an instrument saved it."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import CellError, InputError, listed, require_choice
from minrisk.files.cells import OTHER_MARK, Column, numbers, stacked, type_columns
from minrisk.files.delimited import read_grid
from minrisk.files.dialect import Dialect, find_decimal
from minrisk.files.grid import Grid
from minrisk.files.layout import find_table

LABEL_NAMES = ("class", "label")

_WITH_UNIT = r"^([$€£] ?-?[0-9][0-9.,]*|-?[0-9][0-9.,]*( ?[%°€]\p{L}?| [\p{L}/]{1,5}))$"


@dataclass(frozen=True, eq=False)
class Table:
    """A file's table: its cells as they were typed, and notes on what was skipped or assumed."""

    path: Path
    cells: pl.DataFrame
    dialect: Dialect
    notes: list[str]
    _lines: NDArray[np.intp] = field(repr=False)
    _columns: dict[str, Column] = field(repr=False)

    def place(self, row: int) -> str:
        """The file and line of a row of data, counted from 0."""
        return f"{self.path}, line {self._lines[row]}"

    def typed(self, text: Collection[str] = ()) -> pl.DataFrame:
        """The table with numbers as numbers, but for the columns in `text`, which stay as typed.

        A column of numbers with stray text stays String, and only that text fails a cast.
        """
        text = {text} if isinstance(text, str) else set(text)
        return pl.DataFrame(
            {
                name: self.cells.get_column(name) if name in text else column.values
                for name, column in self._columns.items()
            }
        )


def open_table(
    path: str | os.PathLike[str],
    *,
    keep_empty: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Table:
    """Find the table in a file. `keep_empty` keeps rows of bare separators among the data."""
    if decimal is not None:
        require_choice("decimal", decimal, OTHER_MARK)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one character, such as ';', not {separator!r}.")

    notes: list[str] = []
    whole, found = read_grid(Path(path), separator, notes)
    grid = find_table(whole, notes, header=header, keep_empty=keep_empty)
    if separator is None and found == "," and _may_be_one_column(whole, grid):
        raise InputError(
            f"{grid.place(0)} may be two columns, or one with a decimal comma. "
            "Give separator=',' for two, or separator=';' for one."
        )
    separator = found
    decimal = decimal or find_decimal(grid, separator, notes)
    columns = {column.values.name: column for column in type_columns(grid.cells, decimal)}
    notes += _notes_on(columns)
    return Table(grid.path, grid.cells, Dialect(separator, decimal), notes, grid.lines, columns)


def _may_be_one_column(whole: Grid, table: Grid) -> bool:
    """Whether a single name stands over lines such as 1,5."""
    above = whole.fields[whole.lines == table.lines[0] - 1]
    return (
        table.cells.columns == ["1", "2"]
        and above.tolist() == [1]
        and all(column.str.contains("^-?[0-9]+$").all() for column in table.cells)
    )


def _notes_on(columns: dict[str, Column]) -> list[str]:
    notes = []
    if marked := {name: column.markers for name, column in columns.items() if column.markers}:
        count = sum(marked.values())
        cells = "1 cell" if count == 1 else f"{count} cells"
        notes.append(f"Read {cells} marked NA, ? or the like as missing, in {listed(marked, 5)}.")
    texts = [c.values.head(100) for c in columns.values() if c.values.dtype == pl.String]
    with_units = []
    for names, text in stacked(pl.DataFrame(texts)):
        matches = text.str.contains(_WITH_UNIT).fill_null(False).to_numpy().reshape(len(names), -1)
        with_units += list(np.array(names)[matches.mean(axis=1) > 0.5])
    if with_units:
        notes.append(
            f"Read {listed(with_units, 5)} as text, because of the units in the cells. "
            "Remove the units to use the numbers."
        )
    return notes


def read(
    path: str | os.PathLike[str],
    *,
    text: Collection[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> pl.DataFrame:
    """Read a table from CSV, TSV or space-aligned text, gzipped or not.

    Parameters
    ----------
    path : str or path
        The file. Titles, units, totals and blank rows around the table are skipped.
    text : collection of str
        Columns to keep exactly as they were typed.
    separator : str, optional
        The character between fields; " " means any run of blanks. Detected by default.
    decimal : {".", ","}, optional
        The decimal mark. Detected by default.
    header : bool, optional
        Whether the columns have names; if not, they are "1", "2", ... Detected by default.

    Returns
    -------
    polars.DataFrame
        Int64, Float64 and String columns, with null for what is missing.

    Raises
    ------
    InputError
        If the file is unreadable or ambiguous, or a column of numbers holds stray text.
    """
    table = open_table(path, separator=separator, decimal=decimal, header=header)
    as_text = {text} if isinstance(text, str) else set(text)
    if unknown := as_text - table._columns.keys():
        raise InputError(
            f"{table.path} has no column {listed(sorted(unknown))}. "
            f"Its columns are {listed(table._columns)}."
        )
    for name, column in table._columns.items():
        if name.lower() in LABEL_NAMES and column.values.dtype == pl.String:
            as_text.add(name)
        elif column.strays and name not in as_text:
            try:
                numbers(column.values)
            except CellError as error:
                remedy = f"To read the column as text, give text=[{name!r}]."
                raise InputError(f"{error.at(table.place(error.row))} {remedy}") from None
    return table.typed(as_text)
