"""The silhouette, against its definition and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

import minrisk as mr
from minrisk.clustering.silhouette import silhouette_samples
from minrisk.core.errors import InputError

from datasets import TIMESTAMP, blobs


def test_by_hand():
    X, labels = pl.DataFrame({"x": [0, 1, 10, 11, 30]}), pl.Series(["b", "b", "a", "a", "alone"])
    expected = [9.5 / 10.5, 8.5 / 9.5, 8.5 / 9.5, 9.5 / 10.5, 0]
    assert_allclose(silhouette_samples(X, labels), expected)
    assert mr.silhouette(X, labels) == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(5, 1, 2), (131, 2, 3), (300, 200, 7), (400, 5, 300), (1500, 50, 4), (900, 50, 700)],
)
def test_rows_and_given_distances_agree_with_scikit_learn(n, d, k):
    X, labels = blobs(n, d, k)
    distances = squareform(pdist(X))
    expected = metrics.silhouette_samples(distances, labels, metric="precomputed")
    assert_allclose(silhouette_samples(X, labels), expected, atol=1e-12)
    assert_allclose(
        silhouette_samples(distances, labels, metric="precomputed"), expected, atol=1e-12
    )


@pytest.mark.parametrize("d", [4, 50])
def test_offsets_units_and_threads_change_nothing(d, monkeypatch):
    X, labels = blobs(4000, d)
    X = np.round(X * 2**20) / 2**20
    expected = silhouette_samples(X, labels)
    monkeypatch.setenv("MINRISK_THREADS", "1")
    for moved in X + TIMESTAMP, X * 2.0**-700, X * 2.0**700:
        assert_array_equal(silhouette_samples(moved, labels), expected)


def test_equal_rows_and_lone_rows_score_zero():
    assert mr.silhouette(np.ones((4, 2)), [0, 0, 1, 1]) == 0
    assert mr.silhouette(np.eye(3), [0, 1, 2]) == 0


@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        (np.eye(3), [1, 1, 1], "at least 2"),
        (np.eye(3), [0, 1], "2 labels for 3 rows"),
        (np.eye(3), [0, 1, np.nan], "row 3 has no label"),
        ([[0], [np.nan]], [0, 1], "row 2, column 1"),
    ],
)
def test_bad_input(X, labels, message):
    with pytest.raises(InputError, match=message):
        mr.silhouette(X, labels)
