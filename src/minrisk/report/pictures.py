"""The figures of a page."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl
from matplotlib.figure import Figure

from minrisk import plots
from minrisk.core.arrays import Integers, Labels, Numbers
from minrisk.plots.style import FEW
from minrisk.workflow.audit import Problem

_SIZE = 4.4, 3.4  # inches: two fit a sheet of paper, and one is legible on a phone


class Picture(NamedTuple):
    title: str
    figure: Figure
    caption: str


def drawn(
    title: str,
    caption: str,
    plot: Callable[..., Any],
    *data: Any,
    size: tuple[float, float] = _SIZE,
    **how: Any,
) -> Picture:
    figure = Figure(size, layout="tight")
    plot(*data, **how, ax=figure.add_subplot())
    return Picture(title, figure, caption)


def plane(
    title: str, caption: str, X: Numbers, names: Sequence[str], y: Labels, count: int, **how: Any
) -> Picture:
    """Rows of `count` classes in two dimensions."""
    rows = pl.DataFrame(X, list(names), orient="row") if len(set(names)) == len(names) <= 2 else X
    size = (_SIZE[0], _SIZE[1] + 0.4) if count <= FEW else (_SIZE[0], 5.6)
    return drawn(title, caption, plots.projection, rows, y, size=size, **how)


def classes(problem: Problem, places: Sequence[int], mark: Integers | None = None) -> list[Picture]:
    """The rows in some columns of the matrix, the best first: in a plane, and in the best column.

    `mark` has the rows to ring.
    """
    sample, coded = problem.sample, problem.columns.coded
    y, count, pictures = sample.classes[sample.codes], len(sample.classes), []
    if len(places) > 1:
        X = sample.X if len(places) == len(coded) else sample.X[:, places]
        names = coded if len(places) == len(coded) else [coded[j] for j in places]
        caption = "Each mark is a row."
        if len(places) > 2:
            caption += (
                " The columns are flattened to two directions, so classes that overlap here may"
                " still be apart in others."
            )
        caption += " Rings mark the rows that were misclassified." * (mark is not None)
        pictures.append(plane("All columns together", caption, X, names, y, count, mark=mark))
    text = {place for each in problem.columns.text_places for place in each}
    best = next((place for place in places if place not in text), places[0])
    height = _SIZE[1] + 0.4 if count <= FEW else 5.6
    pictures.append(
        drawn(
            "The best single measurement",
            f"The values of {coded[best]} in each class. Where they overlap, it cannot decide.",
            plots.class_histograms,
            sample.X[:, best],
            y,
            name=coded[best],
            size=(_SIZE[0], height),
        )
    )
    return pictures
