"""Sammon's mapping against the stress written out over all pairs."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import estimator_checks

import minrisk as mr

from datasets import TIMESTAMP, blobs


def stress(X, places):
    D, d = pdist(X), pdist(places)
    return ((d - D)[D > 0] ** 2 / D[D > 0]).sum() / D.sum()


def test_scikit_learn_contract():
    estimator_checks.check_estimator(mr.SammonMapping(), on_skip=None)
    estimator_checks.check_transformer_get_feature_names_out("SammonMapping", mr.SammonMapping())


@pytest.mark.parametrize(("n", "d", "k"), [(5, 3, 1), (37, 4, 2), (230, 19, 3), (1100, 5, 2)])
def test_the_stress_is_sammons(n, d, k):
    X, _ = blobs(n, d)
    X = np.vstack([X, X[:4]])
    sammon = mr.SammonMapping(k).fit(X)
    assert sammon.stress_ == pytest.approx(stress(X, sammon.embedding_))
    assert sammon.stress_ < stress(X, mr.PCA(k).fit_transform(X))
    assert_array_equal(sammon.embedding_[-4:], sammon.embedding_[:4])


def test_it_ends_at_a_minimum():
    X = load_iris().data[::5]
    sammon = mr.SammonMapping().fit(X)
    further = minimize(lambda y: stress(X, y.reshape(-1, 2)), sammon.embedding_.ravel(), tol=1e-8)
    assert sammon.stress_ == pytest.approx(further.fun, rel=2e-3)


def test_a_plane_is_drawn_exactly():
    flat = blobs(1200, 2)[0]
    sammon = mr.SammonMapping().fit(flat @ np.linalg.qr(blobs(5, 2)[0]).Q.T)
    assert_allclose(pdist(sammon.embedding_), pdist(flat), atol=1e-4)


def test_one_far_row_does_not_make_the_others_seem_flat():
    X = np.vstack([blobs(50, 4)[0], np.full(4, 1e9)])
    sammon = mr.SammonMapping().fit(X)
    assert sammon.stress_ > 0
    assert stress(X[:50], sammon.embedding_[:50]) < stress(X[:50], mr.PCA(2).fit_transform(X)[:50])


def test_rows_that_project_on_one_place_part():
    box = np.array(list(itertools.product([0, 3], [0, 2], [0, 1.5])))
    assert pdist(mr.SammonMapping().fit_transform(box)).min() > 0.5


def test_near_copies_do_not_hold_it_up():
    X, _ = blobs()
    near = np.vstack([X, X + 1e-13 * blobs(seed=1)[0]])
    assert mr.SammonMapping().fit(near).stress_ < 1.05 * mr.SammonMapping().fit(X).stress_


def test_one_distinct_row():
    sammon = mr.SammonMapping().fit(np.ones((4, 3)))
    assert (sammon.stress_, np.ptp(sammon.embedding_)) == (0, 0)
    assert np.isfinite(sammon.transform([[1, 2, 3]])).all()


def test_shift_scale_row_order_and_threads(monkeypatch):
    X = np.round(blobs(1100)[0] * 2**20) / 2**20
    monkeypatch.setenv("MINRISK_THREADS", "1")
    expected = mr.SammonMapping().fit_transform(X)
    monkeypatch.setenv("MINRISK_THREADS", "3")
    assert_array_equal(mr.SammonMapping().fit_transform(X[::-1])[::-1], expected)
    assert_allclose(mr.SammonMapping().fit_transform(X * 2**-40) * 2**40, expected, atol=1e-6)
    assert_allclose(mr.SammonMapping().fit_transform(X + TIMESTAMP), expected, atol=0.02)


def test_a_new_row_goes_to_its_least_stress():
    X, _ = blobs(110)
    sammon = mr.SammonMapping().fit(X[:100])
    for row, place in zip(X[100:], sammon.transform(X[100:]), strict=True):
        D = cdist([row], X[:100])
        best = minimize(lambda y, D=D: ((cdist([y], sammon.embedding_) - D) ** 2 / D).sum(), place)
        assert_allclose(place, best.x, atol=0.01)


def test_rows_past_the_limit_are_placed():
    X, _ = blobs(600)
    partial = mr.SammonMapping(max_rows=200).fit_transform(X)
    assert stress(X, partial) < 1.1 * mr.SammonMapping().fit(X).stress_


def test_no_matrix_of_distances_is_held():
    X, _ = blobs(3000)
    mr.SammonMapping().fit(X[:1100])
    tracemalloc.start()
    mr.SammonMapping().fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2


def test_save_and_load_with_gaps(tmp_path):
    frame = pd.DataFrame(blobs(gaps=0.05)[0], columns=list("abcd"))
    fitted = mr.SammonMapping(metric="scaled").fit(frame[:70])
    mr.save(fitted, tmp_path / "map")
    places = mr.load(tmp_path / "map").transform(frame)
    assert_array_equal(places, fitted.transform(frame))
    assert_array_equal(places[:70], fitted.embedding_)


def test_too_few_steps_are_reported():
    with pytest.warns(ConvergenceWarning):
        mr.SammonMapping(max_iter=2).fit(blobs()[0])
