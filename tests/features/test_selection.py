"""Criteria against their formulas, shortcuts against refits, and searches against enumeration."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.linalg import det, inv
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import minrisk as mr
from minrisk.core.errors import InputError
from minrisk.core.folds import make_splits
from minrisk.core.inputs import Sample
from minrisk.features.criterion import Features
from minrisk.features.procedure import CRITERIA
from minrisk.features.searches import SEARCHES
from minrisk.features.wrappers import HeldOutLoss

from datasets import TIMESTAMP, blobs, real

GAUSSIAN = [name for name in CRITERIA if not name.startswith("histogram")]
each = pytest.mark.parametrize


def criterion(name, X, y, blocks=None, weights=None):
    sample = Sample(X, y.copy(), np.arange(y.max() + 1), weights)
    return CRITERIA[name].build(sample, Features.of(blocks, X.shape[1]))


def score(of, *subset):
    return of.reported(of.scores(np.array([subset])))[0]


def by_formula(name, X, y):
    p = np.bincount(y) / len(y)
    m = [X[y == k].mean(axis=0) for k in range(len(p))]
    S = [np.atleast_2d(np.cov(X[y == k].T, bias=True)) for k in range(len(p))]
    W, T = sum(a * s for a, s in zip(p, S, strict=True)), np.atleast_2d(np.cov(X.T, bias=True))
    weights, B, D, M = [], [], [], []
    for i, j in combinations(range(len(p)), 2):
        d, half = m[i] - m[j], (S[i] + S[j]) / 2
        weights.append(p[i] * p[j])
        B.append(d @ inv(half) @ d / 8 + np.log(det(half) / np.sqrt(det(S[i]) * det(S[j]))) / 2)
        shapes = np.trace((S[i] - S[j]) @ (inv(S[j]) - inv(S[i])))
        D.append((shapes + d @ (inv(S[i]) + inv(S[j])) @ d) / 2)
        M.append(d @ inv(W) @ d)
    B, M, roots = np.array(B), np.array(M), np.sqrt(weights)
    return {
        "bhattacharyya": -np.log(np.average(np.exp(-B), weights=roots)),
        "jeffries-matusita": np.average(np.sqrt(2 - 2 * np.exp(-B)), weights=weights),
        "divergence": np.average(D, weights=weights),
        "mahalanobis": -8 * np.log(np.average(np.exp(-M / 8), weights=roots)),
        "trace": np.trace(inv(W) @ (T - W)),
        "wilks": det(W) / det(T),
    }[name]


@each("name", GAUSSIAN)
@each("classes", [2, 4])
def test_criteria_equal_their_formulas(name, classes):
    X, y = blobs(200, 7, classes)
    y[:40] = 0
    found = criterion(name, X, y)
    for subset in [3], [5, 0], [1, 2, 4, 6], range(7):
        assert score(found, *subset) == pytest.approx(by_formula(name, X[:, subset], y), rel=1e-10)
    in_blocks = criterion(name, X, y, blocks=list("zbzcbdz"))
    assert score(in_blocks, 0, 2) == pytest.approx(by_formula(name, X[:, [0, 2, 6, 3]], y))


def awkward(seed=0, n=90):
    """Good columns, then a sum, a constant, a copy, a rare flag, gaps and one category's levels."""
    X, y = blobs(n, 5, 3, seed)
    gappy = np.where(np.arange(n) % 7 == 0, np.nan, X[:, 4])
    odd = [X[:, 0] + X[:, 1], np.full(n, 0.1), X[:, 2], np.arange(n) == 3, gappy]
    levels = np.eye(3)[np.random.default_rng(seed).integers(3, size=n)]
    return np.column_stack([X[:, :4], *odd, levels]), y, [*range(10), 9, 9]


