"""The protocol of every density: it models all K classes at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.metaestimators import available_if

from minrisk.core.arrays import Data, Floats, Integers, Labels, Numbers, log
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import CellError
from minrisk.core.inputs import Sample, check_batch, check_rows, require_fitted
from minrisk.core.labels import places_of
from minrisk.core.lazy import averaged, lazily
from minrisk.core.scattered import Rows, Scattered, check_training
from minrisk.core.sources import not_distributed
from minrisk.core.text import Levels


class Density(DensityMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A density for each class: `fit(X, y)`, then `log_density(X)`. Without y there is one class.

    A subclass writes `_learn` and `_log_density`, which take checked input, and may add `_update`
    for `partial_fit`, `_learn_scattered` for partitions and `_draw` for `sample`.

    Attributes
    ----------
    classes_ : (K,) array
    class_weights_ : (K,) array
        The rows of each class, or the sum of their weights.
    """

    _stored: ClassVar[tuple[str, ...]] = ("classes_", "class_weights_")
    _takes_text: ClassVar[bool] = False
    text_levels_: Levels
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

    def _learn_scattered(self, rows: Scattered) -> None:
        raise not_distributed(f"Fitting {type(self).__name__}")

    def _evidence(self, block: Floats) -> Floats:
        """The log density up to a term that all classes share, which is all that Bayes needs."""
        return self._log_density(block)

    def _block_size(self, rows: int) -> int:
        return block_size(self.n_features_in_ + len(self.classes_))

    def _without_unseen(self, out: Floats) -> Floats:
        """A class with no rows yet has no density."""
        if not self.class_weights_.all():
            out[:, self.class_weights_ == 0] = -np.inf
        return out

    def _forget(self) -> None:
        """Drop what was worked out from the estimates."""
        for name in [
            n for n in self.__dict__ if isinstance(getattr(type(self), n, 0), cached_property)
        ]:
            delattr(self, name)

    def _absorb(self, sample: Rows, *, more: bool = False) -> Self:
        """Fit to checked rows, or add them to those seen."""
        earlier = self.class_weights_ if more else np.zeros(len(sample.classes))
        self.n_features_in_, self.classes_ = sample.shape[1], sample.classes
        self.class_weights_ = sample.class_weights + earlier
        self._forget()
        if self._takes_text:
            self.text_levels_ = sample.levels
        try:
            if isinstance(sample, Scattered):
                self._learn_scattered(sample)
            else:
                (self._update if more else self._learn)(sample)
        except Exception as error:  # a refused batch is not counted, and a refused fit is no fit
            del self.class_weights_
            if more:
                self.class_weights_ = earlier
            if isinstance(error, CellError):
                raise error.named(sample.names) from None
            raise
        return self

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, groups: Data = None) -> Self:
        """Estimate the density of each class from rows (n, d). A weight counts as copies.

        A density that tunes itself on held-out rows leaves out whole `groups`.
        """
        return self._absorb(check_training(self, X, y, sample_weight, groups, labelled=None))

    @available_if(lambda self: hasattr(self, "_update"))  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Data, y: Data = None, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those seen. If the first batch lacks a class, give `classes` with it."""
        more = self.__sklearn_is_fitted__()
        return self._absorb(check_batch(self, X, y, sample_weight, classes, more), more=more)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "class_weights_" in vars(self)

    def _fill(self, work: Callable[[Floats], Floats], rows: Numbers) -> Floats:
        out = np.empty((len(rows), len(self.classes_)))
        size = self._block_size(len(rows))
        fill_blocks(lambda block, part: np.copyto(part, work(block)), rows, out, size=size)
        return out

    @lazily
    def log_density(self, X: Data) -> Floats:
        """log p(x | class), (n, K), in the order of `classes_`."""
        return self._fill(self._log_density, check_rows(self, X))

    @lazily
    def score_samples(self, X: Data) -> Floats:
        """log p(x), (n,), with the classes mixed in their training shares."""
        joint = self.log_density(X) + log(self.class_weights_ / self.class_weights_.sum())
        return np.asarray(np.logaddexp.reduce(joint, axis=1))

    def score(self, X: Data, y: Data = None) -> float:
        """The mean of log p(x)."""
        return averaged(self, lambda density, rows, _: density.score_samples(rows), X)

    @available_if(lambda self: hasattr(self, "_draw"))  # type: ignore[untyped-decorator]
    def sample(self, n_samples: int = 1, label: Any = None, random_state: Any = None) -> Numbers:
        """Random rows (n_samples, d) of one class, or of all in their training shares."""
        require_fitted(self)
        random = np.random.default_rng(random_state)
        if label is None:
            shares = self.class_weights_ / self.class_weights_.sum()
            codes = random.choice(len(shares), n_samples, p=shares)
        else:
            codes = places_of(np.array([label]), self.classes_).repeat(n_samples)
        return self._with_text(self._draw_each(codes, random))

    def _with_text(self, rows: Numbers) -> Numbers:
        """The rows, with text in place of its numbers."""
        for j, values in vars(self).get("text_levels_", {}).items():
            rows = rows.astype(object)
            rows[:, j] = np.array(values, object)[rows[:, j].astype(int)]
        return rows

    def _draw_each(self, codes: Integers, random: np.random.Generator) -> Floats:
        """One random row of each of the classes that `codes` names."""
        rows = np.empty((len(codes), self.n_features_in_))
        for k, count in enumerate(np.bincount(codes)):
            if count:
                rows[codes == k] = self._draw(int(count), k, random)
        return rows
