"""What is measured of a pixel: its bands, or its chromaticity."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from minrisk.core.arrays import Numbers
from minrisk.core.errors import InputError
from minrisk.core.inputs import LARGEST
from minrisk.files.cells import counted
from minrisk.files.images import ImageFile


@dataclass(frozen=True)
class Pixels:
    """How a rule reads pixels.

    Attributes
    ----------
    bands : list of str
        The names of the bands that an image must have.
    white : float
        Full brightness in the training image.
    is_photograph : bool
        Whether that image had no georeference. Between photographs, the bit depth is converted.
    chromaticity : bool
        Whether the features are each band's share of their sum, which dimmer light leaves alone.
    """

    bands: list[str]
    white: float
    is_photograph: bool
    chromaticity: bool

    @classmethod
    def of(cls, image: ImageFile, chromaticity: bool) -> Self:
        if chromaticity and image.bands < 2:
            raise InputError(f"Chromaticity needs colour, but {image.path} has one band.")
        numbered = [f"band {j + 1}" for j in range(image.bands)]
        bands = ["red", "green", "blue"] if image.is_colour else numbered
        return cls(bands, image.white, not image.is_georeferenced, chromaticity)

    @property
    def names(self) -> list[str]:
        """Of the features. The last share follows from the others, so it is left out."""
        return [f"{band} share" for band in self.bands[:-1]] if self.chromaticity else self.bands

    def gain(self, image: ImageFile, notes: list[str]) -> float:
        """What brings an image's values to the training image's scale, if the rule suits it."""
        if image.bands != len(self.bands):
            raise InputError(
                f"{image.path} has {counted(image.bands, 'band')}, but the rule was fitted on "
                f"{len(self.bands)}. Give an image with the same bands in the same order."
            )
        if image.white == self.white or self.chromaticity:
            return 1.0
        is_scaled = self.is_photograph and not image.is_georeferenced
        if is_scaled and {image.white, self.white} == {255, 65535}:
            notes.append(f"Scaled {image.path} to the bit depth of the training image.")
            return self.white / image.white
        notes.append(
            f"{image.path} has another type of value than the training image. "
            "Its values are used as they stand, so they must be in the same units."
        )
        return 1.0

    def features(self, planes: Numbers, gain: float = 1.0) -> Numbers:
        """The features (d, n) of bands (bands, n). Black has no hue, and counts as grey."""
        if planes.dtype == np.float64:
            planes = planes.clip(-LARGEST, LARGEST)
        if not self.chromaticity:
            return planes if gain == 1 else planes * gain
        total = planes.sum(axis=0, dtype=np.float64)
        shares = np.full(planes[:-1].shape, 1 / len(planes))
        np.divide(planes[:-1], total, out=shares, where=total > 0)
        return shares

    def table(self, planes: Numbers, gain: float) -> pl.DataFrame:
        return pl.DataFrame(dict(zip(self.names, self.features(planes, gain), strict=True)))
