import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn import model_selection
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import minrisk as mr
from minrisk.densities import Gaussian
from minrisk.evaluation import held_out as module

import textbook
from datasets import blobs

CLOSED_FORM = [
    *(
        mr.BayesClassifier(Gaussian(kind, pooling=pooling, unbiased=unbiased))
        for kind in ("full", "diag", "spherical")
        for pooling in (0.0, 1.0)
        for unbiased in (False, True)
    ),
    mr.QuadraticDiscriminant(priors={0: 0.7, 1: 0.2, 2: 0.1}),
    mr.MinimumDistance(),
    mr.KNearestNeighbors(3),
    mr.KNearestNeighbors(4, ties="first", priors="equal"),
    mr.KNearestNeighbors(1, graded=True),
]
REFITTED = [
    mr.LinearDiscriminant(shrinkage=0.3),
    mr.QuadraticDiscriminant(pooling=0.5),
    mr.MinimumDistance(templates=np.eye(3)),
    mr.KNearestNeighbors(3, "scaled"),
    mr.KNearestNeighbors(3, "mahalanobis"),
]
each = pytest.mark.parametrize("estimator", CLOSED_FORM + REFITTED, ids=str)
LOO = model_selection.LeaveOneOut()


def check(estimator, X, y, cv, splitter, atol=1e-9):
    expected = textbook.refitted(estimator, X, y, splitter.split(X, y))
    assert_allclose(mr.held_out(estimator, X, y, cv).posteriors, expected, atol=atol)


@given(st.sampled_from(CLOSED_FORM), st.integers(0, 99), st.integers(1, 5))
def test_leave_one_out_equals_refitting(estimator, seed, d):
    check(estimator, *blobs(n=31, d=d, seed=seed), "loo", LOO)


@each
@pytest.mark.parametrize("trouble", ["none", "outlier", "constant", "ties", "few", "gaps"])
def test_shortcuts_equal_refitting_on_awkward_data(estimator, trouble):
    X, y = blobs(n=12 if trouble == "few" else 30, d=3, gaps=0.03 * (trouble == "gaps"))
    X[0, 0] = 1e9 if trouble == "outlier" else X[0, 0]
    X[:, 2] = 7 if trouble == "constant" else X[:, 2]
    X = np.round(X) if trouble == "ties" else X
    check(estimator, X, y, "loo", LOO, atol=1e-6)
    check(
        estimator, X, y, 4, model_selection.StratifiedKFold(4, shuffle=True, random_state=0), 1e-6
    )


@pytest.mark.parametrize("estimator", CLOSED_FORM, ids=str)
def test_leave_one_out_fits_once(estimator, monkeypatch):
    fits = []
    for owner, name in (Gaussian, "_estimate"), (mr.KNearestNeighbors, "_learn"):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, method=method: fits.append(1) or method(*a))
    module.held_out(estimator, *blobs(), cv="loo")
    assert len(fits) == 1


@pytest.mark.parametrize("cv", ["loo", 5])
@pytest.mark.parametrize(
    "rule", [mr.LinearDiscriminant, mr.QuadraticDiscriminant, mr.KNearestNeighbors]
)
def test_a_class_of_one_row_is_an_error_when_left_out(rule, cv):
    X, y = blobs(n=40, classes=2)
    y[7] = 2
    scores = mr.held_out(rule(priors={0: 0.4, 1: 0.4, 2: 0.2}), X, y, cv)
    assert scores.posteriors[7, 2] == 0
    assert_allclose(scores.posteriors.sum(axis=1), 1)


def test_figures_pool_the_rows_and_do_not_average_folds():
    y = [0, 0, 0, 1, 1, 1]
    scores = mr.held_out(mr.LinearDiscriminant(), [[0], [1], [2], [10], [11], [12]], y, "loo")
    assert f1_score(y, scores.predicted) == roc_auc_score(y, scores.posteriors[:, 1]) == 1


def test_the_interval_is_the_exact_binomial():
    scores = mr.held_out(mr.NaiveBayes(), *blobs())
    assert scores.interval == pytest.approx(
        binomtest(int(scores.is_wrong.sum()), 90).proportion_ci()
    )


def test_groups_stop_the_replicate_leak_and_widen_the_interval():
    random, groups, errors = np.random.default_rng(0), np.repeat(np.arange(40), 3), []
    for cv in [10, "loo"] * 10:
        X = random.normal(size=(40, 5))[groups] + 0.01 * random.normal(size=(120, 5))
        y = random.integers(2, size=40)[groups]
        scores = mr.held_out(mr.KNearestNeighbors(1), X, y, cv, groups=groups)
        errors.append(scores.error)
        as_groups = binomtest(round(40 * scores.error), 40).proportion_ci()
        assert scores.interval == pytest.approx(as_groups, abs=0.03)
    assert 0.45 < np.mean(errors) < 0.55


def test_selection_inside_a_pipeline_does_not_leak():
    pipeline, y = make_pipeline(SelectKBest(k=5), mr.LinearDiscriminant()), np.arange(40) % 2
    noises = (np.random.default_rng(seed).normal(size=(40, 1000)) for seed in range(40))
    assert 0.45 < np.mean([mr.held_out(pipeline, X, y, 4).error for X in noises]) < 0.55


def test_any_classifier_splitter_and_frame():
    X, y = blobs()
    frame, names = pd.DataFrame(X), pd.Series(["a", "b", "c"])[y]
    splitter = model_selection.KFold(3, shuffle=True, random_state=1)
    expected = model_selection.cross_val_predict(LinearSVC(), frame, names, cv=splitter)
    assert_array_equal(mr.held_out(LinearSVC(), frame, names, splitter).predicted, expected)


def test_splits_that_test_some_rows_twice():
    X, y = blobs()
    splitter = model_selection.ShuffleSplit(4, test_size=30, random_state=0)
    scores = mr.held_out(mr.NaiveBayes(), X, y, splitter)
    assert len(scores) == 120
    expected = model_selection.cross_val_score(mr.NaiveBayes(), X, y, cv=splitter).mean()
    assert scores.error == pytest.approx(1 - expected)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (1, None, "2 or more folds"),
        ("all", None, "2 or more folds"),
        (5, np.zeros(90), "one group"),
        (model_selection.KFold(3), np.arange(90) % 7, "splits a group"),
    ],
)
def test_bad_splits(cv, groups, message):
    with pytest.raises(mr.InputError, match=message):
        mr.held_out(mr.NaiveBayes(), *blobs(), cv, groups)


@pytest.mark.parametrize(
    "options", [{"repeats": 2}, {"cv": 0.3, "repeats": 3}, {"cv": ShuffleSplit(3, random_state=0)}]
)
def test_any_two_estimators_list_the_same_rows_in_the_same_order(options):
    rule = mr.LinearDiscriminant()
    ours, theirs = (mr.held_out(each, *blobs(), **options) for each in (rule, make_pipeline(rule)))
    assert ours.rows.tolist() == theirs.rows.tolist()
    assert mr.compare(ours, theirs).difference == 0


@pytest.mark.parametrize("given", [mr.KMeans(3), mr.PCA(), mr.LinearDiscriminant], ids=str)
def test_what_is_no_classifier_is_refused(given):
    with pytest.raises(mr.InputError, match="Give a classifier"):
        mr.held_out(given, *blobs())
