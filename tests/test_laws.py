"""What holds for every estimator: scikit-learn's contract, and the laws of invariance."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import estimator_checks

import minrisk as mr
from minrisk import densities as D

from datasets import TIMESTAMP, blobs

AFFINE = [
    mr.BayesClassifier(),
    mr.LinearDiscriminant(),
    mr.QuadraticDiscriminant(pooling=0.3),
    mr.KNearestNeighbors(metric="mahalanobis"),
    mr.BayesClassifier(D.BayesianGaussian()),
    mr.ParzenClassifier(metric="mahalanobis"),
]
UNITLESS = [
    *AFFINE,
    mr.QuadraticDiscriminant(shrinkage=0.2),
    mr.NaiveBayes(),
    mr.LeastSquares(alpha=1.0),
    mr.FisherDiscriminant(),
    mr.GeneralizedLinear("polynomial"),
    mr.ParzenClassifier(),
    mr.BayesClassifier(D.Independent()),
    mr.BayesClassifier(D.NeighborDensity(5)),
    mr.KNearestNeighbors(metric="scaled", graded=True),
]
CLASSIFIERS = [
    *UNITLESS,
    mr.MinimumDistance(),
    mr.KNearestNeighbors(),
    mr.KNearestNeighbors("auto", edit=True),
]
DECIDERS = [mr.MinimumRisk(mr.LinearDiscriminant()), mr.MinimumRisk(mr.KNearestNeighbors(1))]
BY_ROW_ORDER = [mr.Perceptron(20), mr.Relaxation(20), mr.WidrowHoff(20)]
ALL = [
    *CLASSIFIERS,
    *DECIDERS,
    *BY_ROW_ORDER,
    mr.LeastSquares(),
    mr.HoKashyap(),
    mr.GeneralizedLinear(),
    mr.GeneralizedLinear(metric="learned", bump="laplacian", width="medium", alpha=0.1),
    mr.Average([mr.LinearDiscriminant(), mr.KNearestNeighbors()]),
]


def over(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=str)


with_and_without_gaps = pytest.mark.parametrize("gaps", [0, 0.08])


DENSITIES = [
    D.Gaussian(),
    D.BayesianGaussian(),
    D.Parzen(),
    D.NeighborDensity(),
    D.Exponential(),
    D.Poisson(),
    D.Multinomial(),
    D.Categorical(),
    D.Independent(),
]


@over([*ALL, *DENSITIES, mr.KNearestNeighbors(condense=True), mr.MinimumRisk(LogisticRegression())])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_contract(estimator):
    fractions = {"check_sample_weight_equivalence_on_dense_data": "it ignores the tag for counts"}
    expected = fractions if isinstance(estimator, D.Poisson | D.Multinomial) else None
    results = estimator_checks.check_estimator(
        estimator, expected_failed_checks=expected, on_skip=None
    )
    assert sum(result["status"] == "passed" for result in results) > 35
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def posteriors(estimator, X, y):
    return clone(estimator).fit(X[:90], y[:90]).predict_proba(X[90:])


def data(gaps=0):
    X, y = blobs(n=120, gaps=gaps)
    return np.round(X * 2**20) / 2**20, y


@over(ALL)
@with_and_without_gaps
def test_shift(estimator, gaps):
    X, y = data(gaps)
    assert_allclose(posteriors(estimator, X + TIMESTAMP, y), posteriors(estimator, X, y), atol=2e-5)


@over(UNITLESS)
@with_and_without_gaps
def test_rescaling_a_column(estimator, gaps):
    X, y = data(gaps)
    rescaled = X * [1e-9, 1, -1e12, 3]
    assert_allclose(posteriors(estimator, rescaled, y), posteriors(estimator, X, y), atol=1e-7)


@over(CLASSIFIERS)
@with_and_without_gaps
def test_row_order(estimator, gaps):
    X, y = data(gaps)
    order = np.append(np.random.default_rng(0).permutation(90), np.arange(90, 120))
    assert_allclose(
        posteriors(estimator, X[order], y[order]), posteriors(estimator, X, y), atol=1e-9
    )


@over(CLASSIFIERS)
def test_renaming_classes(estimator):
    X, y = data()
    renamed = posteriors(estimator, X, np.array(["z", "m", "a"])[y])
    assert_allclose(renamed[:, ::-1], posteriors(estimator, X, y), atol=1e-13)


@over(AFFINE)
@pytest.mark.parametrize("lone_row", [False, True])
def test_a_redundant_column(estimator, lone_row):
    X, y = data()
    y[0] = 3 if lone_row else y[0]
    wider = np.column_stack([X @ [0.3, -2, 0, 1] + 4, X, X[:, 1]])
    assert_allclose(posteriors(estimator, wider, y), posteriors(estimator, X, y), atol=1e-8)


@over(ALL)
@with_and_without_gaps
def test_a_constant_column(estimator, gaps):
    X, y = data(gaps)
    wider = np.column_stack([np.full(120, 0.1), X])
    assert_allclose(posteriors(estimator, wider, y), posteriors(estimator, X, y), atol=1e-5)


@over(CLASSIFIERS)
def test_thread_count(estimator, monkeypatch):
    X, y = blobs(n=70_000, d=16)
    if re.search("Neighbor|Parzen", str(estimator)):
        X, y = X[:3000], y[:3000]
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("MINRISK_THREADS", threads)
        results.append(clone(estimator).fit(X, y).predict_proba(X))
    assert_array_equal(*results)


@over(ALL)
@with_and_without_gaps
def test_batch_size(estimator, gaps):
    X, y = data(gaps)
    fitted = clone(estimator).fit(X, y)
    singly = np.vstack([fitted.predict_proba(row[None]) for row in X[:25]])
    assert_allclose(singly, fitted.predict_proba(X)[:25], atol=1e-13)


@over(ALL)
@with_and_without_gaps
def test_save_and_load(estimator, gaps, tmp_path):
    X, y = data(gaps)
    frame, labels = pd.DataFrame(X, columns=list("abcd")), pd.Series(["x", "y", "z"])[y]
    fitted = clone(estimator).fit(frame, labels)
    mr.save(fitted, tmp_path / "rule")
    loaded = mr.load(tmp_path / "rule")
    assert repr(loaded) == repr(fitted)
    assert_array_equal(loaded.predict_proba(frame), fitted.predict_proba(frame))
    assert_array_equal(loaded.predict(frame), fitted.predict(frame))


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@over(ALL)
@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.float32, read_only, np.ndarray.tolist, pd.DataFrame, pl.DataFrame],
    ids=lambda form: form.__qualname__,
)
def test_any_container(estimator, form):
    X, y = data(0.05)
    assert_allclose(posteriors(estimator, form(X), y), posteriors(estimator, X, y), atol=1e-12)
