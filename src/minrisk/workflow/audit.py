"""What each column of a table is for: the label, the group, a feature, or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Flags, Integers, Labels
from minrisk.core.errors import InputError, listed
from minrisk.core.folds import with_copies
from minrisk.core.inputs import Sample, incomplete_rows
from minrisk.core.labels import as_labels, encode, encode_groups, factorise
from minrisk.files.cells import counted
from minrisk.geometry.wild import swamping_rows
from minrisk.vision.folders import PLACE
from minrisk.workflow import identifiers
from minrisk.workflow.cells import Cells
from minrisk.workflow.columns import Columns, as_text
from minrisk.workflow.label import choose_label, find_label, read_labels
from minrisk.workflow.replicates import near_copies
from minrisk.workflow.usable import Others, as_names, choose_columns

MOST_CLASSES = 1000
_TO_KEEP = "To use a column that was left out, give --keep COL, or keep= in Python."
_TO_UNGROUP = "To hold out each row by itself, give --no-group, or group=False in Python."


@dataclass(frozen=True, eq=False)
class Problem:
    """A table ready to be studied.

    Attributes
    ----------
    sample : Sample
        The rows that have a class.
    columns : Columns
    label, group : str, and str or None
        The names of the columns of classes and of groups.
    notes : list of str
        What was done to the table.
    rows : (n,) array or None
        Where the sample's rows are in the table, from 0, unless they are all of it.
    identifier : Series or None
        The table's own name for each row of the sample.
    """

    sample: Sample
    columns: Columns
    label: str
    group: str | None
    notes: list[str]
    rows: Integers | None = None
    identifier: pl.Series | None = None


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
            f"{label!r} has {classes:,} different values in {counted(n, 'row')}, so it does not "
            f"look like classes. They must repeat, and there may be {MOST_CLASSES:,} at most."
        )


def _labels(
    cells: Cells, y: Data, keep: Sequence[str], notes: list[str]
) -> tuple[str | None, Labels, Flags]:
    """The column of classes, if the table has it; the labels; and which rows have one."""
    if y is None or isinstance(y, str | int):
        label = (
            choose_label(cells.frame, None, notes) if y is None else find_label(cells.names, str(y))
        )
        as_typed = label in map(cells.matcher, as_names(keep))
        return label, *read_labels(cells.column(label), notes, as_typed=as_typed)
    labels, name = as_labels(y), getattr(y, "name", None)
    if len(labels) != cells.height:
        raise InputError(f"There are {len(labels)} labels for {counted(cells.height, 'row')}.")
    own = None if name is None else cells.matcher(str(name))
    is_own = own and np.array_equal(cells.column(own).to_numpy(), labels)
    return own if is_own else None, labels, np.ones(cells.height, bool)


def _specimen_column(columns: list[pl.Series], codes: Integers) -> pl.Series:
    """Of a patient and a biopsy, the patient; but not the hospital, which holds every class."""
    return min(
        columns,
        key=lambda c: (
            not identifiers.is_individual(c, codes),
            identifiers.is_specimen_value(c),
            c.n_unique(),
        ),
    )


def _held_together(
    sample: Sample, others: Others, notes: list[str], *, copies: bool
) -> tuple[str | None, Integers | None]:
    """The column of specimens, if one is found, and the rows that must stay in one fold."""
    name, units = None, sample.groups
    if units is None and others.specimens:
        specimens = _specimen_column(others.specimens, sample.codes)
        units, name = group_codes(specimens), specimens.name
        is_measured = identifiers.is_specimen_value(specimens)
        how = "seems to be measured once for each of" if is_measured else "marks"
        notes.append(
            f"{name!r} {how} {units.max() + 1:,} specimens, whose rows are held out together."
        )
    for column in others.labels:
        if units is None and (implied := identifiers.implied_specimens(column, sample.codes)):
            units = group_codes(implied[0])
            notes.append(
                f"{column.name!r} {implied[1]} {units.max() + 1:,} specimens, whose rows are held "
                "out together."
            )
    if units is None and copies and (units := near_copies(sample.X, sample.codes)) is not None:
        notes.append(
            f"The rows come in {units.max() + 1:,} tight clumps, like repeated measurements of "
            "specimens; each clump is held out together."
        )
    if copies and (merged := with_copies(sample.X, units)) is not units:
        notes.append("Some rows are copies of others, and are held out together with them.")
        return name, merged
    return name, units


def audit(
    table: Data,
    y: Data,
    group: Data = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
    text: Sequence[str] = (),
    keep: Sequence[str] = (),
    copies: bool = True,
) -> Problem:
    """Sort out a table's columns. `y` and `group` name columns, or give a value for each row.

    The columns in `keep` are taken as they are. With `group=False`, every row stands alone.
    With `copies=False`, like rows do not join their groups, since pixels repeat by chance.
    """
    notes: list[str] = []
    cells = Cells.of(table)
    own, labels, is_labelled = _labels(cells, y, keep, notes)
    label, roles = "class" if own is None else own, [] if own is None else [own]
    classes, codes = encode(labels)
    _check_classes(classes, len(codes), label)
    rows = None if is_labelled.all() else np.flatnonzero(is_labelled)
    labelled, may_group, groups, name = cells.only(rows), group is not False, None, None
    if group is None and set(PLACE) <= set(cells.names):  # a table from `measure`
        group = PLACE[0]
    if may_group and isinstance(group, str | int):
        (name,) = cells.matcher.columns(as_names(group), " to take the groups from")
        groups = group_codes(labelled.column(name))
        roles.append(name)
    elif may_group and (given := encode_groups(group, cells.height)) is not None:
        groups = factorise(given[is_labelled])[1]

    columns, others = choose_columns(labelled, roles, notes, ignore, features, text, codes, keep)
    notes += [_TO_KEEP] * bool(others.left_out)
    if not columns.names:
        raise InputError(" ".join([f"There is no column to classify {label!r} by.", *notes]))
    X = columns.matrix(cells.frame if columns.levels else cells.table)
    X = np.ascontiguousarray(X if rows is None else X[rows])
    # A column that is kept as it is has no wild values.
    kept = cells.matcher.columns(as_names(keep))
    judged = ~np.isin(columns.coded, kept) if kept else slice(None)
    if (is_wild := swamping_rows(Sample(X[:, judged], codes, classes))).any():
        rows, tame = np.flatnonzero(is_labelled), np.flatnonzero(~is_wild)
        notes.append(
            f"Set aside {counted(is_wild.sum(), 'row')}, first row {rows[is_wild][0] + 1:,}, with "
            "several values that are over 100,000 times as far out as the others. To use such "
            "values, give --keep for their columns."
        )
        X, codes, rows, others = X[tame], codes[tame], rows[tame], others.only(tame)
        groups = None if groups is None else factorise(groups[tame])[1]
    if gaps := int(incomplete_rows(X).sum()):
        notes.append(
            f"Kept {counted(gaps, 'row')} with empty cells, which are inferred from the rest."
        )

    if may_group:
        found, units = _held_together(
            Sample(X, codes, classes, groups=groups), others, notes, copies=copies
        )
        if groups is None and units is not None:
            notes[-1] += f" {_TO_UNGROUP}"
        name, groups = name or found, units
    identifier = min(
        others.identifiers, key=lambda c: not identifiers.is_named(c.name), default=None
    )
    return Problem(
        Sample(X, codes, classes, groups=groups), columns, label, name, notes, rows, identifier
    )
