"""Gaussian mixtures: plain EM from one start, and whole fits."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import minrisk as mr

from harness import Race, gaussian_classes, same_numbers, workload


def _plain_steps(rows, columns, count, kind="full", calls=1):
    X, _ = gaussian_classes(rows, columns, count)
    identity = np.eye(columns)
    precisions = {"full": [identity] * count, "tied": identity, "diag": np.ones((count, columns))}
    options = {
        "covariance_type": kind,
        "weights_init": np.full(count, 1 / count),
        "means_init": X[:count],
        "precisions_init": np.array(precisions[kind]),
        "max_iter": 20,
        "tol": 0,
        "reg_covar": 0,
    }

    def peer():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return GaussianMixture(count, init_params="random_from_data", **options).fit(X)

    ours = mr.GaussianMixture(count, algorithm="em", **options)
    return Race(
        lambda: ours.fit(X), {"scikit-learn": peer}, same_numbers, lambda fit: fit.means_, calls
    )


@workload("mixture", 10)
def mixture():
    return _plain_steps(200_000, 16, 8)


@workload("mixture-tied", 2)
def mixture_tied():
    return _plain_steps(50_000, 16, 8, "tied")


@workload("mixture-diag", 2)
def mixture_diag():
    return _plain_steps(50_000, 16, 8, "diag")


@workload("mixture-plane", 2)
def mixture_plane():
    return _plain_steps(100_000, 2, 5)


@workload("mixture-wide", 1)
def mixture_wide():
    return _plain_steps(10_000, 200, 3)


@workload("mixture-100-rows", 1)
def mixture_100_rows():
    return _plain_steps(100, 2, 2, calls=20)


@workload("mixture-predict", 2)
def mixture_predict():
    X, _ = gaussian_classes(200_000, 16, 8)
    race = _plain_steps(5000, 16, 8)
    ours, peer = race.ours(), race.peers["scikit-learn"]()
    return Race(lambda: ours.predict(X), {"scikit-learn": lambda: peer.predict(X)})
