"""Read a table, as a person, a spreadsheet or an instrument saved it."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.errors import CellError, InputError, listed
from minrisk.files.arff import read_arff
from minrisk.files.arrays import read_array, read_parquet
from minrisk.files.cells import Column, counted, numbers, type_columns
from minrisk.files.delimited import read_grid
from minrisk.files.dialect import Dialect, find_decimal
from minrisk.files.encoding import as_utf8
from minrisk.files.grid import Grid
from minrisk.files.layout import find_table
from minrisk.files.plan import Plan, head_of
from minrisk.files.reading import Reading
from minrisk.files.source import Source, open_source
from minrisk.files.table import LABEL_NAMES, Table
from minrisk.files.workbook import read_sheet


def open_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """Find the table in a file, or in standard input for "-". The options are `Reading`'s."""
    reading, source = Reading(**options), open_source(path)
    kind = source.kind
    if kind == "workbook":
        return _open_workbook(source, reading)
    if kind == "ARFF":
        return _open_arff(source, reading)
    if kind == "text":
        plan = find_plan(source, reading)
        return (plan and plan.parse(source, plan.lead)) or _open_text(source, reading)
    frame = read_parquet(source) if kind == "Parquet" else read_array(source)
    return _open_typed(source, frame, reading)


def find_plan(source: Source, reading: Reading) -> Plan | None:
    """The plan of a large delimited file, if it reads the head as the general way does."""
    if reading.footer or (data := head_of(source)) is None:
        return None
    head = Source(source.name, data)
    try:
        table = _open_text(head, replace(reading, footer=0))
    except InputError:  # the rest of the file may settle it
        return None
    plan = Plan.of(table, reading)
    trial = Plan.of(table, replace(reading, footer=0)).parse(head, plan.lead)
    return plan if trial and trial.typed().equals(table.typed()) else None


def _open_text(source: Source, reading: Reading) -> Table:
    notes: list[str] = []
    data, encoding = as_utf8(bytes(source.data), source.name, reading.encoding)
    whole, separator = read_grid(data, source.name, reading, notes)
    grid, skipped = find_table(whole, reading, notes)
    if reading.separator is None and separator == "," and _may_be_one_column(whole, grid):
        raise InputError(
            f"{grid.place(0)} may be two columns, or one with a decimal comma. "
            "Give separator=',' for two, or separator=';' for one."
        )
    decimal = reading.decimal or find_decimal(grid, separator, notes)
    is_plain = encoding in ("ascii", "utf-8")
    dialect = Dialect(separator, decimal, not is_plain or source.data[:3] == "\ufeff".encode())
    form = [f"separator {separator!r}", f"decimal mark {decimal!r}", *[encoding] * (not is_plain)]
    return _from_grid(grid, dialect, reading, [*form, f"{counted(skipped, 'line')} skipped"], notes)


def _may_be_one_column(whole: Grid, table: Grid) -> bool:
    """Whether a single name stands over lines such as 1,5."""
    above = whole.fields[whole.lines == table.lines[0] - 1]
    return (
        table.cells.columns == ["1", "2"]
        and above.tolist() == [1]
        and all(column.str.contains("^-?[0-9]+$").all() for column in table.cells)
    )


def _open_workbook(source: Source, reading: Reading) -> Table:
    notes: list[str] = []
    whole, decimal = read_sheet(source, reading, notes)
    grid, skipped = find_table(whole, reading, notes)
    dialect = Dialect(";" if decimal == "," else ",", decimal)
    return _from_grid(grid, dialect, reading, [f"{counted(skipped, 'row')} skipped"], notes)


def _open_arff(source: Source, reading: Reading) -> Table:
    notes: list[str] = []
    data = as_utf8(bytes(source.data), source.name, reading.encoding)[0]
    grid, words = read_arff(data, source.name, notes)
    table = _from_grid(grid, Dialect(), reading, ["ARFF"], notes)
    for text in map(grid.cells.get_column, words):
        # As String, categories such as 1, 2 and 3 would be taken for numbers later on.
        is_digits = text.cast(pl.Float64, strict=False).count() > 0
        table.columns[text.name] = Column(text.cast(pl.Categorical) if is_digits else text)
    return table


def _from_grid(
    grid: Grid, dialect: Dialect, reading: Reading, form: list[str], notes: list[str]
) -> Table:
    columns = type_columns(grid.cells, dialect.decimal, reading.below_limit)
    return Table(
        grid.source,
        {column.values.name: column for column in columns},
        lambda names: map(grid.cells.get_column, names),
        grid.lines,
        grid.unit,
        dialect,
        form,
        notes,
    )


def _open_typed(source: Source, frame: pl.DataFrame, reading: Reading) -> Table:
    if frame.is_empty():
        raise InputError(f"{source.name} has no rows. Save it again with its data.")
    columns = {c.name: Column(c.fill_nan(None) if c.dtype.is_float() else c) for c in frame}
    if reading.below_limit:
        texts = pl.DataFrame([column for column in frame if column.dtype == pl.String])
        typed = type_columns(texts, reading.decimal or ".", reading.below_limit)
        columns |= {column.values.name: column for column in typed if column.lows}
    return Table(
        source.name,
        columns,
        lambda names: map(frame.get_column, names),
        np.arange(1, frame.height + 1),
        "row",
        form=[source.kind],
    )


def read(
    path: str | os.PathLike[str],
    *,
    text: Collection[str] = (),
    fill_down: Collection[str] = (),
    notes: list[str] | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Read a table from delimited text, xlsx, xls, ods, Parquet, ARFF or .npy, gzipped or not.

    Parameters
    ----------
    path : str or path
        The file, or "-" for standard input. Titles, units, totals and blank rows are skipped.
    text : collection of str
        Columns to keep exactly as they were typed.
    fill_down : collection of str
        Columns in which an empty cell means the same as the one above.
    notes : list, optional
        Gets a line on what was read, and one for each thing that was skipped or assumed.
    below_limit : {"half", "zero", "missing"}, optional
        What cells such as `<0.05` and `n.d.` stand for. Without it they are an error.
    separator, decimal, encoding : str, optional
        The character between fields, where " " is any run of blanks; "." or ","; and a codec's
        name. These and the options below are detected by default.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    skip, footer : int, optional
        The number of lines above the table, and of rows below it.
    header, units : bool, optional
        Whether the columns have names, or else are "1", "2", ...; and a row of units below those.

    Returns
    -------
    polars.DataFrame
        Int64, Float64 and String columns, or the file's own types, with null for what is missing.

    Raises
    ------
    InputError
        If the file is unreadable or ambiguous, or a column of numbers holds stray text.
    """
    table = open_table(path, **options)
    as_text, filled = ({c} if isinstance(c, str) else set(c) for c in (text, fill_down))
    if unknown := (as_text | filled) - table.columns.keys():
        raise InputError(
            f"{table.path} has no column {listed(sorted(unknown))}. "
            f"Its columns are {listed(table.names)}."
        )
    if filled:
        table = table.filled_down(filled)
    for name, column in table.columns.items():
        if name.lower() in LABEL_NAMES and column.values.dtype == pl.String:
            as_text.add(name)
        elif column.strays and name not in as_text:
            try:
                numbers(column.values)
            except CellError as error:
                remedy = f"To read the column as text, give text=[{name!r}]."
                raise InputError(f"{error.at(table.place(error.row))} {remedy}") from None
    if notes is not None:
        notes += [table.summary, *table.notes]
    return table.typed(as_text)
