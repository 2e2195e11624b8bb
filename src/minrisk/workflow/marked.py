"""From regions on an image to a table of pixels, with their classes and groups."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.arrays import Integers, Labels
from minrisk.core.errors import InputError, listed
from minrisk.core.labels import encode
from minrisk.files.images import ImageFile
from minrisk.files.legends import MOST_CLASSES
from minrisk.files.regions import read_regions
from minrisk.vision.marks import MOST_TO_LEARN, MOST_TO_TEST, Marks, collect, quarters
from minrisk.vision.pixels import Pixels
from minrisk.workflow.audit import group_codes
from minrisk.workflow.columns import as_frame
from minrisk.workflow.label import choose_label, read_labels
from minrisk.workflow.names import Matcher


@dataclass(frozen=True, eq=False)
class Marked:
    """`table` has the features, `class` and `region` of the `marks`; `values` is {class: mark}."""

    table: pl.DataFrame
    marks: Marks
    values: dict[Any, Any]

    def shown(self, classes: Labels) -> Integers:
        """For each pixel of the image's preview, the place of its class among these, or -1."""
        places = {label: k for k, label in enumerate(classes.tolist())}
        by_region = np.full(len(self.marks.sizes) + 1, -1)
        by_region[self.marks.region + 1] = self.table["class"].replace_strict(places).to_numpy()
        return by_region[self.marks.shown]

    def codes(self, classes: Labels) -> list[int]:
        """Each class's value in a map: the number that marked it, if a byte holds them all."""
        values = [self.values[label] for label in classes.tolist()]
        are_bytes = all(value in range(1, MOST_CLASSES + 1) for value in values)
        return list(map(int, values)) if are_bytes else list(range(1, len(values) + 1))


def marked_pixels(
    image: ImageFile,
    source: Any,
    pixels: Pixels,
    label: str | None,
    group: str | None,
    names: Mapping[Any, str] | None,
    notes: list[str],
    *,
    seed: int = 0,
    own: Mapping[int, str] | None = None,
) -> Marked:
    """`own` are a fitted rule's names for the values of its maps, for use if none are given."""
    gain, frame = pixels.gain(image, notes), as_frame(source)
    regions = read_regions(source if frame is None else frame, image, notes)
    if not regions.table.height:
        raise InputError("No region is marked, or none has a class.")
    column = regions.table[choose_label(regions.table, label, notes)]
    labels, is_labelled = read_labels(column, notes)
    values, places = encode(labels)
    if len(values) > MOST_CLASSES:
        raise InputError(f"There are {len(values):,} classes; a map holds {MOST_CLASSES} at most.")
    named = _named(values.tolist(), names, own or {})
    classes, merged = encode(np.array(named))
    codes = np.full(len(column), -1)
    codes[is_labelled] = merged[places]
    marks = collect(image, regions, codes, MOST_TO_TEST if own else MOST_TO_LEARN, seed, notes)
    if not len(marks.region):
        raise InputError(
            f"No marked pixel lies on the data of {image.path}. Check that the regions were drawn "
            "for this image, and in its coordinates."
        )
    if len(absent := np.flatnonzero((marks.sizes == 0) & is_labelled)):
        notes.append(f"Left out regions with no pixel of their own here: {listed(absent + 1, 10)}.")
    groups = marks.groups
    if group is not None:
        found = Matcher(regions.table.columns).columns([group], " to take the groups from")
        groups = group_codes(regions.table[found[0]])
    codes, groups = codes[marks.region], groups[marks.region]
    if own is None:
        groups = _with_lone_regions_cut(groups, codes, marks, classes, notes)
    table = pixels.table(marks.planes, gain)
    table = table.with_columns(pl.Series("class", classes)[codes], region=groups)
    return Marked(table, marks, dict(zip(named, values.tolist(), strict=True)))


def _named(values: list[Any], names: Mapping[Any, str] | None, own: Mapping[int, str]) -> list[Any]:
    if not names and own:
        return [str(v) if str(v) in own.values() else own.get(v, str(v)) for v in values]
    if not names:
        return values
    given = {str(value): str(name) for value, name in names.items()}
    if nameless := [value for value in values if str(value) not in given]:
        raise InputError(f"The regions marked {listed(nameless)} have no name. Name every class.")
    return [given[str(value)] for value in values]


def _with_lone_regions_cut(
    groups: Integers, codes: Integers, marks: Marks, classes: Labels, notes: list[str]
) -> Integers:
    """With its only region held out, a class would have no pixel to be learnt from."""
    lone = [k for k in np.unique(codes) if not np.ptp(groups[codes == k])]
    groups = groups.copy()
    for k in lone:
        groups[codes == k] = groups.max() + 1 + quarters(marks.x[codes == k], marks.y[codes == k])
    if lone:
        notes.append(
            f"There is only one region of {listed(classes[lone])}, so its quarters are held out in "
            "turn. That flatters the error: mark two or more separate regions of each class."
        )
    return groups
