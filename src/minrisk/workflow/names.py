"""Names and labels as people type them: the same thing in another case or spacing is the same."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from minrisk.core.errors import InputError, listed
from minrisk.core.text import folded


class Matcher:
    """Finds which of some known names a text means."""

    def __init__(self, known: Iterable[str]) -> None:
        self.known = list(known)
        self._exact = set(self.known)

    @cached_property
    def _alike(self) -> dict[str, str | None]:
        """The name that each folded text means, or None if it could mean two."""
        alike: dict[str, str | None] = {}
        for name, key in zip(self.known, map(folded, self.known), strict=True):
            alike[key] = None if key in alike else name
        return alike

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
