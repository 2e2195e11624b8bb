"""The options for measuring objects."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from minrisk.cli.options.common import Options, option


@dataclass(kw_only=True)
class ObjectOptions(Options):
    """For measure, and for fit on a folder of pictures."""

    whole: Annotated[bool, Option("--whole", help="Take each picture as one object.")] = False
    min_area: Annotated[
        int | None, option(metavar="PIXELS", help="The smallest object in a picture.")
    ] = None
    contrast: Annotated[
        float | None,
        option(metavar="C", help="An object's least difference from its background; white is 1."),
    ] = None
    separate: Annotated[bool, Option("--separate", help="Part objects that touch.")] = False
    border: Annotated[
        Literal["partial", "skip", "keep"] | None,
        option(
            metavar="partial|skip|keep",
            help="Objects at a picture's border get no size and shape, no row, or everything.",
        ),
    ] = None
    grey: Annotated[bool, Option("--grey", help="Measure objects without their colour.")] = False

    @property
    def measuring(self) -> dict[str, Any]:
        """Those of these options that were given."""
        own = [f for f in fields(ObjectOptions) if f.name != "json"]
        return {f.name: value for f in own if (value := getattr(self, f.name)) is not f.default}


@dataclass(kw_only=True)
class AnnotationOptions(Options):
    """For apply."""

    no_annotate: Annotated[
        bool, Option("--no-annotate", help="Draw no copies of pictures with their objects marked.")
    ] = False


@dataclass(kw_only=True)
class Measure(ObjectOptions):
    """Find the objects in pictures, and measure them."""

    images: Annotated[
        list[Path],
        Argument(
            metavar="IMAGES...",
            help="Pictures, or folders of them. The names of sub-folders become classes.",
        ),
    ]
    output: Annotated[
        Path | None,
        option("--output", "-o", metavar="TABLE", help="Write the rows here, not to the screen."),
    ] = None
    annotate: Annotated[
        bool, Option("--annotate", help="Draw copies of the pictures with their objects marked.")
    ] = False

    @property
    def sources(self) -> list[Path]:
        return self.images
