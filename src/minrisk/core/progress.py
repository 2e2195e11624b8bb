"""How long work tells a caller where it has got to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Takes the name of a task, the steps done and the steps in all."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def is_watched() -> bool:
    return _listener.get() is not None


def steps(task: str, items: Sequence[T]) -> Iterator[T]:
    """Yield the items, and tell the listener, if there is one, as each is finished."""
    listener = _listener.get() or (lambda *_: None)
    for done, item in enumerate(items):
        listener(task, done, len(items))
        yield item
    listener(task, len(items), len(items))
