"""The options for classifying pixels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from minrisk.cli.options.common import Options, option


@dataclass(kw_only=True)
class MarkOptions(Options):
    """For fit and test."""

    regions: Annotated[
        Path | None,
        option(
            metavar="FILE",
            help="For an image in place of TABLE: a label image, a table of rectangles or GeoJSON.",
        ),
    ] = None
    names: Annotated[
        str | None, option(metavar="A,B", help="Names for the regions marked 1, 2 and so on.")
    ] = None


@dataclass(kw_only=True)
class RegionOptions(MarkOptions):
    """For fit."""

    chromaticity: Annotated[
        bool, Option("--chromaticity", help="Classify pixels by hue alone, for uneven light.")
    ] = False


@dataclass(kw_only=True)
class MapOptions(Options):
    """For apply."""

    smooth: Annotated[
        int | None, Option(metavar="N", min=1, help="Smooth an image's map over N x N pixels.")
    ] = None
    colours: Annotated[
        str | None, option(metavar="A=blue,B=#e69f00", help="The colours of classes in a map.")
    ] = None
    # Text, since every path among the options but `output` counts as an input.
    confidence: Annotated[
        str | None, option(metavar="FILE", help="Write the map's confidence to this .tif file.")
    ] = None
