"""Formulas that were planted are found and named, and noise gives none."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import minrisk as mr

from datasets import TIMESTAMP


def table(n=600, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, n))
    c, d = random.lognormal(size=(2, n))
    return pl.DataFrame({"a": a, "b": b, "c": c, "d": d})


def value(formula, frame):
    return eval(
        formula.replace("^", "**"), {name: frame[name].to_numpy() for name in frame.columns}
    )


def test_scikit_learn_contract():
    estimator = mr.RedesignedFeatures()
    estimator_checks.check_estimator(estimator, on_skip=None)
    estimator_checks.check_transformer_get_feature_names_out_pandas("RedesignedFeatures", estimator)


@pytest.mark.parametrize("formula", ["a^2 + b^2", "a * b", "c / d", "c * d"])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_planted_formula_is_found(formula, classes):
    X = table()
    planted = value(formula, X)
    found = mr.RedesignedFeatures().fit(X, planted.argsort().argsort() * classes // len(X))
    assert found.table()["feature"][0] == formula
    assert_allclose(found.transform(X)[:, :5], np.column_stack([X, planted]))


@pytest.mark.parametrize("rule", ["a^2 + b^2 < 1", "a * b > 0", "(a - 1)^2 + (b + 1)^2 < 0.6"])
def test_offsets_and_units_go_into_a_name_that_is_the_formula(rule):
    X = table(2000)
    y = value(rule, X)
    X = X.with_columns(a=pl.col("a") * 50 + TIMESTAMP, b=pl.col("b") / 1000 - 3)
    found = mr.RedesignedFeatures(1, drop_parts=True).fit(X, y)
    *passed, formula = found.get_feature_names_out()
    assert passed == ["c", "d"]
    assert_allclose(found.transform(X)[:, 2], value(formula, X))
    assert mr.held_out(mr.KNearestNeighbors(), found.transform(X)[:, 2:], y).error < 0.04


@pytest.mark.parametrize("form", [np.exp, np.round, np.sign])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.9, 0.1], [0.1] * 10])
def test_noise_seldom_gives_a_formula(form, shares):
    random, finds = np.random.default_rng(0), 0
    for _ in range(10):
        X, y = form(random.normal(size=(150, 5))), random.choice(len(shares), 150, p=shares)
        finds += len(mr.RedesignedFeatures().fit(X, y).table()) > 0
    assert finds <= 2


def test_the_search_runs_inside_the_folds():
    X = table(300)
    y = value("a^2 + b^2 < 1.4", X)
    linear = make_pipeline(mr.RedesignedFeatures(), mr.LinearDiscriminant())
    assert mr.held_out(mr.LinearDiscriminant(), X, y, cv=3).error > 0.4
    assert mr.held_out(linear, X, y, cv=3).error < 0.2


def test_gaps_zero_divisors_and_saving(tmp_path):
    X = table()
    y = value("c / d > 1", X)
    X = X.rename({"d": "d (mm)"})
    X[3, "c"] = None
    mr.save(mr.RedesignedFeatures(1).fit(X, y), tmp_path / "map")
    found = mr.load(tmp_path / "map")
    assert found.get_feature_names_out()[-1] == "c / `d (mm)`"
    X[5, "d (mm)"] = 0
    assert_array_equal(np.flatnonzero(np.isnan(found.transform(X)[:, -1])), [3, 5])


def test_too_many_columns_are_refused():
    with pytest.raises(mr.InputError, match="200 at most"):
        mr.RedesignedFeatures().fit(np.eye(4, 201), [0, 0, 1, 1])