@each("name", CRITERIA)
@each("kind", ["plain", "awkward", "blocks", "wide"])
def test_updates_equal_scores_and_never_fall(name, kind):
    X, y, blocks = awkward() if kind in ("awkward", "blocks") else (*blobs(30, 10), None)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(30, 900))]) if kind == "wide" else X
    found = criterion(name, X, y, blocks if kind == "blocks" else None)
    subset, others = np.array([9, 0, 1, 2]), np.arange(3, 9)
    larger = np.array([[*subset, j] for j in others])
    assert_allclose(found.adding(subset, others), found.scores(larger), rtol=1e-5)
    smaller = [[found.scores(np.delete(row, i)[None])[0] for i in range(5)] for row in larger]
    assert_allclose(found.dropping(larger), smaller, rtol=1e-5)
    assert (found.scores(larger)[:, None] >= np.array(smaller) - 1e-5).all()


@each("name", GAUSSIAN)
def test_a_constant_or_redundant_column_adds_nothing(name):
    X, y = blobs(90, 3)
    found = criterion(name, np.column_stack([X, X @ [1, -2, 0], np.full(90, 7.0)]), y)
    for subset in (0, 1), (0, 3), (0, 1, 3, 4):
        assert score(found, *subset) == pytest.approx(by_formula(name, X[:, :2], y), rel=1e-5)


@each("name", CRITERIA)
def test_units_weights_and_row_order_change_nothing(name):
    X, y, blocks = awkward()
    X, subsets = np.round(X * 2**12) / 2**12, np.array(list(combinations(range(10), 3)))
    X[:, 4] = X[:, 0] + X[:, 1]
    usual = criterion(name, X, y, blocks).scores(subsets)
    moved = (X + TIMESTAMP * (np.arange(12) == 3))[::-1] * 10.0 ** np.arange(-12, 12, 2)
    assert_allclose(criterion(name, moved, y[::-1], blocks).scores(subsets), usual, atol=2e-5)
    copies = np.arange(90) % 4
    weighted = criterion(name, X, y, blocks, copies * 1.0).scores(subsets)
    repeated = criterion(name, X.repeat(copies, axis=0), y.repeat(copies), blocks).scores(subsets)
    assert_allclose(weighted, repeated, atol=2e-5)


@each("name", CRITERIA)
def test_a_perfect_column_is_first_and_a_mostly_empty_one_is_not(name):
    X, y = blobs(200, 3, 2)
    assert mr.FeatureSelector(1, name).fit(np.column_stack([X, y]), y).support_[3]
    sparse = np.where(np.arange(200) < 6, y, np.nan)
    assert not mr.FeatureSelector(1, name).fit(np.column_stack([X, sparse]), y).support_[3]


@each("name", CRITERIA)
def test_a_rare_flag_or_count_does_not_outrank_a_measurement(name):
    row = np.arange(1000)
    X = np.column_stack([row == 0, (row < 20) * (row % 2) * row, row % 2 / 2])
    X[:, 2] += np.random.default_rng(0).normal(size=1000)
    assert mr.FeatureSelector(1, name).fit(X, row % 2).subsets_[1].tolist() == [2]


def test_histograms_approach_the_distances_of_their_densities():
    z = norm.ppf((np.arange(50_000) + 0.5) / 50_000)
    X, y = np.exp(np.append(z, z + 1))[:, None], np.repeat([0, 1], 50_000)
    for name, value in ("bhattacharyya", 1 / 8), ("divergence", 1), ("jeffries-matusita", 0.4848):
        assert score(criterion(f"histogram-{name}", X, y), 0) == pytest.approx(value, rel=0.01)


LOSS = {k: {a: (k != a) * (1 + 4 * k) for a in range(3)} for k in range(3)}
CLASSIFIERS = [
    mr.LinearDiscriminant(),
    mr.QuadraticDiscriminant(unbiased=True, priors=[0.6, 0.3, 0.1]),
    mr.QuadraticDiscriminant(pooling=0.4),
    mr.NaiveBayes(),
    mr.MinimumDistance(),
    mr.KNearestNeighbors(3, priors="equal"),
    mr.KNearestNeighbors(1, metric="scaled", ties="first"),
]


