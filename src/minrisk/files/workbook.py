"""From an xlsx, xls or ods workbook to the grid of the sheet that holds the data."""

import functools
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from minrisk.core.errors import InputError, listed
from minrisk.files.cells import stacked, tidied, unstacked
from minrisk.files.dialect import find_decimal
from minrisk.files.grid import Grid
from minrisk.files.reading import MOST_SHEET_CELLS, MOST_WORKBOOK_BYTES, Reading
from minrisk.files.source import Source

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_RIVAL_SHARE = 0.2
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]+)"[^>/]*>')


def read_sheet(source: Source, reading: Reading, notes: list[str]) -> tuple[Grid, str]:
    """The sheet's cells as text, and the decimal mark that its numbers are spelled with."""
    import fastexcel

    data = bytes(source.data)
    try:
        if data.startswith(b"PK"):
            _check_size(data, source.name)
        book = fastexcel.read_excel(data)
        sheet, cells = _choose(book, source.name, reading.sheet, notes)
        lines = np.arange(1, cells.height + 1)
        name = f"{source.name}, sheet {sheet!r}"
        grid = Grid(name, cells, lines, np.full(cells.height, cells.width), "row")
        return _with_exact_numbers(grid, book, sheet, reading.decimal, notes)
    except (InputError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # damage can raise anything, even a panic of the reader's
        raise InputError(
            f"{source.name} is not a workbook, or is damaged or locked with a password. "
            "Save the table again as xlsx or CSV."
        ) from error


def _check_size(data: bytes, source: str) -> None:
    """The reader unpacks a whole sheet, and then fills the rectangle around all its cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_WORKBOOK_BYTES:
            limit = f"{MOST_WORKBOOK_BYTES >> 30} GiB"
            raise InputError(f"{source} unpacks to more than {limit}. Save the table as CSV.")
        for rows, columns in (*_xlsx_spans(archive), *_ods_spans(archive)):
            if rows * columns > MOST_SHEET_CELLS:
                raise InputError(
                    f"{source} has a sheet that spans {rows:,} rows and {columns:,} columns, more "
                    f"than {MOST_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
                )


def _xlsx_spans(archive: zipfile.ZipFile) -> Iterator[tuple[int, int]]:
    for name in filter(re.compile(r"xl/worksheets/[^/]+$").match, archive.namelist()):
        letters, rows = {b"A"}, 0
        with archive.open(name) as member:
            while block := member.read(1 << 22):
                if found := _FILLED_CELL.findall(block):
                    letters.update(column for column, _ in found)
                    rows = max(rows, int(found[-1][1]))
        last = max(letters, key=lambda column: (len(column), column))
        yield rows, sum((letter - 64) * 26**place for place, letter in enumerate(last[::-1]))


def _ods_spans(archive: zipfile.ZipFile) -> Iterator[tuple[int, int]]:
    """One tag may stand for many rows or cells, and empty ones run on to the sheet's edge."""
    content = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    for sheet in content.split(b"<table:table ")[1:]:
        at = rows = columns = 0
        for row in sheet.split(b"<table:table-row")[1:]:
            at += 1 + _repeats(row, b"rows")
            if (last := row.rfind(b"value-type=")) >= 0:
                cells = row[: row.find(b">", last)]
                width = cells.count(b"<table:table-cell") + _repeats(cells, b"columns")
                rows, columns = at, max(columns, width)
        yield rows, columns


def _repeats(xml: bytes, what: bytes) -> int:
    return sum(int(count) - 1 for count in re.findall(rb'number-%b-repeated="([0-9]+)' % what, xml))


def _load(
    book: "ExcelReader", sheet: str, kind: Literal["string", "float", "boolean"]
) -> tuple[pl.DataFrame, bool]:
    """Every cell as one kind of value, and whether the sheet is visible."""
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind)
    cells = loaded.to_polars()
    cells.columns = [str(j + 1) for j in range(cells.width)]
    return cells, loaded.visible == "visible"


def _choose(
    book: "ExcelReader", source: str, wanted: str | int | None, notes: list[str]
) -> tuple[str, pl.DataFrame]:
    """The sheet that is asked for, or else the one that holds by far the most data."""
    names = book.sheet_names
    if wanted is not None:
        known = {str(j + 1): name for j, name in enumerate(names)}
        known |= {name.strip().casefold(): name for name in names}
        if (name := known.get(str(wanted).strip().casefold())) is None:
            raise InputError(f"{source} has no sheet {wanted!r}. Its sheets are {listed(names)}.")
        return name, _load(book, name, "string")[0]

    sheets = {name: _load(book, name, "string") for name in names}
    sizes = {name: _size(cells) * is_visible for name, (cells, is_visible) in sheets.items()}
    best = max(sizes, key=sizes.__getitem__)
    rivals = [name for name, size in sizes.items() if size > _RIVAL_SHARE * sizes[best]]
    if len(rivals) > 1:
        raise InputError(
            f"{source} has tables on the sheets {listed(rivals)}. Choose one, as in sheet={best!r}."
        )
    if others := [name for name, size in sizes.items() if size and name != best]:
        notes.append(f"Took the sheet {best!r}, which holds more data than {listed(others, 5)}.")
    return best, sheets[best][0]


def _size(cells: pl.DataFrame) -> int:
    """A count of cells in which numbers weigh most, as a sheet of notes has few."""
    return sum(
        text.count() + 9 * text.cast(pl.Float64, strict=False).count() for _, text in stacked(cells)
    )


def _with_exact_numbers(
    grid: Grid, book: "ExcelReader", sheet: str, decimal: str | None, notes: list[str]
) -> tuple[Grid, str]:
    """As text, the reader rounds numbers to nine decimals. So they are spelled anew."""
    if not _size(grid.cells):
        return grid, "."
    text = pl.concat(grid.cells.get_columns())
    values = pl.concat(_load(book, sheet, "float")[0].get_columns())

    @functools.cache
    def is_stored() -> pl.Series:
        """Which cells the sheet holds as numbers: only those load as booleans."""
        return pl.concat(_load(book, sheet, "boolean")[0].get_columns()).is_not_null()

    is_lossy = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
    if (is_huge := (values.abs() >= 2.0**63).fill_null(False)).any():  # or it would pass for a code
        is_lossy |= is_huge & is_stored()
    text = tidied(values.cast(pl.String).zip_with(is_lossy, text).str.normalize("NFC"))

    # Numbers that were pasted as text may have a decimal comma.
    if decimal == "," or (decimal is None and text.str.contains("^[^a-zA-Z]*[0-9],[0-9]").any()):
        pasted = unstacked(text.set(is_stored(), None), grid.cells.columns)
        decimal = decimal or find_decimal(replace(grid, cells=pl.DataFrame(pasted)), ",", notes)
        text = text.str.replace(".", decimal, literal=True).zip_with(is_stored(), text)
    return replace(grid, cells=pl.DataFrame(unstacked(text, grid.cells.columns))), decimal or "."
