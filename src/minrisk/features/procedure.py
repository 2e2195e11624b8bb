"""A criterion and a search as one procedure, and how well it does on rows that it never saw."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from minrisk.classifiers.gaussian import LinearDiscriminant, NaiveBayes, QuadraticDiscriminant
from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import InputError, listed
from minrisk.core.folds import Split, make_splits, with_copies
from minrisk.core.inputs import Sample
from minrisk.core.progress import steps
from minrisk.evaluation.intervals import Estimate
from minrisk.evaluation.scores import HeldOut
from minrisk.features import criteria, histograms
from minrisk.features.criterion import Criterion, Features
from minrisk.features.record import Search
from minrisk.features.searches import run_search
from minrisk.features.wrappers import HeldOutLoss, Judge


class Named(NamedTuple):
    """A criterion, and the method that makes the same assumptions."""

    build: Callable[..., Criterion]
    method: str


CRITERIA = {
    "bhattacharyya": Named(criteria.Bhattacharyya, "quadratic"),
    "jeffries-matusita": Named(criteria.JeffriesMatusita, "quadratic"),
    "divergence": Named(criteria.Divergence, "quadratic"),
    "mahalanobis": Named(criteria.Mahalanobis, "linear"),
    "trace": Named(criteria.ScatterTrace, "linear"),
    "wilks": Named(criteria.Wilks, "linear"),
    "histogram-bhattacharyya": Named(histograms.HistogramBhattacharyya, "naive"),
    "histogram-jeffries-matusita": Named(histograms.HistogramJeffriesMatusita, "naive"),
    "histogram-divergence": Named(histograms.HistogramDivergence, "naive"),
}
_METHODS = {"quadratic": QuadraticDiscriminant, "linear": LinearDiscriminant, "naive": NaiveBayes}
_INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    """What came of repeating a search on the training rows of each split.

    Attributes
    ----------
    subsets : {size: (splits, size) array}
    held_out : {size: HeldOut}
        Of up to about 20,000 rows. The figures are of all.
    errors : {size: Estimate}
    losses, standard_errors : {size: float}
        The pooled error, or the cost under a policy.
    """

    subsets: dict[int, Integers]
    held_out: dict[int, HeldOut]
    errors: dict[int, Estimate]
    losses: dict[int, float]
    standard_errors: dict[int, float]

    @property
    def size(self) -> int:
        """The smallest whose loss is within one standard error of the least."""
        best = min(self.losses, key=self.losses.__getitem__)
        limit = self.losses[best] + self.standard_errors[best] + 1e-12
        return min(size for size, loss in self.losses.items() if loss <= limit)

    def frequency(self, size: int, features: int) -> Floats:
        """The share of splits whose subset of that size has each feature."""
        chosen = self.subsets[size]
        return np.bincount(chosen.ravel(), minlength=features) / len(chosen)


@dataclass(frozen=True, eq=False)
class Procedure:
    """`FeatureSelector` describes the fields."""

    criterion: Any
    search: str
    features: Features
    cv: Any = _INNER_FOLDS
    budget: float | None = None
    random_state: Any = 0

    def __post_init__(self) -> None:
        given = self.criterion
        is_estimator = hasattr(given, "__sklearn_tags__") and not isinstance(given, type)
        if not (
            is_classifier(given) if is_estimator else isinstance(given, str) and given in CRITERIA
        ):
            raise InputError(
                f"criterion must be a classifier or one of {listed(CRITERIA)}, not {given!r}."
            )

    @property
    def classifier(self) -> Any:
        given = self.criterion
        return _METHODS[CRITERIA[given].method]() if isinstance(given, str) else given

    def splits(self, sample: Sample, cv: Any) -> Sequence[Split]:
        """A splitter or given splits decide for themselves whether copies stay together."""
        groups = (
            with_copies(sample.X, sample.groups) if isinstance(cv, str | Real) else sample.groups
        )
        y = sample.classes[sample.codes]
        return make_splits(cv, sample.X, y, sample.codes, groups, self.random_state)

    def _criterion(self, sample: Sample, cv: Any) -> Criterion:
        if self.needs_only_moments and self.search == "ranking":
            return CRITERIA[self.criterion].build(sample, self.features, sparingly=True)
        if isinstance(self.criterion, str):
            return CRITERIA[self.criterion].build(sample, self.features)
        return HeldOutLoss(self.criterion, sample, self.features, self.splits(sample, cv))

    @property
    def needs_only_moments(self) -> bool:
        return isinstance(self.criterion, str) and CRITERIA[self.criterion].method != "naive"

    def run(self, sample: Any, sizes: range) -> Search:
        return run_search(self.search, self._criterion(sample, self.cv), sizes, self.budget)

    def run_in_fold(self, sample: Sample, sizes: range, folds: int) -> Search:
        """With one class left, or one group, nothing can be compared and the trace stands in."""
        if np.count_nonzero(sample.class_weights) < 2 or not np.ptp(sample.units):
            criterion: Criterion = criteria.ScatterTrace(sample, self.features)
        else:
            cv = self.cv if isinstance(self.cv, str | Real) else _INNER_FOLDS
            criterion = self._criterion(sample, cv)
        return run_search(self.search, criterion, sizes, self.budget, 1 / folds)

    def validate(self, sample: Sample, sizes: range, classifier: Any = None) -> Validation:
        """The searches share one budget. The classifier is by default the criterion's own."""
        judge = Judge(self.classifier if classifier is None else classifier)
        splits = self.splits(sample, self.cv)
        found = [
            self.run_in_fold(sample[train], sizes, len(splits)).subsets
            for train, _ in steps("searches", splits)
        ]
        chosen = {k: np.array([each[k] for each in found]) for k in sizes}
        result = Validation(chosen, held_out={}, errors={}, losses={}, standard_errors={})
        for k, subsets in chosen.items():
            scores = HeldOut.joined(
                [
                    judge.held_out(sample, self.features.columns(subset), [split])
                    for subset, split in zip(subsets, splits, strict=True)
                ]
            )
            result.losses[k] = judge.loss(scores, sample)
            result.standard_errors[k] = _standard_error(*judge.losses(scores, sample), scores.units)
            result.errors[k] = Estimate(scores.error, *scores.interval)
            result.held_out[k] = scores.subset()
        return result


def _standard_error(losses: Floats, weights: Floats, units: Integers) -> float:
    """Of a weighted mean, over units that are independent."""
    deviations = weights * (losses - losses @ weights / weights.sum())
    return float(np.linalg.norm(np.bincount(units, deviations)) / weights.sum())
