"""From a silhouette to a string of primitives: strokes by their direction, and curves.

The outline is cut into the lines and circular arcs of least squared error plus a price a piece.
Dynamic programming finds that optimum. All lengths are shares of the silhouette's size, so the
string does not depend on position or scale.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import ndimage

from minrisk.core.arrays import Flags, Floats
from minrisk.core.errors import InputError, require_positive
from minrisk.core.extras import needing

STROKES = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")
CURVES = ("CONVEX", "CONCAVE")
PRIMITIVES = STROKES + CURVES
DETAIL = 0.02

_POINTS = 200, 1000  # along the outline, at least and at most
_LEAST_TURN = np.radians(60)  # of a curve; a flatter arc is taken for strokes


@dataclass(frozen=True, eq=False)
class Primitive:
    """One piece of an outline: its name, and the (n, 2) points x, y that it covers."""

    name: str
    points: Floats

    def __repr__(self) -> str:
        return self.name


def boundary(mask: Flags) -> Floats:
    """The outer outline as (n, 2) points x, y, clockwise on the screen, between the pixels."""
    with needing("images"):
        from skimage.measure import find_contours

    # A little blur removes the pixels' steps. The mask's own share keeps a thin part attached.
    field = np.pad(mask, 3).astype(np.float32)
    field = 0.85 * ndimage.gaussian_filter(field, 1.0) + 0.15 * field
    rings = find_contours(field, 0.5, "high") or find_contours(np.pad(mask, 3), 0.5, "high")
    ring: Floats = max((ring[:-1, ::-1] - 3 for ring in rings), key=lambda ring: abs(area(ring)))
    return ring if area(ring) > 0 else ring[::-1]


def area(ring: Floats) -> float:
    """The shoelace formula. With y downwards it is positive for a clockwise ring."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def steps_along(ring: Floats) -> Floats:
    """The distance from each point of a closed outline to the next."""
    return np.asarray(np.linalg.norm(np.roll(ring, -1, axis=0) - ring, axis=1))


def _evenly(ring: Floats, spacing: float) -> Floats:
    along = np.r_[0, steps_along(ring).cumsum()]
    at = np.linspace(0, along[-1], int(np.clip(along[-1] / spacing, *_POINTS)), endpoint=False)
    return np.column_stack([np.interp(at, along[:-1], c, period=along[-1]) for c in ring.T])


def _costs(path: Floats, price: float) -> tuple[Floats, Floats]:
    """The squared error and price of a line, and of an arc, from point i to j, for all i < j."""
    i, j = np.triu_indices(len(path), 1)

    def mean(values: Floats) -> Any:
        sums = np.r_[0, values.cumsum()]
        return (sums[j + 1] - sums[i]) / (j + 1 - i)

    x, y = path.T
    z = x * x + y * y
    mx, my, mz = mean(x), mean(y), mean(z)
    xx, yy, xy = mean(x * x) - mx * mx, mean(y * y) - my * my, mean(x * y) - mx * my
    xz, yz, zz = mean(x * z) - mx * mz, mean(y * z) - my * mz, mean(z * z) - mz * mz
    off_line = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)  # the lesser eigenvalue

    # On a circle z = 2 a x + 2 b y + c, and a point at a small distance d misses that by 2 r d.
    determinant = xx * yy - xy * xy + 1e-18
    a, b = (yy * xz - xy * yz) / (2 * determinant), (xx * yz - xy * xz) / (2 * determinant)
    squared_radius = (a - mx) ** 2 + (b - my) ** 2 + xx + yy
    off_arc = (zz - 2 * (a * xz + b * yz)) / (4 * squared_radius)

    # Up a mast and down again is near one line, but is not one stroke.
    length, chord = (j - i) * np.median(steps_along(path)), np.hypot(x[j] - x[i], y[j] - y[i])
    turn = length / np.sqrt(squared_radius)
    is_line = (chord > 0.8 * length) | (j == i + 1)
    is_arc = (turn > _LEAST_TURN) & (abs(chord / length - abs(np.sinc(turn / 2 / np.pi))) < 0.15)
    is_arc &= (turn < 7) & (chord < 0.98 * length)
    # A curve costs nearly as much as the sides that could stand for it, or corners would be curves.
    sides = np.clip(0.9 + 2 * turn / np.pi, 1.9, 2.7)
    lines, arcs = np.full((2, len(path), len(path)), np.inf)
    lines[i, j] = np.where(is_line, off_line * length + price, np.inf)
    arcs[i, j] = np.where(is_arc, off_arc * length + sides * price, np.inf)
    return lines, arcs


