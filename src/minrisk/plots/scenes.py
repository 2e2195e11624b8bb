"""An image with its marked regions, and its map."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image
from scipy.ndimage import binary_dilation

from minrisk.core.colours import COLORS
from minrisk.files.legends import MOST_CLASSES, colours_of
from minrisk.files.output import replacing
from minrisk.plots.canvas import PLAIN, axes, inches, key, shown, write
from minrisk.plots.pictures import TAG

if TYPE_CHECKING:
    from minrisk.files.images import Picture
    from minrisk.vision.maps import SceneMap
    from minrisk.workflow.scene_study import SceneStudy

_SIDE = 900  # pixels of a picture in a figure
_MOST_NUMBERED = 50


def _draw(ax: Axes | None, shades: Any, step: int, entries: list[tuple[str, str]]) -> Axes:
    """Pixels on axes that count the image's own, above a key of (name, colour)."""
    height, width = shades.shape[:2]
    ax = axes(ax, size=(6.4, float(np.clip(6 * height / width, 1.5, 5.5)) + 0.9))
    ax.imshow(shades, extent=(0, step * width, step * height, 0), interpolation="nearest")
    names, colours = zip(*entries[: len(COLORS)], strict=True)
    key(ax, [Patch(color=colour) for colour in colours], names)
    return ax


def _visible(picture: "Picture") -> Any:
    """RGBA. Unless it is a colour photograph, up to three bands are stretched to fill the range."""
    count = picture.values.shape[2]
    bands = {1: [0, 0, 0], 2: [0, 1, 1], 3: [0, 1, 2]}.get(count, [2, 1, 0])
    values = np.where(picture.valid[..., None], picture.values[..., bands], 0).astype(np.float64)
    low, high = 0, picture.white
    if (count, picture.white) != (3, 255) and picture.valid.any():
        low, high = np.percentile(values[picture.valid], [1, 99], axis=0)
    shades = ((values - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    return np.dstack([shades, picture.valid])


def regions(study: "SceneStudy", *, ax: Axes | None = None) -> Axes:
    """The marked regions on their image, in the colours of their classes."""
    view, classes = study.view, study.rule.classes_.tolist()
    colours, is_marked = colours_of(list(map(str, classes)), {}), view.classes >= 0
    shades = _visible(view.picture)
    shades[is_marked] = to_rgba_array(colours)[view.classes[is_marked]]
    shades[binary_dilation(is_marked, iterations=1 + len(shades) // 600) & ~is_marked] = 1
    ax = _draw(ax, shades, view.step, list(zip(map(str, classes), colours, strict=True)))
    table = study.regions
    numbered = table if len(table) <= _MOST_NUMBERED else table.drop_nulls("looks_like")
    for number, x, y, other in numbered[:_MOST_NUMBERED, ["region", "x", "y", "looks_like"]].rows():
        text, size = (f"{number}", 7) if other is None else (f"{number}?", 12)
        write(ax, x, y, text, 9, 9, fontsize=size, bbox=TAG, in_layout=False)
    return ax


def _coloured(result: "SceneMap", step: int = 1) -> Any:
    table = np.zeros((256, 4), np.uint8)
    for code, (_, colour) in result.legend.items():
        table[code] = np.rint(255 * np.array(to_rgba(colour)))
    return table.take(result.codes[::step, ::step], axis=0)


def _shares(result: "SceneMap") -> list[tuple[str, str]]:
    rows = result.areas["class", "code", "share"].rows()
    rows = [row for row in rows if row[2] or row[1] <= MOST_CLASSES]  # no key to absent rejections
    return [(f"{shown(name)} {share:.1%}", result.legend[code][1]) for name, code, share in rows]


def scene_map(result: "SceneMap", *, ax: Axes | None = None) -> Axes:
    """A map in colour, with each class's share."""
    step = -(-max(result.codes.shape) // _SIDE)
    return _draw(ax, _coloured(result, step), step * result.step, _shares(result))


def save_map(result: "SceneMap", path: str | os.PathLike[str]) -> None:
    """Write a PNG: the map, pixel for pixel and clear where there is no data, above its legend."""
    (height, width), entries = result.codes.shape, _shares(result)
    figure = Figure(dpi=np.clip(width / 9, 80, 600))
    names = [name for name, _ in entries]
    columns = max(1, int(width / figure.dpi / (0.8 + 1.2 * inches(names))))
    patches = [Patch(color=colour) for _, colour in entries]
    legend = figure.legend(patches, names, loc="upper left", ncols=columns, frameon=False)
    for text in legend.get_texts():
        text.set(**PLAIN)
    canvas = FigureCanvasAgg(figure)
    box = legend.get_window_extent(canvas.get_renderer())  # type: ignore[no-untyped-call]
    figure.set_size_inches(max(width, box.width + 20) / figure.dpi, box.height / figure.dpi + 0.15)
    canvas.draw()  # type: ignore[no-untyped-call]
    strip = Image.fromarray(np.asarray(canvas.buffer_rgba()))  # type: ignore[no-untyped-call]
    page = Image.new("RGBA", (max(width, strip.width), height + strip.height), "white")
    page.paste(Image.fromarray(_coloured(result)))
    page.paste(strip, (0, height))
    with replacing(path) as file:
        page.save(file, "PNG", compress_level=3)
