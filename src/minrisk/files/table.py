"""A table that has been read: its values, its cells as they were typed, and how it was found."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import InputError, listed
from minrisk.files.account import Account, Skipped
from minrisk.files.cells import Column
from minrisk.files.dialect import Dialect

LABEL_NAMES = ("class", "label")


class FileError(InputError):
    """An error whose message already names its file."""


class Located(Protocol):
    """Rows that can be pointed to in a file."""

    @property
    def path(self) -> str: ...

    @property
    def unit(self) -> str: ...

    def place(self, row: int) -> str: ...


@dataclass(frozen=True, eq=False)
class Table:
    """A file's table.

    Attributes
    ----------
    path : str
        The file, with the sheet if it is a workbook.
    columns : {name: Column}
    spelled : function
        Gives the named columns as they were typed. For a large file it reads them only then.
    lines : (n,) array
        Where each row is in the file, counted in `unit`s.
    form : list of str
        The kind of file or its dialect, in words.
    remarks : list of str
        What was skipped or assumed in finding the table.
    skipped : Skipped or None
    locate : function or None
        Gives the place of a row, if the rows were gathered from batches.
    """

    path: str
    columns: dict[str, Column]
    spelled: Callable[[Sequence[str]], Iterable[pl.Series]] = field(repr=False)
    lines: NDArray[np.intp] = field(repr=False)
    unit: str = "line"
    dialect: Dialect = field(default_factory=Dialect)
    form: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    skipped: Skipped | None = None
    locate: Callable[[int], str] | None = field(default=None, repr=False)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Every cell as it was typed."""
        return pl.DataFrame(dict(zip(self.names, self.spelled(self.names), strict=True)))

    def place(self, row: int) -> str:
        """Where a row of data, counted from 0, is in the file."""
        return self.locate(row) if self.locate else f"{self.path}, {self.unit} {self.lines[row]}"

    def typed(self, text: Collection[str] = ()) -> pl.DataFrame:
        """The table with numbers as numbers, but for the columns in `text`, which stay as typed.

        A column of numbers with stray text stays String, and only that text fails a cast.
        """
        values, names = {name: c.values for name, c in self.columns.items()}, list(text)
        spelled = (column.cast(pl.String) for column in self.spelled(names))
        return pl.DataFrame(values | dict(zip(names, spelled, strict=True)))

    def unchanged(self) -> pl.DataFrame:
        """For a file that has types: numbers as numbers, and every other cell as it was typed."""
        values = {name: column.values for name, column in self.columns.items()}
        others = [n for n, c in self.columns.items() if c.lows or not c.values.dtype.is_numeric()]
        return pl.DataFrame(values | dict(zip(others, self.spelled(others), strict=True)))

    def renamed(self, names: Sequence[str]) -> Self:
        old = dict(zip(names, self.columns, strict=True))
        columns = {
            name: replace(column, values=column.values.alias(name))
            for name, column in zip(names, self.columns.values(), strict=True)
        }
        return replace(self, columns=columns, spelled=lambda ns: self.spelled([old[n] for n in ns]))

    def filled_down(self, names: Collection[str]) -> Self:
        """Empty cells of these columns, and of any with the same gaps, repeat the one above."""
        gaps = [column.is_null() for column in self.spelled(list(names)) if column.has_nulls()]
        alike = [
            name
            for name, column in self.columns.items()
            if name in names or any(column.values.is_null().equals(gap) for gap in gaps)
        ]
        columns, texts = dict(self.columns), {}
        for name, text in zip(alike, self.spelled(alike), strict=True):
            above = np.maximum.accumulate(np.arange(len(text)) * text.is_not_null().to_numpy())
            columns[name] = replace(columns[name], values=columns[name].values[above])
            texts[name] = text[above]

        def spelled(wanted: Sequence[str]) -> Iterable[pl.Series]:
            return map(texts.get, wanted, self.spelled(wanted))

        remark = [f"Filled the empty cells of {listed(alike, 5)} from above."] * bool(gaps)
        return replace(self, columns=columns, spelled=spelled, remarks=self.remarks + remark)

    @property
    def account(self) -> Account:
        found = self.path, self.unit, self.form, self.remarks, self.skipped
        return Account.of(list(self.columns.values()), *found)

    @property
    def summary(self) -> str:
        return self.account.summary

    @property
    def notes(self) -> list[str]:
        return self.account.notes
