import math
import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import integrate, spatial, stats
from sklearn.linear_model import LogisticRegression

import minrisk as mr
from minrisk import theory
from minrisk.densities.base import Density

MEANS = np.array([[0.0, 0.0], [1.0, 2.0]])
COVARIANCES = np.array([[[2, 0.6], [0.6, 1]], [[1, -0.5], [-0.5, 3]]])
MISS = {0: {0: 0, 1: 1}, 1: {0: 4, 1: 0}}
REVIEW = {k: {**{a: int(a != k) for a in range(3)}, "review": 0.3} for k in range(3)}


def normal(means, covariances, priors="equal"):
    return mr.BayesClassifier.known(mr.densities.Gaussian.known(means, covariances), priors)


class Frozen(Density):
    """Univariate classes from scipy.stats."""

    def __init__(self, laws):
        self.laws = laws

    def _learn(self, sample):
        pass

    def _log_density(self, block):
        return np.hstack([(getattr(f, "logpdf", None) or f.logpmf)(block) for f in self.laws])

    def _draw(self, count, k, random):
        return self.laws[k].rvs((count, 1), random_state=random)


def frozen(*laws):
    return mr.BayesClassifier(Frozen(laws)).fit(np.ones((len(laws), 1)), range(len(laws)))


def weighted(means, variances, priors, x):
    return priors * stats.norm(means, np.sqrt(variances)).pdf(x[:, None])


def test_unit_normals():
    model = normal([0, 1], [1, 1])
    error = theory.bayes_error(model)
    assert theory.thresholds(model).tolist() == [0.5]
    assert isinstance(error, float)
    assert error == pytest.approx(0.308538, abs=5e-7)
    assert pickle.loads(pickle.dumps(error)).method == "closed form"


def test_discriminants_and_likelihood_ratio():
    model, x = normal([0, 1], [1, 4], [0.7, 0.3]), np.linspace(-3, 3, 9)
    joint = weighted([0, 1], [1, 4], [0.7, 0.3], x)
    risks = joint / joint.sum(axis=1, keepdims=True) @ [[0, 1], [4, 0]]
    assert theory.discriminant_values(model, x[:, None]) == pytest.approx(np.log(joint))
    assert theory.discriminant_values(model, x[:, None], MISS) == pytest.approx(-risks)
    assert theory.likelihood_ratio_threshold(model, MISS) == pytest.approx(0.7 / 0.3 / 4)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("loss", [None, REVIEW])
def test_regions_and_risk_match_a_fine_grid(seed, loss):
    random, x = np.random.default_rng(seed), np.linspace(-16, 16, 40001)
    parts = random.normal(0, 2, 3), random.uniform(0.2, 3, 3), random.dirichlet([3, 3, 3])
    costs = np.c_[1 - np.eye(3), np.full(3, 0.3 if loss else 9)]
    risks, model = weighted(*parts, x) @ costs, normal(*parts)
    actions = [[0, 1, 2, "review"].index(r.action) for r in theory.decision_regions(model, loss)]
    chosen = np.array(actions)[np.searchsorted(theory.thresholds(model, loss), x)]
    assert (chosen == risks.argmin(axis=1)).all()
    assert np.diff(actions).all()
    assert theory.bayes_risk(model, loss) == pytest.approx(
        np.trapezoid(risks.min(axis=1), x), abs=1e-6
    )


def test_hidden_and_absent_crossings_are_no_thresholds():
    assert theory.thresholds(normal([0, 2, 4], 1)) == pytest.approx([1, 3])
    assert theory.thresholds(normal([0, 2, 4], 1, [0.495, 0.01, 0.495])) == pytest.approx([2])
    meeting = np.exp([0, -2, 0]) / np.exp([0, -2, 0]).sum()
    assert theory.thresholds(normal([0, 2, 4], 1, meeting)) == pytest.approx([2])
    assert theory.decision_regions(normal([0, 0], 1, [0.4, 0.6])) == [(-np.inf, np.inf, 1)]
    assert theory.bayes_error(normal([0, 1], 1, [0, 1])) == 0


def test_a_reject_region_between_two_classes():
    loss = {k: {0: k, 1: 1 - k, "review": 0.2} for k in (0, 1)}
    cuts = theory.thresholds(normal([0, 1], 1), loss)
    assert cuts == pytest.approx([0.5 - math.log(4), 0.5 + math.log(4)], abs=1e-14)


