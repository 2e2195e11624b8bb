"""What every mixture estimator shares: its options, labelled rows, and the Bayes step."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin

from minrisk.core.arrays import Data, Floats, Integers, Labels, Numbers, log
from minrisk.core.blocks import algebra_of_order, block_size, fill_blocks
from minrisk.core.errors import (
    CellError,
    InputError,
    require_choice,
    require_count,
    require_not_negative,
)
from minrisk.core.inputs import (
    Sample,
    check_rows,
    copies_per_weight,
    require_fitted,
    require_squarable,
)
from minrisk.core.labels import as_labels, encode
from minrisk.core.lazy import lazily, summed
from minrisk.core.scattered import Rows, Scattered, check_training
from minrisk.core.sources import Sums, is_partitioned, not_distributed
from minrisk.densities.em import Ascent, Family, mixed, sweep, warn_if_unfinished
from minrisk.densities.normal import given
from minrisk.densities.restarts import Search, is_few, subsample
from minrisk.kernels.posteriors import most_probable, normalise


def _partly_encoded(labels: Data, rows: int) -> tuple[Labels, Integers]:
    """The classes and each row's number among them, or -1 where its label is -1, None or NaN."""
    codes = np.full(rows, -1)
    if labels is None:
        return np.empty(0, np.int64), codes
    values = as_labels(labels)
    if len(values) != rows:
        raise InputError(f"There are {len(values)} labels for {rows} rows: give one for each row.")
    if values.dtype.kind in "OU":
        blanks = "None", "nan", "<NA>", "-1", ""
        is_known = np.array([str(value) not in blanks for value in values.tolist()])
    else:
        is_known = (values == values) & (values != -1)
    classes, codes[is_known] = encode(values[is_known])
    return classes, codes


def _for_em(sample: Sample, labels: Data, copies: float) -> Sample:
    """The rows that have weight, with any labels, and with weights that count rows."""
    classes, codes = _partly_encoded(labels, len(sample.X))
    weights = None if sample.weights is None else sample.weights * copies
    return replace(sample, codes=codes, classes=classes, weights=weights).weighty()


def _weighted_scores(model: Any, X: Data, y: None, weights: Floats | None) -> Sums:
    """Their sum, their weight and their number."""
    scores = model.score_samples(X)
    if weights is None:
        return Sums((scores.sum(), len(scores), len(scores)))
    scores, weights = scores[weights > 0], weights[weights > 0]
    return Sums((weights @ scores, weights.sum(), len(weights)))


