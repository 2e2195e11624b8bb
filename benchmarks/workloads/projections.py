"""PCA and Fisher's variates, on the named workload and on other shapes."""

import importlib.util

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import minrisk as mr

from harness import Race, gaussian_classes, same_numbers, workload


def _factors(rows, columns):
    """Ten common factors under noise, which needs no matrix of columns by columns."""
    normal = np.random.default_rng(0).normal
    return normal(size=(rows, 10)) @ normal(size=(10, columns)) + normal(size=(rows, columns))


def _pca(X, count=None, calls=1):
    peers = {"scikit-learn": lambda: PCA(count).fit(X)}
    if len(X) > X.shape[1] and importlib.util.find_spec("sklearnex"):
        from sklearnex.decomposition import PCA as IntelPCA

        peers["scikit-learn-intelex"] = lambda: IntelPCA(count).fit(X)
    ours = mr.PCA(count)
    return Race(
        lambda: ours.fit(X), peers, same_numbers, lambda pca: pca.explained_variance_[:10], calls
    )


workload("pca", 2)(lambda: _pca(gaussian_classes(1_000_000, 32, 10)[0]))
workload("pca-small", 1)(lambda: _pca(_factors(100, 4), calls=100))
workload("pca-500", 1)(lambda: _pca(_factors(10_000, 500)))
workload("pca-wide", 1)(lambda: _pca(_factors(100, 20_000)))
workload("pca-10-of-1500", 1)(lambda: _pca(_factors(3000, 1500), 10))


@workload("pca-transform", 1)
def pca_transform():
    X, _ = gaussian_classes(1_000_000, 32, 10)
    ours, peer = mr.PCA(10).fit(X), PCA(10).fit(X)
    return Race(
        lambda: ours.transform(X), {"scikit-learn": lambda: peer.transform(X)}, same_numbers
    )


@workload("fisher-projection", 2)
def fisher_projection():
    X, y = gaussian_classes(1_000_000, 32, 10)
    peers = {"scikit-learn eigen": lambda: LinearDiscriminantAnalysis(solver="eigen").fit(X, y)}
    ours = mr.FisherProjection()
    return Race(lambda: ours.fit(X, y), peers, same_numbers, lambda f: f.explained_variance_ratio_)
