"""The indexes against their formulas, and the recommendation on rows whose clusters are known."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.cluster import hierarchy
from scipy.stats import multivariate_normal
from sklearn.datasets import make_circles
from sklearn.metrics import silhouette_score

import minrisk as mr
from minrisk.clustering.indexes import duda_hart, knee, separation
from minrisk.geometry.kmeans import Points

from datasets import TIMESTAMP


def clumps(means, n=300, seed=0):
    means = np.array(means, float)
    labels = np.arange(n) % len(means)
    return means[labels] + np.random.default_rng(seed).normal(size=(n, means.shape[1])), labels


def test_each_index_equals_its_formula():
    X, labels = clumps([[0, 0], [12, 0], [0, 20]])
    count = mr.count_clusters(X, 5)
    one, three = count.table.row(0, named=True), count.table.row(2, named=True)
    assert count.table["clusters"].to_list() == [1, 2, 3, 4, 5]
    assert set(count.votes.values()) - {count.votes["jump"], count.votes["knee"]} <= {3}
    error = sum(X[labels == k].var(axis=0).sum() * 100 for k in range(3))
    assert_allclose(three["error"], error, rtol=1e-4)
    assert_allclose(three["silhouette"], silhouette_score(X, labels), rtol=1e-4)
    heights = hierarchy.linkage(X, "ward")[:, 2]
    assert_allclose(three["jump"], heights[-2] - heights[-3], rtol=1e-3)
    likelihood = multivariate_normal(X.mean(axis=0), np.cov(X.T, bias=True)).logpdf(X).sum()
    assert_allclose(one["bic"], 5 * np.log(300) - 2 * likelihood, rtol=1e-4)


def test_the_gap_on_a_line():
    """K equal parts of a uniform line leave 1 / K^2 of its error."""
    table = mr.count_clusters(clumps([[0], [10]], 2000)[0], 4).table
    expected = np.log(table["error"][0] / table["clusters"] ** 2 / table["error"])
    assert_allclose(table["gap"], expected, atol=0.03)


def test_the_split_test_separation_and_knee():
    points = Points(np.array([[-4.0], [-2.0], [2.0], [4.0]]))
    z = (36 / 40 - 2 / np.pi) / np.sqrt(2 * (1 - 8 / np.pi**2) / 4)
    assert_allclose(duda_hart(points, points.lloyd(np.zeros((1, 1)))), z)
    assert_allclose(separation(points, points.lloyd(np.array([[-1.0], [1.0]]))), 6)
    assert knee(np.array([100.0, 60, 10, 8, 7, 6])) == 3


@pytest.mark.parametrize(("n", "d"), [(60, 1), (400, 2), (400, 5), (40, 200)])
@pytest.mark.parametrize("kind", ["normal", "correlated", "uniform", "rounded"])
def test_one_cloud_has_no_clusters(kind, n, d):
    random = np.random.default_rng(0)
    X = random.random((n, d)) if kind == "uniform" else random.normal(size=(n, d))
    X = X @ random.normal(size=(d, d)) if kind == "correlated" else X
    assert mr.count_clusters(np.round(2 * X) if kind == "rounded" else X, 12).n_clusters == 1


@pytest.mark.parametrize(
    "means",
    [
        [[0], [7], [14]],
        [[0, 0], [8, 0]],
        [[8 * i, 8 * j] for i in range(3) for j in range(3)],
        [[0, 0], [8, 0], [60, 40], [60, 48]],
        7 * np.eye(5, 30),
    ],
    ids=["line", "one column", "grid", "pairs", "wide"],
)
def test_clusters_that_stand_apart_are_counted(means):
    X = clumps(means, 450)[0]
    assert mr.count_clusters(X / X.std(axis=0) + TIMESTAMP, 11).n_clusters == len(means)


def test_a_skewed_cloud_is_not_called_uniform():
    count = mr.count_clusters(np.random.default_rng(0).exponential(size=(1500, 6)) ** 1.5, 8)
    assert (count.n_clusters, count.reason[:20]) == (1, "no number stands out")


def test_single_linkage_counts_rings():
    X = make_circles(300, noise=0.03, factor=0.4, random_state=0)[0]
    assert mr.count_clusters(pl.DataFrame(X), 5, method="single").n_clusters == 2


def test_copies_of_a_few_rows():
    assert mr.count_clusters(np.tile([[0, 0], [10, 0], [5, 9]], (20, 1))).n_clusters == 3
    assert mr.count_clusters(np.ones((30, 2))).n_clusters == 1


def test_thread_count(monkeypatch):
    tables = []
    for threads in "1", "3":
        monkeypatch.setenv("MINRISK_THREADS", threads)
        tables.append(mr.count_clusters(clumps([[0, 0], [4, 4]])[0], 4).table)
    assert tables[0].equals(tables[1])
