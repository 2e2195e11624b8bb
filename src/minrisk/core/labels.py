"""Class labels and group names as the numbers 0 to K - 1."""

import numpy as np
from sklearn.utils import column_or_1d

from minrisk.core.arrays import Data, Floats, Integers, Labels, as_floats
from minrisk.core.errors import InputError, listed


def as_labels(y: Data) -> Labels:
    """One label a row, as an array."""
    if hasattr(y, "to_numpy"):
        y = y.to_numpy()
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c":
        return y
    return np.asarray(column_or_1d(y, warn=True))


def factorise(values: Labels, what: str = "label") -> tuple[Labels, Integers]:
    """The distinct values in order, and each row's place among them, without sorting the rows."""
    kind = values.dtype.kind
    if kind in "iub" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= len(values) and high < 2**63:
            offsets = np.ascontiguousarray(values, np.int64)
            offsets = offsets - low if low else offsets
            present = np.bincount(offsets) > 0
            codes = offsets if present.all() else (np.cumsum(present) - 1)[offsets]
            return (np.flatnonzero(present) + low).astype(values.dtype), codes
    if kind == "O":
        return _factorise_objects(values, what)
    if kind == "f" and not np.isfinite(values).all():
        row = np.isfinite(values).argmin()
        raise InputError(f"Input y contains NaN or infinity: row {row + 1} has no {what}.")
    distinct = np.unique(values[:: max(1, len(values) // 2000)])
    codes = np.searchsorted(distinct, values)
    others = distinct.take(codes, mode="clip") != values
    if others.any():
        distinct = np.union1d(distinct, values[others])
        codes = np.searchsorted(distinct, values)
    return distinct, codes


def _factorise_objects(values: Labels, what: str) -> tuple[Labels, Integers]:
    items = values.tolist()
    distinct = set(items)
    for value in distinct:
        if value is None or str(value == value) != "True":  # None, NaN, or pandas' NA
            row = next(i for i, item in enumerate(items) if item is value)
            raise InputError(f"Row {row + 1} has no {what}. Give it one or leave it out.")
    try:
        places = {value: place for place, value in enumerate(sorted(distinct))}
    except TypeError:
        raise InputError(f"The {what}s mix text and numbers: {listed(distinct, 6)}.") from None
    codes = np.fromiter(map(places.__getitem__, items), np.int64, len(items))
    return np.array(list(places), dtype=object), codes


def encode(y: Data, classes: Labels | None = None) -> tuple[Labels, Integers]:
    """The classes and each row's number among them; `classes` fixes them in advance."""
    found, codes = factorise(as_labels(y))
    if found.dtype.kind == "f" and (found != np.round(found)).any():
        raise InputError("Unknown label type: continuous. Classes are text or whole numbers.")
    if classes is None:
        return found, codes
    return classes, places_of(found, classes)[codes]


def places_of(labels: Labels, classes: Labels) -> Integers:
    """Where each of a few labels stands among the classes."""
    places = {label: place for place, label in enumerate(classes.tolist())}
    if strangers := [label for label in labels.tolist() if label not in places]:
        raise InputError(f"Not a class: {listed(strangers)}. The classes are {listed(classes)}.")
    return np.array([places[label] for label in labels.tolist()], np.int64)


def stratified_chances(counts: Integers, size: int) -> Floats:
    """Chances by class that draw about `size` rows: each its share, but a rare one up to 200."""
    least = min(200, size / len(counts))
    return as_floats(np.maximum(size / counts.sum(), least / np.maximum(counts, 1)))


def encode_groups(groups: Data, rows: int) -> Integers | None:
    """Each row's group as a number."""
    if groups is None:
        return None
    codes = factorise(as_labels(groups), "group")[1]
    if len(codes) != rows:
        raise InputError(f"There are {len(codes)} groups for {rows} rows: give one for each row.")
    return codes
