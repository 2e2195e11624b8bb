import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh
from scipy.stats import norm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.preprocessing import PolynomialFeatures, scale

import minrisk as mr
from minrisk.classifiers.linear import potentials
from minrisk.core.inputs import Sample

import textbook
from datasets import blobs, real


def pseudoinverse(X, targets):
    Y = np.column_stack([np.ones(len(X)), X])
    return np.linalg.pinv(Y) @ targets, Y


@pytest.mark.parametrize("solver", ["pseudoinverse", "gradient"])
@pytest.mark.parametrize("margins", ["unit", "balanced", {0: 1, 1: 2, 2: 5}], ids=str)
def test_the_pseudoinverse_solution(margins, solver):
    X, y = blobs(n=100)
    X = X * [1, 100, 0.01, 1] + 5
    b = {"unit": np.ones(3), "balanced": 100 / np.bincount(y)}.get(str(margins), [1, 2, 5])
    rule = mr.LeastSquares(margins, solver=solver).fit(X, y)
    (A, _) = pseudoinverse(X, np.diag(b)[y])
    assert rule.converged_
    assert_allclose(np.column_stack([rule.intercept_, rule.coef_]), A.T, rtol=1e-5)


def test_a_margin_for_each_row():
    X, y = blobs(classes=2)
    b = np.random.default_rng(0).random(90)
    rule = mr.LeastSquares().fit(X, y, margins=b)
    assert_allclose(
        np.append(rule.intercept_, rule.coef_), np.linalg.pinv(textbook.kesler(X, y)) @ b
    )


@pytest.mark.parametrize("d", [4, 60, 400])
def test_dependent_columns(d):
    X, y = blobs(n=40, d=d)
    X = scale(np.column_stack([X, X[:, 0] - X[:, 1]]))
    weights = np.linalg.pinv(X, 1e-10) @ np.eye(3)[y]
    assert_allclose(mr.LeastSquares().fit(X, y).coef_, weights.T, atol=1e-9)


def test_the_ridge_is_in_standardised_units():
    X, y = blobs(classes=2)
    expected = RidgeClassifier(30).fit(scale(X), y).decision_function(scale(X))
    assert_allclose(mr.LeastSquares(alpha=30).fit(X * 1e3, y).decision_function(X * 1e3), expected)


def test_the_optimal_step_is_the_textbooks():
    X, y = blobs(classes=2)
    X, b = scale(X), 2 * y - 1
    gradient = -X.T @ b
    step = gradient @ gradient / (gradient @ X.T @ X @ gradient)
    rule = mr.LeastSquares(solver="gradient", max_iter=1).fit(X, y)
    assert not rule.converged_
    assert_allclose(rule.coef_[0], -step * gradient)
    with pytest.raises(mr.InputError, match="diverges"):
        mr.LeastSquares(solver="gradient", eta0=5).fit(X, y)


@pytest.mark.parametrize(
    "rule",
    [mr.LeastSquares(), mr.LeastSquares({0: 1, 1: 2, 2: 3}), mr.LeastSquares("balanced", 1.0)],
    ids=str,
)
def test_leave_one_out_equals_refitting(rule):
    X, y = blobs(n=30)
    X[0, 0] = 1e9
    assert_array_equal(
        mr.held_out(rule, X, y, "loo").predicted, cross_val_predict(rule, X, y, cv=LeaveOneOut())
    )


def test_left_out_discriminants_are_those_of_a_refit():
    X, y = blobs(n=30)
    expected = cross_val_predict(
        mr.LeastSquares(), X, y, cv=LeaveOneOut(), method="decision_function"
    )
    assert_allclose(mr.LeastSquares()._left_out(Sample(X, y, np.arange(3))), expected)


def test_fishers_direction_and_criterion():
    X, y = blobs(n=91, classes=2)
    means, covariances = textbook.gaussians(X, y, pooling=1)
    w = np.linalg.solve(91 * covariances[0], means[1] - means[0])
    rule = mr.FisherDiscriminant().fit(X, y)
    assert_allclose(rule.direction_, w / np.linalg.norm(w))
    assert rule.criterion_ == pytest.approx(w @ (means[1] - means[0]))
    assert_allclose(rule.mean_difference_, means[1] - means[0])
    middle = mr.FisherDiscriminant("midpoint").fit(X, y).decision_function([means.mean(axis=0)])
    assert middle == pytest.approx(0, abs=1e-12)


def test_fishers_best_direction_for_many_classes():
    X, y = blobs()
    means, covariances = textbook.gaussians(X, y, pooling=1)
    values, vectors = eigh(np.cov(means.T, bias=True), covariances[0])
    rule = mr.FisherDiscriminant().fit(X, y)
    assert rule.criterion_ == pytest.approx(values[-1])
    assert abs(rule.direction_ @ vectors[:, -1]) == pytest.approx(np.linalg.norm(vectors[:, -1]))
    assert_array_equal(rule.predict(X), mr.LinearDiscriminant().fit(X, y).predict(X))


def test_the_cut_at_the_mean_is_least_squares_with_balanced_margins():
    X, y = blobs(n=150)
    y = (y == 0) * 1
    rule = mr.FisherDiscriminant("mean").fit(X, y)
    a = np.linalg.pinv(textbook.kesler(X, y)) @ (150 / np.bincount(y))[y]
    assert_allclose(a[1:] / np.linalg.norm(a[1:]), rule.direction_)
    assert_array_equal(rule.predict(X), (X - X.mean(axis=0)) @ rule.direction_ > 0)
    assert_allclose(np.append(rule.intercept_, rule.coef_), a, atol=1e-12)


