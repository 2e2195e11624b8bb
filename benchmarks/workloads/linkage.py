"""Hierarchies and the silhouette."""

import functools

import fastcluster
import numpy as np
import quitefastmst
from sklearn.metrics import silhouette_score

import minrisk as mr

from harness import Race, gaussian_classes, same_numbers, workload

sample = functools.cache(lambda: gaussian_classes(20_000, 10, 10))


def _linking(method, peers):
    X = sample()[0]
    jobs = {name: functools.partial(heights, X) for name, heights in peers.items()}
    return Race(lambda: mr.linkage(X, method)[:, 2], jobs, same_numbers, np.sort)


def _fastcluster(link, method):
    return {"fastcluster": lambda X: link(X, method)[:, 2]}


@workload("linkage-single", 2)
def single():
    return _linking("single", {"quitefastmst": lambda X: quitefastmst.mst_euclid(X)[0]})


@workload("linkage-ward", 3)
def ward():
    return _linking("ward", _fastcluster(fastcluster.linkage_vector, "ward"))


@workload("linkage-centroid", 2)
def centroid():
    return _linking("centroid", _fastcluster(fastcluster.linkage_vector, "centroid"))


@workload("linkage-complete", 3)
def complete():
    return _linking("complete", _fastcluster(fastcluster.linkage, "complete"))


@workload("linkage-average", 3)
def average():
    return _linking("average", _fastcluster(fastcluster.linkage, "average"))


@workload("silhouette", 8)
def silhouette():
    X, y = sample()
    peers = {"scikit-learn": lambda: silhouette_score(X, y)}
    return Race(lambda: mr.silhouette(X, y), peers, same_numbers)
