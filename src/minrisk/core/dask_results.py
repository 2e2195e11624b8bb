"""What a fitted estimator makes of each partition: an array of an array, and a frame of a frame."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from minrisk.core.arrays import Data
from minrisk.core.dask_source import by_rows, packed, run, unique
from minrisk.core.extras import needing
from minrisk.core.lazy import in_partition

with needing("dask"):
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
        return _as_array(call, X, example[:0])
    if isinstance(X, da.Array):
        X, call = dd.from_dask_array(X), _then(np.asarray, call)
    return _as_frame(call, X, _in_pandas(example)[:0])


def _then(first: Call, second: Call) -> Call:
    return lambda X: second(first(X))


def _made_up(X: Data) -> Data:
    if isinstance(X, da.Array):
        return np.ones((1, X.shape[1]), X.dtype)
    row = dd.utils.meta_nonempty(dd.utils.make_meta(X))[:1]
    return row.replace("foo", "1")  # text that can be read as a number


def _shared(call: Call, empty: Any) -> Any:
    """The work as one task, so that a worker fetches a large model once."""

    def work(part: Data, number: int) -> Any:
        return in_partition(number, call, part) if len(part) else empty

    return dask.delayed(packed(work), name=unique("model"))


def _as_array(call: Call, X: Data, empty: Any) -> Any:
    def of_block(block: Data, work: bytes, block_id: Any = None) -> Any:
        return run(work, block, block_id[0])

    shape = {"chunks": (X.chunks[0], *empty.shape[1:]), "drop_axis": [1] * (empty.ndim == 1)}
    return X.map_blocks(of_block, _shared(call, empty), meta=empty, name=unique("minrisk"), **shape)


def _as_frame(call: Call, X: Data, empty: Any) -> Any:
    def of_partition(part: Data, work: bytes, partition_info: Any = None) -> Any:
        return run(work, part, partition_info["number"]).set_axis(part.index)

    work = _shared(_then(call, _in_pandas), empty)
    return X.map_partitions(of_partition, work, meta=empty, enforce_metadata=False)


def _in_pandas(result: Any) -> Any:
    return pd.Series(result) if getattr(result, "ndim", 2) == 1 else pd.DataFrame(result)
