"""Find the objects in a picture: whatever differs from a smooth background, in any band.

The background is a polynomial surface, so that uneven light is no object. It is first fitted to
the picture's edge, and then to everything that agrees with it. An object differs from it by more
than the background's own noise, so light and dark objects are found together, and an empty
picture has none. A faint patch with no edge is a shadow.
"""

import os
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray
from scipy import ndimage

from minrisk.core.arrays import Data, Flags, Floats
from minrisk.core.blocks import algebra_of_order, map_blocks
from minrisk.core.errors import InputError
from minrisk.core.extras import needing
from minrisk.vision.filters import ROWS, Planes, blurred, filled, greatest_near

MOST_PIXELS = 50_000_000

_GRID = 64  # samples each way, to which the background is fitted
_DEGREE = 4
_NOISES = 5.0  # the least contrast, in standard deviations of the background
_FAINTEST = 0.04  # and as a share of the brightest value
_ABSURD = 1e12  # such a value stands for no data, and its cube would overflow
_NEIGHBOURS = np.ones((3, 3), bool)
_READING = threading.Lock()  # the reader changes the filters of warnings, which threads share


@dataclass(frozen=True, eq=False)
class View:
    """A picture's planes, and which of its pixels are not transparent or missing."""

    planes: Planes
    valid: Flags

    @classmethod
    def of(cls, image: Data) -> "View":
        """Read a file, or take an array of (height, width) or (height, width, bands)."""
        if isinstance(image, str | os.PathLike):
            from minrisk.files.images import read_image

            with _READING:
                picture = read_image(image, MOST_PIXELS)
            values, valid, white = picture.values, picture.valid, picture.white
        else:
            values, valid, white = _from_array(np.asarray(image))
        if values.dtype.kind == "f":
            valid = valid & (abs(values) < np.float32(_ABSURD)).all(axis=2)
            values = np.where(valid[..., None], values, 0)
        planes = np.divide(values.transpose(2, 0, 1), white, dtype=np.float32, order="C")
        if not valid.all():
            planes[:, ~valid] = np.median(planes[:, valid], axis=1)[:, None] if valid.any() else 0
        return cls(planes, valid)

    @property
    def is_cut_out(self) -> bool:
        """Whether its background is transparent."""
        return bool(self.valid[_edge(self.valid.shape, 1)].mean() < 0.5)


def _from_array(values: NDArray[Any]) -> tuple[NDArray[Any], Flags, float]:
    if values.ndim not in (2, 3) or values.dtype.kind not in "buif" or not values.size:
        raise InputError(
            "A picture must be a file's name, or an array of numbers of (height, width) or "
            f"(height, width, bands), not {values.dtype} of {values.shape}."
        )
    values = np.atleast_3d(values)
    if values.shape[0] * values.shape[1] > MOST_PIXELS:
        raise InputError(f"The picture has more than {MOST_PIXELS:,} pixels. Make it smaller.")
    valid = np.ones(values.shape[:2], bool)
    if values.shape[2] in (2, 4) and values.dtype.kind == "u":
        values, valid = values[..., :-1], values[..., -1] > 0
    return values, valid, np.iinfo(values.dtype).max if values.dtype.kind == "u" else 1.0


def _edge(shape: tuple[int, ...], width: int) -> Flags:
    edge = np.ones(shape, bool)
    edge[width:-width, width:-width] = False
    return edge


def _background(smooth: list[Planes], valid: Flags) -> tuple[Planes, Planes, float]:
    """Two factors of the surface in each band, and the least distance that is not noise."""
    sides = [np.linspace(0, n - 1, min(n, _GRID)).astype(int) for n in valid.shape]
    down, across = (legvander(np.linspace(-1, 1, n), _DEGREE) for n in valid.shape)
    grid = np.ix_(*sides)
    terms = np.kron(down[sides[0]], across[sides[1]])
    degrees = np.add.outer(*[np.arange(_DEGREE + 1)] * 2).ravel()
    values = np.column_stack([plane[grid].ravel() for plane in smooth]).astype(float)
    floor = _FAINTEST * float(np.abs(values).max())

    def fit(chosen: Flags, degree: int) -> tuple[Floats, Floats]:
        # The ridge keeps the surface calm beneath a large object.
        rows, is_used = terms[chosen], degrees <= degree
        normal = rows.T @ rows * np.outer(is_used, is_used) + np.diag(1e-9 + 0.003 * degrees**2)
        weights = np.linalg.solve(normal, rows.T @ values[chosen] * is_used[:, None])
        misses = values - terms @ weights
        return weights, np.sqrt(np.einsum("ij,ij->i", misses, misses) / len(smooth))

    # Least trimmed squares on the edge, of which objects may cover two fifths.
    is_valid = valid[grid].ravel()
    edge = _edge(valid[grid].shape, 2).ravel() & is_valid
    edge = edge if edge.any() else is_valid
    distance = np.linalg.norm(values - np.median(values[edge], axis=0), axis=1)
    for degree in 0, 1, 1, 1, 2, 2, 2:
        chosen = edge & (distance <= np.quantile(distance[edge], 0.6))
        weights, distance = fit(chosen, degree)
    chosen = edge
    for degree in [2] * 3 + [_DEGREE] * 6:
        cut = max(floor, _NOISES * 1.3 * float(np.median(distance[chosen])))
        chosen = is_valid & (distance <= 0.6 * cut)
        weights, distance = fit(chosen, degree)
    squares = weights.T.reshape(-1, _DEGREE + 1, _DEGREE + 1)
    return (down @ squares).astype(np.float32), across.T.astype(np.float32), cut


