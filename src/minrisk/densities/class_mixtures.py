"""A normal mixture for each class, made for telling the classes apart.

The likeliest mixture is a poor classifier: it overfits, and it changes with its start. So here
covariances are smoothed, EM stops early, the fits from several starts are averaged, and held-out
decisions choose the size. A few stray rows, far beyond all the others, are left out.
"""

import functools
import itertools
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats, log
from minrisk.core.blocks import algebra_of_order, block_size
from minrisk.core.errors import require_choice, require_count, require_not_negative
from minrisk.core.folds import make_folds, with_copies
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.decision.bayes import posteriors
from minrisk.densities.base import Density
from minrisk.densities.em import Ascent, mixed, sweep
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.normal import normal_log_density
from minrisk.densities.normal_components import NormalComponents, Normals
from minrisk.densities.restarts import STRAY
from minrisk.geometry.kmeans import Points
from minrisk.geometry.shapes import FullShape
from minrisk.geometry.wild import wild_rows

_SIZES = 1, 2, 4, 8, 16
_SMOOTHINGS = 0.0, 0.02, 0.08, 0.3
_USUAL = 0.05  # the smoothing while sizes are compared, and where rows are too few to choose one
_WORTH = 0.3  # rows for each column, of the covariance that a class's components share
_ROWS_EACH = 8  # the fewest for a component, on average, where the size is chosen
_MOST_CELLS = 2**23  # in all the covariances, likewise
_FEWEST, _TUNING_ROWS, _TEST_ROWS, _FOLDS = 30, 20_000, 2000, 4
_POWERS = 1.0, 0.5, 0.25  # overconfidence is for calibration to mend, so it does not count

Parts: TypeAlias = list[tuple[int, Moments]]
"""Mixtures that have been fitted: the class of each, and its components' moments."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Smoothed(NormalComponents):
    """Components of one class, whose covariance as a whole is `whole`."""

    whole: Floats
    smoothing: float

    def maximise(self, statistics: Moments, earlier: Normals | None) -> Normals:
        rows, r = statistics.weight, len(self.scale)
        shared = (statistics.scatter.sum(axis=0) + r * self.whole) / (rows.sum() + r)
        covariances = (statistics.scatter + _WORTH * r * shared) / self._each(rows + _WORTH * r)
        covariances += np.diag(self.smoothing * self.scale**2)
        shape = self.shape_of(statistics.mean, covariances)
        return Normals(rows / rows.sum(), np.zeros(1, bool), 0.0, shape)


@dataclass(frozen=True, eq=False)
class _Components:
    """All the classes' components, class by class, with their weights within the class."""

    shape: FullShape
    owners: Integers
    weights: Floats

    def log_density(self, block: Floats) -> Floats:
        each, log_weights = normal_log_density(self.shape, block), log(self.weights)
        edges = np.append(0, np.bincount(self.owners).cumsum())
        owned = itertools.starmap(slice, itertools.pairwise(edges))
        return np.column_stack([mixed(each[:, own], log_weights[own]) for own in owned])