def _pieces(ring: Floats, price: float) -> list[tuple[int, int, bool]]:
    """The cheapest way round from point 0: each piece's start, its end, and whether it curves."""
    lines, arcs = _costs(np.r_[ring, ring[:1]], price)
    costs = np.minimum(lines, arcs).T.copy()
    least, previous = np.zeros(len(costs)), [0]
    for end in range(1, len(costs)):
        totals = least[:end] + costs[end, :end]
        previous.append(int(totals.argmin()))
        least[end] = totals.min()
    cuts = [len(ring)]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return [(i, j, bool(arcs[i, j] < lines[i, j])) for i, j in pairwise(cuts[::-1])]


def _name(points: Floats, is_curve: bool) -> str:
    if is_curve:
        return CURVES[area(points) < 0]
    dx, dy = np.polyfit(np.arange(len(points)), points, 1)[0]
    return STROKES[round(np.arctan2(-dy, dx) / (np.pi / 4)) % 8]


def _joint_name(first: Primitive, second: Primitive) -> str | None:
    """The name of two neighbours that are one piece, or None.

    Strokes of one direction are. With no corner between them, so are like curves, or a curve and
    a stroke of under half its length.
    """
    if first.name in STROKES and second.name in STROKES:
        return first.name if first.name == second.name else None
    reach = [-1 if p.name in STROKES else 1 + len(p.points) // 5 for p in (first, second)]
    before = first.points[-1] - first.points[::-1][reach[0]]
    after = second.points[reach[1]] - second.points[0]
    is_smooth = before @ after > 0.7 * np.linalg.norm(before) * np.linalg.norm(after)
    short, long = sorted([first, second], key=lambda piece: len(piece.points))
    is_end = short.name in STROKES and 2 * len(short.points) < len(long.points)
    return long.name if is_smooth and (is_end or short.name == long.name) else None


def _joined(pieces: list[Primitive]) -> list[Primitive]:
    for k in reversed(range(len(pieces))):
        if len(pieces) > 1 and (name := _joint_name(pieces[k - 1], pieces[k])):
            pieces[k - 1] = Primitive(name, np.r_[pieces[k - 1].points, pieces[k].points[1:]])
            del pieces[k]
    return pieces


def primitives(mask: Flags, detail: float = DETAIL) -> list[Primitive]:
    """A silhouette's outline, clockwise from the piece that starts furthest to the lower left.

    A step or a bump counts if it is more than about `detail` times the silhouette's size, which
    is the diagonal of the box round it.
    """
    if not 0.002 <= require_positive("detail", detail) <= 0.2:
        raise InputError(f"detail must be from 0.002 to 0.2, not {detail!r}.")
    outline = boundary(mask)
    centre, size = outline.mean(axis=0), float(np.linalg.norm(np.ptp(outline, axis=0)))
    ring = _evenly((outline - centre) / size, detail / 3)
    ring = _evenly(ndimage.gaussian_filter1d(ring, 0.7, axis=0, mode="wrap"), detail / 3)
    price = detail**3 / 4  # about the squared error of leaving out a bump of that size
    # The first cut is forced, so the search is repeated from one that it chose freely.
    pieces = _pieces(ring, price)
    ring = np.roll(ring, -pieces[len(pieces) // 2][0], axis=0)
    path = np.r_[ring, ring[:1]] * size + centre
    found = [
        Primitive(_name(path[i : j + 1], is_curve), path[i : j + 1])
        for i, j, is_curve in _pieces(ring, price)
    ]
    found = _joined(found)
    first = int(np.argmin([piece.points[0] @ [1, -1] for piece in found]))
    return found[first:] + found[:first]
