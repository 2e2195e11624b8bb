"""Expectation maximisation for a mixture of any family, and its acceleration.

A pass over the rows is `expect`, a pure function whose results add. All else works on those sums,
so the rows can lie anywhere.
"""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from minrisk.core.arrays import Flags, Floats, as_floats, log
from minrisk.core.blocks import as_worker, block_size, map_blocks
from minrisk.core.inputs import Sample
from minrisk.core.scattered import Rows, Scattered
from minrisk.core.sources import add_up
from minrisk.kernels.mixtures import share_out

Statistics: TypeAlias = Any
"""A family's sufficient statistics for K components. They have a `weight` (K,), and add."""

MAX_ITER, TOL = 1000, 1e-8
_NONE = np.empty(0)
_GROWTH = 4.0  # of the longest leap allowed, each time that one of that length succeeds


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """The parameters of a mixture.

    A component that is `guarded` began to collapse, and has had a prior since. `penalty` is what
    such priors take from the log-likelihood.
    """

    weights: Floats
    guarded: Flags
    penalty: float

    @abstractmethod
    def log_density(self, block: Floats) -> Floats:
        """log p(x | component), (n, K)."""

    @abstractmethod
    def summarise(self, block: Floats, shares: Floats) -> Statistics:
        """The expected statistics, if component k has the weight shares[i, k] of row i."""


class Family(ABC):
    """How the components of a mixture follow from their statistics."""

    @property
    def needs(self) -> int:
        """With no more rows than this, a component fits its own so closely that none leaves it."""
        return 1

    @abstractmethod
    def place(self, block: Floats) -> Floats:
        """The rows as finite points, among which k-means finds the starts."""

    @abstractmethod
    def summarise(self, block: Floats, shares: Floats) -> Statistics:
        """Statistics to start from, while there is no model to infer missing cells with."""

    @abstractmethod
    def maximise(self, statistics: Statistics, earlier: Any) -> Model:
        """The M step. The earlier model, if there is one, hands on its guards."""

    def review(self, statistics: Statistics, model: Any, distinct: Floats) -> Model:
        """The model with any more guards that it needs, given each component's distinct rows."""
        reviewed: Model = model
        return reviewed

    @abstractmethod
    def flatten(self, statistics: Statistics) -> Floats:
        """The statistics as a vector that does not depend on the columns' units."""

    @abstractmethod
    def unflatten(self, vector: Floats, like: Statistics) -> Statistics | None:
        """The statistics that a vector stands for, or None if no rows could have them."""

    @abstractmethod
    def n_parameters(self, count: int) -> int:
        """The free parameters of that many components and their weights."""


@dataclass(frozen=True, eq=False)
class Expectation:
    """What a model makes of some rows. The parts of a table add."""

    log_likelihood: float
    statistics: Statistics

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.log_likelihood + other.log_likelihood, self.statistics + other.statistics
        )


Sweep: TypeAlias = Callable[[Any], Expectation]
"""One pass of a model over all the rows."""


def mixed(evidence: Floats, log_weights: Floats) -> Floats:
    """log p(x), (n,), from log p(x | component), (n, K)."""
    out = np.empty(len(evidence))
    share_out(as_floats(evidence), log_weights, _NONE, _NONE.reshape(0, 0), out)
    return out


def expect(model: Model, rows: Sample) -> Expectation:
    """The E step on a block. A row whose code is k is known to be of component k; -1 is unknown."""
    block, log_priors = as_floats(rows.X), log(model.weights)
    evidence = model.log_density(block)
    if len(rows.classes):
        codes = rows.codes[:, None]
        evidence[(codes >= 0) & (codes != np.arange(len(log_priors)))] = -np.inf
    shares = np.empty(evidence.shape[::-1])
    weights = _NONE if rows.weights is None else rows.weights
    log_likelihood = share_out(evidence, log_priors, weights, shares, _NONE)
    return Expectation(log_likelihood, model.summarise(block, shares.T))


