import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minrisk as mr

from datasets import PENGUINS, blobs, shared


@pytest.fixture(scope="module")
def penguins():
    return mr.read(PENGUINS)


@pytest.fixture(scope="module")
def result(penguins):
    return mr.study(penguins)


def frame_of(X, y, **columns):
    return pl.DataFrame(X).with_columns(
        pl.Series("class", y), *(pl.Series(k, v) for k, v in columns.items())
    )


def test_penguins(result, penguins):
    assert result.features == penguins.columns[:-1]
    assert result.rule.rows == len(result.held_out) == 344
    assert result.candidates["error"][0] <= result.error < 0.02
    assert result.interval[0] <= result.error < result.interval[1] < 0.04
    assert result.candidates["name"][0] == result.rule.name
    assert set(result.candidates["method"]) - {"average"} == {
        "linear",
        "quadratic",
        "naive",
        "distance",
        "knn",
        "bayesian",
        "mixed",
        "parzen",
        "least-squares",
        "polynomial",
        "potential",
        "regularised",
        "mixture",
    }


def test_candidates_share_their_folds():
    X, y = blobs()
    errors = dict(mr.study(X, y).candidates.select("name", "error").rows())
    assert errors["quadratic"] == pytest.approx(mr.held_out(mr.QuadraticDiscriminant(), X, y).error)
    for k in 1, 3, 5, 9:
        alone = mr.held_out(mr.KNearestNeighbors(k, "scaled"), X, y)
        assert errors[f"knn (k={k}, scaled)"] == pytest.approx(alone.error)


def test_pandas_gives_the_same_rule(result, penguins):
    frame = pd.read_csv(PENGUINS)
    assert_allclose(mr.study(frame).rule.predict_proba(frame), result.rule.predict_proba(penguins))


def test_columns_are_found_by_name(result, penguins):
    shuffled = penguins.select(penguins.columns[::-1]).rename({"body_mass_g": "Body Mass g"})
    shuffled = shuffled.with_columns(pl.col("sex").str.to_uppercase(), extra=1)
    assert_array_equal(result.rule.predict_proba(shuffled), result.rule.predict_proba(penguins))
    with pytest.raises(mr.InputError, match="no column 'year', which the rule needs"):
        result.rule.predict(penguins.drop("year"))


def test_an_unseen_text_value_is_a_missing_cell(result, penguins):
    new, empty = (penguins.with_columns(island=pl.lit(v, pl.String)) for v in ("Anvers", None))
    notes = []
    assert_array_equal(result.rule.decide(new, notes).posteriors, result.rule.predict_proba(empty))
    assert notes == ["'island' has values never seen, taken as missing: 'Anvers'."]


def test_apply_keeps_a_column_of_the_same_name(result, penguins):
    applied = result.rule.apply(penguins.with_columns(status=pl.lit("mine")))
    assert applied.columns[8:13] == ["status_input", "predicted", "action", "status", "reason"]
    assert applied.columns[13:] == ["p(Adelie)", "p(Chinstrap)", "p(Gentoo)"]
    assert applied["status_input"].unique().to_list() == ["mine"]


def test_a_new_class_in_a_test_counts_as_an_error(result, penguins):
    relabelled = penguins.with_columns(
        pl.col("class").replace({"Gentoo": "Emperor", "Adelie": "ADELIE"})
    )
    assessment = result.rule.test(relabelled)
    assert assessment.errors.sum() == 124 + result.rule.test(penguins).errors.sum()
    assert assessment.table()["truth"].to_list() == ["Adelie", "Chinstrap", "Gentoo", "Emperor"]


