"""Families of whole numbers.

An estimate of exactly 0 would let one cell rule a class out, so it is given half an event.
"""

import numpy as np
from scipy.special import betaln, gammaln

from minrisk.core.arrays import Data, Flags, Floats, as_floats
from minrisk.core.errors import InputError, require_count
from minrisk.densities.family import ExponentialFamily, Support

_COUNTS = Support("whole numbers from 0", whole=True)
_NONE = 1e-9  # a sum of counts below this is rounding error


def _or_half(events: Floats) -> Floats:
    return np.where(events > _NONE, events, 0.5)


class Poisson(ExponentialFamily):
    """Independent counts.

    Parameters
    ----------
    prior : (shape, rate), optional
        Of a gamma prior for each rate. The density is then negative binomial.

    Examples
    --------
    >>> Poisson().fit([[1], [2], [6]]).rates_
    array([[3.]])
    """

    _support = _COUNTS

    def __init__(self, prior: tuple[float, float] | None = None) -> None:
        self.prior = prior

    def _posterior(self) -> tuple[Floats, Floats]:
        counts, (events,) = self._totals
        if self.prior is None:
            return _or_half(events), counts
        shape, rate = self._prior_pair()
        return events + shape, counts + rate

    @property
    def rates_(self) -> Floats:
        """The mean count, (K, d)."""
        events, exposure = self._posterior()
        return events / exposure

    def _natural(self) -> tuple[list[Floats], Floats]:
        return [np.log(self.rates_)], self.rates_

    def _log_base(self, block: Floats) -> Floats:
        return as_floats(-gammaln(block + 1))

    def _log_predictive(self, block: Floats, k: int) -> Floats:
        a, b = (part[k] for part in self._posterior())
        return as_floats(
            gammaln(a + block) - gammaln(a) - a * np.log1p(1 / b) - block * np.log1p(b)
        )

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        (a, b), size = (part[k] for part in self._posterior()), (count, self.n_features_in_)
        return as_floats(
            random.poisson(a / b if self.prior is None else random.gamma(a, 1 / b, size), size)
        )


class Binomial(ExponentialFamily):
    """Independent numbers of successes.

    Parameters
    ----------
    n_trials : int
    prior : (a, b), optional
        Of a beta prior for each probability. The density is then beta-binomial.

    Examples
    --------
    >>> Binomial(10).fit([[1], [2], [6]]).probabilities_
    array([[0.3]])
    """

    def __init__(self, n_trials: int = 1, prior: tuple[float, float] | None = None) -> None:
        self.n_trials = n_trials
        self.prior = prior

    @property
    def _support(self) -> Support:
        require_count("n_trials", self.n_trials)
        words = "0 or 1" if self.n_trials == 1 else f"whole numbers from 0 to {self.n_trials}"
        return Support(words, high=float(self.n_trials), whole=True, typical=0.0)

    @property
    def _is_linear(self) -> bool:
        return self.prior is None or self.n_trials == 1

    def _posterior(self) -> tuple[Floats, Floats]:
        counts, (successes,) = self._totals
        failures = self.n_trials * counts - successes
        if self.prior is None:
            return _or_half(successes), _or_half(failures)
        a, b = self._prior_pair()
        return successes + a, failures + b

    @property
    def probabilities_(self) -> Floats:
        """The chance of a success, (K, d)."""
        a, b = self._posterior()
        return a / (a + b)

    def _natural(self) -> tuple[list[Floats], Floats]:
        a, b = self._posterior()
        return [np.log(a / b)], self.n_trials * np.log1p(a / b)

    def _log_base(self, block: Floats) -> Floats:
        return as_floats(-np.log1p(self.n_trials) - betaln(block + 1, self.n_trials - block + 1))

    def _log_predictive(self, block: Floats, k: int) -> Floats:
        a, b = (part[k] for part in self._posterior())
        return as_floats(betaln(a + block, b + self.n_trials - block) - betaln(a, b))

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        (a, b), size = (part[k] for part in self._posterior()), (count, self.n_features_in_)
        chances = a / (a + b) if self.prior is None else random.beta(a, b, size)
        return as_floats(random.binomial(self.n_trials, chances, size))


