"""What a cell holds: a number, however it is spelled, a missing marker, or text."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import CellError

MISSING = [
    *("", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
]
# These may be categories, so they are missing only among numbers.
MISSING_NUMBER = [
    *MISSING,
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n.a.", "N.A.", "NAN", "-nan"),
    *("None", "none", "Null", "missing", "Missing"),
]
PADDING = " \t\n\0\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\ufeff"
OTHER_MARK = {".": ",", ",": "."}

_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_BLOCK_CELLS = 1 << 20


def number_pattern(decimal: str) -> str:
    """A regular expression for a number with this decimal mark, and perhaps thousands marks."""
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{OTHER_MARK[decimal]}{_GAPS}][0-9]{{3}})+)"
    # Fortran's D needs its sign, or codes such as 1D5 would be numbers.
    exponent = "([eE][+-]?[0-9]+|[dD][+-][0-9]+)?"
    return f"^[+\N{MINUS SIGN}-]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+){exponent}$"


def parse(text: pl.Series, decimal: str = ".") -> tuple[pl.Series, pl.Series]:
    """The cells with their numbers in plain dot-decimal form, and their values or null."""
    if decimal == ".":
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() == text.null_count():
            return text, values.fill_nan(None)
    spelling = dict.fromkeys(OTHER_MARK[decimal] + _GAPS, "")
    spelling |= {decimal: ".", "\N{MINUS SIGN}": "-", "d": "e", "D": "e"}
    is_number = text.str.contains(number_pattern(decimal)).fill_null(False)
    plain = text.str.replace_many(spelling).zip_with(is_number, text)
    return plain, plain.cast(pl.Float64, strict=False).fill_nan(None)


def stacked(cells: pl.DataFrame) -> Iterator[tuple[list[str], pl.Series]]:
    """Blocks of columns laid end to end, so that a wide table costs a few calls to Polars."""
    columns = cells.get_columns()
    step = max(1, _BLOCK_CELLS // max(1, cells.height))
    for start in range(0, len(columns), step):
        block = columns[start : start + step]
        text = pl.concat(block).rechunk() if step > 1 else block[0]
        yield (
            [column.name for column in block],
            text.alias(""),
        )


@dataclass(frozen=True)
class Column:
    """A typed column, with its counts of missing markers and of stray texts among numbers."""

    values: pl.Series
    markers: int = 0
    strays: int = 0


def type_columns(cells: pl.DataFrame, decimal: str = ".") -> Iterator[Column]:
    """Each String column as whole numbers, real numbers or text."""
    for names, text in stacked(cells):
        yield from _type_block(names, text, decimal)


def _type_block(names: list[str], text: pl.Series, decimal: str) -> Iterator[Column]:
    def count(mask: pl.Series) -> NDArray[np.intp]:
        if len(names) == 1:
            return np.array([mask.sum()], np.intp)
        return np.asarray(mask.fill_null(False).to_numpy().reshape(len(names), -1).sum(axis=1))

    plain, real = parse(text, decimal)
    whole = plain.cast(pl.Int64, strict=False)
    words = text
    if real.null_count() > text.null_count():
        words, plain = _without(text, MISSING), _without(plain, MISSING_NUMBER)

    filled, present = count(text.is_not_null()), count(plain.is_not_null())
    reals, wholes = count(real.is_not_null()), count(whole.is_not_null())
    is_code = (wholes == reals) & (wholes > 0)
    if is_code.any():
        is_code &= count(text.str.contains("^0[0-9]+$")) > 0
    is_numeric = ((2 * reals > present) & ~is_code) | (count(words.is_not_null()) == 0)

    height = len(text) // len(names)
    for j, name in enumerate(names):
        if not is_numeric[j]:
            yield Column(words.slice(j * height, height).alias(name))
            continue
        strays = int(present[j] - reals[j])
        source = plain if strays else whole if 0 < wholes[j] == reals[j] else real
        values = source.slice(j * height, height).alias(name)
        yield Column(values, int(filled[j] - present[j]), strays)


def _without(text: pl.Series, markers: list[str]) -> pl.Series:
    return text.set(text.is_in(markers).fill_null(False), None)


def numbers(column: pl.Series) -> pl.Series:
    """The column as Float64, with missing markers null. Other text raises a CellError."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    text = _without(column.cast(pl.String).str.strip_chars(PADDING), MISSING_NUMBER)
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        row = (values.is_null() & text.is_not_null()).arg_true()[0]
        problem = f"{text[row][:60]!r} is not a number. Correct it, or empty the cell."
        raise CellError(row, column.name, problem)
    return values.fill_nan(None)


def is_mostly_numbers(column: pl.Series) -> bool:
    """Whether over half of the cells that are not missing are numbers, and not codes like 007."""
    text = _without(column.str.strip_chars(PADDING), MISSING_NUMBER).drop_nulls()
    reals = text.cast(pl.Float64, strict=False).count()
    wholes = text.cast(pl.Int64, strict=False).count()
    is_code = wholes == reals and text.str.contains("^0[0-9]+$").any()
    return 2 * reals > len(text) and not is_code
