"""A rule for the pixels of an image."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.core.arrays import Numbers
from minrisk.evaluation.assessment import Assessment
from minrisk.files.images import ImageFile, ImageSource, open_image
from minrisk.vision.mapper import Mapper
from minrisk.vision.maps import SceneMap, map_image
from minrisk.vision.pixels import Pixels
from minrisk.workflow.marked import marked_pixels
from minrisk.workflow.rule import Rule

_SAMPLED_SIDE = 500


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SceneRule(Rule):
    """A `Rule` that also maps images.

    Attributes
    ----------
    pixels : Pixels
        The bands that it needs, and the features that it takes from them.
    codes : list of int
        Each class's value in a map.
    """

    pixels: Pixels
    codes: list[int]

    def map(
        self,
        image: ImageSource,
        path: str | os.PathLike[str] | None = None,
        *,
        smooth: int = 1,
        colours: Mapping[Any, str] | None = None,
        confidence: str | os.PathLike[str] | None = None,
    ) -> SceneMap:
        """Decide every pixel, a tile at a time.

        Parameters
        ----------
        image : path, or (height, width, bands) array
        path : path, optional
            A .tif file to write, with the image's georeference. Without it the map is in memory.
        smooth : int
            The side of a window over which posteriors are averaged before the decision.
        colours : {class: colour}, optional
            Each a name such as "blue", or "#rrggbb".
        confidence : path, optional
            A .tif file for the posterior of each pixel's likeliest class, in percent.
        """
        paths = (None if name is None else Path(name) for name in (path, confidence))
        with open_image(image) as opened:
            return map_image(opened, self._mapper(opened, smooth, colours), *paths)

    def _mapper(self, image: ImageFile, smooth: int = 1, colours: Any = None) -> Mapper:
        used = [self.pixels.names.index(name) for name in self.features]
        gain = self.pixels.gain(image, notes := list[str]())

        def features(planes: Numbers) -> Numbers:
            every = self.pixels.features(planes, gain)
            return every if len(used) == len(every) else every[used]

        return Mapper(self.model, self.codes, features, smooth, colours or {}, notes)

    def sample(self, image: ImageSource) -> pl.DataFrame:
        """The features of evenly spaced pixels, as a table for `estimate_priors`."""
        with open_image(image) as opened:
            gain, picture = self.pixels.gain(opened, []), opened.preview(_SAMPLED_SIDE)
        return self.pixels.table(picture.values[picture.valid].T, gain)

    def test_regions(
        self,
        image: ImageSource,
        regions: Any,
        *,
        label: str | None = None,
        names: Mapping[Any, str] | None = None,
        notes: list[str] | None = None,
    ) -> Assessment:
        """Decide the pixels of marked regions, which are given as to `study_scene`."""
        notes = [] if notes is None else notes
        own = dict(zip(self.codes, map(str, self.classes_.tolist()), strict=True))
        with open_image(image) as opened:
            marked = marked_pixels(opened, regions, self.pixels, label, None, names, notes, own=own)
        return self.test(marked.table, "class", notes)
