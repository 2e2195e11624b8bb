"""Find the table in a grid of cells, whatever kind of file they came from."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import InputError, listed
from minrisk.files.account import Skipped
from minrisk.files.cells import counted, stacked
from minrisk.files.grid import Grid
from minrisk.files.heading import SAMPLE_ROWS, Sample, find_heading
from minrisk.files.reading import MOST_CELL_BYTES, Reading

FOOTER_ROWS = 12

_SUMMARY = re.compile(
    r"(?i)((grand )?totals?|sum|summe|somme|gesamt|means?|average|avg|moyenne|mittelwert|median"
    r"|sd|std|st(d|andard)?\.? ?dev(iation)?|variance|count|min(imum)?|max(imum)?)"
    r"( values?| ?\(.*\))?[.:]?"
)
_REMARK = re.compile(r"(?i)[#*`]|(source|note)s?\b")


def find_table(
    grid: Grid, reading: Reading, notes: list[str], head: int = 0
) -> tuple[Grid, Skipped]:
    """The rows of data under their column names, and the others that come after line `head`."""
    _check_lengths(grid)
    filled = grid.filled()
    rows = np.flatnonzero((filled > 0) & (grid.lines > (reading.skip or 0)))
    if not len(rows):
        raise InputError(f"{grid.source} is empty. Save the table again.")
    height = len(rows) - (reading.footer or 0)
    sample = Sample(grid.take(rows[: np.clip(height, 1, SAMPLE_ROWS)]))
    heading = find_heading(sample, reading)
    if heading.data >= height:
        raise InputError(f"{grid.source} has a header but no rows. Save it again with its data.")

    titles = rows[: heading.data if heading.names is None else heading.names]
    notes += _skipped(grid, titles, "above the table")
    if heading.units is not None:
        notes += _skipped(grid, rows[heading.units : heading.data], "as units")
    top = None if heading.names is None else int(rows[heading.names])
    if top is None:
        notes.append("Found no header, so the columns are numbered from 1.")
    elif reading.header is None and sample.numbers[heading.names]:
        notes.append(f"Took the numbers on {grid.unit} {grid.lines[top]} as column names.")
    names = [] if top is None else list(grid.cells.row(top)[: grid.fields[top]])

    start, rows = rows[heading.data - 1] + 1 if heading.data else rows[0], rows[heading.data :]
    footer = reading.footer
    footer = _count_footer(grid.take(rows), sample, names) if footer is None else footer
    notes += _skipped(grid, rows[len(rows) - footer :], "below the table")
    rows = rows[: len(rows) - footer]

    names = _fit_names(grid.take(rows), names, sample.fields, notes)
    kept = filled > 0
    if reading.keep_empty:
        kept |= (grid.fields > 1) | (sample.fields == 1)
    blanks = int(np.count_nonzero((~kept & (grid.lines > head))[rows[0] : rows[-1]]))
    body = grid.take(start + np.flatnonzero(kept[start : rows[-1] + 1]))
    above = 0 if head else int(body.lines[0]) - 1 - (top is not None)
    skipped = Skipped(above + blanks + footer, blanks)
    return replace(body, cells=name_columns(body.cells, names, top is not None, notes)), skipped


def _check_lengths(grid: Grid) -> None:
    for _, text in stacked(grid.cells):
        if (is_long := text.str.len_bytes() > MOST_CELL_BYTES).any():
            raise InputError(
                f"{grid.place(is_long.arg_true()[0] % grid.cells.height)} has a cell of more than "
                f"{MOST_CELL_BYTES:,} bytes, the most that one may hold. Shorten it."
            )


def _skipped(grid: Grid, rows: NDArray[np.intp], why: str) -> list[str]:
    if len(rows) > 3:
        span = f"{grid.lines[rows[0]]} to {grid.lines[rows[-1]]}"
        return [f"Skipped {grid.unit}s {span} {why}, from {_glimpse(grid, rows[0])}."]
    return [f"Skipped {grid.unit} {grid.lines[row]} {why}: {_glimpse(grid, row)}." for row in rows]


def may_be_footer(row: Sequence[object]) -> bool:
    """Whether a last row needs a closer look, as a total or a remark."""
    cells = [str(cell).strip() for cell in row if cell not in (None, "")]
    return bool(len(cells) < 2 or any(map(_SUMMARY.fullmatch, cells)) or _REMARK.match(cells[0]))


def _glimpse(grid: Grid, row: int) -> str:
    text = " ".join(filter(None, grid.cells.row(int(row))))
    return repr(text if len(text) <= 50 else text[:47] + "...")


def _count_footer(body: Grid, sample: Sample, names: list[str | None]) -> int:
    """How many of the last rows are totals or remarks."""
    height = len(body.lines)
    count = 0
    for row in range(height - 1, max(0, height - 1 - FOOTER_ROWS), -1):
        cells = {j: cell for j, cell in enumerate(body.cells.row(row)) if cell}
        j = next((j for j in cells if _SUMMARY.fullmatch(cells[j])), min(cells))
        first = cells[j]
        above = body.cells.to_series(j).head(row).alias("")
        if len(cells) == 1 and sample.fields > 1 and re.search(r"[^\W\d]{2}", first):
            set_apart = body.fields[row] == 1 or body.lines[row] > body.lines[row - 1] + 1
            is_footer = set_apart or _REMARK.match(first) or _SUMMARY.fullmatch(first)
        elif _SUMMARY.fullmatch(first):
            # "average" may be a class, "Max" a name, "SD" a state: a summary is all numbers.
            is_alone = all(sample.numeric[k] for k in cells if k != j)
            doubtful = ("min", "max", "sd", *["average"] * (height < 10))
            is_name = first.lower() in doubtful and not sample.numeric[j] and not count
            after_summary = _SUMMARY.fullmatch(above[-1] or "")
            is_footer = is_alone and row > 1 and first not in names
            is_footer = is_footer and (after_summary or not is_name)
        else:
            is_footer = len(cells) == 1 and _REMARK.match(first)
        if not is_footer or (above == first).any():
            break
        count += 1
    return count


def _fit_names(
    body: Grid, names: list[str | None], usual: int, notes: list[str]
) -> list[str | None]:
    """One name or None for each column, once every row is seen to fit them."""
    columns = body.cells.get_columns()
    used = 1 + max(j for j, column in enumerate(columns) if column.count())
    if names and len(names) + 1 == usual == used and body.fields.min() >= usual:
        # R writes no name over its row names, which are distinct and never measurements.
        index = columns[0]
        if usual > 2 and index.is_unique().all() and not index.str.contains(r"^-?\d*[.,]").any():
            notes.append("The header is one name short, so the first column holds row names.")
            names = [None, *names]

    width = len(names) or usual
    needed = max([min(used, width), *(j + 1 for j, name in enumerate(names) if name)])
    if (misfit := body.misfits(needed, width)).any():
        row = int(misfit.argmax())
        count = body.fields[row]
        remedy = "Name every column, and quote any cell that holds the separator"
        if count < needed and misfit.all():
            remedy = "Quote any column name that holds the separator"
        elif count < needed:
            remedy = "Give each missing value an empty field or NA, or remove the line"
        raise InputError(
            f"{body.place(row)} has {counted(count, 'field')}, but "
            f"{'the header has' if names else 'most lines have'} {width}: {_glimpse(body, row)}. "
            f"{remedy}; or give the separator, if it was misjudged."
        )
    return names[:needed] or [None] * needed


def name_columns(
    cells: pl.DataFrame, names: Sequence[str | None], has_header: bool, notes: list[str]
) -> pl.DataFrame:
    """Drop the blank columns, number the unnamed ones, and tell repeated names apart."""
    given = set(names)
    columns: dict[str, pl.Series] = {}
    numbered, renamed = [], []
    copies: dict[str, int] = {}
    for position, (name, column) in enumerate(zip(names, cells, strict=False), 1):
        if has_header and name is None and not column.count():
            continue
        unique = stem = name or str(position)
        while unique in columns or (unique != name and unique in given):
            copies[stem] = copies.get(stem, 1) + 1
            unique = f"{stem}_{copies[stem]}"
        if has_header and name is None:
            numbered.append(unique)
        elif has_header and unique != name:
            renamed.append(unique)
        columns[unique] = column
    if numbered:
        notes.append(f"Columns without a name are called by their number: {listed(numbered)}.")
    if renamed:
        notes.append(f"Repeated column names were changed to {listed(renamed)}.")
    return pl.DataFrame(columns)
