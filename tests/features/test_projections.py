"""PCA, Fisher's variates and the Foley-Sammon vectors, against formulas and published figures."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg
from scipy.stats import chi2
from sklearn import decomposition
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.utils import estimator_checks

import minrisk as mr

from datasets import TIMESTAMP, blobs, shared

LINEAR = [
    mr.PCA(),
    mr.PCA(2, whiten=True, standardize=True),
    mr.FisherProjection(),
    mr.FoleySammon(),
]
every = pytest.mark.parametrize("estimator", LINEAR, ids=str)
tall_and_wide = pytest.mark.parametrize("shape", [(90, 5), (24, 60)], ids=str)


def scatters(X, y):
    within = X - np.array([X[y == k].mean(axis=0) for k in range(y.max() + 1)])[y]
    centred = X - X.mean(axis=0)
    return centred.T @ centred - within.T @ within, within.T @ within


@every
def test_scikit_learn_contract(estimator):
    name = type(estimator).__name__
    estimator_checks.check_estimator(estimator, on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)


@every
@tall_and_wide
def test_shift_row_order_and_a_constant_column(estimator, shape):
    X, y = blobs(*shape)
    X = np.round(X * 2**20) / 2**20
    expected = clone(estimator).fit_transform(X, y)
    moved = np.column_stack([np.full(len(X), 0.1), X + TIMESTAMP])
    assert_allclose(
        clone(estimator).fit(moved[::-1], y[::-1]).transform(moved), expected, atol=1e-4
    )


@every
@tall_and_wide
def test_weights_are_copies_or_ratios(estimator, shape):
    X, y = blobs(*shape)
    weights = np.arange(len(X)) % 4
    copied = clone(estimator).fit(X.repeat(weights, axis=0), y.repeat(weights)).transform(X)
    assert_allclose(clone(estimator).fit(X, y, weights).transform(X), copied, atol=1e-8)
    small = clone(estimator).fit(X, y, np.full(len(X), 1e-3)).transform(X)
    assert_allclose(small, clone(estimator).fit_transform(X, y), atol=1e-8)


@every
@tall_and_wide
def test_batches_equal_one_fit(estimator, shape):
    X, y = blobs(*shape)
    batched = clone(estimator)
    options = {} if isinstance(estimator, mr.PCA) else {"classes": [0, 1, 2]}
    for rows in np.split(np.arange(len(X)), [1, 3, 10]):
        batched.partial_fit(X[rows], y[rows], **options)
    assert_allclose(batched.transform(X), clone(estimator).fit_transform(X, y), atol=1e-8)


@every
def test_merged_moments_equal_one_fit(estimator):
    X, y = blobs()
    merged = mr.Moments.of(X[:40], y[:40], 3) + mr.Moments.of(X[40:], y[40:], 3)
    expected = clone(estimator).fit_transform(X, y)
    assert_allclose(clone(estimator).fit_moments(merged).transform(X), expected, atol=1e-10)


@every
@tall_and_wide
def test_save_and_load_with_gaps(estimator, shape, tmp_path):
    X, y = blobs(*shape, gaps=0.03)
    frame = pd.DataFrame(X).add_prefix("c")
    fitted = clone(estimator).fit(frame, y)
    mr.save(fitted, tmp_path / "map")
    loaded = mr.load(tmp_path / "map")
    assert np.isfinite(fitted.transform(frame)).all()
    assert_array_equal(loaded.transform(frame), fitted.transform(frame))
    assert_array_equal(loaded.components_, fitted.components_)


@every
def test_a_refused_fit_is_no_fit(estimator):
    X, y = blobs()
    fitted = clone(estimator).fit(X, y)
    X[4, 2] = np.inf
    with pytest.raises(mr.InputError, match="row 5, column 3"):
        fitted.transform(X)
    with pytest.raises(mr.InputError, match="row 5, column 3"):
        fitted.fit(X, y)
    assert not fitted.__sklearn_is_fitted__()


@pytest.mark.parametrize(
    "estimator",
    [mr.PCA(5), mr.PCA(0), mr.PCA(1.5), mr.PCA("mle"), mr.FisherProjection(3), mr.FoleySammon(5)],
    ids=str,
)
def test_impossible_sizes_are_refused(estimator):
    with pytest.raises(mr.InputError, match="n_components"):
        estimator.fit(*blobs())


@pytest.mark.parametrize("shape", [(90, 5), (300, 60), (24, 60), (100, 400)], ids=str)
@pytest.mark.parametrize("size", [3, 0.8])
@pytest.mark.parametrize("whiten", [False, True])
def test_pca_equals_the_singular_value_decomposition(shape, size, whiten):
    X, _ = blobs(*shape)
    ours = mr.PCA(size, whiten=whiten).fit(X)
    theirs = decomposition.PCA(size, whiten=whiten, svd_solver="full").fit(X)
    for name in (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    scores = theirs.transform(X)
    assert_allclose(ours.transform(X), scores, atol=1e-9)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-9)


def test_usarrests():
    table = pl.read_csv(shared("usarrests.csv")).drop("state")
    pca = mr.PCA(standardize=True).fit(table)
    published = [1.5748783, 0.9948694, 0.5971291, 0.4164494]
    assert_allclose(np.sqrt(pca.explained_variance_), published, atol=5e-8)
    assert_allclose(pca.inverse_transform(pca.transform(table)), table.to_numpy())


def test_pca_at_the_offset_of_a_timestamp():
    X = np.tile([[2, 1], [-2, -1], [4, 2], [-4, -2]], (5, 1)) + TIMESTAMP
    pca = mr.PCA().fit(X)
    assert_allclose(pca.explained_variance_, [250 / 19])
    assert_allclose(pca.components_, [[2, 1] / np.sqrt(5)])
    both = mr.PCA(2, whiten=True).fit(X)
    assert_allclose(both.components_, [[2, 1], [-1, 2]] / np.sqrt(5))
    assert not both.transform(X)[:, 1].any()


@pytest.mark.parametrize("shape", [(200, 40), (30, 40)], ids=str)
def test_pca_keeps_columns_of_small_units(shape):
    X, _ = blobs(*shape)
    X *= np.random.default_rng(0).permutation(np.logspace(-6, 6, 40))
    white = mr.PCA(whiten=True).fit_transform(X)
    assert_allclose(np.cov(white.T), np.eye(min(len(X) - 1, 40)), atol=1e-5)


def test_a_tie_for_the_sign_goes_to_the_first_column():
    for seed in range(10):
        X = np.random.default_rng(seed).normal(size=(20, 2))
        assert (mr.PCA(standardize=True).fit(X).components_[:, 0] > 0).all()


def test_gaps_do_not_shrink_the_variance():
    random = np.random.default_rng(0)
    X = random.multivariate_normal([0, 0], [[2, 1], [1, 2]], 20_000)
    X[random.random(X.shape) < 0.3] = np.nan
    pca = mr.PCA().fit(X)
    assert_allclose(pca.explained_variance_, [3, 1], rtol=0.04)
    assert_allclose(pca.inverse_transform(pca.transform([[2, np.nan]])), [[2, 1]], atol=0.06)


def test_fisher_solves_the_generalised_eigenproblem():
    X, y = blobs(200, 6, classes=4)
    between, within = scatters(X, y)
    values, vectors = linalg.eigh(between, within)
    fisher = mr.FisherProjection().fit(X, y)
    assert_allclose(fisher.eigenvalues_, values[:2:-1])
    assert_allclose(np.abs(fisher.scalings_), np.abs(vectors[:, :2:-1]) * np.sqrt(196))
    wilks = linalg.det(within) / linalg.det(within + between)
    assert mr.FisherProjection(1).fit(X, y).wilks_lambda_ == pytest.approx(wilks)
    scores = fisher.transform(X)
    correlations = [
        np.corrcoef(*pair)[0, 1] for pair in zip(scores.T, fisher.centroids_[y].T, strict=True)
    ]
    assert_allclose(fisher.canonical_correlations_, correlations)


def test_fisher_on_the_irises():
    X, y = load_iris(return_X_y=True)
    fisher = mr.FisherProjection().fit(X, y)
    deviations = np.sqrt(scatters(X, y)[1].diagonal() / 147)
    assert_allclose(fisher.standardized_components_, fisher.components_ * deviations)
    table = fisher.table()
    assert_allclose(table["eigenvalue"], [32.1919, 0.2854], atol=1e-4)
    assert_allclose(table["wilks_lambda"], [1 / 33.1919 / 1.2854, 1 / 1.2854], rtol=1e-4)
    assert table["p_value"][1] == pytest.approx(chi2.sf(145.5 * np.log(1.28539), 3), rel=1e-3)


@tall_and_wide
def test_fisher_ignores_units(shape):
    X, y = blobs(*shape)
    rescaled = X * np.logspace(-9, 9, shape[1])
    expected = mr.FisherProjection().fit_transform(X, y)
    assert_allclose(mr.FisherProjection().fit_transform(rescaled, y), expected, atol=1e-8)


def test_fisher_with_a_redundant_and_a_perfect_column():
    X, y = blobs(classes=2)
    expected = mr.FisherProjection().fit_transform(X, y)
    assert expected[y == 1].mean() > 0
    wider = np.column_stack([X, X[:, 0] - X[:, 1]])
    assert_allclose(mr.FisherProjection().fit_transform(wider, y), expected, atol=1e-9)
    perfect = mr.FisherProjection().fit(np.column_stack([X, y]), y)
    assert_array_equal(perfect.transform(np.column_stack([X, y]))[:, 0] > 0, y)
    assert perfect.table()["p_value"][0] is None


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("spread", [0, 2])
def test_each_foley_sammon_vector_is_the_best_that_is_left(classes, spread):
    X, y = blobs(200, 6, classes)
    X *= np.logspace(-spread, spread, 6)
    between, within = scatters(X, y)
    found = mr.FoleySammon(6).fit(X, y)
    assert_allclose(found.components_ @ found.components_.T, np.eye(6), atol=1e-12)
    for j, w in enumerate(found.components_):
        free = linalg.null_space(found.components_[:j]) if j else np.eye(6)
        best = linalg.eigvalsh(free.T @ between @ free, free.T @ within @ free)[-1]
        assert_allclose([found.ratios_[j], w @ between @ w / (w @ within @ w)], best, 1e-6, 1e-12)


def test_foley_sammon_when_the_first_vector_leaves_nothing():
    X = np.vstack([np.eye(3), -np.eye(3)] * 2) + np.repeat([[0, 0, 0], [3, 4, 0]], 6, axis=0)
    found = mr.FoleySammon(3).fit(X, np.repeat([0, 1], 6))
    assert_allclose(found.components_[0], [0.6, 0.8, 0], atol=1e-12)
    assert_allclose(found.components_ @ found.components_.T, np.eye(3), atol=1e-12)
    assert_allclose(found.ratios_, [75 / 4, 0, 0], atol=1e-12)
