"""From bytes in any common encoding to UTF-8."""

import string
import unicodedata

from minrisk.core.errors import InputError

# Left to choose among all that it knows, chardet takes short Western files for Korean or Chinese.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251"),
)
_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


def as_utf8(data: bytes, source: str, encoding: str | None) -> tuple[bytes, str]:
    """The text with accents composed and every line ended by a line feed, and its encoding."""
    import chardet

    if encoding is None:
        sample = data[:200_000] if b"\0" in data[:1000] else _accented_words(data) or b"ascii"
        encoding = chardet.detect(
            sample, max_bytes=len(sample), include_encodings=ENCODINGS, compat_names=False
        )["encoding"]
    if encoding is None:
        raise InputError(f"{source} is not a text file. Save the table as CSV.")
    if encoding != "ascii" or not data.isascii():
        try:
            data = unicodedata.normalize("NFC", data.decode(encoding)).lstrip("\ufeff").encode()
        except (UnicodeError, LookupError):
            advice = "Save it as UTF-8, or give its encoding, such as encoding='cp1252'."
            raise InputError(f"{source} is not {encoding} text. {advice}") from None
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data.endswith(b"\n") else data + b"\n", encoding


def _accented_words(data: bytes) -> bytes:
    """All that tells one encoding from another. Among a table's digits it would be drowned."""
    words = [] if data.isascii() else data.translate(_PUNCTUATION, b"0123456789").split()
    return b" ".join(word for word in dict.fromkeys(words) if not word.isascii())
