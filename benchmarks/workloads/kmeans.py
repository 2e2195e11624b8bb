"""K-means."""

import numpy as np
from sklearn.cluster import KMeans

import minrisk as mr

from harness import Race, gaussian_classes, workload


@workload("kmeans", 2.5)
def lloyd_steps():
    X, _ = gaussian_classes(500_000, 32, 10)
    options = {"init": X[:64], "n_init": 1, "max_iter": 30, "tol": 0, "algorithm": "lloyd"}
    ours, peer = mr.KMeans(64, **options), KMeans(64, **options)
    return Race(lambda: ours.fit(X).labels_, {"scikit-learn": lambda: peer.fit(X).labels_})


@workload("kmeans-search", 2)
def search():
    """One default call against ten restarts, on 50 plane Gaussians; its error must be no larger."""
    random = np.random.default_rng(0)
    nodes = 5.0 * np.stack(np.divmod(random.permutation(64)[:50], 8), axis=1)
    X = np.repeat(nodes + random.uniform(-0.5, 0.5, nodes.shape), 150, axis=0)
    X += random.normal(size=X.shape)
    ours, peer = mr.KMeans(50, random_state=0), KMeans(50, n_init=10, random_state=0)
    peers = {"scikit-learn, 10 starts": lambda: peer.fit(X).inertia_}
    return Race(lambda: ours.fit(X).inertia_, peers, agree=lambda a, b: a <= b * (1 + 1e-4))
