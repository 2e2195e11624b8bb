import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.special import logsumexp
from sklearn import mixture as peer
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

import minrisk as mr
from minrisk import GaussianMixture, Mixture
from minrisk import densities as D
from minrisk.core.errors import InputError
from minrisk.core.inputs import Sample
from minrisk.densities.em import expect, mixed
from minrisk.densities.normal_components import Normals, shared_moments

from datasets import TIMESTAMP, blobs, shared

every_type = pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])


def quantiles(n, mean=0.0):
    return mean + stats.norm.ppf((np.arange(n)[:, None] + 0.5) / n)


def two_clouds(gap=5.0, n=100, d=3):
    X = np.random.default_rng(0).normal(size=(2 * n, d))
    return np.round(X * 2**20) / 2**20 + gap * (np.arange(2 * n) >= n)[:, None]


def with_gaps(X, share=0.15):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("name", "unit", "count", "kind", "low", "high"),
    [
        ("faithful", 1, 2, "full", -1130.2645, -1130.2635),
        ("faithful", 1, 3, "tied", -1126.326, -1126.3),
        ("galaxies", 1000, 3, "full", -203.17925, -203.17915),
    ],
)
def test_published_log_likelihoods(name, unit, count, kind, low, high, seed):
    X = pl.read_csv(shared(f"{name}.csv")).to_numpy() / unit
    assert low < GaussianMixture(count, kind, random_state=seed).fit(X).score(X) * len(X) < high


def test_tiny_units():
    X = np.array([[-1], [0], [1], [9], [10], [11]]) * 1e-4
    assert_allclose(GaussianMixture(2).fit(X).means_.ravel(), [0, 10e-4], atol=1e-12)


def test_no_early_stop_and_fewer_passes_than_plain_em():
    X = np.vstack([quantiles(400), quantiles(100, 2)])
    fast, plain = (GaussianMixture(2, algorithm=a).fit(X) for a in ("auto", "em"))
    assert_allclose(fast.weights_, [0.8, 0.2], atol=0.015)
    assert fast.converged_
    assert fast.score(X) >= plain.score(X)
    assert 3 * fast.n_iter_ < plain.n_iter_
    with pytest.warns(ConvergenceWarning):
        assert not GaussianMixture(2, max_iter=3).fit(X).converged_


@pytest.mark.parametrize("form", ["plain", "rescaled", "stray", "counted"])
def test_rounded_values_are_not_clusters(form):
    X, weights = np.round(2 * quantiles(200)), None
    if form == "counted":
        X, weights = np.unique(X, axis=0, return_counts=True)
    X = {"rescaled": 0.1 * X + 7, "stray": np.vstack([X, [[0.37]]])}.get(form, X)
    assert GaussianMixture("auto").fit(X, sample_weight=weights).n_components_ == 1
    fits = (GaussianMixture(k, n_init=1, tol=1e-5) for k in (1, 2, 7, 12))
    assert np.argmin([fit.fit(X, sample_weight=weights).bic(X, weights) for fit in fits]) == 0


def test_two_maxima_and_a_saddle_with_known_weights_and_variances():
    x = np.vstack([quantiles(20, -2), quantiles(40, 2)])

    def log_likelihood(means):
        return np.log(stats.norm.pdf(x, means) @ [1 / 3, 2 / 3]).sum()

    known = {"weights": [1 / 3, 2 / 3], "covariances": [1, 1]}
    heights = []
    for start in [-1, 1], [1, -1]:
        top = optimize.minimize(lambda means: -log_likelihood(means), start)
        fit = GaussianMixture(2, means_init=start, **known).fit(x)
        assert_allclose(fit.means_.ravel(), top.x, atol=1e-4)
        assert_allclose(fit.lower_bound_ * 60, -top.fun)
        heights.append(-top.fun)
    assert heights[0] > heights[1] + 1
    assert_allclose(GaussianMixture(2, means_init=[0, 0], **known).fit(x).means_, x.mean())
    best = GaussianMixture(2, **known).fit(x)
    assert_allclose(best.score(x) * 60, heights[0])
    assert_allclose(best.bic(x), 2 * np.log(60) - 2 * heights[0])


