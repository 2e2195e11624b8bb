"""What a workload is, and how it is timed."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import minrisk as mr


def same_labels(ours, theirs):
    """Peers that work in float32, or from raw sums, may split a near tie the other way."""
    return np.mean(np.asarray(ours) == np.asarray(theirs)) >= 0.999


def same_numbers(ours, theirs):
    return np.allclose(ours, theirs, rtol=1e-6, atol=1e-9)


@dataclass
class Race:
    """Our way of doing a job and the peers' ways. `answer` makes their results comparable."""

    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    agree: Callable = same_labels
    answer: Callable = lambda result: result
    calls: int = 1


@dataclass
class Job:
    """Our way and a peer's to do something with any X and y within the limits.

    Of several peers, the fastest on each input counts. `prepare` is not timed.
    """

    ours: Callable
    peer: Callable | tuple[Callable, ...] | None = None
    most_rows: int = 10**6
    most_columns: int = 10**6
    most_cells: int = 10**9
    most_classes: int = 10**6
    takes_gaps: bool = True
    prepare: Callable = lambda X, y: (X, y)

    def takes(self, X, y):
        (n, d), classes = X.shape, len(set(y[:10_000]))
        most = self.most_rows, self.most_columns, self.most_cells, self.most_classes
        is_within = np.less_equal((n, d, n * d, classes), most).all()
        return is_within and (self.takes_gaps or not np.isnan(X[:100]).any())


WORKLOADS = {}


def workload(name, target):
    """Register a function that builds a Race; the target is the least ratio of peer to us."""

    def register(build):
        WORKLOADS[name] = build, target
        return build

    return register


def best_time(job, calls=1, budget=3.0):
    """The result of a warm-up call, and the least time of 2 to 15 more; a slow job runs once."""
    time.sleep(0.3)  # the last library's idle threads spin for a while
    start = time.perf_counter()
    result, times = job(), []
    if (first := time.perf_counter() - start) > 30:
        return result, first
    while len(times) < 2 or (len(times) < 15 and sum(times) < budget):
        start = time.perf_counter()
        for _ in range(calls):
            job()
        times.append(time.perf_counter() - start)
    return result, min(times) / calls


def shown(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def gaussian_classes(rows, columns, classes, seed=0):
    """Overlapping normal classes, each with its own correlations."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    X = random.normal(size=(rows, columns))
    for k in range(classes):
        mixing = np.eye(columns) + 0.5 * random.normal(size=(columns, columns)) / np.sqrt(columns)
        X[y == k] = X[y == k] @ mixing + 2 * random.normal(size=columns) / np.sqrt(columns)
    return X, y


@functools.cache
def million():
    return gaussian_classes(1_000_000, 32, 10)


def real(name):
    """A public set from beside the checkout, with its labels numbered in their order as text."""
    table = mr.read(Path(__file__).parents[2] / "shared" / "data" / name, text="class")
    labels = np.unique(table["class"].to_numpy(), return_inverse=True)[1]
    return table.drop("class").to_numpy(order="c").astype(float), labels
