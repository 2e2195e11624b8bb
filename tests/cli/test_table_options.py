import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import minrisk as mr
from minrisk.files.output import write_table

from commands import run
from datasets import PENGUINS, blobs, shared


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(*words, stdin=None):
    return json.loads(
        run("fit", *words, "--method", "linear", "-o", "r", "--json", stdin=stdin).stdout
    )


def decisions(table, *words, stdin=None):
    return json.loads(run("apply", "r.minrisk", table, "--json", *words, stdin=stdin).stdout)[
        "decisions"
    ]


def test_the_penguins_give_one_rule_however_they_are_saved():
    frame = mr.read(PENGUINS)
    for name in "p.xlsx", "p.parquet", "p.tsv", "p.csv.gz":
        write_table(frame, Path(name))
    european = frame.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    Path("european.csv").write_bytes(f"Pingüinos\r\n\r\n{european}".encode("cp1252"))
    Path("aligned.txt").write_text(
        frame.write_csv(separator=" ", null_value="NA").replace(" ", "   ")
    )
    kinds = (f"@attribute {c.name} {'real' if c.dtype.is_numeric() else 'string'}\n" for c in frame)
    rows = frame.write_csv(include_header=False, null_value="?")
    Path("p.arff").write_text(f"@relation p\n{''.join(kinds)}@data\n{rows}")
    tables, piped = sorted(Path().iterdir()), gzip.compress(PENGUINS.read_bytes())

    fit(PENGUINS)
    rule, expected = Path("r.minrisk").read_bytes(), decisions(PENGUINS)
    for table in *tables, "-":
        fit(table, stdin=piped)
        assert Path("r.minrisk").read_bytes() == rule, table
        assert decisions(table, stdin=piped) == expected, table


@pytest.mark.parametrize(
    ("name", "label", "rows"),
    [
        ("wild/Temp_Tunisie.csv", "Region", 16),
        ("wild/VinsJury.csv", "cepage", 10),
        ("wild/azodyn.csv", "Variété", 188),
        ("wild/ozone.txt", "pluie", 112),
        ("wild/irysy.csv", None, 150),
        ("wild/BreastTissue.xls", None, 106),
        ("wild/seeds_dataset.txt", None, 210),
        ("wild/credit-g.arff", None, 1000),
        ("wild/labor.arff", None, 57),
        ("course-3.txt", "1", 400),
    ],
)
def test_real_files_go_through_fit(name, label, rows):
    assert fit(shared(name), *(["--class", label] if label else []))["rows"] == rows


@pytest.mark.parametrize("suffix", ["txt", "npy"])
def test_without_a_header_the_features_are_numbered_without_the_label(suffix):
    X, y = blobs(d=3)
    for name, array in ("all", np.c_[y, X]), ("new", X), ("few", X[:, :2]):
        (np.savetxt if suffix == "txt" else np.save)(f"{name}.{suffix}", array)
    assert fit(f"all.{suffix}", "--class", 1, "--features", "1,3")["features"] == ["1", "3"]
    expected = mr.load("r.minrisk").predict(X).tolist()
    assert (expected == mr.LinearDiscriminant().fit(X[:, ::2], y).predict(X[:, ::2])).all()
    for name in "all", "new":
        assert [row["predicted"] for row in decisions(f"{name}.{suffix}")] == expected
    tested = json.loads(run("test", "r.minrisk", f"all.{suffix}", "--json").stdout)
    assert tested["errors"] == (expected != y).sum()
    assert "needs 3, or 4" in run("apply", "r.minrisk", f"few.{suffix}", status=2).stderr


def test_the_label_is_found_only_if_it_is_clear():
    X, y = blobs(d=2)
    frame = pl.DataFrame({"a": X[:, 0], "kind": np.array(list("xyz"))[y], "b": X[:, 1]})
    frame.write_csv("t.csv")
    assert "Took the classes from 'kind'" in " ".join(fit("t.csv")["notes"])
    frame.with_columns(ill=y % 2).write_csv("t.csv")
    assert "could be in 'kind', 'ill'" in run("fit", "t.csv", status=2).stderr