class _Classes:
    """Each class's rows, completed, in coordinates where every class's covariance is regular."""

    def __init__(self, sample: Sample, random: np.random.Generator) -> None:
        shape: Any = Gaussian()._absorb(sample).shape_
        self.single: FullShape = shape
        self._random, r = random, shape.rank
        roots = np.linalg.inv(shape.factors)
        self._covariances = roots @ roots.transpose(0, 2, 1)
        shares = sample.class_weights / sample.class_weights.sum()
        pooled = shares @ self._covariances.diagonal(axis1=1, axis2=2)
        self._scale = np.sqrt(pooled) if shape.subspace is None else np.ones(r)
        weights = sample.row_weights * copies_per_weight(sample.row_weights, sample.count)
        self._rows = []
        for k in range(len(sample.classes)):
            own = np.flatnonzero((sample.codes == k) & (weights > 0))
            X = shape._project(self._complete(as_floats(sample.X[own]), k))
            self._rows.append(Sample(X, own, sample.classes[:0], weights[own]))
        self._points = functools.cache(self._place)

    def _complete(self, X: Floats, k: int) -> Floats:
        """Gaps are drawn at random given the other cells: their means would leave no spread."""
        if (gaps := incomplete_rows(X)).any():
            noise = self.single.draw(int(gaps.sum()), k, self._random) - self.single.means[k]
            X[gaps] = self.single.complete(X[gaps] - noise, k)[0] + noise
        return X

    def _place(self, k: int) -> tuple[Sample, Points]:
        """The rows that starts are made from, and the same in standard units."""
        rows = self._rows[k]
        if len(rows.X) > _TUNING_ROWS:
            rows = rows[self._random.choice(len(rows.X), _TUNING_ROWS, replace=False)]
        return rows, Points((rows.X - rows.X[0]) / self._scale, rows.weights)

    def _family(self, k: int, smoothing: float) -> _Smoothed:
        zeros, whole = 0 * self._scale, self._covariances[k]
        return _Smoothed("full", zeros, self._scale, zeros, whole=whole, smoothing=smoothing)

    def sizes(self, size: int, rows_each: int) -> list[int]:
        """The components that each class has rows for."""
        return [max(1, min(size, len(rows.X) // rows_each)) for rows in self._rows]

    def fit(self, sizes: list[int], smoothing: float, starts: int) -> Parts:
        return [
            (k, self._fit_class(k, size, smoothing))
            for k, size in enumerate(sizes)
            for _ in range(starts if size > 1 else 1)
        ]

    def _fit_class(self, k: int, size: int, smoothing: float) -> Moments:
        rows, family = self._rows[k], self._family(k, smoothing)
        if size == 1:
            return Moments.of(rows.X, weights=rows.weights)
        some, points = self._points(k)
        labels = points.lloyd(points.seed(size, self._random), 5).labels
        moments = Moments.of(some.X, labels, size, some.weights)
        start = family.maximise(moments[moments.weight > 0], None)
        ascent = Ascent(family, functools.partial(sweep, rows), start, accelerate=False)
        found: Moments = ascent.run(1 + 32 // size, 1e-3 * len(self._scale)).statistics
        return found[found.weight > 0]

    def components(self, parts: Parts, smoothing: float) -> _Components:
        """The average of each class's mixtures, in the columns' own units."""
        single, space, fields = self.single, self.single.subspace, []
        for k, moments in parts:
            means, factors, weights = single.means[k : k + 1], single.factors[k : k + 1], np.ones(1)
            if moments.weight.any() and (smoothing or len(moments.weight) > 1):
                model: Any = self._family(k, smoothing).maximise(moments, None)
                factors, weights = model.shape.factors, model.weights
                if space is None:
                    means = moments.mean
                else:
                    means = (
                        means + (moments.mean - space.project(means)) @ space.basis.T * space.scale
                    )
            fields.append((means, factors, np.full(len(means), k), weights))
        means, factors, owners, weights = map(np.concatenate, zip(*fields, strict=True))
        shape = replace(single, means=means, factors=factors, is_textbook=False)
        return _Components(shape, owners, weights / np.bincount(owners, weights)[owners])


class ClassMixtures(Density):
    """A normal mixture for each class. `minrisk.MixtureDiscriminant` describes the parameters.

    Attributes
    ----------
    n_components_ : (K,) array
        Of each class, from one start.
    smoothing_ : float
    owners_, weights_ : (m,) arrays
        The class of each component of the averaged mixtures, and its weight within that class.
    means_ : (m, d) array
    """

    _stored = (*Density._stored, "n_components_", "smoothing_", "shape_", "owners_", "weights_")

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        smoothing: float | str = "auto",
        n_init: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.smoothing = smoothing
        self.n_init = n_init
        self.random_state = random_state

    @property
    def means_(self) -> Floats:
        return self.shape_.means

    @property
    def _rows_each(self) -> int:
        return _ROWS_EACH if self.n_components == "auto" else 2

    def _choices(self, cells: int) -> tuple[list[int], list[float]]:
        """The sizes and smoothings to try, if a component in every class takes so many cells."""
        if isinstance(self.n_components, str):
            require_choice("n_components, if not a number,", self.n_components, ["auto"])
            sizes = [size for size in _SIZES if size == 1 or 0 < size * cells <= _MOST_CELLS]
        else:
            sizes = [require_count("n_components", self.n_components) if cells else 1]
        if not isinstance(self.smoothing, str):
            return sizes, [require_not_negative("smoothing", self.smoothing)]
        require_choice("smoothing, if not a number,", self.smoothing, ["auto"])
        return sizes, [0.0] if self.n_components == 1 or not cells else list(_SMOOTHINGS)

    def _learn(self, sample: Sample) -> None:
        random = np.random.default_rng(self.random_state)
        starts = require_count("n_init", self.n_init)
        incomplete_rows(sample.X, LARGEST)
        if (is_wild := wild_rows(sample, STRAY)).any():
            sample = sample[~is_wild]
        classes = _Classes(sample, random)
        rank = classes.single.rank
        sizes, smoothings = self._choices(len(sample.classes) * starts * rank**2)
        with algebra_of_order(rank):
            size, self.smoothing_ = self._choose(sample, sizes, smoothings, random)
            counts = classes.sizes(size, self._rows_each)
            found = classes.components(
                classes.fit(counts, self.smoothing_, starts), self.smoothing_
            )
        self.n_components_ = np.array(counts)
        self.shape_, self.owners_, self.weights_ = found.shape, found.owners, found.weights

    def _choose(
        self, sample: Sample, sizes: list[int], smoothings: list[float], random: np.random.Generator
    ) -> tuple[int, float]:
        """The size and smoothing of least held-out Brier score."""
        usual = smoothings[0] if len(smoothings) == 1 else _USUAL
        if len(sizes) == len(smoothings) == 1 or not (folds := _folds(sample, random)):
            return sizes[0], usual
        scores: dict[tuple[int, float], float] = {}
        tried = []
        for size in sizes:
            counts = [classes.sizes(size, self._rows_each) for classes, _, _ in folds]
            if counts in tried:
                break
            tried.append(counts)
            losses = np.zeros((len(smoothings), len(_POWERS)))
            for (classes, log_priors, test), own in zip(folds, counts, strict=True):
                parts = classes.fit(own, usual, 1)
                for loss, smoothing in zip(losses, smoothings, strict=True):
                    evidence = classes.components(parts, smoothing).log_density(test.X)
                    loss += [_brier(evidence, log_priors, power, test) for power in _POWERS]
            scores |= {(size, s): loss.min() for s, loss in zip(smoothings, losses, strict=True)}
            best = min(scores, key=scores.__getitem__)
            if size >= 4 * best[0]:
                break
        return best

    def _block_size(self, rows: int) -> int:
        return max(1024, block_size(self.n_features_in_ + len(self.owners_)))

    def _log_density(self, block: Floats) -> Floats:
        components = _Components(self.shape_, self.owners_, self.weights_)
        return self._without_unseen(components.log_density(block))

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        own = np.flatnonzero(self.owners_ == k)
        counts = random.multinomial(count, self.weights_[own])
        rows = [self.shape_.draw(n, j, random) for j, n in zip(own.tolist(), counts, strict=True)]
        return random.permutation(np.vstack(rows))


def _folds(sample: Sample, random: np.random.Generator) -> list[tuple[_Classes, Floats, Sample]]:
    """Training classes, their log priors and test rows, for as many folds as it takes to choose."""
    sample = sample.weighty().subsample(_TUNING_ROWS, random)
    groups, folds = with_copies(sample.X, sample.groups), []
    if groups is not None:  # numbered by their first rows, whatever the columns' units
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        groups = firsts.argsort().argsort()[groups]
    units = len(sample.X) if groups is None else groups.max() + 1
    if units < (_FEWEST if sample.groups is None else 2) or np.ptp(sample.codes) == 0:
        return []
    wanted = _TEST_ROWS // (1 + 3 * bool(np.isnan(sample.X).any()))  # gaps cost far more to score
    for train, held in make_folds(_FOLDS, sample.codes, groups, 0):
        training = sample[train]
        test = sample[random.permutation(held)[: 2 * wanted]]
        log_priors = log(training.class_weights / training.class_weights.sum())
        folds.append((_Classes(training, random), log_priors, replace(test, X=as_floats(test.X))))
        if (wanted := wanted - len(test.X)) <= 0:
            break
    return folds


def _brier(evidence: Floats, log_priors: Floats, power: float, test: Sample) -> float:
    misses = posteriors(evidence, log_priors, power=power)
    misses[np.arange(len(misses)), test.codes] -= 1
    return float(test.row_weights @ np.square(misses).sum(axis=1))
