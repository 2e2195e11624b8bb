"""Linkages, cuts and the estimator, against SciPy and the definitions."""

import itertools
import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator

import minrisk as mr
from minrisk.clustering.dendrogram import cut, largest_jump
from minrisk.clustering.linkage import METHODS
from minrisk.core.errors import InputError

from datasets import TIMESTAMP, blobs

every_method = pytest.mark.parametrize("method", METHODS)


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def distance(A, B, method):
    between = np.linalg.norm(A.mean(axis=0) - B.mean(axis=0))
    if method == "ward":
        return between * np.sqrt(2 * len(A) * len(B) / (len(A) + len(B)))
    summary = {"single": np.min, "complete": np.max, "average": np.mean}.get(method)
    return summary(cdist(A, B)) if summary else between


WITHOUT_TIES = {
    "two rows": normal(2, 3),
    "ragged": normal(37, 1),
    "plane": normal(1200, 2),
    "ten columns": normal(900, 10),
    "wide": normal(330, 200),
    "wide and long": normal(500, 40),
    "clumps": normal(700, 3) + 1e4 * normal(7, 3).repeat(100, axis=0),
    "growing gaps": 1.01 ** np.arange(700.0)[:, None] * (1 + 1e-5 * normal(700, 1)),
    "shrinking gaps": -(1.01 ** np.arange(700.0))[:, None] * (1 + 1e-5 * normal(700, 1)),
    "a hub": np.vstack([np.zeros(45), normalize(normal(500, 45)) * (1 + 1e-3 * normal(500, 1))]),
    "an outlier": np.vstack([normal(300, 4), [1e100, 0, 0, 0]]),
}


@every_method
@pytest.mark.parametrize("name", WITHOUT_TIES)
def test_the_matrix_is_scipys(method, name):
    X = WITHOUT_TIES[name]
    assert_allclose(mr.linkage(X, method), hierarchy.linkage(X, method), rtol=1e-8)


@every_method
def test_given_distances(method):
    distances = pdist(normal(150, 3), "cityblock")
    square, expected = squareform(distances), hierarchy.linkage(distances, method)
    assert_allclose(mr.linkage(distances, method), expected)
    assert_allclose(mr.linkage(square, method, metric="precomputed"), expected)
    assert_array_equal(square, squareform(distances))


@every_method
@pytest.mark.parametrize(("d", "copies"), [(1, 0), (2, 0), (3, 2), (30, 0), (30, 2)])
def test_with_ties_and_copies_each_merge_is_of_a_closest_pair(method, d, copies):
    X = np.random.default_rng(d).integers(-1, 3, size=(20, d)).astype(float)
    X[:copies] = X[-1]
    clusters = {i: X[i : i + 1] for i in range(len(X))}
    for new, (a, b, height, size) in enumerate(mr.linkage(X, method), len(X)):
        least = min(
            distance(*pair, method) for pair in itertools.combinations(clusters.values(), 2)
        )
        A, B = clusters.pop(a), clusters.pop(b)
        clusters[new] = np.vstack([A, B])
        assert_allclose([distance(A, B, method), least], height, atol=1e-12)
        assert size == len(A) + len(B)


@every_method
def test_a_large_grid_merges_at_the_distances_that_it_reports(method):
    X = np.indices((9, 8, 7)).reshape(3, -1).T
    clusters, Z = list(X[:, None]), mr.linkage(X, method)
    for a, b in Z[:, :2].astype(int):
        clusters.append(np.vstack([clusters[a], clusters[b]]))
    expected = [distance(clusters[a], clusters[b], method) for a, b in Z[:, :2].astype(int)]
    assert_allclose(Z[:, 2], expected)
    assert hierarchy.is_valid_linkage(Z)


@every_method
def test_ties_fall_the_same_way_for_any_row_order_shift_and_thread_count(method, monkeypatch):
    random = np.random.default_rng(0)
    X, order = random.integers(-2, 2, size=(3000, 8)), random.permutation(3000)
    Z = mr.linkage(X, method)
    monkeypatch.setenv("MINRISK_THREADS", "1")
    shuffled = mr.linkage(X[order], method)
    assert_array_equal(shuffled[:, 2], Z[:, 2])
    assert adjusted_rand_score(cut(shuffled, 9), cut(Z, 9)[order]) == 1
    assert_array_equal(mr.linkage(X + TIMESTAMP, method), Z)


@every_method
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_timestamps_and_extreme_units(method, unit):
    X = np.round(normal(400, 3) * 2**20) / 2**20
    expected = hierarchy.linkage(X, method)
    assert_allclose(mr.linkage(X + TIMESTAMP * np.array([1, -1, 0]), method), expected, rtol=1e-10)
    assert_allclose(mr.linkage(X * unit, method), expected * [1, 1, unit, 1], rtol=1e-10)


@every_method
def test_one_row_and_equal_rows(method):
    assert mr.linkage([[3.0]], method).shape == (0, 4)
    assert mr.linkage([[0.0]], method, metric="precomputed").shape == (0, 4)
    assert mr.linkage(np.ones((3, 2)), method).tolist() == [[0, 1, 0, 2], [2, 3, 0, 3]]


