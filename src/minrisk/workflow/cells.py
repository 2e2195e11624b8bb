"""A frame or a matrix, seen a column or a few rows at a time, so that neither is copied whole."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Floats, Integers, Numbers, as_floats
from minrisk.core.errors import InputError, listed
from minrisk.core.inputs import as_matrix
from minrisk.workflow.columns import as_frame, as_rows
from minrisk.workflow.names import Matcher


@dataclass(frozen=True, eq=False)
class Cells:
    """A table, of which only `rows` are seen if they are given. A matrix's columns are numbered."""

    table: pl.DataFrame | Numbers
    matcher: Matcher
    rows: Integers | None = None

    @classmethod
    def of(cls, table: Data) -> Self:
        if (frame := as_frame(table)) is None:
            X = as_matrix(table)
            return cls(X, Matcher(str(j + 1) for j in range(X.shape[1])))
        if not frame.height:
            raise InputError("The table has no rows.")
        if patterns := [name for name in frame.columns if name[:1] + name[-1:] == "^$"]:
            raise InputError(
                f"Rename {listed(patterns, 5)}: Polars takes a name from ^ to $ for a pattern."
            )
        return cls(frame, Matcher(frame.columns))

    def only(self, rows: Integers | None) -> Self:
        return replace(self, rows=rows)

    @property
    def names(self) -> list[str]:
        return self.matcher.known

    @property
    def height(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """The whole table."""
        if isinstance(self.table, pl.DataFrame):
            return self.table
        return pl.DataFrame(self.table, schema=self.names, orient="row")

    def column(self, name: str) -> pl.Series:
        if isinstance(self.table, pl.DataFrame):
            column = self.table.get_column(name)
        else:
            column = pl.Series(name, self.table[:, int(name) - 1])
        return column if self.rows is None else column[self.rows]

    def numbers(self, rows: Integers) -> tuple[list[str], Floats]:
        """The columns that are stored as numbers, and their values in a few of the rows."""
        rows = rows if self.rows is None else self.rows[rows]
        if not isinstance(self.table, pl.DataFrame):
            return self.names, as_floats(self.table[rows])
        part = self.table if len(rows) == len(self.table) else self.table[rows]
        columns = [column for column in part if column.dtype.is_numeric()]
        X = as_rows(columns) if columns else np.empty((len(rows), 0))
        return [column.name for column in columns], X
