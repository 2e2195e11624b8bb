"""Classifiers on many subsets of the columns, from what each split's training rows are known to be.

A shortcut equals refitting. It marks the subsets for which it would not, and those are refitted.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Flags, Floats, Integers, as_floats, log
from minrisk.core.folds import Partition, Split
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.decision.bayes import resolve_priors
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.neighborhood import fit_metric
from minrisk.evaluation.foreign import is_ours
from minrisk.evaluation.shortcuts import is_plain_neighbors
from minrisk.features.criterion import Features, renumbered
from minrisk.geometry.covariance import Recipe
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.geometry.subspace import reciprocal, without_rounding

_MOST_SPLITS = 50
_MOST_CELLS = 2**21  # in the covariances of all the splits
_BATCH_CELLS = 2**19
_RIDGE = 1e-13  # lets a singular correlation matrix be factorised, and so be noticed
_MOST_INFLATION = 1e7  # of a variance by collinearity; a classifier's own repairs start far later


class Shortcut(ABC):
    """`rows` are the tested rows, split by split. A subset with a missing cell is refitted."""

    def __init__(self, classifier: Any, sample: Sample, splits: Sequence[Split]) -> None:
        self._has_gaps = np.zeros(sample.X.shape[1] + 1, bool)  # the last is for padding
        self._X = as_floats(sample.X)
        if incomplete_rows(self._X, LARGEST).any():
            self._has_gaps[:-1] = np.isnan(self._X).any(axis=0)
            self._X = np.where(self._has_gaps[:-1], 0.0, self._X)
        self._classifier, self._sample, self._splits = classifier, sample, splits
        self.rows: Integers = np.hstack([test for _, test in splits])

    @abstractmethod
    def joint(self, columns: Integers) -> tuple[Floats, Flags]:
        """log P(k) p(x | k), (rows, m, K), on padded subsets (m, k), and which are exact."""

    @abstractmethod
    def batch(self, size: int) -> float:
        """How many subsets to take at a time."""

    @abstractmethod
    def _effort(self, columns: float) -> float: ...

    def effort(self, columns: float) -> float:
        refitted = 1 - (1 - float(self._has_gaps.mean())) ** columns
        return float(self._effort(columns) + refitted * 2e-3 * len(self._splits))

    def _are_complete(self, columns: Integers) -> Flags:
        return np.asarray(~self._has_gaps[columns].any(axis=1))


class GaussianShortcut(Shortcut):
    """Each split's moments are summed once, and a subset takes its sub-matrices."""

    def __init__(
        self,
        classifier: Any,
        recipe: Recipe,
        sample: Sample,
        features: Features,
        splits: Sequence[Split],
    ) -> None:
        super().__init__(classifier, sample, splits)
        self._recipe, self._matrices = recipe, len(splits) * len(sample.classes)
        # The classifier ignores a constant column, and one level of a category that sums to 1.
        self._is_idle = np.append((self._X[0] == self._X).all(axis=0), True)
        for members in features.members[features.widths > 1] if not recipe.is_diagonal else ():
            live = members[~self._is_idle[members]]
            if len(live) > 1 and (self._X[:, live].sum(axis=1) == 1).all():
                self._is_idle[live[self._X[:, live].sum(axis=0).argmax()]] = True
        stops = np.cumsum([len(test) for _, test in splits])
        self._parts = list(map(slice, [0, *stops], stops))
        self._fits = self._matrices * sample.X.shape[1] ** 2 <= _MOST_CELLS

    def _summarised(self, X: Floats) -> tuple[Floats, ...]:
        """Tested rows and means, both centred; covariances; log priors.

        A last column pads the subsets. It is 1 in the rows, so its weight is a constant term.
        """
        sample, models = self._sample, []
        tested = np.ones((len(self.rows), X.shape[1] + 1))
        for (train, test), part in zip(self._splits, self._parts, strict=True):
            weights = np.bincount(train, minlength=len(X)) * sample.row_weights
            moments = Moments.of(X, sample.codes, len(sample.classes), weights)
            moments *= copies_per_weight(moments.weight, int(np.count_nonzero(weights)))
            own, centre = self._recipe.blend(moments)[0], moments.grand_mean
            varies = without_rounding(own.diagonal(axis1=1, axis2=2), abs(moments.mean).max(0)) > 0
            own *= varies[:, None] * varies[:, :, None] * moments.weight.all()
            priors = resolve_priors(self._classifier.priors, sample.classes, moments.weight)
            models.append((moments.mean - centre, own, log(priors)))
            np.subtract(X[test], centre, out=tested[part, :-1])
        means, covariances, log_priors = map(np.array, zip(*models, strict=True))
        keep, pad = (0, 0), (0, 1)
        means = np.pad(means, [keep, keep, pad])
        return tested, means, np.pad(covariances, [keep, keep, pad, pad]), log_priors

    @cached_property
    def _whole(self) -> tuple[Floats, ...]:
        return self._summarised(self._X)

    def _whitening(self, covariances: Floats, is_used: Flags) -> tuple[Floats, Floats, Flags]:
        """L^-1 (S, G, m, k, k) and log |L|, where L L' is the covariance, and which are sound."""
        k, variances = is_used.shape[1], covariances.diagonal(axis1=3, axis2=4)
        is_sound = ((variances > 0) | ~is_used).all(axis=(0, 1, 3))
        if self._recipe.covariance_type == "spherical":
            variances = is_used * variances.sum(3, keepdims=True) / is_used.sum(1).clip(1)[:, None]
        unit = reciprocal(np.sqrt(variances))
        correlations = covariances * unit[..., None] * unit[..., None, :]
        correlations *= not self._recipe.is_diagonal
        correlations[..., range(k), range(k)] = 1 + _RIDGE
        whiten = np.linalg.inv(np.linalg.cholesky(correlations))
        is_sound &= np.square(whiten).sum(axis=(3, 4)).max(axis=(0, 1)) < _MOST_INFLATION
        whiten *= unit[..., None, :]
        roots = whiten.diagonal(axis1=3, axis2=4)
        return whiten, -np.log(np.where(roots > 0, roots, 1)).sum(axis=3), is_sound

    def joint(self, columns: Integers) -> tuple[Floats, Flags]:
        is_used = ~self._is_idle[columns]
        used, places = renumbered(columns)
        if self._fits:
            X, means, covariances, log_priors = self._whole
            used = np.append(used, -1)
            X = X[:, used]
            means = means[..., used]
            covariances = covariances[..., used[:, None], used]
        else:
            X, means, covariances, log_priors = self._summarised(self._X[:, used])
        places = np.where(is_used, places, -1)
        (m, k), classes = places.shape, means.shape[1]
        blocks = covariances[:, :, places[:, :, None], places[:, None]]
        whiten, log_volumes, is_sound = self._whitening(blocks, is_used)
        centres = (whiten @ means[:, :, places, None])[..., 0]
        offsets = log_priors[..., None] - log_volumes
        joint, each = np.empty((len(X), m, classes)), np.arange(m)[:, None]
        for s, rows in enumerate(self._parts):
            if self._recipe.pooling == 1:  # the quadratic term cancels
                weights = np.zeros((X.shape[1], m, classes))
                weights[places, each] = np.einsum("cmi,mij->mjc", centres[s], whiten[s, 0])
                weights[-1] = np.maximum(offsets[s] - np.square(centres[s]).sum(2) / 2, -1e300).T
                np.matmul(
                    X[rows],
                    weights.reshape(len(weights), -1),
                    out=joint[rows].reshape(-1, m * classes),
                )
            else:
                weights = np.zeros((X.shape[1], m, classes, k))
                weights[places, each] = whiten[s].transpose(1, 3, 0, 2)
                weights[-1] = -centres[s].swapaxes(0, 1)
                z = (X[rows] @ weights.reshape(len(weights), -1)).reshape(-1, m, classes, k)
                joint[rows] = offsets[s].T - np.einsum("nmck,nmck->nmc", z, z) / 2
        return joint, is_sound & self._are_complete(columns)

    def _width(self, columns: float) -> float:
        return len(self._sample.classes) * (1 if self._recipe.pooling == 1 else columns)

    def batch(self, size: int) -> float:
        tested = len(self.rows) * max(len(self._sample.classes), self._width(size) / 5)
        return min(_BATCH_CELLS / max(tested, self._matrices * size**2), 64)

    def _effort(self, columns: float) -> float:
        products = len(self.rows) * (self._width(columns) * (1 + columns / 20) + 2)
        return (
            1e-9 * products + 1e-5 * (2 if self._fits else 6) + 2e-8 * self._matrices * columns**2
        )


