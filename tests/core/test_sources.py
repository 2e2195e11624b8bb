"""Rows in partitions give what they give in memory. These partitions need no Dask."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import beta
from sklearn.base import clone

import minrisk as mr
from minrisk.core.sources import Part, Source
from minrisk.densities import normal
from minrisk.evaluation import scattered

D = mr.densities


class Cut(Source):
    def __init__(self, X, y=None, weights=None, cuts=(0, 1, 90, 90, 400)):
        self.columns, self.ends = (X, y, weights), list(itertools.pairwise([0, *cuts, len(X)]))

    def __len__(self):
        return len(self.ends)

    def read(self, number):
        return Part(*(a if a is None else a[slice(*self.ends[number])] for a in self.columns))


def classes(n=900, gaps=0.0):
    """The first 400 rows lack the first class."""
    random = np.random.default_rng(0)
    y = np.append(random.integers(1, 3, 400), random.integers(3, size=n - 400))
    X = np.abs(random.normal(size=(n, 3)) + 2 * y[:, None] + [0, 1, 5])
    X[random.random(X.shape) < gaps] = np.nan
    return X, np.array(["a", "b", "c"])[y], random.choice([0, 0.1, 0.5], n)


def close(a, b):
    np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-10)


WEIGHTED = [
    (mr.LinearDiscriminant(), "predict_proba"),
    (mr.QuadraticDiscriminant(unbiased=True), "predict_proba"),
    (mr.NaiveBayes(), "predict_proba"),
    (mr.MinimumDistance(), "predict_proba"),
    (mr.BayesClassifier(D.BayesianGaussian()), "predict_proba"),
    (mr.BayesClassifier(D.Gamma()), "predict_proba"),
    (mr.ParzenClassifier(0.5, metric="mahalanobis", schedule=True), "predict_proba"),
    (D.Parzen(0.7), "log_density"),
    (D.Exponential(), "log_density"),
    (mr.BayesClassifier(D.Independent([([1], D.Gamma())])), "predict_proba"),
    (mr.LeastSquares(alpha=3.0), "predict_proba"),
    (mr.FisherDiscriminant(), "decision_function"),
    (mr.PCA(2), "transform"),
    (mr.FisherProjection(), "transform"),
    (mr.FoleySammon(), "transform"),
    (mr.GaussianMixture(2, "diag", n_init=1), "score_samples"),
]


@pytest.mark.parametrize("gaps", [0, 0.05])
@pytest.mark.parametrize(("estimator", "method"), WEIGHTED, ids=str)
def test_weights_and_gaps_count_as_in_memory(estimator, method, gaps):
    X, y, weights = classes(gaps=gaps)
    fitted = clone(estimator).fit(Cut(X, y, weights), None)
    expected = getattr(clone(estimator).fit(X, y, sample_weight=weights), method)(X[::9])
    close(np.concatenate(list(getattr(fitted, method)(Cut(X[::9], cuts=(0, 50))))), expected)


def test_many_incomplete_rows_stay_in_their_partitions(monkeypatch):
    X, y, _ = classes(gaps=0.1)
    expected = mr.QuadraticDiscriminant().fit(X, y).covariance_
    monkeypatch.setattr(normal, "_KEPT_CELLS", 10)
    fitted = mr.QuadraticDiscriminant().fit(Cut(X, y), None)
    assert fitted.density_.kept_ is None
    close(fitted.covariance_, expected)


@pytest.mark.parametrize("row", [[1e9, 1e9, 1e9], [-1e30, 1e12, np.nan]])
def test_a_row_of_nonsense_is_left_out_as_in_memory(row):
    X, y, _ = classes(1500)
    X[700] = row
    for rule in mr.QuadraticDiscriminant(), mr.LeastSquares():
        found = clone(rule).fit(Cut(X, y), None).predict_proba(X[:99])
        close(found, rule.fit(X, y).predict_proba(X[:99]))
    found, expected = (
        mr.held_out(mr.LinearDiscriminant(), *Xy, 3) for Xy in [(Cut(X, y), None), (X, y)]
    )
    close(found.posteriors[:99], expected.posteriors[:99])


def test_wide_rows_are_their_own_statistic():
    X, y = np.random.default_rng(0).normal(size=(12, 300)), np.arange(12) % 2
    for estimator in mr.LinearDiscriminant(), mr.LeastSquares():
        close(clone(estimator).fit(Cut(X, y, cuts=[5]), None).coef_, estimator.fit(X, y).coef_)


@pytest.mark.parametrize("criterion", ["bhattacharyya", "divergence", "wilks"])
def test_feature_criteria(criterion):
    X, y, weights = classes(gaps=0.02)
    X = np.column_stack([X, (y == "b") & (weights > 0.2), weights > 0.2])
    selector = mr.FeatureSelector(3, criterion, blocks=[0, 1, 2, 3, 3])
    found = clone(selector).fit(Cut(X, y, weights), None)
    assert found.scores_ == pytest.approx(selector.fit(X, y, weights).scores_, rel=1e-10)


@pytest.mark.parametrize("options", [{}, {"ties": "first"}, {"graded": True, "metric": "scaled"}])
def test_neighbours_that_tie_across_partitions(options):
    X, y, _ = classes()
    X, rule = X.round(), mr.KNearestNeighbors(4, **options)
    fitted, queries = clone(rule).fit(Cut(X, y), None), np.add(X[::9], [0, 0.5, 0])
    close(fitted.predict_proba(queries), rule.fit(X, y).predict_proba(queries))
    close(fitted.kneighbors(queries), rule.kneighbors(queries))


def test_an_empty_cluster_gets_the_worst_served_row():
    X, _, weights = classes()
    model = mr.KMeans(3, init=[[0, 0, 0], [900, 0, 0], [990, 0, 0]], algorithm="lloyd", tol=0)
    found = clone(model).fit(Cut(X, None, weights))
    close(found.cluster_centers_, model.fit(X, sample_weight=weights).cluster_centers_)
    assert found.n_iter_ == model.n_iter_
    close(found.score(Cut(X, None, weights)), -model.inertia_)


@pytest.mark.parametrize("estimator", [mr.LeastSquares(), mr.BayesClassifier(D.Gamma())], ids=str)
def test_folds_that_need_a_refit(estimator):
    X, y, _ = classes(gaps=0.02)
    found = mr.held_out(estimator, Cut(X, y), None, 3)
    close(found.posteriors, mr.held_out(estimator, X, y, 3).posteriors)


def test_the_error_counts_the_rows_whose_scores_are_not_kept(monkeypatch):
    X, y, _ = classes(3000)
    expected = mr.held_out(mr.NaiveBayes(), X, y)
    monkeypatch.setattr(scattered, "_KEPT_ROWS", 1500)
    found, errors = mr.held_out(mr.NaiveBayes(), Cut(X, y), None), expected.is_wrong.sum()
    assert len(found) < 2000
    assert repr(found) == repr(expected)
    close(
        found.interval,
        beta.ppf([0.025, 0.975], [errors, errors + 1], [3001 - errors, 3000 - errors]),
    )
    close(found.upper_bound, expected.upper_bound)
    close(found.by_class().drop("class"), expected.by_class().drop("class"))
    close(found.posteriors, expected.posteriors[found.rows])


@pytest.mark.parametrize(
    "estimator", [mr.NaiveBayes(), mr.GaussianMixture(), mr.KMeans(2)], ids=str
)
def test_a_bad_cell_is_named_by_its_row_in_the_whole(estimator):
    X, y, _ = classes()
    X[499, 1] = np.inf
    with pytest.raises(mr.InputError, match="row 500, column 2: infinity"):
        clone(estimator).fit(Cut(X, y), None)


def test_partitions_that_do_not_fit_together_are_refused():
    X, y, weights = classes()
    for source, words in [
        (Cut(X[:0], y[:0], cuts=[0]), "no rows"),
        (Cut(X), "requires y"),
        (Cut(X, y, 0 * weights), "non-zero"),
        (Cut(X, np.where(np.arange(900) == 95, None, y)), "partition 5: Row 6 has no label"),
        (Cut(X, y[:-1]), "partitioned alike"),
    ]:
        with pytest.raises(mr.InputError, match=words):
            mr.NaiveBayes().fit(source, None)


def test_text_is_refused():
    X, y, _ = classes()
    with pytest.raises(mr.InputError, match="A column of text cannot be distributed"):
        mr.BayesClassifier(D.Independent()).fit(Cut(np.c_[X.astype(object), y], y), None)


def test_work_in_memory_does_not_import_dask():
    code = (
        "import sys, minrisk as mr; mr.held_out, mr.KMeans, mr.PCA, mr.Rule;"
        "mr.NaiveBayes().fit([[0], [1]], [0, 1]).predict([[0]]); sys.exit('dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
