"""`minrisk features`, and the course exercise by the library and by the commands."""

import json
import re
import runpy

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import minrisk as mr
from minrisk.cli.main import app
from minrisk.workflow.ranking import rank_features

from datasets import PENGUINS, ROOT, blobs, shared

# The best 1-NN subset of each size, and its test errors: 1-NN, quadratic and least squares.
COURSE = {
    1: {
        "1": [0.2400, 0.1867, 0.1867],
        "1 4": [0.1667, 0.1133, 0.1133],
        "1 2 4": [0.1000, 0.1000, 0.0933],
        "1 2 3 4": [0.0933, 0.0800, 0.0733],
    },
    2: {
        "1": [0.1800, 0.1067, 0.1067],
        "1 2": [0.0133, 0.0200, 0.1200],
        "1 2 3": [0.0200, 0.0200, 0.1200],
    },
    3: {
        "2": [0.3100, 0.2250, 0.3350],
        "2 3": [0.0950, 0.2000, 0.2000],
        "2 3 4": [0.0750, 0.1300, 0.1600],
        "1 2 3 4": [0.0950, 0.0700, 0.1200],
    },
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*words):
    return json.loads(run(*words, "--json").stdout)


@pytest.mark.parametrize("number", COURSE)
def test_the_example_prints_the_course_table(number, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["course.py", str(shared(f"course-{number}.txt"))])
    runpy.run_path(ROOT / "examples" / "course.py")
    rows = re.findall(r"\[(.*)\](.*)", capsys.readouterr().out)
    found = {subset: list(map(float, re.findall(r"0\.\d+", rest))) for subset, rest in rows}
    assert found == COURSE[number]


@pytest.mark.parametrize("number", COURSE)
def test_the_commands_do_the_course_exercise(number, monkeypatch):
    monkeypatch.setattr("minrisk.cli.reports.write", lambda *_: None)  # nine pages of figures
    table = shared(f"course-{number}.txt"), "--class", 1, "--split", "odd-even"
    nearest = "--criterion", "knn", "--set", "n_neighbors=1", "--set", "metric=euclidean"
    result, found = as_json("features", *table, *nearest), {}
    assert result["criterion"] == "held-out error of knn (k=1, euclidean)"
    for best in result["subsets"]:
        only = "features", *table, "--features", ",".join(best["features"]), "--method"
        wholes = [as_json(*only, m)["subsets"][-1] for m in ("quadratic", "least-squares")]
        others = [whole["error"]["estimate"] for whole in wholes]
        found[" ".join(best["features"])] = [round(e, 4) for e in (best["score"], *others)]
    assert found == COURSE[number]


def test_each_error_is_that_of_a_pipeline_that_searches():
    X, y = blobs(150, 9)
    ranking = rank_features(X, y, criterion="wilks", max_features=3, cv=5)
    assert (ranking.search, ranking.classifier, ranking.less_is_better) == (
        "floating",
        "linear",
        True,
    )
    assert ranking.singles["score"].is_sorted()
    assert ranking.stability.sum(axis=1) == pytest.approx([1, 2, 3])
    for size, error in ranking.subsets.select("size", "error").rows():
        chain = make_pipeline(mr.FeatureSelector(size, "wilks"), mr.LinearDiscriminant())
        assert error == pytest.approx(mr.held_out(chain, X, y, cv=5).error)


def test_the_suggested_error_on_noise_is_a_half():
    tables = (np.random.default_rng(seed).normal(size=(40, 60)) for seed in range(20))
    options = {"search": "forward", "max_features": 4, "cv": 4}
    errors = [rank_features(X, np.arange(40) % 2, **options).error.estimate for X in tables]
    assert 0.45 < np.mean(errors) < 0.55


def test_a_text_column_is_one_feature_and_every_subset_is_listed():
    result = as_json("features", PENGUINS, "--all", "--max-features", 2, "-o", "best")
    assert {"island", "sex"} < {row["feature"] for row in result["ranking"]}
    assert len(result["every_subset"]) == 7 + 21
    assert result["every_subset"][7]["features"] == result["subsets"][1]["features"]
    assert pl.read_csv("best.csv")["features"][1] == ", ".join(result["subsets"][1]["features"])


def test_the_page_names_the_criterion_and_metric_and_keeps_names_inert():
    X, y = blobs(60, 2)
    pl.DataFrame({"a\x1b[2J": X[:, 0], "b": X[:, 1], "class": y}).write_csv("parts.csv")
    page = run("features", "parts.csv", "--criterion", "knn", "--all").stdout
    assert "held-out error of knn (k=5, scaled); less is better" in page
    assert "\x1b" not in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--criterion", "gini"], "'wilks'"),
        (["--search", "best"], "'floating'"),
        (["--criterion", "linear", "--search", "branch-and-bound"], "never falls"),
        (["--budget", "1e-9"], "budget"),
        (["--set", "depth=3"], "no setting 'depth'"),
        (["--split", "1"], "2 or more folds"),
    ],
)
def test_bad_options(words, message):
    assert message in run("features", PENGUINS, *words, status=2).stderr
