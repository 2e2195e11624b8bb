"""What all linear machines share: gaps, weights in the user's units, and posteriors."""

import threading
from abc import abstractmethod
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import Classifier, contrast
from minrisk.core.arrays import Data, Flags, Floats, Labels, Numbers, as_floats
from minrisk.core.blocks import algebra_of_order, block_size, fill_blocks
from minrisk.core.errors import InputError
from minrisk.core.folds import make_folds
from minrisk.core.inputs import (
    Sample,
    check_rows,
    check_sample,
    incomplete_rows,
    require_labels,
)
from minrisk.core.labels import factorise
from minrisk.core.lazy import lazily
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows
from minrisk.decision.link import Link
from minrisk.densities.neighborhood import completed, overall_shape
from minrisk.geometry.affine import Affine
from minrisk.geometry.covariance import Recipe
from minrisk.geometry.shapes import FullShape
from minrisk.geometry.wild import without_swamping

_PILOT_ROWS = 3000
_CALIBRATING = threading.RLock()


class LinearMachine(Classifier):
    """Chooses the class of the greatest discriminant, g_k(x) = coef_[k] . x + intercept_[k].

    Posteriors come from the discriminants by `link_`, which is fitted to held-out scores of a few
    thousand rows when it is first needed, so `fit` and `predict` do not pay for it.
    A missing cell is filled with its conditional mean under the Gaussian of the training rows.
    """

    _stored = (*Classifier._stored, "planes_", "class_count_", "filler_", "link_")
    _needs_scatter: ClassVar[bool] = True  # or are the diagonals enough to train on?
    planes_: Affine

    @abstractmethod
    def _train(self, sample: Any, moments: Moments) -> Affine:
        """The discriminants for complete rows; their moments are diagonal if the rows are wide.

        The rows are a `Sample`, unless the machine's `fit` takes partitions.
        """

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Fit to rows (n, d) and their labels. Whatever is tuned leaves out whole `groups`."""
        require_labels(self, y)
        return self._learn(check_sample(self, X, y, groups=groups))

    def _learn(self, sample: Rows) -> Self:
        sample, moments = self._prepare(sample)
        if (tame := without_swamping(sample, moments)) is not sample:
            sample, moments = self._prepare(tame)
        with self._algebra(sample):
            return self._adopt(self._train(sample, moments), sample, moments)

    def _algebra(self, sample: Any) -> AbstractContextManager[Any]:
        """The threads that suit the matrices that training factorises."""
        return algebra_of_order(min(sample.shape))

    def _adopt(self, planes: Affine, sample: Rows, moments: Moments) -> Self:
        self.planes_, self.classes_, self.class_count_ = planes, sample.classes, moments.weight
        self.priors_ = self._assumed_priors(sample.classes, moments.weight)
        return self

    def _assumed_priors(self, classes: Labels, counts: Floats) -> Floats:
        return as_floats(counts / counts.sum())

    def _prepare(self, sample: Rows) -> tuple[Any, Moments]:
        """Complete rows and their moments."""
        if is_wide := Recipe().is_wide(*sample.shape):
            sample = sample.whole()
        diagonal = is_wide or not self._needs_scatter

        def summarise(rows: Sample) -> Moments:
            return Moments.of(
                rows.X, rows.codes, len(rows.classes), rows.weights, diagonal=diagonal
            )

        moments, filler = sample.total(summarise), None
        if not moments.is_finite:
            sample, filler = completed(sample)
            moments = sample.total(summarise)
        self._later = _Later().keep(self, sample, moments, filler)
        return sample, moments

    @property
    def filler_(self) -> FullShape:
        return self._later.filler

    @filler_.setter
    def filler_(self, value: FullShape) -> None:
        self._later = _Later()
        self._later.filler = value

    @property
    def link_(self) -> Link:
        return self._later.link(self)

    @link_.setter
    def link_(self, value: Link) -> None:
        self._later.known_link = value

    @property
    def coef_(self) -> Floats:
        """Weights (K, d); with two classes (1, d), positive for the second."""
        return contrast(self.planes_.weights)

    @property
    def intercept_(self) -> Floats:
        return contrast(self.planes_.at_origin)

    def _filled(self, block: Floats) -> Floats:
        if (gaps := incomplete_rows(block)).any():
            block = block.copy()
            block[gaps] = self.filler_.complete(block[gaps], 0)[0]
        return block

    def _scores(self, block: Floats) -> Floats:
        out = np.empty((len(block), len(self.classes_)))
        if not self.planes_.fill(block, out):
            self.planes_.fill(self._filled(block), out)
        return out

    def _evidence(self, block: Floats) -> Floats:
        return self.link_(self._scores(block))

    def _ranking(self, block: Floats) -> Floats:
        return self._scores(block)

    @property
    def _log_priors(self) -> Floats:
        return np.where(self.priors_ * self.class_count_ > 0, 0.0, -np.inf)

    def _block_size(self, rows: int) -> int:
        return block_size(sum(self.planes_.weights.shape))

    @lazily
    def decision_function(self, X: Data) -> Floats:
        """The discriminants (n, K); with two classes, the second's less the first's, (n,)."""
        rows: Numbers = check_rows(self, X)
        out, size = np.empty((len(rows), len(self.classes_))), self._block_size(len(rows))
        fill_blocks(lambda block, part: np.copyto(part, self._scores(block)), rows, out, size=size)
        return out[:, 1] - out[:, 0] if len(self.classes_) == 2 else out


class _Later:
    """What a fit leaves until it is asked for, and the few rows that it will take."""

    known_link: Link | None = None

    def keep(
        self, owner: LinearMachine, sample: Rows, moments: Moments, filler: FullShape | None
    ) -> Self:
        self.pilot: Sample = sample.subsample(max(_PILOT_ROWS, 10 * sample.shape[1]))
        self.moments, self.options = moments, owner.get_params(deep=False)
        if filler is not None:
            self.filler = filler
        return self

    def follow(self, earlier: "_Later", moments: Moments) -> None:
        """For a batch of many: the latest rows of all the batches, and their diagonal moments."""
        if hasattr(earlier, "pilot"):
            self.pilot = (earlier.pilot + self.pilot)[-max(_PILOT_ROWS, len(self.pilot.X)) :]
        self.moments = moments

    @cached_property
    def filler(self) -> FullShape:
        return overall_shape(self.pilot.X, self.pilot.weights, self.moments.total)

    def link(self, owner: LinearMachine) -> Link:
        if self.known_link is None:
            with _CALIBRATING:  # blocks ask from several threads at once
                self.known_link = self.known_link or self._calibrate(owner)
        return self.known_link

    def _calibrate(self, owner: LinearMachine) -> Link:
        """Each fold's scores are put on the scale of the final ones, which grow with training."""
        pilot = _merged(self.pilot, self.moments.weight)
        if pilot.units.max() < 1:
            return Link(1.0, np.zeros(len(pilot.classes)))
        rows, scores = as_floats(pilot.X), np.zeros((len(pilot.X), len(pilot.classes)))

        def spread(values: Floats) -> float:
            return float(np.sqrt(np.average(values.var(axis=1), weights=pilot.weights))) or 1.0

        final = spread(owner._scores(rows))
        for train, test in make_folds(5, 0 * pilot.codes, pilot.units, 0):
            fitted = clone(type(owner)(**self.options))._learn(pilot[train])
            values = fitted._scores(rows)
            scores[test] = values[test] * final / spread(values)
        return Link.fit(scores, pilot.codes, pilot.row_weights)


