"""Write files whole or not at all, and tables that are safe to open in a spreadsheet."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from minrisk.core.errors import InputError
from minrisk.files.cells import number_pattern
from minrisk.files.dialect import Dialect

_FORMULA = r"^[=+\-@\t\r]"
_HARMLESS = f"{number_pattern('.')}|{number_pattern(',')}|^-$|^[+-](?i:inf|infinity)$"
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


def write_table(
    frame: pl.DataFrame, target: Path | BinaryIO, dialect: Dialect | None = None
) -> None:
    """Write UTF-8 CSV in the dialect of the input. Text is never left as a live formula."""
    if isinstance(target, str | os.PathLike):
        with replacing(target) as file:
            return write_table(frame, file, dialect)
    if dialect is None or dialect.separator == " ":
        dialect = Dialect()

    # The names go as a row of text, since two of them may be alike once defused.
    names = _defused(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
    textual = (pl.String, pl.Categorical, pl.Enum)
    frame = pl.DataFrame([_defused(c) if c.dtype in textual else c for c in frame])
    # Python does the writing, so that a full disk or a closed pipe raises its usual error.
    for part in (names, *frame.iter_slices(max(1, _BATCH_CELLS // frame.width))):
        text = part.write_csv(
            include_header=False, separator=dialect.separator, decimal_comma=dialect.decimal == ","
        )
        target.write(text.encode())
    return None


def _defused(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    is_live = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(is_live, text).alias(column.name) if is_live.any() else text
