"""Layers of bytes on an image's grid: writing them as GeoTIFF, and the ground that they cover."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from minrisk.core.arrays import Floats
from minrisk.core.errors import InputError
from minrisk.core.extras import needing
from minrisk.files.images import TILE, ImageFile, Window
from minrisk.files.output import replacing

with needing("images"):
    import rasterio
    from rasterio import warp
    from rasterio._err import CPLE_BaseError

Bytes = NDArray[np.uint8]
_EQUAL_AREA = "EPSG:6933"


class Mosaic:
    """Keeps every `step`-th pixel each way of the windows that it is given."""

    def __init__(self, image: ImageFile, step: int, dtype: Any) -> None:
        self.step = step
        self.values = np.zeros((-(-image.height // step), -(-image.width // step)), dtype)

    def add(self, window: Window, values: NDArray[Any]) -> None:
        step = self.step
        part = values[-window[0].start % step :: step, -window[1].start % step :: step]
        top, left = (-(-side.start // step) for side in window)
        self.values[top : top + len(part), left : left + part.shape[1]] = part


@contextmanager
def writing_layer(
    path: Path,
    image: ImageFile,
    first: Window,
    nodata: int,
    legend: Mapping[int, tuple[str, str]] | None = None,
) -> Iterator[Callable[[Window, Bytes], None]]:
    """Yields a function that writes windows like `first`. A legend is {code: (name, colour)}."""
    source, (rows, columns) = image.dataset, first
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"{path} will be a TIFF file, so its name must end in .tif.")
    if path.exists() and image.path.exists() and path.samefile(image.path):
        raise InputError(f"{path} is the image itself, and would be lost. Give another name.")
    profile: dict[str, Any] = {"crs": source.crs or source.gcps[1], "rpcs": source.rpcs}
    if source.gcps[0]:
        profile["gcps"] = source.gcps[0]
    elif not source.transform.is_identity:
        profile["transform"] = source.transform
    # Each window fills whole blocks, which are then compressed once.
    if columns.stop < image.width:
        profile |= {"tiled": True, "blockxsize": TILE, "blockysize": TILE}
    else:
        profile["blockysize"] = rows.stop
    profile |= {"nodata": nodata, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with replacing(path) as file, rasterio.Env(GDAL_PAM_ENABLED=False):
        size = image.width, image.height, 1
        with rasterio.open(file.name, "w", "GTiff", *size, dtype="uint8", **profile) as layer:
            if legend:
                colours = {code: ImageColor.getrgb(colour) for code, (_, colour) in legend.items()}
                layer.write_colormap(1, colours)
                layer.update_tags(**{f"CLASS_{code}": name for code, (name, _) in legend.items()})
            yield lambda window, values: layer.write(
                values[None], window=tuple((side.start, side.stop) for side in window)
            )
        _require_complete(Path(file.name))


def _require_complete(path: Path) -> None:
    """GDAL writes the last blocks on closing, when a full disk raises no error."""
    with rasterio.open(path, driver="GTiff") as layer:
        for (row, column), _ in layer.block_windows(1):
            start, size = (
                int(layer.get_tag_item(f"BLOCK_{part}_{column}_{row}", "TIFF", bidx=1) or 0)
                for part in ("OFFSET", "SIZE")
            )
            if not size or start + size > path.stat().st_size:
                raise OSError("the disk may be full")


def pixel_areas(image: ImageFile) -> Floats | None:
    """The square metres of a pixel in each row, (height,), or None if the ground is unknown.

    The grid's own figure stands if it is right to 1%, as in UTM. In degrees or Mercator it is not.
    """
    crs, transform = image.dataset.crs, image.dataset.transform
    if not crs or transform.is_identity or not (crs.is_projected or crs.is_geographic):
        return None
    rows = np.unique(np.linspace(0, image.height - 1, 500).round())
    across, down = np.array([[0], [1], [1], [0]]), np.array([[0], [0], [1], [1]])
    x, y = transform @ np.broadcast_arrays(image.width // 2 + across, rows + down)
    try:
        x, y = np.reshape(warp.transform(crs, _EQUAL_AREA, x.ravel(), y.ravel()), (2, 4, -1))
    except CPLE_BaseError:  # another planet, or beyond the edge of this one
        return None
    true = abs((x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])) / 2
    if crs.is_projected:
        nominal = abs(transform.determinant) * crs.linear_units_factor[1] ** 2
        if abs(np.median(true) / nominal - 1) < 0.01:
            return np.full(image.height, nominal)
    return np.asarray(np.interp(np.arange(image.height), rows, true))
