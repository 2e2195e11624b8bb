"""Discriminants that are linear in functions of the columns."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import contrast
from minrisk.classifiers.linear.bases import Metric, Polynomial, Potentials
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.classifiers.linear.machine import LinearMachine
from minrisk.classifiers.linear.metrics import METRICS, WIDTHS, fit_metric, is_worth_trying
from minrisk.classifiers.linear.potentials import extend, search
from minrisk.classifiers.linear.ridge import MOST_SERIAL, Fit
from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.blocks import algebra_of_order, block_size, map_blocks
from minrisk.core.errors import InputError, require_choice, require_count, require_positive
from minrisk.core.folds import with_copies
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.core.sources import add_up
from minrisk.decision.link import Link
from minrisk.densities.neighborhood import Scaling
from minrisk.geometry.affine import Affine

Function = Callable[[Floats], Any]
_BUMPS = "gaussian", "laplacian"
_AUTO_METRICS = "euclidean", "scaled", "mahalanobis", "rank"
MOST_CENTRES = 2**14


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
    metric : "auto", "euclidean", "scaled", "mahalanobis", "rank", "range", "relevant" or "learned"
        "auto" tries the first four. The last two stretch the directions in which the class
        changes, starting from each column's range, or from halfway to "mahalanobis".
    bump : "auto", "gaussian" or "laplacian"
    width : "auto", "narrow", "medium", "wide" or float
        A number is in the metric's units.
    alpha : "auto" or float
        The ridge of the default trainer. On other bases than potentials, "auto" is 1.
    n_centers : int
        The most bumps. Memory takes about 40 bytes times its square, or 4 to 8 if every
        row is a centre.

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

    def _algebra(self, sample: Sample) -> AbstractContextManager[Any]:
        return algebra_of_order(len(sample.X) if self.basis == "potential" else 0, MOST_SERIAL)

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
                return self._linked(fit)
        alpha: Any = 1.0 if self.alpha == "auto" else self.alpha
        trainer: Any = clone(self.trainer or LeastSquares(alpha=alpha))
        terms = self._expand(as_floats(sample.X[:1])).shape[1]
        if self.trainer is None and terms < len(sample.X):
            planes: Affine = trainer._train(sample, self._expanded_moments(sample, terms))
        else:
            planes = trainer._learn(replace(sample, X=self._expand(as_floats(sample.X)))).planes_
        return planes

    def _expanded_moments(self, sample: Sample, terms: int) -> Moments:
        def of_block(rows: slice) -> Moments:
            part = sample[rows]
            values = self._expand(as_floats(part.X))
            return Moments.of(values, part.codes, len(part.classes), part.weights)

        size = max(block_size(terms), 512 * len(sample.classes))
        total: Moments = add_up(map_blocks(of_block, len(sample.X), size))
        return total

    def _potential_settings(self) -> tuple[float | str | None, float | None]:
        """The width and the ridge, with None for "auto", once all the settings are checked."""
        require_choice("metric", self.metric, ("auto", *METRICS))
        require_choice("bump", self.bump, ("auto", *_BUMPS))
        if require_count("n_centers", self.n_centers) > MOST_CENTRES:
            raise InputError(f"n_centers may be {MOST_CENTRES:,} at most.")
        alpha = None if self.alpha == "auto" else require_positive("alpha", self.alpha)
        if not isinstance(self.width, str):
            return require_positive("width", self.width), alpha
        require_choice("width", self.width, ("auto", *WIDTHS))
        return None if self.width == "auto" else self.width, alpha

    def _fit_potentials(self, sample: Sample) -> Fit:
        width, alpha = self._potential_settings()
        sample = replace(sample, groups=with_copies(sample.X, sample.groups))
        # A metric that has seen the labels flatters itself, the more so the fewer the rows.
        worthy = [name for name in _AUTO_METRICS if is_worth_trying(name, *sample.X.shape)]
        metrics: dict[str, Metric] = {
            name: fit_metric(name, sample)
            for name in (worthy if self.metric == "auto" else [self.metric])
        }
        bumps = _BUMPS if self.bump == "auto" else [self.bump]
        pilot = search(sample, list(metrics.values()), bumps, width, alpha)
        fit = extend(pilot, sample, self.n_centers, keep_width=bool(width), keep_alpha=bool(alpha))
        self._keep(fit, next(name for name in metrics if metrics[name] is fit.basis.metric))
        return fit

    def _keep(self, fit: Fit, metric: str) -> None:
        self.basis_, shape = fit.basis, {"bump": fit.basis.bump, "width": fit.basis.width}
        self.settings_ = {"metric": metric, **shape, "alpha": fit.alpha}

    def _linked(self, fit: Fit) -> Affine:
        self.link_ = Link.fit(fit.scores, fit.codes, np.ones(len(fit.codes)))
        return fit.planes

    def _learn_as(self, fit: Fit, sample: Sample) -> Self:
        """Take potentials that were already trained on these rows, with these settings."""
        sample, moments = self._prepare(sample)
        self._keep(fit, self.metric)
        self.n_features_in_ = sample.X.shape[1]
        return self._adopt(self._linked(fit), sample, moments)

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
