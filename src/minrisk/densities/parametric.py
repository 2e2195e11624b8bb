"""A user's own density with a few parameters: numerical maximum likelihood, or a grid of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import log_softmax

from minrisk.core.arrays import Data, Floats, as_floats, log
from minrisk.core.errors import InputError
from minrisk.core.inputs import Sample, incomplete_rows
from minrisk.densities.base import Density

Formula = Callable[..., Any] | str
_MOST_POINTS = 10**5


def _distribution(name: str) -> Any:
    from scipy import stats

    distribution = getattr(stats, name, None)
    if not isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        raise InputError(f"{name!r} is not a distribution in scipy.stats.")
    return distribution


class _UserDensity(Density):
    log_pdf: Formula

    def _log_rows(self, X: Floats, parameters: Floats) -> Floats:
        """log p(row | parameters), (n,). A formula for cells is summed over those present."""
        formula = self.log_pdf
        if isinstance(formula, str):
            distribution = _distribution(formula)
            formula = getattr(distribution, "logpmf", None) or distribution.logpdf
        with np.errstate(all="ignore"):
            logs = np.asarray(formula(X, *parameters), np.float64)
        if logs.shape == X.shape:
            logs = logs.sum(axis=1, where=~np.isnan(X))
        elif logs.shape != X.shape[:1] or (np.isnan(logs) & incomplete_rows(X)).any():
            raise InputError(
                "log_pdf must return a value for each cell, or for each row if none has a gap."
            )
        return np.where(np.isnan(logs), -np.inf, logs)

    def _class_rows(self, sample: Sample, k: int) -> tuple[Floats, Floats]:
        part = sample[(sample.codes == k) & (sample.row_weights > 0)]
        return as_floats(part.X), part.row_weights

    def _draw_at(self, parameters: Any, count: int, random: np.random.Generator) -> Floats:
        if not isinstance(self.log_pdf, str):
            raise InputError("Only a distribution that is named from scipy.stats can be sampled.")
        size = count, self.n_features_in_
        return as_floats(
            _distribution(self.log_pdf).rvs(*parameters, size=size, random_state=random)
        )


class MaximumLikelihood(_UserDensity):
    """Any density with a few parameters, fitted to each class by a numerical search.

    Parameters
    ----------
    log_pdf : callable or str
        `log_pdf(X, *parameters)`, for each row or each cell of X (n, d); or the name of a
        distribution in `scipy.stats`, with which the density can also be sampled and saved.
    start : sequence of float
        Parameters under which every training row is possible.
    bounds : sequence of (low, high), optional

    Attributes
    ----------
    parameters_ : (K, p) array

    Examples
    --------
    >>> MaximumLikelihood("laplace", start=[0, 1]).fit([[1.0], [2.0], [6.0]]).parameters_.round(3)
    array([[2.   , 1.667]])
    """

    _stored = (*Density._stored, "parameters_")
    parameters_: Floats

    def __init__(
        self, log_pdf: Formula = "norm", start: Sequence[float] = (0.0, 1.0), bounds: Data = None
    ) -> None:
        self.log_pdf = log_pdf
        self.start = start
        self.bounds = bounds

    def _learn(self, sample: Sample) -> None:
        incomplete_rows(sample.X)
        classes = range(len(sample.classes))
        self.parameters_ = np.array([self._search(*self._class_rows(sample, k)) for k in classes])

    def _search(self, X: Floats, weights: Floats) -> Floats:
        from scipy.optimize import minimize

        def loss(parameters: Floats) -> float:
            return -float(np.average(self._log_rows(X, parameters), weights=weights))

        best = as_floats(self.start)
        if not len(X):
            return best
        if not np.isfinite(least := loss(best)):
            raise InputError("Some training row is impossible at `start`: give other values.")
        # The simplex needs no gradient and survives impossible points; restarts undo its collapse.
        for _ in range(10):
            options: Any = {"xatol": 1e-9 * np.abs(best).max(initial=1e-9), "fatol": 1e-13}
            found = minimize(loss, best, method="Nelder-Mead", bounds=self.bounds, options=options)
            gain, best, least = least - found.fun, as_floats(found.x), found.fun
            if gain < 1e-12:
                return best
        raise InputError("The likelihood has no maximum near `start`. Give `bounds`, or more rows.")

    def _log_density(self, block: Floats) -> Floats:
        incomplete_rows(block)
        return self._without_unseen(
            np.column_stack([self._log_rows(block, p) for p in self.parameters_])
        )

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        return self._draw_at(self.parameters_[k], count, random)


class GridPosterior(_UserDensity):
    """The posterior of a density's parameters on a grid, and the predictive density.

    Each batch of `partial_fit` multiplies the posterior by its likelihood.

    Parameters
    ----------
    log_pdf : callable or str
        As for `MaximumLikelihood`.
    grid : sequence of arrays
        The values to try for each parameter; 100,000 combinations at most.
    prior : array or callable, optional
        The prior weight of each combination, or `prior(*parameters)`. By default they are equal.

    Attributes
    ----------
    posterior_ : (K, ...) array
        The probability of each combination, with an axis for each parameter.
    parameters_ : (K, p) array
        The posterior means.

    Examples
    --------
    >>> coin = GridPosterior("bernoulli", grid=[[0.25, 0.75]])
    >>> coin.partial_fit([[1]]).partial_fit([[1]]).posterior_
    array([[0.1, 0.9]])
    """

    _stored = (*Density._stored, "points_", "log_posterior_")
    points_: Floats
    log_posterior_: Floats

    def __init__(self, log_pdf: Formula, grid: Sequence[Data], prior: Data = None) -> None:
        self.log_pdf = log_pdf
        self.grid = grid
        self.prior = prior

    def _learn(self, sample: Sample) -> None:
        axes = [self.grid] if np.isscalar(self.grid[0]) else self.grid
        if np.prod([float(len(axis)) for axis in axes]) > _MOST_POINTS:
            raise InputError(f"The grid has over {_MOST_POINTS:,} combinations: make it coarser.")
        mesh = np.meshgrid(*axes, indexing="ij")
        given = self.prior(*mesh) if callable(self.prior) else self.prior
        prior = np.ones(mesh[0].shape) if given is None else as_floats(given)
        if prior.shape != mesh[0].shape or not (prior >= 0).all():
            raise InputError(f"prior must be weights from 0, of the grid's shape {mesh[0].shape}.")
        self.points_ = as_floats(np.stack(mesh, axis=-1))
        self.log_posterior_ = np.tile(log(prior).ravel(), (len(sample.classes), 1))
        self._update(sample)

    @property
    def _points(self) -> Floats:
        return self.points_.reshape(-1, self.points_.shape[-1])

    def _update(self, sample: Sample) -> None:
        incomplete_rows(sample.X)
        logs = self.log_posterior_.copy()
        for k in np.flatnonzero(sample.class_weights):
            X, weights = self._class_rows(sample, int(k))
            logs[k] += [(weights * self._log_rows(X, point)).sum() for point in self._points]
        if not np.isfinite(logs.max(axis=1)).all():
            raise InputError("The rows are impossible at every point of the grid.")
        self.log_posterior_ = log_softmax(logs, axis=1)

    @property
    def posterior_(self) -> Floats:
        return np.exp(self.log_posterior_).reshape(-1, *self.points_.shape[:-1])

    @property
    def parameters_(self) -> Floats:
        return np.exp(self.log_posterior_) @ self._points

    def _log_density(self, block: Floats) -> Floats:
        incomplete_rows(block)
        out = np.full((len(block), len(self.classes_)), -np.inf)
        for point, logs in zip(self._points, self.log_posterior_.T, strict=True):
            np.logaddexp(out, self._log_rows(block, point)[:, None] + logs, out=out)
        return out

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        points = random.choice(self._points, count, p=np.exp(self.log_posterior_[k]))
        return self._draw_at(points.T[:, :, None], count, random)
