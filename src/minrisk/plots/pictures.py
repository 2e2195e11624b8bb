"""Pictures with their objects marked."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from minrisk.files.output import replacing
from minrisk.plots.canvas import SIZE, axes, key, shown, write
from minrisk.plots.style import ORANGE, color
from minrisk.vision.finding import View

if TYPE_CHECKING:
    from minrisk.vision.objects import Collection, Objects
    from minrisk.workflow.study import Study

TAG = {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.85, "linewidth": 0}
"""The box behind text on a picture."""
_MOST_NAMED, _MOST_NUMBERED = 30, 200
_UNDECIDED = "#ffffff"
_SHOWN = 6  # pictures in a figure of the report


def _backdrop(ax: Axes, view: View, side: int) -> None:
    """The picture, with its first three bands for colours, stretched if it is dim or too bright."""
    height, width = view.valid.shape
    step = -(-max(height, width) // side)
    bands = [0, 1, 2] if len(view.planes) > 2 else [0, 0, 0]
    shades = view.planes[:, ::step, ::step][bands].transpose(1, 2, 0)
    if not 0.3 < (top := shades.max()) <= 1:
        shades = shades / (top or 1)
    shades = np.dstack([shades.clip(0, 1), view.valid[::step, ::step]])
    ax.imshow((255 * shades).astype(np.uint8), extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    ax.set(xticks=[], yticks=[], frame_on=False, autoscale_on=False)


def _verdict(row: dict[str, Any]) -> str:
    """The class, the status if it is not ok, and the action if that says more."""
    name = row["predicted"] if row.get("status", "ok") == "ok" else row["status"]
    action = row.get("action")
    return shown(name) + ("" if action in (None, name) else f": {shown(action)}")


def _mark(ax: Axes, found: "Objects", classes: list[str]) -> dict[str, str]:
    """Outline and name each object, and return the colours that were used."""
    rows, colours, used = found.table.to_dicts(), [], {}
    for row in rows:
        colour, text = ORANGE, str(row["object"])
        if "predicted" in row:
            is_ok = row.get("status", "ok") == "ok"
            colour = color(classes.index(row["predicted"])) if is_ok else _UNDECIDED
            used[row["predicted"] if is_ok else "not decided"] = colour
            text += f" {_verdict(row)}" * (len(rows) <= _MOST_NAMED)
        colours.append(colour)
        if len(rows) <= _MOST_NUMBERED:
            size = SIZE - (1 if len(rows) <= _MOST_NAMED else 3)
            write(ax, row["x"], row["y"], text, bbox=TAG, fontsize=size, in_layout=False)
    halo: Any = [patheffects.withStroke(linewidth=2.8, foreground="black")]
    rings = PolyCollection(found.outlines, facecolors="none", edgecolors=colours, linewidths=1.6)
    ax.add_collection(rings).set_path_effects(halo)
    return used


def objects(found: "Objects", *, ax: Axes | None = None) -> Axes:
    """A picture with each object outlined and numbered, and named if a rule has decided it."""
    view = View.of(found.image)
    height, width = view.valid.shape
    ax = axes(ax, size=(8, float(np.clip(7.7 * height / width, 1, 8)) + 0.9))
    _backdrop(ax, view, 1400)
    classes = [name[2:-1] for name in found.table.columns if name.startswith("p(")]
    if used := dict(sorted(_mark(ax, found, classes).items())):
        key(ax, [Patch(facecolor=c, edgecolor="black", linewidth=0.5) for c in used.values()], used)
    return ax


def save_objects(found: "Objects", path: str | os.PathLike[str]) -> None:
    figure: Any = objects(found).figure
    with replacing(path) as file:
        figure.savefig(file, format="png", pil_kwargs={"compress_level": 1})


def _sheet(pictures: "list[tuple[Objects, str]]", classes: list[str]) -> Figure:
    figure, lines, tallest = Figure(dpi=100, layout="constrained"), -(-len(pictures) // 3), 0.2
    for place, (found, title) in enumerate(pictures, 1):
        ax = figure.add_subplot(lines, 3, place)
        _backdrop(ax, view := View.of(found.image), 400)
        tallest = max(tallest, view.valid.shape[0] / view.valid.shape[1])
        _mark(ax, found, classes)
        write(ax, 0.5, 1, shown(title, 44), dy=8, xycoords="axes fraction")
    figure.set_size_inches(9, lines * (2.9 * min(tallest, 1) + 0.35))
    return figure


def report_pictures(found: "Collection", study: "Study") -> list[tuple[str, Figure, str]]:
    """For the report: what was taken for objects, and the pictures with held-out mistakes."""
    scores, classes = study.held_out, study.rule.classes_.tolist()
    by_class: dict[str | None, list[Objects]] = {}
    for picture, name in zip(found.pictures, found.classes, strict=True):
        by_class.setdefault(name, []).append(picture)
    each = max(1, _SHOWN // len(classes))
    firsts = [(p, str(p.image)) for name in classes for p in by_class.get(name, [])[:each]]
    check = "The first pictures of each class. Each outline should hold one object, and no more."
    figures = [("Objects found", _sheet(firsts[: 2 * _SHOWN], classes), check)]

    rows = scores.rows if study.problem.rows is None else study.problem.rows[scores.rows]
    judged = found.table[rows].with_columns(predicted=pl.Series(scores.predicted.tolist()))
    wrong = judged.filter(scores.is_wrong).partition_by("image")
    by_name = {str(picture.image): picture for picture in found.pictures}
    mistaken = []
    for table in wrong[:_SHOWN]:
        picture = by_name[table["image"][0]]
        outlines = [picture.outlines[number - 1] for number in table["object"]]
        mistaken.append((replace(picture, table=table, outlines=outlines), str(picture.image)))
    if mistaken:
        caption = (
            f"Objects that got the wrong class when held out, in {len(mistaken)} of the "
            f"{len(wrong):,} pictures that have any. Look for a bad outline or a misfiled picture."
        )
        figures.append(("Mistakes", _sheet(mistaken, classes), caption))
    return figures