@pytest.mark.parametrize("method", ["single", "centroid", "ward"])
def test_memory_grows_with_the_rows_not_their_pairs(method):
    X = normal(20_000, 2)
    mr.linkage(X[:300], method)
    tracemalloc.start()
    mr.linkage(X, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * X.nbytes


def test_a_job_too_large_for_memory_is_refused_with_its_size_and_the_alternatives():
    with pytest.raises(InputError, match=r"1,000,000 rows needs 4,00\d\.\d GB.*centroid and Ward"):
        mr.linkage(np.arange(1e6)[:, None], "average")


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, "row 2, column 2: NaN is an empty cell"),
        ([[0, np.inf], [2, 3]], {}, "row 1, column 2: infinity"),
        ([1, 2, 3, 4], {}, "reshape"),
        ([1e300, 1e300, 1e308], {}, "too large"),
        ([[1e308], [-1e308]], {}, "too large"),
        ([1, -2, 3], {}, "below 0"),
        ([[0, 1], [2, 3]], {"method": "median"}, "must be one of"),
        ([[0, 1, 2], [1, 0, 2]], {"metric": "precomputed"}, "square"),
        ([[0, 1], [2, 0]], {"metric": "precomputed"}, "symmetric"),
        ([[1, 0.5], [0.5, 1]], {"metric": "precomputed"}, "similarities"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(InputError, match=message):
        mr.linkage(X, **options)


def test_a_column_of_values_is_not_taken_for_distances():
    with pytest.raises(ValueError, match=r"2-dimensional|2D"):
        mr.linkage(pl.Series([1.0, 5.0, 9.0]))


def test_a_cut_by_count_survives_a_merge_below_the_one_before():
    X = [[0, 0], [10, 0], [5, 9]]
    assert mr.Agglomerative(2, "centroid").fit_predict(X).tolist() == [0, 0, 1]
    Z = mr.linkage(X, "centroid")
    assert Z[:, 2].tolist() == [10, 9]
    assert cut(Z, distance_threshold=9.5).tolist() == [0, 1, 2]
    assert cut(Z, distance_threshold=10.5).tolist() == [0, 0, 0]


@every_method
def test_a_cut_has_as_many_clusters_as_asked_even_among_ties(method):
    Z = mr.linkage(np.arange(12)[:, None] // 2, method)
    for count in range(1, 13):
        found, firsts = np.unique(cut(Z, count), return_index=True)
        assert found.tolist() == list(range(count))
        assert (np.diff(firsts) > 0).all()


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
def test_the_estimator_agrees_with_scikit_learn(method):
    X = blobs(200)[0]
    height = mr.linkage(X, method)[-6:-4, 2].mean()
    for options in {"n_clusters": 4}, {"n_clusters": None, "distance_threshold": height}:
        ours = mr.Agglomerative(linkage=method, **options).fit(pl.DataFrame(X))
        theirs = AgglomerativeClustering(linkage=method, compute_distances=True, **options).fit(X)
        assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
        assert (ours.n_clusters_, ours.n_leaves_) == (theirs.n_clusters_, theirs.n_leaves_)
        assert_allclose(ours.distances_, theirs.distances_)
        assert_array_equal(ours.children_, np.sort(theirs.children_))


def test_a_merge_at_the_threshold_is_not_made():
    assert mr.Agglomerative(distance_threshold=1).fit([[0], [1]]).n_clusters_ == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 4}, "more than the rows"),
        ({"n_clusters": 0}, "whole number"),
        ({"n_clusters": 2, "distance_threshold": 1}, "one of n_clusters"),
        ({"distance_threshold": np.nan}, "positive"),
    ],
)
def test_bad_cuts(options, message):
    with pytest.raises(InputError, match=message):
        mr.Agglomerative(**options).fit(np.eye(3))


def test_only_a_tree_can_be_cut():
    for matrix in np.ones((3, 4)), [[0, 4, 1, 2], [1, 2, 1, 2]], [1, 2]:
        with pytest.raises(InputError, match="not a linkage matrix"):
            cut(matrix, 1)


def test_the_largest_jump():
    Z = mr.linkage([[0], [1], [10], [12], [20], [50]], "single")  # at 1, 2, 8, 9 and 30
    assert largest_jump(Z) == (2, 9, 30)
    assert largest_jump(mr.linkage([[0], [1], [10], [12], [20]], "single"), 2) == (2, 8, 9)
    assert largest_jump(mr.linkage([[0], [1], [2]], "single")) == (1, 1, np.inf)
    assert largest_jump(mr.linkage([[0]])).n_clusters == 1


@pytest.mark.parametrize("estimator", [mr.Agglomerative(), mr.Agglomerative(3, "average")], ids=str)
def test_scikit_learn_contract_and_saving(estimator, tmp_path):
    check_estimator(estimator, on_skip=None)
    mr.save(estimator.fit(blobs()[0]), tmp_path / "tree.minrisk")
    loaded = mr.load(tmp_path / "tree.minrisk")
    assert_array_equal(loaded.labels_, estimator.labels_)
    assert_array_equal(loaded.children_, estimator.children_)
