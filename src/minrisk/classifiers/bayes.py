"""Bayes' rule over any class density."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from minrisk.classifiers.base import Classifier
from minrisk.core.arrays import Data, Floats, Labels, log
from minrisk.core.errors import InputError
from minrisk.core.inputs import (
    check_batch,
    check_rows,
    copy_columns,
    require_fitted,
    require_labels,
)
from minrisk.core.lazy import lazily
from minrisk.core.scattered import Rows, check_training
from minrisk.decision.bayes import Priors, resolve_priors
from minrisk.densities.base import Density
from minrisk.densities.gaussian import Gaussian


def _can_update(classifier: Any) -> bool:
    density = getattr(classifier, "density", None)
    return density is None or hasattr(density, "partial_fit")


class BayesClassifier(Classifier):
    """Chooses the class of greatest posterior, P(k) p(x | k) / p(x).

    Parameters
    ----------
    density : Density, optional
        The model of p(x | k); by default `Gaussian()`.
    priors : {label: p}, "equal" or None
        None takes the training shares. Priors never enter the estimate of a density.

    Attributes
    ----------
    density_ : Density
        The fitted density.
    classes_, priors_ : (K,) arrays

    Examples
    --------
    >>> rule = BayesClassifier.known(Gaussian.known([0.0, 1.0], [1.0, 1.0]))
    >>> rule.predict([[0.4], [0.6]])
    array([0, 1])
    """

    _stored = (*Classifier._stored, "density_")
    density_: Density

    def __init__(self, density: Density | None = None, priors: Priors = None) -> None:
        self.density = density
        self.priors = priors

    @staticmethod
    def known(density: Density, priors: Priors = "equal") -> "BayesClassifier":
        """The Bayes rule of a density that is known or already fitted."""
        require_fitted(density)
        classifier = BayesClassifier(density, priors)
        copy_columns(density, classifier)
        return classifier._adopt(copy.deepcopy(density))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(density := getattr(self, "density", None), Density):
            tags.input_tags = get_tags(density).input_tags
        return tags

    @property
    def _takes_text(self) -> bool:
        return getattr(getattr(self, "density", None), "_takes_text", False)

    def _new_density(self, classes: Labels) -> Density:
        if not isinstance(self.density, Density | None):
            raise InputError("density must be a minrisk.densities.Density, such as Gaussian().")
        return Gaussian() if self.density is None else clone(self.density)

    def _density_options(self) -> dict[str, Any]:
        """The parameters of a subclass that names its density's options as its own."""
        return {name: value for name, value in self.get_params().items() if name != "priors"}

    def _adopt(self, density: Density) -> Self:
        self.priors_ = resolve_priors(self.priors, density.classes_, density.class_weights_)
        self.density_, self.classes_ = density, density.classes_
        return self

    def _learn(self, sample: Rows) -> Self:
        return self._adopt(self._new_density(sample.classes)._absorb(sample))

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Fit to rows (n, d) and their labels. A weight counts as copies of its row.

        A density that tunes itself on held-out rows leaves out whole `groups`.
        """
        return self._learn(check_training(self, X, y, sample_weight, groups))

    @available_if(_can_update)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Add rows to those seen. If the first batch lacks a class, give `classes` with it."""
        require_labels(self, y)
        more = self.__sklearn_is_fitted__()
        sample = check_batch(self, X, y, sample_weight, classes, more)
        return (
            self._adopt(self.density_._absorb(sample, more=True)) if more else self._learn(sample)
        )

    def _evidence(self, block: Floats) -> Floats:
        return self.density_._evidence(block)

    @property
    def _log_priors(self) -> Floats:
        return log(self.priors_)

    def _block_size(self, rows: int) -> int:
        return self.density_._block_size(rows)

    @lazily
    def decision_function(self, X: Data) -> Floats:
        """Discriminants (n, K): log P(k) p(x | k), up to a term that all classes share.

        With two classes, the log odds of the second, (n,).
        """
        rows = check_rows(self, X)
        values = self.density_._fill(self._evidence, rows) + self._log_priors
        if len(self.classes_) != 2:
            return values
        with np.errstate(invalid="ignore"):
            return values[:, 1] - values[:, 0]
