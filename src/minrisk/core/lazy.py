"""A fitted estimator applied to partitions, one at a time and only when the results are needed."""

import copy
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from minrisk.core.arrays import Data, Floats
from minrisk.core.errors import CellError, InputError
from minrisk.core.inputs import NO_WEIGHT, check_weights
from minrisk.core.sources import Part, Sums, as_source, is_dask, is_partitioned

Method = TypeVar("Method", bound=Callable[..., Any])


def lazily(method: Method, columns: Callable[[Any], Any] | None = None) -> Method:
    """For a method of rows: a Dask collection gives another, and a `Source` an iterator.

    If the method's result is no array, `columns` turns it into the columns of a Dask frame.
    """
    name = method.__code__.co_varnames[1]

    @functools.wraps(method)
    def apply(self: Any, *args: Any, **options: Any) -> Any:
        rows: Any = args[0] if args else options.get(name)
        if type(rows) is np.ndarray or not is_partitioned(rows):
            return method(self, *args, **options)
        options.pop(name, None)
        public, rest = getattr(_portable(self), method.__name__), args[1:]

        def call(X: Data) -> Any:
            return public(X, *rest, **options)

        if is_dask(rows):
            from minrisk.core.dask_results import mapped

            return mapped(call if columns is None else lambda X: columns(call(X)), rows)
        results = rows.map(lambda part, n: in_partition(n, call, part.X) if len(part.X) else None)
        return (result for result in results if result is not None)

    return cast(Method, apply)


def lazily_as(columns: Callable[[Any], Any]) -> Callable[[Method], Method]:
    return lambda method: lazily(method, columns)


def _portable(estimator: Any) -> Any:
    """Without the labels of its training rows, which no partition needs."""
    if "labels_" in vars(estimator):
        estimator = copy.copy(estimator)
        del estimator.labels_
    return estimator


def in_partition(number: int, work: Callable[..., Any], *arguments: Any) -> Any:
    """Do the work, and say in which partition a bad cell lies."""
    try:
        return work(*arguments)
    except CellError as error:
        raise InputError(error.at(f"partition {number + 1}, row {error.row + 1}")) from None


def summed(estimator: Any, work: Callable[..., Any], X: Data, y: Data, weights: Data) -> Any:
    """The sum of `work(estimator, X, y, checked weights)` over the partitions, if X has any."""
    if not is_partitioned(X):
        return work(estimator, X, y, None if weights is None else check_weights(weights, _rows(X)))
    model = _portable(estimator)

    def of_part(part: Part, number: int) -> Any:
        if not len(part.X):
            return None
        own = check_weights(part.weights, len(part.X), some=False)
        return in_partition(number, work, model, part.X, part.y, own)

    if (total := as_source(X, y, weights).total(of_part)) is None:
        raise InputError("The partitions have no rows.")
    return total


def _rows(X: Data) -> int:
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def averaged(
    estimator: Any, values: Callable[..., Any], X: Data, y: Data = None, weights: Data = None
) -> float:
    """The weighted mean of `values(estimator, X, y)`, which gives one for each row."""

    def work(model: Any, rows: Data, labels: Data, own: Floats | None) -> Sums:
        each = values(model, rows, labels)
        return Sums((each.sum(), len(each)) if own is None else (own @ each, own.sum()))

    total, weight = summed(estimator, work, X, y, weights)
    if not weight:
        raise InputError(NO_WEIGHT)
    return float(total / weight)
