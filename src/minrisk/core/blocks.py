"""Serial kernels mapped over blocks of rows. Only this module knows about threads.

Blocks are cut by the amount of work and results come back in order, so no result depends on the
number of threads. The pool is made for each call, which is safe under fork, joblib and Dask.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from minrisk.core.arrays import Numbers, as_floats
from minrisk.core.errors import CellError

T = TypeVar("T")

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
    return hasattr(_local, "is_worker")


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
