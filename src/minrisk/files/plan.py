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
from numpy.typing import NDArray

from minrisk.core.blocks import map_blocks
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
from minrisk.files.table import Table

HEAD_BYTES, HEAD_LINES = 1 << 16, 200
_WORDS = r"^[A-Za-z][A-Za-z0-9_.+-]{0,99}$"
_SCANNED_BYTES = 1 << 18  # at a time, which stay in the cache


def head_of(source: Source) -> bytes | None:
    """The first lines, if they are a small part of the file."""
    lines = re.compile(rb"(?:[^\n]*+\n){%d}" % HEAD_LINES).match(source.data)
    end = source.data.find(b"\n", max(HEAD_BYTES, lines.end())) + 1 if lines else 0
    return source.data[:end] if 0 < 4 * end < len(source.data) else None


def _after(rows: Source, lines: int) -> int:
    start = 0
    for _ in range(lines):
        start = rows.data.find(b"\n", start) + 1
    return start


def _count_codes(text: NDArray[np.uint8], marks: bytes) -> int:
    """How often a 0 and another digit stand at the start, or after one of the marks."""
    is_mark = np.isin(np.arange(256), list(marks))

    def count(span: slice) -> int:
        block = text[span.start : span.stop + 2]
        is_other = block - np.uint8(ord("0")) > 9
        is_run = (block[1:-1] == ord("0")) & (is_other[:-2] > is_other[2:])
        is_run &= block[:-2] != ord(".")
        return int(is_mark[block[:-2][is_run]].sum())

    at_start = bool(re.fullmatch(rb"0[0-9]", text[:2].tobytes()))
    return at_start + sum(map_blocks(count, len(text), _SCANNED_BYTES))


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
        for column, text in zip(head.columns.values(), head.cells, strict=True):
            values = column.values
            is_plain = values.dtype.is_numeric() and values.count() and not column.lows
            types.append(values.dtype if is_plain else pl.String())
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
        start = _after(rows, skip)
        if pl.Int64 in self.types and self._may_hide_codes(texts, rows, start):
            types = [pl.String() if dtype == pl.Int64 else dtype for dtype in self.types]
            return replace(self, types=types).parse(rows, skip)
        columns = {c.name: self._as_in_head(c) for c in frame}
        others = [text for text in texts if columns[text.name] is None]
        if frame.is_empty() or not self._is_regular(frame, others, rows, start):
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

    def _may_hide_codes(self, texts: list[pl.Series], rows: Source, start: int) -> bool:
        """Whether the rows have more words such as 007 than the texts do: Polars reads it as 7."""
        marks = self.head.dialect.separator + '\n"\t '
        found = _count_codes(np.frombuffer(rows.data, np.uint8, offset=start), marks.encode())
        code = f"(^|[{pl.escape_regex(marks)}])0[0-9]"
        return found > 0 and found > sum(text.str.count_matches(code).sum() for text in texts)

    def _as_in_head(self, cells: pl.Series) -> Column | None:
        """The column, if it plainly is what it was in the head: numbers, codes or tidy words."""
        if cells.dtype != pl.String:
            is_suspect = cells.dtype == pl.Float64 and math.isnan(cells.sum())
            return Column(cells.fill_nan(None) if is_suspect else cells)
        if self.head.columns[cells.name].values.dtype == pl.Int64:
            whole = cells.cast(pl.Int64, strict=False)
            is_same = whole.count() == cells.count() > 0 and not is_zero_padded(cells).any()
            return Column(whole) if is_same else None
        words = cells.unique().drop_nulls()
        if words.str.contains("^[0-9]{1,18}$").all() and is_zero_padded(words).any():
            return Column(cells)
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
        self, frame: pl.DataFrame, texts: list[pl.Series], rows: Source, start: int
    ) -> bool:
        """Whether there is nothing that Polars passes over in silence."""
        dialect, data = self.head.dialect, rows.data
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
