"""An outline as primitives, under the tree that describes it."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from minrisk.core.arrays import Floats
from minrisk.plots.canvas import SIZE, axes, shown, write
from minrisk.plots.style import INK, MUTED, RULE, color
from minrisk.vision.contours import Primitive

if TYPE_CHECKING:
    from minrisk.vision.grammars import Description, Part

_LEVEL, _SLOT, _OUTLINE = 0.5, 0.5, 2.6  # inches: a level of the tree, a leaf, and the outline


def _depth(node: "Part | Primitive") -> int:
    return 0 if isinstance(node, Primitive) else 1 + max(map(_depth, node.parts))


def _width(node: "Part | Primitive") -> float:
    own = max(_SLOT, 0.08 * len(shown(node.name)) + 0.1)
    return own if isinstance(node, Primitive) else max(own, sum(map(_width, node.parts)))


def _branch(
    ax: Axes, node: "Part | Primitive", left: float, y: float, colour: str, names: list[str]
) -> list[tuple[Primitive, str]]:
    """Draw a node above its parts. Each primitive gets the colour of the part that it is in."""
    x, box = left + _width(node) / 2, {"facecolor": "white", "linewidth": 0, "pad": 1.5}
    if isinstance(node, Primitive):
        write(ax, x, y, node.name, color=colour, fontsize=SIZE - 1.5, weight="bold", bbox=box)
        return [(node, colour)]
    names += [node.name] * (node.name not in names)
    write(ax, x, y, shown(node.name), bbox=box)
    pieces, left = [], x - sum(map(_width, node.parts)) / 2
    for part in node.parts:
        elbow = np.repeat([x, left + _width(part) / 2], 2), y - _LEVEL * np.array([0, 0.5, 0.5, 1])
        ax.plot(*elbow, color=RULE, linewidth=0.9)
        place = names.index(node.name)
        pieces += _branch(ax, part, left, y - _LEVEL, color(place - 1) if place else INK, names)
        left += _width(part)
    return pieces


def _outline(ax: Axes, pieces: list[tuple[Primitive, str]], width: float) -> None:
    ring = np.concatenate([piece.points for piece, _ in pieces])
    if not len(ring):  # a string that was typed
        return
    middle = (ring.min(axis=0) + ring.max(axis=0)) / 2
    scale = min(np.array([width - 1, _OUTLINE - 0.7]) / np.ptp(ring, axis=0))

    def placed(points: Floats) -> Floats:
        return np.asarray((points - middle) * (scale, -scale) + (width / 2, _OUTLINE / 2))

    for piece, colour in pieces:
        points = placed(piece.points)
        ax.plot(*points.T, color=colour, linewidth=2.2, solid_capstyle="butt")
        ax.plot(*points[0], "o", color=INK, markersize=2.5, zorder=3)
        half = len(points) // 2
        dx, dy = points[min(half + 2, len(points) - 1)] - points[max(half - 2, 0)]
        dx, dy = np.array([dx, dy]) * 8 / np.hypot(dx, dy)  # the outside is to the left
        x, y = points[half]
        write(ax, x, y, piece.name, -dy, dx, color=colour, fontsize=SIZE - 2.5)


def description(found: "Description", *, ax: Axes | None = None) -> Axes:
    """The tree of an outline's parts, above the outline in the same colours."""
    tree = found.tree
    width, depth = (0, 0) if tree is None else (_width(tree), _depth(tree))
    left, width = max(0, 6 - width) / 2, max(6, width)
    top = _OUTLINE + 0.2 + _LEVEL * depth
    ax = axes(ax, size=(min(width, 24) + 0.3, min(top, 24) + 0.5))
    ax.set(xlim=(0, width), ylim=(0, top + 0.2), aspect="equal")
    ax.set_axis_off()
    if tree is None:
        write(ax, width / 2, top, "No grammar parses this outline", color=MUTED)
        pieces = [(piece, INK) for piece in found.primitives]
    else:
        pieces = _branch(ax, tree, left, top, INK, [])
    # The tree's own primitives may be those of the mirror image, as their names say.
    _outline(ax, pieces, width)
    return ax
