"""What to say when an optional library is not installed."""

import contextlib
from collections.abc import Iterator

from minrisk.core.errors import InputError


class MissingExtraError(InputError, ImportError):
    """A feature needs libraries that a plain install leaves out."""


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wrap the imports of an extra's libraries."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from minrisk's extra {extra!r}. In your clone of minrisk, "
            f'run: pip install ".[{extra}]"'
        ) from None
