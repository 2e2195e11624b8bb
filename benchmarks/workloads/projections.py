"""PCA and Fisher's variates, on the named workload and on other shapes."""

import functools
import importlib.util

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import minrisk as mr

from harness import Race, gaussian_classes, same_numbers, workload


def _pca(rows, columns, count=None, calls=1):
    X, _ = gaussian_classes(rows, columns, 10)
    peers = {"scikit-learn": lambda: PCA(count).fit(X)}
    if importlib.util.find_spec("sklearnex"):
        from sklearnex.decomposition import PCA as IntelPCA

        peers["scikit-learn-intelex"] = lambda: IntelPCA(count).fit(X)
    # For a few components of many, the peers' default is a randomised approximation.
    agree = same_numbers if count is None else functools.partial(np.allclose, rtol=0.1)
    ours = mr.PCA(count)
    return Race(lambda: ours.fit(X), peers, agree, lambda pca: pca.explained_variance_[:10], calls)


workload("pca", 2)(lambda: _pca(1_000_000, 32))
workload("pca-small", 1)(lambda: _pca(100, 4, calls=100))
workload("pca-500", 1)(lambda: _pca(10_000, 500))
workload("pca-wide", 1)(lambda: _pca(100, 20_000))
workload("pca-10-of-1500", 1)(lambda: _pca(3000, 1500, 10))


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
