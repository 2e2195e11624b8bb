"""The quick way through a large delimited file: learn from its head, then parse rows to types.

`Plan.of` turns the table found in the head into a plan, and `Plan.parse` applies it to a batch of
rows, or to the whole file. Rows that hold anything out of the ordinary are left to the general way.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from minrisk.files.cells import (
    BELOW_LIMIT,
    MISSING_NUMBER,
    Column,
    is_zero_padded,
    stacked,
    tidied,
    type_columns,
)
from minrisk.files.layout import may_be_footer
from minrisk.files.reading import MOST_CELL_BYTES, Reading
from minrisk.files.source import Source
from minrisk.files.table import LABEL_NAMES, Table

HEAD_BYTES, HEAD_LINES = 1 << 16, 200
_WORDS = r"^[A-Za-z][A-Za-z0-9_.+-]{0,99}$"


def head_of(source: Source) -> bytes | None:
    """The first lines, if they are a small part of the file."""
    lines = re.compile(rb"(?:[^\n]*+\n){%d}" % HEAD_LINES).match(source.data)
    end = source.data.find(b"\n", max(HEAD_BYTES, lines.end())) + 1 if lines else 0
    return source.data[:end] if 0 < 4 * end < len(source.data) else None


@dataclass(frozen=True)
class Plan:
    """How to parse the rows of a file, given the table in its head.

    `types` has an entry for each column. Those that are String are typed after parsing, cell by
    cell. `marker` is the file's word for a missing number.
    """

    head: Table
    reading: Reading
    types: list[pl.DataType]
    marker: str | None

    @classmethod
    def of(cls, head: Table, reading: Reading) -> Self:
        types, markers = [], Counter[str]()
        ends = head.names[0], head.names[-1]
        for (name, column), text in zip(head.columns.items(), head.cells, strict=True):
            values = column.values
            # Whole numbers at either end are often labels or codes, and a later one may be 007.
            is_code = values.dtype == pl.Int64 and (name in ends or name.lower() in LABEL_NAMES)
            is_plain = values.dtype.is_numeric() and values.count() and not column.lows
            types.append(values.dtype if is_plain and not is_code else pl.String())
            if is_plain and values.null_count() > text.null_count():
                markers.update(text.filter(values.is_null()).drop_nulls())
        return cls(head, reading, types, max(markers, key=markers.__getitem__, default=None))

    @property
    def lead(self) -> int:
        """How many lines stand above the data."""
        return int(self.head.lines[0]) - 1

    def parse(self, rows: Source, skip: int = 0) -> Table | None:
        """The table in these rows, after `skip` lines; None unless they are all like the head's."""
        end = rows.data[-1000:]
        blanks = max(0, end[len(end.rstrip(b"\r\n")) :].count(b"\n") - 1)
        try:
            frame = self._split(rows.content, skip, self.types)[: -blanks or None]
        except pl.exceptions.PolarsError:
            return None
        texts = [column for column in frame if column.dtype == pl.String]
        columns = {c.name: self._as_in_head(c) for c in frame}
        others = [text for text in texts if columns[text.name] is None]
        if frame.is_empty() or not self._is_regular(frame, others, rows, skip):
            return None
        retyped = pl.DataFrame([tidied(text.str.normalize("NFC")) for text in others])
        cells = {text.name: text for text in (*texts, *retyped)}
        for column in type_columns(retyped, self.head.dialect.decimal, self.reading):
            columns[column.values.name] = column

        def spelled(names: Sequence[str]) -> list[pl.Series]:
            found = cells
            if unread := {name for name in names if name not in cells}:
                places = [j for j, name in enumerate(columns) if name in unread]
                more = self._split(rows.content, skip, [pl.String()] * len(columns), places)
                found = cells | {text.name: tidied(text) for text in more[: frame.height]}
            return [found[name] for name in names]

        lines = np.arange(skip + 1, skip + 1 + frame.height)
        return replace(
            self.head, columns={n: c for n, c in columns.items() if c}, spelled=spelled, lines=lines
        )

    def _as_in_head(self, cells: pl.Series) -> Column | None:
        """The column, if it plainly is what it was in the head: numbers, or tidy words."""
        if cells.dtype != pl.String:
            is_suspect = cells.dtype == pl.Float64 and math.isnan(cells.sum())
            return Column(cells.fill_nan(None) if is_suspect else cells)
        if self.head.columns[cells.name].values.dtype == pl.Int64:
            whole = cells.cast(pl.Int64, strict=False)
            is_same = whole.count() == cells.count() > 0 and not is_zero_padded(cells).any()
            return Column(whole) if is_same else None
        words = cells.unique().drop_nulls()
        is_word = words.str.contains(_WORDS) & ~words.is_in(MISSING_NUMBER)
        is_word &= words.cast(pl.Float64, strict=False).is_null() & ~words.str.contains(BELOW_LIMIT)
        return Column(cells) if len(words) and is_word.all() else None

    def _split(
        self,
        content: Path | bytes,
        skip: int,
        types: list[pl.DataType],
        places: list[int] | None = None,
    ) -> pl.DataFrame:
        schema = {str(j): dtype for j, dtype in enumerate(types)}
        markers = {j: self.marker for j in schema if self.marker and schema[j] != pl.String}
        frame = pl.read_csv(
            content,
            has_header=False,
            skip_lines=skip,
            separator=self.head.dialect.separator,
            decimal_comma=self.head.dialect.decimal == ",",
            schema=schema,
            columns=places,
            null_values=markers or None,
            glob=False,
        )
        names = self.head.names
        frame.columns = [names[int(j)] for j in frame.columns]
        return frame

    def _is_regular(
        self, frame: pl.DataFrame, texts: list[pl.Series], rows: Source, skip: int
    ) -> bool:
        """Whether there is nothing that Polars passes over in silence."""
        dialect, data = self.head.dialect, rows.data
        start = 0
        for _ in range(skip):
            start = data.find(b"\n", start) + 1
        if dialect.decimal == "," and data.find(b".", start) >= 0:  # it may mark thousands
            return False
        for _, text in stacked(pl.DataFrame(texts)):
            is_long = text.str.len_bytes() > MOST_CELL_BYTES
            if is_long.any() or text.str.contains_any(['"', "\r", "\n"]).any():
                return False
        gappy = [column for column in frame if column.has_nulls()]
        if dialect.separator == " " and gappy:  # a run of spaces is one separator
            return False
        if frame[:, -1].has_nulls():  # it may be a short row or a blank one
            marks = data[start:].count(dialect.separator.encode())
            if marks != frame.height * (frame.width - 1) or any(
                text.str.contains(dialect.separator, literal=True).any() for text in texts
            ):
                return False
        if len(gappy) == frame.width and np.all([c.is_null() for c in gappy], axis=0).any():
            return False
        return self.reading.footer == 0 or not may_be_footer(frame.row(-1))
