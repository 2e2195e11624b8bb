"""Read a table, as a person, a spreadsheet or an instrument saved it."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.core.errors import CellError, InputError, listed
from minrisk.files.cells import numbers
from minrisk.files.formats import open_file
from minrisk.files.reading import Reading
from minrisk.files.source import open_source
from minrisk.files.stream import Stream
from minrisk.files.table import LABEL_NAMES, Table


def open_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """The table in a file, a folder, or standard input for "-". The options are `Reading`'s."""
    reading = Reading(**options)
    if Path(path).is_dir():
        return Stream(Path(path), reading).whole()
    return open_file(open_source(path), reading)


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
        The file, a folder of CSV or Parquet files, or "-" for standard input. Titles, units, totals
        and blank rows are skipped.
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

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "lab.csv")
    ...     _ = path.write_text("Run 4\\nlot;mass\\n007;1,5\\n008;NA\\n009;2,25\\n")
    ...     read(path).rows()
    [('007', 1.5), ('008', None), ('009', 2.25)]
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