ROW = np.arange(90)
IDENTIFIERS = {
    "n": ROW,
    "with a blank": [None, *range(89)],
    "with a repeat": np.maximum(ROW, 1),
    "SampleID": 1000 * (ROW // 30) + ROW**2,
    "tens": 10 * ROW,
    "timestamp": 1.7e9 + 60.5 * ROW,
    "runs": ROW // 3,
    "name": [f"s{i}" for i in ROW],
    "day": [f"2026-01-{1 + i // 15:02}" for i in ROW],
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_an_identifier_is_not_a_feature(name):
    X, y = blobs()
    table = frame_of(X, np.sort(y), **{name: IDENTIFIERS[name]})
    result = mr.study(table, method="linear")
    assert name not in result.features
    assert any(f"Left out {name!r}" in note for note in result.notes)


def test_a_good_whole_measurement_is_a_feature():
    X, y = blobs()
    score = 10 * y + np.random.default_rng(0).integers(8, size=90)
    assert "score" in mr.study(frame_of(X, y, score=score), method="linear").features


def test_the_label_given_as_a_column_is_not_a_feature(penguins):
    assert "class" not in mr.study(penguins, penguins["class"], method="linear").features


def test_a_changed_policy_is_costed_as_a_fresh_one():
    (X, y), loss = blobs(n=300, classes=2), {0: {"go": 0, "stop": 1}, 1: {"go": 5, "stop": 0}}
    X, y = X[(y == 0) | (np.arange(300) < 120)], y[(y == 0) | (np.arange(300) < 120)]
    policy = mr.Policy(loss, unknown=0.2, otherwise="go")
    for method in "distance", "linear":
        fresh = mr.study(X, y, method=method, policy=policy).rule
        changed = mr.study(X, y, method=method).rule.with_policy(policy)
        assert_allclose(changed.model.priors_, fresh.model.priors_)
        assert changed.assessment.decision.counts["unknown"] == pytest.approx(0.2 * len(y), abs=2)
    assert changed.cost == pytest.approx(fresh.cost)


def test_an_array_keeps_its_width_when_a_column_is_left_out():
    X, y = blobs()
    wider = np.column_stack([np.arange(90), X])
    rule = mr.study(wider, y, method="linear").rule
    assert rule.features == ["2", "3", "4", "5"]
    assert_array_equal(rule.predict(wider), mr.LinearDiscriminant().fit(X, y).predict(X))


@pytest.mark.parametrize("kind", ["copies", "named", "numbered", "ignored", "given"])
def test_replicates_do_not_leak(kind):
    random, groups, errors = np.random.default_rng(0), np.repeat(np.arange(40), 3), []
    for _ in range(12):
        X = random.normal(size=(40, 5))[groups] + (kind != "copies") * 0.01 * random.normal(
            size=(120, 5)
        )
        names = [f"s{g}" for g in groups] if kind in ("named", "ignored") else groups
        y, order = random.permutation(np.arange(40) % 2)[groups], random.permutation(120)
        table = frame_of(X, y, **({} if kind == "copies" else {"tube": names}))[order]
        options = {"ignored": {"ignore": "tube"}, "given": {"group": "tube"}}.get(kind, {})
        errors.append(mr.study(table, method="knn", **options).error)
    assert 0.45 < np.mean(errors) < 0.58


def test_rows_without_a_label_are_counted(penguins):
    table = penguins.with_columns(pl.when(pl.int_range(344) > 4).then("class"))
    result = mr.study(table, method="linear")
    assert result.rule.rows == 339
    assert "Set aside 5 rows with no class in 'class'." in result.notes


def test_labels_that_differ_in_case_are_one_class_but_symbols_are_not():
    X, y = blobs(n=120, classes=4)
    labels = np.array(["Good", "good ", "Aa", "AA"])[y]
    assert mr.study(frame_of(X, labels), method="naive").rule.classes_.tolist() == [
        "AA",
        "Aa",
        "Good",
    ]


def test_with_a_loss_the_winner_ties_with_the_least_cost():
    table, loss = mr.read(shared("german.csv")), mr.read_loss(shared("german-loss.csv"))
    result = mr.study(table, policy=mr.Policy(loss))
    assert result.candidates["cost"][1:].is_sorted()
    assert result.candidates["low"][1] < 0 < result.candidates["high"][1]
    assert result.assessment.cost == pytest.approx(result.candidates["cost"][0])
    assert result.assessment.best_constant == ("bad", pytest.approx(0.7))
    assert result.assessment.cost <= result.cost < 0.62


def test_a_policy_changes_with_no_refit_and_is_saved(result, penguins, tmp_path):
    policy = mr.Policy(priors="equal", max_review=0.05, unknown=0.02, otherwise="recheck")
    changed = result.rule.with_policy(policy)
    mr.save(changed, tmp_path / "rule")
    loaded = mr.load(tmp_path / "rule")
    assert changed.model.classifier_ is result.rule.model.classifier_
    assert (loaded.policy, result.rule.policy) == (policy, mr.Policy())
    assert loaded.apply(penguins).equals(changed.apply(penguins))
    is_doubtful = loaded.assessment.decision.status == "doubtful"
    assert 0 < np.average(is_doubtful, weights=loaded.assessment.weights) <= 0.05


@pytest.mark.parametrize("rows", [3, 4, 7])
def test_tiny_tables(rows):
    X = np.array([[0.1], [9.0], [0.2], [9.3], [0.4], [9.1], [0.0]])[:rows]
    result = mr.study(X, np.arange(rows) % 2)
    assert result.rule.predict([[0.3], [9.2]]).tolist() == [0, 1]
    assert result.interval[1] > 0.4
