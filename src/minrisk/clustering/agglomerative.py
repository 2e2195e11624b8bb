"""A hierarchy and one cut of it, as an estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from minrisk.clustering.dendrogram import check_cut, cut
from minrisk.clustering.linkage import METHODS, linkage
from minrisk.core.arrays import Data, Floats, Integers
from minrisk.core.errors import require_choice
from minrisk.core.inputs import check_rows


class Agglomerative(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Merge the two closest clusters, again and again, until few enough are left.

    Parameters
    ----------
    n_clusters : int or None
        2, unless `distance_threshold` is given.
    linkage : "ward", "single", "complete", "average" or "centroid"
    metric : "euclidean" or "precomputed"
        With "precomputed", X is the (n, n) matrix of distances.
    distance_threshold : float or None
        Stop at the first merge of clusters that are this far apart.

    Attributes
    ----------
    labels_ : (n,) array
        Clusters are numbered from 0 in the order of their first rows.
    n_clusters_ : int
    linkage_matrix_ : (n - 1, 4) array
        The whole tree in SciPy's format, of which `children_` and `distances_` are columns.

    Examples
    --------
    >>> Agglomerative(2, "single").fit_predict([[0], [1], [10], [2], [11]]).tolist()
    [0, 0, 1, 0, 1]
    """

    _stored = ("linkage_matrix_", "labels_")

    def __init__(
        self,
        n_clusters: int | None = None,
        linkage: str = "ward",
        *,
        metric: str = "euclidean",
        distance_threshold: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.distance_threshold = distance_threshold

    def fit(self, X: Data, y: Data = None) -> Self:
        """Build the tree over the rows of X, (n, d), and cut it. `y` is ignored."""
        require_choice("linkage", self.linkage, METHODS)
        rows, threshold = check_rows(self, X, reset=True), self.distance_threshold
        count = 2 if self.n_clusters is None and threshold is None else self.n_clusters
        check_cut(len(rows), count, threshold)
        self.linkage_matrix_: Floats = linkage(rows, self.linkage, metric=self.metric)
        self.labels_: Integers = cut(self.linkage_matrix_, count, distance_threshold=threshold)
        return self

    @property
    def n_clusters_(self) -> int:
        return int(self.labels_.max()) + 1

    @property
    def n_leaves_(self) -> int:
        return len(self.labels_)

    @property
    def children_(self) -> Integers:
        return self.linkage_matrix_[:, :2].astype(np.int64)

    @property
    def distances_(self) -> Floats:
        return self.linkage_matrix_[:, 2]

    def __sklearn_is_fitted__(self) -> bool:
        return "labels_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