@every_type
@pytest.mark.parametrize("d", [1, 5, 19])
def test_plain_steps_equal_scikit_learn(kind, d):
    X, _ = blobs(400, d)
    shapes = {"full": [np.eye(d)] * 3, "tied": np.eye(d), "diag": np.ones((3, d))}
    options = {
        "covariance_type": kind,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": X[:3] / 4,
        "precisions_init": np.array(shapes.get(kind, np.ones(3))) / 2,
        "max_iter": 4,
        "tol": 0,
        "reg_covar": 0.01,
    }
    ours = GaussianMixture(3, algorithm="em", **options).fit(X)
    with warnings.catch_warnings(action="ignore"):
        theirs = peer.GaussianMixture(3, init_params="random", **options).fit(X)
    for name in "weights_", "means_", "covariances_", "precisions_", "n_iter_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    for name in "predict", "predict_proba", "score_samples", "bic", "aic":
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-10)


@every_type
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_the_likelihood_never_falls(kind, gaps):
    X = with_gaps(np.round(2 * blobs(200, 3)[0]), gaps)
    fit = GaussianMixture(2, kind, n_init=1).fit(X)
    assert fit.n_iter_ > 5
    assert np.diff(fit.lower_bounds_).min() > -1e-10
    assert_allclose(fit.lower_bound_, fit.score(X))


@pytest.mark.parametrize("kind", ["full", "tied", "diag"])
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_units_offsets_and_constant_columns_change_nothing(kind, gaps):
    X = with_gaps(two_clouds(2), gaps)
    expected = GaussianMixture(2, kind).fit(X).predict_proba(X)
    for other in X * [1e-9, 1, 1e12], X + TIMESTAMP, np.column_stack([X, np.full(200, 0.1)]):
        assert_allclose(
            GaussianMixture(2, kind).fit(other).predict_proba(other), expected, atol=2e-3
        )


def test_a_redundant_column_is_ignored_and_still_described():
    X, widen = two_clouds(), np.column_stack([np.eye(3), [1, -2, 0.5]])
    narrow, wide = GaussianMixture(2).fit(X), GaussianMixture("auto").fit(X @ widen)
    assert_allclose(wide.bic(X @ widen), narrow.bic(X))
    assert_allclose(wide.means_, narrow.means_ @ widen, atol=1e-7)
    assert_allclose(wide.covariances_, widen.T @ narrow.covariances_ @ widen, atol=1e-7)


@every_type
@pytest.mark.parametrize("stray", [[1e9, 1e9, 1e9], [1e9, 0, 0], [40, -40, 0]])
def test_a_wild_row_gets_a_guarded_component_and_spoils_no_other(kind, stray):
    X = np.vstack([two_clouds(8), stray])
    fit = GaussianMixture("auto", kind).fit(X)
    order = np.argsort(-fit.weights_.round(6), kind="stable")
    assert_allclose(fit.means_[order], [X[:100].mean(0), X[100:200].mean(0), stray], atol=1e-6)
    assert fit.guarded_[order].tolist() == [False, False, kind != "tied"]
    assert fit.score_samples([stray])[0] < fit.score_samples(X).max()


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_a_wild_row_among_more_than_the_starts_are_compared_on(kind):
    X = np.vstack([two_clouds(8, n=100_000, d=2), [1e9, -1e9]])
    fit = GaussianMixture(3, kind, n_init=2).fit(X)
    assert_allclose(fit.means_, [[0, 0], [8, 8], [1e9, -1e9]], atol=0.02)


@pytest.mark.parametrize("share", [0.1, 0.8])
def test_few_rows_of_many_columns_with_gaps(share):
    fit = GaussianMixture(2, "diag").fit(X := with_gaps(two_clouds(9, n=22, d=300), share))
    assert_array_equal(fit.predict(X), np.repeat([0, 1], 22))


