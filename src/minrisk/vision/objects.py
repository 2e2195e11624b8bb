"""From pictures to a table with a row for each object."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Flags, Floats
from minrisk.core.blocks import algebra_of_order, map_blocks
from minrisk.core.errors import InputError, listed, require_choice, require_count, require_positive
from minrisk.core.progress import steps
from minrisk.files.cells import counted
from minrisk.vision.contours import boundary
from minrisk.vision.filters import ROWS, Planes
from minrisk.vision.finding import View, in_reading_order, label_objects
from minrisk.vision.folders import PLACE, labelled_pictures, names_files
from minrisk.vision.measurements import GEOMETRY, geometry, interior, texture, tone

MOST_OBJECTS = 20_000
"""In one picture."""

_PLACE_TYPES = pl.String, pl.Int64, pl.Float64, pl.Float64, pl.Boolean
_IN_MEMORY = threading.Semaphore(4)  # pictures at a time, however many threads there are


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """What was found in one picture.

    Attributes
    ----------
    image : file name or array
    table : Polars frame
        A row for each object: its `image`, its number `object`, its centre `x` and `y`, whether
        the border has `cut` it, and then its measurements.
    outlines : list of (n, 2) arrays
        The points x, y round each.
    bands : int
    skipped : int
        The objects at the border that were left out.
    """

    image: Data
    table: pl.DataFrame
    outlines: list[Floats]
    bands: int
    skipped: int

    def __repr__(self) -> str:
        return f"Objects({counted(len(self.table), 'object')})"


@dataclass(frozen=True)
class Measuring:
    """How objects are found and measured. A rule keeps this, and treats new pictures alike.

    Parameters
    ----------
    whole : bool
        Take each picture as one object, with no size or shape.
    min_area : int, optional
        The pixels of the smallest object or hole; by default 1/2000 of the picture.
    contrast : float, optional
        The least difference from the background, where white is 1. By default it follows from the
        background's noise.
    separate : bool
        Part objects that touch, at the neck between them.
    border : "partial", "skip" or "keep"
        An object that touches the border has no size and shape, no row, or is like any other.
    grey : bool
        Take the mean of the bands, so that colour and grey pictures can be mixed.
    bands : int, optional
        The number that a picture must have.

    Examples
    --------
    >>> picture = np.full((60, 80), 0.2)
    >>> picture[10:30, 20:60] = 0.8
    >>> Measuring().find(picture).table.select("x", "y", pl.col("brightness").round(2)).rows()
    [(39.5, 19.5, 0.8)]
    """

    whole: bool = False
    min_area: int | None = None
    contrast: float | None = None
    separate: bool = False
    border: Literal["partial", "skip", "keep"] = "partial"
    grey: bool = False
    bands: int | None = None

    def __post_init__(self) -> None:
        require_choice("border", self.border, ["partial", "skip", "keep"])
        if self.min_area is not None:
            require_count("min_area", self.min_area)
        if self.contrast is not None:
            require_positive("contrast", self.contrast)

    def find(self, image: Data) -> Objects:
        """Find and measure the objects in one file, or in an array of (height, width[, bands])."""
        name, view = str(image) if names_files(image) else None, View.of(image)
        if self.grey:
            view = replace(view, planes=view.planes.mean(axis=0, keepdims=True))
        self._require_bands(name, bands := len(view.planes))
        labels, light = (
            (view.valid.astype(np.int32), None)
            if self.whole
            else label_objects(view, self.min_area, self.contrast, self.separate)
        )
        if len(boxes := in_reading_order(labels)) > MOST_OBJECTS:
            raise InputError(
                f"{name or 'The picture'} has {len(boxes):,} objects, past the limit of "
                f"{MOST_OBJECTS:,}. Give a larger least area."
            )
        kept = [item for item in boxes if self.border != "skip" or not self._is_cut(item[1], view)]

        def measured(which: slice) -> tuple[tuple[Any, ...], Floats]:
            label, box = kept[which.start]
            mask, corner = labels[box] == label, np.array([box[1].start, box[0].start])
            planes = view.planes[:, *box] / (1 if light is None else light[box])
            ring, centre = boundary(mask), corner + np.argwhere(mask).mean(axis=0)[::-1]
            is_cut = self._is_cut(box, view)
            is_entire = not self.whole and (not is_cut or self.border == "keep")
            sizes = geometry(mask, ring) if is_entire else [None] * len(self._geometry)
            place = name, which.start + 1, *centre.round(1), is_cut
            return (*place, *_surface(planes, mask).values(), *sizes), ring + corner

        with algebra_of_order(ROWS):
            results = list(map_blocks(measured, len(kept), 1))
        rows, outlines = [row for row, _ in results], [ring for _, ring in results]
        names = [*_surface(view.planes[:, :1, :1], np.ones((1, 1), bool)), *self._geometry]
        schema = dict(zip(PLACE, _PLACE_TYPES, strict=True)) | dict.fromkeys(names, pl.Float64)
        table = pl.DataFrame(rows, schema, orient="row")
        table = table.with_columns(pl.col(names).round_sig_figs(6))
        return Objects(image, table, outlines, bands, len(boxes) - len(rows))

    @property
    def _geometry(self) -> tuple[str, ...]:
        return () if self.whole else GEOMETRY

    def _is_cut(self, box: tuple[slice, slice], view: View) -> bool:
        sides = zip(box, view.valid.shape, strict=True)
        return not self.whole and any(side.start == 0 or side.stop == n for side, n in sides)

    def _require_bands(self, name: str | None, bands: int) -> None:
        if self.bands not in (None, bands):
            raise InputError(
                f"{name or 'The picture'} has {counted(bands, 'band')}, where the other pictures "
                f"have {self.bands}. Take all pictures alike, or measure and fit with --grey."
            )

    def find_all(self, images: Data, notes: list[str] | None = None) -> "Collection":
        """Measure files and folders. Remarks go to `notes`."""
        if not names_files(images):
            return Collection([found := self.find(images)], [None], self._knowing(found))
        paths = list(classes := labelled_pictures(images))
        # The first picture says how many bands there are.
        measuring = self._knowing(first := self.find(paths[0]))

        def find(block: slice) -> Objects:
            with _IN_MEMORY:
                return measuring.find(paths[block.start + 1])

        rest = zip(steps("pictures", paths[1:]), map_blocks(find, len(paths) - 1, 1), strict=True)
        with algebra_of_order(ROWS):  # this thread holds the limit until every other has finished
            pictures = [first, *(found for _, found in rest)]
        result = Collection(pictures, [*classes.values()], measuring)
        if notes is not None:
            notes += result.notes
        return result

    def _knowing(self, found: Objects) -> Self:
        return replace(self, bands=found.bands)


def _surface(planes: Planes, mask: Flags) -> dict[str, float]:
    inner = interior(mask)
    return tone(planes, inner) | texture(planes.mean(axis=0), inner)


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """The objects of several pictures, each picture's class, and how they were measured."""

    pictures: list[Objects]
    classes: list[str | None]
    measuring: Measuring

    @property
    def table(self) -> pl.DataFrame:
        """All their rows, with a `class` if any picture has one."""
        table = pl.concat(found.table for found in self.pictures)
        names = pl.Series("class", self.classes, pl.String)
        owners = np.repeat(np.arange(len(names)), [len(found.table) for found in self.pictures])
        return table.with_columns(names.gather(owners)) if names.count() else table

    @property
    def summary(self) -> str:
        objects = counted(sum(len(found.table) for found in self.pictures), "object")
        return f"Measured {objects} in {counted(len(self.pictures), 'picture')}."

    @property
    def notes(self) -> list[str]:
        notes = []
        empty = [Path(p.image) for p in self.pictures if not (len(p.table) or p.skipped)]
        if empty:
            notes.append(f"Found no object in {listed(empty, 5)}.")
        if skipped := sum(found.skipped for found in self.pictures):
            notes.append(f"Left out {counted(skipped, 'object')} at the border.")
        cut = sum(int(found.table["cut"].sum()) for found in self.pictures)
        if cut and self.measuring.border == "partial":
            notes.append(f"Left size and shape empty for {counted(cut, 'object')} at the border.")
        return notes


def measure(images: Data, **options: Any) -> pl.DataFrame:
    """A row for each object in a picture, a folder or a list of them.

    Parameters
    ----------
    images : file, folder, a list of those, or a (height, width[, bands]) array
        The names of sub-folders go in the column `class`.
    **options
        Those of `Measuring`.

    Examples
    --------
    >>> picture = np.zeros((60, 80), np.uint8)
    >>> picture[10:30, 10:50], picture[40:50, 60:70] = 255, 102
    >>> measure(picture).select("object", pl.col("elongation").round(1)).rows()
    [(1, 2.0), (2, 1.0)]
    """
    return Measuring(**options).find_all(images).table