class MixtureModel(DensityMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """p(x) = sum over k of P(k) p(x | k), fitted by EM.

    Attributes
    ----------
    n_components_ : int
    weights_ : (K,) array
    classes_ : array
        The labels that were given: the first components stand for them, in this order.
    guarded_ : (K,) array of bool
        The components that would have collapsed, and were given a prior.
    lower_bounds_ : array
        The mean log-likelihood at the start and after each pass, less what any guards cost.
    lower_bound_ : float
        The last of them.
    converged_ : bool
    n_iter_ : int
        The passes over the rows, from the start that won.
    n_parameters_ : int
        The free parameters, as `bic` counts them.
    bics_ : {size: BIC}
        Of the sizes that "auto" tried.
    """

    _stored: ClassVar[tuple[str, ...]] = (
        *("weights_", "classes_", "guarded_", "lower_bounds_"),
        *("converged_", "n_parameters_", "bics_"),
    )
    n_components: int | str
    max_components: int
    algorithm: str
    n_init: int | str
    max_iter: int
    tol: float
    random_state: Any
    n_features_in_: int

    @abstractmethod
    def _learn(self, rows: Rows, some: Sample, random: np.random.Generator) -> None:
        """Fit to checked rows, of which `some` are a subsample."""

    @abstractmethod
    def _log_density(self, block: Floats) -> Floats: ...

    @abstractmethod
    def _draw_each(self, codes: Integers, random: np.random.Generator) -> Numbers: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "weights_" in vars(self)

    @property
    def n_components_(self) -> int:
        return len(self.weights_)

    @property
    def lower_bound_(self) -> float:
        return float(self.lower_bounds_[-1])

    @property
    def n_iter_(self) -> int:
        return len(self.lower_bounds_) - 1

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, labels: Data = None) -> Self:
        """Fit to rows (n, d). A weight counts as copies of its row, and `y` is ignored.

        `labels` gives the class of some rows, and -1, None or NaN for the others.
        """
        self.__dict__.pop("weights_", None)
        if labels is not None and is_partitioned(X):
            raise not_distributed("A mixture with labels")
        rows = check_training(self, X, None, sample_weight, labelled=False)
        self._check_cells(rows)
        copies = copies_per_weight(rows.class_weights, rows.count)
        rows = rows.weighty() if isinstance(rows, Scattered) else rows
        rows = rows.changed(lambda sample: _for_em(sample, labels, copies))
        self.classes_ = np.empty(0, np.int64) if isinstance(rows, Scattered) else rows.classes
        random = np.random.default_rng(self.random_state)
        with algebra_of_order(self.n_features_in_):
            self._learn(rows, subsample(rows, random), random)
        return self

    def _check_cells(self, rows: Rows) -> None:
        try:
            rows.total(require_squarable)
        except CellError as error:
            raise error.named(rows.names) from None

    def _sizes(self, rows: Rows) -> range:
        """The numbers of components to try."""
        least, n = max(1, len(self.classes_)), rows.count
        if isinstance(self.n_components, str):
            require_choice("n_components, if not a number,", self.n_components, ["auto"])
            most = min(require_count("max_components", self.max_components), n // 2)
            return range(least, max(least, most) + 1)
        count = require_count("n_components", self.n_components)
        if count < least:
            raise InputError(f"The labels name {least} classes: n_components must be no fewer.")
        if count > n:
            raise InputError(f"{count} components need as many rows, but n_samples = {n}.")
        return range(count, count + 1)

    def _given(self, name: str, *shape: int) -> Floats | None:
        """A parameter that has a value for each component."""
        if getattr(self, name) is not None and isinstance(self.n_components, str):
            raise InputError(f"With {name}, n_components must be a number.")
        return given(self, name, shape)

    def _given_weights(self, name: str, count: int) -> Floats | None:
        weights = self._given(name, count)
        if weights is not None and (weights.min() <= 0 or abs(weights.sum() - 1) > 1e-6):
            raise InputError(f"{name} must be above 0, and sum to 1.")
        return weights

    def _search(
        self, family: Family, rows: Rows, some: Sample, random: np.random.Generator
    ) -> Search:
        require_choice("algorithm", self.algorithm, ("auto", "em"))
        return Search(
            family,
            some,
            None if is_few(rows) else functools.partial(sweep, rows),
            random,
            None if self.n_init == "auto" else require_count("n_init", self.n_init),
            require_count("max_iter", self.max_iter),
            require_not_negative("tol", self.tol),
            self.algorithm == "auto",
        )

    def _climb(self, search: Search, sizes: range, start: Ascent | None = None) -> Ascent:
        """Run EM to its end, and record all but the components."""
        self.bics_: dict[int, float] = {}
        if isinstance(self.n_components, str):
            start, self.bics_ = search.best_size(sizes)
        ascent = search.finish(start or search.best_start(sizes[0]))
        warn_if_unfinished(ascent, self.tol)
        self.weights_ = ascent.model.weights
        self.guarded_ = np.broadcast_to(ascent.model.guarded, self.weights_.shape).copy()
        self.lower_bounds_, self.converged_ = np.array(ascent.history), ascent.gain < self.tol
        self.n_parameters_ = search.family.n_parameters(len(self.weights_))
        return ascent

    def _fill(self, work: Callable[[Floats, Any], object], rows: Numbers, out: Any) -> Any:
        """Call `work(log densities, part of out)` for each block."""
        size = block_size(2 * (self.n_features_in_ + self.n_components_))
        fill_blocks(lambda block, part: work(self._log_density(block), part), rows, out, size=size)
        return out

    @lazily
    def predict(self, X: Data) -> Integers:
        """The most probable component of each row, (n,)."""
        rows, log_priors = check_rows(self, X), log(self.weights_)
        out: Integers = np.empty(len(rows), np.int64)
        self._fill(lambda evidence, part: most_probable(evidence, log_priors, part), rows, out)
        return out

    def fit_predict(
        self, X: Data, y: Data = None, sample_weight: Data = None, labels: Data = None
    ) -> Integers:
        """`fit`, and then the most probable component of each of those rows, (n,)."""
        return self.fit(X, y, sample_weight, labels).predict(X)

    @lazily
    def predict_proba(self, X: Data) -> Floats:
        """P(component | x), (n, K)."""
        rows, log_priors = check_rows(self, X), log(self.weights_)
        out = np.empty((len(rows), len(log_priors)))
        self._fill(
            lambda evidence, part: normalise(evidence, 1.0, log_priors, False, part), rows, out
        )
        return out

    @lazily
    def score_samples(self, X: Data) -> Floats:
        """log p(x), (n,), over the cells that each row has."""
        rows, log_priors = check_rows(self, X), log(self.weights_)
        out = np.empty(len(rows))
        self._fill(lambda evidence, part: np.copyto(part, mixed(evidence, log_priors)), rows, out)
        return out

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """The mean of log p(x)."""
        log_likelihood, n = self._log_likelihood(X, sample_weight)
        return log_likelihood / n

    def _log_likelihood(self, X: Data, sample_weight: Data) -> tuple[float, float]:
        total, weight, count = summed(self, _weighted_scores, X, None, sample_weight)
        copies = copies_per_weight(np.array(weight), count)
        return float(total * copies), float(weight * copies)

    def bic(self, X: Data, sample_weight: Data = None) -> float:
        """The Bayesian information criterion, -2 log L + p log n. Lower is better."""
        log_likelihood, n = self._log_likelihood(X, sample_weight)
        return float(self.n_parameters_ * np.log(n) - 2 * log_likelihood)

    def aic(self, X: Data, sample_weight: Data = None) -> float:
        """Akaike's criterion, -2 log L + 2 p. Lower is better."""
        return 2 * (self.n_parameters_ - self._log_likelihood(X, sample_weight)[0])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Numbers, Integers]:
        """Random rows (n_samples, d), and the component of each."""
        require_fitted(self)
        random = np.random.default_rng(self.random_state if random_state is None else random_state)
        count = require_count("n_samples", n_samples)
        codes = random.choice(self.n_components_, count, p=self.weights_ / self.weights_.sum())
        return self._draw_each(codes, random), codes
