"""K-means, mixtures, hierarchies and validity. Each seeks as many clusters as there are classes."""

import functools

import fastcluster
import numpy as np
import quitefastmst
from sklearn import cluster, metrics, mixture
from sklearn.preprocessing import scale

import minrisk as mr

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


def plain_em(kind, **options):
    return functools.partial(kind, n_init=1, max_iter=10, tol=0, **options)


def linking(method, peer):
    calls = lambda X, y: mr.linkage(X, method), lambda X, y: peer(np.asarray(X))
    return Job(*calls, most_rows=10_000, most_cells=300_000, takes_gaps=False)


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
    "KMeans.predict": applying("predict", mr.KMeans, cluster.KMeans),
    "KMeans.transform": applying("transform", mr.KMeans, cluster.KMeans),
    "GaussianMixture": fitting(*MIXTURES, **MODEST),
    "GaussianMixture, diag": fitting(*map(diagonal, MIXTURES), **MODEST),
    "GaussianMixture, 10 steps": fitting(
        plain_em(mr.GaussianMixture, algorithm="em"), plain_em(mixture.GaussianMixture), **MODEST
    ),
    "GaussianMixture.predict": applying("predict_proba", *MIXTURES),
    "Mixture": Job(
        lambda X, count: mr.Mixture(mr.densities.Poisson(), count).fit(X),
        prepare=lambda X, y: with_count(np.round(np.minimum(np.square(np.asarray(X)), 99)), y),
    ),
    "MixtureDiscriminant": Job(lambda X, y: mr.MixtureDiscriminant().fit(X, y).predict(X)),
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
    "Agglomerative": Job(
        lambda X, count: mr.Agglomerative(count).fit(X),
        lambda X, count: cluster.AgglomerativeClustering(count).fit(X),
        prepare=with_count,
        most_rows=5000,
        takes_gaps=False,
    ),
    "silhouette": Job(mr.silhouette, metrics.silhouette_score, most_rows=10_000, takes_gaps=False),
    "count_clusters": Job(lambda X, y: mr.count_clusters(X), takes_gaps=False),
    "cluster": Job(lambda X, y: mr.cluster(X), by_silhouette),
}
