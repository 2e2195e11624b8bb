"""The colours and markers of every figure and map. Importing this does not load Matplotlib."""

from minrisk.core.colours import COLORS as COLORS
from minrisk.core.colours import color as color
from minrisk.core.colours import palette as palette

INK, MUTED, RULE, GRID = "#1f2933", "#5f6b76", "#aab2ba", "#e9ecef"

MARKERS = "o^sDvPX"
BLUE, ORANGE, RED = COLORS[0], COLORS[1], COLORS[5]
FEW = 8
"""Up to so many classes, colours alone tell them apart. More are named where they are drawn."""


def marker(k: int) -> str:
    """With the colours, these give 182 different pairs."""
    return MARKERS[k % len(MARKERS)]
