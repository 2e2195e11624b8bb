"""K-means: the partition of least squared error."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning

from minrisk.clustering.distances import require_complete
from minrisk.clustering.refinement import search, transferred
from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import (
    InputError,
    require_choice,
    require_count,
    require_not_negative,
)
from minrisk.core.inputs import LARGEST, check_rows, check_weights
from minrisk.core.lazy import lazily, summed
from minrisk.core.scattered import Scattered
from minrisk.core.sources import as_source, is_dask, is_partitioned, not_distributed
from minrisk.geometry.assignment import Block
from minrisk.geometry.kmeans import Partition, Points, PointSet
from minrisk.geometry.scattered import ScatteredPoints
from minrisk.kernels.centres import NO_ROWS
from minrisk.kernels.products import as_panels
from minrisk.kernels.strips import fill_distances


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Finds the K centres of least squared Euclidean error, in the columns' own units.

    Parameters
    ----------
    n_clusters : int
        No cluster is empty. With fewer different rows than this there are fewer, and a warning.
    init : "k-means++", "random" or (K, d) array
    n_init : int or "auto"
        Starts, of which the best is kept. "auto" is 1.
    max_iter : int
        Lloyd steps over all the rows, or sweeps of transfers.
    tol : float
        Lloyd steps stop when the centres' squared moves sum to this share of a column's variance
        within the clusters, or when no row changes its cluster.
    random_state : int, Generator or None
    algorithm : "swap", "lloyd" or "transfer"
        "lloyd" moves each centre to the mean of its nearest rows. "transfer" moves one row at a
        time, which also counts the shift of the means. "swap" does both, and merges two clusters
        to split a third for as long as that pays; with many rows it searches on a sample.

    Attributes
    ----------
    cluster_centers_ : (K, d) array
    labels_ : (n,) array
        What `predict` gives for the training rows: lazy for Dask's, and empty for a `Source`.
    inertia_ : float
        The weighted sum of their squared distances to their centres.
    n_iter_ : int

    Examples
    --------
    >>> model = KMeans(2, init=[[0], [1]]).fit([[0], [2], [10], [12]])
    >>> model.cluster_centers_.ravel(), model.labels_, model.inertia_
    (array([ 1., 11.]), array([0, 0, 1, 1]), 4.0)
    """

    _stored = "cluster_centers_", "_saved_labels", "inertia_", "n_iter_"
    cluster_centers_: Floats
    labels_: Integers
    inertia_: float

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Data = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Data = 0,
        algorithm: str = "swap",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.algorithm = algorithm

    def __sklearn_is_fitted__(self) -> bool:
        return "cluster_centers_" in vars(self)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    @property
    def _saved_labels(self) -> Integers:
        """Those of rows on a cluster stay there."""
        return np.empty(0, np.int64) if is_dask(self.labels_) else self.labels_

    @_saved_labels.setter
    def _saved_labels(self, labels: Integers) -> None:
        self.labels_ = labels

    def _points(self, X: Data, sample_weight: Data) -> PointSet:
        if not is_partitioned(X):
            require_complete(rows := check_rows(self, X, reset=True))
            return Points(rows, check_weights(sample_weight, len(rows)))
        if self.algorithm == "transfer":
            raise not_distributed("Moving one row at a time", "Use algorithm='swap' or 'lloyd'.")
        scattered = Scattered.of(self, as_source(X, None, sample_weight), labelled=False)
        scattered.total(lambda sample: require_complete(sample.X))
        return ScatteredPoints(scattered)

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Cluster rows (n, d). A weight counts as copies of its row, and `y` is ignored."""
        count = require_count("n_clusters", self.n_clusters)
        starts = 1 if self.n_init == "auto" else require_count("n_init", self.n_init)
        require_count("max_iter", self.max_iter)
        require_choice("algorithm", self.algorithm, ("swap", "lloyd", "transfer"))
        require_not_negative("tol", self.tol)
        points = self._points(X, sample_weight)
        if (n := points.shape[0]) < count:
            raise InputError(f"{count} clusters need as many rows, but n_samples={n}.")
        rng = np.random.default_rng(self.random_state)
        best = min((self._run(points, rng) for _ in range(starts)), key=lambda run: run.error)
        if not (is_used := best.weight > 0).all():
            message = f"Found {is_used.sum()} clusters, not {count}: no more rows are different."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
            best = points.partition(best.centres[is_used])
        self.cluster_centers_, self.labels_ = best.centres, best.labels
        self.inertia_, self.n_iter_ = best.error, best.steps
        if is_partitioned(X):
            self.labels_ = np.empty(0, np.int64)
            self.labels_ = self.predict(X) if is_dask(X) else self.labels_
        return self

    def _run(self, points: PointSet, rng: np.random.Generator) -> Partition:
        limits = int(self.max_iter), float(self.tol)
        if self.algorithm == "lloyd":
            return points.lloyd(self._start(points, rng), *limits)
        if self.algorithm == "transfer":
            return transferred(points.whole(), points.lloyd(self._start(points, rng), 0), limits[0])
        sample = points.summary(self.n_clusters, rng)
        return points.lloyd(search(sample, self._start(sample, rng), rng).centres, *limits)

    def _start(self, points: PointSet, rng: np.random.Generator) -> Floats:
        shape = self.n_clusters, points.shape[1]
        if isinstance(self.init, str):
            require_choice("init", self.init, ("k-means++", "random"))
            if self.init == "k-means++":
                return points.seed(self.n_clusters, rng)
            n = points.shape[0]
            return points.take(rng.choice(n, shape[0], replace=n < shape[0]))[0]
        centres = np.array(self.init, np.float64, order="C")
        if centres.shape != shape or not (np.abs(centres) <= LARGEST).all():
            raise InputError(f"init must be finite centres of shape {shape}, not {centres.shape}.")
        return centres

    @lazily
    def predict(self, X: Data) -> Integers:
        """The nearest centre of each row, (n,). A tie goes to the first."""
        rows, centres = check_rows(self, X), self.cluster_centers_

        def work(block: Floats, out: Integers) -> None:
            _, _, doubts = Block(block).assign(centres, NO_ROWS, out)
            if doubts:
                require_complete(block)

        labels = np.empty(len(rows), np.int64)
        size = max(2 * block_size(rows.shape[1] + 8), 4 * len(centres))
        fill_blocks(work, rows, labels, size=size)
        return labels

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Minus the squared error of the rows."""
        return -float(summed(self, KMeans._error, X, None, sample_weight))

    def _error(self, X: Data, y: None, weights: Floats | None) -> float:
        require_complete(rows := check_rows(self, X))
        return Points(rows, weights).partition(self.cluster_centers_).error

    @lazily
    def transform(self, X: Data) -> Floats:
        """The distance from each row to each centre, (n, K)."""
        rows, centres = check_rows(self, X), self.cluster_centers_
        panels = as_panels(centres)

        def work(block: Floats, out: Floats) -> None:
            fill_distances(panels, block, 0, out)
            if not out[:, 0].max() < np.inf:
                require_complete(block)

        distances = np.empty((len(rows), len(centres)))
        fill_blocks(work, rows, distances, size=block_size(sum(centres.shape)))
        return distances