@each("classifier", CLASSIFIERS, ids=str)
@each("cv", [3, "odd-even"])
def test_shortcuts_equal_refits(classifier, cv):
    X, y, blocks = awkward()
    features, splits = Features.of(blocks, 12), make_splits(cv, X, y, y, None, 0)
    subsets = np.array([[0, 1, 2], [0, 1, 4], [2, 5, 6], [1, 3, 7], [0, 3, 8], [0, 5, 9]])
    refits = [
        mr.held_out(make_pipeline(classifier), X[:, features.columns(s)], y, cv) for s in subsets
    ]
    sample, policy = Sample(X, y, np.arange(3)), mr.Policy(LOSS)
    errors = -HeldOutLoss(classifier, sample, features, splits).scores(subsets)
    assert_allclose(errors, [refit.error for refit in refits])
    costs = -HeldOutLoss(mr.MinimumRisk(classifier, policy), sample, features, splits).scores(
        subsets
    )
    assert_allclose(costs, [refit.assess(policy).cost for refit in refits])


@each("classifier", [mr.QuadraticDiscriminant(), LogisticRegression(tol=1e-9)], ids=str)
def test_a_weighted_error_equals_that_of_repeated_rows(classifier):
    (X, y), copies = blobs(90, 3), np.arange(90) % 4
    fold = np.arange(90) // 30

    def scores(X, y, fold, weights=None):
        cv = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
        return mr.FeatureSelector(2, classifier, "forward", cv).fit(X, y, weights).scores_

    repeated = scores(*(a.repeat(copies, axis=0) for a in (X, y, fold)))
    assert scores(X, y, fold, copies) == pytest.approx(repeated)


@each("direction", ["forward", "backward"])
def test_sequential_searches_equal_scikit_learns(direction):
    X, y = blobs(1000, 7)
    cv, theirs = StratifiedKFold(5), LinearDiscriminantAnalysis()
    peer = SequentialFeatureSelector(theirs, n_features_to_select=3, direction=direction, cv=cv)
    ours = mr.FeatureSelector(3, mr.LinearDiscriminant(), direction, cv)
    assert_array_equal(ours.fit(X, y).get_support(), peer.fit(X, y).get_support())


@each("name", GAUSSIAN)
@each("columns", [7, 80])
def test_a_ranking_takes_the_best_single_columns_and_scores_them_together(name, columns):
    X, y = blobs(400, columns)
    found = mr.FeatureSelector(4, name, "ranking").fit(X, y)
    singles = np.array([by_formula(name, X[:, [j]], y) for j in range(columns)])
    order = np.argsort(singles if name == "wilks" else -singles)
    for size, subset in found.subsets_.items():
        assert_array_equal(subset, np.sort(order[:size]))
        assert found.scores_[size] == pytest.approx(by_formula(name, X[:, subset], y))


def test_exhaustive_search_finds_the_best_by_formula():
    X, y = blobs(100, 7)
    found = mr.FeatureSelector(4, search="exhaustive").fit(X, y)
    for size, subset in found.subsets_.items():
        every = combinations(range(7), size)
        assert tuple(subset) == max(every, key=lambda s: by_formula("bhattacharyya", X[:, s], y))


