"""K-means, mixtures, hierarchies and validity. Each seeks as many clusters as there are classes."""

import functools

import fastcluster
import numpy as np
import quitefastmst
from sklearn import cluster, metrics, mixture
from sklearn.preprocessing import scale

import minrisk as mr
from minrisk.core.arrays import as_floats

from harness import Job


def with_count(X, y):
    return X, len(np.unique(np.asarray(y)))


def fitting(ours, peer, **limits):
    """Each is a function from the number of clusters to an estimator."""

    def call(make):
        return lambda X, count: make(count, random_state=0).fit(X)

    return Job(call(ours), peer and call(peer), prepare=with_count, **limits)


def applying(method, ours, peer, **limits):
    """A method of estimators that were fitted beforehand, to some of the rows."""

    def prepare(X, y):
        count = with_count(X, y)[1]
        some = X[:: max(1, len(X) // (500 + 5 * count))]
        return X, [make(count, max_iter=2, random_state=0).fit(some) for make in (ours, peer)]

    def call(side):
        return lambda X, fitted: getattr(fitted[side], method)(X)

    return Job(call(0), call(1), prepare=prepare, takes_gaps=False, **limits)


def lloyd(kind):
    return lambda X, count: kind(
        count, init=np.asarray(X[:count]), n_init=1, max_iter=10, tol=0, algorithm="lloyd"
    ).fit(X)


def one_start(kind):
    """scikit-learn's defaults."""
    return functools.partial(kind, n_init=1, tol=1e-3, max_iter=100)


def on_pairs(ours, peer):
    """Work on all pairs takes the first 3,000 rows, or the peers would need minutes."""

    def first_rows(X, y):
        return X[:3000], y[:3000]

    return Job(ours, peer, prepare=first_rows, most_rows=20_000, takes_gaps=False)


def linking(method, peer):
    return on_pairs(lambda X, y: mr.linkage(X, method), lambda X, y: peer(as_floats(X)))


def by_silhouette(X, y):
    """What a user of scikit-learn does to choose the number of clusters."""
    Z = scale(X)
    fits = (cluster.KMeans(count, random_state=0).fit_predict(Z) for count in range(2, 21))
    return max(metrics.silhouette_score(Z, labels, sample_size=2000) for labels in fits)


def diagonal(kind):
    return functools.partial(kind, covariance_type="diag")


MIXTURES = mr.GaussianMixture, mixture.GaussianMixture
MODEST = {"most_cells": 3_000_000, "most_classes": 30}
JOBS = {
    "KMeans": fitting(mr.KMeans, cluster.KMeans, takes_gaps=False),
    "KMeans, 10 steps": Job(
        lloyd(mr.KMeans), lloyd(cluster.KMeans), prepare=with_count, takes_gaps=False
    ),
    "KMeans, one start": fitting(
        functools.partial(mr.KMeans, algorithm="lloyd"), cluster.KMeans, takes_gaps=False
    ),
    "KMeans.predict": applying("predict", mr.KMeans, cluster.KMeans),
    "KMeans.transform": applying("transform", mr.KMeans, cluster.KMeans),
    "GaussianMixture": fitting(*MIXTURES, **MODEST),
    "GaussianMixture, diag": fitting(*map(diagonal, MIXTURES), **MODEST),
    "GaussianMixture, one start": fitting(one_start(MIXTURES[0]), MIXTURES[1], **MODEST),
    "GaussianMixture, diag, one start": fitting(
        diagonal(one_start(MIXTURES[0])), diagonal(MIXTURES[1]), **MODEST
    ),
    "GaussianMixture.predict": applying("predict_proba", *MIXTURES, **MODEST),
    "Mixture": Job(
        lambda X, count: mr.Mixture(mr.densities.Poisson(), count).fit(X),
        prepare=lambda X, y: with_count(np.round(np.minimum(np.square(np.asarray(X)), 99)), y),
        **MODEST,
    ),
    "MixtureDiscriminant": Job(
        lambda X, y: mr.MixtureDiscriminant().fit(X, y).predict(X), most_cells=3_000_000
    ),
    "linkage, single": linking("single", quitefastmst.mst_euclid),
    **{
        f"linkage, {method}": linking(method, functools.partial(link, method=method))
        for method, link in {
            "ward": fastcluster.linkage_vector,
            "centroid": fastcluster.linkage_vector,
            "complete": fastcluster.linkage,
            "average": fastcluster.linkage,
        }.items()
    },
    "Agglomerative": on_pairs(
        lambda X, y: mr.Agglomerative().fit(X),
        lambda X, y: cluster.AgglomerativeClustering().fit(X),
    ),
    "silhouette": on_pairs(mr.silhouette, metrics.silhouette_score),
    "count_clusters": Job(lambda X, y: mr.count_clusters(X), by_silhouette, most_rows=1000),
    "cluster": Job(lambda X, y: mr.cluster(X), by_silhouette, most_cells=300_000),
}
