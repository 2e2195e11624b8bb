"""Cut a file into pieces that can each be read alone, as they would be read in the whole."""

import functools
import gzip
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast

import numpy as np
import polars as pl

from minrisk.core.errors import InputError
from minrisk.files.account import Skipped
from minrisk.files.arrays import scanning
from minrisk.files.encoding import as_utf8
from minrisk.files.formats import open_text, open_typed, plan_from
from minrisk.files.grid import Splice
from minrisk.files.layout import FOOTER_ROWS
from minrisk.files.plan import HEAD_BYTES, HEAD_LINES, Plan
from minrisk.files.reading import MOST_CELL_BYTES, Reading
from minrisk.files.source import GZIP, USUAL_GROWTH, Source, opening
from minrisk.files.table import Table

_CELL_BYTES = 8
_TEXT_GROWTH = 3  # from a file's bytes to its cells in memory
_START_BYTES = 4096
_BLANK = b' \t\r\n,;|"\0\x1a'
_OPEN_QUOTE = re.compile(rb'(?<![^\s,;|])"(?:[^"]++|"")*+\Z')


@dataclass(frozen=True)
class File:
    """`path` is for reading, on any machine, and `name` for messages."""

    name: str
    path: Path
    stamp: tuple[int, int]
    is_packed: bool
    start: bytes

    @classmethod
    def at(cls, path: Path) -> "File":
        with opening(path):
            with path.open("rb") as stream:
                is_packed = stream.read(2) == GZIP
            file = cls(str(path), path.absolute(), _stamp(path), is_packed, b"")
            with file.open() as stream:
                return replace(file, start=stream.read(_START_BYTES))

    @property
    def kind(self) -> str:
        return Source(self.name, self.start).kind

    @property
    def can_be_cut(self) -> bool:
        return self.kind == "text" or (self.kind == "Parquet" and not self.is_packed)

    def open(self) -> IO[bytes]:
        return cast(IO[bytes], (gzip.open if self.is_packed else open)(self.path, "rb"))

    def require_unchanged(self) -> None:
        with opening(self.name):
            stamp = _stamp(self.path)
        if stamp != self.stamp:
            raise InputError(f"{self.name} changed while it was being read. Try again.")

    def size(self) -> float:
        """About how many bytes its cells take in memory."""
        if self.kind == "text":
            return self.stamp[0] * _TEXT_GROWTH * (USUAL_GROWTH / 2 if self.is_packed else 1)
        rows, row_bytes = self.measure()
        return rows * row_bytes

    def measure(self) -> tuple[int, float]:
        """A Parquet file's rows, and about the bytes of each in memory."""
        with scanning(self.name, self.path) as scan:
            rows, head = scan.select(pl.len()).collect().item(), scan.head(100).collect()
        others = head.select(~pl.selectors.numeric()).estimated_size()
        return rows, _CELL_BYTES * head.width + others / max(1, head.height)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)


@dataclass(frozen=True)
class Piece:
    """The rows of a Parquet file after the first `before`, of which there are `count`."""

    file: File
    before: int
    count: int

    def read(self, reading: Reading) -> Table:
        with scanning(self.file.name, self.file.path) as scan:
            frame = scan.slice(self.before, self.count).collect()
        table = open_typed(self.file.name, "Parquet", frame, reading)
        return replace(table, lines=table.lines + self.before)


@dataclass(frozen=True)
class TextPiece(Piece):
    """Lines of text, which are these `bytes` of a file whose first `head` bytes show its form."""

    bytes: range
    head: int
    encoding: str | None = None
    is_last: bool = False

    def read(self, reading: Reading) -> Table:
        file, footer = self.file, reading.footer if self.is_last else 0
        reading = replace(reading, encoding=self.encoding)
        rows = Source(file.name, _bytes_of(file, self.bytes))
        if self.is_last and len(rows.data) < 4 * self.head and not self.before:
            return open_text(rows, reading)
        head, plan = _head_of(file, self.head, reading)
        reading = replace(reading, footer=footer)
        is_quick = plan and not footer and (self.encoding is None or rows.data[:].isascii())
        if plan and is_quick:
            table = replace(plan, reading=reading).parse(rows, 0 if self.before else plan.lead)
            if table and not self.before:
                return replace(table, remarks=list(table.remarks))
            if table:
                return replace(table, lines=table.lines + self.before, skipped=Skipped())
        if not self.before:
            return open_text(rows, reading)
        # Behind the file's head, the rows have the names and the dialect that they have in it.
        lines = head.count(b"\n")
        spliced = Source(file.name, head + rows.data[:])
        return open_text(spliced, reading, Splice(lines, self.before - lines))


