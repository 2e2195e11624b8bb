"""The colours of a map's classes."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import ImageColor

from minrisk.core.colours import COLORS
from minrisk.core.errors import InputError, listed

MOST_CLASSES = 250
_NATURAL = dict.fromkeys(["water", "sea", "lake", "river"], COLORS[0])
_NATURAL |= dict.fromkeys(["forest", "trees", "vegetation"], COLORS[2])
_DISTINCT = 150  # the distance in RGB at which two colours are not confused


def colours_of(names: Sequence[str], chosen: Mapping[Any, str]) -> list[str]:
    """A "#rrggbb" for each class: the one chosen, or that its name suggests, or a spare one."""
    given = {str(name): colour for name, colour in chosen.items()}
    if strangers := given.keys() - set(names):
        raise InputError(f"There is no class {listed(strangers)} to colour, only {listed(names)}.")
    if wrong := [colour for colour in given.values() if not _is_colour(colour)]:
        raise InputError(f"{listed(wrong)} is not a colour, such as blue or #1f78b4.")
    taken = {name: ImageColor.getrgb(colour) for name, colour in given.items()}
    for name in names:
        colour = _NATURAL.get(name.lower(), name)
        if _is_colour(colour) and ImageColor.getrgb(colour) not in taken.values():
            taken.setdefault(name, ImageColor.getrgb(colour))

    def nearness(colour: tuple[int, ...]) -> float:
        return -min([_DISTINCT, *(math.dist(colour, other) for other in taken.values())])

    spare = sorted(map(ImageColor.getrgb, COLORS), key=nearness)
    others = itertools.cycle(spare)
    return ["#" + bytes(taken.get(name) or next(others)).hex() for name in names]


def _is_colour(text: str) -> bool:
    return text.lower() in ImageColor.colormap or bool(re.fullmatch(r"#[0-9a-fA-F]{6}", text))
