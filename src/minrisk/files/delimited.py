"""From the bytes of a delimited text file to a grid of cells."""

import gzip
import io
import re
import unicodedata
import zlib
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from minrisk.core.errors import InputError
from minrisk.files.cells import PADDING, stacked
from minrisk.files.grid import Grid

SEPARATORS = (";", "\t", ",", "|", " ")
# Left to choose among all that it knows, chardet takes short Western files for Korean or Chinese.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251"),
)
OTHER_FORMATS = {
    rb"PK\x03\x04": "a workbook or a zip archive",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"PAR1\x15": "a Parquet file",
    rb"\x93NUMPY": "a NumPy array",
    rb"(?i)(?:\s|%[^\n]*+)*+@relation\s": "an ARFF file",
    rb"(?i)\s*<(?:\?xml|!doctype|html|table)": "an HTML or XML file",
    rb'\s*(?:\[\s*)?\{\s*"': "a JSON file",
}

_QUOTED = rb'"(?:[^"]++|"")*+"'
_NO_SEPARATOR = "\x1f"


def read_grid(path: Path, separator: str | None, notes: list[str]) -> tuple[Grid, str]:
    """The file's cells and their separator. A space stands for any run of spaces and tabs."""
    data = _as_utf8(_load(path), path)
    if hint := re.match(rb'"?sep=([^\w\n])"?[,;]*(?=\n)', data):
        separator, data = separator or hint[1].decode(), data[hint.end() :]
    separator = separator or _detect_separator(data, path)

    mark = (separator or _NO_SEPARATOR).encode()
    if separator == " ":
        # numpy.savetxt writes its header as a comment.
        data = _squeeze(data.removeprefix(b"# "), rb"[ \t]", mark)
    if b'"' in data:
        data = _mend_quotes(data, mark, path)
    lines, fields = _count_fields(data, mark)
    if separator == "\t" and _is_uneven(fields):
        squeezed = _squeeze(data, rb"\t", mark)
        _, evened = _count_fields(squeezed, mark)
        if not _is_uneven(evened) and np.array_equal(evened > 1, fields > 1):
            data, fields = squeezed, evened
            notes.append("Took each run of tabs as one separator.")

    # Every row is padded to the longest, so one wild line could take all the memory.
    if int(fields.max()) * len(fields) > 20 * len(data) + 10**7:
        raise InputError(
            f"{path}, line {lines[fields.argmax()]} has {fields.max()} fields, "
            "far more than the other lines. Correct or remove it."
        )
    return Grid(path, _split(data, mark, int(fields.max())), lines, fields), separator or ","


def _load(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the table's file.")
    try:
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check its name and folder.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged gzip file. Copy or compress it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    for signature, kind in OTHER_FORMATS.items():
        if re.match(signature, data):
            raise InputError(f"{path} is {kind}, not delimited text. Save the table as CSV.")
    return data


def _as_utf8(data: bytes, path: Path) -> bytes:
    """The text in UTF-8, with accents composed and every line ended by a line feed."""
    import chardet

    # The one accent of a file may be on its last line.
    span = 200_000 if data.isascii() else len(data)
    encoding = chardet.detect(
        data, max_bytes=span, include_encodings=ENCODINGS, compat_names=False
    )["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file. Save the table as CSV.")
    if encoding not in ("ascii", "utf-8") or not data.isascii():
        try:
            data = unicodedata.normalize("NFC", data.decode(encoding)).lstrip("\ufeff").encode()
        except UnicodeError:
            raise InputError(f"{path} has an unknown encoding. Save it as UTF-8 CSV.") from None
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n"


def _detect_separator(data: bytes, path: Path) -> str:
    """The separator of the first lines, or "" for a single column."""
    import clevercsv

    head = list(islice(filter(bytes.strip, io.BytesIO(data)), 100))
    if not head:
        raise InputError(f"{path} is empty. Save the table again.")
    rows = max(10, 50_000 // max(map(len, head)))
    # Padding would look like a varying number of empty fields, and CleverCSV refuses NUL.
    sample = b"\n".join(re.sub(b" +", b" ", line[:5_000]).strip(b" \n") for line in head[:rows])
    text = re.sub(r" ?([,;|\t]) ?|\0", r"\1", sample.decode(errors="ignore"))
    dialect = clevercsv.Detector().detect(text, delimiters=SEPARATORS)
    if dialect is None:
        raise InputError(f"{path}: the separator is unclear. Give it, such as separator=';'.")
    return str(dialect.delimiter)


def _squeeze(data: bytes, blank: bytes, mark: bytes) -> bytes:
    """Make each run of blanks outside quotes one separator, or none at either end of a line."""
    pieces = re.split(rb"((?<!\S)%b)" % _QUOTED, data)
    pieces[::2] = [re.sub(blank + b"+", mark, piece) for piece in pieces[::2]]
    pieces[::2] = [p.replace(mark + b"\n", b"\n").replace(b"\n" + mark, b"\n") for p in pieces[::2]]
    return b"".join(pieces).removeprefix(mark)


def _mend_quotes(data: bytes, mark: bytes, path: Path) -> bytes:
    """Bring padded quotes and inch marks to the strict form that Polars needs."""
    inside = rb"[^%b\n]" % re.escape(mark)
    start, end = rb"(?<!%b)" % inside, rb"(?!%b)" % inside
    if re.fullmatch(rb'(?:[^"]*+%b%b%b)*+[^"]*+' % (start, _QUOTED, end), data):
        return data

    def mend(field: re.Match[bytes]) -> bytes:
        if field[1]:
            return field[1]
        if field[0].lstrip().startswith(b'"') and field[0].count(b'"') % 2:
            line = data.count(b"\n", 0, field.start()) + 1
            raise InputError(f"{path}, line {line}: a quote is not closed. Close or remove it.")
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
    columns = []
    for names, text in stacked(cells):
        text = text.str.strip_chars(PADDING).replace("", None)
        n = cells.height
        columns += [text.slice(j * n, n).alias(name) for j, name in enumerate(names)]
    return pl.DataFrame(columns)
