"""From a user's table to the matrix that a classifier takes."""

import itertools
from collections import deque
from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Floats, Numbers
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.errors import CellError, InputError, listed
from minrisk.core.inputs import LARGEST, as_matrix, incomplete_rows
from minrisk.files.cells import MISSING, numbers
from minrisk.workflow.names import Matcher


def as_frame(table: Data) -> pl.DataFrame | None:
    """Any data frame as a Polars frame with text for names; None for anything else."""
    if isinstance(table, pl.DataFrame):
        return table
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return None
    return pl.DataFrame([_as_series(column) for column in frame.iter_columns()])


def _as_series(column: "nw.Series[Data]") -> pl.Series:
    """Through NumPy, since a direct conversion from pandas needs PyArrow."""
    name, values = str(column.name), column.to_numpy()
    if values.dtype.kind in "fiubM":
        return pl.Series(name, values, nan_to_null=True)
    cells = values.astype(object)
    cells[column.is_null().to_numpy()] = None
    return pl.Series(name, cells.tolist(), strict=False)


def as_rows(columns: list[pl.Series]) -> Floats:
    """Columns of numbers as a matrix, with NaN for null, and with no second copy."""
    X = np.empty((len(columns[0]), len(columns)))

    def fill(rows: slice) -> None:
        whole = len(X[rows]) == len(X)
        X[rows] = np.array([(c if whole else c[rows]).to_numpy() for c in columns], np.float64).T

    deque(map_blocks(fill, len(X), max(4096, block_size(len(columns)))), maxlen=0)
    return X


def as_text(column: pl.Series) -> pl.Series:
    """Cells as text, in which 1 and 1.0 are the same, and so are True and true."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.strip_chars()


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns that a rule uses, and how they become numbers.

    Attributes
    ----------
    names : list of str
    levels : {name: list of str}
        The values of each text column. Each gets a 0/1 column, or only the second of two does. An
        empty cell or a value never seen is missing in all of them.
    offered : list of str
        The columns of the training table, used or not, by which a bare array is read.
    """

    names: list[str]
    levels: dict[str, list[str]]
    offered: list[str]

    def indicated(self, name: str) -> range:
        """The places of the levels of a text column that get a 0/1 column."""
        count = len(self.levels[name])
        return range(1 if count == 2 else 0, count)

    @property
    def coded(self) -> tuple[str, ...]:
        """The name of each column of the matrix."""
        return tuple(
            coded
            for name in self.names
            for coded in (
                [f"{name}={self.levels[name][i]}" for i in self.indicated(name)]
                if name in self.levels
                else [name]
            )
        )

    @property
    def widths(self) -> list[int]:
        """How many columns of the matrix each column became."""
        return [len(self.indicated(name)) if name in self.levels else 1 for name in self.names]

    @property
    def text_places(self) -> list[list[int]]:
        """The columns of the matrix that each text column became."""
        widths = self.widths
        spans = zip(self.names, itertools.accumulate(widths), widths, strict=True)
        return [
            list(range(stop - width, stop)) for name, stop, width in spans if name in self.levels
        ]

    def matrix(self, table: Data, notes: list[str] | None = None) -> Numbers:
        """The rows as numbers. A frame's columns are found by name, and an array's by place."""
        frame = as_frame(table)
        X = self._from_array(table) if frame is None else self._from_frame(frame, notes)
        try:
            incomplete_rows(X, LARGEST)
        except CellError as error:
            raise CellError(error.row, self.coded[int(error.column)], error.problem) from None
        return X

    def _from_array(self, table: Data) -> Numbers:
        if self.levels:
            raise InputError(f"The rule uses text in {listed(self.levels)}: give it a data frame.")
        X = as_matrix(table)
        if X.shape[1] == len(self.names):
            return X
        if X.shape[1] != len(self.offered):
            raise InputError(
                f"X has {X.shape[1]} columns, but the rule needs {listed(self.names)}."
            )
        return X.compress(np.isin(self.offered, self.names), axis=1)

    def _from_frame(self, frame: pl.DataFrame, notes: list[str] | None) -> Floats:
        if not frame.height:
            raise InputError("The table has no rows.")
        found = Matcher(frame.columns).columns(self.names, ", which the rule needs")
        given, parts = frame.to_dict(), []
        for name, column in zip(self.names, map(given.__getitem__, found), strict=True):
            if name in self.levels:
                places = self._places(name, column, notes)
                parts += [(places == place).cast(pl.Int8) for place in self.indicated(name)]
            else:
                parts.append(column if column.dtype.is_numeric() else numbers(column))
        return as_rows(parts)

    def _places(self, name: str, column: pl.Series, notes: list[str] | None) -> pl.Series:
        text, level = as_text(column), Matcher(self.levels[name])
        order = {value: place for place, value in enumerate(self.levels[name])}
        places = {v: order.get(level(v) or "") for v in text.drop_nulls().unique().sort()}
        if notes is not None and (
            new := [v for v, p in places.items() if p is None and v not in MISSING]
        ):
            notes.append(f"{name!r} has values never seen, taken as missing: {listed(new, 5)}.")
        return text.replace_strict(places, default=None, return_dtype=pl.Int16)