@pytest.mark.parametrize(("d", "count"), [(1, 1), (3, 20), (11, 3), (12, 3), (70, 2)])
@pytest.mark.parametrize("diagonal", [False, True])
def test_shared_moments_equal_weighted_ones(d, count, diagonal):
    X, random = two_clouds(n=61, d=d), np.random.default_rng(0)
    shares = random.random((122, count))
    shares *= random.random(shares.shape) < np.geomspace(1, 0.1, count)
    found = shared_moments(X + TIMESTAMP, shares, diagonal=diagonal)
    for k, own in enumerate(shares.T):
        scatter = own.sum() * np.atleast_2d(np.cov(X.T, aweights=own, ddof=0))
        assert_allclose(found.scatter[k], scatter.diagonal() if diagonal else scatter, atol=1e-10)
        assert_allclose(found.mean[k] - TIMESTAMP, np.average(X, 0, own), atol=3e-7)


def test_a_row_that_no_component_allows_has_no_likelihood():
    evidence = np.random.default_rng(0).normal(size=(37, 3)) * 300
    evidence[[4, 36]], evidence[5, 0] = -np.inf, -np.inf
    logs = np.log([0.2, 0.3, 0.5])
    assert_allclose(mixed(evidence, logs), logsumexp(evidence + logs, axis=1))


def test_repeated_rows_do_not_become_a_spike():
    X = np.vstack([two_clouds(), np.full((6, 3), 2.5)])
    for count in 2, 3, 5:
        assert np.linalg.eigvalsh(GaussianMixture(count).fit(X).covariances_).min() > 1e-3


def test_tight_far_and_degenerate_clusters():
    X = two_clouds(0)
    tight = np.vstack([X[:100], 1e-4 * X[100:] + 8])
    assert_allclose(GaussianMixture(2).fit(tight).covariances_[1], np.cov(tight[100:].T, ddof=0))
    assert GaussianMixture("auto").fit(two_clouds(1e9)).columns_.tolist() == [0, 1, 2]
    assert_allclose(GaussianMixture(2).fit([[0]] * 3 + [[10]] * 3).means_, [[0], [10]], atol=1e-3)
    assert_array_equal(GaussianMixture("auto").fit(np.ones((5, 2))).means_, [[1, 1]])
    wide = two_clouds(3, n=8, d=40)
    assert_array_equal(GaussianMixture(2).fit_predict(wide), np.repeat([0, 1], 8))


@every_type
def test_weights_are_copies(kind):
    X, copies = two_clouds(2), np.arange(200) % 4
    options = {"n_components": 2, "covariance_type": kind, "tol": 1e-13}
    weighted = GaussianMixture(**options).fit(X, sample_weight=copies)
    repeated = GaussianMixture(**options).fit(X.repeat(copies, axis=0))
    assert_allclose(weighted.covariances_, repeated.covariances_, atol=1e-5)
    assert_allclose(weighted.bic(X, copies), repeated.bic(X.repeat(copies, axis=0)))


def marginal_log_likelihood(X, weights, means, covariances):
    def joint(x, k, seen):
        block = covariances[k][np.ix_(seen, seen)]
        return np.log(weights[k]) + stats.multivariate_normal.logpdf(x[seen], means[k, seen], block)

    return sum(logsumexp([joint(x, k, ~np.isnan(x)) for k in (0, 1)]) for x in X)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_missing_cells_reach_a_maximum_of_the_marginal_likelihood(kind):
    X = with_gaps(two_clouds(3, n=30))
    X = X[~np.isnan(X).all(axis=1)]
    fit = GaussianMixture(2, kind, tol=1e-12).fit(X)
    spread = fit.covariances_ if kind == "full" else fit.covariances_[:, None] * np.eye(3)
    top = marginal_log_likelihood(X, fit.weights_, fit.means_, spread)
    assert_allclose(fit.score(X) * len(X), top)
    for step in -0.003, 0.003:
        assert marginal_log_likelihood(X, fit.weights_, fit.means_ + step, spread) < top
        assert marginal_log_likelihood(X, fit.weights_, fit.means_, spread * (1 + step)) < top


def test_labelled_rows():
    X, y = blobs(120)
    known, rule = GaussianMixture(3).fit(X, labels=y), mr.QuadraticDiscriminant().fit(X, y)
    assert_allclose(known.predict_proba(X), rule.predict_proba(X), atol=1e-10)
    X, labels = two_clouds(), np.full(200, None)
    labels[[0, 199]] = "z", "a"
    fit = GaussianMixture(2).fit(X, labels=labels)
    assert fit.classes_[fit.predict(X)].tolist() == ["z"] * 100 + ["a"] * 100
    labels[199] = None
    assert (
        GaussianMixture("auto").fit(X, labels=labels).predict(X).tolist() == [0] * 100 + [1] * 100
    )


