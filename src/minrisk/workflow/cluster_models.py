"""Each way of clustering, ending in a classifier that takes rows in their own units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from minrisk.classifiers.base import Classifier
from minrisk.classifiers.bayes import BayesClassifier
from minrisk.classifiers.neighbors import KNearestNeighbors
from minrisk.clustering.dendrogram import cut
from minrisk.clustering.kmeans import KMeans
from minrisk.clustering.linkage import linkage
from minrisk.clustering.validity import MOST_ROWS, some_rows
from minrisk.core.arrays import Floats, Integers, Numbers
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.inputs import incomplete_rows
from minrisk.densities.gaussian import Gaussian
from minrisk.densities.mixture import GaussianMixture
from minrisk.densities.neighborhood import Scaling
from minrisk.geometry.shapes import DiagonalShape, FullShape, Shape
from minrisk.geometry.subspace import Subspace, reciprocal

MOST_FITTED = {
    "mixture": 100_000,
    **dict.fromkeys(("single", "centroid", "ward"), 20_000),
    **dict.fromkeys(("complete", "average"), 10_000),  # these hold every distance
}
MOST_FILLED = 10_000


@dataclass(frozen=True, eq=False)
class Scaled:
    """Rows X (n, d), and the same as Z: standardised, with their gaps filled."""

    X: Numbers
    Z: Floats
    scaling: Scaling

    @classmethod
    def of(cls, X: Numbers, rng: np.random.Generator) -> Self:
        """A gap takes the value of the nearest row that has one. A mean would make a cluster."""
        total = Gaussian("diag").fit(X).shape_
        assert isinstance(total, DiagonalShape)
        scaling = Scaling(total.means[0], reciprocal(np.sqrt(total.variances[0])))
        Z, size = np.empty(X.shape), block_size(4 * X.shape[1])
        fill_blocks(lambda block, out: np.copyto(out, scaling(block)), X, Z, size=size)
        if (has_gaps := incomplete_rows(Z)).any():
            from sklearn.impute import KNNImputer

            # Cells from several donors might combine as they never do in one row.
            donors = Z[~has_gaps] if has_gaps.mean() < 0.8 else Z
            imputer = KNNImputer(n_neighbors=1, keep_empty_features=True)
            imputer.fit(donors[some_rows(len(donors), MOST_ROWS, rng)])
            Z[has_gaps] = imputer.transform(Z[has_gaps])
        return cls(X, Z, scaling)

    def unscale(self, Z: Floats) -> Floats:
        return Z * reciprocal(self.scaling.factors) + self.scaling.centre


def fit_clusters(rows: Scaled, method: str, count: int, seed: int) -> Classifier:
    """A classifier whose classes are the clusters, numbered from 1 by falling size."""
    if method == "kmeans":
        return _by_kmeans(rows, count, seed)
    if method == "mixture":
        return _by_mixture(rows, count, seed)
    labels = cut(linkage(rows.Z, method), count)
    ranks = np.argsort(_by_size(labels, count))
    return KNearestNeighbors(1, "scaled").fit(rows.X, ranks[labels] + 1)


def _by_size(labels: Integers, count: int) -> Integers:
    return np.argsort(-np.bincount(labels, minlength=count), kind="stable")


def _by_kmeans(rows: Scaled, count: int, seed: int) -> Classifier:
    """The nearest centre is the Bayes rule of equal priors and one round covariance."""
    model = KMeans(count, tol=1e-6, random_state=seed).fit(rows.Z)
    centres = rows.unscale(model.cluster_centers_[_by_size(model.labels_, count)])
    variance = max(model.inertia_ / rows.Z.size, 1e-12)
    shape = DiagonalShape(centres, False, variance * reciprocal(rows.scaling.factors[None] ** 2))
    return bayes_rule(shape, np.full(count, 1 / count))


def _by_mixture(rows: Scaled, count: int, seed: int) -> Classifier:
    n, d = rows.X.shape
    kind = "full" if n > 2 * count * d and d <= 200 else "diag"
    mixture = GaussianMixture(count, kind, random_state=seed).fit(rows.X)
    labels = mixture.predict(rows.X)
    mixture._reorder(_by_size(labels, count)[: len(np.unique(labels))])  # those that win a row
    return mixture_rule(mixture)


def mixture_rule(mixture: GaussianMixture) -> Classifier:
    """The Bayes rule of a mixture's components, in their order."""
    shape, means, d = mixture.shape_, mixture.means_, mixture.n_features_in_
    if isinstance(shape, FullShape):  # its factors act on the columns that are not redundant
        chosen = np.eye(d)[:, mixture.columns_]
        shape = replace(shape, means=means, subspace=Subspace(means[0], chosen.sum(axis=1), chosen))
    else:
        shape = DiagonalShape(means, False, mixture.covariances_)
    return bayes_rule(shape, mixture.weights_ / mixture.weights_.sum())


def bayes_rule(shape: Shape, priors: Floats) -> Classifier:
    """Of normal clusters that are numbered from 1."""
    numbers = list(range(1, len(priors) + 1))
    density = Gaussian("diag").fit(shape.means, numbers)
    density.shape_ = shape
    return BayesClassifier.known(density, dict(zip(numbers, priors.tolist(), strict=True)))
