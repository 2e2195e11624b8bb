"""Names and labels as people type them: the same thing in another case or spacing is the same."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from minrisk.core.errors import InputError, listed


def folded(text: str) -> str:
    """What is left of a text without its case and spacing. Genotypes, as Aa and AA, keep case."""
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("_", " ").split())
    if re.fullmatch(r"-?[0-9]+\.[0-9]*", plain):  # 1.0 is 1, but 007 is not 7
        return plain.rstrip("0").rstrip(".")
    if re.fullmatch(r"(?i)([a-z])\1", plain):
        return plain
    # A gap between digits means something: plot 1 12 is not plot 11 2.
    return re.sub(r"(?<![0-9]) | (?![0-9])", "", plain.removesuffix(".") or plain).casefold()


class Matcher:
    """Finds which of some known names a text means."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = list(known)
        self._exact, self._alike = set(self.known), dict[str, str | None]()
        for name in self.known:
            self._alike[folded(name)] = None if folded(name) in self._alike else name

    def __call__(self, text: str) -> str | None:
        return text if text in self._exact else self._alike.get(folded(text))

    def columns(self, wanted: Sequence[str], purpose: str = "") -> list[str]:
        """The column that each name means."""
        found = [self(name) for name in wanted]
        # A column that is asked for by its own name cannot also stand in for a similar one.
        taken = set(wanted)
        found = [
            c if c == name or c not in taken else None
            for name, c in zip(wanted, found, strict=True)
        ]
        if absent := [name for name, column in zip(wanted, found, strict=True) if column is None]:
            known = f"The columns are {listed(self.known)}."
            raise InputError(f"There is no column {listed(absent)}{purpose}. {known}")
        return [column for column in found if column is not None]
