"""Fisher's discriminant: the direction that best separates the means, beside the spread."""

from dataclasses import replace
from typing import Self

import numpy as np

from minrisk.classifiers.base import contrast
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.classifiers.linear.machine import LinearMachine
from minrisk.core.arrays import Data, Floats, Labels, as_floats, log
from minrisk.core.errors import require_choice
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows, check_training
from minrisk.decision.bayes import Priors, resolve_priors
from minrisk.densities.neighborhood import pooled_shape
from minrisk.geometry.affine import Affine
from minrisk.geometry.spectrum import fisher_axes


class FisherDiscriminant(LinearMachine):
    """Projects on w = Sw^-1 (m1 - m0), where Sw is the within-class scatter, and cuts there.

    Parameters
    ----------
    threshold : "bayes", "midpoint" or "mean"
        The Bayes cut for normal classes; halfway between the means; or at the mean of all rows,
        which is least squares with balanced margins, and is poor for unequal classes. With many
        classes, these are the linear rule with priors, without them, and that least squares.
    priors : {label: p}, "equal" or None
        For the Bayes cut.

    Attributes
    ----------
    direction_ : (d,) array
        Of unit length, toward the last class. With many classes, the best single direction.
    criterion_ : float
        (w . (m1 - m0))^2 / w'Sw w along it; with many classes, w'Sb w / w'Sw w.
    mean_difference_ : (d,) or (K, d) array
        m1 - m0, the direction that ignores the spread; or each mean less that of all rows.

    Examples
    --------
    >>> rule = FisherDiscriminant().fit([[0], [2], [5], [7]], ["a", "a", "b", "b"])
    >>> rule.direction_, round(rule.criterion_, 6), rule.mean_difference_
    (array([1.]), 6.25, array([5.]))
    """

    _stored = (*LinearMachine._stored, "direction_", "criterion_", "mean_difference_")

    def __init__(self, threshold: str = "bayes", priors: Priors = None) -> None:
        self.threshold = threshold
        self.priors = priors

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:  # type: ignore[override]
        """Fit to rows (n, d) and their labels. A weight counts as copies of its row."""
        return self._learn(check_training(self, X, y, sample_weight, groups))

    def _assumed_priors(self, classes: Labels, counts: Floats) -> Floats:
        return resolve_priors(
            self.priors if self.threshold == "bayes" else "equal", classes, counts
        )

    def _train(self, sample: Rows, moments: Moments) -> Affine:
        require_choice("threshold", self.threshold, ("bayes", "midpoint", "mean"))
        shape, n = pooled_shape(sample, moments), moments.weight.sum()
        gaps = moments.mean - moments.grand_mean
        is_pair = len(gaps) == 2
        between = contrast(gaps) if is_pair else gaps * np.sqrt(moments.weight)[:, None]
        ratios, best = fisher_axes(between, shape.whitening(0), 1)
        direction = best.sum(axis=0)  # zeros if no column varies
        direction = direction * (-1 if direction @ (gaps[-1] - gaps[0]) < 0 else 1)
        self.direction_ = direction / (np.linalg.norm(direction) or 1)
        self.criterion_ = float(ratios.max(initial=0) / n)
        self.mean_difference_ = contrast(gaps)[0] if is_pair else gaps
        if self.threshold == "mean":
            return LeastSquares("balanced")._train(sample, moments)
        log_priors = log(np.maximum(self._assumed_priors(sample.classes, moments.weight), 1e-300))
        return replace(shape.hyperplanes, offset=as_floats(shape.hyperplanes.offset + log_priors))
