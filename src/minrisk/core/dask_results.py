"""What a fitted estimator makes of each partition: an array of an array, and a frame of a frame."""

import io
import operator
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minrisk.core.arrays import Data
from minrisk.core.blocks import as_worker
from minrisk.core.dask_source import DaskSource, by_rows, packed, partitions, unique
from minrisk.core.extras import needing
from minrisk.core.lazy import in_partition

with needing("dask"):
    import cloudpickle  # type: ignore[import-untyped]
    import dask
    import dask.array as da
    import dask.dataframe as dd
    import pandas as pd

Call = Callable[[Data], Any]


def mapped(call: Call, X: Data) -> Any:
    """`call(partition)` for each, lazily. It gives an array, a tuple of them, or columns by name.

    A trial on a made-up row shows the result's shape and type, and refuses wrong columns at once.
    """
    X = by_rows(X)
    example = call(_made_up(X))
    if isinstance(example, tuple):
        return tuple(mapped(_then(call, operator.itemgetter(i)), X) for i in range(len(example)))
    if isinstance(X, da.Array) and isinstance(example, np.ndarray):
        return _as_array(_Job(call, example[:0]), X)
    if isinstance(X, da.Array):
        X, call = dd.from_dask_array(X), _then(np.asarray, call)
    return _as_frame(_Job(_then(call, _in_pandas), _in_pandas(example)[:0]), X)


def _then(first: Call, second: Call) -> Call:
    return lambda X: second(first(X))


def _made_up(X: Data) -> Data:
    if isinstance(X, da.Array):
        return np.ones((1, X.shape[1]), X.dtype)
    row = dd.utils.meta_nonempty(dd.utils.make_meta(X))[:1]
    return row.replace("foo", "1")  # text that can be read as a number


def _in_pandas(result: Any) -> Any:
    return pd.Series(result) if getattr(result, "ndim", 2) == 1 else pd.DataFrame(result)


class _Job:
    """The call as one task, so that a worker fetches a large model once.

    A model that keeps its training rows on the cluster makes a pass over them. A task must not
    wait for others, so that call runs twice: up to the pass, which joins the graph, and then again
    with the result of the pass at hand.
    """

    def __init__(self, call: Call, empty: Any) -> None:
        self.empty = empty
        self.training: Any = None
        pickler = cloudpickle.Pickler(file := io.BytesIO())
        pickler.persistent_id = self._set_aside
        pickler.dump(lambda part, number: in_partition(number, call, part) if len(part) else empty)
        self.work = dask.delayed(file.getvalue(), name=unique("model"))

    def _set_aside(self, value: Any) -> str | None:
        if type(value) is not DaskSource:
            return None
        self.training = value
        return "training"

    def with_passes(self, X: Data) -> list[Any]:
        """The result for each partition, from a model that has training rows."""
        return [
            dask.delayed(_run)(*own, self.training.summed(dask.delayed(_pass_of)(*own)))
            for own in ((self.work, part, number) for number, part in enumerate(partitions(X)))
        ]


class _Pass(BaseException):
    """Carries the work of a pass out of the call that asked for it."""


class _StandIn:
    def __init__(self, result: Any) -> None:
        self._result = result

    def total(self, work: Callable[[Any, Any], Any], given: Sequence[Any]) -> Any:
        if self._result is None:
            raise _Pass(lambda part, number: work(part, given[number]))
        return self._result


def _run(work: bytes, part: Data, number: int, result: Any = None) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> _StandIn:
            return _StandIn(result)

    with as_worker():
        return Unpickler(io.BytesIO(work)).load()(part, number)


def _pass_of(work: bytes, part: Data, number: int) -> bytes:
    try:
        _run(work, part, number)
    except _Pass as asked:
        return packed(asked.args[0])
    return packed(lambda *_: None)


def _as_array(job: _Job, X: Data) -> Any:
    def of_block(block: Data, work: bytes, block_id: Any = None) -> Any:
        return _run(work, block, block_id[0])

    empty, width = job.empty, job.empty.shape[1:]
    if job.training is not None:
        pairs = zip(job.with_passes(X), X.chunks[0], strict=True)
        return da.concatenate([da.from_delayed(task, (n, *width), meta=empty) for task, n in pairs])
    shape = {"chunks": (X.chunks[0], *width), "drop_axis": [] if width else [1]}
    return X.map_blocks(of_block, job.work, meta=empty, name=unique("minrisk"), **shape)


def _as_frame(job: _Job, X: Data) -> Any:
    def of_partition(part: Data, work: bytes, partition_info: Any = None) -> Any:
        return _indexed(_run(work, part, partition_info["number"]), part)

    if job.training is not None:
        tasks = list(map(dask.delayed(_indexed), job.with_passes(X), partitions(X)))
        return dd.from_delayed(tasks, job.empty, X.divisions, verify_meta=False)
    return X.map_partitions(of_partition, job.work, meta=job.empty, enforce_metadata=False)


def _indexed(result: Data, part: Data) -> Data:
    return result.set_axis(part.index)
