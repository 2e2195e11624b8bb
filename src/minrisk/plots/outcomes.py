"""The table of truth by action."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from minrisk.core.arrays import Flags, Floats, Integers
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.scores import HeldOut
from minrisk.plots.assessments import assessed
from minrisk.plots.canvas import PLAIN, SIZE, Style, axes, inches, remark, shown, width
from minrisk.plots.style import BLUE, FEW, INK, MUTED, RED
from minrisk.workflow.outcomes import RIGHT, Outcomes

_MOST_CLASSES = 40
_MOST_NUMBERS = 90


def confusion(assessment: Assessment | HeldOut, *, ax: Axes | None = None) -> Axes:
    """Rows by true class and by action, each cell shaded by its share of the class.

    The cheapest action for a class is blue, the others are red and rejections are grey. Of more
    than 40 classes, those most often confused are shown. A large table numbers its largest cells.
    """
    outcomes = Outcomes.of(assessed(assessment))
    truths, counts, kinds = outcomes.truths, outcomes.counts, outcomes.kinds
    shares: Any = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rows, columns = _most_confused(outcomes)
    counts, kinds, shares = (table[np.ix_(rows, columns)] for table in (counts, kinds, shares))
    down, across = [shown(truths[k]) for k in rows], [shown(outcomes.heads[a]) for a in columns]

    cell = float(np.clip(5.6 / len(columns), 0.16, 0.85))
    height = min(cell, 0.55) * len(rows) + 0.8 + 0.7 * inches(across) * (inches(across) > cell)
    size = max(3, cell * len(columns) + inches(down) + 0.7), height
    ax = axes(ax, "Predicted class" if outcomes.are_answers else "Action", "True class", size=size)
    # The root keeps a few errors visible beside many right answers.
    depth = np.where(counts > 0, 0.1 + 0.9 * np.sqrt(shares), 0)[..., None]
    tints = 0.975 + depth * (np.array([to_rgb(c) for c in (BLUE, RED, MUTED)])[kinds] - 0.975)
    ax.imshow(tints, aspect="auto", interpolation="none")
    ax.hlines(np.arange(len(rows) - 1) + 0.5, -0.5, len(columns) - 0.5, "white", linewidth=1.2)
    ax.vlines(np.arange(len(columns) - 1) + 0.5, -0.5, len(rows) - 0.5, "white", linewidth=1.2)

    room = max(width(ax) / len(columns), 0.01)
    caveat = _number(ax, counts, shares, depth[..., 0] > 0.72, room)
    slant: Style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    names: Style = {"color": INK} | PLAIN
    ax.set_xticks(
        range(len(across)), across, **names, **slant if inches(across) > room * 1.1 else {}
    )
    ax.set_yticks(range(len(down)), down, **names)
    ax.tick_params(bottom=False, left=False, pad=1)
    ax.spines[:].set_visible(False)
    remark(
        ax,
        f"the {len(rows)} most confused of {len(truths):,} classes" * (len(rows) < len(truths)),
        caveat,
    )
    return ax


def _number(ax: Axes, counts: Integers, shares: Floats, is_dark: Flags, room: float) -> str:
    """Write in the cells, each `room` inches wide, and return what a reader should know of it."""
    is_small, unit = max(counts.shape) <= FEW, ""
    if inches([f"{counts.max():,}"]) > 1.3 * room and counts.max() > 100:
        counts, unit = (100 * shares).round().astype(np.int64), "%"
    points = min(SIZE + is_small, 0.8 * SIZE * room / inches([f"{counts.max():,}"]))
    least = 1 if counts.size <= _MOST_NUMBERS else np.sort(counts, None)[-_MOST_NUMBERS - 1] + 1
    how: Style = {"ha": "center", "va": "center_baseline", "in_layout": False}
    for i, j in np.argwhere((counts >= least) | is_small):
        ink = "white" if is_dark[i, j] else INK if counts[i, j] else MUTED
        ax.text(j, i, f"{counts[i, j]:,}", color=ink, fontsize=points, **how)
    is_partial = not is_small and ((shares > 0) & (counts < least)).any()
    notes = ["% of each class"] * bool(unit)
    return "; ".join(notes + [f"under {least:,}{unit} is only shaded"] * bool(is_partial))


def _most_confused(outcomes: Outcomes) -> tuple[Integers, Integers]:
    """The rows and the columns to show."""
    wrong, actions = outcomes.counts * (outcomes.kinds != RIGHT), len(outcomes.actions)
    by_row, by_column = wrong.sum(axis=1), wrong.sum(axis=0)[:actions]
    if len(wrong) == actions:
        by_row = by_column = by_row + by_column
    rows, columns = (
        np.sort(np.argsort(-errors, kind="stable")[:_MOST_CLASSES])
        for errors in (by_row, by_column)
    )
    return rows, np.append(columns, np.arange(actions, wrong.shape[1]))
