"""How kernels are compiled and cached: all of that policy is here."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core import event
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")


def _array(lane: Any, dimensions: int, *, writable: bool = False) -> Any:
    return types.Array(lane, dimensions, "C", readonly=not writable)


# A kernel's annotations are its one signature. Inputs are declared read-only, which writable
# arrays convert to, so no flag or layout ever compiles a second variant.
Vector = Annotated[NDArray[np.float64], _array(types.float64, 1)]
Matrix = Annotated[NDArray[np.float64], _array(types.float64, 2)]
Stack = Annotated[NDArray[np.float64], _array(types.float64, 3)]
Singles = Annotated[NDArray[np.float32], _array(types.float32, 3)]
Indices = Annotated[NDArray[np.int64], _array(types.int64, 1)]
IndexMatrix = Annotated[NDArray[np.int64], _array(types.int64, 2)]
OutVector = Annotated[NDArray[np.float64], _array(types.float64, 1, writable=True)]
OutMatrix = Annotated[NDArray[np.float64], _array(types.float64, 2, writable=True)]
OutStack = Annotated[NDArray[np.float64], _array(types.float64, 3, writable=True)]
OutSingles = Annotated[NDArray[np.float32], _array(types.float32, 3, writable=True)]
OutIndices = Annotated[NDArray[np.int64], _array(types.int64, 1, writable=True)]
OutIndexMatrix = Annotated[NDArray[np.int64], _array(types.int64, 2, writable=True)]
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """An entry point from Python, compiled on its first call and cached on disk."""

    @functools.cache
    def compiled() -> Callable[P, R]:
        # Numba's cache sees edits to the kernel's own file only, but is keyed by this name.
        function.__qualname__ = f"{function.__name__}_{_source_digest()}"
        dispatcher = numba.njit(**_OPTIONS)(function)
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile on each run
            dispatcher.enable_caching()
        hints = [p.annotation for p in inspect.signature(function).parameters.values()]
        dispatcher.compile(tuple(_SCALARS.get(hint) or hint.__metadata__[0] for hint in hints))
        dispatcher.disable_compile()
        return cast(Callable[P, R], dispatcher)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        return compiled()(*args, **kwargs)

    return call


def _callee(function: Callable[P, R], *, inlined: bool) -> Callable[P, R]:
    # Without the runtime a function cannot allocate, and counts no references in a hot loop.
    options = _OPTIONS | {"_nrt": False, "no_cpython_wrapper": True, "forceinline": inlined}
    return cast(Callable[P, R], numba.njit(**options)(function))


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A step that is merged into the kernels that call it, so that tiles stay in registers."""
    return _callee(function, inlined=True)


def routine(function: Callable[P, R]) -> Callable[P, R]:
    """A larger step that kernels call."""
    return _callee(function, inlined=False)


@contextlib.contextmanager
def on_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if anything has to be compiled, rather than loaded from the cache."""
    once = functools.cache(notify)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            once()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:run_pass", Listener()):
        yield
