"""Rows that come in partitions, from files or from a cluster, and passes over them."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from minrisk.core.arrays import Data
from minrisk.core.errors import InputError
from minrisk.core.progress import steps

T = TypeVar("T")
_SAMPLE = "Give it a sample that fits in memory."
PASS = "partitions"  # the name under which a pass reports its progress


class Part(NamedTuple):
    """One partition, as `fit` takes it: rows (n, d), and any labels and weights. n may be 0."""

    X: Data
    y: Data = None
    weights: Data = None


class Source(ABC):
    """Partitions that can be read again and again, with the same rows each time.

    Give one to `fit` or `held_out` in place of X and y. A subclass writes `__len__` and `read`.

    Examples
    --------
    >>> from minrisk import NaiveBayes
    >>> class Pairs(Source):
    ...     def __len__(self):
    ...         return 3
    ...     def read(self, number):
    ...         return Part([[number], [10 + number]], ["a", "b"])
    >>> NaiveBayes().fit(Pairs(), None).means_.ravel()
    array([ 1., 11.])
    """

    @abstractmethod
    def __len__(self) -> int:
        """The number of partitions."""

    @abstractmethod
    def read(self, number: int) -> Part: ...

    def skim(self, number: int) -> Part:
        """As `read`, but where there are labels X may be just its first row, if that is quicker."""
        return self.read(number)

    def map(
        self, work: Callable[[Part, Any], T], given: Sequence[Any] = (), *, skim: bool = False
    ) -> Iterator[T]:
        """Yield `work(part, given[number])`, or `work(part, number)`, in order. It must be pure."""
        read = self.skim if skim else self.read
        for number in steps(PASS, range(len(self))):
            yield work(read(number), given[number] if given else number)

    def total(self, work: Callable[[Part, Any], T | None], given: Sequence[Any] = ()) -> T:
        """The sum of those results but for None, added in an order that depends on nothing else."""
        total: T = add_up(self.map(work, given))
        return total


class Sums(tuple[Any, ...]):
    """Several results of one pass, which add place by place."""

    def __add__(self, other: Any) -> "Sums":
        return Sums(map(operator.add, self, other))


def add_up(results: Iterable[Any]) -> Any:
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else total + result
    return total


def is_dask(X: Data) -> bool:
    return type(X).__module__.startswith("dask.")


def is_partitioned(X: Data) -> bool:
    return is_dask(X) or Source in type(X).__mro__


def as_source(X: Data, y: Data = None, weights: Data = None) -> Source:
    """A source, or a Dask array or frame with its labels and weights."""
    if is_dask(X):
        from minrisk.core.dask_source import DaskSource

        return DaskSource.of(X, y, weights)
    if y is not None or weights is not None:
        raise InputError("A Source has its own labels and weights: pass None for them.")
    source: Source = X
    return source


def not_distributed(what: str, remedy: str = _SAMPLE) -> InputError:
    return InputError(f"{what} cannot be distributed over partitions. {remedy}")


def require_in_memory(X: Data, what: str, remedy: str = _SAMPLE) -> None:
    """Refuse partitions, which a conversion to an array would quietly collect."""
    if is_partitioned(X):
        raise not_distributed(what, remedy)