def test_a_laboratory_sheet():
    X, y = blobs(d=2, classes=2)
    rows = [
        f"{['no', 'yes', 'No '][k + 2 * (i == 0 and not k)] * (i % 3 == 0)},{a},{b}"
        for i, (k, (a, b)) in enumerate(zip(y, X, strict=True))
    ]
    Path("t.csv").write_text("\n".join(["class,lead,zinc", *rows, "NO,<0.05,1", "YES,0.5,1"]))
    refused = run("fit", "t.csv", status=2).stderr
    assert "line 92 (row 91), column 'lead'" in refused
    assert "--below-limit half" in refused
    sparse = fit("t.csv", "--below-limit", "half")
    assert (sparse["rows"], sparse["classes"]) == (32, ["no", "yes"])
    assert "Set aside 60 rows" in " ".join(sparse["notes"])
    options = "--below-limit", "zero", "--fill-down"
    assert fit("t.csv", *options)["rows"] == 92
    assert json.loads(run("test", "r.minrisk", "t.csv", "--json", *options).stdout)["rows"] == 92


def test_apply_gives_back_the_cells_of_a_large_file():
    X, y = blobs(n=20_000, d=2)
    ids = [str(i) for i in range(1, len(y))]
    frame = pl.DataFrame({"id": [*ids, "007"], "a": X[:, 0], "b": X[:, 1], "class": y})
    frame.write_csv("t.csv", float_precision=6)
    frame[:200].write_csv("few.csv")
    fit("few.csv")
    given = pl.read_csv("t.csv", infer_schema=False)
    output = run("apply", "r.minrisk", "t.csv").stdout
    assert pl.read_csv(io.StringIO(output), infer_schema=False)[:, :4].equals(given)
    run("apply", "r.minrisk", "t.csv", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").row(-1)[:2] == ("007", float(given["a"][-1]))


def test_other_spellings_of_a_column_are_noted():
    fit(PENGUINS)
    mr.read(PENGUINS).rename({"island": "IS LAND"}).write_csv("t.csv")
    assert "'IS LAND' for the rule's 'island'" in run("test", "r.minrisk", "t.csv").stderr


@pytest.mark.skipif(os.name != "posix", reason="needs signals and named pipes")
def test_ctrl_c_prints_no_traceback():
    os.mkfifo("t.csv")
    command = [sys.executable, "-m", "minrisk", "fit", "t.csv"]
    with (
        subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        Path("t.csv").open("w"),
    ):
        time.sleep(0.2)  # until it waits for the first line
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30)[1].strip(), process.returncode) == (b"", 130)


@pytest.mark.parametrize("from_python", [False, True])
@pytest.mark.parametrize("has_label", [False, True])
def test_a_file_with_no_header_is_applied_alike_in_python(from_python, has_label):
    y = [i % 2 for i in range(60)]
    rows = pl.DataFrame([y, [i % 7 for i in range(60)], [9 * k + i / 60 for i, k in enumerate(y)]])
    rows = rows.with_columns(last=pl.Series([i % 5 for i in range(60)]))
    rows.write_csv("bare.csv", include_header=False)
    if from_python:
        study = mr.study(mr.read("bare.csv"), "1", method="linear", features=["3"])
        mr.save(study.rule, "bare.minrisk")
    else:
        run("fit", "bare.csv", "--class", 1, "--method", "linear", "--features", 2)
    rows[:, 0 if has_label else 1 :].write_csv("new.csv", include_header=False)
    run("apply", "bare.minrisk", "new.csv", "-o", "new.parquet")
    found = mr.load("bare.minrisk").apply(mr.read("new.csv"))
    assert found["predicted"].to_list() == y
    assert found.equals(pl.read_parquet("new.parquet"))
