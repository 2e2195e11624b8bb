"""What all our classifiers share: checks, blocks and the Bayes step."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from minrisk.core.arrays import Data, Floats, Labels, Numbers
from minrisk.core.blocks import fill_blocks
from minrisk.core.inputs import Sample, check_rows, require_labels
from minrisk.core.labels import as_labels
from minrisk.core.lazy import averaged, lazily
from minrisk.core.sources import is_partitioned
from minrisk.decision.bayes import leaders
from minrisk.kernels.posteriors import normalise


def contrast(values: Floats) -> Floats:
    """Values by class, or with two classes the second's less the first's, as scikit-learn gives."""
    return values[1:] - values[:1] if len(values) == 2 else values


class Scored(ClassifierMixin):  # type: ignore[misc]
    """A classifier whose accuracy is counted where the rows are."""

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The share of the rows that are classified rightly."""
        if not is_partitioned(X):
            return float(super().score(X, y, sample_weight))
        return averaged(self, _is_right, X, y, sample_weight)


def _is_right(classifier: Any, X: Data, y: Data) -> Any:
    require_labels(classifier, y)
    return classifier.predict(X) == as_labels(y)


class Classifier(Scored, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier whose log posterior is `_evidence` plus `_log_priors`, normalised.

    Attributes
    ----------
    classes_ : (K,) array
    priors_ : (K,) array
    """

    _stored: ClassVar[tuple[str, ...]] = ("classes_", "priors_")
    classes_: Labels
    priors_: Floats
    n_features_in_: int

    @abstractmethod
    def _learn(self, sample: Sample) -> Self:
        """Fit to checked rows. A class may have none."""

    @abstractmethod
    def _evidence(self, block: Floats) -> Floats: ...

    @property
    @abstractmethod
    def _log_priors(self) -> Floats: ...

    @abstractmethod
    def _block_size(self, rows: int) -> int: ...

    def __sklearn_is_fitted__(self) -> bool:
        return "priors_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _ranking(self, block: Floats) -> Floats:
        """Evidence that may be on any scale, which is enough to predict."""
        return self._evidence(block)

    def _graded(self) -> Self:
        """The same rule, with the posteriors that are best to calibrate."""
        return self

    @lazily
    def predict(self, X: Data) -> Labels:
        """The most probable class of each row, (n,)."""
        rows = check_rows(self, X)
        predicted, log_priors = np.empty(len(rows), self.classes_.dtype), self._log_priors

        def work(block: Floats, out: Labels) -> None:
            out[:] = self.classes_[leaders(self._ranking(block), log_priors)]

        fill_blocks(work, rows, predicted, size=self._block_size(len(rows)))
        return predicted

    @lazily
    def predict_proba(self, X: Data) -> Floats:
        """Posteriors, (n, K), in the order of `classes_`."""
        return self._posteriors(check_rows(self, X), logs=False)

    @lazily
    def predict_log_proba(self, X: Data) -> Floats:
        """Log posteriors, (n, K), exact even where the posterior underflows."""
        return self._posteriors(check_rows(self, X), logs=True)

    def _posteriors(self, rows: Numbers, *, logs: bool) -> Floats:
        posteriors, log_priors = np.empty((len(rows), len(self.classes_))), self._log_priors

        def work(block: Floats, out: Floats) -> None:
            normalise(self._evidence(block), 1.0, log_priors, logs, out)

        fill_blocks(work, rows, posteriors, size=self._block_size(len(rows)))
        return posteriors
