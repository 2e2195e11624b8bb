"""What each column of a table is for: the label, the group, a feature, or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Integers, Labels, Numbers
from minrisk.core.errors import InputError, listed
from minrisk.core.folds import with_copies
from minrisk.core.inputs import Sample, as_matrix
from minrisk.core.labels import as_labels, encode, encode_groups, factorise
from minrisk.files.cells import MISSING, is_mostly_numbers
from minrisk.workflow.columns import Columns, as_frame, as_text
from minrisk.workflow.identifiers import holds_dates, is_counter, is_free_text, names_specimens
from minrisk.workflow.label import find_label, one_spelling, read_labels, rows_in_words
from minrisk.workflow.names import Matcher

MOST_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Problem:
    """A table ready to be studied."""

    sample: Sample
    columns: Columns
    label: str
    group: str | None
    notes: list[str]


def group_codes(column: pl.Series) -> Integers:
    """A row with no group stands alone."""
    codes = as_text(column).replace("", None).rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return factorise(np.where(codes > 0, codes, -np.arange(len(codes))))[1]


def _check_classes(names: Labels, n: int, label: str) -> None:
    classes = len(names)
    if classes < 2:
        raise InputError(
            f"There is only one class, {listed(names)}, in {label!r}. A rule needs two."
        )
    if classes > MOST_CLASSES or classes == n or classes > max(n / 2, 20):
        raise InputError(
            f"{label!r} has {classes:,} different values in {rows_in_words(n)}, so it does not "
            f"look like classes. They must repeat, and there may be {MOST_CLASSES:,} at most."
        )


def _reason_to_leave_out(column: pl.Series, *, is_text: bool, is_chosen: bool) -> str | None:
    """`is_chosen` says that the user asked for the column, or that there is no other."""
    if column.null_count() == len(column):
        return "is empty"
    if not is_text:
        is_numeric = column.dtype.is_numeric() and not is_chosen
        counts = is_numeric and is_counter(column.name, column.cast(pl.Float64).to_numpy())
        return "looks like a row number" if counts else None
    if not is_chosen and holds_dates(column):
        return "holds dates"
    if is_free_text(column, is_chosen=is_chosen):
        return f"has {column.drop_nulls().n_unique():,} different texts, like an identifier"
    return None


def _names(given: Any) -> list[str]:
    return [str(name) for name in ([given] if isinstance(given, str | int) else given)]


def as_table(table: Data) -> tuple[pl.DataFrame, Numbers | None]:
    """The rows as a frame, and as a matrix if that is how they came; its columns are numbered."""
    frame, X = as_frame(table), None
    if frame is None:
        X = as_matrix(table)
        frame = pl.DataFrame(X, schema=[str(j + 1) for j in range(X.shape[1])], orient="row")
    if not frame.height:
        raise InputError("The table has no rows.")
    return frame, X


def choose_columns(
    frame: pl.DataFrame,
    roles: Sequence[str],
    notes: list[str],
    ignore: Sequence[str],
    features: Sequence[str] | None,
    text: Sequence[str],
    codes: Integers | None = None,
) -> tuple[Columns, list[pl.Series]]:
    """The usable columns that have no other role, and those that name specimens."""
    column = Matcher(frame.columns)
    offered = [name for name in frame.columns if name not in roles]
    wanted = set(offered if features is None else column.columns(_names(features), " to use"))
    wanted -= set(column.columns(_names(ignore), " to ignore"))
    if misused := wanted & set(roles):
        raise InputError(f"{listed(misused)} holds the classes or groups, so it is not a feature.")
    texts = set(column.columns(_names(text), " to read as text"))
    names, levels, specimens = [], {}, []
    for name in offered:
        values, is_chosen = frame.get_column(name), name in wanted and features is not None
        if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
            notes += [f"Left out {name!r}, which holds neither numbers nor text."] * (
                name in wanted
            )
            continue
        is_number = values.dtype.is_numeric() or values.dtype == pl.Boolean
        is_text = name in texts or not (
            is_number or (values.dtype == pl.String and is_mostly_numbers(values))
        )
        values = as_text(values).replace(MISSING, None) if is_text else values
        # Even a column that is ignored can show that the rows are replicates.
        if not is_chosen and wanted != {name} and names_specimens(values, codes):
            why = "names specimens"
            specimens.append(values)
        elif name not in wanted:
            continue
        else:
            is_chosen = is_chosen or (wanted == {name} and not is_text)
            why = _reason_to_leave_out(values, is_text=is_text, is_chosen=is_chosen) or ""
        if why:
            notes.append(f"Left out {name!r}, which {why}.")
            continue
        names.append(name)
        if is_text:
            levels[name] = one_spelling(values, notes).drop_nulls().unique().sort().to_list()
    return Columns(names, levels, offered), specimens


def audit(
    table: Data,
    y: Data,
    group: Data = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
    text: Sequence[str] = (),
) -> Problem:
    """Sort out a table's columns. `y` and `group` name columns, or give a value for each row."""
    notes: list[str] = []
    frame, X = as_table(table)
    column, roles = Matcher(frame.columns), []
    if y is None or isinstance(y, str | int):
        roles.append(label := find_label(frame.columns, None if y is None else str(y)))
        labels, is_labelled = read_labels(frame.get_column(label), notes)
    else:
        label, labels, is_labelled = "class", as_labels(y), np.ones(frame.height, bool)
        if len(labels) != frame.height:
            raise InputError(f"There are {len(labels)} labels for {rows_in_words(frame.height)}.")
        if (own := column(str(getattr(y, "name", "")))) and np.array_equal(
            frame[own].to_numpy(), labels
        ):
            roles.append(label := own)
    if isinstance(group, str | int):
        roles += column.columns(_names(group), " to take the groups from")
        group = roles[-1]
        groups: Integers | None = group_codes(frame.get_column(group))
    else:
        groups, group = encode_groups(group, frame.height), None
    classes, codes = encode(labels)
    _check_classes(classes, len(codes), label)

    labelled = frame if is_labelled.all() else frame.filter(is_labelled)
    groups = None if groups is None else factorise(groups[is_labelled])[1]
    columns, specimens = choose_columns(labelled, roles, notes, ignore, features, text, codes)
    if not columns.names:
        raise InputError(" ".join([f"There is no column to classify {label!r} by.", *notes]))
    if groups is None and specimens:
        groups, group = group_codes(specimens[0]), specimens[0].name
        at = notes.index(f"Left out {group!r}, which names specimens.")
        notes[at] = notes[at][:-1] + ", whose rows are held out together."

    X = columns.matrix(frame if X is None or columns.levels else X)
    X = np.ascontiguousarray(X if is_labelled.all() else X[is_labelled])
    if gaps := int(np.isnan(X).any(axis=1).sum()):
        notes.append(
            f"Kept {rows_in_words(gaps)} with empty cells, which are inferred from the rest."
        )
    if (units := with_copies(X, groups)) is not groups:
        notes.append("Some rows are copies of others; copies are held out together.")
    return Problem(Sample(X, codes, classes, groups=units), columns, label, group, notes)
