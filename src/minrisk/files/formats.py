"""The table in a file of each kind."""

from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.core.errors import InputError
from minrisk.files.arff import read_arff
from minrisk.files.arrays import read_array, read_parquet
from minrisk.files.cells import Column, type_columns
from minrisk.files.delimited import read_grid
from minrisk.files.dialect import Dialect, find_decimal
from minrisk.files.encoding import as_utf8
from minrisk.files.grid import WHOLE, Grid, Splice
from minrisk.files.layout import find_table
from minrisk.files.plan import Plan, head_of
from minrisk.files.reading import Reading
from minrisk.files.source import Source
from minrisk.files.table import Table
from minrisk.files.workbook import read_sheet


def open_file(source: Source, reading: Reading) -> Table:
    kind = source.kind
    if kind == "workbook":
        return _open_workbook(source, reading)
    if kind == "ARFF":
        return _open_arff(source, reading)
    if kind == "text":
        plan = find_plan(source, reading)
        return (plan and plan.parse(source, plan.lead)) or open_text(source, reading)
    frame = read_parquet(source) if kind == "Parquet" else read_array(source)
    return open_typed(source.name, kind, frame, reading)


def find_plan(source: Source, reading: Reading) -> Plan | None:
    """The plan of a large delimited file, if it reads the head as the general way does."""
    if reading.footer or (data := head_of(source)) is None:
        return None
    return plan_from(Source(source.name, data), reading)


def plan_from(head: Source, reading: Reading) -> Plan | None:
    try:
        table = open_text(head, replace(reading, footer=0))
    except InputError:  # the rest of the file may settle it
        return None
    plan = Plan.of(table, reading)
    trial = Plan.of(table, replace(reading, footer=0)).parse(head, plan.lead)
    return plan if trial and trial.typed().equals(table.typed()) else None


def open_text(source: Source, reading: Reading, splice: Splice = WHOLE) -> Table:
    notes: list[str] = []
    data, encoding = as_utf8(bytes(source.data), source.name, reading.encoding)
    whole, separator = read_grid(data, source.name, reading, notes, splice)
    grid, skipped = find_table(whole, reading, notes, splice.head)
    if reading.separator is None and separator == "," and _may_be_one_column(whole, grid):
        raise InputError(
            f"{grid.place(0)} may be two columns, or one with a decimal comma. "
            "Give separator=',' for two, or separator=';' for one."
        )
    decimal = reading.decimal or find_decimal(grid, separator, notes)
    is_plain = encoding in ("ascii", "utf-8")
    dialect = Dialect(separator, decimal, not is_plain or source.data[:3] == "\ufeff".encode())
    form = [f"separator {separator!r}", f"decimal mark {decimal!r}", *[encoding] * (not is_plain)]
    grid = grid.take(np.flatnonzero(grid.lines > splice.head))
    return replace(from_grid(grid, dialect, reading, form, notes), skipped=skipped)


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
    return replace(from_grid(grid, dialect, reading, [], notes), skipped=skipped)


def _open_arff(source: Source, reading: Reading) -> Table:
    notes: list[str] = []
    data = as_utf8(bytes(source.data), source.name, reading.encoding)[0]
    grid, words = read_arff(data, source.name, notes)
    table = from_grid(grid, Dialect(), reading, ["ARFF"], notes)
    for text in map(grid.cells.get_column, words):
        # As String, categories such as 1, 2 and 3 would be taken for numbers later on.
        is_digits = text.cast(pl.Float64, strict=False).count() > 0
        table.columns[text.name] = Column(text.cast(pl.Categorical) if is_digits else text)
    return table


def from_grid(
    grid: Grid, dialect: Dialect, reading: Reading, form: list[str], notes: list[str]
) -> Table:
    columns = type_columns(grid.cells, dialect.decimal, reading)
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


def open_typed(name: str, kind: str, frame: pl.DataFrame, reading: Reading) -> Table:
    if frame.is_empty():
        raise InputError(f"{name} has no rows. Save it again with its data.")
    columns = {c.name: Column(c.fill_nan(None) if c.dtype.is_float() else c) for c in frame}
    if reading.below_limit:
        texts = pl.DataFrame([column for column in frame if column.dtype == pl.String])
        typed = type_columns(texts, reading.decimal or ".", reading)
        columns |= {column.values.name: column for column in typed if column.lows}
    return Table(
        name,
        columns,
        lambda names: map(frame.get_column, names),
        np.arange(1, frame.height + 1),
        "row",
        form=[kind],
    )
