"""Rows as points: which to draw, within what limits, and how their classes are named."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from minrisk.core.arrays import Data, Floats, Integers, Labels, Numbers, as_floats
from minrisk.core.errors import InputError
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import as_matrix
from minrisk.core.labels import encode
from minrisk.plots.canvas import Style, inches, shown, write
from minrisk.plots.style import MUTED, color, marker

MOST_NAMED = 40
_MOST_POINTS = 1500
_AREAS = {"o": 1.0, "^": 1.2, "s": 0.88, "D": 0.85, "v": 1.2, "P": 1.15, "X": 1.15}


def labelled(rows: int, y: Data, classes: Labels | None = None) -> tuple[Labels, Integers]:
    """The classes and each row's place among them. Without labels the rows are one class."""
    classes, codes = encode(np.zeros(rows, np.int64) if y is None else y, classes)
    if len(codes) != rows:
        raise InputError(f"There are {len(codes):,} labels for {rows:,} rows: give one for each.")
    return classes, codes


def one_column(values: Data) -> Floats:
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "fiub" or matrix.shape[1:] not in ((), (1,)) or not matrix.ndim:
        raise InputError("Give one column of numbers.")
    return as_floats(matrix).ravel()


def as_rows(X: Data) -> Numbers:
    """Rows (n, d), where one column may be given flat."""
    return one_column(X)[:, None] if np.ndim(X) == 1 else as_matrix(X)


def column_names(X: Data, count: int) -> list[str]:
    unnamed = ["x"] if count == 1 else [f"x{j + 1}" for j in range(count)]
    return [str(name) for name in getattr(X, "columns", unnamed)]


def span(values: Floats, margin: float = 0.05) -> tuple[float, float]:
    """Limits that hold the values, but for a few so far out that they would squeeze the rest."""
    values = values[np.isfinite(values)]
    if not len(values):
        raise InputError("There are no finite values to draw.")
    low, high = np.quantile(values[:: 1 + len(values) // 100_000], [0.02, 0.98], method="nearest")
    if high > low:
        values = values[np.abs(values - (low + high) / 2) <= 2.5 * (high - low)]
    low, high = values.min(), values.max()
    room = margin * (high - low) if high > low else max(0.5, 1e-6 * abs(low))
    return float(low - room), float(high + room)


def extent(points: Floats, *musts: Floats) -> list[tuple[float, float]]:
    """The limits of a plane that holds the points (n, 2), and without fail the `musts`."""
    ends = [np.transpose([span(column, 0) for column in points.T])] if len(points) else []
    return [span(np.array([c.min(), c.max()]), 0.07) for c in np.vstack([*ends, *musts]).T]


def checked_limits(limits: Data, *shape: int) -> Floats:
    box = np.array(limits, np.float64)
    if box.shape != shape or not (np.isfinite(box).all() and (np.diff(box) > 0).all()):
        raise InputError("limits must be (low, high)" + " for each column" * (len(shape) > 1) + ".")
    return box


def some_rows(X: Numbers, codes: Integers) -> Integers:
    """Few enough rows to draw, with rare classes among them, and none that is empty."""
    rows = stratified_subset(codes, _MOST_POINTS, 0)
    return rows[~np.isnan(X[rows]).all(axis=1)]


def scatter(ax: Axes, points: Floats, codes: Integers) -> dict[int, Artist]:
    """Draw points (n, 2), and return the artist of each class. Rare classes lie on top."""
    size, counts = np.clip(15 / max(1, len(points)) ** 0.2, 3, 6.5), np.bincount(codes)
    how: Style = {"linestyle": "", "markeredgewidth": 0, "alpha": 0.9 if len(points) < 200 else 0.7}
    artists: dict[int, Artist] = {}
    for k in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        how |= {"marker": marker(k), "color": color(k), "markersize": size * _AREAS[marker(k)]}
        (artists[k],) = ax.plot(*points[codes == k].T, **how)
    return dict(sorted(artists.items()))


def name_at_medians(ax: Axes, points: Floats, codes: Integers, classes: Labels) -> None:
    """Write each name at its class's median, or with a pointer at the nearest free place."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    inch = (high - low) * ax.figure.dpi / ax.bbox.size
    turns = np.arange(300)  # a sunflower's spiral covers the plane evenly, from its centre outward
    moves = 0.05 * np.sqrt(turns)[:, None] * np.c_[np.cos(2.4 * turns), np.sin(2.4 * turns)]
    centres, halves, pointers = np.empty((0, 2)), np.empty((0, 2)), []
    counts = np.bincount(codes)
    for k in np.argsort(-counts, kind="stable")[: min(MOST_NAMED, np.count_nonzero(counts))]:
        name, median = shown(classes[k], 14), np.median(points[codes == k], axis=0)
        half, tried = np.array([0.45 * inches([name]) + 0.045, 0.08]) * inch, median + moves * inch
        is_clear = (np.abs(tried[:, None] - centres) > half + halves).any(axis=2).all(axis=1)
        place = tried[(is_clear & ((low + half < tried) & (tried < high - half)).all(1)).argmax()]
        centres, halves = np.vstack([centres, place]), np.vstack([halves, half])
        pointers += [median, place, [np.nan] * 2]
        box = {"boxstyle": "square,pad=0.15", "fc": "white", "ec": color(k)}
        write(ax, place[0], place[1], name, bbox=box, fontsize=7.5, in_layout=False)
    ax.plot(*np.array(pointers).T, color=MUTED, linewidth=0.6)


def not_drawn(ax: Axes, points: Floats, rows: int) -> str:
    """Words for the rows that were sampled away, or that lie beyond the limits."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    inside = int(((low <= points) & (points <= high)).all(axis=1).sum())
    parts = [f"{len(points):,} of {rows:,} rows"] * (len(points) < rows)
    return "; ".join(parts + [f"{len(points) - inside:,} off the scale"] * (inside < len(points)))
