"""What each column of a table is for: the label, the group, a feature, or nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Flags, Integers, Labels, Numbers
from minrisk.core.errors import CellError, InputError, listed
from minrisk.core.folds import with_copies
from minrisk.core.inputs import Sample, as_matrix
from minrisk.core.labels import as_labels, encode, encode_groups, factorise
from minrisk.files.cells import MISSING, is_mostly_numbers
from minrisk.files.tables import LABEL_NAMES
from minrisk.workflow.columns import Columns, as_frame, as_text
from minrisk.workflow.names import Matcher, folded

MOST_CLASSES = 1000
MOST_LEVELS = 200
_IDENTIFIER = re.compile(r"(^|[\W_])(id|index|nr|no|row)\W*$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Problem:
    """A table ready to be studied."""

    sample: Sample
    columns: Columns
    label: str
    group: str | None
    notes: list[str]


def find_label(names: Sequence[str], label: str | None) -> str:
    """The column that is named, or else the one called class or label."""
    if label is not None:
        return Matcher(names).columns([label], " to take the classes from")[0]
    for usual in LABEL_NAMES:
        if found := Matcher(names)(usual):
            return found
    raise InputError(
        "No column is named 'class' or 'label'. Name the one that holds the classes, with --class "
        f"on the command line. The columns are {listed(names)}."
    )


def read_labels(column: pl.Series, notes: list[str]) -> tuple[Labels, Flags]:
    """The labels of the rows that have one, and which rows those are."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (infinite := column.is_infinite()).any():
            raise CellError(infinite.arg_true()[0], column.name, "infinity is not a class.")
        column = column.cast(pl.Int64) if (column % 1 == 0).all() else as_text(column)
    elif not (column.dtype.is_integer() or column.dtype == pl.Boolean):
        column = _one_spelling(as_text(column).replace(["", "?"], None), notes)
    if column.null_count() == len(column):
        raise InputError(f"The column {column.name!r} is empty, so no row has a class.")
    if missing := column.null_count():
        notes.append(f"Set aside {_rows(missing)} with no class in {column.name!r}.")
    return column.drop_nulls().to_numpy(), column.is_not_null().to_numpy()


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _one_spelling(text: pl.Series, notes: list[str]) -> pl.Series:
    """Values that differ only in case or spacing, in their commonest spelling."""
    counts = (
        text.drop_nulls()
        .alias("value")
        .value_counts()
        .sort("count", "value", descending=[True, False])
    )
    usual: dict[str, str] = {}
    spelling = {value: usual.setdefault(folded(value), value) for value in counts["value"]}
    if changed := {value: same for value, same in spelling.items() if value != same}:
        notes.append(
            f"In {text.name!r}, read {listed(changed, 5)} as {listed(changed.values(), 5)}."
        )
    return text.replace(changed) if changed else text


def _is_counter(name: str, values: Numbers) -> bool:
    """Whole numbers, all different, that run on with few gaps or are named as an identifier."""
    head = values[:100]
    if len(values) < 10 or (head != np.round(head)).any() or len(np.unique(head)) < len(head):
        return False
    is_dense = float(values.max()) - float(values.min()) < 1.25 * len(values)
    is_whole = (values == np.round(values)).all()
    return bool(
        (is_dense or _IDENTIFIER.search(name))
        and is_whole
        and len(np.unique(values)) == len(values)
    )


def _names_specimens(text: pl.Series, codes: Integers) -> bool:
    """Many values, each of which repeats and stays within one class."""
    values = text.n_unique()
    is_many = max(10, 3 * (codes.max() + 1)) <= values <= 0.75 * len(text)
    return bool(is_many and pl.DataFrame({"text": text, "class": codes}).n_unique() == values)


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
            f"{label!r} has {classes:,} different values in {_rows(n)}, so it does not look like "
            f"classes. Classes must repeat, and there may be {MOST_CLASSES:,} at most."
        )


def audit(
    table: Data,
    y: Data,
    group: Data = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
) -> Problem:
    """Sort out a table's columns. `y` and `group` name columns, or give a value for each row."""
    notes: list[str] = []
    frame, X = as_frame(table), None
    if frame is None:
        X = as_matrix(table)
        frame = pl.DataFrame(X, schema=[str(j + 1) for j in range(X.shape[1])], orient="row")
    if not frame.height:
        raise InputError("The table has no rows.")
    column, roles = Matcher(frame.columns), []
    if y is None or isinstance(y, str):
        roles.append(label := find_label(frame.columns, y))
        labels, is_labelled = read_labels(frame.get_column(label), notes)
    else:
        label, labels, is_labelled = "class", as_labels(y), np.ones(frame.height, bool)
        if len(labels) != frame.height:
            raise InputError(f"There are {len(labels)} labels for {_rows(frame.height)}.")
    if isinstance(group, str):
        roles += column.columns([group], " to take the groups from")
        groups: Integers | None = group_codes(frame.get_column(roles[-1]))
    else:
        groups = encode_groups(group, frame.height)
    classes, codes = encode(labels)
    _check_classes(classes, len(codes), label)

    offered = [name for name in frame.columns if name not in roles]
    ignored = set(column.columns([ignore] if isinstance(ignore, str) else ignore, " to ignore"))
    wanted = set(offered if features is None else column.columns(features, " to use")) - ignored
    if features is not None and (misused := wanted & set(roles)):
        raise InputError(f"{listed(misused)} holds the classes or groups, so it is not a feature.")
    labelled = frame if is_labelled.all() else frame.filter(is_labelled)
    groups = None if groups is None else factorise(groups[is_labelled])[1]
    names, levels, group = [], {}, roles[-1] if isinstance(group, str) else None
    for name in filter(wanted.__contains__, offered):
        values, why = labelled.get_column(name), None
        if values.dtype.is_temporal() or values.dtype.is_nested():
            if features is not None:
                raise InputError(f"{name!r} holds neither numbers nor text: convert it first.")
            why = "holds neither numbers nor text"
        elif values.null_count() == len(values):
            why = "is empty"
        elif values.dtype.is_numeric() or values.dtype == pl.Boolean:
            if (
                features is None
                and len(wanted) > 1
                and _is_counter(name, values.cast(pl.Float64).to_numpy())
            ):
                why = "looks like a row number"
        elif values.dtype != pl.String or not is_mostly_numbers(values):
            text = as_text(values).replace(MISSING, None)
            count = text.n_unique()
            if features is None and _names_specimens(text, codes):
                why = "names specimens"
                if groups is None:
                    groups, group = group_codes(text), name
                    why += ", whose rows are held out together"
            elif count > MOST_LEVELS or (features is None and count > max(len(text) / 2, 4)):
                why = f"has {count:,} different texts, like an identifier"
            else:
                levels[name] = _one_spelling(text, notes).drop_nulls().unique().sort().to_list()
        if why:
            notes.append(f"Left out {name!r}, which {why}.")
        else:
            names.append(name)
    if not names:
        raise InputError(" ".join([f"There is no column to classify {label!r} by.", *notes]))

    columns = Columns(names, levels, offered)
    X = columns.matrix(frame if X is None else X)
    X = np.ascontiguousarray(X if is_labelled.all() else X[is_labelled])
    if gaps := int(np.isnan(X).any(axis=1).sum()):
        notes.append(f"Kept {_rows(gaps)} with empty cells, which are inferred from the rest.")
    if (units := with_copies(X, groups)) is not groups:
        notes.append("Some rows are copies of others; copies are held out together.")
    return Problem(Sample(X, codes, classes, groups=units), columns, label, group, notes)