@each("name", CRITERIA)
def test_branch_and_bound_equals_exhaustive_search(name, monkeypatch):
    # From a mere ranking, so that the tree has to find the optimum and not only confirm it.
    monkeypatch.setattr("minrisk.features.searches._floating", SEARCHES["ranking"])
    monkeypatch.setattr("minrisk.features.tree._ROUND", 2000)
    for seed in range(20):
        random = np.random.default_rng(seed)
        X, y = blobs(60, random.integers(5, 13), random.integers(2, 5), seed)
        X, y, blocks = (
            awkward(seed) if seed % 4 == 0 else (X @ random.normal(size=[X.shape[1]] * 2), y, None)
        )
        size = int(random.integers(2, min(X.shape[1], 10)))
        tree, every = (
            mr.FeatureSelector(size, name, search, blocks=blocks).fit(X, y)
            for search in ("branch-and-bound", "exhaustive")
        )
        assert tree.proven_
        assert tree.scores_[size] == pytest.approx(every.scores_[size], rel=1e-5)
        assert blocks or tree.support_.tolist() == every.support_.tolist()


def test_branch_and_bound_proves_twelve_of_the_satellite_columns():
    X, y = real("satellite-train")
    X, y = X[np.isin(y, [1, 7])], y[np.isin(y, [1, 7])] // 7
    found = mr.FeatureSelector(12, search="branch-and-bound").fit(X, y)
    assert found.proven_
    assert found.n_nodes_ < 1_251_677_700 / 1000  # of all the subsets
    assert found.scores_[12] == pytest.approx(by_formula("bhattacharyya", found.transform(X), y))
    assert found.scores_[12] >= mr.FeatureSelector(12).fit(X, y).scores_[12] - 1e-9
    assert not mr.FeatureSelector(12, search="branch-and-bound", budget=0.05).fit(X, y).proven_


