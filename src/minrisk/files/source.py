"""The bytes of a file or of standard input, unpacked, and the kind of file that they are."""

import gzip
import io
import mmap
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from minrisk.core.errors import InputError
from minrisk.files.reading import MOST_UNPACKED_BYTES

STANDARD_INPUT = "-"
GZIP = b"\x1f\x8b"
USUAL_GROWTH = 10
_MAPPED_BYTES = 1 << 20
_KINDS = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1[\x00-\x08\x15]",
    "NumPy": rb"\x93NUMPY",
    "ARFF": rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s",
}
_FOREIGN = {
    "an HTML or XML file": rb"(?i)(?:\xef\xbb\xbf)?\s*+<(?:\?xml|!doctype|html|table)",
    "a JSON file": rb'\s*+(?:\[\s*+)?\{\s*+"',
    "a PDF file": rb"%PDF-",
}


@dataclass(frozen=True)
class Source:
    """A large plain file is mapped, not read, and `file` is then its path."""

    name: str
    data: bytes | mmap.mmap
    file: Path | None = None

    @property
    def kind(self) -> str:
        """Told from the content, since a file named .xls is often text."""
        for kind, signature in _FOREIGN.items():
            if re.match(signature, self.data):
                raise InputError(f"{self.name} is {kind}. Save the table as CSV or xlsx.")
        return next((kind for kind, start in _KINDS.items() if re.match(start, self.data)), "text")

    @property
    def content(self) -> Path | bytes:
        """What to give a library that opens files itself."""
        return self.file or bytes(self.data)


@contextmanager
def opening(name: object) -> Iterator[None]:
    """Put into words whatever keeps a file from being read."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged gzip file. Copy or compress it again.") from None
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None


def open_source(path: str | os.PathLike[str]) -> Source:
    name, file = os.fspath(path), Path(path)
    with opening(name):
        if name == STANDARD_INPUT:
            source = Source("standard input", sys.stdin.buffer.read())
        elif file.stat().st_size < _MAPPED_BYTES:
            source = Source(name, file.read_bytes())
        else:
            with file.open("rb") as stream:
                mapped = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            source = Source(name, mapped, file.absolute())
        return _unpacked(source) if source.data[:2] == GZIP else source


def _unpacked(source: Source) -> Source:
    """What swells more than tables do is measured before it is kept, so a refusal is cheap."""
    with gzip.open(io.BytesIO(source.data)) as stream:
        data = stream.read(min(USUAL_GROWTH * len(source.data), MOST_UNPACKED_BYTES))
        size = stream.seek(MOST_UNPACKED_BYTES + 1)
    if size > MOST_UNPACKED_BYTES:
        limit = f"{MOST_UNPACKED_BYTES >> 30} GiB"
        raise InputError(f"{source.name} unpacks to more than {limit}. Unpack it first.")
    return Source(source.name, data if size == len(data) else gzip.decompress(source.data))