def test_a_tiny_error_keeps_its_digits():
    assert theory.bayes_error(normal([0, 40], 1)) / stats.norm.sf(20) == pytest.approx(1)


def test_other_densities():
    waits = frozen(stats.expon(scale=1), stats.expon(scale=0.5))
    assert theory.thresholds(waits) == pytest.approx([math.log(2)])
    assert theory.bayes_error(waits) == pytest.approx(0.375, abs=1e-9)
    assert theory.bayes_error(waits).method == "quadrature"
    boxes = frozen(stats.uniform(0, 2), stats.uniform(1, 4))
    assert theory.bayes_error(boxes) == pytest.approx(0.125, abs=1e-9)
    counts = frozen(stats.poisson(2), stats.poisson(5))
    assert theory.thresholds(counts).tolist() == [3.5]
    assert theory.bayes_error(counts) == pytest.approx(
        (stats.poisson.sf(3, 2) + stats.poisson.cdf(3, 5)) / 2
    )


@pytest.mark.parametrize("copies", [1, 2])
def test_shared_covariance_has_a_closed_form(copies):
    model = normal(MEANS, [COVARIANCES[0]] * copies, [0.7, 0.3])
    r = math.sqrt(MEANS[1] @ np.linalg.solve(COVARIANCES[0], MEANS[1]))
    t = math.log(0.7 / 1.2) / r
    risk = theory.bayes_risk(model, MISS)
    assert risk == pytest.approx(0.7 * stats.norm.sf(t + r / 2) + 1.2 * stats.norm.cdf(t - r / 2))
    assert risk.method == "closed form"
    assert isinstance(theory.boundary(model), theory.Hyperplane)


def test_monte_carlo_and_bounds_match_integrals():
    model, axis = normal(MEANS, COVARIANCES, [0.7, 0.3]), np.linspace(-12, 14, 401)
    points, cell = np.dstack(np.meshgrid(axis, axis)), (axis[1] - axis[0]) ** 2
    a, b = (
        p * stats.multivariate_normal(m, c).pdf(points)
        for p, m, c in zip([0.7, 0.3], MEANS, COVARIANCES, strict=True)
    )
    error, s = theory.bayes_error(model), theory.chernoff_exponent(model)
    assert error == pytest.approx(np.minimum(a, b).sum() * cell, abs=4 * error.standard_error)
    assert error == theory.bayes_error(model) == theory.rule_error(model, model)
    assert 0 < error.standard_error < 5e-4
    overlap = [(a**t * b ** (1 - t)).sum() * cell for t in (0.5, s - 0.01, s + 0.01, s)]
    assert theory.bhattacharyya_bound(model) == pytest.approx(overlap[0])
    assert error < theory.chernoff_bound(model) == pytest.approx(overlap[3])
    assert min(overlap) == overlap[3]


def test_bounds_with_uneven_priors_and_many_classes():
    assert theory.chernoff_bound(normal([0, 0.1], 1, [0.99, 0.01])) == pytest.approx(0.01)
    expected = (2 * math.exp(-2) + math.exp(-8)) / 3
    assert theory.bhattacharyya_bound(normal([0, 4, 8], 1)) == pytest.approx(expected)


def test_linear_rules():
    model = normal(MEANS, COVARIANCES, [0.7, 0.3])
    X, y = theory.sample(model, 300)
    rule = LogisticRegression().fit(pl.DataFrame(X, schema=["a", "b"]), y)
    w, b = rule.coef_[0], rule.intercept_[0]
    above = stats.norm.sf(0, MEANS @ w + b, np.sqrt(COVARIANCES @ w @ w))
    risk = theory.rule_risk(model, rule, MISS)
    assert (risk, risk.method) == (
        pytest.approx(0.7 * above[0] + 1.2 * (1 - above[1])),
        "closed form",
    )
    assert theory.signed_distance(rule, X) == pytest.approx((X @ w + b) / math.hypot(*w))
    rule.predict = lambda X: rule.decision_function(X) > 0.01
    assert theory.rule_error(model, rule, n_samples=100).method == "monte carlo"


