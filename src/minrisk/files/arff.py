"""Weka's ARFF: named and typed columns, over rows of comma-separated text."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.core.errors import InputError
from minrisk.files.delimited import split_fields
from minrisk.files.grid import Grid
from minrisk.files.layout import name_columns

_QUOTED = rb"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ATTRIBUTE = re.compile(rb"(?im)^[ \t]*+@attribute\s++(%b|[^\s{]++)\s*+(\{|\w+)" % _QUOTED)
_NUMBERS = (b"numeric", b"real", b"integer")


def read_arff(data: bytes, source: str, notes: list[str]) -> tuple[Grid, list[str]]:
    """The rows under their names, and the columns that are declared not to be numbers."""
    start = re.search(rb"(?im)^[ \t]*+@data\b[^\n]*", data)
    attributes = _ATTRIBUTE.findall(data, 0, start.start()) if start else []
    if start is None or not attributes:
        raise InputError(f"{source} is an ARFF file without its @attribute or @data lines.")
    body = b"\n" * data.count(b"\n", 0, start.start()) + data[start.end() :]
    if re.search(rb"(?m)^[ \t]*+\{", body):
        raise InputError(f"{source} is sparse ARFF. Save it with every value, or as CSV.")
    body = re.sub(rb"(?<![^\s,])(?:%b)|%%[^\n]*|\t" % _QUOTED, _as_csv, body)

    grid = split_fields(body, source, ",", notes)
    grid = grid.take(np.flatnonzero(grid.filled()))
    if not len(grid.lines):
        raise InputError(f"{source} has a header but no rows. Save it again with its data.")
    width = len(attributes)
    if (misfit := grid.misfits(width, width)).any():
        row = int(misfit.argmax())
        raise InputError(
            f"{grid.place(row)} has {grid.fields[row]} values for {width} attributes. "
            "Give one for each, with ? for what is missing."
        )
    names = [_unquoted(name).decode() for name, _ in attributes]
    cells = name_columns(grid.cells, names, True, notes)
    kinds = zip(cells.columns, attributes, strict=True)
    words = [name for name, (_, kind) in kinds if kind.lower() not in _NUMBERS]
    return replace(grid, cells=pl.DataFrame([c.replace("?", None) for c in cells])), words


def _unquoted(word: bytes) -> bytes:
    return re.sub(rb"\\(['\"\\%])", rb"\1", word[1:-1]) if word[0] in b"'\"" else word


def _as_csv(match: re.Match[bytes]) -> bytes:
    """A quoted value in double quotes, and a comment or a tab as padding."""
    return b" " if match[0][0] in b"%\t" else b'"%b"' % _unquoted(match[0]).replace(b'"', b'""')
