"""K-means against the plain formulas, scikit-learn's Lloyd steps, and known optima."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans as Peer
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_checks

import minrisk as mr
from minrisk.geometry.assignment import Block
from minrisk.geometry.kmeans import Points, Tally
from minrisk.kernels.centres import EVERY_ROW

from datasets import TIMESTAMP, blobs

ALGORITHMS = pytest.mark.parametrize("algorithm", ["swap", "lloyd", "transfer"])


def squared_error(X, labels, weights):
    parts = ((X[labels == k], weights[labels == k]) for k in np.unique(labels))
    return sum(w @ np.square(x - np.average(x, axis=0, weights=w)).sum(axis=1) for x, w in parts)


@ALGORITHMS
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_contract(algorithm):
    model = mr.KMeans(3, algorithm=algorithm)
    random = {"check_sample_weight_equivalence_on_dense_data": "its starts are random"}
    results = estimator_checks.check_estimator(model, expected_failed_checks=random, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45
    estimator_checks.check_dataframe_column_names_consistency("KMeans", model)


@pytest.mark.parametrize("seed", range(40))
def test_a_step_finds_the_nearest_centre_at_any_offset_and_scale(seed):
    random = np.random.default_rng(seed)
    n, d = random.integers(1, 300), random.choice([1, 2, 15, 17, 40, 130])
    count = random.integers(1, 40)
    X = random.normal(size=(n, d)) * random.choice([1e-30, 1, 1e30])
    X += random.choice([0, TIMESTAMP]) * random.integers(0, 3, (n, 1)) * np.abs(X).max()
    X[0, 0] *= random.choice([1, 1e9, 1e60])
    centres = X[random.integers(n, size=count)] + random.normal(size=(count, d)) * np.abs(X).min()
    weights, distances = random.random(n), cdist(X, centres, "sqeuclidean")
    found = Points(X, weights).partition(centres)
    assert_allclose(distances[np.arange(n), found.labels], distances.min(axis=1), rtol=1e-13)
    assert_allclose(found.error, weights @ distances.min(axis=1))
    assert_allclose(found.weight, np.bincount(found.labels, weights, count))
    screened, labels = Block(X, weights), np.zeros(n, np.int64)
    screened._credit = 0
    assert_array_equal(screened.assign(centres, EVERY_ROW, labels)[0], found.sums)
    assert_array_equal(labels, found.labels)


def test_a_tie_goes_to_the_first_centre():
    X = np.array(list(itertools.product([0.0, 1.0], repeat=6)))
    centres = X[[5, 40, 63, 5, 18]]
    assert_array_equal(Points(X).partition(centres).labels, cdist(X, centres).argmin(axis=1))


@pytest.mark.parametrize(("d", "count"), [(1, 1), (3, 2), (50, 2), (20, 300)])
@pytest.mark.parametrize("cell", [np.nan, -np.inf, 1e200])
def test_a_bad_cell_in_new_rows_is_refused(d, count, cell):
    X = np.random.default_rng(0).normal(size=(2000, d))
    model = mr.KMeans(count, init=X[:count], algorithm="lloyd", max_iter=1).fit(X)
    X[1234, 0] = cell
    for method in model.predict, model.transform, model.score:
        with pytest.raises(mr.InputError, match="row 1235, column 1"):
            method(X)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_many_rows_of_a_narrow_type_are_not_copied(dtype, monkeypatch):
    X = np.round(8 * blobs(20_000, 30)[0] + 128).astype(dtype)
    expected = mr.KMeans(3).fit(X.astype(float))
    monkeypatch.setattr("minrisk.geometry.kmeans._SPARE_BYTES", 0)
    assert Points(X).X is X
    assert_allclose(mr.KMeans(3).fit(X).cluster_centers_, expected.cluster_centers_)


def test_the_tallies_of_blocks_add():
    X = blobs(500)[0] + TIMESTAMP
    centres = np.vstack([X[:4], np.zeros(4)])
    first, second = (Points(rows).partition(centres) for rows in (X[:123], X[123:]))
    total = Tally(centres, first.sums) + second
    labels = cdist(X, centres).argmin(axis=1)
    means = [(X[labels == k] - TIMESTAMP).mean(axis=0) for k in range(4)]
    assert_allclose(total.means[:4] - TIMESTAMP, means, atol=3e-7)
    assert_array_equal(total.means[4], 0)


@pytest.mark.parametrize("steps", [1, 3, 300])
def test_lloyd_steps_equal_scikit_learns(steps):
    X, weights = blobs(900, 5)[0], np.random.default_rng(0).random(900)
    options = {"init": X[:7], "n_init": 1, "max_iter": steps, "tol": 0, "algorithm": "lloyd"}
    ours, peer = (kind(7, **options).fit(X, sample_weight=weights) for kind in (mr.KMeans, Peer))
    assert_array_equal(ours.labels_, peer.labels_)
    assert_allclose(ours.cluster_centers_, peer.cluster_centers_)
    assert_allclose(ours.inertia_, peer.inertia_)
    assert_allclose(ours.transform(X), peer.transform(X), atol=1e-7)
    assert_allclose(ours.score(X[:50]), peer.score(X[:50]))


def test_whole_weights_are_copies_of_rows():
    X, copies = blobs(200)[0], np.random.default_rng(0).integers(0, 4, 200)
    weighted = mr.KMeans(4, init=X[:4], algorithm="lloyd").fit(X, sample_weight=copies)
    repeated = mr.KMeans(4, init=X[:4], algorithm="lloyd").fit(np.repeat(X, copies, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


def test_a_transfer_leaves_a_minimum_of_lloyd_steps():
    X, init = [[0], [4], [7]], [[2], [7]]
    assert mr.KMeans(2, init=init, algorithm="lloyd").fit(X).inertia_ == 8
    assert mr.KMeans(2, init=init, algorithm="transfer").fit(X).inertia_ == 4.5


@pytest.mark.parametrize(("seed", "count"), [(0, 3), (1, 5), (2, 18)])
def test_after_transfers_no_single_move_pays(seed, count):
    X, weights = blobs(40, 3, seed=seed)[0], np.random.default_rng(seed).uniform(0.2, 3, 40)
    model = mr.KMeans(count, algorithm="transfer", random_state=seed).fit(X, sample_weight=weights)
    assert_allclose(model.inertia_, squared_error(X, model.labels_, weights))
    for row, k in itertools.product(range(40), range(count)):
        moved = np.where(np.arange(40) == row, k, model.labels_)
        assert squared_error(X, moved, weights) > model.inertia_ * (1 - 1e-9)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_every_seed_finds_the_nodes_of_a_grid(init):
    nodes = 10 * np.array(list(itertools.product(range(5), repeat=2)))
    X = (nodes[:, None] + list(itertools.product([-1, 1], repeat=2))).reshape(-1, 2)
    errors = [mr.KMeans(25, init=init, random_state=seed).fit(X).inertia_ for seed in range(50)]
    assert_allclose(errors, 200)


def test_one_call_finds_fifty_overlapping_gaussians():
    random, means = np.random.default_rng(0), np.empty((0, 2))
    while len(means) < 50:
        place = random.uniform(0, 38, (1, 2))
        means = np.vstack([means, place]) if (cdist(means, place) > 4).all() else means
    X = np.repeat(means, 150, axis=0) + random.normal(size=(7500, 2))
    fits = (mr.KMeans(50, random_state=seed).fit(X).cluster_centers_ for seed in range(20))
    assert sum(cdist(means, centres).min(axis=1).max() < 1 for centres in fits) >= 19


def test_the_sample_of_many_rows_keeps_tiny_distant_groups():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    X[:50_000, 0] += 8
    X[-3:] += 2000
    X[0] = 1e9
    for seed in range(5):
        sizes = np.bincount(mr.KMeans(4, random_state=seed).fit(X).labels_)
        assert_allclose(np.sort(sizes), [1, 3, 50_000, 50_000], rtol=1e-3)


@ALGORITHMS
def test_no_cluster_is_empty_and_labels_are_predictions(algorithm):
    X = np.repeat(blobs(12)[0], [200, *[1] * 11], axis=0)
    for init, steps in itertools.product([np.full((9, 4), 100.0), "random"], [1, 300]):
        model = mr.KMeans(9, init=init, max_iter=steps, algorithm=algorithm, random_state=0).fit(X)
        assert len(set(model.labels_)) == 9
        assert_array_equal(model.labels_, model.predict(X))


@ALGORITHMS
def test_too_few_different_rows_give_fewer_clusters(algorithm):
    X = np.tile([[0.1], [0.7], [0.3]], (7, 1))
    with pytest.warns(ConvergenceWarning, match="Found 3 clusters, not 5"):
        model = mr.KMeans(5, algorithm=algorithm, random_state=0).fit(X)
    assert_allclose(model.cluster_centers_[model.labels_], X)


@ALGORITHMS
def test_an_offset_a_unit_and_a_wild_row_change_nothing(algorithm):
    X = np.round(blobs(300)[0] * 2**10) / 2**10
    plain = mr.KMeans(4, algorithm=algorithm, random_state=0).fit(X)
    for changed in X + TIMESTAMP, X * 2.0**-40:
        labels = mr.KMeans(4, algorithm=algorithm, random_state=0).fit_predict(changed)
        assert_array_equal(labels, plain.labels_)
    wild = np.vstack([X[:4], np.full(4, 1e9)])
    with_it = mr.KMeans(5, init=wild, algorithm="lloyd").fit(np.vstack([X, wild[4:]]))
    assert_allclose(with_it.inertia_, mr.KMeans(4, init=X[:4], algorithm="lloyd").fit(X).inertia_)


def test_thread_count(monkeypatch):
    X, results = blobs(150_000, 3)[0], []
    for threads in "1", "3":
        monkeypatch.setenv("MINRISK_THREADS", threads)
        results.append(mr.KMeans(6, random_state=0).fit(X).cluster_centers_)
    assert_array_equal(*results)


def test_frames_saving_and_a_legacy_generator(tmp_path):
    X = blobs()[0]
    labels = mr.KMeans(3, random_state=0).fit_predict(X)
    for form in pl.DataFrame, pd.DataFrame, np.asfortranarray, np.float32:
        mr.save(mr.KMeans(3, random_state=0).fit(form(X)), tmp_path / "model")
        assert_array_equal(mr.load(tmp_path / "model").predict(form(X)), labels)
    fits = (mr.KMeans(9, random_state=np.random.RandomState(1)).fit_predict(X) for _ in range(2))
    assert_array_equal(*fits)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, [[0], [1], [np.nan]], "row 3, column 1: NaN"),
        ({}, [[0], [1e200], [1]], "row 2, column 1: 1e\\+200 is too large"),
        ({"n_clusters": 4}, [[0], [1], [2]], "4 clusters need as many rows"),
        ({"init": [[0, 1], [2, 3]]}, [[0], [1], [2]], r"shape \(2, 1\)"),
        ({"init": "best"}, [[0], [1], [2]], "init must be one of"),
        ({"tol": -1}, [[0], [1], [2]], "tol must be"),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises(mr.InputError, match=message):
        mr.KMeans(2).set_params(**options).fit(X)


@pytest.mark.parametrize("wild", [0, 1e9, 1e40])
def test_summing_only_the_changed_rows_gives_the_same_steps(wild):
    X, weights = blobs(6000, 4)[0], np.random.default_rng(0).random(6000)
    X[-1, 0] += wild
    centres = X[:6] * [[1], [1], [1], [1], [1], [0.01]]
    found = Points(X, weights).lloyd(centres)
    for _ in range(found.steps):
        centres = Points(X, weights).lloyd(centres, max_iter=1).centres
    assert found.steps > 20
    assert_allclose(found.centres, centres, rtol=1e-9, atol=1e-9)
    assert_allclose(found.error, weights @ cdist(X, centres, "sqeuclidean").min(axis=1))