def _merged(sample: Sample, class_weights: Floats) -> Sample:
    """Distinct rows in a fixed order, weighted for their copies and to the classes of the whole."""
    sample = sample.weighty()
    table = np.column_stack([sample.X, sample.codes])
    _, first, copy = np.unique(table, axis=0, return_index=True, return_inverse=True)
    wanted = class_weights / class_weights.sum() * sample.row_weights.sum()
    weights = np.bincount(
        copy, sample.row_weights * wanted[sample.codes] / sample.class_weights[sample.codes]
    )
    merged = replace(sample[first], weights=as_floats(weights))
    return replace(merged, groups=None if merged.groups is None else factorise(merged.groups)[1])


def ambiguous(wrapper: Any, X: Data) -> Flags:
    """Which rows the two-class rules inside a fitted scikit-learn wrapper leave undecided.

    For `OneVsRestClassifier`, no rule or several claim the row. For `OneVsOneClassifier`, no class
    wins all its contests. The wrapper's `predict` picks a class regardless.

    >>> from sklearn.multiclass import OneVsRestClassifier
    >>> from minrisk import LeastSquares
    >>> X, y = [[0], [1], [5], [6], [10], [11]], [0, 0, 1, 1, 2, 2]
    >>> ambiguous(OneVsRestClassifier(LeastSquares()).fit(X, y), [[0], [5.5]]).tolist()
    [False, True]
    """
    from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

    if not isinstance(wrapper, OneVsOneClassifier | OneVsRestClassifier):
        raise InputError("Give a fitted OneVsRestClassifier or OneVsOneClassifier.")
    values, classes = wrapper.decision_function(X), len(wrapper.classes_)
    if classes == 2:
        return np.zeros(len(values), bool)
    if isinstance(wrapper, OneVsRestClassifier):
        return np.asarray(sum(rule.predict(X) == 1 for rule in wrapper.estimators_) != 1)
    return np.asarray(values.max(axis=1).round() < classes - 1)  # votes, plus under a third
