"""K-fold scores of rows in partitions: one pass for the folds' moments, and one to test them."""

from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.classifiers.linear.fisher import FisherDiscriminant
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.classifiers.parzen import ParzenClassifier
from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.errors import InputError
from minrisk.core.folds import make_folds
from minrisk.core.inputs import Sample, require_squarable
from minrisk.core.progress import steps
from minrisk.core.scattered import Place, Scattered, check_training
from minrisk.core.sources import Sums, not_distributed
from minrisk.decision.bayes import resolve_priors
from minrisk.densities.kept import KeptRows
from minrisk.evaluation import shortcuts
from minrisk.evaluation.foreign import is_ours
from minrisk.evaluation.intervals import Interval, binomial_interval
from minrisk.evaluation.scores import HeldOut
from minrisk.geometry.wild import without_swamping

if TYPE_CHECKING:
    import polars as pl

_KEPT_ROWS = 100_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tallied(HeldOut):
    """The scores of a stratified subset of the rows, and the errors of all of them.

    `error`, `interval`, `upper_bound` and `by_class` count every row.

    Attributes
    ----------
    counts : (K, K) array
        All the rows, by true and predicted class.
    """

    counts: Integers

    def __getitem__(self, rows: Any) -> Any:
        return HeldOut(*(getattr(self, field.name) for field in fields(HeldOut)))[rows]

    def __repr__(self) -> str:
        return super().__repr__().replace(f"rows={len(self)}", f"rows={self._tested}")

    @property
    def _tested(self) -> int:
        return int(self.counts.sum())

    @property
    def error(self) -> float:
        return float((self._tested - self.counts.trace()) / self._tested)

    @property
    def interval(self) -> Interval:
        return _binomial(self._tested - self.counts.trace(), self._tested)

    @property
    def upper_bound(self) -> float:
        return _binomial(self._tested - self.counts.trace(), self._tested, 0.05)[1]

    def by_class(self) -> "pl.DataFrame":
        import polars as pl

        rows = self.counts.sum(axis=1)
        errors = rows - self.counts.diagonal()
        low, high = binomial_interval(errors, rows)
        figures = {"rows": rows, "errors": errors, "error": errors / rows, "low": low, "high": high}
        return pl.DataFrame({"class": self.classes.tolist(), **figures})


def _binomial(errors: int, rows: int, tail: float = 0.025) -> Interval:
    low, high = binomial_interval(errors, rows, tail)
    return float(low), float(high)


class _Folds:
    """A row's fold, from its rank in its class.

    These are the folds drawn in memory, unless a class has more than `_KEPT_ROWS` rows, when its
    pattern repeats.
    """

    def __init__(self, rows: Scattered, count: int, seed: Any) -> None:
        codes = rows.order.repeat(np.minimum(rows.class_sizes, _KEPT_ROWS)[rows.order])
        folds = make_folds(count, codes, None, seed)
        fold, self.count = folds.fold.astype(np.min_scalar_type(count)), len(folds)
        self._patterns = [fold[codes == k] for k in range(len(rows.classes))]

    def __call__(self, sample: Sample, place: Place) -> Integers:
        fold = np.empty(len(sample.X), np.int64)
        each = zip(self._patterns, place.before, place.sizes, strict=True)
        runs = [np.resize(np.roll(pattern, -before), size) for pattern, before, size in each]
        small = sample.codes.astype(np.min_scalar_type(len(runs)))  # which sorts in linear time
        fold[np.argsort(small, kind="stable")] = np.concatenate(runs)
        return fold


def held_out_scattered(
    estimator: Any, X: Data, y: Data, cv: Any, groups: Data, seed: Any, repeats: int
) -> HeldOut:
    """`held_out` for a classifier that is built on statistics."""
    if not isinstance(cv, Integral) or repeats != 1:
        raise not_distributed("That split", "Give a number of folds, with no repeats.")
    if not is_ours(estimator) or not _stands_on_statistics(estimator):
        raise not_distributed(f"Testing a {type(estimator).__name__} in folds")
    rows = check_training(classifier := clone(estimator), X, y, groups=groups)
    assert isinstance(rows, Scattered)
    if not np.array_equal(rows.class_weights, rows.class_sizes):
        raise InputError("held_out takes no weights.")
    folds, K = _Folds(rows, int(cv), seed), len(rows.classes)
    fitted = _from_moments(classifier, rows, folds) or _refitted(classifier, rows, folds)
    is_kept, priors = rows.chooser(_KEPT_ROWS, 0), _priors(classifier, rows)

    def test(sample: Sample, place: Place) -> Sums:
        fold, logs = folds(sample, place), np.empty((len(sample.X), K))
        for f, rule in enumerate(fitted):
            if len(tested := np.flatnonzero(fold == f)):
                logs[tested] = rule._posteriors(sample.X[tested], logs=True)
        counts = np.bincount(sample.codes * K + logs.argmax(axis=1), minlength=K * K)
        kept = np.flatnonzero(is_kept(sample, place))
        scores, numbers = HeldOut.of(sample, kept, logs[kept], priors), place.rows.start + kept
        return Sums((counts.reshape(K, K), [replace(scores, rows=numbers, units=numbers)]))

    counts, parts = rows.total_at(test)
    scores = HeldOut.joined(parts)
    if len(scores) == rows.shape[0]:
        return scores
    return Tallied(**vars(replace(scores, shares=rows.class_sizes / rows.shape[0])), counts=counts)


def _stands_on_statistics(classifier: Any) -> bool:
    if isinstance(classifier, BayesClassifier):
        return not isinstance(classifier, ParzenClassifier) and not isinstance(
            getattr(classifier, "density", None), KeptRows
        )
    return isinstance(classifier, LeastSquares | FisherDiscriminant)


def _priors(classifier: Any, rows: Scattered) -> Floats:
    if hasattr(classifier, "_assumed_priors"):
        return np.asarray(classifier._assumed_priors(rows.classes, rows.class_weights))
    return resolve_priors(classifier.priors, rows.classes, rows.class_weights)


def _from_moments(classifier: Any, rows: Scattered, folds: _Folds) -> list[Any]:
    """The Gaussian rule of each fold, if the rows are complete and none is nonsense."""
    density = shortcuts.gaussian_of(classifier, rows)
    if density is None or not shortcuts.folds_can_add(density, rows, folds.count):
        return []
    moments = rows.total_at(
        lambda sample, place: shortcuts.fold_moments(
            density, sample, folds(sample, place), folds.count
        )
    )
    if not moments.is_finite or without_swamping(rows, moments) is not rows:
        return []
    return list(shortcuts.fold_rules(classifier, density, moments))


def _refitted(classifier: Any, rows: Scattered, folds: _Folds) -> list[Any]:
    def without(fold: int) -> Scattered:
        return rows.where(lambda sample, place: np.asarray(folds(sample, place) != fold))

    rows.total(require_squarable)  # so that a bad cell is named by its own row
    return [clone(classifier)._learn(without(f)) for f in steps("folds", range(folds.count))]
