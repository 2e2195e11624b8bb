"""A table that has been read: its values, its cells as they were typed, and how it was found."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import InputError, listed
from minrisk.files.cells import Column, counted, is_zero_padded, stacked
from minrisk.files.dialect import Dialect

LABEL_NAMES = ("class", "label")

_WITH_UNIT = r"^([$€£] ?-?[0-9][0-9.,]*|-?[0-9][0-9.,]*( ?[%°€]\p{L}?| [\p{L}/]{1,5}))$"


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
    """

    path: str
    columns: dict[str, Column]
    spelled: Callable[[Sequence[str]], Iterable[pl.Series]] = field(repr=False)
    lines: NDArray[np.intp] = field(repr=False)
    unit: str = "line"
    dialect: Dialect = field(default_factory=Dialect)
    form: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Every cell as it was typed."""
        return pl.DataFrame(dict(zip(self.names, self.spelled(self.names), strict=True)))

    def place(self, row: int) -> str:
        """Where a row of data, counted from 0, is in the file."""
        return f"{self.path}, {self.unit} {self.lines[row]}"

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
        doubtful = [n for n, c in self.columns.items() if c.lows or not c.values.dtype.is_float()]
        for name, text in zip(doubtful, self.spelled(doubtful), strict=True):
            is_whole = values[name].dtype.is_integer() and text.dtype == pl.String
            if not is_whole or is_zero_padded(text).any():
                values[name] = text
        return pl.DataFrame(values)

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
    def summary(self) -> str:
        """One line that says what was read."""
        size = f"{counted(len(self.lines), 'row')} and {counted(len(self.columns), 'column')}"
        return f"Read {size} from {self.path} ({', '.join(self.form)})."

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed, and what became of cells that were not plain numbers."""
        notes, columns = list(self.remarks), self.columns.values()
        numeric = [c.values for c in columns if c.strays or c.values.dtype.is_numeric()]
        if gaps := {values.name: values.null_count() for values in numeric if values.has_nulls()}:
            cells = counted(sum(gaps.values()), "cell")
            notes.append(f"Read {cells} as missing (empty, NA or the like), in {listed(gaps, 5)}.")
        if lows := {c.values.name: c.lows for c in columns if c.lows}:
            cells, value = (
                counted(sum(lows.values()), "cell"),
                next(c.low for c in columns if c.lows),
            )
            notes.append(f"Read {cells} below a detection limit as {value}, in {listed(lows, 5)}.")
        texts = [c.values.head(100) for c in columns if c.values.dtype == pl.String]
        with_units = []
        for names, text in stacked(pl.DataFrame(texts)):
            matches = text.str.contains(_WITH_UNIT).fill_null(False).to_numpy()
            with_units += list(np.array(names)[matches.reshape(len(names), -1).mean(axis=1) > 0.5])
        if with_units:
            notes.append(
                f"Read {listed(with_units, 5)} as text, because of the units in the cells. "
                "Remove the units to use the numbers."
            )
        return notes
