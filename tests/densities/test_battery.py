"""One battery for every density: each has a true model, whose columns are independent."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

import minrisk as mr
from minrisk import densities as D


class Case(NamedTuple):
    density: Any
    truth: Any
    """The distribution of each cell."""
    error: float = 0.005
    """The Kullback-Leibler divergence allowed with 4,000 rows."""


NORMAL, SKEWED = stats.norm(5, 2), stats.gamma(3, scale=2)
GRID = [np.linspace(4.5, 5.5, 9), np.linspace(1.5, 2.5, 9)]
CASES = [
    Case(D.Gaussian(), NORMAL),
    Case(D.BayesianGaussian(), NORMAL),
    Case(D.Independent(), NORMAL),
    Case(D.MaximumLikelihood("norm", [0, 1]), NORMAL),
    Case(D.GridPosterior("norm", GRID), NORMAL),
    *(Case(D.Exponential(prior), stats.expon(scale=3)) for prior in (None, (2, 5))),
    *(Case(D.Rayleigh(prior), stats.rayleigh(scale=3)) for prior in (None, (2, 5))),
    *(Case(D.Maxwell(prior), stats.maxwell(scale=3)) for prior in (None, (2, 5))),
    *(Case(density, SKEWED) for density in (D.Gamma(), D.Gamma(3), D.Gamma(3, (2, 5)))),
    Case(D.Beta(), stats.beta(2, 5)),
    *(Case(D.Poisson(prior), stats.poisson(4)) for prior in (None, (2, 1))),
    *(Case(D.Bernoulli(prior), stats.bernoulli(0.3)) for prior in (None, (1, 2))),
    *(Case(D.Binomial(9, prior), stats.binom(9, 0.3)) for prior in (None, (1, 2))),
    *(Case(D.Categorical(joint=joint), stats.binom(3, 0.4)) for joint in (False, True)),
    *(
        Case(D.Parzen(width, window, metric), NORMAL, 0.1)
        for width, window, metric in [
            ("auto", "gaussian", "scaled"),
            (0.8, "epanechnikov", "mahalanobis"),
            (2.0, "hypercube", "euclidean"),
        ]
    ),
    Case(D.SeriesParzen(1.0, metric="euclidean"), NORMAL, 0.1),
]
IMPROPER = [
    Case(D.NeighborDensity(), NORMAL),
    Case(D.Multinomial(), stats.poisson(4)),
    Case(D.Multinomial(2.0), stats.poisson(4)),
]


def over(cases):
    return pytest.mark.parametrize(
        "case", cases, ids=lambda case: " ".join(str(case.density).split())[:60]
    )


def rows(case, n, d=2, seed=0):
    return case.truth.rvs(size=(n, d), random_state=seed).astype(float)


def is_discrete(case):
    return hasattr(case.truth, "pmf")


@over(CASES)
def test_it_integrates_to_one(case):
    X = rows(case, 40)
    density = clone(case.density).fit(X)
    if is_discrete(case):
        axes = density.categories_ if isinstance(density, D.Categorical) else [np.arange(60)] * 2
        assert np.exp(density.score_samples(list(itertools.product(*axes)))).sum() == pytest.approx(
            1
        )
        return
    low, high = case.truth.support()
    edges = np.linspace(max(low, -15), min(high, 25 if low < 0 else 70), 301)
    middles = (edges[1:] + edges[:-1]) / 2
    grid = np.stack(np.meshgrid(middles, middles), axis=-1).reshape(-1, 2)
    total = np.exp(density.score_samples(grid)).sum() * (edges[1] - edges[0]) ** 2
    assert total == pytest.approx(1, abs=0.012 if "hypercube" in str(density) else 0.002)


@over(CASES)
def test_it_recovers_the_truth(case):
    density, X = clone(case.density).fit(rows(case, 4000)), rows(case, 2000, seed=1)
    truth = (case.truth.logpmf if is_discrete(case) else case.truth.logpdf)(X).sum(axis=1)
    is_typical = truth > np.quantile(truth, 0.005) - 1e-9
    assert abs(np.mean((truth - density.score_samples(X))[is_typical])) < case.error


@over([case for case in CASES if hasattr(case.density, "sample")])
def test_samples_follow_the_density(case):
    X = rows(case, 30, d=1)
    density = clone(case.density).fit(X)
    drawn = density.sample(20_000, random_state=0)[:, 0]
    cut = np.median(X)
    if is_discrete(case):
        below, step = np.arange(cut + 0.5).astype(int), 1
        below = np.intersect1d(below, X) if isinstance(density, D.Categorical) else below
    else:
        edges, step = np.linspace(max(case.truth.support()[0], -30), cut, 8001, retstep=True)
        below = edges[1:] - step / 2
    share = np.exp(density.score_samples(below[:, None])).sum() * step
    assert np.mean(drawn <= cut) == pytest.approx(share, abs=0.012)


@over([case for case in CASES + IMPROPER if hasattr(case.density, "partial_fit")])
def test_merged_parts_equal_the_whole(case):
    X, y = rows(case, 90), np.arange(90) // 30
    merged = clone(case.density)
    for part in np.split(np.arange(90), [25, 26, 70]):
        merged.partial_fit(X[part], y[part], classes=[0, 1, 2])
    whole = clone(case.density).fit(X, y)
    assert_allclose(
        np.exp(merged.log_density(X)), np.exp(whole.log_density(X)), rtol=1e-7, atol=1e-12
    )


@over(CASES + IMPROPER)
def test_weights_are_copies(case):
    X, weights = rows(case, 60), np.arange(60) % 4
    weighted = clone(case.density).fit(X, sample_weight=weights).score_samples(X)
    assert_allclose(
        weighted, clone(case.density).fit(X.repeat(weights, axis=0)).score_samples(X), atol=1e-6
    )


@over(CASES + IMPROPER)
def test_it_is_a_classifier_that_copes_with_gaps_and_is_saved(case, tmp_path):
    X = rows(case, 200)
    y = np.where(X[:, 0] + X.std() * np.random.default_rng(0).normal(size=200) > X.mean(), "a", "b")
    X[::17, 0] = X[::23, 1] = np.nan
    rule = mr.BayesClassifier(case.density).fit(X, y)
    joint = np.exp(rule.density_.log_density(X)) * rule.priors_
    assert_allclose(rule.predict_proba(X), joint / joint.sum(axis=1, keepdims=True), atol=1e-9)
    assert mr.held_out(rule, X, y, cv=3).error < 0.45
    mr.save(rule, tmp_path / "rule")
    assert_array_equal(mr.load(tmp_path / "rule").predict_proba(X), rule.predict_proba(X))


@over(CASES + IMPROPER)
def test_an_infinity_is_refused(case):
    X = rows(case, 30)
    fitted = clone(case.density).fit(X)
    X[4, 1] = np.inf
    for call in fitted.log_density, clone(case.density).fit:
        with pytest.raises(mr.InputError, match="row 5, column 2: infinity"):
            call(X)
