"""The rules that learn by correcting their weights: perceptron, relaxation and Widrow-Hoff."""

from numbers import Real
from typing import Any, Self

import numpy as np

from minrisk.classifiers.linear.least_squares import excess_error
from minrisk.classifiers.linear.training import Corrective, Schedule, Update
from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import (
    InputError,
    require_choice,
    require_count,
    require_not_negative,
    require_positive,
)
from minrisk.core.inputs import Sample, check_batch, require_labels
from minrisk.core.moments import Moments
from minrisk.geometry.affine import Affine
from minrisk.kernels import corrections


class Perceptron(Corrective):
    """Adds each misclassified row to the weights; for many classes, by Kesler's construction.

    By default it works on standardised columns in shuffled order, and ends when a pass needs no
    correction. If none does, it returns the best of the running averages of its weights.

    Parameters
    ----------
    eta0 : float
        The increment.
    schedule : "fixed", "decreasing", a sequence or a function
        eta0, eta0 / k, or the increment of each step k from 1. The last repeats; a function is
        asked for 100,000.
    margin : float
        A row is corrected unless its own discriminant leads by more than this.
    batch : bool
        Sum the corrections of a pass, and make them at its end.
    start : (d + 1,) or (K, d + 1) array, optional
        The intercept and weights to start from, in the columns' units.
    max_iter : int
        The most passes over the rows.
    pocket, average : bool
        Keep the pass of fewest training errors; judge the average of all weights so far.
    n_iter_no_change : int, "auto" or None
        Stop after so many passes with no gain. "auto" is at least 10, and more for few rows; it
        stops after a few passes in all if the classes are then proved to be inseparable.
    n_init : int
        Runs from further random starts, of which the best is kept.
    plain : bool
        The textbook rule, step for step: the columns and rows as given, no pocket, average or
        restart, and the weights after each correction in `path_`.
    random_state : int

    Attributes
    ----------
    converged_ : bool
        Whether the last pass needed no correction.
    n_iter_, n_corrections_ : int
    history_ : {"corrections": array, "errors": array}
        For each pass, its violations, and the training errors of its weights.
    path_ : (steps + 1, d + 1) or (steps + 1, K, d + 1) array
        With `plain`, intercept first; up to two million numbers.

    Examples
    --------
    >>> rule = Perceptron().fit([[10], [11], [12], [13]], [0, 0, 1, 1])
    >>> rule.converged_, rule.predict([[10], [11], [12], [13]])
    (True, array([0, 0, 1, 1]))
    """

    def __init__(
        self,
        max_iter: int = 1000,
        *,
        eta0: float = 1.0,
        schedule: Schedule = "fixed",
        margin: float = 0.0,
        batch: bool = False,
        start: Data = None,
        pocket: bool = True,
        average: bool = True,
        n_iter_no_change: int | str | None = "auto",
        n_init: int = 1,
        plain: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.max_iter = max_iter
        self.eta0 = eta0
        self.schedule = schedule
        self.margin = margin
        self.batch = batch
        self.start = start
        self.pocket = pocket
        self.average = average
        self.n_iter_no_change = n_iter_no_change
        self.n_init = n_init
        self.plain = plain
        self.random_state = random_state

    def _update(self, Y: Floats, classes: int) -> Update:
        margin = require_not_negative("margin", self.margin)
        rates = self._rates(require_positive("eta0", self.eta0))
        return Update(corrections.PERCEPTRON, bool(self.batch), margin, 0.0, *rates)


class Relaxation(Corrective):
    """Moves the weights toward the plane on which a violated row would just meet the margin.

    Parameters
    ----------
    eta0 : float from 0 to 2
        The share of the way: under-relaxation below 1, and over-relaxation above.
    criterion : "normalised" or "squared"
        The sum of squared shortfalls, each over |y|^2 or as it is. For "squared" the rate is
        divided by the largest |y|^2, except in plain mode.
    margin : float
    tol : float
        A row within this share of the margin meets it. A rate up to 1 would never stop otherwise.
    batch : bool
        Make the mean correction of a pass at its end.
    schedule, start, max_iter, pocket, average, n_iter_no_change, n_init, plain, random_state
        As for `Perceptron`, as are the attributes.

    Examples
    --------
    >>> Relaxation().fit([[10], [11], [12], [13]], [0, 0, 1, 1]).predict([[11], [12]])
    array([0, 1])
    """

    def __init__(
        self,
        max_iter: int = 1000,
        *,
        eta0: float = 1.5,
        criterion: str = "normalised",
        schedule: Schedule = "fixed",
        margin: float = 1.0,
        tol: float = 1e-3,
        batch: bool = False,
        start: Data = None,
        pocket: bool = True,
        average: bool = True,
        n_iter_no_change: int | str | None = "auto",
        n_init: int = 1,
        plain: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.max_iter = max_iter
        self.eta0 = eta0
        self.criterion = criterion
        self.schedule = schedule
        self.margin = margin
        self.tol = tol
        self.batch = batch
        self.start = start
        self.pocket = pocket
        self.average = average
        self.n_iter_no_change = n_iter_no_change
        self.n_init = n_init
        self.plain = plain
        self.random_state = random_state

    def _update(self, Y: Floats, classes: int) -> Update:
        require_choice("criterion", self.criterion, ("normalised", "squared"))
        if require_positive("eta0", self.eta0) > 2 or not (
            isinstance(self.tol, Real) and 0 <= self.tol < 1
        ):
            raise InputError("eta0 must be at most 2, and tol a share below 1.")
        (rates, half_life), margin = self._rates(self.eta0), require_positive("margin", self.margin)
        kind = corrections.RELAXATION if self.criterion == "normalised" else corrections.SQUARED
        if kind == corrections.SQUARED and not self.plain:
            rates = rates / (np.einsum("ij,ij->i", Y, Y).max() * (1 if classes == 2 else 2))
        return Update(kind, bool(self.batch), margin, self.tol * margin, rates, half_life)


class WidrowHoff(Corrective):
    """Approaches the least-squares weights one row at a time: a += rate (target - a . y) y.

    Parameters
    ----------
    eta0 : float
        The first rate. Unless `plain`, it is over d + 1, on standardised columns, and is capped so
        that no step overshoots.
    schedule : "decreasing", "fixed", a sequence or a function
        "decreasing" is eta0 / k in plain mode, and otherwise falls as 1 / k after a steady start.
    start, max_iter, plain, random_state
        As for `Perceptron`. If a short run has not converged, `fit` makes a million steps, or 5
        passes if that is more.

    Attributes
    ----------
    converged_ : bool
        Whether the squared error is within 1% of the least possible, on the rows last seen.

    Examples
    --------
    >>> rule = WidrowHoff().partial_fit([[10], [13]], [0, 1]).partial_fit([[11], [12]], [0, 1])
    >>> rule.predict([[9], [14]])
    array([0, 1])
    """

    _stored = (*Corrective._stored, "moments_")
    _needs_scatter = True
    moments_: Moments

    def __init__(
        self,
        max_iter: int = 200,
        *,
        eta0: float = 0.2,
        schedule: Schedule = "decreasing",
        start: Data = None,
        plain: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.max_iter = max_iter
        self.eta0 = eta0
        self.schedule = schedule
        self.start = start
        self.plain = plain
        self.random_state = random_state

    def _update(self, Y: Floats, classes: int) -> Update:
        rates, half_life = self._rates(require_positive("eta0", self.eta0))
        if self.plain:
            return Update(corrections.WIDROW_HOFF, False, 1.0, 0.0, rates, half_life)
        width = np.count_nonzero(Y.any(axis=0))
        return Update(
            corrections.WIDROW_HOFF, False, 1.0, 0.0, rates / width, half_life * 100 * width, 1.0
        )

    def _train(self, sample: Sample, moments: Moments) -> Affine:
        start = self._first_weights(*moments.mean.shape)
        passes = require_count("max_iter", self.max_iter)
        if not self.plain:
            n, d = sample.shape
            passes, few = min(passes, max(5, 10**6 // n)), min(20, 1 + 3000 * (d + 1) // n)
            if few < passes:
                planes = self._step(sample, moments, start, 0, few)
                if self.converged_:
                    return planes
        return self._step(sample, moments, start, 0, passes)

    def _step(
        self, sample: Sample, moments: Moments, start: Affine, steps: int, passes: int
    ) -> Affine:
        planes = self._run(sample, moments, start, steps, passes)
        self.moments_ = Moments(moments.weight, moments.mean, as_floats(moments.squares))
        self.converged_ = excess_error(planes, sample, self._later.moments) < 0.01
        return planes

    def partial_fit(self, X: Data, y: Data, classes: Data = None) -> Self:
        """One pass over more rows. If the first batch lacks a class, give `classes` with it."""
        require_labels(self, y)
        more, earlier = self.__sklearn_is_fitted__(), getattr(self, "_later", None)
        sample, moments = self._prepare(check_batch(self, X, y, None, classes, more))
        start, steps = self._first_weights(*moments.mean.shape), 0
        if more:
            moments = self.moments_ + Moments(
                moments.weight, moments.mean, as_floats(moments.squares)
            )
            start, steps = self.planes_, self.n_corrections_
        planes = self._step(sample, moments, start, steps, 1)
        if earlier is not None and more:
            self._later.follow(earlier, self.moments_)
        return self._adopt(planes, sample, moments)