@functools.lru_cache(maxsize=4)
def _head_of(file: File, size: int, reading: Reading) -> tuple[bytes, Plan | None]:
    with opening(file.name), file.open() as stream:
        head = stream.read(size)
    return head, plan_from(Source(file.name, head), reading)


class _Bookmark(threading.local):
    """A gzipped file stays open after a piece, since it can only be unpacked from its start."""

    file: File | None = None
    stream: IO[bytes]


_bookmark = _Bookmark()


def _bytes_of(file: File, span: range) -> bytes:
    with opening(file.name):
        if not file.is_packed:
            with file.open() as stream:
                stream.seek(span.start)
                return stream.read(len(span))
        if _bookmark.file != file:
            if _bookmark.file is not None:
                _bookmark.stream.close()
            _bookmark.stream, _bookmark.file = file.open(), file
        _bookmark.stream.seek(span.start)
        return _bookmark.stream.read(len(span))


def cut(file: File, reading: Reading, size: int, added: int) -> list[Piece]:
    """Pieces of about `size` bytes in memory, with `added` more cells to each row."""
    if file.kind == "text":
        with opening(file.name), file.open() as stream:
            return _cut_text(file, stream, reading, size, added)
    rows, row_bytes = file.measure()
    step = max(1, int(size / (row_bytes + _CELL_BYTES * added)))
    return [Piece(file, before, min(step, rows - before)) for before in range(0, rows, step)]


def _cut_text(
    file: File, stream: IO[bytes], reading: Reading, size: int, added: int
) -> list[Piece]:
    """One quick reading, which counts the lines and settles the encoding."""
    if b"\0" in file.start[:1000] or (
        re.search(rb"\r[^\r\n]", file.start) and b"\n" not in file.start
    ):
        raise InputError(
            f"{file.name} cannot be read in batches. Save it as UTF-8, with a line feed after "
            "each row, or give a larger --memory."
        )
    head = _whole_rows(stream, HEAD_BYTES, HEAD_LINES + (reading.skip or 0))
    line_bytes = len(head) / max(1, head.count(b"\n"))
    step = int(size * line_bytes / (_TEXT_GROWTH * line_bytes + _CELL_BYTES * added + 1))
    least = FOOTER_ROWS + (reading.footer or 0) + 1
    pieces: list[TextPiece] = []
    before, start, encoding = 0, 0, reading.encoding
    for data in _runs(stream, head, step, least):
        if encoding is None and not _is_utf8(data):
            encoding = as_utf8(data, file.name, None)[1]
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        pieces.append(TextPiece(file, before, count, range(start, start + len(data)), len(head)))
        before, start = before + count, start + len(data)
    return [replace(p, encoding=encoding, is_last=p is pieces[-1]) for p in pieces]


def _runs(stream: IO[bytes], head: bytes, size: int, least: int) -> Iterator[bytes]:
    """The text in runs of rows. A short last one joins the one before, since it may be a footer."""
    held = head + _whole_rows(stream, size - len(head), 0)
    while data := _whole_rows(stream, size, 4 * least + 1):
        if len(data) < size // 2 or len(data.lstrip(_BLANK).split(b"\n", 4 * least)) <= 4 * least:
            held += data
        else:
            yield held
            held = data
    yield held


def _whole_rows(stream: IO[bytes], size: int, lines: int) -> bytes:
    """At least that many bytes and lines, up to the end of a row that has something in it."""
    parts = [stream.read(max(1, size)) + stream.readline()]
    lines -= parts[0].count(b"\n") if lines else 0
    tail = parts[0][-MOST_CELL_BYTES:]
    last = tail[tail.rfind(b"\n", 0, -1) + 1 :]
    quotes = parts[0].count(b'"') if b'"' in parts[0] else 0
    # An odd quote may be an inch mark, which does not start a cell.
    while lines > 0 or not last.strip(_BLANK) or (quotes % 2 and _OPEN_QUOTE.search(tail)):
        if not (last := stream.readline()):
            break
        parts.append(last)
        lines, quotes = lines - 1, quotes + last.count(b'"')
        tail = (tail + last)[-MOST_CELL_BYTES:] if quotes % 2 else last
    return b"".join(parts)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeError:
        return False
