"""Serial kernels mapped over blocks of rows. Only this module knows about threads.

Blocks are cut by the amount of work and results come back in order, so no result depends on the
number of threads. The pool is made for each call, which is safe under fork, joblib and Dask.
"""

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar, cast

from minrisk.core.arrays import Numbers, as_floats
from minrisk.core.errors import CellError

T = TypeVar("T")

ONE_BLOCK = sys.maxsize  # the size for work that makes a pass over a cluster for each block
_CELLS = 2**19  # a block's input and output: large beside a thread's overhead, small beside cache
_local = threading.local()


def thread_count() -> int:
    """MINRISK_THREADS, else OMP_NUM_THREADS (which joblib sets in workers), else every core."""
    for name in "MINRISK_THREADS", "OMP_NUM_THREADS":
        if (value := os.environ.get(name, "")).isdecimal():
            return max(1, int(value))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_worker() -> bool:
    """Whether this thread is working on a block, and so runs any blocks of its own in turn."""
    return getattr(_local, "is_worker", False)


@contextmanager
def as_worker() -> Iterator[None]:
    """For a thread of another scheduler, which has its own plans for the other cores."""
    earlier, _local.is_worker = in_worker(), True
    try:
        yield
    finally:
        _local.is_worker = earlier


def block_size(width: int) -> int:
    """Rows to a block, for work that touches `width` values a row."""
    return max(64, _CELLS // max(1, width) // 64 * 64)


def map_blocks(work: Callable[[slice], T], rows: int, size: int) -> Iterator[T]:
    """Yield `work(block)` for each block in order, with few results held at a time."""

    def run(start: int) -> T:
        try:
            return work(slice(start, start + size))
        except CellError as error:
            raise CellError(start + error.row, error.column, error.problem) from None

    starts = range(0, rows, size)
    threads = 1 if rows <= size or in_worker() else thread_count()
    if threads == 1:
        yield from map(run, starts)
        return
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_local, "is_worker", True))
    try:
        running: deque[Future[T]] = deque()
        for start in starts:
            running.append(pool.submit(run, start))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def fill_blocks(work: Callable[..., object], X: Numbers, *outs: Any, size: int) -> None:
    """Call `work(block, *parts)` with each float64 block of X and the same rows of `outs`."""
    if len(X) <= size:
        work(as_floats(X), *outs)
        return

    def run(rows: slice) -> None:
        work(as_floats(X[rows]), *(out[rows] for out in outs))

    deque(map_blocks(run, len(X), size), maxlen=0)


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def algebra_of_order(order: int, most: int = 700) -> AbstractContextManager[Any]:
    """Keeps BLAS to one thread for matrices of middling order.

    It starts threads for them that gain little, and that wait for each other at every step, which
    on a busy machine is tens of times slower.
    """
    return serial_algebra() if 25 < order <= most else nullcontext()


def serial_algebra() -> AbstractContextManager[Any]:
    """One BLAS thread. The limit is process-wide; threadpoolctl lets one thread own it."""
    return cast(AbstractContextManager[Any], _thread_pools().limit(limits=1, user_api="blas"))
