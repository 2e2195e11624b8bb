import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import minrisk as mr

import textbook
from datasets import TIMESTAMP, blobs

metrics = st.sampled_from(["euclidean", "scaled", "mahalanobis"])


@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 12), metrics, st.booleans())
def test_shared_votes(seed, d, k, metric, is_whole):
    X, y = blobs(n=100, d=d, seed=seed)
    X = np.round(X) if is_whole else X
    rule = mr.KNearestNeighbors(k, metric).fit(X[:80], y[:80])
    distances = textbook.distances(X[80:], X[:80], y[:80], metric)
    assert_allclose(
        rule.predict_proba(X[80:]), textbook.shared_votes(distances, y[:80], k), atol=1e-11
    )
    assert_allclose(rule.kneighbors(X[80:])[0], np.sort(distances)[:, :k], atol=1e-12)
    assert_array_equal(rule.predict(X), rule.predict_proba(X).argmax(axis=1))


def test_first_ties_are_scikit_learns_where_distances_differ():
    X, y = blobs(n=400)
    ours, theirs = (
        rule.fit(X[:300], y[:300])
        for rule in (mr.KNearestNeighbors(4, ties="first"), KNeighborsClassifier(4))
    )
    assert_array_equal(ours.predict(X[300:]), theirs.predict(X[300:]))
    assert_array_equal(ours.predict_proba(X[300:]), theirs.predict_proba(X[300:]))
    assert_array_equal(
        ours.kneighbors()[1], NearestNeighbors(n_neighbors=4).fit(X[:300]).kneighbors()[1]
    )


def test_a_timestamp_offset():
    X = TIMESTAMP + np.arange(4.0)[:, None] * np.ones(16)
    assert mr.KNearestNeighbors(1).fit(X, [0, 1, 2, 3]).predict(X).tolist() == [0, 1, 2, 3]


def test_a_tie_in_distance_shares_the_vote():
    for X, y in ([[-1], [1]], ["a", "b"]), ([[1], [-1]], ["b", "a"]):
        assert mr.KNearestNeighbors(1).fit(X, y).predict_proba([[0]]).tolist() == [[0.5, 0.5]]
        assert mr.KNearestNeighbors(1, ties="first").fit(X, y).predict([[0]]) == y[0]


def test_rounding_splits_no_tie():
    rule = mr.KNearestNeighbors(1).fit([[0.1], [0.3]], [0, 1])
    assert rule.predict_proba([[0.2]]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize("graded", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "scaled", "mahalanobis"])
@pytest.mark.parametrize("d", [2, 9])
def test_binary_columns_in_any_row_order(d, metric, graded):
    random = np.random.default_rng(0)
    X, y = random.integers(2, size=(2500, d)), random.integers(3, size=2500)
    order, rule = random.permutation(2500), mr.KNearestNeighbors(5, metric, graded=graded)
    expected = rule.fit(X, y).predict_proba(X[:200])
    assert_allclose(rule.fit(X[order], y[order]).predict_proba(X[:200]), expected, atol=1e-10)


@pytest.mark.parametrize("near", ["a", "z"])
def test_a_tied_vote_goes_to_the_nearer_class(near):
    assert mr.KNearestNeighbors(2).fit([[1], [9]], [near, "b"]).predict([[1]]) == near


def test_priors_weigh_the_votes():
    X, y = [[0], [1], [2], [10]], [0, 0, 1, 0]
    rule = mr.KNearestNeighbors(3, priors="equal").fit(X, y)
    assert_allclose(rule.predict_proba([[1]]), [[0.4, 0.6]])  # 2 of 3 against 1 of 1
    ruled_out = mr.KNearestNeighbors(1, priors={0: 0, 1: 1}).fit(X, y)
    assert ruled_out.predict_proba([[10]]).tolist() == [[0, 1]]


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_gaps_get_their_conditional_mean(gaps):
    X, y = blobs(n=80, d=3, gaps=gaps)
    queries = blobs(n=20, d=3, seed=1, gaps=0.3)[0]
    (mean,), (covariance,) = textbook.em_gaussians(X, 0 * y)
    A, B = (
        np.array([textbook.conditional(r, mean, covariance)[0] for r in M]) for M in (X, queries)
    )
    found = mr.KNearestNeighbors().fit(X, y).kneighbors(queries)[0]
    assert_allclose(found, np.sort(textbook.distances(B, A))[:, :5], atol=1e-5)


@pytest.mark.parametrize("k", [1, 2, 5])
def test_grading_keeps_the_predictions_and_ranks_the_errors(k):
    X, y = blobs(n=1500, d=2)
    plain, graded = (mr.KNearestNeighbors(k, graded=g).fit(X[:700], y[:700]) for g in (False, True))
    predicted, confidence = graded.predict(X[700:]), graded.predict_proba(X[700:]).max(axis=1)
    assert_array_equal(predicted, plain.predict(X[700:]))
    is_wrong, is_sure = predicted != y[700:], confidence > np.median(confidence)
    assert is_wrong[is_sure].mean() < 0.7 * is_wrong[~is_sure].mean()


def test_changing_the_input_afterwards_changes_nothing():
    X, y = blobs()
    rule, queries = mr.KNearestNeighbors(1).fit(X, y), X.copy()
    expected, X[:], y[:] = y.copy(), 0, 0
    assert_array_equal(rule.predict(queries), expected)


@pytest.mark.parametrize(
    "options", [{"n_neighbors": 0}, {"n_neighbors": 91}, {"metric": "city"}, {"ties": ""}]
)
def test_bad_options(options):
    with pytest.raises(mr.InputError, match=f"{next(iter(options))} must be"):
        mr.KNearestNeighbors(**options).fit(*blobs())
