"""The colours of classes, in figures and in the colour tables of maps."""

# Six of Okabe and Ito's colours and Tol's indigo. Each later one is the farthest in CIELAB from
# those before it, under the worst of normal, protan, deutan and tritan vision.
COLORS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288",
    "#553311", "#bbcc77", "#8888ff", "#225555", "#eebbaa", "#443366", "#aa5533",
    "#770033", "#ddbbdd", "#ff5577", "#bb9944", "#555500", "#bb3388", "#2255cc",
    "#cccc44", "#996655", "#aa0033", "#7799ee", "#992299",
)  # fmt: skip


def palette(count: int) -> list[str]:
    """A colour for each of `count` classes, as "#rrggbb". They repeat after 26.

    >>> palette(2)
    ['#0072b2', '#e69f00']
    """
    return [color(k) for k in range(count)]


def color(k: int) -> str:
    return COLORS[k % len(COLORS)]
