import io
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from commands import run
from datasets import PENGUINS, shared


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_faithful():
    result = json.loads(run("cluster", shared("faithful.csv"), "--json").stdout)
    assert (result["rows"], result["clusters"], result["method"]) == (272, 2, "kmeans")
    assert result["votes"]["gap"] == 2


@pytest.mark.parametrize("method", ["kmeans", "mixture", "ward"])
def test_apply_repeats_the_clusters(method):
    words = "--clusters", 3, "--method", method, "--ignore", "year", "-o", "birds"
    printed = run("cluster", PENGUINS, *words).stdout
    assert "flipper_length_mm is high: 217, against 201 overall" in printed
    assert "adjusted Rand index" in printed
    rows = pl.read_csv("birds.csv", infer_schema=False)
    assert rows.drop("cluster").equals(pl.read_csv(PENGUINS, infer_schema=False))
    applied = pl.read_csv(io.StringIO(run("apply", "birds.minrisk", "birds.csv").stdout))
    assert applied.filter(pl.col("cluster").is_null())["status"].to_list() == ["invalid"] * 2
    assert (applied["cluster"] == applied["predicted"]).sum() == 342


def test_no_error_rate_is_shown_or_tested():
    run("cluster", PENGUINS, "--clusters", 2)
    assert "no error rate" in run("show", "penguins-clusters.minrisk").stdout
    assert "error" not in json.loads(run("show", "penguins-clusters.minrisk", "--json").stdout)
    refusal = run("test", "penguins-clusters.minrisk", "penguins-clusters.csv", status=2)
    assert "not true classes" in refusal.stderr


def test_a_file_with_no_header_and_its_classes_first():
    run("cluster", shared("course-2.txt"), "--class", 1, "--clusters", 2, "-o", "found")
    applied = run("apply", "found.minrisk", shared("course-2.txt")).stdout
    clusters = pl.read_csv("found.csv")["cluster"].to_list()
    assert pl.read_csv(io.StringIO(applied))["predicted"].to_list() == clusters


def test_the_input_is_never_written_over():
    shutil.copy(PENGUINS, "birds.csv")
    assert "is an input" in run("cluster", "birds.csv", "-o", "birds", status=2).stderr
    assert Path("birds.csv").read_bytes() == PENGUINS.read_bytes()
