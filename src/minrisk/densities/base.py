"""The protocol of every density: it models all K classes at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.metaestimators import available_if

from minrisk.core.arrays import Data, Floats, Integers, Labels, Numbers, log
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.inputs import Sample, check_batch, check_rows, check_sample, require_fitted
from minrisk.core.labels import places_of


class Density(DensityMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A density for each class: `fit(X, y)`, then `log_density(X)`. Without y there is one class.

    A subclass writes `_learn` and `_log_density`, which take checked input, and may add `_update`
    for `partial_fit` and `_draw` for `sample`.

    Attributes
    ----------
    classes_ : (K,) array
    class_weights_ : (K,) array
        The rows of each class, or the sum of their weights.
    """

    _stored: ClassVar[tuple[str, ...]] = ("classes_", "class_weights_")
    classes_: Labels
    class_weights_: Floats
    n_features_in_: int

    if TYPE_CHECKING:

        def _update(self, sample: Sample) -> None: ...

        def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _learn(self, sample: Sample) -> None: ...

    @abstractmethod
    def _log_density(self, block: Floats) -> Floats: ...

    def _evidence(self, block: Floats) -> Floats:
        """The log density up to a term that all classes share, which is all that Bayes needs."""
        return self._log_density(block)

    def _block_size(self, rows: int) -> int:
        return block_size(self.n_features_in_ + len(self.classes_))

    def _absorb(self, sample: Sample, *, more: bool = False) -> Self:
        """Fit to checked rows, or add them to those seen."""
        weights = sample.class_weights + (self.class_weights_ if more else 0)
        self.n_features_in_, self.classes_ = sample.X.shape[1], sample.classes
        (self._update if more else self._learn)(sample)
        self.class_weights_ = weights
        return self

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Estimate the density of each class from rows (n, d). A weight counts as copies."""
        return self._absorb(check_sample(self, X, y, sample_weight))

    @available_if(lambda self: hasattr(self, "_update"))  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Data, y: Data = None, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those seen. If the first batch lacks a class, give `classes` with it."""
        more = self.__sklearn_is_fitted__()
        return self._absorb(check_batch(self, X, y, sample_weight, classes, more), more=more)

    def __sklearn_is_fitted__(self) -> bool:
        return "class_weights_" in vars(self)

    def _fill(self, work: Callable[[Floats], Floats], rows: Numbers) -> Floats:
        out = np.empty((len(rows), len(self.classes_)))
        size = self._block_size(len(rows))
        fill_blocks(lambda block, part: np.copyto(part, work(block)), rows, out, size=size)
        return out

    def log_density(self, X: Data) -> Floats:
        """log p(x | class), (n, K), in the order of `classes_`."""
        return self._fill(self._log_density, check_rows(self, X))

    def score_samples(self, X: Data) -> Floats:
        """log p(x), (n,), with the classes mixed in their training shares."""
        joint = self.log_density(X) + log(self.class_weights_ / self.class_weights_.sum())
        return np.asarray(np.logaddexp.reduce(joint, axis=1))

    def score(self, X: Data, y: Data = None) -> float:
        """The mean of log p(x)."""
        return float(self.score_samples(X).mean())

    @available_if(lambda self: hasattr(self, "_draw"))  # type: ignore[untyped-decorator]
    def sample(self, n_samples: int = 1, label: Any = None, random_state: Any = None) -> Floats:
        """Random rows (n_samples, d) of one class, or of all in their training shares."""
        require_fitted(self)
        random = np.random.default_rng(random_state)
        if label is None:
            shares = self.class_weights_ / self.class_weights_.sum()
            return self._draw_each(random.choice(len(shares), n_samples, p=shares), random)
        return self._draw(n_samples, int(places_of(np.array([label]), self.classes_)[0]), random)

    def _draw_each(self, codes: Integers, random: np.random.Generator) -> Floats:
        """One random row of each of the classes that `codes` names."""
        rows = np.empty((len(codes), self.n_features_in_))
        for k, count in enumerate(np.bincount(codes)):
            rows[codes == k] = self._draw(int(count), k, random)
        return rows
