"""Passes over partitions as Dask tasks. Each task runs its kernels on one thread."""

import contextlib
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from minrisk.core.arrays import Data
from minrisk.core.blocks import as_worker
from minrisk.core.errors import InputError
from minrisk.core.extras import needing
from minrisk.core.progress import is_watched, steps
from minrisk.core.sources import PASS, Part, Source, add_up, is_dask

with needing("dask"):
    import cloudpickle  # type: ignore[import-untyped]
    import dask
    import dask.array as da
    from distributed import CancelledError, Client, KilledWorker, as_completed
    from distributed.comm import CommClosedError

T = TypeVar("T")
PATIENCE = 3.0  # seconds for a scheduler to answer, and to have a worker
_FAN_IN = 16  # results that one task adds


class DaskSource(Source):
    """Partitions that are run by a client, or else by Dask's current scheduler.

    Each is a function and its arguments, which may be `dask.delayed`. The task that works on a
    partition makes it too, so the scheduler has no cause to keep it or to move it.
    """

    def __init__(self, parts: Sequence[Any], skims: Sequence[Any] = (), client: Any = None) -> None:
        self.parts, self.skims, self.client = parts, skims or parts, client

    @classmethod
    def of(cls, X: Data, y: Data = None, weights: Data = None) -> Self:
        """From a Dask array or frame, with labels and weights that are partitioned alike."""
        X = by_rows(X)
        pieces = partitions(X)
        others = (_beside(X, len(pieces), values) for values in (y, weights))
        return cls([(Part, *each) for each in zip(pieces, *others, strict=True)])

    def __len__(self) -> int:
        return len(self.parts)

    def read(self, number: int) -> Part:
        make, *arguments = self.parts[number]
        part: Part = dask.delayed(make)(*arguments).compute(scheduler=self.client)
        return part

    def map(
        self, work: Callable[[Part, Any], T], given: Sequence[Any] = (), *, skim: bool = False
    ) -> Iterator[T]:
        tasks = _tasks(packed(work), self.skims if skim else self.parts, given)
        if self.client is None:
            yield from dask.compute(*tasks)
            return
        ahead = 2 * max(1, sum(self.client.nthreads().values()))  # so few results wait at a time
        running = deque(self.client.compute(tasks[:ahead]))
        for number in steps(PASS, range(ahead, ahead + len(tasks))):
            running.extend(map(self.client.compute, tasks[number : number + 1]))
            yield running.popleft().result()

    def total(self, work: Callable[[Part, Any], T | None], given: Sequence[Any] = ()) -> T:
        tasks = _tasks(packed(work), self.parts, given)
        if self.client is not None and is_watched():
            tasks = self.client.compute(tasks)
            finished = as_completed(tasks, loop=self.client.loop)
            for _ in steps(PASS, tasks):
                next(finished)
        total: T = _summed(tasks).compute(scheduler=self.client)
        return total

    def summed(self, work: Any) -> Any:
        """`total` as a task, for packed work that another task may give."""
        return _summed(_tasks(work, self.parts, ()))


def on_cluster(source: Source, client: Any) -> DaskSource:
    """The same partitions, read and worked on by a client's workers. The source must pickle."""
    shared = dask.delayed(source, name=unique("source"), traverse=False)
    numbers, ways = range(len(source)), (_read, _skim)
    parts, skims = ([(way, shared, number) for number in numbers] for way in ways)
    return DaskSource(parts, skims, client)


def _read(source: Source, number: int) -> Part:
    return source.read(number)


def _skim(source: Source, number: int) -> Part:
    return source.skim(number)


@contextlib.contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of a running scheduler. A cluster that fails is an `InputError`."""
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` "
            "prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            advice = "Start one with `dask worker ADDRESS`."
            raise InputError(f"The scheduler at {address!r} has no workers. {advice}") from None
        try:
            yield client
        except KilledWorker as error:
            raise InputError(
                f"The workers of {address!r} died on a batch. See their logs: each needs the "
                "same version of minrisk, and enough memory."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise InputError(f"The scheduler at {address!r} stopped answering.") from error


def unique(name: str) -> str:
    return f"{name}-{uuid.uuid4().hex}"


def packed(work: Any) -> bytes:
    """Work as it is now, which Dask need not search for collections, nor the scheduler unpack."""
    return bytes(cloudpickle.dumps(work))


def _run(work: bytes, own: Any, make: Callable[..., Part], *arguments: Any) -> Any:
    with as_worker():
        return cloudpickle.loads(work)(make(*arguments), own)


def _tasks(work: Any, parts: Sequence[Any], given: Sequence[Any]) -> list[Any]:
    task = dask.delayed(_run, name=unique("minrisk"))
    pairs = zip(given or range(len(parts)), parts, strict=True)
    return [task(work, own, *part) for own, part in pairs]


def _summed(tasks: Sequence[Any]) -> Any:
    """A tree whose shape depends only on the number of partitions."""
    add = dask.delayed(add_up)
    sums = [add(tasks[start : start + _FAN_IN]) for start in range(0, len(tasks), _FAN_IN)]
    return sums[0] if len(sums) == 1 else _summed(sums)


def by_rows(X: Data) -> Data:
    """A table whose partitions each have all the columns."""
    if getattr(X, "ndim", 0) != 2:
        raise InputError("X must be a Dask array or frame of rows and columns.")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def partitions(X: Data) -> list[Any]:
    return list(X.to_delayed().ravel() if isinstance(X, da.Array) else _unfused(X))


def _unfused(frame: Data) -> Any:
    """Optimising would join small files, and more of them for y than for X."""
    return frame.simplify().to_delayed(optimize_graph=False)


def _beside(X: Data, count: int, values: Data) -> list[Any]:
    """One value a row, cut as the rows are."""
    if values is None or np.isscalar(values):
        return [values] * count
    is_known = isinstance(X, da.Array) and not np.isnan(X.shape[0])
    values = values if is_dask(values) else np.asarray(values)
    if is_known and isinstance(values, da.Array | np.ndarray) and not np.isnan(values.shape[0]):
        if len(values) != len(X):
            raise InputError(f"There are {len(values)} labels or weights for {len(X)} rows.")
        chunks = X.chunks[0], *values.shape[1:]
        values = da.rechunk(values, chunks) if is_dask(values) else da.from_array(values, chunks)
    if not is_dask(values) or len(pieces := partitions(values)) != count:
        raise InputError("Labels and weights must be Dask collections with the partitions of X.")
    return pieces
