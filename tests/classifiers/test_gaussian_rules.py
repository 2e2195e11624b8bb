import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import minrisk as mr

import textbook
from datasets import SQUARES, blobs

RULES = {
    mr.LinearDiscriminant: {"pooling": 1.0},
    mr.QuadraticDiscriminant: {},
    mr.NaiveBayes: {"covariance_type": "diag"},
    mr.MinimumDistance: {"covariance_type": "spherical", "pooling": 1.0},
}
each_rule = pytest.mark.parametrize("rule", RULES)


@each_rule
def test_posteriors_distances_and_coefficients(rule):
    (X, y), priors = blobs(), [0.6, 0.3, 0.1]
    X = X * [1, 100, 0.01, 1] + 5
    fitted = rule(priors=dict(enumerate(priors))).fit(X, y)
    means, covariances = textbook.gaussians(X, y, **RULES[rule])
    densities = textbook.log_densities(X, means, covariances)
    assert_allclose(
        fitted.predict_log_proba(X), textbook.log_posteriors(densities, priors), atol=1e-9
    )
    for k in range(3):
        expected = cdist(X, means[k : k + 1], "mahalanobis", VI=np.linalg.inv(covariances[k]))
        assert_allclose(fitted.mahalanobis(X)[:, k], expected[:, 0] ** 2)
    W, w, w0 = fitted.discriminants()
    values = np.einsum("ni,kij,nj->nk", X, W, X) + X @ w.T + w0
    assert_allclose(values, densities + np.log(priors), atol=1e-8)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("rule", [mr.LinearDiscriminant, mr.MinimumDistance])
def test_linear_weights_give_the_decision_function(rule, classes):
    X, y = blobs(classes=classes)
    fitted = rule().fit(X, y)
    assert_allclose((X @ fitted.coef_.T + fitted.intercept_).squeeze(), fitted.decision_function(X))


def test_log_posteriors_are_exact_in_the_far_tail():
    rule = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], [1, 1]))
    assert_allclose(rule.predict_log_proba([[-5000.0]]), [[0, -5000.5]])


def test_zero_density_everywhere_gives_the_priors():
    rule = mr.QuadraticDiscriminant(priors={0: 0.2, 1: 0.8}).fit(*SQUARES)
    assert_allclose(rule.predict_proba([[1e200, 1e200], [np.nan, np.nan]]), [[0.2, 0.8]] * 2)
    assert rule.predict([[1e200, 1e200]]) == 1


@pytest.mark.parametrize(
    "widen",
    [
        lambda X: X,
        lambda X: np.column_stack([X, X.sum(axis=1)]),
        lambda X: np.column_stack([X, np.full(len(X), 7)]),
        lambda X: np.column_stack([X, *(X @ [j, 1] for j in range(9))]),
        lambda X: X / 1000,
    ],
    ids=["plain", "redundant", "constant", "many redundant", "units"],
)
def test_squares(widen):
    rule = mr.QuadraticDiscriminant().fit(widen(SQUARES[0]), SQUARES[1])
    assert rule.predict_proba(widen(np.array([[3.0, 3.0]])))[0, 1] == pytest.approx(
        0.833925, abs=5e-7
    )


def test_naive_bayes_sees_a_small_column_beside_a_large_one():
    X = [[0.010, 1e6], [0.012, 3e6], [0.020, 1e6], [0.022, 3e6]]
    posterior = mr.NaiveBayes().fit(X, [0, 0, 1, 1]).predict_proba([[0.011, 2e6]])[0, 1]
    assert posterior == pytest.approx(1.93e-22, rel=3e-3, abs=0)


def test_priors_do_not_enter_the_covariance():
    rule = mr.LinearDiscriminant(priors={0: 0.9, 1: 0.1}).fit([[0], [2], [2], [8]], [0, 0, 1, 1])
    assert rule.predict_proba([[4]])[0, 1] == pytest.approx(0.198257, abs=5e-7)


@pytest.mark.parametrize("rule", [mr.LinearDiscriminant, mr.QuadraticDiscriminant, mr.NaiveBayes])
def test_a_perfect_column(rule):
    X, y = [[0, 1], [0, 2], [0, 4], [1, 1], [1, 3], [1, 4]], [0, 0, 0, 1, 1, 1]
    assert_array_equal(rule().fit(X, y).predict(X), y)


@pytest.mark.parametrize("rule", [mr.LinearDiscriminant, mr.QuadraticDiscriminant])
def test_a_perfect_direction_that_no_column_shows(rule):
    X, y = blobs(n=200, d=3, classes=2)
    X = np.column_stack([1000 * X, 1000 * X[:, 0] + y])
    assert_array_equal(rule().fit(X[:100], y[:100]).predict(X[100:]), y[100:])


