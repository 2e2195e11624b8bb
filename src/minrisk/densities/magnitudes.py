"""Families of positive numbers, and of proportions."""

import sys
from typing import ClassVar

import numpy as np
from scipy.special import betaln, digamma, gammaln, polygamma, xlogy

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.errors import CellError, InputError, require_positive
from minrisk.core.inputs import require_squarable
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows
from minrisk.densities.family import ExponentialFamily, Support
from minrisk.densities.missing import independent_moments
from minrisk.geometry.subspace import reciprocal, without_rounding

_POSITIVE = Support("numbers above 0", low=sys.float_info.min)
_NO_SPREAD = 1e-13
_NEWTON_STEPS = 20


def _with_spread(spread: Floats, counts: Floats) -> Floats:
    """A class whose values are all equal gets one row's worth of the pooled spread."""
    pooled = (spread * counts).sum(axis=0) / counts.sum(axis=0)
    return np.where(
        spread > _NO_SPREAD, spread, np.where(pooled > _NO_SPREAD, pooled / (counts + 1), 1e-4)
    )


def _has_settled(shapes: Floats, earlier: Floats) -> bool:
    """Newton's method squares its error, so a step this small leaves only rounding."""
    return bool((np.abs(shapes - earlier) <= 1e-8 * shapes).all())


class _PowerGamma(ExponentialFamily):
    """Columns in which x^power has a gamma density, whose rate has a conjugate gamma prior."""

    _power: ClassVar[int] = 1
    _shape: ClassVar[float] = 1.0
    _support = Support("numbers from 0")

    def __init__(self, prior: tuple[float, float] | None = None) -> None:
        self.prior = prior

    def _statistics(self, block: Floats) -> Floats:
        return block if self._power == 1 else block * block

    def _shapes(self) -> Floats:
        return np.full(self.counts_.shape, self._shape)

    def _posterior(self) -> tuple[Floats, Floats]:
        """The shape and rate of the posterior of each rate; their ratio is its estimate."""
        counts, sums = self._totals
        if self.prior is not None:
            a, b = self._prior_pair()
            return a + counts * self._shapes(), b + sums[0]
        pooled = sums[0].sum(axis=0) / counts.sum(axis=0)  # half a row of it, if all values are 0
        return counts * self._shapes(), np.where(
            sums[0] > 0, sums[0], np.where(pooled > 0, pooled / 2, counts)
        )

    def _rates(self) -> Floats:
        a, b = self._posterior()
        return a / b

    def _natural(self) -> tuple[list[Floats], Floats]:
        shapes, rates = self._shapes(), self._rates()
        return [-rates], gammaln(shapes) - shapes * np.log(rates)

    def _log_base(self, block: Floats) -> Floats:
        return as_floats(np.log(self._power) + xlogy(self._power * self._shape - 1, block))

    def _log_predictive(self, block: Floats, k: int) -> Floats:
        (a, b), shape = (part[k] for part in self._posterior()), self._shapes()[k]
        return as_floats(
            -betaln(shape, a) - shape * np.log(b) - (a + shape) * np.log1p(block**self._power / b)
        )

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        (a, b), size = (part[k] for part in self._posterior()), (count, self.n_features_in_)
        rates = a / b if self.prior is None else random.gamma(a, 1 / b, size)
        return as_floats(random.gamma(self._shapes()[k], 1 / rates, size) ** (1 / self._power))


class Exponential(_PowerGamma):
    """Independent waiting times. `prior` is the (shape, rate) of a gamma prior for each rate.

    Examples
    --------
    >>> Exponential().fit([[1.0], [3.0]]).rates_
    array([[0.5]])
    """

    @property
    def rates_(self) -> Floats:
        """One over the mean, (K, d)."""
        return self._rates()


class Rayleigh(_PowerGamma):
    """The lengths of plane normal vectors. `prior` is a gamma prior for 1 / (2 scale^2).

    Examples
    --------
    >>> Rayleigh().fit([[6.0], [8.0]]).scales_
    array([[5.]])
    """

    _power = 2

    @property
    def scales_(self) -> Floats:
        """The standard deviation of a vector's components, (K, d)."""
        return as_floats((2 * self._rates()) ** -0.5)


class Maxwell(Rayleigh):
    """The lengths of normal vectors in space. `prior` is a gamma prior for 1 / (2 scale^2).

    Examples
    --------
    >>> Maxwell().fit([[1.0], [1.0], [5.0]]).scales_ ** 2
    array([[3.]])
    """

    _shape = 1.5


