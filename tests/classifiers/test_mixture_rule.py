import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

import minrisk as mr

from datasets import SQUARES, TIMESTAMP, blobs, real


def chessboard(n, seed):
    """Nine clouds in a grid, of which neighbours are of different classes."""
    random = np.random.default_rng(seed)
    cell = random.integers(3, size=(n, 2))
    return np.round((6 * cell + random.normal(size=(n, 2))) * 2**20) / 2**20, cell.sum(axis=1) % 2


def test_classes_in_several_parts_are_told_apart():
    rule = mr.MixtureDiscriminant().fit(*chessboard(900, 0))
    assert rule.n_components_.min() >= 4
    assert rule.score(*chessboard(3000, 1)) > 0.985  # the Bayes rule gets about 0.996


def test_normal_classes_keep_one_component():
    assert mr.MixtureDiscriminant().fit(*blobs(1500, 8)).n_components_.tolist() == [1, 1, 1]


def test_one_component_is_the_quadratic_rule():
    X, y = SQUARES
    rule = mr.MixtureDiscriminant(1).fit(np.column_stack([X, X.sum(axis=1)]), y)
    assert_allclose(rule.predict_proba([[3, 3, 6]])[0, 1], 0.833925, atol=1e-6)


def test_the_density_is_the_sum_of_its_components_and_a_gap_is_integrated_out():
    X, y = chessboard(300, 0)
    density = mr.MixtureDiscriminant(4).fit(X, y).density_
    covariances = [density.shape_.covariance(j) for j in range(len(density.owners_))]
    owned = (density.owners_[:, None] == [0, 1]) * density.weights_[:, None]
    pairs = list(zip(density.means_, covariances, strict=True))
    whole = [stats.multivariate_normal.pdf([5, 7], m, c) for m, c in pairs]
    first = [stats.norm.pdf(5, m[0], np.sqrt(c[0, 0])) for m, c in pairs]
    assert_allclose(np.exp(density.log_density([[5, 7], [5, np.nan]])), [whole, first] @ owned)
    assert_allclose(density.sample(9000, 1, 0).mean(axis=0), X[y == 1].mean(axis=0), atol=0.2)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_units_offsets_and_constant_columns_change_no_decision(gaps):
    X, y = chessboard(400, 0)
    X[np.random.default_rng(0).random(X.shape) < gaps] = np.nan
    whole = ~np.isnan(X).any(axis=1)
    expected = mr.MixtureDiscriminant().fit(X, y).predict_proba(X)
    for other in X * [1e-9, 1e12], X + TIMESTAMP:
        assert_allclose(
            mr.MixtureDiscriminant().fit(other, y).predict_proba(other), expected, atol=1e-4
        )
    wider = np.column_stack([X, np.full(400, 0.1)])
    assert mr.MixtureDiscriminant().fit(wider, y).score(wider[whole], y[whole]) > 0.98


def test_tiny_classes_under_a_policy(tmp_path):
    X, y = chessboard(300, 0)
    X, y = np.vstack([X, [[40, 0], [0, 40], [1, 41]]]), np.append(y, [2, 3, 3])
    assert mr.held_out(mr.MixtureDiscriminant(), X, y, cv=3).error < 0.08
    rule = mr.MinimumRisk(mr.MixtureDiscriminant(4), mr.Policy(reject_cost=0.3)).fit(X, y)
    assert rule.predict(X[-3:]).tolist() == [2, 3, 3]
    mr.save(rule, tmp_path / "rule")
    assert_array_equal(mr.load(tmp_path / "rule").predict_proba(X), rule.predict_proba(X))


def test_replicates_do_not_earn_components():
    random = np.random.default_rng(0)
    groups = np.arange(40).repeat(10)
    X, y = random.normal(size=(40, 3))[groups] + random.normal(0, 0.01, (400, 3)), groups % 2
    assert mr.MixtureDiscriminant().fit(X, y).n_components_.max() == 16
    assert mr.MixtureDiscriminant().fit(X, y, groups=groups).n_components_.max() <= 4


def test_pen_digits_are_read_as_well_as_by_the_published_neighbour_rules():
    rule = mr.MixtureDiscriminant().fit(*real("pendigits-train"))
    assert rule.score(*real("pendigits-test")) > 0.9734  # the worst of k = 1 to 11


def test_scikit_learn_contract():
    check_estimator(mr.MixtureDiscriminant(), on_skip=None)