def test_a_rule_must_name_the_columns_of_the_model():
    X, y = theory.sample(normal(MEANS, COVARIANCES), 20)
    model, rule = (mr.NaiveBayes().fit(pl.DataFrame(X, schema=list(n)), y) for n in ("ab", "ba"))
    with pytest.raises(mr.InputError, match="takes 'b', 'a'"):
        theory.rule_error(model, rule)


def test_any_rule_on_a_line():
    model = normal([0, 1], [1, 4])
    inside = integrate.quad(lambda x: stats.norm.pdf(x, 1, 2) - stats.norm.pdf(x), -1, 1)[0]
    assert theory.rule_error(model, lambda X: abs(X[:, 0]) > 1) == pytest.approx((1 + inside) / 2)
    erratic = theory.rule_error(model, lambda X: np.sin(1e6 * X[:, 0]) > 0, n_samples=5000)
    assert erratic == pytest.approx(0.5, abs=4 * erratic.standard_error)


@pytest.mark.parametrize("covariances", [COVARIANCES, COVARIANCES[[0, 0]]])
def test_boundary_is_the_log_ratio_less_its_threshold(covariances):
    model, X = normal(MEANS, covariances, [0.7, 0.3]), np.random.default_rng(0).normal(size=(9, 2))
    a, b = (stats.multivariate_normal(MEANS[k], covariances[k]).logpdf(X) for k in (0, 1))
    assert theory.boundary(model)(X) == pytest.approx(b - a - math.log(7 / 3))
    assert theory.boundary(model, (1, 0), MISS)(X) == pytest.approx(a - b + math.log(7 / 12))


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(
    "kind", [mr.LinearDiscriminant, mr.QuadraticDiscriminant, mr.NaiveBayes, mr.MinimumDistance]
)
def test_offset_units_and_idle_columns_change_nothing(kind, d):
    X, y = theory.sample(normal(MEANS, COVARIANCES), 200)
    X = X[:, :d]

    def results(X):
        model = kind().fit(X, y)
        exact = [theory.chernoff_bound(model), *theory.boundary(model)(X[:5])]
        risks = [theory.bayes_error(model, n_samples=4000)]
        return exact, [*risks, theory.rule_error(model, model, n_samples=4000)]

    variants = [X + 1.7e9, X * 1e-4, np.c_[np.full(len(X), 1.7e9), X]]
    if kind in (mr.LinearDiscriminant, mr.QuadraticDiscriminant):
        variants.append(np.c_[X, 3 * X[:, 0] + 1])
    exact, risks = results(X)
    for other_exact, other_risks in map(results, variants):
        assert other_exact == pytest.approx(exact, abs=1e-5)
        assert other_risks[0].method == risks[0].method
        for a, b in zip(risks, other_risks, strict=True):
            assert a == pytest.approx(
                b, abs=1e-6 + 4 * math.hypot(a.standard_error, b.standard_error)
            )


@pytest.mark.parametrize("loss", [None, REVIEW])
def test_offset_and_small_units_together(loss):
    means, variances = 1.7e9 + 1e-4 * np.array([0, 1, 3]), np.array([1, 2, 0.5])
    far, near = normal(means, variances * 1e-8), normal((means - 1.7e9) * 1e4, variances)
    cuts = (theory.thresholds(far, loss) - 1.7e9) * 1e4
    assert cuts == pytest.approx(theory.thresholds(near, loss), abs=1e4 * np.spacing(1.7e9))
    assert theory.bayes_risk(far, loss) == pytest.approx(theory.bayes_risk(near, loss), abs=1e-6)


def test_a_model_in_which_nothing_varies():
    model = mr.QuadraticDiscriminant().fit(np.full((4, 1), 2.5), ["a", "b", "b", "b"])
    assert theory.decision_regions(model) == [(-np.inf, np.inf, "b")]
    assert theory.bayes_error(model) == theory.rule_error(model, model, n_samples=9) == 0.25


