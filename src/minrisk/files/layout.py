"""Find the table in a grid of cells, whatever kind of file they came from."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.core.errors import InputError, listed
from minrisk.files.grid import Grid
from minrisk.files.heading import SAMPLE_ROWS, Sample, find_heading

FOOTER_ROWS = 12

_SUMMARY = re.compile(
    r"(?i)((grand )?totals?|sum|summe|somme|gesamt|means?|average|avg|moyenne|mittelwert|median"
    r"|sd|std|st(d|andard)?\.? ?dev(iation)?|variance|count|min(imum)?|max(imum)?)[.:]?"
)
_REMARK = re.compile(r"(?i)[#*`]|(source|note)s?\b")


def find_table(grid: Grid, notes: list[str], *, header: bool | None, keep_empty: bool) -> Grid:
    """The rows of data under their column names. What is skipped or assumed is added to `notes`."""
    filled = grid.filled()
    rows = np.flatnonzero(filled)
    if not len(rows):
        raise InputError(f"{grid.path} is empty. Save the table again.")
    sample = Sample(grid.take(rows[:SAMPLE_ROWS]))
    heading = find_heading(sample, header)
    if heading.data == len(rows):
        raise InputError(f"{grid.path} has a header but no rows. Save it again with its data.")

    for row in rows[: heading.data if heading.names is None else heading.names]:
        notes.append(f"Skipped line {grid.lines[row]} above the table: {_glimpse(grid, row)}.")
    if heading.units is not None:
        row = rows[heading.units]
        notes.append(f"Skipped the units on line {grid.lines[row]}: {_glimpse(grid, row)}.")
    top = None if heading.names is None else int(rows[heading.names])
    if top is None:
        notes.append("Found no header, so the columns are numbered from 1.")
    elif header is None and sample.numbers[heading.names]:
        notes.append(f"Took the numbers on line {grid.lines[top]} as column names.")
    names = [] if top is None else list(grid.cells.row(top)[: grid.fields[top]])

    start, rows = rows[heading.data - 1] + 1 if heading.data else 0, rows[heading.data :]
    end = len(rows) - _count_footer(grid.take(rows), sample, names)
    for row in rows[end:]:
        notes.append(f"Skipped line {grid.lines[row]} below the table: {_glimpse(grid, row)}.")
    rows = rows[:end]

    names = _fit_names(grid.take(rows), names, sample.fields, notes)
    kept = filled > 0
    if keep_empty:
        kept |= grid.fields > 1
    if blanks := np.count_nonzero(~kept[rows[0] : rows[-1]]):
        notes.append(f"Skipped {blanks} blank {'row' if blanks == 1 else 'rows'}.")
    body = grid.take(start + np.flatnonzero(kept[start : rows[-1] + 1]))
    return replace(body, cells=_name_columns(body.cells, names, top is not None, notes))


def _glimpse(grid: Grid, row: int) -> str:
    text = " ".join(filter(None, grid.cells.row(int(row))))
    return repr(text if len(text) <= 50 else text[:47] + "...")


def _count_footer(body: Grid, sample: Sample, names: list[str | None]) -> int:
    """How many of the last rows are totals or remarks."""
    height = len(body.lines)
    count = 0
    for row in range(height - 1, max(0, height - 1 - FOOTER_ROWS), -1):
        cells = {j: cell for j, cell in enumerate(body.cells.row(row)) if cell}
        j, first = next(iter(cells.items()))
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
            is_footer = is_alone and row > 2 and first not in names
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
    misfit = body.fields < needed
    for column in columns[width:]:
        misfit |= column.is_not_null().to_numpy()
    if misfit.any():
        row = int(misfit.argmax())
        count = body.fields[row]
        remedy = "Name every column, and quote any cell that holds the separator"
        if count < needed and misfit.all():
            remedy = "Quote any column name that holds the separator"
        elif count < needed:
            remedy = "Give each missing value an empty field or NA, or remove the line"
        raise InputError(
            f"{body.place(row)} has {count} {'field' if count == 1 else 'fields'}, but "
            f"{'the header has' if names else 'most lines have'} {width}: {_glimpse(body, row)}. "
            f"{remedy}; or give the separator, if it was misjudged."
        )
    return names[:needed] or [None] * needed


def _name_columns(
    cells: pl.DataFrame, names: list[str | None], has_header: bool, notes: list[str]
) -> pl.DataFrame:
    """Drop the blank columns, number the unnamed ones, and tell repeated names apart."""
    given = set(names)
    columns: dict[str, pl.Series] = {}
    numbered, renamed = [], []
    for position, (name, column) in enumerate(zip(names, cells, strict=False), 1):
        if has_header and name is None and not column.count():
            continue
        unique = stem = name or str(position)
        copy = 1
        while unique in columns or (unique != name and unique in given):
            copy += 1
            unique = f"{stem}_{copy}"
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
