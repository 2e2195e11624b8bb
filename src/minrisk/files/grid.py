"""The cells of a file as they lie, before anything is known of the table among them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray


class Splice(NamedTuple):
    """A text made of a file's first `head` lines and of later ones, with `omitted` between."""

    head: int = 0
    omitted: int = 0

    def in_file(self, lines: Any) -> Any:
        return lines + self.omitted * (lines > self.head)


WHOLE = Splice()


@dataclass(frozen=True)
class Grid:
    """String cells, unpadded and null where empty, with each row's line and count of fields."""

    source: str
    cells: pl.DataFrame
    lines: NDArray[np.intp]
    fields: NDArray[np.intp]
    unit: str = "line"

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def take(self, rows: NDArray[np.intp]) -> "Grid":
        """The given rows, which are in rising order."""
        unbroken = len(rows) > 0 and rows[-1] - rows[0] + 1 == len(rows)
        cells = self.cells.slice(int(rows[0]), len(rows)) if unbroken else self.cells[rows]
        return replace(self, cells=cells, lines=self.lines[rows], fields=self.fields[rows])

    def filled(self) -> NDArray[np.intp]:
        """How many cells of each row hold something."""
        counts = np.full(self.cells.height, self.cells.width, np.intp)
        for column in self.cells:
            if column.null_count():
                counts -= column.is_null().to_numpy()
        return counts

    def misfits(self, least: int, most: int) -> NDArray[np.bool_]:
        """The rows with too few fields, or with something beyond the last column."""
        misfit = self.fields < least
        for column in self.cells.get_columns()[most:]:
            misfit |= column.is_not_null().to_numpy()
        return misfit
