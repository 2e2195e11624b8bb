"""What is measured of one object. Nothing here depends on its position or rotation."""

from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from minrisk.core.arrays import Flags, Floats
from minrisk.vision.contours import area, steps_along
from minrisk.vision.filters import Planes, blurred, filled, greatest_near

GEOMETRY = (
    *("area", "perimeter", "length", "width"),
    *("elongation", "roundness", "solidity", "holes", "spread", "lopsidedness", "triangularity"),
)
_RIM = 2  # pixels that mix the object with its background


def interior(mask: Flags) -> Flags:
    """The object without its rim, unless that is most of it."""
    inner = ~greatest_near(np.pad(~mask, 1, constant_values=True), _RIM)[1:-1, 1:-1]
    return inner if 4 * inner.sum() > mask.sum() else mask


def tone(planes: Planes, mask: Flags) -> dict[str, float]:
    """Brightness and colour."""
    pixels = np.stack([plane[mask] for plane in planes])  # band by band, which is quick to reduce
    grey, means = pixels.mean(axis=0), pixels.mean(axis=1, dtype=float)
    darkest, lightest = np.quantile(grey, [0.02, 0.98])
    found = {"brightness": means.mean(), "darkest": darkest, "lightest": lightest}
    if len(planes) == 3:
        red, green, _ = (np.abs(means) + 1e-9) / (np.abs(means) + 1e-9).sum()
        chroma = np.ptp(pixels, axis=0).mean(dtype=float)
        saturation = chroma / (np.abs(pixels).max(axis=0).mean(dtype=float) + 1e-9)
        return found | {"redness": red, "greenness": green, "saturation": saturation}
    return found | {f"band {b}": mean for b, mean in enumerate(means, 1) if len(planes) > 1}


def texture(grey: Planes, mask: Flags) -> dict[str, float]:
    """How the brightness varies: in all, at a fine and a coarse scale, and along one direction."""
    weights = mask.astype(np.float32)
    varying = (grey - np.float32(grey[mask].mean(dtype=float))) * weights

    def at_scale(width: float) -> Any:  # the blur of the object's pixels alone
        return blurred(varying, width) / np.maximum(blurred(weights, width), 1e-6)

    def rms(values: Any) -> float:
        return float(np.sqrt(np.mean(values[mask] ** 2, dtype=float)))

    fine, middle, coarse = at_scale(0.7), at_scale(2), at_scale(6)
    # Doubling the angles lets the two sides of a streak add up instead of cancelling.
    down, across = (slope[mask] for slope in (ndimage.sobel(fine, 0), ndimage.sobel(fine, 1)))
    aligned = np.hypot(np.mean(across * across - down * down), 2 * np.mean(across * down))
    spread, cubes = rms(varying), (varying * varying * varying)[mask]
    return {
        "contrast": spread,
        "graininess": rms(fine - middle),
        "mottling": rms(middle - coarse),
        "streakiness": aligned / (np.mean(across * across + down * down) + 1e-8),
        "skewness": cubes.mean(dtype=float) / (spread + 1e-4) ** 3,
    }


def geometry(mask: Flags, ring: Floats) -> list[float]:
    """Size in pixels, and shape, from the mask and its outline, in the order of `GEOMETRY`."""
    (y, x), hull = np.nonzero(mask), ring[ConvexHull(ring).vertices]
    # Callipers, turned a degree at a time.
    angles = np.radians(np.arange(180))
    spans = np.ptp(hull @ [np.cos(angles), np.sin(angles)], axis=0)
    size, perimeter = len(x), steps_along(ring).sum()
    # Hu's invariants are the magnitudes of complex moments, which a rotation only turns.
    z = (x - x.mean()) + 1j * (y - y.mean())
    squares = z.real**2 + z.imag**2
    inertia, stretch = squares.mean() + 1 / 6, abs(np.mean(z * z))  # 1/6 is a pixel's own
    return [
        size,
        perimeter,
        spans.max(),
        spans.min(),
        np.sqrt((inertia + stretch) / (inertia - stretch)),
        4 * np.pi * area(ring) / perimeter**2,
        area(ring) / area(hull),
        1 - size / np.count_nonzero(filled(mask)),
        2 * np.pi * inertia / size,
        abs(np.mean(z * squares)) / inertia**1.5,
        abs(np.mean(z * z * z)) / inertia**1.5,
    ]
