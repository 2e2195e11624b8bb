"""A table in; clusters, what sets them apart, and a rule out."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import minrisk as mr
from minrisk.clustering.validity import METHODS

from datasets import PENGUINS, TIMESTAMP, shared

TRUTH = np.repeat([1, 2, 3], [80, 50, 30])


def groups(gaps=0.0):
    random = np.random.default_rng(0)
    X = 12 * (np.eye(3)[TRUTH - 1] @ [[1, 0, 0, 1], [0, 1, 0, -1], [0, 0, 1, 0]])
    X += random.normal(size=X.shape)
    X[np.flatnonzero(random.random(160) < gaps), random.integers(4)] = np.nan
    return X


@pytest.mark.parametrize("method", ["kmeans", "mixture", "ward"])
def test_old_faithful_has_two_kinds_of_eruption(method):
    assert mr.cluster(mr.read(shared("faithful.csv")), method=method).n_clusters == 2


@pytest.mark.parametrize("method", ["kmeans", "mixture", "single"])
@pytest.mark.parametrize("kind", ["normal", "correlated", "uniform", "with gaps"])
def test_one_cloud_is_one_cluster(kind, method):
    random = np.random.default_rng(1)
    X = random.random((300, 3)) if kind == "uniform" else random.normal(size=(300, 3))
    X += (kind == "correlated") * 2 * X[:, :1]
    X[random.random(300) < 0.4 * (kind == "with gaps"), 0] = np.nan
    result = mr.cluster(X, method=method, max_clusters=8)
    assert result.sizes.tolist() == [300]
    assert result.silhouette is None


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("method", METHODS)
def test_the_saved_rule_gives_the_same_clusters_whatever_the_units(method, gaps, tmp_path):
    X = groups(gaps) * [1e-9, 1, 1e9, 1] + [0, TIMESTAMP, 0, 0]
    X = np.column_stack([np.full(160, 0.1), X, 2 * X[:, 0]])
    result = mr.cluster(X, method=method, max_clusters=5)
    assert_array_equal(result.labels, TRUTH)
    mr.save(result.rule, tmp_path / "rule")
    rule = mr.load(tmp_path / "rule")
    assert_array_equal(rule.predict(X), TRUTH)
    rows = np.vstack([X[0], X[0] * 1000, X[0] * np.nan])
    assert rule.decide(rows).status.tolist() == ["ok", "unknown", "invalid"]


def test_the_rules_are_those_of_the_estimators():
    X = mr.read(PENGUINS).drop_nulls().select(pl.col("^.*_(mm|g)$")).to_numpy()
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    for method, labels in {
        "kmeans": mr.KMeans(3, random_state=0).fit_predict(Z),
        "mixture": mr.GaussianMixture(3).fit_predict(X),
        "average": mr.Agglomerative(3, "average").fit_predict(Z),
    }.items():
        assert adjusted_rand_score(mr.cluster(X, 3, method=method).labels, labels) == 1


def test_a_rule_of_clusters_claims_no_error():
    rule = mr.cluster(groups(), 3).rule.with_policy(mr.Policy(priors="equal", unknown=0.05))
    assert np.isnan(rule.error).all()
    assert rule.decide([[4, 4, 4, 0]]).status.tolist() == ["unknown"]
    with pytest.raises(mr.InputError, match="not true classes"):
        rule.test(groups(), TRUTH)


def test_identifiers_classes_and_text_take_no_part():
    table = pl.DataFrame(groups(), schema=list("abcd")).with_columns(
        number=pl.int_range(160),
        batch_id=pl.int_range(160) // 4,
        name=pl.format("s{}", pl.int_range(160)),
        site=pl.Series(np.where(TRUTH == 3, "north", "south")),
        label=pl.Series(np.where(TRUTH == 1, "x", "y")).scatter(0, None),
        cluster=pl.int_range(160) % 2,
    )
    result = mr.cluster(table, 3)
    assert result.features == list("abcd")
    assert result.agreement.counts.tolist() == [[79, 0, 0], [0, 50, 30]]
    assert result.agreement.matched == 129 / 159
    traits = {row["column"]: row for row in result.traits(3).iter_rows(named=True)}
    assert (traits["site"]["value"], traits["site"]["mean"]) == ("south", pytest.approx(0))
    c = table["c"].to_numpy()
    assert_allclose(traits["c"]["deviations"], (c[TRUTH == 3].mean() - c.mean()) / c.std())
    assert mr.cluster(table, 2, features=["site"]).sizes.tolist() == [130, 30]


def test_an_empty_row_has_no_cluster():
    result = mr.cluster(np.vstack([np.full(4, np.nan), groups()]), 3, y=[9, *TRUTH])
    assert result.labels.tolist() == [0, *TRUTH]
    assert result.agreement.adjusted_rand == 1


@pytest.mark.parametrize("method", ["kmeans", "mixture", "ward"])
@pytest.mark.parametrize("row", [[1e9] * 4, [12, -9999, 0, 12]])
def test_a_wild_row_changes_no_cluster(method, row):
    units = [1, 1e3, 1e-3, 1]
    clean = mr.cluster(groups() * units, 3, method=method)
    result = mr.cluster(np.vstack([groups(), row]) * units, method=method, max_clusters=4)
    assert_array_equal(result.labels[:-1], TRUTH)
    assert result.profiles.equals(clean.profiles)
    assert "without 1 row far beyond all the others (row 161 " in result.notes[0]


def test_a_large_table_is_sampled_aloud():
    X = np.tile(groups(), (130, 1)) + np.random.default_rng(1).normal(size=(20_800, 4))
    result = mr.cluster(X, method="ward", max_clusters=4)
    assert_array_equal(result.labels, np.tile(TRUTH, 130))
    assert "sample of 20,000 rows" in result.notes[0]
    assert "sample of 2,000 rows" in result.notes[1]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0], [0], [1]], {"n_clusters": 3}, "as many different rows, not 2"),
        ([[0], [1]], {"method": "best"}, "method must be one of"),
        ([[0], [1]], {"y": [1]}, "1 labels for 2 rows"),
        ([[0], [np.inf]], {}, "row 2, column '1': infinity"),
        ([[np.nan], [np.nan]], {}, "which is empty"),
        (np.arange(20)[:, None] + [0, 5], {}, "no column to cluster by"),
    ],
)
def test_bad_input(X, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.cluster(X, **options)
