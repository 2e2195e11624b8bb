"""How a study screens, subsamples, averages and chooses."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import minrisk as mr
from minrisk.classifiers.linear.bases import Potentials
from minrisk.classifiers.linear.ridge import OnEveryRow
from minrisk.core.inputs import Sample
from minrisk.evaluation.selection import choose
from minrisk.workflow.plan import make_plan

from datasets import PENGUINS, shared


def board(n, seed=0, noise=0):
    """A chessboard of nine squares, which no formula separates."""
    X = np.random.default_rng(seed).uniform(0, 3, (n, 2 + noise))
    return X, X[:, :2].astype(int).sum(axis=1) % 2


def normal_classes(n, gap, share=0.5, seed=0, d=3):
    random = np.random.default_rng(seed)
    y = (random.random(n) < share).astype(int)
    return random.normal(size=(n, d)) + gap * np.outer(y, np.eye(d)[0]), y


@pytest.fixture(scope="module")
def large():
    return mr.study(*board(2500, noise=2), most_kept=2200)


@pytest.mark.parametrize(("n", "tolerance"), [(60, 1e-8), (1600, 2e-3)])
def test_left_out_potentials_equal_a_refit(n, tolerance):
    X, y = board(n)
    units = np.append(np.arange(10), 10 + np.arange(n - 10) % 7)
    judged, targets = np.flatnonzero(units < 13), np.eye(2)[y] - np.bincount(y) / n
    points = Sample(X, y, np.arange(2), groups=units)
    fit = OnEveryRow(Potentials(None, X, 1.5, "laplacian"), points, judged).solve(0.05)
    K = np.exp(-cdist(X, X) / 1.5)
    for unit in 0, 11:
        rest = units != unit
        weights = np.linalg.solve(K[rest][:, rest] + 0.05 * np.eye(rest.sum()), targets[rest])
        expected = K[~rest][:, rest] @ weights + np.bincount(y) / n
        assert_allclose(fit.scores[units[judged] == unit], expected, atol=tolerance)


def test_a_learned_metric_sees_past_noise():
    errors = {}
    for metric in "range", "relevant":
        rule = mr.GeneralizedLinear(metric=metric, bump="laplacian", width="medium", alpha=0.01)
        errors[metric] = 1 - rule.fit(*board(1000, noise=3)).score(*board(2000, 1, 3))
    assert errors["relevant"] < 0.7 * errors["range"]


@pytest.mark.parametrize("cv", [10, 2, "loo", "odd-even", "ordered"])
def test_no_group_that_screens_or_trains_is_judged_with_it(cv):
    groups = np.random.default_rng(0).permutation(np.arange(9000) // 3)
    sample = Sample(groups[:, None] * 1.0, groups % 2, np.arange(2), groups=groups)
    plan = make_plan(sample, cv, 0, 5000, screens=True)
    kept, splits, _ = plan.within(5000)
    assert len(kept.X) == 5000
    for train, test in splits:
        assert not np.isin(kept.groups[test], kept.groups[train]).any()
        assert not np.isin(kept.groups[test], plan.pilot.sample.groups).any()


def test_a_large_table_is_screened_and_says_so(large):
    true_error = np.mean(large.rule.predict(board(5000, 1, 2)[0]) != board(5000, 1, 2)[1])
    assert large.interval[0] < true_error < large.interval[1] < 0.12
    assert (large.candidates["verdict"] == "dropped").sum() > 40
    assert any("Screened" in note for note in large.notes)
    assert any("subsample of 2,200 rows" in note for note in large.notes)
    assert large.candidates.filter(name=large.simple.name)["verdict"].item() == "worse"


def test_an_average_is_saved_and_is_the_same_for_the_same_seed(tmp_path):
    X, y = board(300)
    results = [mr.study(X, y) for _ in range(2)]
    assert results[0].rule.method == "average"
    for name, result in zip("ab", results, strict=True):
        mr.save(result.rule, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert_array_equal(mr.load(tmp_path / "a").predict_proba(X), results[0].rule.predict_proba(X))


def test_an_average_is_the_mean_of_the_posteriors():
    X, y = normal_classes(100, 1)
    members = [mr.LinearDiscriminant(), DecisionTreeClassifier(max_depth=2, random_state=0)]
    expected = np.mean([each.fit(X, y).predict_proba(X) for each in members], axis=0)
    assert_allclose(mr.Average(members).fit(X, y).predict_proba(X), expected, atol=1e-12)


def test_a_subsample_does_not_change_the_share_of_a_rare_class():
    X, y = normal_classes(20_000, 3, share=0.02, d=1)
    result = mr.study(X, y, method="parzen", settings={"metric": "scaled"}, most_kept=1000)
    cut = 1.5 + np.log(49) / 3
    assert result.rule.predict_proba(X)[:, 1].mean() == pytest.approx(0.02, abs=0.006)
    assert result.error == pytest.approx(0.98 * norm.sf(cut) + 0.02 * norm.cdf(cut - 3), abs=0.006)


def test_a_formula_wins_where_it_is_right():
    assert mr.study(*normal_classes(400, 4)).rule.method in ("linear", "distance")


def test_choosing_among_guesses_is_no_better_than_a_guess():
    random, errors = np.random.default_rng(0), []
    for _ in range(15):
        sample = Sample(np.zeros((60, 1)), np.arange(60) % 2, np.arange(2))
        guesses = np.log(random.dirichlet([20, 20], (20, 60)))
        scores = [mr.HeldOut.of(sample, np.arange(60), g, np.full(2, 0.5)) for g in guesses]
        choice = choose(scores, mr.Policy(), np.arange(20) < 3, 0, team_size=3, tolerance=0.5)
        errors.append((min(each.error for each in scores), choice.error.estimate))
    lucky, honest = np.mean(errors, axis=0)
    assert lucky < 0.4
    assert honest == pytest.approx(0.5, abs=0.025)


def test_scikit_learn_classifiers_can_be_entered():
    X, y = board(300)
    result = mr.study(
        X, y, method="linear", classifiers={"svm": SVC(C=100), "no": DummyClassifier()}
    )
    assert result.rule.name == "svm"
    assert result.candidates["error"][0] == pytest.approx(mr.held_out(SVC(C=100), X, y).error)
    assert_array_equal(result.rule.predict(X), SVC(C=100).fit(X, y).predict(X))
    with pytest.raises(mr.InputError, match="not a scikit-learn classifier"):
        mr.study(X, y, classifiers=[SVC])


def test_a_rule_of_few_columns_needs_only_those():
    table = mr.read(PENGUINS)
    result = mr.study(table, max_features=2)
    assert result.features[0] == "bill_length_mm"
    assert len(result.features) == 2
    assert sum(result.stability.values()) == pytest.approx(2)
    assert_array_equal(result.rule.predict(table[result.features]), result.rule.predict(table))


def test_selecting_from_noise_does_not_flatter_the_error():
    tables = [np.random.default_rng(seed).normal(size=(40, 1000)) for seed in range(12)]
    options = {"method": "linear", "max_features": 1, "cv": 5}
    assert 0.45 < np.mean([mr.study(X, np.arange(40) % 2, **options).error for X in tables]) < 0.55


@pytest.mark.parametrize(
    ("method", "settings", "error"),
    [
        ("knn", {"n_neighbors": 1, "metric": "euclidean"}, 0.1),
        ("quadratic", {}, 0.1),
        ("least-squares", {}, 0.0933),
    ],
)
def test_the_course_exercise(method, settings, error):
    table = pl.DataFrame(np.loadtxt(shared("course-1.txt")), ["class", *"1234"])
    options = {"features": ["1", "2", "4"], "method": method, "settings": settings}
    assert mr.study(table, cv="odd-even", **options).error == pytest.approx(error, abs=5e-5)
