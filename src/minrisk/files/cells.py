"""What a cell holds: a number, however it is spelled, a missing marker, or text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import CellError
from minrisk.files.reading import Floor, Reading

MISSING = [
    *("", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N"),
    *("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"),
    *("#SPILL!", "#CALC!", "#ERROR!", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#NOMBRE!"),
    *("#N/D", "#¡DIV/0!", "#¡VALOR!", "#VALOR!", "#VALORE!", "#N/B", "#DEEL/0!", "#WAARDE!"),
]
# These may be categories, so they are missing only among numbers.
MISSING_NUMBER = [
    *MISSING,
    *("-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "na", "n.a.", "N.A.", "NAN", "-nan"),
    *("None", "none", "Null", "missing", "Missing"),
]
PADDING = " \t\n\0\x1a\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\ufeff"
BELOW_LIMIT = (
    r"(?i)^((<=?|≤) ?([0-9.,][0-9.,e+-]*|[lm]?[od]?[dlq])|n\.? ?d\.?|b\.?d\.?l\.?|lo[dq])$"
)
OTHER_MARK = {".": ",", ",": "."}

_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_BLOCK_CELLS = 1 << 20


def number_pattern(decimal: str) -> str:
    """A regular expression for a number with this decimal mark, and perhaps thousands marks."""
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{OTHER_MARK[decimal]}{_GAPS}][0-9]{{3}})+)"
    # Fortran's D needs its sign or a fraction, or codes such as 1D5 would be numbers.
    exponent = "([eE][+-]?[0-9]+|[dD][+-][0-9]+)?"
    usual = f"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+){exponent}"
    return f"^[+\N{MINUS SIGN}-]?({usual}|[0-9]*[{decimal}][0-9]+[dD][0-9]+)$"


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
        yield [column.name for column in block], text.alias("")


def unstacked(cells: pl.Series, names: list[str]) -> list[pl.Series]:
    height = len(cells) // len(names)
    return [cells.slice(j * height, height).alias(name) for j, name in enumerate(names)]


def tidied(text: pl.Series) -> pl.Series:
    """Cells without their padding, and null where nothing else is there."""
    text = text.str.strip_chars(PADDING)
    is_empty = (text == "").fill_null(False)
    return text.set(is_empty, None) if is_empty.any() else text


def is_zero_padded(text: pl.Series) -> pl.Series:
    return text.str.starts_with("0") & (text.str.len_bytes() > 1)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Column:
    """A typed column, with its count of stray texts among numbers.

    `lows` cells were below a detection limit, and were read as `low` says.
    """

    values: pl.Series
    strays: int = 0
    lows: int = 0
    low: str = ""


def type_columns(
    cells: pl.DataFrame, decimal: str = ".", reading: Reading | None = None
) -> Iterator[Column]:
    """Each String column as whole numbers, real numbers or text."""
    for names, text in stacked(cells):
        yield from _type_block(names, text, decimal, reading or Reading())


def _type_block(
    names: list[str], text: pl.Series, decimal: str, reading: Reading
) -> Iterator[Column]:
    def count(mask: pl.Series) -> NDArray[np.intp]:
        if len(names) == 1:
            return np.array([mask.sum()], np.intp)
        return np.asarray(mask.fill_null(False).to_numpy().reshape(len(names), -1).sum(axis=1))

    below_limit, (plain, real) = reading.below_limit, parse(text, decimal)
    words, lows = text, np.zeros(len(names), np.intp)
    if real.null_count() > text.null_count():
        words = _without(text, MISSING)
        if real.count() or below_limit:
            plain, lows = _without(plain, MISSING_NUMBER), count(text.str.contains(BELOW_LIMIT))
        else:  # only words, which are spared those passes
            plain = words

    whole = plain.cast(pl.Int64, strict=False) if real.count() else real
    present, reals, wholes = (count(cells.is_not_null()) for cells in (plain, real, whole))
    # Codes have leading zeros, or more digits than a number can keep.
    is_code = (wholes > 0) & (wholes == reals)
    if is_code.any():
        is_code &= count(is_zero_padded(text) & whole.is_not_null()) > 0
    if (is_huge := (count(real >= 2.0**63) > 0)).any():
        is_code |= is_huge & (count(text.str.contains("^[0-9]+$")) == reals)
    is_numeric = (2 * (reals + lows) > present) & ~is_code
    is_numeric &= (reals > 0) | ((lows == present) & bool(below_limit))
    is_numeric |= count(words.is_not_null()) == 0

    height = len(text) // len(names)
    for j, name in enumerate(names):
        strays = int(present[j] - reals[j]) if is_numeric[j] else 0
        source = plain if strays else whole if 0 < wholes[j] == reals[j] else real
        values = (source if is_numeric[j] else words).slice(j * height, height).alias(name)
        if strays and lows[j] and below_limit:
            yield _with_lows(values, decimal, below_limit, dict(reading.floors or ()).get(name))
        else:
            yield Column(values, strays)


def stated_limits(text: pl.Series, decimal: str) -> pl.Series:
    """The number in each cell such as <0.05, and null for every other cell."""
    is_low = text.str.contains(BELOW_LIMIT).fill_null(False)
    return parse(text.str.strip_chars_start("<=≤ ").set(~is_low, None), decimal)[1]


def floor_of(values: pl.Series, limits: pl.Series) -> Floor | None:
    least = (limits if limits.count() else values.filter(values > 0)).min()
    return None if least is None else Floor(not limits.count(), cast(float, least))


def _with_lows(plain: pl.Series, decimal: str, below_limit: str, floor: Floor | None) -> Column:
    """Give a value to cells such as <0.05. One such as n.d. takes the least limit or value."""
    is_low = plain.str.contains(BELOW_LIMIT).fill_null(False)
    values = plain.cast(pl.Float64, strict=False)
    limits = stated_limits(plain, decimal)
    floor = floor or floor_of(values, limits)
    low, lows = "missing", pl.repeat(None, len(plain), dtype=pl.Float64, eager=True)
    if below_limit == "zero":
        low, lows = "zero", lows.fill_null(0)
    elif below_limit == "half":
        if floor is None:
            return Column(plain, plain.count() - values.count())
        low = "half the column's least value" if floor.is_value else "half the limit"
        lows = limits.fill_null(floor.least) / 2
    plain = lows.cast(pl.String).zip_with(is_low, plain).alias(plain.name)
    values = plain.cast(pl.Float64, strict=False)
    strays = plain.count() - values.count()
    return Column(plain if strays else values, strays, int(is_low.sum()), low)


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
        if text.str.contains(BELOW_LIMIT)[row]:
            problem = (
                f"{text[row][:60]!r} may mean low rather than missing. Say what it stands for with "
                "below_limit='half' (of a limit written as <0.05), 'zero' or 'missing'."
            )
        raise CellError(row, column.name, problem)
    return values.fill_nan(None)


def is_mostly_numbers(column: pl.Series) -> bool:
    """Whether over half of the cells that are not missing are numbers, and not codes like 007."""
    typed = next(type_columns(tidied(column).to_frame()))
    return bool(typed.strays or (typed.values.dtype.is_numeric() and typed.values.count()))
