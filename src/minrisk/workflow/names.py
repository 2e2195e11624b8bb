"""Names and labels as people type them: the same thing in another case or spacing is the same."""

from collections.abc import Iterable, Sequence

from minrisk.core.errors import InputError, listed
from minrisk.core.text import folded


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
