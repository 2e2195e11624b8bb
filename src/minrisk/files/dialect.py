"""A table's separator and decimal mark, and how the mark is told from the numbers."""

from dataclasses import dataclass

import polars as pl

from minrisk.core.errors import CellError, InputError
from minrisk.files.cells import OTHER_MARK, number_pattern, stacked
from minrisk.files.grid import Grid


@dataclass(frozen=True)
class Dialect:
    """How a table is written. A space as the separator means columns aligned with blanks.

    `needs_bom` says that its owner's programs may not take unmarked text for UTF-8.
    """

    separator: str = ","
    decimal: str = "."
    needs_bom: bool = False


def find_decimal(table: Grid, separator: str, notes: list[str]) -> str:
    """The mark of the numbers that can be read only one way. It settles those such as 1,234."""
    text = pl.concat([block for _, block in stacked(table.cells)])
    # Where commas are absent, only a semicolon hints that a point may mark thousands.
    if separator != ";" and not text.str.contains(",", literal=True).any():
        return "."
    fits = {mark: text.str.contains(number_pattern(mark)) for mark in OTHER_MARK}
    proves = {mark: fits[mark] & ~fits[other] for mark, other in OTHER_MARK.items()}
    decimal = "," if proves[","].sum() > proves["."].sum() else "."
    other = OTHER_MARK[decimal]

    def first(mask: pl.Series, problem: str) -> str:
        index = mask.arg_true()[0]
        column, row = divmod(index, table.cells.height)
        error = CellError(row, table.cells.columns[column], f"{text[index]!r} {problem}")
        return error.at(table.place(row))

    if proves[other].any() or not proves[decimal].any():
        marks = other if proves[decimal].any() or separator != ";" else ".,"
        unclear = fits["."] & fits[","] & text.str.contains(f"[{marks}]")
        if unclear.any():
            problem = "may have a decimal mark or a thousands mark."
            raise InputError(f"{first(unclear, problem)} Give decimal='.' or decimal=','.")
    if proves[other].any():
        reading = "a number" if other == "." else "text"
        notes.append(first(proves[other], f"has the other decimal mark, and is read as {reading}."))
    return decimal
