"""What was read, skipped and assumed, as counts that add over the batches of a table."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from minrisk.core.errors import listed
from minrisk.files.cells import Column, counted, stacked

_WITH_UNIT = r"^([$€£] ?-?[0-9][0-9.,]*|-?[0-9][0-9.,]*( ?[%°€]\p{L}?| [\p{L}/]{1,5}))$"
_MOST_REMARKS = 20


class Skipped(NamedTuple):
    """The rows that are neither data nor the header, and the blank ones among the data."""

    rows: int = 0
    blanks: int = 0


@dataclass(frozen=True)
class Account:
    """`gaps` and `lows` count the cells of each column that are missing, or below a limit.

    `words` are the columns of text, and `heads` their first cells.
    """

    path: str
    unit: str
    form: list[str]
    remarks: list[str]
    skipped: Skipped | None
    rows: int
    gaps: Counter[str]
    lows: Counter[str]
    low: str
    words: set[str]
    heads: pl.DataFrame

    @classmethod
    def of(
        cls,
        columns: list[Column],
        path: str,
        unit: str,
        form: list[str],
        remarks: list[str],
        skipped: Skipped | None,
    ) -> Self:
        return cls(
            *(path, unit, form, remarks, skipped),
            rows=len(columns[0].values),
            gaps=Counter({c.values.name: c.values.null_count() for c in columns}),
            lows=Counter({c.values.name: c.lows for c in columns}),
            low=next((c.low for c in columns if c.lows), ""),
            words={c.values.name for c in columns if not (c.strays or c.values.dtype.is_numeric())},
            heads=pl.DataFrame([c.values[:100] for c in columns if c.values.dtype == pl.String]),
        )

    def __add__(self, later: Self) -> Self:
        gaps, lows, skipped = self.gaps.copy(), self.lows.copy(), self.skipped
        gaps.update(later.gaps)
        lows.update(later.lows)
        if skipped and later.skipped:
            skipped = Skipped(*map(sum, zip(skipped, later.skipped, strict=True)))
        return replace(
            self,
            remarks=list(dict.fromkeys(self.remarks + later.remarks))[:_MOST_REMARKS],
            skipped=skipped,
            rows=self.rows + later.rows,
            gaps=gaps,
            lows=lows,
            low=self.low or later.low,
            words=self.words | later.words,
        )

    @property
    def summary(self) -> str:
        """One line that says what was read."""
        size = f"{counted(self.rows, 'row')} and {counted(len(self.gaps), 'column')}"
        skipped = [f"{counted(self.skipped.rows, self.unit)} skipped"] if self.skipped else []
        return f"Read {size} from {self.path} ({', '.join(self.form + skipped)})."

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed, and what became of cells that were not plain numbers."""
        notes = list(self.remarks)
        if self.skipped and self.skipped.blanks:
            notes.append(f"Skipped {counted(self.skipped.blanks, 'blank row')}.")
        if gaps := {name: n for name, n in self.gaps.items() if n and name not in self.words}:
            cells = counted(sum(gaps.values()), "cell")
            notes.append(f"Read {cells} as missing (empty, NA or the like), in {listed(gaps, 5)}.")
        if lows := +self.lows:
            cells = counted(lows.total(), "cell")
            notes.append(
                f"Read {cells} below a detection limit as {self.low}, in {listed(lows, 5)}."
            )
        with_units = []
        for names, text in stacked(self.heads):
            matches = text.str.contains(_WITH_UNIT).fill_null(False).to_numpy()
            with_units += list(np.array(names)[matches.reshape(len(names), -1).mean(axis=1) > 0.5])
        if with_units:
            notes.append(
                f"Read {listed(with_units, 5)} as text, because of the units in the cells. "
                "Remove the units to use the numbers."
            )
        return notes
