import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import minrisk as mr

import textbook
from datasets import blobs, real


def wilson(X, y, k):
    distances = textbook.distances(X, X) + np.diag(np.full(len(X), np.inf))
    return np.flatnonzero(textbook.shared_votes(distances, y, k).argmax(axis=1) == y)


@pytest.mark.parametrize("k", [1, 3, 7])
def test_editing_is_wilsons(k):
    X, y = blobs(n=300, classes=2)
    kept = wilson(X, y, k)
    assert_array_equal(mr.edit(X, y, k), kept)
    while len(again := wilson(X[kept], y[kept], k)) < len(kept):
        kept = kept[again]
    assert_array_equal(mr.edit(X, y, k, repeat=True), kept)


def test_editing_keeps_a_class_that_it_would_wipe_out():
    X, y = blobs(classes=2)
    y[5] = 2
    assert 5 in mr.edit(X, y, repeat=True)


def test_a_replicate_does_not_vouch_for_its_twin():
    X, y = blobs(n=60, classes=2)
    twice = mr.edit(np.vstack([X, X + 1e-9]), np.tile(y, 2), 1, groups=np.tile(np.arange(60), 2))
    assert_array_equal(twice[twice < 60], mr.edit(X, y, 1))


@given(st.integers(0, 99), st.integers(1, 20), st.sampled_from(["shared", "first"]), st.booleans())
def test_condensing_keeps_every_row_rightly_classified(seed, d, ties, is_whole):
    X, y = blobs(n=150, d=d, seed=seed)
    X, distinct = np.unique(np.round(X) if is_whole else X, axis=0, return_index=True)
    kept, y = mr.condense(X, y[distinct]), y[distinct]
    assert_array_equal(mr.KNearestNeighbors(1, ties=ties).fit(X[kept], y[kept]).predict(X), y)


def test_condensing_ends_on_copies_in_two_classes():
    assert mr.condense([[0], [0], [5]], [0, 1, 1]).tolist()[:2] == [0, 1]


def test_condensing_pendigits():
    (X, y), test = real("pendigits-train"), real("pendigits-test")
    whole, small = mr.KNearestNeighbors(1).fit(X, y), mr.KNearestNeighbors(condense=True).fit(X, y)
    assert_array_equal(small.support_, mr.condense(X, y))
    assert len(small.support_) < 0.06 * len(X)
    assert whole.score(*test) - small.score(*test) < 0.025


@pytest.mark.parametrize("metric", ["euclidean", "scaled", "mahalanobis"])
def test_the_rule_edits_first_and_then_uses_one_neighbour(metric):
    X, y = blobs(n=400)
    rule = mr.KNearestNeighbors(3, metric, edit=True, condense=True).fit(X, y)
    edited = mr.edit(X, y, metric=metric)
    assert rule.n_neighbors_ == 1
    assert set(rule.support_) < set(edited)
    assert_array_equal(rule.predict(X[edited]), y[edited])
    assert_array_equal(rule.kneighbors(X[rule.support_])[1][:, 0], rule.support_)


def test_the_automatic_k_has_the_least_left_out_error():
    X, y = blobs(n=120)
    errors = [mr.held_out(mr.KNearestNeighbors(k), X, y, "loo").error for k in range(1, 51)]
    assert mr.KNearestNeighbors("auto").fit(X, y).n_neighbors_ == 1 + np.argmin(errors) > 1


def test_copies_do_not_draw_the_automatic_k_to_one():
    X, y = blobs(n=120)
    assert mr.KNearestNeighbors("auto").fit(X.repeat(2, axis=0), y.repeat(2)).n_neighbors_ > 2