class Gamma(_PowerGamma):
    """Independent positive, skewed columns.

    Parameters
    ----------
    shape : float, optional
        If it is known.
    prior : (shape, rate), optional
        Of a gamma prior for each rate, which is conjugate only if `shape` is known.

    Examples
    --------
    >>> Gamma(shape=2).fit([[1.0], [7.0]]).rates_
    array([[0.5]])
    """

    _support = _POSITIVE

    def __init__(
        self, shape: float | None = None, prior: tuple[float, float] | None = None
    ) -> None:
        self.shape = shape
        self.prior = prior

    def _statistics(self, block: Floats) -> Floats:
        return np.hstack([block, np.log(block)])

    def _update(self, sample: Rows) -> None:
        """The shape comes from log mean - mean log, which cannot resolve a very narrow spread."""
        none = np.empty((0, sample.shape[1]))
        sample.total(require_squarable)
        empty = Moments.of(none, n_groups=len(sample.classes), diagonal=True)
        moments = independent_moments(empty, sample, 0.0)
        variances = without_rounding(
            moments.scatter * reciprocal(moments.weight)[:, None], moments.mean
        )
        if (
            self.shape is None
            and (narrow := (variances > 0) & (variances < 1e-11 * moments.mean**2)).any()
        ):
            problem = "its spread is too small beside its size for Gamma. Use Gaussian."
            raise CellError(0, int(narrow.any(axis=0).argmax()), problem)
        super()._update(sample)

    def _shapes(self) -> Floats:
        if self.shape is not None:
            return np.full(self.counts_.shape, require_positive("shape", self.shape))
        if self.prior is not None:
            raise InputError("A gamma prior needs a known shape.")
        counts, (sums, logs) = self._totals
        # The likelihood is greatest where log(shape) - digamma(shape) equals this.
        spread = _with_spread(np.log(sums / counts) - logs / counts, counts)
        shapes = (3 - spread + np.sqrt((spread - 3) ** 2 + 24 * spread)) / (12 * spread)
        for _ in range(_NEWTON_STEPS):  # past 1e4 the start is more exact than a step
            step = (np.log(shapes) - digamma(shapes) - spread) / (1 / shapes - polygamma(1, shapes))
            shapes, earlier = np.where(shapes < 1e4, shapes - step, shapes), shapes
            if _has_settled(shapes, earlier):
                break
        return as_floats(shapes)

    @property
    def shapes_(self) -> Floats:
        return self._shapes()

    @property
    def rates_(self) -> Floats:
        """One over the scale, (K, d)."""
        return self._rates()

    def _natural(self) -> tuple[list[Floats], Floats]:
        eta, normaliser = super()._natural()
        return [*eta, self._shapes() - 1], normaliser

    def _log_predictive(self, block: Floats, k: int) -> Floats:
        return as_floats(
            super()._log_predictive(block, k) + (self._shapes()[k] - 1) * np.log(block)
        )


class Beta(ExponentialFamily):
    """Independent proportions, strictly between 0 and 1.

    Examples
    --------
    >>> a, b = Beta().fit([[0.2], [0.4], [0.6], [0.8]]).shapes_
    >>> bool(np.allclose(a, b))
    True
    """

    _support = Support("numbers between 0 and 1", sys.float_info.min, 1 - 2**-53, typical=0.5)

    def _statistics(self, block: Floats) -> Floats:
        return np.hstack([np.log(block), np.log1p(-block)])

    @property
    def shapes_(self) -> Floats:
        """The two shapes, (2, K, d)."""
        counts, sums = self._totals
        logs = sums / counts
        spread = 1 - np.exp(logs).sum(axis=0)
        shapes = 0.5 + np.exp(logs) / (2 * _with_spread(spread, counts))
        for _ in range(2 * _NEWTON_STEPS):  # on digamma(shape) - digamma(both) = logs
            total = shapes.sum(axis=0)
            excess, curvature = digamma(shapes) - digamma(total) - logs, polygamma(1, shapes)
            coupling = 1 / polygamma(1, total) - (1 / curvature).sum(axis=0)
            step = (excess + (excess / curvature).sum(axis=0) / coupling) / curvature
            earlier = shapes
            shapes = np.where(spread > 1e-7, np.maximum(shapes - step, shapes / 4), shapes)
            if _has_settled(shapes, earlier):
                break
        return as_floats(shapes)

    def _natural(self) -> tuple[list[Floats], Floats]:
        a, b = self.shapes_
        return [a - 1, b - 1], betaln(a, b)

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        a, b = self.shapes_[:, k]
        return random.beta(a, b, (count, self.n_features_in_))
