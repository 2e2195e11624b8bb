import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize_scalar

import minrisk as mr
from minrisk.densities import NeighborDensity, Parzen, SeriesParzen

import textbook
from datasets import blobs, real

WINDOWS = pytest.mark.parametrize("window", ["gaussian", "epanechnikov", "hypercube"])


def test_a_far_tail():
    i = np.arange(81)
    density = Parzen(1.0, metric="euclidean").fit(np.column_stack([7 * i % 101, 13 * i**2 % 103]))
    assert density.score_samples([[50, 40]]) == pytest.approx(-74.732326, abs=5e-7)


def test_the_metrics_give_densities_in_the_columns_units():
    X = blobs(d=3, classes=1)[0] * [1, 100, 0.01]
    kde = stats.gaussian_kde(X.T, bw_method=0.4 * np.sqrt(89 / 90))
    assert_allclose(
        Parzen(0.4, metric="mahalanobis").fit(X).score_samples(3 * X), kde.logpdf(3 * X.T)
    )
    scale = X.std(axis=0)
    expected = textbook.parzen(X / scale, X / scale, 0.4) - np.log(scale).sum()
    assert_allclose(Parzen(0.4).fit(X).score_samples(X), expected)


@WINDOWS
@pytest.mark.parametrize("s", [1e-6, 1e3])
def test_the_automatic_width_follows_the_units(window, s):
    X, density = np.arange(1.0, 6)[:, None], Parzen(window=window, metric="euclidean")
    assert density.fit(X * s).bandwidth_ / s == pytest.approx(density.fit(X).bandwidth_)


def test_the_automatic_width_has_the_greatest_left_out_likelihood():
    X = blobs(n=150, d=2, classes=1)[0]

    def loss(width):
        return -sum(textbook.parzen(X[i : i + 1], np.delete(X, i, 0), width)[0] for i in range(150))

    best = minimize_scalar(loss, bounds=(0.1, 2), options={"xatol": 1e-3}).x
    assert Parzen(metric="euclidean").fit(X).bandwidth_ == pytest.approx(best, rel=0.05)


@WINDOWS
@pytest.mark.parametrize("trouble", ["copies", "rounded", "replicates", "outlier"])
def test_the_automatic_width_holds_on_awkward_rows(window, trouble):
    random = np.random.default_rng(0)
    X, groups = random.normal(size=(300, 2)), None
    density = Parzen(window=window, metric="euclidean")
    expected = density.fit(X).bandwidth_
    if trouble == "outlier":
        X[0] = 1e4
    elif trouble == "rounded":
        X = np.round(2 * X) / 2
    else:
        X = X.repeat(3, axis=0) + (trouble == "replicates") * 1e-3 * random.normal(size=(900, 2))
        groups = np.arange(900) // 3 if trouble == "replicates" else None
    assert 0.5 < density.fit(X, groups=groups).bandwidth_ / expected < 2


def test_a_classifier_on_few_valued_columns_keeps_their_copies():
    X = np.random.default_rng(0).integers(2, size=(200, 2))
    y = X[:, 0] ^ X[:, 1]
    assert mr.ParzenClassifier().fit(X, y).score(X, y) == 1


def test_the_schedule_narrows_the_window():
    X = blobs(n=64, d=1, classes=1)[0]
    density = Parzen(4.0, metric="euclidean", schedule=True).partial_fit(X[:16])
    assert density.bandwidths_ == 1
    assert_allclose(density.partial_fit(X[16:]).score_samples(X), textbook.parzen(X, X, 0.5))


@pytest.mark.parametrize("calibrate", [False, True])
def test_an_empty_window_is_unknown(calibrate):
    X, y = np.array([[0], [0.2], [0.4], [5], [5.2], [5.4]]), [0, 0, 0, 1, 1, 1]
    rule = mr.MinimumRisk(mr.ParzenClassifier(1.0, "hypercube", "euclidean"), calibrate=calibrate)
    decision = rule.fit(X, y).decide([[0.1], [2.5]])
    assert decision.status.tolist() == ["ok", "unknown"]
    assert (decision.action[1], decision.reason[1]) == (None, "every class has zero density here")


@WINDOWS
def test_a_tolerance_is_kept(window):
    X, y = blobs(n=6000, d=3, classes=2)
    exact, quick = (
        Parzen(0.6, window, rtol=rtol).fit(X, y).log_density(2 * X[:300]) for rtol in (0, 1e-3)
    )
    assert_allclose(quick, exact, atol=1e-3)


@pytest.mark.parametrize(("name", "most"), [("satellite", 0.11), ("pendigits", 0.03)])
def test_the_default_classifier_on_real_data(name, most):
    assert (
        1 - mr.ParzenClassifier().fit(*real(f"{name}-train")).score(*real(f"{name}-test")) <= most
    )


@pytest.mark.parametrize(("d", "order", "tol"), [(1, 6, 0.5), (2, 25, 1e-2), (3, "auto", 1e-6)])
def test_the_series_is_within_its_bound(d, order, tol):
    X = blobs(n=200, d=d, classes=1)[0] + 1e6
    series = SeriesParzen(1.2, order, tol, "euclidean").fit(X[:100])
    terms = series.coefficients_.shape
    queries = 1e6 + 2.5 * (X - 1e6)
    errors = np.exp(series.partial_fit(X[100:]).score_samples(queries)) - np.exp(
        textbook.parzen(queries, X, 1.2)
    )
    assert np.abs(errors).max() <= series.error_bound_[0] + 1e-14
    assert series.error_bound_[0] <= tol / (2 * np.pi * 1.2**2) ** (d / 2)
    assert series.coefficients_.shape == terms


def test_a_series_that_cannot_meet_its_tolerance_is_refused():
    X = blobs(d=2, classes=1)[0]
    with pytest.raises(mr.InputError, match=r"order 2 may err by .* over tol=1e-06"):
        SeriesParzen(0.3, order=2).fit(X)
    series = SeriesParzen(1.0).fit(X)
    before = series.score_samples(X)
    with pytest.raises(mr.InputError, match="Raise the bandwidth"):
        series.partial_fit(X + 50)
    assert_allclose(series.score_samples(X), before)


def test_the_neighbour_density_is_k_over_n_v():
    X, y = blobs(n=200, d=3, classes=2)
    density = NeighborDensity(metric="euclidean").fit(X, y)
    assert density.n_neighbors_.tolist() == [10, 10]
    for k in range(2):
        radii = np.sort(textbook.distances(X[:20] + 0.1, X[y == k]))[:, 9]
        assert_allclose(
            density.log_density(X[:20] + 0.1)[:, k], np.log(0.1 / (4 / 3 * np.pi * radii**3))
        )


def test_copies_do_not_make_the_neighbour_density_infinite():
    density = NeighborDensity(2, "euclidean").fit([[0.0], [0.0], [0.0], [4.0]])
    assert np.exp(density.score_samples([[0.0]])) == pytest.approx(2 / (4 * 4))


def test_the_automatic_series_fits_four_columns_and_ignores_a_constant_one():
    X = blobs(d=4, classes=1)[0]
    series = SeriesParzen().fit(np.column_stack([X, np.ones(90)]))
    expected = Parzen(series.bandwidth_).fit(X).score_samples(X[:5])
    assert_allclose(series.score_samples(np.column_stack([X[:5], np.ones(5)])), expected, atol=1e-6)


def test_a_first_batch_that_cannot_fix_the_metric():
    with pytest.raises(mr.InputError, match="did not vary in every direction"):
        SeriesParzen().partial_fit([[1.0]]).partial_fit([[2.0], [3.0]])
