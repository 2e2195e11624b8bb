"""Discriminants that are linear in functions of the columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import contrast
from minrisk.classifiers.linear.bases import Metric, Polynomial, Potentials, Ranking
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.classifiers.linear.machine import LinearMachine
from minrisk.classifiers.linear.potentials import Fit, extend, search
from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.blocks import block_size
from minrisk.core.errors import InputError, require_choice, require_count, require_positive
from minrisk.core.folds import with_copies
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.decision.link import Link
from minrisk.densities.neighborhood import METRICS, Scaling, fit_metric
from minrisk.geometry.affine import Affine

Function = Callable[[Floats], Any]
_METRICS, _BUMPS = (*METRICS, "rank"), ("gaussian", "laplacian")
_MOST_CENTRES = 10_000
_MOST_RANKED = 1000  # columns, beyond which ranking costs more than all the rest


class GeneralizedLinear(LinearMachine):
    """A linear discriminant on bumps around training rows, on a polynomial, or on your functions.

    With potential functions, whatever is "auto" is chosen by leave-one-out on a few hundred rows.
    The width and the ridge are then checked on all rows. Time is linear in the rows, and memory
    depends only on the number of centres.

    Parameters
    ----------
    basis : "potential", "polynomial", a function, or a list of functions
        A function takes rows (n, d), and gives (n,) or (n, m).
    trainer : linear classifier of ours, optional
        Such as `Perceptron()`; by default, least squares. It is given the whole basis at once.
    degree : int
        Of the polynomial.
    metric : "auto", "euclidean", "scaled", "mahalanobis" or "rank"
    bump : "auto", "gaussian" or "laplacian"
    width : "auto" or float
        In the metric's units.
    alpha : "auto" or float
        The ridge of the default trainer. On other bases than potentials, "auto" is 1.
    n_centers : int
        The most bumps. Memory takes about 40 bytes times its square.

    Attributes
    ----------
    coef_, intercept_ : arrays
        The weights of the basis functions; for a polynomial, of the terms that `powers_` lists,
        in the columns' own units.
    settings_ : dict
        The metric, bump, width and alpha of the potentials.

    Examples
    --------
    >>> X, y = [[-3], [-2], [-1], [0], [1], [2], [3]], [1, 1, 0, 0, 0, 1, 1]
    >>> GeneralizedLinear("polynomial").fit(X, y).predict([[-4], [0.5], [4]])
    array([1, 0, 1])
    """

    _stored = (*LinearMachine._stored, "basis_", "settings_")
    basis_: Polynomial | Potentials | None
    settings_: dict[str, Any]

    def __init__(
        self,
        basis: str | Function | Sequence[Function] = "potential",
        trainer: LinearMachine | None = None,
        *,
        degree: int = 2,
        metric: str = "auto",
        bump: str = "auto",
        width: float | str = "auto",
        alpha: float | str = "auto",
        n_centers: int = 3000,
    ) -> None:
        self.basis = basis
        self.trainer = trainer
        self.degree = degree
        self.metric = metric
        self.bump = bump
        self.width = width
        self.alpha = alpha
        self.n_centers = n_centers

    def _order(self, sample: Sample) -> int:
        return len(sample.X)

    def _train(self, sample: Sample, moments: Moments) -> Affine:
        if not isinstance(self.trainer, LinearMachine | None) or isinstance(
            self.trainer, GeneralizedLinear
        ):
            raise InputError("trainer must be one of our linear classifiers, such as Perceptron().")
        self.basis_, self.settings_ = None, {}
        if not (callable(self.basis) or isinstance(self.basis, list | tuple)):
            require_choice("basis", self.basis, ("potential", "polynomial"))
        if self.basis == "polynomial":
            scaling = fit_metric("scaled", sample)
            assert isinstance(scaling, Scaling)
            self.basis_ = Polynomial.of(scaling, require_count("degree", self.degree))
        elif self.basis == "potential":
            fit = self._fit_potentials(sample)
            if self.trainer is None:
                self.link_ = Link.fit(fit.scores, fit.codes, np.ones(len(fit.codes)))
                return fit.planes
        alpha: Any = 1.0 if self.alpha == "auto" else self.alpha
        trainer: Any = self.trainer or LeastSquares(alpha=alpha)
        planes: Affine = (
            clone(trainer)._learn(replace(sample, X=self._expand(as_floats(sample.X)))).planes_
        )
        return planes

    def _fit_potentials(self, sample: Sample) -> Fit:
        require_choice("metric", self.metric, ("auto", *_METRICS))
        require_choice("bump", self.bump, ("auto", *_BUMPS))
        if require_count("n_centers", self.n_centers) > _MOST_CENTRES:
            raise InputError(f"n_centers may be {_MOST_CENTRES:,} at most.")
        width = None if self.width == "auto" else require_positive("width", self.width)
        alpha = None if self.alpha == "auto" else require_positive("alpha", self.alpha)
        sample = replace(sample, groups=with_copies(sample.X, sample.groups))
        metrics: dict[str, Metric] = {
            name: Ranking.of(sample.X) if name == "rank" else fit_metric(name, sample)
            for name in _METRICS
            if self.metric == name or (self.metric == "auto" and _is_worth_trying(name, sample))
        }
        pilot = search(
            sample,
            list(metrics.values()),
            _BUMPS if self.bump == "auto" else [self.bump],
            width,
            alpha,
        )
        fit = extend(pilot, sample, self.n_centers, keep_width=bool(width), keep_alpha=bool(alpha))
        self.basis_, name = fit.basis, next(n for n in metrics if metrics[n] is fit.basis.metric)
        self.settings_ = {
            "metric": name,
            "bump": fit.basis.bump,
            "width": fit.basis.width,
            "alpha": fit.alpha,
        }
        return fit

    def _expand(self, block: Floats) -> Floats:
        if self.basis_ is not None:
            return self.basis_(block)
        functions: Any = [self.basis] if callable(self.basis) else self.basis
        values = as_floats(np.column_stack([function(block) for function in functions]))
        if len(values) != len(block) or not np.isfinite(values).all():
            raise InputError("A basis function must give finite values for each row.")
        return values

    def _scores(self, block: Floats) -> Floats:
        return self.planes_(self._expand(self._filled(block)))

    def _block_size(self, rows: int) -> int:
        return block_size(self.planes_.weights.shape[1])

    @property
    def powers_(self) -> Integers:
        """The power of each column in each term of the polynomial, (terms, d)."""
        if not isinstance(self.basis_, Polynomial):
            raise AttributeError("Only a polynomial has powers_.")
        return self.basis_.powers

    def _in_own_units(self) -> tuple[Floats, Floats]:
        if not isinstance(self.basis_, Polynomial):
            return self.planes_.weights, self.planes_.at_origin
        weights, constants = self.basis_.in_own_units(self.planes_.weights)
        return weights, constants + self.planes_.at_origin

    @property
    def coef_(self) -> Floats:
        return contrast(self._in_own_units()[0])

    @property
    def intercept_(self) -> Floats:
        return contrast(self._in_own_units()[1])


def _is_worth_trying(metric: str, sample: Sample) -> bool:
    """Within-class whitening has seen the labels, which flatters it unless rows are plentiful."""
    n, d = sample.X.shape
    return bool({"mahalanobis": n >= 10 * d, "rank": d <= _MOST_RANKED}.get(metric, True))
