"""A map of an image, decided a tile at a time."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.arrays import Floats
from minrisk.core.blocks import map_blocks
from minrisk.core.errors import InputError
from minrisk.core.progress import steps
from minrisk.files.images import MOST_PIXELS, ImageFile, Picture
from minrisk.files.maps import Bytes, Mosaic, pixel_areas, writing_layer
from minrisk.vision.mapper import NO_CONFIDENCE, NODATA, UNKNOWN, Mapper

_PREVIEW = 2000
_TILE_CELLS = 2**22  # a tile's bands and posteriors


@dataclass(frozen=True, eq=False, repr=False)
class SceneMap:
    """The outcome of `SceneRule.map`.

    Attributes
    ----------
    codes : (height, width) uint8 array
        0 is nodata, 254 doubtful and 255 unknown. If the map went to a file, this holds only
        every `step`-th pixel each way.
    step : int
    legend : {code: (name, colour)}
    areas : Polars frame
        Each `class` with its `code`, `pixels`, `share` of those with data and, if the image is
        georeferenced, `hectares`.
    notes : list of str
    """

    codes: Bytes
    step: int
    legend: dict[int, tuple[str, str]]
    areas: pl.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        shares = (f"{name} {share:.1%}" for name, share in self.areas["class", "share"].rows())
        return f"SceneMap({', '.join(shares)})"


def map_picture(picture: Picture, mapper: Mapper, step: int) -> SceneMap:
    """The map of an image's preview."""
    codes = mapper.layers(picture)[0]
    return _result(codes, step, mapper, _extents(codes, mapper.legend, None))


def map_image(
    image: ImageFile, mapper: Mapper, path: Path | None, confidence: Path | None
) -> SceneMap:
    if path is None:
        image.require_at_most(MOST_PIXELS, "Write its map to a .tif file.")
    elif confidence and path.resolve() == confidence.resolve():
        raise InputError(f"The map and its confidence cannot both be {path}.")
    windows = image.tiles(_TILE_CELLS // max(mapper.width, image.bands), 2 * mapper.smooth - 1)
    areas = pixel_areas(image)
    kept = Mosaic(image, 1 if path is None else image.step_for(_PREVIEW), np.uint8)
    totals, reach = np.zeros((2, len(mapper.legend))), mapper.smooth // 2

    def work(which: slice) -> tuple[Bytes, Floats]:
        rows, columns = windows[which.start]
        top, left = min(rows.start, reach), min(columns.start, reach)
        picture = image[
            rows.start - top : rows.stop + reach, columns.start - left : columns.stop + reach
        ]
        layers = mapper.layers(picture, confidence is not None)[:, top:, left:]
        layers = layers[:, : rows.stop - rows.start, : columns.stop - columns.start]
        return layers, _extents(layers[0], mapper.legend, None if areas is None else areas[rows])

    with ExitStack() as stack:
        outputs = (path, NODATA, mapper.legend), (confidence, NO_CONFIDENCE, None)
        writers = {
            layer: stack.enter_context(writing_layer(name, image, windows[0], nodata, legend))
            for layer, (name, nodata, legend) in enumerate(outputs)
            if name
        }
        results: Any = map_blocks(work, len(windows), 1)
        stack.callback(results.close)  # no thread may read on once the image is closed
        for window, (layers, extents) in zip(steps("Tiles", windows), results, strict=True):
            for layer, write in writers.items():
                write(window, layers[layer])
            kept.add(window, layers[0])
            totals += extents
    return _result(kept.values, kept.step, mapper, totals)


def _extents(codes: Bytes, legend: Mapping[int, Any], areas: Floats | None) -> Floats:
    """The pixels and the square metres of each code, (2, codes), from those of a pixel by row."""
    counts = np.array([np.count_nonzero(codes == code) for code in legend], np.float64)
    if areas is None or not np.ptp(areas):
        return np.outer([1, 0 if areas is None else areas[0]], counts)
    return np.array([counts, [(codes == code).sum(axis=1) @ areas for code in legend]])


def _result(codes: Bytes, step: int, mapper: Mapper, extents: Floats) -> SceneMap:
    (counts, square_metres), legend, notes = extents, mapper.legend, list(mapper.notes)
    shares = counts / max(counts.sum(), 1)
    if not counts.any():
        notes.append("The image has no pixel with data.")
    elif UNKNOWN in legend and shares[-1] > 0.5:
        notes.append(
            "Most pixels are unlike any that the rule was fitted on. Check that the bands, "
            "units and light are the same."
        )
    names = [name for name, _ in legend.values()]
    columns = {"class": names, "code": list(legend), "pixels": counts.astype(np.int64)}
    ground = {"hectares": square_metres / 1e4} if square_metres.any() else {}
    areas = pl.DataFrame(columns | {"share": shares} | ground).sort("code")
    return SceneMap(codes, step, legend, areas, notes)