def _distances(view: View, blur: float) -> tuple[Planes, Planes, float]:
    """Each pixel's distance from the background, the light on it, and the limit of noise."""
    bands = len(view.planes)
    smooth = list(map_blocks(lambda band: blurred(view.planes[band.start], blur), bands, 1))
    down, across, cut = _background(smooth, view.valid)
    squares = np.zeros_like(smooth[0])
    for factor in down:  # in place, and letting go of each band, since a picture may be large
        plane = smooth.pop(0)
        plane -= factor @ across
        squares += np.square(plane, out=plane)
    # A background near black says little of the light, so some of the picture's range is added.
    light = np.abs(down.mean(axis=0) @ across) + np.float32(cut / 2 + 1e-12)
    light /= light.mean()
    return np.sqrt(squares / bands, out=squares), light, cut


def _shadows(mask: Flags, distance: Planes, highest: Planes, cut: float, reach: int) -> Flags:
    """Faint patches that fade into the background, where an object would end in a step."""
    is_faint = mask & (highest < 2 * cut)
    if not is_faint.any():
        return is_faint
    patches, count = ndimage.label(is_faint, _NEIGHBOURS)
    is_edge = is_faint & greatest_near(~mask, 1)
    steps = highest[is_edge] + greatest_near(-distance, reach)[is_edge]
    return np.asarray((np.bincount(patches[is_edge], steps - cut, count + 1) < 0)[patches])


def foreground(view: View, blur: float, contrast: float | None) -> tuple[Flags, Planes | None]:
    """Which pixels are of objects, and the light on each pixel as a share of its mean."""
    if view.is_cut_out:
        return view.valid, None
    distance, light, cut = _distances(view, blur)
    mask = (distance > (cut if contrast is None else contrast)) & view.valid
    reach = round(2.5 * blur)
    highest = greatest_near(distance, reach + 1)
    if contrast is None:
        mask &= ~_shadows(mask, distance, highest, cut, reach + 1)
    # An edge lies at half its height, or a bright object would be larger than a faint one.
    mask &= ~greatest_near(~mask, reach) | (2 * distance >= highest)
    return mask, light


def _larger_than(labels: NDArray[Any], least: float) -> Flags:
    is_large = np.bincount(labels.ravel()) >= least
    is_large[0] = False
    return np.asarray(is_large[labels])


def _separated(mask: Flags) -> NDArray[Any]:
    """Labels that part at a neck, where an object is under 4/5 as wide as on both sides of it."""
    with needing("images"):
        from skimage.morphology import reconstruction
        from skimage.segmentation import watershed

    labels, count = ndimage.label(mask, _NEIGHBOURS)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == number
        depth = ndimage.distance_transform_edt(np.pad(filled(inside), 1))
        depth = depth[1:-1, 1:-1]
        sunk = np.maximum(0.8 * depth - 1, 0)
        # Flooded to its lowered peak, each lobe is one plateau, which alone still holds that peak.
        flooded = reconstruction(sunk, depth)
        plateaus, _ = ndimage.label((flooded < depth) & (flooded > 0), _NEIGHBOURS)
        peaks = np.unique(plateaus[(flooded == sunk) & (plateaus > 0)])
        if len(peaks) > 1:
            lobes = watershed(-depth, plateaus * np.isin(plateaus, peaks), 2, mask=inside)
            labels[box][inside] = count + lobes[inside]
            count += int(lobes.max())
    return np.asarray(labels)


def label_objects(
    view: View, min_area: int | None = None, contrast: float | None = None, separate: bool = False
) -> tuple[NDArray[Any], Planes | None]:
    """Each pixel's object, as a label above 0, and the light on it, if that is known.

    Specks and holes of under `min_area` pixels are ignored: by default 1/2000 of the picture.
    """
    least = min_area or max(20, view.valid.size // 2000)
    with algebra_of_order(ROWS):
        mask, light = foreground(view, float(np.clip(np.sqrt(least) / 12, 0.7, 3)), contrast)
    mask = _larger_than(ndimage.label(mask, _NEIGHBOURS)[0], least)
    mask = ~_larger_than(ndimage.label(~mask)[0], least) if mask.any() else mask
    return _separated(mask) if separate else ndimage.label(mask, _NEIGHBOURS)[0], light


def in_reading_order(labels: NDArray[Any]) -> list[tuple[int, tuple[slice, slice]]]:
    """Each label and its box. A line has the objects that start above the foot of its first."""
    boxes = [(label, box) for label, box in enumerate(ndimage.find_objects(labels), 1) if box]
    places, foot = {}, 0
    for label, (rows, columns) in sorted(boxes, key=lambda item: item[1][0].start):
        foot = foot if rows.start < foot else rows.stop
        places[label] = foot, columns.start
    return sorted(boxes, key=lambda item: places[item[0]])


def silhouette(image: Data) -> Flags:
    """The largest object in a picture, or in a boolean mask."""
    if isinstance(image, np.ndarray) and image.dtype == bool and image.ndim == 2:
        labels = ndimage.label(image, _NEIGHBOURS)[0]
    else:
        labels = label_objects(View.of(image))[0]
    if not labels.any():
        name = image if isinstance(image, str | os.PathLike) else "The picture"
        raise InputError(f"{name} shows no object against its background.")
    return np.asarray(labels == 1 + np.bincount(labels.ravel())[1:].argmax())
