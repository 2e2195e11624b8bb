"""Splits, other estimates of the error, comparisons and curves."""

import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import minrisk as mr
from minrisk.core.folds import make_splits


def two_classes(n=200, d=3, gap=1.5, seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(n) % 2)
    return random.normal(size=(n, d)) + gap * np.outer(y, np.eye(d)[0]), y


ESTIMATORS = [mr.LinearDiscriminant(), mr.KNearestNeighbors(3), LinearDiscriminantAnalysis()]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_odd_rows_train_and_even_rows_test(estimator):
    X, y = two_classes()
    scores = mr.held_out(estimator, X, y, cv="odd-even")
    given = mr.on_test_set(estimator.fit(X[::2], y[::2]), X[1::2], y[1::2])
    assert scores.rows.tolist() == list(range(1, 200, 2))
    assert scores.predicted.tolist() == estimator.predict(X[1::2]).tolist()
    exact = stats.binomtest(int(given.is_wrong.sum()), 100).proportion_ci()
    assert scores.interval == given.interval == pytest.approx(exact)


def test_ordered_folds_are_runs_of_rows():
    X, y = two_classes()
    expected = cross_val_predict(mr.LinearDiscriminant(), X, y, cv=KFold(10))
    assert (mr.held_out(mr.LinearDiscriminant(), X, y, "ordered").predicted == expected).all()


def test_ordered_folds_of_a_sorted_table_keep_every_class():
    y = np.repeat([0, 1, 2], [100, 10, 20])
    splits = make_splits("ordered", None, y, y, None, 0)
    assert splits[0][1].tolist() == [*range(10), 100, 110, 111]


@pytest.mark.parametrize("cv", [0.3, 5, "odd-even", "ordered"])
def test_no_split_divides_a_group(cv):
    y, groups = np.repeat(np.arange(40) % 2, 2), np.repeat(np.arange(40), 2)
    for train, test in make_splits(cv, None, y, y, groups, 0):
        assert len(test)
        assert sorted([*train, *test]) == list(range(80))
        assert not set(groups[train]) & set(groups[test])


def test_a_random_share_is_stratified():
    y = np.repeat([0, 1], [80, 20])
    tests = [make_splits(0.25, None, y, y, None, seed)[0][1] for seed in range(3)]
    assert [np.bincount(y[test]).tolist() for test in tests] == [[20, 5]] * 3
    assert set(tests[0]) != set(tests[1])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_repeats_do_not_narrow_the_interval_as_new_rows_would(estimator):
    X, y = two_classes()
    groups = np.arange(200) // 2
    once, often = (mr.held_out(estimator, X, y, 5, groups, repeats=r) for r in (1, 10))
    assert np.bincount(often.rows).tolist() == [10] * 200
    assert np.ptp(often.interval) > 0.8 * np.ptp(once.interval)
    with pytest.raises(mr.InputError, match="repeated"):
        mr.held_out(estimator, X, y, "loo", repeats=2)


def test_bounds_and_rates_of_a_test_set():
    rule = mr.LinearDiscriminant().fit([[0], [1], [10], [11]], list("aabb"))
    clean = mr.on_test_set(rule, np.zeros((30, 1)), ["a"] * 30)
    assert clean.upper_bound == pytest.approx(1 - 0.05 ** (1 / 30))
    table = mr.on_test_set(rule, [[0], [0], [9], [9], [9]], list("aaabc")).by_class()
    assert table[:, :3].rows() == [("a", 3, 1), ("b", 1, 0), ("c", 1, 1)]
    assert table.row(0)[4:] == pytest.approx(stats.binomtest(1, 3).proportion_ci())
    with pytest.raises(mr.InputError, match="None of the labels"):
        mr.on_test_set(rule, [[0]], [7])


