"""Regions that someone has marked on an image: a label image, rectangles, or GeoJSON."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import ndimage

from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import CellError, InputError, listed
from minrisk.core.extras import needing
from minrisk.core.text import folded
from minrisk.files.cells import numbers
from minrisk.files.encoding import as_utf8
from minrisk.files.image_names import is_image
from minrisk.files.images import MOST_PIXELS, ImageFile, ImageSource, Window, open_image
from minrisk.files.legends import MOST_CLASSES
from minrisk.files.source import open_source
from minrisk.files.tables import read

with needing("images"):
    from rasterio import CRS, Affine, features, warp

_CORNERS = [
    ("left", "top", "right", "bottom"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("x", "y", "width", "height"),
    ("x", "y", "w", "h"),
    ("left", "top", "width", "height"),
]
Numbering = NDArray[np.int32]
"""Each pixel's region, counted from 1, or 0 for none."""


@dataclass(frozen=True, eq=False)
class Patches:
    """The connected patches of a label image. `table` has a row for each."""

    table: pl.DataFrame
    numbering: Numbering

    def burn(self, window: Window, order: Integers) -> Numbering | None:
        return self.numbering[window] if self.numbering[window].any() else None


@dataclass(frozen=True, eq=False)
class Shapes:
    """Geometries, with their (n, 4) `boxes` in pixels, and the `transform` from pixels to them."""

    table: pl.DataFrame
    geometries: list[Any]
    boxes: Floats
    transform: Any

    def burn(self, window: Window, order: Integers) -> Numbering | None:
        """The regions in a window, if any, painted over each other in the given order."""
        (rows, columns), (left, top, right, bottom) = window, self.boxes[order].T
        is_near = (left <= columns.stop) & (right >= columns.start)
        is_near &= (top <= rows.stop) & (bottom >= rows.start)
        if not is_near.any():
            return None
        painted: Numbering = features.rasterize(
            [(self.geometries[i], i + 1) for i in order[is_near].tolist()],
            (rows.stop - rows.start, columns.stop - columns.start),
            transform=self.transform @ Affine.translation(columns.start, rows.start),
            dtype="int32",
        )
        return painted


Regions = Patches | Shapes


def read_regions(source: ImageSource | pl.DataFrame, image: ImageFile, notes: list[str]) -> Regions:
    if isinstance(source, pl.DataFrame):
        return _rectangles(source, image, "The table")
    if isinstance(source, np.ndarray) or is_image(path := Path(source)):
        with open_image(source, indices=True) as labels:
            return _patches(labels, image)
    if path.suffix.lower() in (".geojson", ".json"):
        return _geojson(path, image, notes)
    if path.suffix.lower() in (".shp", ".gpkg", ".kml", ".kmz"):
        raise InputError(f"{path} is not a kind of file that minrisk reads. Export it as GeoJSON.")
    return _rectangles(read(path, notes=notes), image, str(path))


def _patches(labels: ImageFile, image: ImageFile) -> Patches:
    if (labels.width, labels.height) != (image.width, image.height):
        raise InputError(
            f"{labels.path} has {labels.width:,} x {labels.height:,} pixels, but {image.path} has "
            f"{image.width:,} x {image.height:,}. A label image must be the size of its image."
        )
    if labels.dataset.crs and image.dataset.crs:
        shift = ~image.dataset.transform @ labels.dataset.transform
        gaps = [np.subtract(shift @ corner, corner) for corner in ((0, 0), labels.dataset.shape)]
        if labels.dataset.crs != image.dataset.crs or np.abs(gaps).max() > 0.5:
            raise InputError(
                f"{labels.path} lies elsewhere on the ground than {image.path}. "
                "Resample it to that image's grid."
            )
    labels.require_at_most(MOST_PIXELS, "Give the regions as GeoJSON.")
    picture = labels[:, :]
    values, is_marked = picture.values[..., 0], picture.valid
    is_painted = labels.bands == 3 and (picture.values != picture.values[..., :1]).any()
    if is_painted:
        levels = np.rint(picture.values * np.float32(255 / picture.white)).astype(np.int32)
        values = levels @ np.array([1 << 16, 1 << 8, 1], np.int32)
        is_marked = is_marked & (values != 0xFFFFFF)
    is_marked = is_marked & (values != 0)
    found = np.unique(values[is_marked])
    is_blurred = labels.dataset.driver == "JPEG" or (found % 1).any()
    if is_blurred or len(found) > MOST_CLASSES or labels.bands not in (1, 3):
        raise InputError(
            f"{labels.path} is not a label image, which has one whole number or colour for each "
            f"of up to {MOST_CLASSES} classes. Paint with a hard edge, and save as PNG or TIFF."
        )
    numbering, classes = np.zeros(values.shape, np.int32), list[Any]()
    for value in map(int, found.tolist()):
        is_inside = is_marked & (values == value)
        box = ndimage.find_objects(is_inside.view(np.uint8))[0]
        patches, count = ndimage.label(is_inside[box], np.ones((3, 3)))
        np.add(patches, len(classes), out=numbering[box], where=is_inside[box])
        classes += [f"#{value:06x}" if is_painted else value] * count
    return Patches(pl.DataFrame({"class": classes}), numbering)


