"""Parquet and NumPy files, whose columns come with their types."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from minrisk.core.errors import InputError
from minrisk.files.reading import MOST_PACKED_CELLS, check_width
from minrisk.files.source import Source


@contextmanager
def scanning(name: str, content: Path | bytes) -> Iterator[pl.LazyFrame]:
    """A Parquet file, of which nothing is read until it is asked for."""
    try:
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        check_width(name, len(scan.collect_schema()))
        yield scan
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name} is a damaged Parquet file. Copy it again.") from error


def read_parquet(source: Source) -> pl.DataFrame:
    with scanning(source.name, source.content) as scan:
        rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        if rows * columns > MOST_PACKED_CELLS:
            raise InputError(
                f"{source.name} has {rows:,} rows of {columns:,} columns, and a table in memory "
                f"may have {MOST_PACKED_CELLS:,} cells. Split it."
            )
        return scan.collect()


def read_array(source: Source) -> pl.DataFrame:
    """The columns of a matrix, numbered from 1, or the fields of a structured array."""
    try:
        array = np.load(source.file or io.BytesIO(source.data), allow_pickle=False)
    except Exception as error:  # a damaged header can raise anything
        raise InputError(
            f"{source.name} is damaged, or holds Python objects. Save an array of numbers."
        ) from error
    if array.dtype.names:
        columns = {name: array[name] for name in array.dtype.names}
    else:
        matrix = np.atleast_2d(array.T)
        check_width(source.name, len(matrix))
        columns = {str(j + 1): column for j, column in enumerate(matrix)}
    if any(column.ndim != 1 or column.dtype.kind not in "biufSU" for column in columns.values()):
        raise InputError(
            f"{source.name} holds {array.dtype} in the shape {array.shape}. "
            "Save real numbers, with a row for each case."
        )
    return pl.DataFrame({name: _native(column) for name, column in columns.items()})


def _native(column: np.ndarray) -> np.ndarray:
    """In this machine's byte order, and of a type that Polars has."""
    if column.dtype.kind == "S":
        return np.strings.decode(column, errors="replace")
    is_odd_float = column.dtype.kind == "f" and column.itemsize != 4
    return column.astype(float if is_odd_float else column.dtype.newbyteorder("="), copy=False)