def test_the_bootstrap_is_not_fooled_by_a_rule_that_memorises():
    """Efron and Tibshirani's case: the plain .632 rule gives 0.316, and the truth is 0.5."""
    rule, noise = mr.KNearestNeighbors(1), [two_classes(60, gap=0, seed=s) for s in range(8)]
    assert all(mr.resubstitution_error(rule, *data).error == 0 for data in noise)
    errors = [mr.bootstrap_error(rule, *data, n_resamples=20).error for data in noise]
    assert np.mean(errors) == pytest.approx(0.5, abs=0.07)


def test_the_bootstrap_finds_a_known_error():
    error = mr.bootstrap_error(LinearDiscriminantAnalysis(), *two_classes(2000), n_resamples=10)
    assert float(error) == pytest.approx(stats.norm.cdf(-0.75), abs=0.02)
    assert not error.is_optimistic


def test_the_plug_in_error_is_the_normal_tail_at_half_the_distance():
    X, y = two_classes()
    a, b = X[y == 0], X[y == 1]
    gap, pooled = a.mean(0) - b.mean(0), (np.cov(a.T, ddof=0) + np.cov(b.T, ddof=0)) / 2
    expected = stats.norm.cdf(-np.sqrt(gap @ np.linalg.solve(pooled, gap)) / 2)
    assert mr.plug_in_error(mr.LinearDiscriminant(), X, y).error == pytest.approx(expected)
    foreign = mr.plug_in_error(LinearDiscriminantAnalysis(), X, y, mr.LinearDiscriminant())
    assert foreign.error == pytest.approx(expected, abs=0.005)


def test_a_comparison_is_mcnemars_test():
    X, y = two_classes()
    a, b = (mr.held_out(e, X, y) for e in (mr.KNearestNeighbors(1), mr.LinearDiscriminant()))
    only_a, only_b = (a.is_wrong > b.is_wrong).sum(), (a.is_wrong < b.is_wrong).sum()
    result = mr.compare(a, b)
    assert result.difference == pytest.approx(a.error - b.error)
    assert result.p_value == pytest.approx(stats.binomtest(only_a, only_a + only_b).pvalue)
    assert result.interval[0] < result.difference < result.interval[1]
    assert mr.compare(a, a).is_tie
    with pytest.raises(mr.InputError, match="same rows"):
        mr.compare(a, b[:10])


def test_copies_in_a_group_add_no_evidence_to_a_comparison():
    X, y = two_classes(80)
    rules = [e.fit(*two_classes(seed=1)) for e in (mr.KNearestNeighbors(1), mr.NaiveBayes())]
    rows = np.repeat(np.arange(80), np.arange(80) % 2 + 20)
    single = mr.compare(*(mr.on_test_set(rule, X, y) for rule in rules))
    copied = mr.compare(*(mr.on_test_set(rule, X[rows], y[rows], rows) for rule in rules))
    assert copied.p_value > single.p_value / 3


def test_a_learning_curve_ends_at_the_held_out_error():
    X, y = two_classes(d=20)
    curve = mr.learning_curve(mr.LinearDiscriminant(), X, y, [24, 160])
    assert curve["rows"].to_list() == [24, 160]
    assert curve["error"][1] == mr.held_out(mr.LinearDiscriminant(), X, y, 5).error
    assert curve["error"][0] > curve["error"][1] > curve["training_error"][0]
    with pytest.raises(mr.InputError, match="160 training rows"):
        mr.learning_curve(mr.LinearDiscriminant(), X, y, [161])


def test_a_feature_curve_ranks_inside_the_folds_and_shows_peaking():
    X, y = two_classes(60, d=40, gap=2.5)
    folds, rule = StratifiedKFold(5), mr.LinearDiscriminant()
    curve = mr.feature_curve(rule, X[:, ::-1], y, [1, 5, 40], folds)
    for size, error in curve.select("features", "error").rows():
        assert error == mr.held_out(make_pipeline(SelectKBest(k=size), rule), X, y, folds).error
    assert curve["error"][0] < curve["error"][2]
    given = mr.feature_curve(rule, X, y, [2], folds, order="given")
    assert given["error"][0] == mr.held_out(rule, X[:, :2], y, folds).error
