"""Training by corrections: from a rule's options to the compiled loop, and back to user units."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from minrisk.classifiers.linear.machine import LinearMachine
from minrisk.classifiers.linear.overlap import surely_overlap
from minrisk.core.arrays import Data, Floats, Integers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import InputError, require_choice, require_count
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.geometry.affine import Affine
from minrisk.geometry.subspace import reciprocal, standardising_factors
from minrisk.kernels import corrections
from minrisk.kernels.products import aligned
from minrisk.kernels.tile import LANES

Schedule = str | Sequence[float] | Callable[[int], float]
_TRACE_CELLS = 2**21
_CALLED_STEPS = 10**5


class Update(NamedTuple):
    """The arguments of the kernel that say how a correction is made."""

    kind: int
    is_batch: bool
    margin: float
    slack: float
    rates: Floats
    half_life: float
    most: float = np.inf


class _Run(NamedTuple):
    weights: Floats
    errors: int
    history: Integers
    steps: int
    path: Floats


class Corrective(LinearMachine):
    _stored = (
        *LinearMachine._stored,
        "converged_",
        "n_iter_",
        "n_corrections_",
        "history_",
        "path_",
    )
    _needs_scatter = False
    schedule: Schedule
    plain: bool
    start: Data
    max_iter: int
    random_state: Any
    pocket = average = batch = False
    n_init: int = 1
    n_iter_no_change: int | str | None = None

    @abstractmethod
    def _update(self, Y: Floats, classes: int) -> Update: ...

    def _rates(self, first: float) -> tuple[Floats, float]:
        """The rate of each step, of which the last repeats, and the steps in which it halves."""
        if isinstance(self.schedule, str):
            require_choice("schedule", self.schedule, ("fixed", "decreasing"))
            return np.array([first], np.float64), np.inf if self.schedule == "fixed" else 1.0
        given = self.schedule
        rates = as_floats(
            [given(k + 1) for k in range(_CALLED_STEPS)] if callable(given) else given
        )
        if rates.ndim != 1 or not len(rates) or not ((rates >= 0) & (rates < np.inf)).all():
            raise InputError("A schedule's increments must be finite and not negative.")
        return rates, np.inf

    def _patience(self, rows: int) -> int:
        """By default, passes over about 200,000 rows: a small problem is cheap to see through."""
        given = None if self.plain else self.n_iter_no_change
        if given == "auto":
            return max(10, 200_000 // rows)
        return self.max_iter if given is None else require_count("n_iter_no_change", given)

    def _first_weights(self, classes: int, d: int) -> Affine:
        start = np.zeros((classes, d + 1))
        if self.start is not None:
            given = np.array(self.start, np.float64, ndmin=2)
            if (
                given.shape != (1 if classes == 2 else classes, d + 1)
                or not np.isfinite(given).all()
            ):
                raise InputError(
                    f"start must be (intercept, {d} weights), for each class if over two."
                )
            start[-len(given) :] = given
        return Affine(np.zeros(d), start[:, 1:], start[:, 0].copy())

    def _train(self, sample: Sample, moments: Moments) -> Affine:
        start = self._first_weights(len(sample.classes), sample.X.shape[1])
        return self._run(sample, moments, start, 0, require_count("max_iter", self.max_iter))

    def _run(
        self, sample: Sample, moments: Moments, start: Affine, steps: int, passes: int
    ) -> Affine:
        (n, d), total = sample.X.shape, moments.total
        centre, unit = np.zeros(d), np.ones(d)
        if not self.plain:
            centre = total.mean[0]
            unit = standardising_factors(total)
        Y = np.empty((n, d + 1))

        def augment(block: Floats, out: Floats) -> None:
            out[:, 0] = 1
            np.multiply(block - centre, unit, out=out[:, 1:])

        fill_blocks(augment, sample.X, Y, size=block_size(8 * d))
        first = np.column_stack([start(centre[None])[0], start.weights * reciprocal(unit)])
        random, runs = np.random.default_rng(self.random_state), list[_Run]()
        for _ in range(1 if self.plain else require_count("n_init", self.n_init)):
            weights = first + (random.normal(size=first.shape) if runs else 0)
            trial = self._trial(Y, sample.codes, weights, passes, random)
            runs.append(trial or self._attempt(Y, sample.codes, weights, steps, passes, random))
            if not runs[-1].history[-1, 0]:
                break
        A, _, history, self.n_corrections_, path = min(reversed(runs), key=lambda run: run.errors)
        if not np.isfinite(A).all():
            raise InputError("The weights overflowed. Use a smaller eta0.")
        self.history_ = {"corrections": history[:, 0], "errors": history[:, 1]}
        self.n_iter_, self.converged_ = len(history), not history[-1, 0]
        self.path_ = (path[:, 1] if len(A) == 2 else path) if self.plain else None
        return Affine(centre, A[:, 1:] * unit, A[:, 0].copy())

    def _trial(
        self, Y: Floats, codes: Integers, first: Floats, passes: int, random: Any
    ) -> _Run | None:
        """A run just long enough for an average to settle, unless a longer one might converge."""
        few = min(30, 2 + 20_000 // len(Y))
        is_averaged = self.average and not (self.plain or self.batch)
        if not is_averaged or self.n_iter_no_change != "auto" or passes <= 2 * few:
            return None
        run = self._attempt(Y, codes, first, 0, few, random)
        return run if not run.history[-1, 0] or surely_overlap(Y, codes, run.weights) else None

    def _attempt(
        self, Y: Floats, codes: Integers, first: Floats, steps: int, passes: int, random: Any
    ) -> _Run:
        (classes, width), update = first.shape, self._update(Y, len(first))
        A = aligned((classes, -(-width // LANES) * LANES))
        A[:, :width] = first
        A[0] *= classes > 2
        seed = -1 if self.plain or update.is_batch else int(random.integers(2**62))
        average, pocket = (
            bool(option and not self.plain) for option in (self.average, self.pocket)
        )
        options = *update, steps, seed, average, pocket, self._patience(len(Y))
        history = np.zeros((passes, 2))
        path = np.empty((bool(self.plain) * _TRACE_CELLS // first.size, classes, width))
        done, count = corrections.correct(Y, codes, *options, A, history, path)
        record = history[:done].astype(np.int64)
        errors = record[:, 1].min() if pocket else record[-1, 1]
        return _Run(A[:, :width], errors, record, count, path[: count + 1].copy())