@each_rule
def test_a_class_of_one_row(rule):
    X, y = blobs(n=60, classes=2)
    X, y = np.vstack([X, [9, 9, 9, 9]]), np.append(y, 2)
    fitted = rule().fit(X, y)
    assert fitted.predict([[9.3, 8.8, 9, 9.1]]) == 2
    assert 2 not in fitted.predict(X[:-1])


@each_rule
def test_one_row_a_class_and_no_varying_column(rule):
    assert rule().fit([[0, 1], [4, 1]], ["a", "b"]).predict([[1, 1], [3, 1]]).tolist() == ["a", "b"]
    constant = rule(priors=None).fit(np.full((4, 2), 0.1), [0, 1, 1, 1])
    assert_allclose(constant.predict_proba([[0.1, 0.1], [5, np.nan]]), [[0.25, 0.75]] * 2)


@pytest.mark.parametrize("rule", [mr.LinearDiscriminant, mr.QuadraticDiscriminant])
def test_a_far_class_leaves_the_near_ones_exact(rule):
    X, y = blobs()
    X[y == 2] = np.round(X[y == 2] * 1024) / 1024
    expected = rule().fit(X + 1e3 * (y == 2)[:, None], y).predict_proba(X[y < 2])
    found = rule().fit(X + 1e9 * (y == 2)[:, None], y).predict_proba(X[y < 2])
    assert_allclose(found, expected, atol=1e-8)


@each_rule
@pytest.mark.parametrize("gaps", [0, 0.01])
def test_a_hundred_rows_of_twenty_thousand_columns(rule, gaps):
    random = np.random.default_rng(0)
    y = np.arange(130) % 2
    X = random.normal(size=(130, 20_000)) + y[:, None] * (np.arange(20_000) < 400)
    X[random.random(X.shape) < gaps] = np.nan
    assert rule().fit(X[:100], y[:100]).score(X[100:], y[100:]) >= 0.9


def test_the_nearest_mean_or_template_wins_whatever_the_class_sizes():
    X, y = blobs(n=120)
    X, y = X[(y > 0) | (np.arange(120) < 30)], y[(y > 0) | (np.arange(120) < 30)]
    means, templates = [X[y == k].mean(axis=0) for k in range(3)], np.eye(3, 4)
    assert_array_equal(mr.MinimumDistance().fit(X, y).predict(X), cdist(X, means).argmin(axis=1))
    given = mr.MinimumDistance(templates=dict(enumerate(templates))).fit(X, y)
    assert_array_equal(given.predict(X), cdist(X, templates).argmin(axis=1))


@each_rule
@pytest.mark.parametrize(("d", "gaps"), [(4, 0), (4, 0.1), (270, 0)])
def test_batches_equal_one_fit(rule, d, gaps):
    X, y = blobs(n=300, d=d, gaps=gaps)
    online = rule()
    for rows in np.split(np.argsort(y), [1, 40, 150, 280]):
        online.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
        assert set(online.predict(X[:20])) <= set(range(y[rows].max() + 1))
    assert_allclose(online.predict_proba(X), rule().fit(X, y).predict_proba(X), atol=1e-6)


def test_a_later_batch_cannot_add_a_class():
    online = mr.NaiveBayes().partial_fit([[0], [1]], ["a", "b"])
    with pytest.raises(mr.InputError, match=r"Not a class: 'c'\. The classes are 'a', 'b'"):
        online.partial_fit([[2]], ["c"])


@each_rule
def test_weights_are_copies_and_small_ones_are_ratios(rule):
    X, y = blobs(gaps=0.05)
    weights = np.random.default_rng(0).integers(4, size=len(y))
    expected = rule().fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_proba(X)
    assert_allclose(rule().fit(X, y, weights).predict_proba(X), expected, atol=1e-6)
    assert_allclose(rule().fit(X, y, weights / weights.sum()).predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({0: 0.5, 1: 0.6}, "sum to 1.1"),
        ({0: 1.0}, "'1' is missing"),
        ({0: 0.5, 2: 0.5}, "no class '2'"),
        ({0: 1.5, 1: -0.5}, "from 0 to 1"),
    ],
)
def test_bad_priors_list_the_classes(priors, message):
    with pytest.raises(mr.InputError, match=f"{message}.*The classes are '0', '1'"):
        mr.LinearDiscriminant(priors=priors).fit(*SQUARES)
