"""From delimited text to a grid of cells."""

import bisect
import io
import re
from itertools import accumulate, islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import InputError
from minrisk.files.cells import PADDING, stacked, tidied, unstacked
from minrisk.files.grid import WHOLE, Grid, Splice
from minrisk.files.reading import Reading, check_width

SEPARATORS = (";", "\t", ",", "|", " ")

_QUOTED = rb'"(?:[^"]++|"")*+"'
_NO_SEPARATOR = "\x1f"


def read_grid(
    data: bytes, source: str, reading: Reading, notes: list[str], splice: Splice
) -> tuple[Grid, str]:
    """The cells of UTF-8 text and their separator, where a space is any run of spaces and tabs."""
    separator = reading.separator
    if hint := re.match(rb'"?sep=([^\w\n])"?[,;]*(?=\n)', data):
        separator, data = separator or hint[1].decode(), data[hint.end() :]
    if reading.skip:  # left as blank lines, so that the others keep their numbers
        *skipped, data = data.split(b"\n", min(reading.skip, len(data)))
        data = b"\n" * len(skipped) + data
    separator = separator or _detect_separator(data, source)
    return split_fields(data, source, separator, notes, splice), separator or ","


def split_fields(
    data: bytes, source: str, separator: str, notes: list[str], splice: Splice = WHOLE
) -> Grid:
    mark = (separator or _NO_SEPARATOR).encode()
    if separator == " ":
        # numpy.savetxt writes its header as a comment.
        data = _squeeze(data.removeprefix(b"# "), rb"[ \t]", mark)
    if b'"' in data:
        data = _mend_quotes(data, mark, source, splice)
    lines, fields = _count_fields(data, mark)
    lines = splice.in_file(lines)
    if separator == "\t" and _is_uneven(fields):
        squeezed = _squeeze(data, rb"\t", mark)
        _, evened = _count_fields(squeezed, mark)
        if not _is_uneven(evened) and np.array_equal(evened > 1, fields > 1):
            data, fields = squeezed, evened
            notes.append("Took each run of tabs as one separator.")

    check_width(source, int(fields.max()))
    # Every row is padded to the longest, so one wild line could take all the memory.
    if int(fields.max()) * len(fields) > 20 * len(data) + 10**7:
        raise InputError(
            f"{source}, line {lines[fields.argmax()]} has {fields.max()} fields, "
            "far more than the other lines. Correct or remove it."
        )
    return Grid(source, _split(data, mark, int(fields.max())), lines, fields)


def _detect_separator(data: bytes, source: str) -> str:
    """The separator of the first lines, or "" for a single column."""
    import clevercsv

    head = list(islice(filter(bytes.strip, io.BytesIO(data)), 100))
    if not head:
        raise InputError(f"{source} is empty. Save the table again.")
    rows = max(10, bisect.bisect(list(accumulate(map(len, head))), 10_000))
    # Padding would look like a varying number of empty fields, and CleverCSV refuses NUL.
    sample = b"\n".join(re.sub(b" +", b" ", line[:5_000]).strip(b" \n") for line in head[:rows])
    text = re.sub(r" ?([,;|\t]) ?|\0", r"\1", sample.decode(errors="ignore"))
    dialect = clevercsv.Detector().detect(text, delimiters=SEPARATORS)
    if dialect is None:
        raise InputError(f"{source}: the separator is unclear. Give it, such as separator=';'.")
    return str(dialect.delimiter)


def _squeeze(data: bytes, blank: bytes, mark: bytes) -> bytes:
    """Make each run of blanks outside quotes one separator, or none at either end of a line."""
    pieces = re.split(rb"((?<!\S)%b)" % _QUOTED, data)
    pieces[::2] = [re.sub(blank + b"+", mark, piece) for piece in pieces[::2]]
    pieces[::2] = [p.replace(mark + b"\n", b"\n").replace(b"\n" + mark, b"\n") for p in pieces[::2]]
    return b"".join(pieces).removeprefix(mark)


def _mend_quotes(data: bytes, mark: bytes, source: str, splice: Splice) -> bytes:
    """Bring padded quotes and inch marks to the strict form that Polars needs."""
    inside = rb"[^%b\n]" % re.escape(mark)
    start, end = rb"(?<!%b)" % inside, rb"(?!%b)" % inside
    if re.fullmatch(rb'(?:[^"]*+%b%b%b)*+[^"]*+' % (start, _QUOTED, end), data):
        return data

    def mend(field: re.Match[bytes]) -> bytes:
        if field[1]:
            return field[1]
        if field[0].lstrip().startswith(b'"') and field[0].count(b'"') % 2:
            line = splice.in_file(data.count(b"\n", 0, field.start()) + 1)
            raise InputError(f"{source}, line {line}: a quote is not closed. Close or remove it.")
        return b'"%b"' % field[0].replace(b'"', b'""')

    pad = b"" if mark == b" " else b" *+"
    padded = pad + b"(%b)" % _QUOTED + pad + end
    return re.sub(rb'%b(?:%b|%b*?"%b*)' % (start, padded, inside, inside), mend, data)


def _count_fields(data: bytes, mark: bytes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each row's first line and number of fields; Polars pads short rows without a word."""
    others = bytes(set(range(256)) - set(mark + b'"\n'))
    skeleton = np.frombuffer(data.translate(None, others), np.uint8)
    breaks = np.flatnonzero(skeleton == ord("\n"))
    last_lines = np.arange(1, len(breaks) + 1)
    if b'"' in data:
        quotes = skeleton == ord('"')
        outside = ~(np.logical_xor.accumulate(quotes) | quotes)
        last_lines = last_lines[outside[breaks]]
        breaks = np.flatnonzero(skeleton[outside] == ord("\n"))
    return np.append(1, last_lines[:-1] + 1), np.diff(breaks, prepend=-1)


def _is_uneven(fields: NDArray[np.intp]) -> bool:
    return len(np.unique(fields[fields > 1])) > 1


def _split(data: bytes, mark: bytes, width: int) -> pl.DataFrame:
    cells = pl.read_csv(
        data,
        has_header=False,
        separator=mark.decode(),
        schema={str(j): pl.String for j in range(width)},
        missing_columns="insert",
    )
    suspects = set('"' + PADDING) - {"\n", mark.decode()}
    if data.isascii() and not any(c.encode() in data for c in suspects if c.isascii()):
        return cells
    blocks = (unstacked(tidied(text), names) for names, text in stacked(cells))
    return pl.DataFrame([column for block in blocks for column in block])
