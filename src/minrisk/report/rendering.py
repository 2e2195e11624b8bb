"""From templates and figures to HTML."""

import functools
import io
import re
import warnings
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from minrisk.files.cells import counted
from minrisk.plots.style import color
from minrisk.report import methods, wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GROUP_ID = re.compile(r'<g id="[^"]*"')


@functools.cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("minrisk.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.globals |= {"words": wording, "methods": methods, "zip": zip, "color": color}
    environment.filters |= {
        "percent": wording.percent,
        "number": wording.number,
        "whole": "{:,}".format,
        "counted": counted,
        "series": wording.series,
        "svg": inline_svg,
    }
    return environment


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def inline_svg(figure: "Figure", salt: str) -> Markup:
    """A figure as an element. Its text stays text, and `salt` keeps its ids apart from others'."""
    from matplotlib import rc_context

    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": salt, "svg.image_inline": True}
    no_metadata, text = dict.fromkeys(("Creator", "Date", "Format", "Type")), io.StringIO()
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure.savefig(text, format="svg", dpi=150, metadata=no_metadata)
    svg = text.getvalue()
    # Every figure numbers its groups from 1, and nothing refers to them.
    return Markup(_GROUP_ID.sub("<g", svg[svg.index("<svg") :]))
