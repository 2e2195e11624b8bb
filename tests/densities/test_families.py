"""The parametric densities against SciPy, scikit-learn and their formulas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import naive_bayes

import minrisk as mr
from minrisk import densities as D

from datasets import blobs

RANDOM = np.random.default_rng(0)
POSITIVE, SHARES = RANDOM.gamma(2.5, 3, (40, 1)), RANDOM.beta(0.7, 4, (40, 1))
COUNTS = RANDOM.binomial(9, 0.3, (40, 1))
S, SQUARES, C = POSITIVE.sum(), (POSITIVE**2).sum(), COUNTS.sum()


def by_scipy(family, X, **fixed):
    return family(*family.fit(X.ravel(), **fixed))


@pytest.mark.parametrize(
    ("density", "X", "expected"),
    [
        (D.Exponential(), POSITIVE, by_scipy(stats.expon, POSITIVE, floc=0)),
        (D.Gamma(), POSITIVE, by_scipy(stats.gamma, POSITIVE, floc=0)),
        (D.Gamma(), POSITIVE**9, by_scipy(stats.gamma, POSITIVE**9, floc=0)),
        (D.Gamma(), POSITIVE + 300, by_scipy(stats.gamma, POSITIVE + 300, floc=0)),
        (D.Rayleigh(), POSITIVE, by_scipy(stats.rayleigh, POSITIVE, floc=0)),
        (D.Maxwell(), POSITIVE, stats.maxwell(scale=np.sqrt(SQUARES / 120))),
        (D.Beta(), SHARES, by_scipy(stats.beta, SHARES, floc=0, fscale=1)),
        (D.Beta(), SHARES**8, by_scipy(stats.beta, SHARES**8, floc=0, fscale=1)),
        (D.Poisson(), COUNTS, stats.poisson(C / 40)),
        (D.Binomial(9), COUNTS, stats.binom(9, C / 360)),
        (D.Exponential((2, 5)), POSITIVE, stats.lomax(42, scale=5 + S)),
        (D.Gamma(3, (2, 5)), POSITIVE, stats.betaprime(3, 122, scale=5 + S)),
        (D.Rayleigh((2, 5)), POSITIVE, stats.burr12(2, 42, scale=np.sqrt(5 + SQUARES))),
        (D.Poisson((2, 1)), COUNTS, stats.nbinom(2 + C, 41 / 42)),
        (D.Binomial(9, (1, 2)), COUNTS, stats.betabinom(9, 1 + C, 362 - C)),
        (D.MaximumLikelihood("gumbel_r", [0, 5]), POSITIVE, by_scipy(stats.gumbel_r, POSITIVE)),
    ],
    ids=lambda value: str(value) if isinstance(value, D.Density) else "",
)
def test_scipy_agrees(density, X, expected):
    logs = (getattr(expected, "logpmf", None) or expected.logpdf)(X[:, 0])
    assert_allclose(density.fit(X).score_samples(X), logs, rtol=1e-6, atol=1e-6)


def test_multinomials_agree_with_scipy():
    X = RANDOM.poisson([1, 4, 2], (30, 3))
    totals, sums = X.sum(axis=1), X.sum(axis=0)
    expected = [
        stats.multinomial(n, sums / sums.sum()).logpmf(x) for n, x in zip(totals, X, strict=True)
    ]
    assert_allclose(D.Multinomial().fit(X).score_samples(X), expected)
    expected = stats.dirichlet_multinomial.logpmf(X, sums + 0.5, totals)
    assert_allclose(D.Multinomial(0.5).fit(X).score_samples(X), expected)
    shares = sums[1:] / sums[1:].sum()
    assert D.Multinomial().fit(X).score([[np.nan, 2, 1]]) == pytest.approx(
        stats.multinomial(3, shares).logpmf([2, 1])
    )
    drawn = D.Multinomial(n_trials=10).fit(X).sample(5000, random_state=0)
    assert_allclose(drawn.mean(axis=0), 10 * sums / sums.sum(), atol=0.1)


@pytest.mark.parametrize(
    ("ours", "theirs", "top"),
    [
        (D.Bernoulli((1, 1)), naive_bayes.BernoulliNB(), 2),
        (D.Multinomial(), naive_bayes.MultinomialNB(alpha=1e-10), 5),
        (D.Categorical(), naive_bayes.CategoricalNB(), 5),
    ],
    ids=str,
)
def test_scikit_learn_agrees(ours, theirs, top):
    X, y = RANDOM.integers(top, size=(90, 6)), RANDOM.integers(3, size=90)
    assert_allclose(
        mr.BayesClassifier(ours).fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X)
    )


def test_binary_features_show_their_linear_weights():
    X, y = RANDOM.integers(2, size=(90, 4)), np.arange(90) % 2
    q, p = X[y == 0].mean(axis=0), X[y == 1].mean(axis=0)
    density = D.Bernoulli().fit(X, y)
    assert_allclose(
        density.coef_[1] - density.coef_[0], np.log(p * (1 - q) / (q * (1 - p))), atol=1e-12
    )
    assert_allclose(np.diff(density.intercept_), np.log((1 - p) / (1 - q)).sum())


@pytest.mark.parametrize(
    ("density", "same", "other"),
    [
        (D.Poisson(), 0, 3),
        (D.Bernoulli(), 1, 0),
        (D.Exponential(), 0, 2),
        (D.Gamma(), 2, 3),
        (D.Beta(), 0.5, 0.7),
    ],
    ids=str,
)
def test_a_class_of_equal_values_has_a_finite_density(density, same, other):
    X = np.array([[same, same]] * 3 + [[same, same], [other, same], [other, same]], float)
    logs = density.fit(X, [0, 0, 0, 1, 1, 1]).log_density([[same, same], [other, same]])
    assert np.isfinite(logs).all()
    assert logs.argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("density", "value"),
    [
        (D.Poisson(), 1.5),
        (D.Multinomial(), -1),
        (D.Bernoulli(), 2),
        (D.Binomial(3), 4),
        (D.Gamma(), 0),
        (D.Rayleigh(), -1),
    ],
    ids=str,
)
def test_a_value_outside_the_support(density, value):
    frame = pl.DataFrame({"mass": [1.0, 1, 1], "size": [1.0, 1, value]})
    for estimator in density, mr.BayesClassifier(density), D.Independent([("size", density)]):
        with pytest.raises(mr.InputError, match=f"row 3, column 'size': .* needs .*not {value}"):
            estimator.fit(frame, [0, 1, 1])
    assert np.isneginf(density.fit(frame[:2]).score_samples(frame)).tolist() == [False, False, True]


def test_a_refused_batch_is_not_counted():
    density = D.Poisson().partial_fit([[1], [3]])
    with pytest.raises(mr.InputError):
        density.partial_fit([[5], [-1]])
    assert (density.partial_fit([[5]]).rates_, density.class_weights_) == (3, 3)


def test_a_known_covariance_gives_the_textbook_posterior():
    X = blobs(n=7, d=2, classes=1)[0]
    mean = np.array([1, -1])
    spread = np.array([[2, 0.5], [0.5, 1]])
    covariance, inv = np.array([[1, -0.3], [-0.3, 4]]), np.linalg.inv
    posterior = inv(7 * inv(covariance) + inv(spread))
    centre = posterior @ (inv(covariance) @ X.sum(axis=0) + inv(spread) @ mean)
    density = D.BayesianGaussian(covariance, mean_prior=mean, mean_covariance_prior=spread)
    for row in X:
        density.partial_fit([row])
    assert_allclose(density.means_[0], centre)
    assert_allclose(density.mean_covariances_[0], posterior)
    assert_allclose(
        density.score_samples(X),
        stats.multivariate_normal(centre, covariance + posterior).logpdf(X),
    )
    assert_allclose(D.BayesianGaussian(covariance).fit(X).mean_covariances_[0], covariance / 7)


def test_the_conjugate_prior_gives_students_density():
    X, mean, scale = blobs(n=7, d=3, classes=1)[0], np.ones(3), np.eye(3) + 0.2
    gap, freedom = X.mean(axis=0) - mean, 5 + 7 - 3 + 1
    scatter = scale + 7 * np.cov(X.T, bias=True) + 2 * 7 / 9 * np.outer(gap, gap)
    centre, shape = mean + 7 / 9 * gap, scatter * 10 / (9 * freedom)
    prior = {"mean_precision_prior": 2, "covariance_prior": scale, "degrees_of_freedom_prior": 5}
    density = D.BayesianGaussian(mean_prior=mean, **prior).fit(X)
    assert_allclose(
        density.score_samples(X), stats.multivariate_t(centre, shape, freedom).logpdf(X)
    )
    marginal = stats.multivariate_t(centre[1:], shape[1:, 1:], freedom).logpdf(X[:, 1:])
    assert_allclose(density.score_samples(X * [np.nan, 1, 1]), marginal)
    assert_allclose(density.mean_covariances_[0], scatter / (9 * (freedom - 2)))


@pytest.mark.parametrize("d", [30, 3000])
def test_the_default_prior_works_with_fewer_rows_than_columns(d):
    y = np.arange(120) % 2
    X = np.random.default_rng(0).normal(size=(120, d)) + y[:, None] * 3 / d**0.25
    assert mr.BayesClassifier(D.BayesianGaussian()).fit(X[:20], y[:20]).score(X[20:], y[20:]) > 0.9


def test_a_users_own_formula_on_a_grid_and_by_likelihood():
    def uniform(X, top):
        return np.where((X >= 0) & (top >= X), -np.log(top), -np.inf)

    X, tops = np.array([[4.0], [7], [2], [8]]), np.linspace(0.005, 9.995, 1000)
    grid = D.GridPosterior(uniform, [tops])
    for row in X:
        grid.partial_fit([row])
    expected = (tops >= 8) / tops**4
    assert_allclose(grid.posterior_[0], expected / expected.sum())
    predictive = (8**-4 - 10**-4) / 4 / ((8**-3 - 10**-3) / 3)
    assert np.exp(grid.score_samples([[1.0]])) == pytest.approx(predictive, rel=1e-5)
    assert D.MaximumLikelihood(uniform, [20]).fit(X).parameters_ == pytest.approx(8, abs=1e-6)
    with pytest.raises(mr.InputError, match="impossible at `start`"):
        D.MaximumLikelihood(uniform, [5]).fit(X)


def test_a_joint_table_sees_what_single_columns_cannot():
    X = RANDOM.integers(2, size=(200, 2))
    y = X[:, 0] ^ X[:, 1]
    assert mr.BayesClassifier(D.Categorical(joint=True)).fit(X, y).score(X, y) == 1
    assert mr.BayesClassifier(D.Categorical()).fit(X, y).score(X, y) < 0.8


def test_a_joint_table_uses_incomplete_rows():
    rows = [[0, 0]] * 3 + [[0, 1]] + [[1, 1]] * 2 + [[1, np.nan]] * 4
    density = D.Categorical(0, joint=True).fit(rows)
    assert_allclose(density.probabilities_[0][0], [[0.3, 0.1], [0, 0.6]], atol=1e-8)
    assert_allclose(np.exp(density.score_samples([[np.nan, 1], [7, 1]])), 0.7)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_and_counts_beside_a_gaussian_block(frame, tmp_path):
    X, y = blobs(n=120, d=2)
    knots = RANDOM.poisson(1 + y)
    wood = np.array(["oak", "ash", "elm"])[(y + RANDOM.integers(2, size=120)) % 3]
    table = frame({"a": X[:, 0], "wood": wood, "knots": knots, "b": X[:, 1]})
    rule = mr.BayesClassifier(D.Independent([(["a", "b"], D.Gaussian()), ("knots", D.Poisson())]))
    numbers = D.Gaussian().fit(X, y).log_density(X) + D.Poisson().fit(
        knots[:, None], y
    ).log_density(knots[:, None])
    text = [[(np.sum(wood[y == k] == value) + 1) / 43 for k in range(3)] for value in wood]
    decider = mr.MinimumRisk(rule, calibrate=False).fit(table, y)
    mr.save(decider, tmp_path / "rule")
    unseen = frame({"a": X[:, 0], "wood": ["yew", None] * 60, "knots": knots, "b": X[:, 1]})
    for rows, joint in (table, np.exp(numbers) * text), (unseen, np.exp(numbers)):
        expected = joint / joint.sum(axis=1, keepdims=True)
        assert_allclose(mr.load(tmp_path / "rule").predict_proba(rows), expected)
        assert_allclose(rule.fit(table, y).predict_proba(rows), expected)
    assert set(rule.density_.sample(50, random_state=0)[:, 1]) == {"oak", "ash", "elm"}
    with pytest.raises(mr.InputError, match="column 'wood': Gaussian cannot model text"):
        D.Independent(remainder=D.Gaussian()).fit(table)


def test_a_later_batch_may_bring_new_text():
    density = D.Categorical(0).partial_fit([["oak"], ["oak"]]).partial_fit([["ash"], ["oak"]])
    assert_allclose(np.exp(density.score_samples([["ash"], ["oak"]])), [0.25, 0.75])


def test_gamma_refuses_a_spread_that_it_cannot_resolve():
    with pytest.raises(mr.InputError, match="column 1: its spread is too small"):
        D.Gamma().fit(POSITIVE + 1.7e9)


def test_whole_measurements_keep_their_order():
    X, y = np.repeat([0, 1, 2, 7, 8, 9], 10)[:, None], np.repeat([0, 1], 30)
    assert mr.BayesClassifier(D.Independent()).fit(X, y).predict([[10], [8.5]]).tolist() == [1, 1]