def sweep(rows: Rows, model: Model) -> Expectation:
    """The E step on all the rows."""
    if isinstance(rows, Scattered):
        return rows.total(lambda sample: sweep(sample, model))
    (n, d), count = rows.shape, len(model.weights)
    size = max(1024, block_size(3 * (d + count)))
    if n <= size:
        return expect(model, rows)
    size = -(-n // -(-n // size))  # equal blocks
    with as_worker() if effort(rows, count) < 2**21 else nullcontext():
        total: Expectation = add_up(map_blocks(lambda part: expect(model, rows[part]), n, size))
    return total


def effort(rows: Sample, count: int) -> int:
    """About the nanoseconds that a pass takes, which show whether threads are worth starting."""
    n, d = rows.shape
    return n * (d + 4) * (count + 2) // 2


@dataclass(frozen=True, eq=False)
class _Point:
    model: Model
    statistics: Statistics
    bound: float  # the log-likelihood less the penalty, for each row


class Ascent:
    """EM from one start, which can be paused and resumed.

    Accelerated, it is SQUAREM: from three successive statistics it leaps to where a geometric
    series of such steps would end, and stays there only if the likelihood has not fallen.

    Attributes
    ----------
    history : list of float
        The bound at the start and after each pass.
    """

    def __init__(self, family: Family, sweep: Sweep, start: Model, *, accelerate: bool) -> None:
        self._family, self._sweep, self._accelerate = family, sweep, accelerate
        self._point = self._visit(start)
        self._trail, self._longest = [self._point], _GROWTH
        self.history, self.gain = [self._point.bound], math.inf

    @property
    def model(self) -> Model:
        return self._point.model

    @property
    def bound(self) -> float:
        return self._point.bound

    @property
    def statistics(self) -> Statistics:
        return self._point.statistics

    @property
    def passes(self) -> int:
        return len(self.history) - 1

    def run(self, max_iter: int, tol: float) -> Self:
        """Go on until a round gains less than `tol` a row, or `max_iter` passes have been made."""
        while self.passes < max_iter and not self.gain < tol:
            before = self.bound
            self._move(self._step(self._point))
            is_still = abs(self.bound - before) < tol * 1e-4
            if len(self._trail) == 3 and self.passes + 2 <= max_iter and not is_still:
                self._leap()
            elif self._accelerate and not is_still:
                continue
            self.gain = abs(self.bound - before)
        return self

    def _visit(self, model: Model) -> _Point:
        found = self._sweep(model)
        bound = (found.log_likelihood - model.penalty) / found.statistics.weight.sum()
        return _Point(model, found.statistics, float(bound))

    def _step(self, point: _Point) -> _Point:
        return self._visit(self._family.maximise(point.statistics, point.model))

    def _move(self, point: _Point) -> None:
        self._point, self._trail = point, [*self._trail[-2:], point] if self._accelerate else []
        self.history.append(point.bound)

    def _is_sound(self, model: Model) -> bool:
        """A collapse that follows a leap is blamed on the leap."""
        return math.isfinite(model.penalty) and not (model.guarded > self.model.guarded).any()

    def _leap(self) -> None:
        here = self._point
        first, second, third = (self._family.flatten(point.statistics) for point in self._trail)
        step, bend = second - first, third - 2 * second + first
        length = min(math.sqrt(step @ step / (bend @ bend + 1e-300)), self._longest)
        self._trail = [here]
        while length > 1:
            with np.errstate(all="ignore"):
                vector = first + 2 * length * step + length**2 * bend
                statistics = self._family.unflatten(vector, here.statistics)
                model = statistics and self._family.maximise(statistics, here.model)
            if model and self._is_sound(model):
                break
            length = length / 2
        else:
            return
        landing = self._visit(model)
        self.history.append(here.bound)
        settled = self._step(landing)
        if settled.bound >= here.bound and self._is_sound(settled.model):
            self._trail = [landing]
            self._move(settled)
            self._longest *= _GROWTH if length == self._longest else 1
        else:
            self.history.append(here.bound)
            self._longest = max(2.0, length / _GROWTH)


def warn_if_unfinished(ascent: Ascent, tol: float) -> None:
    if tol and not ascent.gain < tol:
        message = f"EM had not converged after {ascent.passes} passes."
        warnings.warn(f"{message} Raise max_iter, or fit fewer components.", ConvergenceWarning, 4)
