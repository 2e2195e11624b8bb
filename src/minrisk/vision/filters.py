"""Three of SciPy's filters, in forms that are several times faster on a picture."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from minrisk.core.arrays import Flags

Planes = NDArray[np.float32]
"""Rows by columns, after any bands, from 0 for black to 1 for white."""

ROWS = 32  # to one matrix product


@functools.lru_cache(1024)
def _band(width: float, before: int, rows: int, after: int) -> Planes:
    gaps = np.subtract.outer(np.arange(rows), np.arange(-before, rows + after))
    weights = np.exp(-0.5 * (gaps / width) ** 2) * (abs(gaps) <= round(3 * width))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _blurred_down(planes: Planes, width: float) -> Planes:
    result, height, reach = np.empty(planes.shape, np.float32), planes.shape[-2], round(3 * width)
    for start in range(0, height, ROWS):
        stop = min(start + ROWS, height)
        before, after = min(reach, start), min(reach, height - stop)
        band = _band(width, before, stop - start, after)
        np.matmul(band, planes[..., start - before : stop + after, :], result[..., start:stop, :])
    return result


def blurred(planes: Planes, width: float) -> Planes:
    """The Gaussian mean of the pixels within three standard deviations, of `width` each."""
    return _blurred_down(_blurred_down(planes.mT, width).mT, width)


def greatest_near(values: NDArray[Any], reach: int) -> NDArray[Any]:
    """The maximum within `reach` pixels each way, by doubling the run that each pixel covers."""
    values, run = np.pad(values, reach, "edge"), 1
    while step := min(run, 2 * reach + 1 - run):
        values = np.maximum(values[step:], values[:-step])
        values = np.maximum(values[:, step:], values[:, :-step])
        run += step
    return values


def filled(mask: Flags) -> Flags:
    """A mask without its holes: all that the outside does not reach."""
    gaps = ndimage.label(~np.pad(mask, 1))[0]
    return np.asarray(gaps[1:-1, 1:-1] != gaps[0, 0])