def test_unequal_classes():
    x = np.append(
        norm.ppf((np.arange(1900) + 0.5) / 1900), 3 + norm.ppf((np.arange(100) + 0.5) / 100)
    )
    X, y = x[:, None], np.arange(2000) >= 1900
    assert 1 - mr.FisherDiscriminant().fit(X, y).score(X, y) == pytest.approx(0.02, abs=0.003)
    assert 1 - mr.FisherDiscriminant("mean").fit(X, y).score(X, y) == pytest.approx(0.42, abs=0.005)


def test_a_polynomial_has_weights_in_the_users_units():
    X, y = blobs(n=200, d=2)
    X = X * [3, 0.5] + [4, -1]
    rule = mr.GeneralizedLinear("polynomial", degree=3, alpha=0).fit(X, y)
    terms = PolynomialFeatures(3, include_bias=False).fit(X)
    A, _ = pseudoinverse(terms.transform(X), np.eye(3)[y])
    assert_array_equal(rule.powers_, terms.powers_)
    assert_allclose(np.column_stack([rule.intercept_, rule.coef_]), A.T, rtol=1e-6)


@pytest.mark.parametrize(
    "trainer",
    [
        None,
        mr.Perceptron(),
        mr.Relaxation(),
        mr.HoKashyap(),
        mr.WidrowHoff(),
        mr.FisherDiscriminant(),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "basis",
    ["polynomial", "potential", np.square, [lambda X: np.hypot(*X.T)]],
    ids=["polynomial", "potential", "function", "list"],
)
def test_any_trainer_on_any_basis_separates_rings(basis, trainer):
    random, y = np.random.default_rng(0), np.arange(200) % 2
    angles, radii = 7 * random.random(200), 1 + y + 0.1 * random.normal(size=200)
    X = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    rule = mr.GeneralizedLinear(basis, trainer).fit(X[:100], y[:100])
    assert np.mean(rule.predict_proba(X[100:]).argmax(axis=1) == y[100:]) >= 0.95


@pytest.mark.parametrize("bump", ["gaussian", "laplacian"])
def test_potentials_on_every_row_are_kernel_ridge(bump):
    def kernel(A, B):
        r = textbook.distances(A, B) / 1.5
        return np.exp(-(r**2) / 2 if bump == "gaussian" else -r)

    def predicted(A, a, B):
        return (
            KernelRidge(0.1, kernel="precomputed")
            .fit(kernel(A, A), np.eye(3)[a] - 1 / 3)
            .predict(kernel(B, A))
            + 1 / 3
        )

    (X, y), queries = blobs(n=60), blobs(n=9, seed=1)[0]
    rule = mr.GeneralizedLinear(metric="euclidean", bump=bump, width=1.5, alpha=0.1).fit(X, y)
    assert_allclose(rule.decision_function(queries), predicted(X, y, queries), atol=1e-5)


@pytest.mark.parametrize("size", [1, 3])
def test_the_left_out_scores_of_potentials_are_those_of_a_refit(size):
    X, y = blobs(n=60)
    groups = np.arange(60) // size
    fit = potentials.search(
        Sample(X, y, np.arange(3), groups=groups), [None], ["laplacian"], 1.5, 0.1
    )
    K, targets = np.exp(-textbook.distances(X, X) / 1.5), np.eye(3)[y] - 1 / 3
    for group in range(5):
        rest = groups != group
        weights = np.linalg.solve(K[rest][:, rest] + 0.1 * np.eye(60 - size), targets[rest])
        assert_allclose(fit.scores[~rest], K[~rest][:, rest] @ weights + 1 / 3, atol=1e-6)


@pytest.mark.parametrize(
    "groups",
    [None, np.arange(2500) // 5, np.arange(2500) % 2 + (np.arange(2500) > 100)],
    ids=["rows", "small", "large"],
)
def test_fewer_centres_than_rows(groups):
    X, y = blobs(n=5000)
    best = mr.QuadraticDiscriminant().fit(X[:2500], y[:2500]).score(X[2500:], y[2500:])
    rule = mr.GeneralizedLinear(n_centers=200, metric="scaled").fit(X[:2500], y[:2500], groups)
    accuracy = rule.score(X[2500:], y[2500:])
    assert rule.coef_.shape == (3, 200)
    assert accuracy > best - 0.02
    assert rule.predict_proba(X[2500:]).max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_copies_do_not_flatter_the_potentials():
    X = np.random.default_rng(0).normal(size=(100, 3)).repeat(3, axis=0)
    y = np.arange(100).repeat(3) % 2
    queries = np.random.default_rng(1).normal(size=(500, 3))
    assert mr.GeneralizedLinear().fit(X, y).predict_proba(queries).max(axis=1).mean() < 0.7


def test_potentials_beat_the_gaussian_rules_on_vowels():
    assert 1 - mr.GeneralizedLinear().fit(*real("vowel-train")).score(*real("vowel-test")) < 0.47


@pytest.mark.parametrize(
    "rule", [mr.LeastSquares(), mr.GeneralizedLinear(), mr.Perceptron()], ids=str
)
def test_a_loss_works_on_unequal_classes(rule):
    random, loss = np.random.default_rng(3), {0: {0: 0, 1: 1}, 1: {0: 10, 1: 0}}
    y = (random.random(8600) < 0.05) * 1
    X = random.normal(size=(8600, 2)) + y[:, None] * [1.5, 0]

    def cost(classifier):
        decision = mr.MinimumRisk(classifier, mr.Policy(loss)).fit(X[:600], y[:600]).decide(X[600:])
        return np.array([[0, 1], [10, 0]])[y[600:], decision.best_action].mean()

    assert cost(rule) < cost(mr.LinearDiscriminant()) + 0.06