def test_ellipsoid_volume():
    assert theory.ellipsoid_volume(np.diag([1, 4, 9]), 2) == pytest.approx(
        4 / 3 * math.pi * 2 * 4 * 6
    )
    X, y = theory.sample(normal(MEANS, COVARIANCES), 50)
    X, covariance = np.c_[X, np.ones(50)], np.cov(X[y == 1].T, bias=True)
    for kind, own in (mr.QuadraticDiscriminant, 1), (mr.NaiveBayes, np.eye(2)):
        area = math.pi * math.sqrt(np.linalg.det(covariance * own))
        assert theory.ellipsoid_volume(kind().fit(X, y), label=1) == pytest.approx(area)


def test_samples_follow_the_priors_and_densities():
    X, y = theory.sample(normal(MEANS, COVARIANCES, [0.2, 0.8]), 20000)
    assert y.mean() == pytest.approx(0.8, abs=0.01)
    assert np.cov(X[y == 1].T) == pytest.approx(COVARIANCES[1], abs=0.1)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 9, 101])
def test_neighbor_bound_is_the_concave_envelope(k):
    p, votes = np.linspace(0, 0.5, 2001), np.arange(k + 1)
    wins = np.heaviside(votes - k / 2, 0.5) @ stats.binom.pmf(votes[:, None], k, p)
    curve = wins * (1 - p) + (1 - wins) * p
    corners = np.sort(spatial.ConvexHull(np.r_[np.c_[p, curve], [[0.5, -1]]]).vertices)[:-1]
    envelope = np.interp(p, p[corners], curve[corners])
    for i in 0, 100, 700, 1600, 1990, 2000:
        assert theory.neighbor_error_bounds(p[i], 2, k) == pytest.approx(
            (p[i], envelope[i]), abs=1e-6
        )


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_neighbor_bound_holds_for_three_classes(k):
    votes = np.array([v for v in product(range(k + 1), repeat=3) if sum(v) == k])
    leaders = votes == votes.max(axis=1, keepdims=True)
    for p in [np.array([0.5, 0.25, 0.25]), *np.random.default_rng(0).dirichlet([1, 1, 1], 20)]:
        error = 1 - stats.multinomial.pmf(votes, k, p) @ (leaders @ p / leaders.sum(axis=1))
        low, high = theory.neighbor_error_bounds(1 - p.max(), 3, k)
        assert low - 1e-12 <= error <= high + 1e-12


def test_separable_fraction():
    assert {theory.separable_fraction(2 * (d + 1), d) for d in (0, 1, 2, 25, 10**6)} == {0.5}
    for n, d in (1, 3), (4, 3), (4, 2), (30, 9), (1500, 740), (1500, 300):
        exact = Fraction(sum(math.comb(n - 1, i) for i in range(d + 1)), 2 ** (n - 1))
        assert theory.separable_fraction(n, d) / exact == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: theory.bayes_error(m.density_), "not a model"),
        (lambda m: theory.bayes_error(m, n_samples=1), "n_samples"),
        (lambda m: theory.bayes_risk(m, [[0, 1], [1, 0]]), "keyed by name"),
        (lambda m: theory.thresholds(m), "one column"),
        (lambda m: theory.boundary(m, (0, 0)), "two classes"),
        (lambda m: theory.boundary(m, (0, "x")), "Not a class"),
        (lambda m: theory.boundary(m)([[1]]), "1 columns"),
        (lambda m: theory.boundary(frozen(stats.expon(), stats.norm())), "Gaussian"),
        (lambda m: theory.signed_distance(theory.boundary(m), MEANS), "not one hyperplane"),
        (lambda m: theory.rule_error(m, lambda X: X), "one answer a row"),
        (lambda m: theory.rule_error(m, lambda X: ["x"] * len(X), n_samples=5), "chose 'x'"),
        (lambda m: theory.rule_error(m, normal([0, 1], 1)), "takes 1 columns"),
        (lambda m: theory.likelihood_ratio_threshold(m, {0: MISS[0], 1: MISS[0]}), "never costs"),
        (lambda m: theory.ellipsoid_volume(m), "Name one"),
        (lambda m: theory.ellipsoid_volume([[1, 2], [2, 1]]), "positive definite"),
        (lambda m: theory.ellipsoid_volume("x"), "of numbers"),
        (lambda m: theory.neighbor_error_bounds(0.6, 2, 1), "from 0 to 0.5"),
        (lambda m: theory.separable_fraction(2.5, 1), "whole number"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(mr.InputError, match=cause):
        call(normal(MEANS, COVARIANCES))
