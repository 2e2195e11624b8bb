"""How a file is to be read: an option for each guess, and the limits on its size."""

import codecs
from dataclasses import dataclass
from typing import NamedTuple

from minrisk.core.errors import InputError, require_choice

MOST_COLUMNS = 200_000
MOST_CELL_BYTES = 100_000
MOST_SHEET_CELLS = 30_000_000
MOST_WORKBOOK_BYTES = 2**30
MOST_UNPACKED_BYTES = 2**32
MOST_PACKED_CELLS = 2_000_000_000


class Floor(NamedTuple):
    """What a cell such as n.d. lies below: its column's least limit, or else least value."""

    is_value: bool
    least: float


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of `read`, where None means "find out".

    `keep_empty` keeps rows of bare separators among the data, so that results line up with them.
    For a part of a table, `floors` has the `Floor` of each column of the whole.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    skip: int | None = None
    header: bool | None = None
    units: bool | None = None
    footer: int | None = None
    below_limit: str | None = None
    keep_empty: bool = False
    floors: tuple[tuple[str, Floor], ...] | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, (".", ","))
        if self.below_limit is not None:
            require_choice("below_limit", self.below_limit, ("half", "zero", "missing"))
        if (mark := self.separator) is not None and (len(mark.encode()) != 1 or mark in '"\r\n'):
            raise InputError(f"separator must be one character, such as ';', not {mark!r}.")
        for name, count in ("skip", self.skip), ("footer", self.footer):
            if count is not None and (not isinstance(count, int) or count < 0):
                raise InputError(f"{name} must be a number of lines, not {count!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"{self.encoding!r} is not an encoding, as 'cp1252' is.") from None


def check_width(source: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns, and a table may have {MOST_COLUMNS:,}. "
            "Give each case a row and each measurement a column."
        )