class NeighborShortcut(Shortcut):
    """Nothing is fitted but each split's column scales, which do not depend on the subset."""

    def __init__(self, classifier: Any, sample: Sample, splits: Sequence[Split]) -> None:
        super().__init__(classifier, sample, splits)
        self._counts = np.array(
            [
                np.bincount(sample.codes[train], minlength=len(sample.classes))
                for train, _ in splits
            ],
            np.float64,
        )
        self._priors = [resolve_priors(classifier.priors, sample.classes, c) for c in self._counts]
        # With no scales to fit, one search serves all the folds.
        self._is_one_search = classifier.metric == "euclidean" and isinstance(splits, Partition)
        self._scalings: list[Any] = [
            fit_metric(classifier.metric, replace(sample, X=self._X)[train])
            for train, _ in (splits if classifier.metric == "scaled" else ())
        ]
        self._split = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])

    def _votes(self, points: Floats, train: Any, test: Integers, s: Any, apart: Any) -> Floats:
        rule, codes = self._classifier, self._sample.codes[train]
        found = NeighborIndex(as_floats(points[train])).search(
            points[test],
            rule._reach(rule.n_neighbors),
            labels=codes,
            n_classes=len(self._sample.classes) * (rule.ties == "shared"),
            apart=apart,
        )
        return as_floats(
            rule._vote(found, rule.n_neighbors, codes, self._counts[s], self._priors[s[0]])
        )

    def _shares(self, columns: Integers) -> Floats:
        points = self._X[:, columns]
        if self._is_one_search:
            assert isinstance(self._splits, Partition)
            apart = self._splits.fold, self._split
            return self._votes(points, slice(None), self.rows, self._split, apart)
        shares = []
        for s, (train, test) in enumerate(self._splits):
            if self._scalings:
                scaling = self._scalings[s]
                points = (self._X[:, columns] - scaling.centre[columns]) * scaling.factors[columns]
            shares.append(self._votes(points, train, test, [s], None))
        return np.vstack(shares)

    def joint(self, columns: Integers) -> tuple[Floats, Flags]:
        shares = np.stack([self._shares(subset[subset >= 0]) for subset in columns], axis=1)
        return log(shares), self._are_complete(columns)

    def batch(self, size: int) -> float:
        return 2 * _BATCH_CELLS / len(self.rows) ** 2

    def _effort(self, columns: float) -> float:
        searches, n = 1 if self._is_one_search else len(self._splits), len(self._X)
        return 1e-4 * searches + len(self.rows) * (1e-6 + n * (2 + columns) * 1e-11)


def shortcut_for(
    classifier: Any, sample: Sample, features: Features, splits: Sequence[Split]
) -> Shortcut | None:
    if not is_ours(classifier):
        return None
    if is_plain_neighbors(classifier) and sample.weights is None:
        train = min((train for train, _ in splits), key=len)
        # This also refuses a bad setting, as a refit would.
        clone(classifier)._learn(
            Sample(np.zeros((len(train), 1)), sample.codes[train], sample.classes)
        )
        is_quick = classifier.metric == "euclidean" or len(splits) <= _MOST_SPLITS
        if is_quick and classifier.metric != "mahalanobis":
            return NeighborShortcut(classifier, sample, splits)
    if isinstance(classifier, BayesClassifier) and len(splits) <= _MOST_SPLITS:
        density = classifier._new_density(sample.classes)
        given = "means", "covariances", "target"
        if type(density) is Gaussian and all(getattr(density, name) is None for name in given):
            density.n_features_in_, density.classes_ = sample.X.shape[1], sample.classes
            if not (density._recipe.amount or density._recipe.min_correlation):
                return GaussianShortcut(classifier, density._recipe, sample, features, splits)
    return None
