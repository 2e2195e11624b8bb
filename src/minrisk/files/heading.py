"""Tell the titles, the column names and the units at the top of a grid from its data."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import InputError
from minrisk.files.cells import BELOW_LIMIT, MISSING_NUMBER, parse
from minrisk.files.grid import Grid
from minrisk.files.reading import Reading

SAMPLE_ROWS = 200
# Words that show a row of numbers to be a header, such as wavelengths or a loss table's actions.
NAME_WORDS = {"class", "label", "truth", "true class", "id", "sample", "name", "target", "species"}


@dataclass(frozen=True)
class Heading:
    """The rows of the column names and of their units, if any, and the first row of data."""

    names: int | None
    units: int | None
    data: int


class Sample:
    """The first rows of a grid without blank rows. Their lower half shows what data looks like."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        text = pl.concat(grid.cells.get_columns()).rechunk()

        def shaped(cells: pl.Series) -> NDArray[np.generic]:
            return cells.to_numpy().reshape(grid.cells.width, -1).T

        values = parse(text, ".")[1]
        if text.str.contains(",").any():
            values = parse(text, ",")[1].fill_null(values)
        self.text = shaped(text.fill_null(""))
        self.values = shaped(values).astype(float)
        self.filled: NDArray[np.bool_] = self.text != ""
        self.is_number = ~np.isnan(self.values)
        no_word = text.is_in(MISSING_NUMBER) | text.str.contains(f"^[<>≤≥]|{BELOW_LIMIT}")
        self.is_word = ~shaped(no_word.fill_null(True)).astype(bool) & ~self.is_number

        # Rows of one cell are titles and remarks, which may outnumber the rows of a small table.
        counts = self.filled.sum(axis=1)
        rows = np.flatnonzero(counts >= min(2, np.quantile(counts, 0.75, method="higher")))
        body = rows[len(rows) // 2 :]
        numbers, words = self.is_number[body].sum(axis=0), self.is_word[body].sum(axis=0)
        self.numeric: NDArray[np.bool_] = (numbers >= words) & (numbers > 0)
        self.fields = int(np.bincount(grid.fields[body]).argmax())
        self.width = min(self.fields, 1 + int(self.filled[body].nonzero()[1].max()))
        usual = np.median(counts[body])
        lacks_only_corner = ~self.filled[:, 0] & (counts == usual - 1)
        self.is_sparse = (2 * counts <= usual) & ~lacks_only_corner
        # By row, within the columns of numbers.
        self.numbers = self.is_number[:, self.numeric].sum(axis=1)
        self.words = self.is_word[:, self.numeric].sum(axis=1)

    def recurs(self, row: int) -> NDArray[np.bool_]:
        """For each filled cell of the row in a text column, whether it is found again below."""
        columns = self.filled[row] & ~self.numeric
        return np.asarray((self.text[row + 1 :, columns] == self.text[row, columns]).any(axis=0))


def find_heading(sample: Sample, reading: Reading) -> Heading:
    """Where the names and the data are."""
    fields, header = sample.grid.fields, reading.header
    is_data = (sample.numbers > sample.words) | (sample.words == 0)
    # A short line such as "Rows,344" is a title; a short line of numbers is damaged data.
    is_title = sample.is_sparse | ((fields < sample.width - 1) & sample.is_word.any(axis=1))
    is_title |= (fields < sample.width) & (sample.numbers > 0) & sample.is_word[:, 0] & is_data
    is_title[0] &= reading.skip is None
    rows = [int(row) for row in np.flatnonzero(~is_title)] or [0]
    first = next((row for row in rows if is_data[row]), rows[-1] + 1)
    above = [row for row in rows if row < first][: None if reading.skip is None else 1]

    if above and header is not False:
        names = max(above, key=lambda row: _merit_as_names(sample, row))
    elif header or (header is None and _is_names(sample, first)):
        names = first
    else:
        start = rows[0]
        while start and not sample.words[start - 1] and sample.numbers[start - 1]:
            start -= 1
        return Heading(None, None, start)
    if _is_units(sample, names + 1) if reading.units is None else reading.units:
        return Heading(names, names + 1, names + 2)
    return Heading(names, None, names + 1)


def _merit_as_names(sample: Sample, row: int) -> tuple[int, ...]:
    """Names span the table and differ, where titles are short and groups and units repeat."""
    lines = sample.grid.lines
    return (
        bool(sample.width - 1 <= sample.grid.fields[row] <= sample.fields),
        len(set(sample.text[row, sample.numeric & sample.filled[row]])),
        int(sample.filled[row, 1:].sum()),
        not sample.text[row, 0].startswith("#"),
        bool(row and lines[row] > lines[row - 1] + 1),
    )


def _is_names(sample: Sample, row: int) -> bool:
    """Whether a row that could be data, such as a row of wavelengths, is the header."""
    recurs = sample.recurs(row)
    if not sample.numeric.any():
        return bool(2 * recurs.sum() <= len(recurs))
    words = sample.text[row, sample.is_word[row]]
    if sample.grid.fields[row] == sample.fields - 1 and not sample.is_number[row + 1 :, 0].any():
        return True
    if recurs.any():
        return False
    if sample.words[row] > 1 or any(word.lower() in NAME_WORDS for word in words):
        return True

    # Numbers that serve as names run in order, as the rows below them seldom do.
    values = sample.values[row:, sample.numeric & sample.is_number[row]]
    steps = np.diff(np.where(np.isfinite(values), values, np.nan), axis=1)
    ordered = np.asarray((steps > 0).all(axis=1) | (steps < 0).all(axis=1))
    if sample.words[row]:
        if ordered[0] and (sample.is_word[row, 0] or (steps[0] % 1 == 0).all()):
            return True
        raise InputError(
            f"{sample.grid.place(row)} has both numbers and words, so it may be the column names "
            "or data. Say which with header=True or header=False."
        )
    if not ordered[0] or len(steps) < 2:
        return False
    if not sample.filled[row, 0] and _is_index(sample, row + 1):
        return True
    even = ordered & np.isclose(steps, steps[:, :1]).all(axis=1)
    count = sample.numbers[row]
    labels = sample.text[row + 1 :, sample.is_word[row]]
    names_a_label = any(min(Counter(column).values()) > 2 for column in labels.T)
    return bool(
        (count >= (3 if names_a_label else 4) and even[0] and even[1:].mean() < 0.05)
        or (count >= (3 if names_a_label else 8) and ordered[1:].mean() < 0.05)
    )


def _is_index(sample: Sample, start: int) -> bool:
    """Whether the first column names or counts the rows."""
    if sample.numeric[0]:
        return bool((np.diff(sample.values[start:, 0]) == 1).all())
    return bool(sample.filled[start:, 0].all())


def _is_units(sample: Sample, row: int) -> bool:
    """Whether the row has words over the columns of numbers, and nothing that could be data."""
    if row + 1 >= len(sample.text) or sample.numbers[row] or not sample.words[row]:
        return False
    others = sample.text[row, sample.is_word[row] & ~sample.numeric]
    return all(cell[0] in "([" or cell.lower() in ("unit", "units") for cell in others)
