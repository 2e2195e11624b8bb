"""Write files whole or not at all, and tables that are safe to open in a spreadsheet."""

import codecs
import contextvars
import gzip
import io
import itertools
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from minrisk.core.errors import InputError
from minrisk.files.cells import number_pattern
from minrisk.files.dialect import Dialect

_FORMULA = r"^[=+\-@\t\r]"
_HARMLESS = f"{number_pattern('.')}|{number_pattern(',')}|^[+-]$|^[+-](?i:inf|infinity)$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_BATCH_CELLS = 1 << 22


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete."""
    path = Path(path)
    try:
        # /dev/stdout may lead to a regular file, which the shell holds open.
        is_stream = path.absolute().parent in (Path("/dev"), Path("/dev/fd"))
        if path.exists() and (is_stream or not path.is_file()):
            with path.open("ab") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".minrisk-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise  # The reader has left, as `head` does: nothing for the user to mend.
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None


def keeps_types(path: Path | None) -> bool:
    """Whether a table of this name will hold numbers as numbers. Refuses what is never written."""
    suffix = "" if path is None else path.suffix.lower()
    if suffix in (".xls", ".xlsm", ".xlsb", ".ods", ".arff", ".npy", ".json", ".zip", ".html"):
        raise InputError(f"{path}: tables are written as .csv, .tsv, .xlsx or .parquet.")
    return suffix in (".xlsx", ".parquet")


def write_table(
    rows: pl.DataFrame | Iterable[pl.DataFrame],
    target: Path | BinaryIO,
    dialect: Dialect | None = None,
) -> None:
    """Write xlsx or Parquet if the name says so, and else UTF-8 CSV in the dialect of the input.

    The rows may come in batches with the same columns. Text is never left as a live formula.
    """
    batches = iter([rows] if isinstance(rows, pl.DataFrame) else rows)
    dialect = dialect or Dialect()
    if dialect.separator == " ":
        dialect = replace(dialect, separator=";" if dialect.decimal == "," else ",")
    if not isinstance(target, str | os.PathLike):
        return _write_text(batches, target, dialect)
    name = Path(target).name.lower()
    keeps_types(Path(target))
    if name.removesuffix(".gz").endswith(".tsv"):
        dialect = replace(dialect, separator="\t")
    with replacing(target) as file:
        if name.endswith(".xlsx"):
            _write_workbook(batches, file, str(target))
        elif name.endswith(".parquet"):
            _write_parquet(batches, file)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as stream:
                _write_text(batches, stream, dialect)
        else:
            file.write(codecs.BOM_UTF8 * dialect.needs_bom)
            _write_text(batches, file, dialect)
    return None


class _Relay(io.RawIOBase):
    """Gives Polars its batches and takes its bytes, and keeps the errors that Polars would mask."""

    def __init__(self, batches: Iterator[pl.DataFrame], file: BinaryIO) -> None:
        self.batches, self.file, self.errors = batches, file, list[BaseException]()
        self.context = contextvars.copy_context()  # Polars calls from threads of its own

    def frames(self, *_: object) -> Iterator[pl.DataFrame]:
        try:
            while (
                not self.errors
                and (batch := self.context.run(next, self.batches, None)) is not None
            ):
                yield batch
        except Exception as error:
            self.errors.append(error)

    def write(self, data: Any) -> int:
        try:
            self.file.write(data)
        except OSError as error:
            self.errors.append(error)
        return len(data)


def _write_parquet(batches: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    first = next(batches)
    relay: Any = _Relay(itertools.chain([first], batches), file)
    rows = max(1000, min(first.height, _BATCH_CELLS // first.width))
    register_io_source(relay.frames, schema=first.schema).sink_parquet(relay, row_group_size=rows)
    if relay.errors:
        raise relay.errors[0]


def _write_workbook(batches: Iterator[pl.DataFrame], file: BinaryIO, name: str) -> None:
    import xlsxwriter

    frame = next(batches)
    while frame.height < 2**20 and (batch := next(batches, None)) is not None:
        frame = frame.vstack(batch)
    columns = [_for_workbook(column) for column in frame]
    is_long = any((c.str.len_chars() > 32_767).any() for c in columns if c.dtype == pl.String)
    if is_long or frame.height >= 2**20 or frame.width > 2**14:
        raise InputError(
            f"{name}: a sheet holds 1,048,575 rows of 16,384 cells of 32,767 characters. "
            "Write CSV or Parquet."
        )
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        # Left to itself, the writer makes formulas and links of text that looks like them.
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for j, column in enumerate(columns):
            sheet.write_column(1, j, column.to_list())
    file.write(packed.getbuffer())


def _for_workbook(column: pl.Series) -> pl.Series:
    """Numbers, or text for all else and for whole numbers beyond a spreadsheet's 15 digits."""
    is_long = column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any()
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return column if is_number and not is_long else _as_text(column)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String)


def _write_text(
    batches: Iterator[pl.DataFrame], target: BinaryIO | gzip.GzipFile, dialect: Dialect
) -> None:
    def parts() -> Iterator[pl.DataFrame]:
        for number, frame in enumerate(batches):
            if not number:  # as a row of text, since two names may be alike once defused
                yield _defused(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
            frame = pl.DataFrame([c if c.dtype.is_numeric() else _defused(c) for c in frame])
            yield from frame.iter_slices(max(1, _BATCH_CELLS // frame.width))

    # Python does the writing, so that a full disk or a closed pipe raises its usual error.
    for part in parts():
        text = part.write_csv(
            include_header=False, separator=dialect.separator, decimal_comma=dialect.decimal == ","
        )
        if target.isatty():
            text = re.sub(_CONTROL, lambda code: repr(code[0])[1:-1], text)
        target.write(text.encode())


def _defused(column: pl.Series) -> pl.Series:
    text = _as_text(column.alias(""))  # Polars takes a name such as ^a$ for a pattern
    is_live = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    return (("'" + text).zip_with(is_live, text) if is_live.any() else text).alias(column.name)
