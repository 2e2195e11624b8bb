"""The errors that a user can mend, and the wording that they share."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real


class InputError(ValueError):
    """Data, a file or an option cannot be used. The message names the cause and the remedy."""


class CellError(InputError):
    """One cell cannot be used. `row` counts from 0; messages count from 1."""

    def __init__(self, row: int, column: int | str, problem: str) -> None:
        super().__init__(row, column, problem)
        self.row, self.column, self.problem = row, column, problem

    def __str__(self) -> str:
        return self.at(f"row {self.row + 1}")

    def named(self, names: Sequence[str], rows_before: int = 0) -> "CellError":
        """With its column's name, if there are names, and its row in a longer table."""
        column = names[self.column] if names and isinstance(self.column, int) else self.column
        return CellError(rows_before + self.row, column, self.problem)

    def at(self, place: str) -> str:
        """The message, with the row described by the caller, such as by its line in a file."""
        column = repr(self.column) if isinstance(self.column, str) else self.column + 1
        return f"{place}, column {column}: {self.problem}"


def listed(names: Iterable[object], most: int = 30) -> str:
    """Names for a message: quoted, so that stray spaces and control codes show."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def require_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse an option that is not one of its choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listed(choices)}, not {value!r}.")


def require_positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def require_not_negative(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < float("inf"):
        raise InputError(f"{name} must be a number from 0, not {value!r}.")
    return float(value)


def require_count(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
    return int(value)
