"""Which columns of a table can be features, and what the others are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.arrays import Integers
from minrisk.core.errors import InputError, listed
from minrisk.files.cells import MISSING, is_mostly_numbers
from minrisk.vision.folders import PLACE
from minrisk.workflow import identifiers
from minrisk.workflow.cells import Cells
from minrisk.workflow.columns import Columns, as_text
from minrisk.workflow.label import one_spelling

_GLANCE = 1000  # rows that are enough to show that most columns are measurements


@dataclass(frozen=True, eq=False)
class Others:
    """The columns that name specimens or rows, and those that `keep` would restore.

    `labels` are all that were left out for naming something, even with gaps or repeats.
    """

    specimens: list[pl.Series]
    identifiers: list[pl.Series]
    labels: list[pl.Series]
    left_out: list[str]

    def only(self, rows: Integers) -> "Others":
        kinds = self.specimens, self.identifiers, self.labels
        specimens, identifiers, labels = ([column[rows] for column in kind] for kind in kinds)
        return Others(specimens, identifiers, labels, self.left_out)


def _reason_to_leave_out(column: pl.Series, codes: Integers | None, *, is_chosen: bool) -> str:
    """`is_chosen` says that the user asked for the column, or that there is no other."""
    is_text = column.dtype == pl.String
    if is_text and not is_chosen and identifiers.holds_dates(column):
        return "holds dates"
    if is_text and identifiers.is_free_text(column, is_chosen=is_chosen):
        return f"has {column.drop_nulls().n_unique():,} different texts, like an identifier"
    if is_chosen:
        return ""
    classes = 1 if codes is None else int(codes.max()) + 1
    if not is_text and identifiers.is_counter(column.name, column.to_numpy(), classes):
        return "looks like a row number"
    if codes is not None and identifiers.is_code_for_class(column, codes):
        return "is named like an identifier and tells the class"
    return ""


def as_names(given: Any) -> list[str]:
    """One column or several, by name or number."""
    return [str(name) for name in ([given] if isinstance(given, str | int) else given)]


def _text_or_numbers(column: pl.Series, *, is_text: bool) -> pl.Series:
    """String for categories, and Float64 for anything that stands for numbers."""
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    if is_text or not (is_number or (column.dtype == pl.String and is_mostly_numbers(column))):
        return as_text(column).replace(MISSING, None)
    return column.cast(pl.Float64, strict=False).fill_nan(None)


def choose_columns(
    table: pl.DataFrame | Cells,
    roles: Sequence[str],
    notes: list[str],
    ignore: Sequence[str],
    features: Sequence[str] | None,
    text: Sequence[str],
    codes: Integers | None = None,
    keep: Sequence[str] = (),
) -> tuple[Columns, Others]:
    """The usable columns that have no other role, and what some of the others are."""
    cells = table if isinstance(table, Cells) else Cells.of(table)
    column = cells.matcher
    offered = [name for name in cells.names if name not in roles]
    chosen = set(column.columns(as_names(() if features is None else features), " to use"))
    kept = set(column.columns(as_names(keep), " to keep")) - set(roles)
    wanted = set(offered) if features is None else chosen | kept
    wanted -= set(column.columns(as_names(ignore), " to ignore"))
    if set(PLACE) <= set(cells.names) and (places := wanted & set(PLACE) - chosen - kept):
        wanted -= places
        notes.append(f"Left out {listed(sorted(places, key=PLACE.index))}, which place an object.")
    if misused := wanted & set(roles):
        raise InputError(f"{listed(misused)} holds the classes or groups, so it is not a feature.")
    texts = set(column.columns(as_names(text), " to read as text"))
    chosen = wanted & (chosen | kept)

    glance = np.arange(0, cells.height, -(-cells.height // _GLANCE))
    numeric, X = cells.numbers(glance)
    seen = None if codes is None else codes[glance]
    is_plain = identifiers.are_measurements(numeric, X, seen, cells.height)
    plain = set(np.array(numeric, object)[is_plain]) - texts

    names, levels, others = [], {}, Others([], [], [], [])
    for name in offered:
        if name in plain:
            names += [name] * (name in wanted)
            continue
        given, why = cells.column(name), ""
        if given.dtype.is_nested() or given.dtype in (pl.Object, pl.Binary, pl.Duration):
            why = "holds neither numbers nor text"
        elif not (values := _text_or_numbers(given, is_text=name in texts)).count():
            why = "is empty"
        # Even a column that is ignored can show that the rows are replicates, or name them.
        elif name not in chosen and wanted != {name} and identifiers.names_specimens(values, codes):
            others.specimens.append(given)
            why = "" if identifiers.is_specimen_value(values) else "names specimens"
            others.left_out.extend([name] * bool(why and name in wanted))
        else:
            is_chosen = name in chosen or (wanted == {name} and values.dtype != pl.String)
            if why := _reason_to_leave_out(values, codes, is_chosen=is_chosen):
                others.labels.append(given)
                others.identifiers.extend([given] * (values.n_unique() >= 0.95 * len(values)))
                is_final = values.dtype == pl.String and values.n_unique() > identifiers.MOST_LEVELS
                others.left_out.extend([name] * (name in wanted and not is_final))
        if name in wanted and why:
            notes.append(f"Left out {name!r}, which {why}.")
        elif name in wanted:
            names.append(name)
            if values.dtype == pl.String:
                spelled = values if name in kept else one_spelling(values, notes)
                levels[name] = spelled.drop_nulls().unique().sort().to_list()
    return Columns(names, levels, offered), others