@pytest.mark.parametrize(
    ("rule", "kind"),
    [(mr.LinearDiscriminant, "tied"), (mr.QuadraticDiscriminant, "full"), (mr.NaiveBayes, "diag")],
)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_unlabelled_rows_update_a_classifier_as_if_all_were_fitted_together(rule, kind, gaps):
    X, y = with_gaps(two_clouds(2), gaps), np.repeat([0, 1], 100)
    has_label = np.arange(200) % 5 == 0
    updated = rule().fit(X[has_label], y[has_label]).fit_unlabelled(X[~has_label])
    together = GaussianMixture(2, kind).fit(X, labels=np.where(has_label, y, -1))
    assert_allclose(updated.predict_proba(X), together.predict_proba(X), atol=2e-3)


def test_an_update_ignores_constant_and_redundant_columns():
    X, y = two_clouds(2), np.repeat([0, 1], 100)
    wider = np.column_stack([X, X.sum(axis=1), np.full(200, 0.1)])
    wider[::3, 3] = wider[::4, 4] = wider[1::6, 0] = np.nan
    narrow, wide = (
        mr.QuadraticDiscriminant().fit(A[::5], y[::5]).fit_unlabelled(A).predict_proba(A)
        for A in (X, wider)
    )
    assert_allclose(wide, narrow, atol=2e-3)


def test_the_parts_of_a_pass_add_up():
    X = with_gaps(two_clouds(2))
    fit, rows = GaussianMixture(2).fit(X), Sample(X, np.full(200, -1), np.empty(0))
    model = Normals(fit.weights_, fit.guarded_, 0.0, fit.shape_)
    total = expect(model, rows[:70]) + expect(model, rows[70:])
    assert_allclose(total.log_likelihood, fit.score(X) * 200)
    assert_allclose(total.statistics.scatter, expect(model, rows).statistics.scatter)


def test_many_rows_on_any_number_of_threads(monkeypatch):
    X, fits = two_clouds(4, n=30_000), []
    for threads in "1", "3":
        monkeypatch.setenv("MINRISK_THREADS", threads)
        fits.append(GaussianMixture(2).fit(X))
    assert_array_equal(fits[0].covariances_, fits[1].covariances_)
    assert_allclose(fits[0].means_, [X[:30_000].mean(0), X[30_000:].mean(0)], atol=2e-3)


@every_type
def test_samples_have_the_fitted_moments(kind):
    fit = GaussianMixture(2, kind).fit(np.column_stack([two_clouds(), np.full(200, 7)]))
    rows, codes = fit.sample(20_000)
    assert_allclose(np.bincount(codes) / 20_000, fit.weights_, atol=0.02)
    assert_allclose([rows[codes == k].mean(0) for k in (0, 1)], fit.means_, atol=0.05)


FAMILIES = [
    (D.Poisson(), lambda p: stats.poisson(np.exp(p[0])), [[0.5], [2]]),
    (D.Exponential(), lambda p: stats.expon(scale=np.exp(p[0])), [[-12], [-8]]),
    (D.Binomial(12), lambda p: stats.binom(12, 1 / (1 + np.exp(p[0]))), [[-1], [1]]),
    (D.Gamma(), lambda p: stats.gamma(np.exp(p[0]), scale=np.exp(p[1])), [[1, 0], [3, 0]]),
    (D.Beta(), lambda p: stats.beta(*np.exp(p)), [[1, 2.5], [2.5, 1]]),
]


@pytest.mark.parametrize(("density", "make", "truth"), FAMILIES, ids=[str(f[0]) for f in FAMILIES])
def test_families_reach_the_maximum_that_an_optimiser_finds(density, make, truth):
    x = np.hstack([make(p).rvs(n, random_state=n) for p, n in zip(truth, (90, 210), strict=True)])

    def loss(p):
        parts = [make(each) for each in p[1:].reshape(2, -1)]
        densities = [(part.pmf if hasattr(part, "pmf") else part.pdf)(x) for part in parts]
        return -np.log([p[0], 1 - p[0]] @ np.array(densities)).mean()

    start = np.append(0.3, truth)
    top = optimize.minimize(loss, start, bounds=[(0.1, 0.9), *((p - 2, p + 2) for p in start[1:])])
    fit = Mixture(density, 2).fit(x[:, None])
    assert_allclose([fit.score(x[:, None]), fit.lower_bound_], -top.fun, atol=1e-6)
    assert fit.n_parameters_ == len(start)


