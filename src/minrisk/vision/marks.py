"""The pixels of marked regions, and which of them are held out together."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csgraph

from minrisk.core.arrays import Integers, Numbers
from minrisk.files.cells import counted
from minrisk.files.images import ImageFile
from minrisk.files.maps import Mosaic
from minrisk.files.regions import Regions

MOST_TO_LEARN, MOST_TO_TEST = 25_000, 2_000_000  # near copies add little but time
VIEW_SIDE = 800
_LEAST_OF_A_CLASS, _LEAST_OF_A_REGION = 1000, 20
_TILE_PIXELS = 2**22


@dataclass(frozen=True, eq=False)
class Marks:
    """Marked pixels, thinned at random if they are many.

    Attributes
    ----------
    planes : (bands, n) array
    x, y, region : (n,) arrays
    sizes, groups : (regions,) arrays
        The pixels of each region before thinning; and a number that those which overlap share.
    shown : array
        The regions, counted from 1, at the pixels of the image's preview of side `VIEW_SIDE`.
    """

    planes: Numbers
    x: Integers
    y: Integers
    region: Integers
    sizes: Integers
    groups: Integers
    shown: Numbers


def collect(
    image: ImageFile, regions: Regions, codes: Integers, most: int, seed: int, notes: list[str]
) -> Marks:
    """`codes` numbers each region's class, or is -1 for a region to leave out.

    About `most` pixels are kept, and enough of any small class or region to judge it by.
    """
    count, random = len(codes), np.random.default_rng(seed)
    # Painted class by class, the top and bottom layers differ in class wherever any two do.
    order = np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]
    sizes, windows = np.zeros(count, np.int64), []
    shown = Mosaic(image, image.step_for(VIEW_SIDE), np.int32)
    for window in image.tiles(_TILE_PIXELS * 4 // max(4, image.bands)):
        if (top := regions.burn(window, order)) is not None:
            sizes += np.bincount(top[top > 0] - 1, minlength=count)
            windows.append(window)
            shown.add(window, top)
    of_class = np.maximum(np.bincount(codes + 1, sizes)[codes + 1], 1)
    chance = np.maximum(most / max(sizes.sum(), 1), _LEAST_OF_A_CLASS / of_class)
    chance = np.maximum(chance, min(_LEAST_OF_A_REGION, most / count) / np.maximum(sizes, 1))
    none = np.empty(0, np.int64)
    parts, links = [(np.empty((image.bands, 0)), none, none, none)], [np.empty((2, 0), np.int64)]
    disputed = blank = 0
    for window in windows:
        top, bottom = regions.burn(window, order), regions.burn(window, order[::-1])
        assert top is not None and bottom is not None
        picture, (y, x) = image[window], np.nonzero(top)
        region, under = top[y, x] - 1, bottom[y, x] - 1
        is_agreed, is_valid = codes[region] == codes[under], picture.valid[y, x]
        disputed, blank = disputed + int((~is_agreed).sum()), blank + int((~is_valid).sum())
        links.append(np.unique(np.stack([region, under])[:, is_agreed & (region != under)], axis=1))
        kept = (
            is_agreed & is_valid & (codes[region] >= 0) & (random.random(len(y)) < chance[region])
        )
        y, x = y[kept], x[kept]
        parts.append(
            (picture.values[y, x].T, x + window[1].start, y + window[0].start, region[kept])
        )
    planes, x, y, region = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    for number, why in (disputed, "marked as two classes"), (blank, "with no data"):
        notes += [f"Left out {counted(number, 'pixel')} {why}."] * (number > 0)
    if (chance[sizes > 0] < 1).any():
        notes.append(f"Took {len(x):,} of the {sizes.sum():,} marked pixels, at random.")
    pairs = np.hstack(links)
    overlaps = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    groups = csgraph.connected_components(overlaps, directed=False)[1].astype(np.int64)
    return Marks(planes, x, y, region.astype(np.int64), sizes, groups, shown.values)


def quarters(x: Integers, y: Integers) -> Integers:
    """Cuts pixels into four compact parts of equal size, each cut across the longer side."""

    def second_half(x: Integers, y: Integers) -> Integers:
        order = np.lexsort((y, x) if np.ptp(x) >= np.ptp(y) else (x, y))
        return (2 * np.argsort(order) // len(x)).astype(np.int64)

    half = second_half(x, y)
    parts = 2 * half
    for side in np.unique(half):
        parts[half == side] += second_half(x[half == side], y[half == side])
    return parts