class Bernoulli(Binomial):
    """Independent columns of 0 and 1, for which the Bayes rule is linear.

    Parameters
    ----------
    prior : (a, b), optional
        Of a beta prior for each probability; (1, 1) is Laplace's rule.

    Examples
    --------
    >>> density = Bernoulli().fit([[1], [1], [1], [0]])
    >>> np.exp(density.coef_), np.exp(density.intercept_)
    (array([[3.]]), array([0.25]))
    """

    n_trials = 1

    def __init__(self, prior: tuple[float, float] | None = None) -> None:
        self.prior = prior

    @property
    def coef_(self) -> Floats:
        """The weights (K, d) in log P(x | k) = coef_[k] . x + intercept_[k]."""
        return self._linear[0].weights

    @property
    def intercept_(self) -> Floats:
        return self._linear[0].offset


class Multinomial(ExponentialFamily):
    """How a row's total is shared among the columns, given that total.

    Parameters
    ----------
    prior : float or (d,) array, optional
        Of a Dirichlet prior for the shares. The density is then Dirichlet-multinomial.
    n_trials : int, optional
        The total of a sampled row; by default the class's mean total.

    Examples
    --------
    >>> Multinomial().fit([[1, 3], [0, 4]]).probabilities_
    array([[0.125, 0.875]])
    """

    _support = _COUNTS._replace(typical=0.0)

    def __init__(self, prior: Data = None, n_trials: int | None = None) -> None:
        self.prior = prior
        self.n_trials = n_trials

    def _posterior(self) -> Floats:
        counts, (events,) = self._totals
        # A column with gaps is scaled up to the rows of its class.
        events = events * counts.max(axis=1, keepdims=True) / np.where(counts > 0, counts, 1)
        if self.prior is None:
            return _or_half(events)
        prior = np.asarray(self.prior, np.float64)
        if prior.shape not in ((), events.shape[1:]) or not ((prior > 0) & (prior < np.inf)).all():
            raise InputError("prior must be a positive number, or one for each column.")
        return as_floats(events + prior)

    @property
    def probabilities_(self) -> Floats:
        """The share of each column, (K, d)."""
        events = self._posterior()
        return as_floats(events / events.sum(axis=1, keepdims=True))

    def _natural(self) -> tuple[list[Floats], Floats]:
        return [np.log(self.probabilities_)], np.zeros(self.counts_.shape)

    def _log_cells(self, block: Floats, is_present: Flags | None) -> Floats:
        """With gaps, the density of how the total of the other cells is shared among them."""
        if self.prior is None and is_present is None:
            return self._linear[0](block)
        events, totals = self._posterior(), block.sum(axis=1, keepdims=True)
        weight = events.sum(axis=1) if is_present is None else is_present @ events.T + 1e-300
        if self.prior is None:
            return as_floats(self._linear[0](block) - totals * np.log(weight / events.sum(axis=1)))
        rows, columns = np.nonzero(block)
        cells = gammaln(events[:, columns] + block[rows, columns]) - gammaln(events)[:, columns]
        sums = np.transpose([np.bincount(rows, each, len(block)) for each in cells])
        return as_floats(sums + gammaln(weight) - gammaln(weight + totals))

    def _row_base(self, block: Floats, is_present: Flags | None) -> Floats:
        return as_floats(gammaln(block.sum(axis=1) + 1) - gammaln(block + 1).sum(axis=1))

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        counts, (events,) = self._totals
        total = self.n_trials or round((events[k] / np.maximum(counts[k], 1)).sum())
        shares = (
            self.probabilities_[k]
            if self.prior is None
            else random.dirichlet(self._posterior()[k], count)
        )
        return as_floats(random.multinomial(total, shares, count))
