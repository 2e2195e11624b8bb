import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import minrisk as mr
from minrisk.densities import Gaussian

import textbook
from datasets import blobs


@given(
    st.integers(0, 99),
    st.integers(1, 9),
    st.fixed_dictionaries(
        {
            "covariance_type": st.sampled_from(["full", "diag", "spherical"]),
            "pooling": st.sampled_from([0.0, 0.3, 1.0]),
            "unbiased": st.booleans(),
            "shrinkage": st.sampled_from([0.0, 0.25]),
        }
    ),
    st.booleans(),
)
def test_every_estimate_is_its_formula(seed, d, options, has_target):
    X, y = blobs(d=d, seed=seed)
    if has_target and options["shrinkage"]:
        options["target"] = np.eye(d) + 0.5
    density, queries = Gaussian(**options).fit(X, y), blobs(6, d, seed=seed + 1, gaps=0.2)[0]
    means, covariances = textbook.gaussians(X, y, **options)
    assert_allclose(density.means_, means)
    assert_allclose(density.covariances_, covariances, atol=1e-12)
    expected = textbook.log_densities(queries, means, covariances)
    assert_allclose(density.log_density(queries), expected, atol=1e-10)


def test_small_covariances_are_zeroed():
    X = blobs(n=200, d=6, classes=1)[0] * [1, 10, 100, 1, 1, 1]
    expected = np.cov(X.T, bias=True) * (np.abs(np.corrcoef(X.T)) >= 0.2)
    assert 6 < np.count_nonzero(expected) < 36
    assert_allclose(Gaussian(min_correlation=0.2).fit(X).covariances_[0], expected, atol=1e-9)


def test_zeroing_keeps_a_covariance_positive_definite():
    correlation = np.array([[1, 0.9, 0.9], [0.9, 1, 0.65], [0.9, 0.65, 1]])
    X = Gaussian.known([[0, 0, 0]], correlation).sample(5000, random_state=0)
    covariance = Gaussian(min_correlation=0.8).fit(X).covariances_[0]
    assert covariance[1, 2] == pytest.approx(0, abs=1e-12)
    assert np.linalg.eigvalsh(covariance)[0] > 0.1


@pytest.mark.parametrize("pooling", [0.0, 0.4, 1.0])
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_missing_cells_are_fitted_by_em(covariance_type, pooling):
    X, y = blobs(n=60, d=3, classes=2, gaps=0.12)
    density = Gaussian(covariance_type, pooling=pooling).fit(X, y)
    means, covariances = textbook.em_gaussians(
        X, y, covariance_type=covariance_type, pooling=pooling
    )
    assert_allclose(density.means_, means, atol=1e-6)
    assert_allclose(density.covariances_, covariances, atol=1e-6)


def test_em_is_right_where_dropping_rows_is_biased():
    X = Gaussian.known([[0, 0]], [[1, 0.8], [0.8, 1]]).sample(20_000, random_state=0)
    X[X[:, 0] > 0, 1] = np.nan
    density = Gaussian().fit(X)
    assert_allclose(density.means_[0], 0, atol=0.03)
    assert_allclose(density.covariances_[0], [[1, 0.8], [0.8, 1]], atol=0.04)


def test_a_redundant_column_fills_the_gap_in_another():
    X, y = blobs(d=2)
    wider = np.column_stack([X, X.sum(axis=1)])
    wider[np.arange(0, 30), np.arange(30) % 3] = np.nan
    expected = mr.QuadraticDiscriminant().fit(X, y).predict_proba(X)
    assert_allclose(
        mr.QuadraticDiscriminant().fit(wider, y).predict_proba(wider), expected, atol=1e-5
    )


@pytest.mark.parametrize(
    "estimator", [mr.LinearDiscriminant(), mr.QuadraticDiscriminant()], ids=str
)
def test_gaps_with_no_complete_row(estimator):
    X, y = blobs(n=900, d=12)
    whole = estimator.fit(X[:600], y[:600]).score(X[600:], y[600:])
    X[np.arange(600), np.arange(600) % 12] = np.nan
    assert estimator.fit(X[:600], y[:600]).score(X[600:], y[600:]) > whole - 0.03


def test_a_column_with_no_values_is_ignored():
    X, y = blobs()
    wider = np.column_stack([X, np.full(len(X), np.nan)])
    for kind in "full", "diag", "spherical":
        expected = Gaussian(kind).fit(X, y).log_density(X)
        assert_allclose(Gaussian(kind).fit(wider, y).log_density(wider), expected, atol=1e-6)


def test_wide_data_take_a_path_that_equals_the_dense_one():
    X, y = blobs(n=40, d=300)
    queries = blobs(n=5, d=300, seed=1, gaps=0.02)[0]
    for pooling in 0.0, 1.0:
        wide = Gaussian(pooling=pooling).fit(X, y)
        assert wide.moments_ is None
        dense = Gaussian(pooling=pooling)._absorb(wide.kept_)
        dense._estimate(mr.Moments.of(X, y), len(X))
        assert_allclose(wide.log_density(queries), dense.log_density(queries), rtol=1e-8)


def test_wide_shrinkage_and_its_marginals_are_the_formula():
    X, y = blobs(n=30, d=260)
    queries = np.vstack([X[:2] + 1, blobs(n=3, d=260, seed=1, gaps=0.05)[0]])
    densities = textbook.log_densities(queries, *textbook.gaussians(X, y, pooling=1, shrinkage=0.3))
    found = mr.LinearDiscriminant(shrinkage=0.3).fit(X, y).predict_log_proba(queries)
    assert_allclose(found, textbook.log_posteriors(densities, [1 / 3] * 3), atol=1e-7)


def test_samples_have_the_model_moments():
    means, covariances = [[0, 5], [3, -1]], [[[2, 1], [1, 1]], [[1, 0], [0, 4]]]
    rows = Gaussian.known(means, covariances).sample(40_000, label=0, random_state=0)
    assert_allclose(rows.mean(axis=0), means[0], atol=0.03)
    assert_allclose(np.cov(rows.T), covariances[0], atol=0.04)


def test_score_samples_mixes_the_classes():
    X, y = blobs(n=50)
    densities = np.exp(textbook.log_densities(X, *textbook.gaussians(X, y)))
    assert_allclose(Gaussian().fit(X, y).score_samples(X), np.log(densities @ np.bincount(y) / 50))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariance_type": "round"}, "covariance_type must be one of"),
        ({"shrinkage": 2}, "shrinkage must be a number from 0 to 1"),
        ({"pooling": "yes"}, "pooling must be a number"),
        ({"target": np.eye(4)}, "needs a shrinkage"),
        ({"target": np.eye(3), "shrinkage": 0.1}, r"target must be finite, of shape \(4, 4\)"),
        ({"covariances": -np.eye(4)}, "positive definite"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mr.InputError, match=message):
        Gaussian(**options).fit(*blobs())


def test_no_shrinkage_refuses_a_singular_covariance():
    with pytest.raises(mr.InputError, match=r"class 1 of 3 is singular.*shrinkage='auto'"):
        Gaussian(shrinkage=0).fit(*blobs(n=9))
