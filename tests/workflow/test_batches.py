"""What a rule does with a new table: its names, its specimens and its drift."""

import io
import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import minrisk as mr
from minrisk.cli.main import app
from minrisk.decision.policy import loss_table

from datasets import PENGUINS, blobs, shared


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def specimens(seed, count=60, repeats=5, noise=1.5):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(count), repeats))
    X = (random.normal(size=(count, 3)) + 1.5 * (np.arange(count) % 2)[:, None])[groups]
    X += noise * random.normal(size=X.shape)
    names = {"pot": [f"p{g}" for g in groups], "class": np.array(["a", "b"])[groups % 2]}
    return pl.DataFrame(X, schema=["x", "y", "z"]).hstack(pl.DataFrame(names))


@pytest.fixture(scope="module")
def rule():
    return mr.study(specimens(0), method="linear").rule


def test_a_specimen_is_decided_by_its_mean_posteriors(rule):
    loss = {"a": {"go": 0, "stop": 1}, "b": {"go": 4, "stop": 0}}
    rule, table = rule.with_policy(mr.Policy(loss, {"a": 0.8, "b": 0.2})), specimens(1)
    means = (
        rule.apply(table)
        .group_by("pot", maintain_order=True)
        .agg(pl.mean("p(b)"), pl.first("class"))
    )
    result = rule.apply_groups(table)
    assert result.columns[:3] == ["pot", "rows", "predicted"]
    assert (result["pot"].to_list(), set(result["rows"])) == (means["pot"].to_list(), {5})
    assert_allclose(result["p(b)"], means["p(b)"])
    assert_array_equal(result["action"], np.where(means["p(b)"] > 0.2, "stop", "go"))
    assert_array_equal(rule.test_groups(table).errors, result["predicted"] != means["class"])


def test_unusable_rows_do_not_decide_a_specimen(rule):
    pots = ["one empty"] * 2 + ["one odd"] * 3 + ["half odd"] * 2 + ["empty", None, None]
    x = [1.0, None, 1, 1, 1e6, 1, 1e6, None, 1, 1]
    result = rule.apply_groups(pl.DataFrame({"x": x, "y": x, "z": x, "jar": pots}), "jar")
    assert result["status"].to_list() == ["ok", "ok", "unknown", "invalid", "ok", "ok"]
    assert_allclose(result["p(a)"][[0, 1, 2, 4]], rule.predict_proba([[1, 1, 1]])[0, 0])
    with pytest.raises(mr.InputError, match="no column 'pot'"):
        rule.apply_groups(specimens(1).drop("pot"))


def test_the_commands_decide_specimens(rule):
    mr.save(rule, "r.minrisk")
    table = specimens(1)
    table.rename({"pot": "jar"}).write_csv("new.csv")
    words = "r.minrisk", "new.csv", "--per-group", "--group", "jar"
    applied = pl.read_csv(io.StringIO(run("apply", *words).stdout))
    assert applied["predicted"].equals(rule.apply_groups(table)["predicted"])
    tested = json.loads(run("test", *words, "--json").stdout)
    assert (tested["rows"], tested["errors"]) == (60, rule.test_groups(table).errors.sum())
    assert tested["error"]["estimate"] < rule.test(table).error
    assert "no column 'pot'" in run("apply", *words[:3], status=2).stderr


def test_drift_is_named_but_another_mix_of_classes_is_not():
    table = mr.read(PENGUINS).drop("year").sample(fraction=1, shuffle=True, seed=0)
    rule, batch = mr.study(table[:172], method="linear").rule, table[172:]
    for rows in batch, batch[:1], batch.filter(pl.col("class") == "Gentoo"):
        assert rule.drift(rows).is_empty()
    moved = batch.with_columns(pl.col("bill_depth_mm") + 2)
    assert rule.drift(moved).select("column", "change").rows() == [("bill_depth_mm", "higher")]
    mr.save(rule, "r.minrisk")
    for rows, is_drifted in (batch, False), (moved, True):
        rows.write_csv("new.csv")
        said = run("apply", "r.minrisk", "new.csv").stderr
        assert ("drifted from the training rows: 'bill_depth_mm' is higher" in said) == is_drifted


def test_replicates_raise_no_false_alarm():
    rule = mr.study(specimens(0, 20, 40, 0.1), method="linear").rule
    for seed in range(1, 20):
        batch = specimens(seed, 12, 40, 0.1)
        assert rule.drift(batch).is_empty()
        assert rule.drift(batch.drop("pot")).is_empty()


def test_a_file_with_no_header_is_read_as_it_was_in_training():
    path = shared("course-1.txt")
    run("fit", path, "--class", 1, "--method", "linear", "-o", "r")
    rule, table = mr.load("r.minrisk"), mr.read(path)
    assert_array_equal(rule.predict_proba(table), rule.predict_proba(table.to_numpy()[:, 1:]))
    errors = (rule.predict(table) != table["1"].to_numpy()).sum()
    assert rule.test(table).errors.sum() == rule.test(table, "1").errors.sum() == errors < 40


def test_a_policy_names_classes_up_to_case_and_spacing():
    classes = np.array(["not ok", "Good", "good"])
    loss = {
        truth: {"NOT_OK": i, "good": 5, "Scrap": 1}
        for i, truth in enumerate(["good", "Good", "Not OK"])
    }
    actions, costs = loss_table(loss, classes)
    assert (actions.tolist(), costs[:, 0].tolist()) == (["not ok", "good", "Scrap"], [2, 1, 0])
    X, y = blobs()
    priors = {"NOT OK": 0.5, "good": 0.2, "Good": 0.3}
    assert_allclose(
        mr.LinearDiscriminant(priors=priors).fit(X, classes[y]).priors_, [0.3, 0.2, 0.5]
    )
    with pytest.raises(mr.InputError, match="no class 'GOOD', 'gOOd'"):
        mr.LinearDiscriminant(priors={"not ok": 0.5, "GOOD": 0.2, "gOOd": 0.3}).fit(X, classes[y])


def test_a_late_code_in_a_large_file_is_not_a_number():
    X, row = blobs(n=12_000, d=2)[0], np.arange(12_000)
    late = np.where(row < 11_000, 7 + row % 2, 0).astype(str)
    late[11_000:] = "007"
    columns = {"x": X[:, 0], "kind": late, "jar": late, "colour": late, "y": X[:, 1]}
    pl.DataFrame(columns).write_csv("big.csv")
    options = "--class", "kind", "--text", "colour", "--ignore", "jar", "--method", "naive"
    run("fit", "big.csv", *options, "--split", 2)
    rule = mr.load("big.minrisk")
    assert rule.classes_.tolist() == rule.columns.levels["colour"] == ["007", "7", "8"]
    applied = run("apply", "big.minrisk", "big.csv", "--per-group", "--group", "jar").stdout
    assert [line.split(",")[0] for line in applied.split()] == ["jar", "7", "8", "007"]
    run("fit", "big.csv", *options, "--group", "jar")
    assert len(np.unique(mr.load("big.minrisk").model.held_out_.units)) == 3


@pytest.mark.parametrize("size", [1e3, 1e9, 1e100])
def test_a_wild_row_does_not_move_a_mixture(size):
    X, y = blobs(n=300)
    wild = mr.MixtureDiscriminant().fit(np.vstack([X, np.full(4, size)]), np.append(y, 0))
    assert_allclose(
        wild.density_.log_density(X), mr.MixtureDiscriminant().fit(X, y).density_.log_density(X)
    )