def test_latent_classes_with_gaps_and_with_text():
    random = np.random.default_rng(0)
    chances = np.array([[0.9, 0.9, 0.8, 0.1, 0.0, 0.2], [0.1, 0.2, 0.1, 0.9, 0.7, 0.8]])
    X = with_gaps(random.random((1500, 6)) < chances[(random.random(1500) < 0.7) * 1], 0.1)
    bits = Mixture(D.Bernoulli(), "auto").fit(X)
    assert_allclose(bits.density_.probabilities_[np.argsort(bits.weights_)], chances, atol=0.05)
    text = np.where(np.isnan(X), None, np.where(X == 1, "yes", "no"))
    tables = Mixture(D.Categorical(alpha=0), 2).fit(text)
    assert_allclose(tables.bic(text), bits.bic(X))
    assert set(tables.sample(20)[0].ravel()) == {"yes", "no"}


@pytest.mark.parametrize(("density", "value"), [(D.Gamma(), 3.0), (D.Exponential(), 0.0)])
def test_a_family_does_not_collapse_onto_equal_values(density, value):
    X = np.append(stats.gamma(2).rvs(100, random_state=0), [value] * 30)[:, None]
    fit = Mixture(density, 2, n_init=3).fit(X)
    assert fit.converged_
    assert fit.score_samples(X).max() < 3


@pytest.mark.parametrize(
    "estimator",
    [GaussianMixture(), GaussianMixture("auto", "diag", n_init=1), Mixture(D.Exponential())],
    ids=str,
)
def test_scikit_learn_contract(estimator):
    starts = {"check_sample_weight_equivalence_on_dense_data": "its starts are random"}
    expected = None if estimator.n_components == 1 else starts
    check_estimator(estimator, expected_failed_checks=expected, on_skip=None)


@pytest.mark.parametrize(
    "estimator", [GaussianMixture("auto"), GaussianMixture(2, "diag"), Mixture(D.Rayleigh(), 2)]
)
def test_save_and_load(estimator, tmp_path):
    frame = pd.DataFrame(with_gaps(two_clouds() ** 2), columns=list("abc")).assign(d=1.0)
    mr.save(estimator.fit(frame), tmp_path / "rule")
    loaded = mr.load(tmp_path / "rule")
    assert_array_equal(loaded.predict_proba(frame), estimator.predict_proba(frame))
    assert (loaded.bic(frame), loaded.bics_) == (estimator.bic(frame), estimator.bics_)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (GaussianMixture(0), "n_components"),
        (GaussianMixture(201), "201 components"),
        (GaussianMixture(2, "shared"), "covariance_type"),
        (GaussianMixture(2, tol=-1), "tol"),
        (GaussianMixture(2, weights=[0.5, 0.6]), "sum to 1"),
        (GaussianMixture(2, means_init=[[0, 0, 0]]), "shape"),
        (GaussianMixture("auto", means_init=[[0, 0, 0]]), "must be a number"),
        (GaussianMixture(2, "tied", covariances=np.ones((3, 3))), "positive definite"),
        (GaussianMixture(2, resolution=[1, 2]), "resolution"),
        (Mixture(D.Parzen(), 2), "exponential family"),
        (Mixture(D.Poisson(), 2), "whole numbers"),
    ],
)
def test_refusals(estimator, words):
    with pytest.raises(InputError, match=words):
        estimator.fit(two_clouds())


def test_a_bad_cell_or_size_is_refused_by_name():
    with pytest.raises(InputError, match="row 2, column 'b'"):
        GaussianMixture().fit(pd.DataFrame({"a": [1, 2], "b": [0, np.inf]}))
    with pytest.raises(InputError, match="covariance_type='diag'"):
        GaussianMixture(2).fit(np.eye(3, 20_000))
