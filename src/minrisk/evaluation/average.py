"""The mean of several classifiers' posteriors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import Classifier
from minrisk.core.arrays import Data, Floats, as_floats, log
from minrisk.core.blocks import block_size
from minrisk.core.errors import InputError
from minrisk.core.inputs import Sample, check_sample, require_labels
from minrisk.decision.bayes import posteriors
from minrisk.decision.calibration import Calibration
from minrisk.evaluation.foreign import fit_clone, is_ours, own_priors, scored


class Average(Classifier):
    """Averages the posteriors of classifiers, each moved to the class shares of the rows.

    Parameters
    ----------
    classifiers : list of classifiers, ours or scikit-learn's

    Attributes
    ----------
    classifiers_ : the fitted classifiers
    calibrations_ : list of Calibration
        A study sets them from held-out scores; `fit` leaves the posteriors as they are.

    Examples
    --------
    >>> from minrisk import KNearestNeighbors, LinearDiscriminant
    >>> rule = Average([LinearDiscriminant(), KNearestNeighbors(1)])
    >>> rule.fit([[0], [1], [8], [9]], list("aabb")).predict([[2], [7]]).tolist()
    ['a', 'b']
    """

    _stored = (*Classifier._stored, "classifiers_", "calibrations_", "assumed_")

    def __init__(self, classifiers: Sequence[Any]) -> None:
        self.classifiers = classifiers

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Fit each classifier to rows (n, d) and their labels."""
        require_labels(self, y)
        return self._learn(check_sample(self, X, y, groups=groups))

    def _learn(self, sample: Sample) -> Self:
        if not len(self.classifiers):
            raise InputError("An average needs at least one classifier.")
        fitted = [fitted_to(classifier, sample) for classifier in self.classifiers]
        assumed = [own_priors(each, sample.classes, sample.codes) for each in fitted]
        return self._adopt(fitted, assumed, [Calibration()] * len(fitted), sample)

    def _adopt(
        self, fitted: list[Any], assumed: list[Floats], fits: list[Calibration], sample: Sample
    ) -> Self:
        """`assumed` has the priors that each one's posteriors assume."""
        self.classifiers_, self.calibrations_, self.assumed_ = fitted, fits, np.array(assumed)
        self.classes_, self.n_features_in_ = sample.classes, sample.X.shape[1]
        self.priors_ = sample.class_weights / sample.class_weights.sum()
        return self

    def _evidence(self, block: Floats) -> Floats:
        total = np.zeros((len(block), len(self.classes_)))
        for each, fit, own in zip(
            self.classifiers_, self.calibrations_, self.assumed_, strict=True
        ):
            if isinstance(each, Classifier):
                logs = each._posteriors(block, logs=True)
            else:
                logs = scored(each, block, self.classes_)[1]
            total += fit.posteriors(moved(logs, own, self.priors_), self.priors_)
        return log(total)

    @property
    def _log_priors(self) -> Floats:
        return np.zeros(len(self.classes_))

    def _block_size(self, rows: int) -> int:
        sizes = (c._block_size(rows) for c in self.classifiers_ if isinstance(c, Classifier))
        return max(sizes, default=block_size(self.n_features_in_))


def moved(log_posteriors: Floats, assumed: Floats, priors: Floats) -> Floats:
    """The log posteriors under other priors."""
    ratios = priors / np.where(assumed > 0, assumed, 1)
    return as_floats(posteriors(log_posteriors, log(ratios), logs=True))


def fitted_to(classifier: Any, sample: Sample) -> Any:
    """A copy of any classifier, fitted to checked rows."""
    if not is_ours(classifier):
        return fit_clone(classifier, sample.X, sample.classes[sample.codes], sample.groups)
    fitted = clone(classifier)
    fitted.n_features_in_ = sample.X.shape[1]
    if getattr(fitted, "_takes_text", False):
        fitted.text_levels_ = sample.levels
    return fitted._learn(sample)
