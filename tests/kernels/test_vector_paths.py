"""Each vectorised path against its formula, on shapes that leave ragged tiles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax

from minrisk.core.moments import Moments
from minrisk.decision.bayes import posteriors
from minrisk.decision.policy import Policy
from minrisk.decision.terms import Terms
from minrisk.geometry.affine import Affine
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.geometry.shapes import DiagonalShape, FullShape
from minrisk.geometry.windows import WINDOWS, LocalSums, WindowSums, log_window_volume
from minrisk.kernels.decisions import rows_to_check
from minrisk.kernels.support import find_places

import textbook
from datasets import TIMESTAMP

seeds = st.integers(0, 2**16).map(np.random.default_rng)
rows, columns, classes = st.integers(1, 200), st.integers(1, 40), st.integers(1, 20)
offsets = st.sampled_from([0.0, 1e3, TIMESTAMP])


@given(seeds, rows, columns, st.integers(1, 4), offsets, st.booleans(), st.booleans())
def test_moments(random, n, d, count, offset, is_weighted, diagonal):
    X = random.integers(-999, 999, size=(n, d)) / 256  # exact at every offset
    groups = random.integers(count, size=n)
    weights = random.integers(3, size=n) * random.random(n) if is_weighted else np.ones(n)
    found = Moments.of(
        X + offset, groups, count, weights if is_weighted else None, diagonal=diagonal
    )
    for k in range(count):
        if not weights[groups == k].any():
            assert found.weight[k] == 0
            continue
        weight, mean, scatter = textbook.moments(X[groups == k], weights[groups == k])
        assert_allclose(found.weight[k], weight)
        assert_allclose(found.mean[k], mean + offset, rtol=1e-15, atol=1e-13)
        assert_allclose(found.scatter[k], np.diag(scatter) if diagonal else scatter, atol=1e-10)


@given(seeds, rows, columns, classes, offsets)
def test_linear_forms(random, n, d, count, offset):
    X, centre = random.normal(size=(n, d)) + offset, random.normal(size=d) + offset
    weights, constants = random.normal(size=(count, d)), random.normal(size=count)
    expected = (X - centre) @ weights.T + constants
    assert_allclose(Affine(centre, weights, constants)(X), expected, atol=1e-11)


@given(seeds, rows, columns, classes, offsets, st.booleans(), st.booleans())
def test_quadratic_forms(random, n, d, count, offset, is_shared, is_diagonal):
    X, means = random.normal(size=(n, d)) + offset, random.normal(size=(count, d)) + offset
    factors = np.tril(random.normal(size=(1 if is_shared else count, d, d)))
    shape = FullShape(means, False, factors)
    if is_diagonal:
        factors *= np.eye(d)
        shape = DiagonalShape(means, False, factors.diagonal(axis1=1, axis2=2) ** -2)
    out, constants = np.empty((n, count)), random.normal(size=count)
    whitened = (X - means[:, None]) @ factors.transpose(0, 2, 1)
    assert shape.forms(X, -0.5, constants, out)
    assert_allclose(out, constants - 0.5 * (whitened**2).sum(axis=2).T, rtol=1e-11, atol=1e-11)
    X[random.integers(n), random.integers(d)] = random.choice([np.nan, np.inf, -np.inf])
    assert not shape.forms(X, -0.5, constants, out)


@given(seeds, st.integers(1, 8), st.integers(1, 20), st.integers(1, 3))
def test_marginals(random, n, d, count):
    X, means = random.normal(size=(n, d)), random.normal(size=(count, d))
    X[random.random(X.shape) < 0.4] = np.nan
    roots = random.normal(size=(count, d, 2 * d + 3))
    covariances = roots @ roots.transpose(0, 2, 1)
    shape = FullShape(means, False, np.linalg.inv(np.linalg.cholesky(covariances)))
    distances, volumes = shape.marginals(X)
    expected = textbook.log_densities(X, means, covariances)
    assert_allclose(-0.5 * distances - volumes, expected, atol=1e-9)


@given(seeds, rows, classes, st.sampled_from([1, 100, 1e4]))
def test_bayes_step(random, n, count, spread):
    evidence, priors = spread * random.normal(size=(n, count)), np.log(random.random(count))
    expected = softmax(evidence + priors, axis=1)
    assert_allclose(posteriors(evidence, priors), expected, rtol=1e-11, atol=1e-300)
    expected = log_softmax(evidence + priors, axis=1)
    assert_allclose(posteriors(evidence, priors, logs=True), expected, rtol=1e-12, atol=1e-14)


@given(seeds, rows, classes, classes)
def test_least_risk(random, n, count, actions):
    costs, logs = random.normal(size=(count, actions)), random.normal(size=(n, count))
    loss = {k: {f"a{a}": cost for a, cost in enumerate(row)} for k, row in enumerate(costs)}
    terms = Terms.of(Policy(loss), np.arange(count), np.full(count, 1 / count))
    decision, risks = terms.decide(logs), softmax(logs, axis=1) @ costs
    assert_array_equal(decision.best_action, risks.argmin(axis=1))
    assert_allclose(decision.risk, risks.min(axis=1), atol=1e-13)


@given(seeds, rows, columns)
def test_rows_outside_a_box(random, n, d):
    X, low, high = random.normal(size=(n, d)), -2 - random.random(d), 2 + random.random(d)
    X[random.random(X.shape) < 0.01] = np.nan
    out = np.empty(n, np.int64)
    expected = np.flatnonzero(~((low < X) & (high > X)).all(axis=1))
    assert_array_equal(out[: rows_to_check(X, low, high, out)], expected)


KINDS = {
    "normal": lambda random, X: X,
    "offset": lambda random, X: X + TIMESTAMP,
    "tiny": lambda random, X: X * 1e-100,
    "huge": lambda random, X: X * 1e100,
    "binary": lambda random, X: (X > 0) * 1.0,
    "constant": lambda random, X: X * 0 + 7,
    "sorted": lambda random, X: np.sort(X, axis=0),
    "heavy": lambda random, X: X / random.normal(size=X.shape),
    "clumps": lambda random, X: X + 1e6 * random.integers(3, size=(len(X), 1)),
    "units": lambda random, X: X * 10.0 ** random.integers(-3, 3, size=X.shape[1]),
}


def check_search(X, queries, k, tree, random):
    labels, distances = random.integers(3, size=len(X)), textbook.distances(queries, X)
    found = NeighborIndex(X, tree=tree).search(queries, k, labels=labels, n_classes=3)
    assert_array_equal(found.rows, textbook.nearest(distances, k))
    assert_allclose(np.sqrt(found.squared_distances), np.sort(distances)[:, :k], rtol=1e-13)
    is_tied = distances == np.sort(distances)[:, k - 1 : k]
    np.put_along_axis(is_tied, found.rows, False, axis=1)
    assert_array_equal(found.tied, is_tied @ np.eye(3)[labels])


@pytest.mark.parametrize("tree", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@given(random=seeds, n=st.integers(1, 400), m=st.integers(1, 20), d=columns, k=st.integers(1, 9))
def test_neighbor_search(kind, tree, random, n, m, d, k):
    X = KINDS[kind](random, random.normal(size=(n + m, d)))
    check_search(X[:n], X[n:], min(k, n), tree, random)


@pytest.mark.parametrize("tree", [False, True])
@pytest.mark.parametrize("k", [7, 49, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_neighbor_search_over_many_chunks(kind, k, tree):
    random = np.random.default_rng(0)
    X = KINDS[kind](random, random.normal(size=(15_020, 19)))
    check_search(X[:15_000], X[15_000:], k, tree, random)


@pytest.mark.parametrize("wild", [1e9, 1e25, 1e60])
def test_wild_cells_defeat_no_screen(wild):
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 16))
    X[[3, 77], 5] = wild
    queries = X[:80] + 0.01 * random.normal(size=(80, 16))
    found = NeighborIndex(X, tree=False).search(queries, 2)
    assert_array_equal(found.rows, textbook.nearest(textbook.distances(queries, X), 2))


@pytest.mark.parametrize("tree", [False, True])
@pytest.mark.parametrize("k", [4, 60])
def test_a_query_ignores_its_own_group(k, tree):
    random = np.random.default_rng(0)
    X, groups = random.normal(size=(300, 3)), random.integers(20, size=300)
    distances = np.where(groups == groups[:, None], np.inf, textbook.distances(X, X))
    found = NeighborIndex(X, tree=tree).search(X, k, apart=(groups, groups))
    assert_array_equal(found.rows, textbook.nearest(distances, k))


@pytest.mark.parametrize("window", WINDOWS)
@given(
    random=seeds,
    n=st.integers(2, 700),
    d=st.integers(1, 9),
    offset=offsets,
    width=st.sampled_from([0.01, 0.7, 3.0]),
)
def test_window_sums(window, random, n, d, offset, width):
    X, queries = random.normal(size=(n, d)) + offset, 2 * random.normal(size=(13, d)) + offset
    codes, weights = np.arange(n) % 2, random.random(n)
    found = WindowSums(X, codes, 3, weights)(queries, window, np.full(3, width))
    volume = log_window_volume(window, d) + d * np.log(width)
    assert np.isneginf(found[:, 2]).all()
    for k in range(2):
        expected = textbook.parzen(queries, X[codes == k], width, window, weights[codes == k])
        assert_allclose(
            found[:, k] - volume - np.log(weights[codes == k].sum()),
            expected,
            rtol=1e-13,
            atol=1e-9,
        )


@pytest.mark.parametrize("window", WINDOWS)
def test_every_trial_width_from_one_pass(window):
    random = np.random.default_rng(0)
    X, groups = random.normal(size=(1200, 3)), random.integers(9, size=1200)
    X[1] = X[0]
    sums = WindowSums(X, 0 * groups, 1, np.ones(1200))
    found = sums.left_out(X[:20], window, 8.0, 16, (groups, groups[:20]), keep_copies=False)
    for i, level in np.ndindex(20, 16):
        others, width = X[(groups != groups[i]) & (X[i] != X).any(axis=1)], 8 / 2 ** (level / 2)
        volume = log_window_volume(window, 3) + 3 * np.log(width) + np.log(len(others))
        assert_allclose(
            found[i, 0, level] - volume,
            textbook.parzen(X[i : i + 1], others, width, window),
            atol=1e-9,
        )


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize(
    ("kind", "width", "tolerance"),
    [("normal", 0.4, 1e-2), ("offset", 1.5, 1e-8), ("heavy", 0.3, 1e-4), ("binary", 2.0, 1e-3)],
)
def test_local_sums_keep_their_tolerance(window, d, kind, width, tolerance):
    random = np.random.default_rng(0)
    X, weights = KINDS[kind](random, random.normal(size=(3200, d))), random.random(3000)
    X[-50:] += 5 * random.normal(size=(50, d))
    found = LocalSums(X[:3000], weights, window, width, tolerance, 2**20)(X[3000:])
    volume = log_window_volume(window, d) + d * np.log(width) + np.log(weights.sum())
    expected = textbook.parzen(X[3000:], X[:3000], width, window, weights)
    assert_allclose(found - volume, expected, rtol=1e-13, atol=tolerance)


@given(seeds, st.integers(0, 70))
def test_places_among_values(random, count):
    values = np.sort(random.permutation(100)[:count]) - 50.0
    cells, out = np.append(np.arange(-55.0, 55), np.nan), np.empty(111, np.int64)
    find_places(cells, values, out)
    assert out.tolist() == [values.tolist().index(c) if c in values else count for c in cells]