def _rectangles(table: pl.DataFrame, image: ImageFile, name: str) -> Shapes:
    columns = {folded(column): column for column in table.columns}
    if not (keys := next((keys for keys in _CORNERS if columns.keys() >= set(keys)), None)):
        raise InputError(
            f"{name} must have the columns class, left, top, right and bottom, or class, x, y, "
            f"width and height, in pixels. Its columns are {listed(table.columns)}."
        )
    try:
        boxes = np.column_stack([numbers(table[columns[key]]).to_numpy() for key in keys])
    except CellError as error:
        raise InputError(f"{name}, {error}") from None
    for row, place in np.argwhere(~np.isfinite(boxes))[:1]:
        raise InputError(f"{name}, row {row + 1}: {columns[keys[place]]!r} needs a number.")
    if keys[2] in ("width", "w"):
        boxes[:, 2:] += boxes[:, :2]
    is_inside = (boxes[:, :2] >= 0) & (boxes[:, 2:] <= (image.width, image.height))
    for row in np.flatnonzero(~(is_inside & (boxes[:, :2] < boxes[:, 2:])).all(axis=1))[:1]:
        raise InputError(
            "{}, row {}: from x={:g}, y={:g} to x={:g}, y={:g} ".format(name, row + 1, *boxes[row])
            + f"is no rectangle within the {image.width:,} x {image.height:,} pixels of "
            f"{image.path}. Count from 0 at its top left corner."
        )
    rings = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]].tolist()
    geometries = [{"type": "Polygon", "coordinates": [ring]} for ring in rings]
    return Shapes(table.drop(columns[key] for key in keys), geometries, boxes, Affine.identity())


def _geometry(given: dict[str, Any]) -> dict[str, Any]:
    """Only its type and finite coordinates, since text among those crashes rasterio."""
    if given["type"] == "GeometryCollection":
        return {"type": given["type"], "geometries": list(map(_geometry, given["geometries"]))}
    return {"type": given["type"], "coordinates": _coordinates(given["coordinates"])}


def _coordinates(given: Any) -> Any:
    if isinstance(given, list):
        return list(map(_coordinates, given))
    if not math.isfinite(number := float(given)):
        raise ValueError(given)
    return number


def _geojson(path: Path, image: ImageFile, notes: list[str]) -> Shapes:
    text, _ = as_utf8(bytes(open_source(path).data), str(path), None)
    target, transform = image.dataset.crs, image.dataset.transform
    if transform.is_identity and image.is_georeferenced:
        raise InputError(f"{image.path} has no map grid to place {path} on. Warp it to one first.")
    where = "is not GeoJSON with features"
    try:
        document = json.loads(text)
        items = document["features"] if document["type"] == "FeatureCollection" else [document]
        properties = [item.get("properties") or {} for item in items]
        table = pl.from_dicts(properties, strict=False, infer_schema_length=None)
        stated = ((document.get("crs") or {}).get("properties") or {}).get("name", "")
        where = f"has the CRS {stated!r}, which is no known EPSG code"
        code = re.search(r"EPSG\W.*?(\d+)$|CRS84$", stated) if stated else None
        crs = CRS.from_epsg(int(code[1] or 4326) if stated else 4326)  # type: ignore[index]
        geometries, boxes, is_projected = [], [], False
        for number, item in enumerate(items, 1):
            where = f"has no usable geometry in feature {number}"
            geometry = _geometry(item["geometry"])
            if not features.is_valid_geom(geometry):
                raise ValueError(where)
            is_projected |= not stated and np.abs(features.bounds(geometry)).max() > 360
            if target and not is_projected:
                geometry = warp.transform_geom(crs, target, geometry)
            geometries.append(geometry)
            corners = np.array(features.bounds(geometry))[[[0, 2, 2, 0], [1, 1, 3, 3]]]
            x, y = ~transform @ tuple(corners)
            boxes.append([x.min(), y.min(), x.max(), y.max()])
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON. Export it again.") from None
    except Exception as error:  # JSON can have any shape, and GDAL has errors of its own
        raise InputError(f"{path} {where}. Export it again.") from error
    if not target:
        notes.append(f"{image.path} has no CRS, so {path} is taken in its own coordinates.")
    elif is_projected:
        notes.append(f"{path} names no CRS and is not in degrees, so it is taken in the image's.")
    return Shapes(table, geometries, np.array(boxes), transform)
