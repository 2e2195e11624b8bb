"""Rows as float32 panels, which screen distances before float64 settles them."""

from typing import Any

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.blocks import block_size, map_blocks
from minrisk.kernels.products import aligned
from minrisk.kernels.scan import pack_screen
from minrisk.kernels.tile import SINGLE_LANES


def build_screen(points: Floats, firsts: Integers) -> tuple[Any, Floats, float]:
    """A panel of the rows from each of `firsts`, and the centre and scale that they share."""
    n, d = points.shape
    # The median, because one wild cell would move a mean and blunt the screen for every row.
    probes = np.sort(points[:: max(1, n // 255, min(n // 7, d // 64))], axis=0)
    centre = probes[len(probes) // 2].copy()
    extent = float((probes[-1 - len(probes) // 8] - probes[len(probes) // 8]).max())
    scale = float(np.ldexp(1.0, -np.frexp(extent)[1]))
    panels = aligned((len(firsts), d + 1, SINGLE_LANES), np.float32)

    def pack(part: slice) -> None:
        pack_screen(points, firsts[part], centre, scale, panels[part])

    list(map_blocks(pack, len(firsts), max(1, block_size(d) // SINGLE_LANES)))
    return panels, centre, scale
