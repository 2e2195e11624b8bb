"""What each column of a table is for: the label, the group, a feature, or nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Flags, Integers, Labels, Numbers
from minrisk.core.errors import InputError, listed
from minrisk.core.folds import with_copies
from minrisk.core.inputs import Sample, incomplete_rows
from minrisk.core.labels import as_labels, encode, encode_groups, factorise
from minrisk.files.cells import MISSING, counted, is_mostly_numbers
from minrisk.vision.folders import PLACE
from minrisk.workflow import identifiers
from minrisk.workflow.cells import Cells
from minrisk.workflow.columns import Columns, as_text
from minrisk.workflow.label import choose_label, find_label, one_spelling, read_labels
from minrisk.workflow.replicates import near_copies

MOST_CLASSES = 1000
_GLANCE = 1000  # rows that are enough to show that most columns are measurements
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


@dataclass(frozen=True, eq=False)
class Others:
    """The columns that name specimens or rows, and those that `keep` would restore."""

    specimens: list[pl.Series]
    identifiers: list[pl.Series]
    left_out: list[str]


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


def _names(given: Any) -> list[str]:
    return [str(name) for name in ([given] if isinstance(given, str | int) else given)]


def as_table(table: Data) -> tuple[pl.DataFrame, Numbers | None]:
    """The rows as a frame, and as a matrix if that is how they came; its columns are numbered."""
    cells = Cells.of(table)
    return cells.frame, None if isinstance(cells.table, pl.DataFrame) else cells.table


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
    chosen = set(column.columns(_names(() if features is None else features), " to use"))
    kept = set(column.columns(_names(keep), " to keep")) - set(roles)
    wanted = set(offered) if features is None else chosen | kept
    wanted -= set(column.columns(_names(ignore), " to ignore"))
    if set(PLACE) <= set(cells.names) and (places := wanted & set(PLACE) - chosen - kept):
        wanted -= places
        notes.append(f"Left out {listed(sorted(places, key=PLACE.index))}, which place an object.")
    if misused := wanted & set(roles):
        raise InputError(f"{listed(misused)} holds the classes or groups, so it is not a feature.")
    texts, chosen = set(column.columns(_names(text), " to read as text")), wanted & (chosen | kept)

    glance = np.arange(0, cells.height, -(-cells.height // _GLANCE))
    numeric, X = cells.numbers(glance)
    seen = None if codes is None else codes[glance]
    is_plain = identifiers.are_measurements(numeric, X, seen, cells.height)
    plain = set(np.array(numeric, object)[is_plain]) - texts

    names, levels, others = [], {}, Others([], [], [])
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


def _labels(
    cells: Cells, y: Data, keep: Sequence[str], notes: list[str]
) -> tuple[str | None, Labels, Flags]:
    """The column of classes, if the table has it; the labels; and which rows have one."""
    if y is None or isinstance(y, str | int):
        label = (
            choose_label(cells.frame, None, notes) if y is None else find_label(cells.names, str(y))
        )
        as_typed = label in map(cells.matcher, _names(keep))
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
        (name,) = cells.matcher.columns(_names(group), " to take the groups from")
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
    if gaps := int(incomplete_rows(X).sum()):
        notes.append(
            f"Kept {counted(gaps, 'row')} with empty cells, which are inferred from the rest."
        )

    units = groups
    if may_group and groups is None and others.specimens:
        specimens = _specimen_column(others.specimens, codes)
        units, name = group_codes(specimens), specimens.name
        notes.append(
            f"{name!r} marks {units.max() + 1:,} specimens, whose rows are held out together."
        )
    elif may_group and copies and groups is None and (units := near_copies(X, codes)) is not None:
        notes.append(
            f"The rows come in {units.max() + 1:,} tight clumps, like repeated measurements of "
            "specimens; each clump is held out together."
        )
    if may_group and copies and (merged := with_copies(X, units)) is not units:
        units = merged
        notes.append("Some rows are copies of others; copies are held out together.")
    notes += [_TO_UNGROUP] * (groups is None and units is not None)
    identifier = min(
        others.identifiers, key=lambda c: not identifiers.is_named(c.name), default=None
    )
    return Problem(
        Sample(X, codes, classes, groups=units), columns, label, name, notes, rows, identifier
    )
