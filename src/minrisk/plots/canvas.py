"""Axes, keys and text in the common style."""

import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from minrisk.core.arrays import Floats
from minrisk.plots.style import GRID, INK, MUTED, RULE

Style: TypeAlias = dict[str, Any]

SIZE = 9
PLAIN: Style = {"parse_math": False, "usetex": False}
"""For any text that may be a user's, so that `$x$` is not taken for mathematics."""
DASHED: Style = {"color": MUTED, "linewidth": 0.9, "linestyle": (0, (4, 3))}
_LETTER = 0.56 * SIZE / 72  # inches


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows figures that pyplot does not know only if they have this."""
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def axes(
    ax: Axes | None,
    x: str = "",
    y: str = "",
    *,
    size: tuple[float, float] = (5.2, 3.6),
    grid: Literal["both", "x", "y"] | None = None,
) -> Axes:
    """The axes to draw on, styled and labelled. A new figure has the `size` in inches."""
    if ax is None:
        ax = _Figure(size, dpi=120, layout="tight").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(RULE)
    ax.tick_params(color=RULE, labelcolor=MUTED, labelsize=SIZE - 0.5, length=3)
    for axis, label in (ax.xaxis, x), (ax.yaxis, y):
        axis.set_label_text(shown(label, 60), color=INK, fontsize=SIZE, **PLAIN)
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    if grid:
        ax.grid(axis=grid, color=GRID, linewidth=0.7)
        ax.set_axisbelow(True)
    return ax


def shown(name: object, most: int = 24) -> str:
    """A name on one line. A long one loses its middle, since names often differ at the end."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", str(name))
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[: most - 1 - half]}…{text[-half:]}"


def inches(texts: Iterable[str]) -> float:
    """About how wide the longest text is."""
    return _LETTER * max(map(len, texts), default=0)


def width(ax: Axes) -> float:
    """Of the axes before layout, in inches."""
    return ax.bbox.width / ax.figure.dpi


def percent(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 9):g}%")


def whole(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter("{x:,.0f}")


def key(ax: Axes, handles: Sequence[Artist], names: Iterable[object]) -> None:
    """A legend in rows under the axes, where it hides no data and leaves room for a title."""
    labels = [shown(name, 32) for name in names]
    room = width(ax) + 0.5
    is_one_row = inches(["".join(labels)]) + 0.4 * len(labels) < room
    rows = 1 if is_one_row else math.ceil(len(labels) / max(1, room // (inches(labels) + 0.4)))
    columns = math.ceil(len(labels) / max(1, rows))
    # Matplotlib fills a legend by columns, and people read it by rows.
    order = sorted(range(len(labels)), key=lambda place: place % columns)
    below = ScaledTranslation(0, -0.42, ax.figure.dpi_scale_trans)
    legend = ax.legend(
        [handles[place] for place in order],
        [labels[place] for place in order],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + below,
        ncols=columns,
        frameon=False,
        fontsize=SIZE - 0.5,
        labelcolor=INK,
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1.3,
        borderpad=0,
    )
    for text in legend.get_texts():
        text.set(**PLAIN)
    for line in legend.get_lines():
        line.set(markersize=max(5.5, line.get_markersize()), alpha=1)


def write(
    ax: Axes, x: float, y: float, text: str, dx: float = 0, dy: float = 0, **how: Any
) -> None:
    """Text at a place, moved by so many points."""
    usual: Style = {"color": INK, "fontsize": SIZE - 0.5, "ha": "center", "va": "center"}
    ax.annotate(text, (x, y), (dx, dy), textcoords="offset points", **usual | PLAIN | how)


def remark(ax: Axes, *parts: str) -> None:
    """Small print above the right corner, such as what is not drawn."""
    if text := "; ".join(filter(None, parts)):
        how: Style = {"ha": "right", "va": "bottom", "color": MUTED, "fontsize": SIZE - 1.5}
        write(ax, 1, 1, text, dy=2, xycoords="axes fraction", **how)


def thinned(x: Floats, y: Floats, steps: int = 300) -> tuple[Floats, Floats]:
    """The points of a curve that the eye can tell apart: where it crosses a fine grid."""
    points = np.array([x, y])
    cells = np.floor(points * steps / np.maximum(np.ptp(points, axis=1, keepdims=True), 1e-300))
    moves = np.diff(cells).any(axis=0)
    is_kept = np.append(True, moves) | np.append(moves, True)
    return x[is_kept], y[is_kept]
