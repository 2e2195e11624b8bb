"""The one reader of images: photographs whole, and scenes a window at a time.

GDAL decodes them all, since it alone keeps 16-bit colour, many bands and georeference.
"""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from minrisk.core.arrays import Flags
from minrisk.core.errors import InputError
from minrisk.core.extras import needing

with needing("images"):
    import rasterio
    from rasterio.enums import ColorInterp, MaskFlags

MOST_PIXELS = 200_000_000
"""In an image that is held whole. One of more than four bands may have fewer, in proportion."""
MOST_SCENE_PIXELS = 10_000_000_000
"""In an image that is read by windows."""

ImageSource: TypeAlias = str | os.PathLike[str] | NDArray[Any]
Window: TypeAlias = tuple[slice, slice]
TILE = 256

# Formats that can name other files or servers, such as VRT, are left out.
_WINDOWED = ["GTiff", "JP2OpenJPEG", "HFA", "ENVI"]
_SEQUENTIAL = ["PNG", "JPEG", "BMP", "GIF", "WEBP", "PNM"]
_CACHE_BYTES = 64 << 20
_SETTINGS = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # else the rest of a truncated JPEG is grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # it does not notice a truncated PNG
}
_EXIF_READERS: dict[str, Any] = {
    "JPEG": JpegImagePlugin.JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "GTiff": TiffImagePlugin.TiffImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
}
# For each EXIF orientation: whether to swap rows and columns, then the step down and across.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels in memory, the right way up.

    Attributes
    ----------
    values : (height, width, bands) array
        In the file's own type and units. A palette is looked up, and alpha is not a band.
    valid : (height, width) bool array
        False where a pixel is transparent, or any band is nodata or not finite.
    white : float
        The value of full brightness: 255, 65535, or 1 for floats.
    """

    values: NDArray[Any]
    valid: Flags
    white: float

    def __getitem__(self, window: Window) -> "Picture":
        return Picture(self.values[window], self.valid[window], self.white)


class ImageFile:
    """An open image. `image[rows, columns]` reads a window as a `Picture`, from any thread.

    With `indices`, a palette is not looked up, as a label image needs.
    """

    def __init__(self, dataset: Any, path: Path, indices: bool) -> None:
        self.dataset, self.path, self._lock = dataset, path, threading.Lock()
        if not dataset.count or "complex" in dataset.dtypes[0]:
            raise InputError(f"{path} has no bands of real numbers.")
        self.is_georeferenced = bool(
            dataset.crs or not dataset.transform.is_identity or dataset.gcps[0] or dataset.rpcs
        )
        self.require_at_most(MOST_SCENE_PIXELS)
        is_sequential = dataset.driver in _SEQUENTIAL
        self._require_room(*(dataset.shape if is_sequential else dataset.block_shapes[0]))
        self._alpha = self._alpha_band()
        self._bands = [band for band in dataset.indexes if band != self._alpha]
        is_palette = dataset.colorinterp[0] == ColorInterp.palette and not indices
        self._palette = _palette(dataset) if is_palette else None
        self.white = 255.0 if is_palette else _white(dataset)
        self.bands = len(self._bands) if self._palette is None else self._palette.shape[1] - 1
        self.is_colour = self.bands == 3 and (is_palette or ColorInterp.red in dataset.colorinterp)
        self.height, self.width = dataset.shape
        self._whole: Picture | None = None
        turn = None if self.is_georeferenced else _UPRIGHT.get(_orientation(path, dataset.driver))
        if turn or is_sequential:
            self._whole = _turned(self[:, :], *turn or (False, 1, 1))
            self.height, self.width = self._whole.valid.shape

    def require_at_most(self, pixels: int, remedy: str = "Cut it into parts.") -> None:
        if self.dataset.width * self.dataset.height > pixels:
            raise InputError(
                f"{self.path} has {self.dataset.width:,} x {self.dataset.height:,} pixels, "
                f"past the limit of {pixels:,}. {remedy}"
            )

    def _require_room(self, height: int, width: int) -> None:
        if height * width > (most := MOST_PIXELS * 4 // max(4, self.dataset.count)):
            self.require_at_most(
                most, "Make it smaller or, to map its pixels, save it as a tiled TIFF."
            )

    def _alpha_band(self) -> int | None:
        dataset = self.dataset
        if dataset.count == 1 or ColorInterp.alpha not in dataset.colorinterp:
            return None
        band: int = dataset.colorinterp.index(ColorInterp.alpha) + 1
        if dataset.driver in _SEQUENTIAL:
            return band
        # GDAL tags the last of four bytes as alpha unless told not to, so it is often infrared.
        sample = dataset.read(band, out_shape=(64, 64))
        is_partial = (sample > 0) & (sample < _white(dataset))
        return band if 2 * is_partial.sum() <= np.count_nonzero(sample) else None

    def __getitem__(self, window: Window) -> Picture:
        if self._whole is not None:
            return self._whole[window]
        rows, columns = range(self.height)[window[0]], range(self.width)[window[1]]
        self._require_room(len(rows), len(columns))
        return self._read(window=((rows.start, rows.stop), (columns.start, columns.stop)))

    def tiles(self, pixels: int, least_height: int = 1) -> list[Window]:
        """Windows of about that many pixels that cover the image, cut along the file's blocks."""
        height, width = (1, self.width) if self._whole else self.dataset.block_shapes[0]
        if width < self.width:
            height, width = (-(-side // TILE) * TILE for side in (height, width))
            width *= max(1, pixels // (height * width))
        else:
            rows = max(least_height, pixels // width)
            height = rows // height * height or rows
        return [
            (slice(y, min(y + height, self.height)), slice(x, min(x + width, self.width)))
            for y in range(0, self.height, height)
            for x in range(0, self.width, width)
        ]

    def step_for(self, longest: int) -> int:
        return int(-(-max(self.height, self.width) // longest))

    def preview(self, longest: int) -> Picture:
        """Evenly spaced pixels, at most `longest` each way."""
        step = self.step_for(longest)
        if self._whole is not None:
            return self._whole[::step, ::step]
        return self._read(out_shape=(-(-self.height // step), -(-self.width // step)))

    def _read(self, **where: Any) -> Picture:
        dataset = self.dataset
        with self._lock, _decoding(self.path):
            planes, flags = dataset.read(self._bands, **where), dataset.mask_flag_enums[0]
            valid = np.ones(planes.shape[1:], bool)
            if self._alpha:
                valid &= dataset.read(self._alpha, **where) > 0
            elif MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
                valid &= dataset.read_masks(1, **where) > 0
            nodata = None if MaskFlags.per_dataset in flags else dataset.nodata
        for plane in planes:
            if nodata is not None:  # as an int, it is compared with no conversion of the plane
                valid &= plane != (int(nodata) if nodata.is_integer() else nodata)
            if plane.dtype.kind == "f":
                valid &= np.isfinite(plane)
        if self._palette is None:
            return Picture(planes.transpose(1, 2, 0), valid, self.white)
        colours = self._palette.take(planes[0], axis=0, mode="clip")
        return Picture(colours[..., :-1], valid & (colours[..., -1] > 0), self.white)


def _white(dataset: Any) -> float:
    kind = np.dtype(dataset.dtypes[0])
    if kind.kind == "f":
        return 1.0
    bits = dataset.tags(1, "IMAGE_STRUCTURE").get("NBITS")
    return float(2 ** int(bits) - 1 if bits else np.iinfo(kind).max)


def _palette(dataset: Any) -> NDArray[np.uint8]:
    """Each index's colour, or its grey if all are grey, and then its alpha."""
    table = np.array(list(dataset.colormap(1).values()), np.uint8)
    return table[:, 2:] if (table[:, :3] == table[:, :1]).all() else table


def _orientation(path: Path, driver: str) -> int:
    """GDAL leaves this tag alone. Pillow reads it, and a tag that is unreadable is no tag."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # noqa: SIM117
        with _EXIF_READERS[driver](path) as image:
            if driver != "PNG" or "exif" in image.info:  # else Pillow decodes it all to look
                return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def _turned(picture: Picture, swap: bool, down: int, across: int) -> Picture:
    if swap:
        picture = Picture(picture.values.swapaxes(0, 1), picture.valid.T, picture.white)
    return picture[::down, ::across]


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except rasterio.errors.RasterioError as error:
        raise InputError(
            f"{path} is damaged, or is not an image. Copy it again, or save it as PNG, JPEG "
            "or TIFF."
        ) from error


def _open_file(path: Path) -> Any:
    try:
        path.open("rb").close()  # GDAL would take some names for addresses
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    with _decoding(path):
        return rasterio.DatasetReader(str(path.absolute()), [*_WINDOWED, *_SEQUENTIAL])


def _open_array(array: NDArray[Any]) -> Any:
    if array.ndim not in (2, 3) or not array.size or array.dtype.kind not in "uif":
        raise InputError("An image must be numbers, (height, width) or (height, width, bands).")
    planes = np.atleast_3d(array.astype(np.float32) if array.dtype == np.float16 else array).T
    dataset = rasterio.open(
        "array", "w+", "MEM", *planes.shape[1:], len(planes), dtype=planes.dtype
    )
    dataset.write(planes.swapaxes(1, 2))
    dataset.transform = rasterio.Affine.identity()
    return dataset


@contextmanager
def open_image(source: ImageSource, indices: bool = False) -> Iterator[ImageFile]:
    """Open an array, or a PNG, JPEG, TIFF, JPEG 2000, BMP, GIF, WebP, PNM, ENVI or Imagine file."""
    with rasterio.Env(**_SETTINGS), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        path = Path("The array" if isinstance(source, np.ndarray) else source)
        with _open_array(source) if isinstance(source, np.ndarray) else _open_file(path) as dataset:
            with _decoding(path):
                image = ImageFile(dataset, path, indices)
            # A block that does not fit GDAL's cache is decoded again for every window.
            block = np.prod(dataset.block_shapes[0]) * np.dtype(dataset.dtypes[0]).itemsize
            with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES + 2 * dataset.count * int(block)):
                yield image


def read_image(path: ImageSource, most_pixels: int = MOST_PIXELS) -> Picture:
    """All of an image, which must have at most `most_pixels` pixels."""
    with open_image(path) as image:
        image.require_at_most(most_pixels, "Make it smaller.")
        return image[:, :]
