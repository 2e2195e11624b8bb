"""Sammon's mapping: a picture that keeps the distances between rows, short ones above all."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import ConvergenceWarning

from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.blocks import algebra_of_order, fill_blocks
from minrisk.core.errors import require_count, require_positive
from minrisk.core.inputs import check_rows
from minrisk.core.lazy import lazily
from minrisk.densities.neighborhood import Neighborhood
from minrisk.features.base import Transformer
from minrisk.features.pca import PCA
from minrisk.features.projection import padded
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.geometry.subspace import reciprocal
from minrisk.kernels.products import as_panels
from minrisk.kernels.stress import stress_sums

_FLOOR = 1e-4  # of the typical distance
_COARSEST = 1000  # more rows than this start from the map of a quarter of them
_PATIENCE = 5  # steps over which the fall of the stress is judged
_PLACING_STEPS = 100


class _Sums(NamedTuple):
    """For each row, over the anchors: its stress, 1 / D, D, and half the stress's gradient."""

    stress: Floats
    stiffness: Floats
    length: Floats
    slope: Floats


@dataclass(frozen=True, eq=False)
class _Chart:
    """Distinct points (n, d) with weights, their places (n, k), and the typical distance.

    It `is_exact` if the points span no more directions than the places, which keep every distance.
    """

    points: Floats
    weights: Floats
    places: Floats
    typical: float
    is_exact: bool = False

    @cached_property
    def _panels(self) -> tuple[Floats, Floats, Floats]:
        weights = as_panels(self.weights[:, None]).ravel()
        return as_panels(self.points), as_panels(self.places), weights

    @cached_property
    def _index(self) -> NeighborIndex:
        return NeighborIndex(self.points)

    def first(self, count: int) -> Self:
        parts = self.points[:count], self.weights[:count], self.places[:count]
        return type(self)(*parts, self.typical, self.is_exact)

    def sums(self, points: Floats, places: Floats) -> _Sums:
        sums, slopes, panels = np.zeros((len(points), 3)), np.zeros(places.shape), self._panels

        def work(block: Floats, *parts: Floats) -> None:
            stress_sums(*panels, _FLOOR * self.typical, block, *parts)

        size = max(96, 2**23 // (len(self.points) * (16 + points.shape[1])) // 24 * 24)
        fill_blocks(work, points, as_floats(places), sums, slopes, size=size)
        return _Sums(sums[:, 0], sums[:, 1], sums[:, 2], slopes)

    def place(self, points: Floats, precision: float = 1e-4) -> Floats:
        """Each point moved to its own least stress, from the place of its nearest on the chart."""
        nearest = self._index.search(points, 1)
        places = self.places[nearest.rows[:, 0]]
        moving = np.flatnonzero(nearest.squared_distances[:, 0] > 0)
        for _ in range(_PLACING_STEPS):
            if not len(moving):
                break
            sums = self.sums(points[moving], places[moving])
            # The stress lies under a parabola of this stiffness, so any factor below 2 lowers it.
            step = 1.7 * sums.slope / sums.stiffness[:, None]
            places[moving] -= step
            moving = moving[np.abs(step).max(axis=1) > precision * self.typical]
        return places

    def relaxed(self, max_iter: int, tol: float) -> tuple["_Chart", list[float]]:
        """The chart with all places moved by L-BFGS, and its stress before and after each step."""
        start = self.sums(self.points, self.places)
        initial, length = self.weights @ start.stress, self.weights @ start.length
        if initial <= 1e-24 * length:
            return self, [float(initial / (length or 1))]
        # In these units the stress starts at 100 and has a curvature near 1 in every coordinate.
        gain = 100 / initial
        units = reciprocal(np.sqrt(4 * gain * self.weights * start.stiffness))[:, None]

        def moved(shift: Floats) -> "_Chart":
            return replace(self, places=self.places + shift.reshape(self.places.shape) * units)

        def stress(shift: Floats) -> tuple[float, Floats]:
            chart = moved(shift)
            sums = chart.sums(chart.points, chart.places) if shift.any() else start
            gradient = 4 * gain * self.weights[:, None] * sums.slope * units
            return gain * (self.weights * sums.stress).sum(), gradient.ravel()

        history = [float(initial / length)]

        def record(intermediate_result: Any) -> None:
            history.append(float(intermediate_result.fun / gain / length))
            if len(history) > _PATIENCE and history[-1 - _PATIENCE] < (1 + tol) * history[-1]:
                raise StopIteration

        options: Any = {"maxiter": max_iter, "gtol": 0, "ftol": 1e-12}
        with algebra_of_order(100):  # its BLAS threads would spin while the kernel needs the cores
            shift = np.zeros(self.places.size)
            found = minimize(
                stress, shift, jac=True, method="L-BFGS-B", callback=record, options=options
            )
        return moved(found.x), history


def _start(points: Floats, weights: Floats, k: int, random: np.random.Generator) -> _Chart:
    """Distinct points, which are in random order, at their first k principal components."""
    gaps = np.linalg.norm(np.diff(points[:_COARSEST], axis=0), axis=1)
    typical = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
    pca = PCA(min(k, points.shape[1])).fit(points, sample_weight=weights)
    places = as_floats(padded(pca.map_(points).T, k).T)
    if 0 < pca.explained_variance_ratio_.sum() < 1 - 1e-12:
        # Rows that project on one place, as in a symmetric design, would never part.
        places += random.normal(scale=1e-3 * typical, size=places.shape)
        return _Chart(points, weights, places, typical)
    # One far row can hold nearly all the variance, so the share alone does not show exactness.
    lost = np.abs(pca.inverse_transform(places[:, : pca.n_components_]) - points).max()
    return _Chart(points, weights, places, typical, bool(lost <= 1e-9 * typical))


class SammonMapping(ClassNamePrefixFeaturesOutMixin, Transformer):  # type: ignore[misc]
    """Places rows so as to minimise the stress, sum((d - D)^2 / D) / sum(D) over all pairs.

    D is the distance between two rows, and d that between their places. Copies of a row share a
    place. Each step takes time n^2 d, but memory n d. The minimum is a local one, reached from
    the principal components.

    Parameters
    ----------
    n_components : int
    metric : "euclidean", "scaled" or "mahalanobis"
        Of the rows: in the columns' own units, in standard deviations, or decorrelated too.
    max_iter : int
    tol : float
        Stop when five steps lower the stress by less than this share.
    max_rows : int
        With more distinct rows, a random choice of this many is mapped, and the others are placed
        as by `transform`.
    random_state : int, Generator or None

    Attributes
    ----------
    embedding_ : (n, k) array
    stress_ : float
        Of the mapped rows.
    n_iter_ : int

    Examples
    --------
    >>> sammon = SammonMapping().fit([[0, 0, 0], [3, 0, 0], [0, 0, 4], [0, 0, 4]])
    >>> a, b, c, _ = sammon.embedding_
    >>> np.linalg.norm([a - b, a - c, b - c], axis=1).round(4), round(sammon.stress_, 8)
    (array([3., 4., 5.]), 0.0)
    """

    _stored = (
        "embedding_",
        "neighborhood_",
        "weights_",
        "places_",
        "typical_",
        "stress_",
        "n_iter_",
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: str = "euclidean",
        max_iter: int = 500,
        tol: float = 1e-3,
        max_rows: int = 20_000,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.max_iter = max_iter
        self.tol = tol
        self.max_rows = max_rows
        self.random_state = random_state

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Map rows (n, d); `y` is ignored. A weight counts as copies of its row."""
        self._forget()
        for name in "n_components", "max_iter", "max_rows":
            require_count(name, getattr(self, name))
        require_positive("tol", self.tol)
        sample = self._unlabelled(X, sample_weight)
        everything, used = Neighborhood.of(sample, self.metric), sample.row_weights > 0
        # Sorted and then shuffled, so that the order of the rows makes no difference.
        _, first, copy_of = np.unique(
            everything.rows[used], axis=0, return_index=True, return_inverse=True
        )
        random = np.random.default_rng(self.random_state)
        order = random.permutation(len(first))
        weights = np.bincount(copy_of, sample.row_weights[used])
        rows, weights = np.flatnonzero(used)[first[order]], weights[order] / weights.mean()
        start = _start(everything.points[rows], weights, self.n_components, random)
        self.neighborhood_ = everything.subset(rows[: self.max_rows])
        self.weights_ = weights[: self.max_rows]
        chart, history = self._solve(start.first(self.max_rows))
        self.places_, self.typical_ = chart.places, chart.typical
        self.stress_, self.n_iter_ = history[-1], max(1, len(history) - 1)
        if self.n_iter_ >= self.max_iter:
            warnings.warn("The stress was still falling: raise max_iter.", ConvergenceWarning, 2)
        self.embedding_ = chart.place(everything.points)
        return self

    def _solve(self, chart: _Chart) -> tuple[_Chart, list[float]]:
        if chart.is_exact:
            return chart, [0.0]
        if len(chart.points) > _COARSEST:
            coarse, _ = self._solve(chart.first(len(chart.points) // 4))
            chart = replace(chart, places=coarse.place(chart.points, 1e-2))
        return chart.relaxed(self.max_iter, self.tol)

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Floats:
        """Map rows (n, d), and return their places (n, k)."""
        return self.fit(X, sample_weight=sample_weight).embedding_.copy()

    @lazily
    def transform(self, X: Data) -> Floats:
        """The places (m, k) of least stress against the map, which stays as it is."""
        rows, known = check_rows(self, X), self.neighborhood_
        chart = _Chart(known.points, self.weights_, self.places_, self.typical_)
        return chart.place(known.place(rows))

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])
