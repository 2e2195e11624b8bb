"""When two texts are the same, and text columns as numbers."""

import re
import unicodedata
from typing import Any

import narwhals as nw
import numpy as np

from minrisk.core.arrays import Data, Floats

Levels = dict[int, list[str]]
"""The values seen in each text column, by its place. A value's number is its place in the list."""


def folded(text: str) -> str:
    """What is left of a text without its case and spacing. Genotypes, as Aa and AA, keep case."""
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("_", " ").split())
    plain = re.sub(r"^'(?=[=+@-])", "", plain)  # the mark that keeps a formula from a spreadsheet
    if re.fullmatch(r"-?[0-9]+\.[0-9]*", plain):  # 1.0 is 1, but 007 is not 7
        return plain.rstrip("0").rstrip(".")
    if re.fullmatch(r"(?i)([a-z])\1", plain):
        return plain
    # A gap between digits means something: plot 1 12 is not plot 11 2.
    return re.sub(r"(?<![0-9]) | (?![0-9])", "", plain.removesuffix(".") or plain).casefold()


def _columns(X: Data) -> list[tuple[Any, Any]] | None:
    """Each column's values and its empty cells, if X is a table."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return [(c.to_numpy(), c.is_null().to_numpy()) for c in frame.iter_columns()]
    cells = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if cells.ndim != 2 or cells.dtype.kind not in "OU":
        return None
    return [(c, np.array([v is None or v != v for v in c.tolist()], bool)) for c in cells.T]


def code_text(X: Data, levels: Levels, *, learn: bool) -> Floats | None:
    """X with its text numbered, or None if it has none. A value never seen is missing.

    With `learn`, new values are added to `levels` instead, after those already there.
    """
    columns = _columns(X) or []
    for j, (values, is_empty) in enumerate(columns if learn else ()):
        if values.dtype.kind in "OU" and any(isinstance(v, str) for v in values[~is_empty]):
            known = levels.setdefault(j, [])
            known += sorted(set(map(str, values[~is_empty])) - set(known))
    if not (levels and columns):
        return None
    coded = np.full((len(columns[0][0]), len(columns)), np.nan)
    for j, (values, is_empty) in enumerate(columns):
        places = {value: place for place, value in enumerate(levels.get(j, ()))}
        present = values[~is_empty]
        coded[~is_empty, j] = [places.get(str(v), np.nan) for v in present] if places else present
    return coded
