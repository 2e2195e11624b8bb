"""Structural recognition: an outline belongs to the class whose grammar derives its string."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minrisk.core.arrays import Data, Floats
from minrisk.core.errors import InputError, listed
from minrisk.vision.contours import DETAIL, PRIMITIVES, Primitive, primitives
from minrisk.vision.finding import silhouette

if TYPE_CHECKING:
    from minrisk.vision.parsers import Parser

MOST_PRIMITIVES = 100

_MIRRORED = {"N": "S", "NE": "SE", "NW": "SW", "S": "N", "SE": "NE", "SW": "NW"}


@dataclass(frozen=True, eq=False)
class Part:
    """A node of a description: a rule's name, and the parts or primitives that it consists of."""

    name: str
    parts: "list[Part | Primitive]"

    @property
    def points(self) -> Floats:
        """The stretch of the outline that it covers, as (n, 2) points x, y."""
        return np.concatenate([part.points for part in self.parts])

    def find(self, name: str) -> "list[Part]":
        """Every part of this name, at any depth."""
        inner = (part.find(name) for part in self.parts if isinstance(part, Part))
        return [self] * (self.name == name) + [part for found in inner for part in found]

    def __repr__(self) -> str:
        return f"{self.name}({' '.join(map(repr, self.parts))})"

    def __str__(self) -> str:
        if not any(isinstance(part, Part) for part in self.parts):
            return f"{self.name}: {' '.join(map(str, self.parts))}"
        lines = [self.name]
        for part in self.parts:
            branch, stem = ("└─ ", "   ") if part is self.parts[-1] else ("├─ ", "│  ")
            lines.append(branch + str(part).replace("\n", "\n" + stem))
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Description:
    """What the grammars make of one outline. Printing it draws the tree.

    Attributes
    ----------
    primitives : list of Primitive
    trees : {class: Part}
        The description under each grammar that parses the outline, in the grammars' order.
    """

    primitives: list[Primitive]
    trees: dict[str, Part]

    @property
    def string(self) -> str:
        return " ".join(piece.name for piece in self.primitives)

    @property
    def predicted(self) -> str | None:
        """The first class that parses, or None."""
        return next(iter(self.trees), None)

    @property
    def tree(self) -> Part | None:
        return next(iter(self.trees.values()), None)

    @property
    def status(self) -> str:
        """`ok` if one grammar parses, `doubtful` if several do, and `unknown` if none does."""
        return ("unknown", "ok", "doubtful")[min(len(self.trees), 2)]

    def __repr__(self) -> str:
        return f"Description({self.predicted!r}, {self.string!r})"

    def __str__(self) -> str:
        return "\n".join(map(str, self.trees.values())) or f"No grammar parses {self.string}"


def _part(node: Any, pieces: Sequence[Primitive]) -> "Part | Primitive":
    if not hasattr(node, "children"):  # a token
        return Primitive(node.type, pieces[int(node)].points)
    parts = [_part(child, pieces) for child in node.children]
    return Part(str(node.data), [p for p in parts if isinstance(p, Primitive) or p.parts])


def trace(image: Data, detail: float = DETAIL) -> list[Primitive]:
    """The outline of the largest object in a file, an array or a boolean mask, as primitives.

    Examples
    --------
    >>> y, x = np.mgrid[:100, :200]
    >>> trace((np.hypot(x - 100, y - 90) < 80) & (y < 90))
    [CONVEX, W]
    """
    return primitives(silhouette(image), detail)


class Grammars:
    """One context-free grammar for each class, in Lark's notation, over the primitives.

    Parameters
    ----------
    grammars : {class: text, or a .lark file}
        The first rule of each describes the whole outline, clockwise from any of its pieces.
    detail : float
        The least step that counts, as a share of the silhouette's diagonal.
    mirror : bool
        Whether an object may also face the other way.

    Examples
    --------
    >>> shapes = Grammars({"box": "box: N E S W", "house": "house: N roof S W\\nroof: NE SE"})
    >>> y, x = np.mgrid[:120, :120]
    >>> found = shapes.classify((abs(x - 60) < 40) & (y > 10 + abs(x - 60)) & (y < 110))
    >>> found.predicted, found.tree
    ('house', house(N roof(NE SE) S W))
    """

    def __init__(
        self, grammars: Mapping[str, str | Path], detail: float = DETAIL, mirror: bool = False
    ) -> None:
        from minrisk.vision.parsers import Parser

        if not grammars:
            raise InputError("There are no grammars. Give one for each class.")
        self.detail, self.mirror = detail, mirror
        self._parsers = {name: Parser(given, name) for name, given in grammars.items()}

    @classmethod
    def read(
        cls, folder: str | os.PathLike[str], detail: float = DETAIL, mirror: bool = False
    ) -> Self:
        """The grammars in a folder, each in a file CLASS.lark."""
        if not (paths := sorted(Path(folder).glob("*.lark"))):
            raise InputError(f"{folder} is not a folder with .lark files, one for each class.")
        return cls({path.stem: path for path in paths}, detail, mirror)

    def __repr__(self) -> str:
        return f"Grammars({listed(self._parsers)})"

    def classify(self, image: Data) -> Description:
        """Trace and parse the largest object in a file, an array or a boolean mask."""
        return self.parse(trace(image, self.detail))

    def parse(self, string: str | Sequence[Primitive]) -> Description:
        """Parse what `trace` gave, or names with spaces between them."""
        if isinstance(string, str):
            string = [Primitive(name, np.empty((0, 2))) for name in string.split()]
        if strangers := {piece.name for piece in string} - set(PRIMITIVES):
            raise InputError(f"{listed(sorted(strangers))} is not among {listed(PRIMITIVES)}.")
        if len(string) > MOST_PRIMITIVES:
            raise InputError(
                f"The outline has {len(string)} primitives, past the limit of {MOST_PRIMITIVES}. "
                "Give a larger detail."
            )
        trees = {name: self._derive(parser, string) for name, parser in self._parsers.items()}
        return Description(list(string), {name: tree for name, tree in trees.items() if tree})

    def _derive(self, parser: "Parser", pieces: Sequence[Primitive]) -> Part | None:
        tokens = [(piece.name, place) for place, piece in enumerate(pieces)]
        # In a mirror the pieces come in reverse, each walked backwards: only up and down swap.
        mirrored = [(_MIRRORED.get(name, name), place) for name, place in reversed(tokens)]
        for string in [tokens, mirrored][: 1 + self.mirror]:
            if (tree := parser.derive(string)) is not None:
                root = _part(tree, pieces)
                return root if isinstance(root, Part) else Part(parser.start, [root])
        return None