@each(
    ("options", "message"),
    [
        ({"search": "exhaustive"}, "every subset of 30 among 100 .* budget"),
        ({"search": "backward", "budget": 1e-3}, "backward .* budget"),
        ({"search": "forward", "criterion": LogisticRegression(), "budget": 1}, "budget"),
        ({"search": "branch-and-bound", "criterion": mr.NaiveBayes()}, "never falls"),
        ({"search": "best"}, "search must be"),
        ({"criterion": "entropy"}, "criterion must be"),
        ({"criterion": mr.NaiveBayes}, "criterion must be"),
        ({"n_features": 101}, "101 from 100"),
        ({"n_features": 0.5}, "whole number"),
        ({"blocks": [0, 1]}, "each of the 100"),
        ({"budget": 0}, "positive"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        mr.FeatureSelector(30).set_params(**options).fit(*blobs(300, 100))


@each("kind", ["slanted", "crossed", "binary"])
def test_two_features_that_are_useless_alone_are_found(kind):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 60)), np.arange(300) % 2
    X[:, 5] += 0.5 * y
    X[:, 17] = X[:, 17] > 0 if kind == "binary" else X[:, 17]
    X[:, 41] = {
        "slanted": X[:, 17] + 0.1 * y + 0.01 * X[:, 41],
        "crossed": X[:, 17] * (2 * y - 1) + 0.1 * X[:, 41],
        "binary": X[:, 17] != y,
    }[kind]
    assert mr.FeatureSelector(2).fit(X, y).get_support(indices=True).tolist() == [17, 41]
    assert not mr.FeatureSelector(2, search="forward").fit(X, y).support_[[17, 41]].all()
    assert mr.FeatureSelector(max_features=4).fit(X, y).support_[[17, 41]].all()


def test_auto_keeps_what_helps_and_says_how_often_it_was_chosen():
    X, y = np.random.default_rng(0).normal(size=(600, 12)), np.arange(600) % 2
    X[:, [2, 5, 9]] += 1.5 * y[:, None]
    found = mr.FeatureSelector().fit(X, y)
    assert found.get_support(indices=True).tolist() == [2, 5, 9]
    assert found.frequency_.tolist() == found.support_.tolist()
    assert found.losses_[3] == pytest.approx(norm.cdf(-1.5 * 3**0.5 / 2), abs=0.03)
    chain = make_pipeline(mr.FeatureSelector(3), mr.QuadraticDiscriminant())
    assert found.losses_[3] == pytest.approx(mr.held_out(chain, X, y, cv=5).error)


def test_selecting_inside_the_folds_does_not_leak():
    honest, leaky = [], []
    for seed in range(20):
        X, y = np.random.default_rng(seed).normal(size=(40, 1000)), np.arange(40) % 2
        select, rule = mr.FeatureSelector(5, search="forward"), mr.LinearDiscriminant()
        honest.append(mr.held_out(make_pipeline(select, rule), X, y, cv=5).error)
        leaky.append(mr.held_out(rule, select.fit_transform(X, y), y, cv=5).error)
    assert 0.45 < np.mean(honest) < 0.55
    assert np.mean(leaky) < 0.3


@each("are_copies", [False, True])
def test_replicates_are_held_out_together(are_copies):
    random, groups = np.random.default_rng(0), np.arange(300) // 3
    X = random.normal(size=(100, 4))[groups] + 1e-3 * random.normal(size=(300, 4)) * (
        not are_copies
    )
    selector = mr.FeatureSelector(2, mr.KNearestNeighbors(1), stability=True)
    selector.fit(X, groups % 2, groups=None if are_copies else groups)
    assert min(selector.scores_[2], selector.losses_[2]) > 0.3


@each("by", ["bhattacharyya", "wilks", mr.LinearDiscriminant()], ids=str)
def test_wide_data(by):
    X, y = np.random.default_rng(0).normal(size=(100, 20_000)), np.arange(100) % 2
    X[:, [7, 19_000]] += 2.5 * y[:, None]
    assert mr.FeatureSelector(2, by, "forward").fit(X, y).subsets_[2].tolist() == [7, 19_000]


def test_a_block_is_kept_or_dropped_whole():
    random, y = np.random.default_rng(0), np.arange(300) % 3
    X = np.column_stack([np.eye(3)[y], random.normal(size=(300, 2))])[:, [3, 0, 1, 4, 2]]
    found = mr.FeatureSelector(blocks=["a", "kind", "kind", "b", "kind"]).fit(X, y)
    assert (found.n_features_, found.get_support(indices=True).tolist()) == (1, [1, 2, 4])


def test_thread_count(monkeypatch):
    X, y, results = *blobs(300, 22, 2), []
    for threads in "1", "3":
        monkeypatch.setenv("MINRISK_THREADS", threads)
        found = mr.FeatureSelector(8, search="branch-and-bound").fit(X, y)
        results.append((found.scores_, found.n_nodes_))
    assert results[0] == results[1]


def test_save_and_load(tmp_path):
    X, y = blobs(gaps=0.05)
    frame = pd.DataFrame(X, columns=list("abcd"))
    fitted = mr.FeatureSelector(2, mr.NaiveBayes(), stability=True).fit(frame, y)
    mr.save(fitted, tmp_path / "selector")
    loaded = mr.load(tmp_path / "selector")
    assert (loaded.scores_, loaded.losses_) == (fitted.scores_, fitted.losses_)
    assert_array_equal(loaded.transform(frame), frame[fitted.get_feature_names_out()])


@each(
    "selector",
    [mr.FeatureSelector(max_features=3), mr.FeatureSelector(1, mr.NaiveBayes())],
    ids=str,
)
def test_scikit_learn_contract(selector):
    results = estimator_checks.check_estimator(selector, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35
    estimator_checks.check_dataframe_column_names_consistency("FeatureSelector", selector)


@each("seed", range(5))
def test_no_exchange_of_one_feature_betters_a_floating_search(seed):
    X, y = blobs(80, 16, 2, seed)
    X = X @ np.random.default_rng(seed).normal(size=(16, 16))
    found = mr.FeatureSelector(5).fit(X, y)
    subset, others = found.subsets_[5], np.flatnonzero(~found.support_)
    rivals = [[*np.delete(subset, i), j] for i in range(5) for j in others]
    assert max(by_formula("bhattacharyya", X[:, s], y) for s in rivals) <= found.scores_[5]
