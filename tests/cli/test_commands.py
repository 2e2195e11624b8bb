import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from minrisk.cli import terminal

from commands import as_json, run
from datasets import PENGUINS, blobs, shared

LOSS = "truth,pass,scrap,check\ngood,0,4,1\nbad,10,0,1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = blobs(n=200, d=2, classes=2)
    pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "class": [["good", "bad"][k] for k in y]}).write_csv(
        "parts.csv"
    )
    Path("loss.csv").write_text(LOSS)


def applied(*words):
    return pl.read_csv(io.StringIO(run("apply", *words).stdout), infer_schema=False)


def test_fit_show_apply_and_test_the_penguins():
    fitted = as_json("fit", PENGUINS)
    assert (fitted["rows"], fitted["classes"]) == (344, ["Adelie", "Chinstrap", "Gentoo"])
    assert len(fitted["features"]) == 7
    assert fitted["error"]["low"] <= fitted["error"]["estimate"] < fitted["error"]["high"] < 0.04
    assert as_json("show", "penguins.minrisk")["error"] == fitted["error"]
    assert fitted["name"] in run("show", "penguins.minrisk").stdout
    original = pl.read_csv(PENGUINS, infer_schema=False)
    table = applied("penguins.minrisk", PENGUINS)
    assert table[:, :8].equals(original)
    assert table.columns[8:13] == ["predicted", "action", "status", "reason", "p(Adelie)"]
    tested = as_json("test", "penguins.minrisk", PENGUINS)
    assert (tested["rows"], tested["errors"]) == (344, (table["predicted"] != table["class"]).sum())


def test_letters():
    words = "-o", "letter", "--method", "knn", "--set", "n_neighbors=1", "--set", "metric=scaled"
    assert "commonest mistakes" in run("fit", shared("letter-train.csv"), *words).stdout
    tested = as_json("test", "letter.minrisk", shared("letter-test.csv"))
    assert (tested["error"]["estimate"] < 0.05, tested["notes"]) == (True, [])


def test_the_options_of_fit():
    words = "--class", "6", "--ignore", "class", "--ignore", "year,island", "--method", "knn"
    fitted = as_json(
        "fit", PENGUINS, *words, "--set", "n_neighbors=7", "--set", "metric=scaled", "--split", "3"
    )
    assert (fitted["classes"], fitted["name"]) == (["female", "male"], "knn (k=7, scaled)")
    assert fitted["features"] == [
        "bill_length_mm",
        "bill_depth_mm",
        "flipper_length_mm",
        "body_mass_g",
    ]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("1 2.0 1.0 2", ["1", "2"]),
        ("007 08 007 08", ["007", "08"]),
        ("None NA None NA", ["NA", "None"]),
    ],
)
def test_labels_stay_as_they_were_meant(labels, classes):
    rows = (f"{i % 2 + i / 100},{label}" for i, label in enumerate(labels.split() * 3))
    Path("t.csv").write_text("\n".join(["x,class", *rows]))
    assert as_json("fit", "t.csv", "--method", "linear")["classes"] == classes
    assert as_json("test", "t.minrisk", "t.csv")["errors"] == 0


def test_a_test_table_may_hold_only_the_classes_that_look_like_numbers():
    rows = [f"{i % 3 + i / 100},{['1.0', '2.0', 'other'][i % 3]}" for i in range(30)]
    Path("t.csv").write_text("\n".join(["x,class", *rows]))
    Path("new.csv").write_text("\n".join(["x,class", *rows[0::3], *rows[1::3]]))
    run("fit", "t.csv")
    assert as_json("test", "t.minrisk", "new.csv")["errors"] == 0


@pytest.mark.parametrize("classes", [("+", "-"), ("+ve", "-ve"), ("007", "2.0")])
@pytest.mark.parametrize("name", ["x", "*"])
def test_the_result_of_apply_can_be_tested_and_applied(classes, name):
    rows = "".join(
        f"{i % 2 * 9 + i % 7 / 8},{classes[i % 2]},{'ab'[i % 3 > 0]}\n" for i in range(40)
    )
    Path("t.csv").write_text(f"{name},class,kind\n{rows}")
    assert as_json("fit", "t.csv", "--method", "linear")["classes"] == sorted(classes)
    run("apply", "t.minrisk", "t.csv", "-o", "o.csv")
    assert as_json("test", "t.minrisk", "o.csv")["errors"] == 0
    assert as_json("cluster", "t.csv", "--clusters", 2)["rows"] == 40


def test_a_name_like_a_pattern_is_refused_by_fit_and_passed_through_by_apply():
    pl.read_csv("parts.csv").with_columns(pl.lit("=a").alias("^a$")).write_csv("odd.csv")
    assert "Rename '^a$'" in run("fit", "odd.csv", status=2).stderr
    run("fit", "parts.csv", "--method", "linear")
    assert set(applied("parts.minrisk", "odd.csv").get_column("^a$").to_list()) == {"'=a"}


def test_an_empty_line_of_a_single_column_keeps_its_place():
    Path("t.csv").write_text("x,class\n" + "".join(f"{i * i},{i // 5}\n" for i in range(10)))
    run("fit", "t.csv", "--method", "linear")
    Path("new.csv").write_text('x\n1\n\n3\n""\n2\n')
    assert applied("t.minrisk", "new.csv")["status"].to_list() == ["ok", "invalid"] * 2 + ["ok"]


def test_a_loss_is_echoed_and_reads_either_way_round():
    printed = run("fit", "parts.csv", "--method", "linear", "--loss", "loss.csv").stdout
    assert "costliest mistake is to choose 'pass' when the truth is 'bad': it costs 10" in printed
    assert "Class shares assumed: bad 50.0%, good 50.0%" in printed
    assert "the best constant action, 'check', costs 1" in printed
    Path("turned.csv").write_text("action,good,bad\npass,0,10\nscrap,4,0\ncheck,1,1\n")
    assert run("fit", "parts.csv", "--method", "linear", "--loss", "turned.csv").stdout == printed


def test_a_policy_changes_on_a_saved_rule():
    run("fit", "parts.csv", "--method", "linear")
    policy = "--loss", "loss.csv", "--priors", "good=0.9,bad=0.1", "--max-review", "0.05"
    expected = applied("parts.minrisk", "parts.csv", *policy)
    assert {"pass", "review"} <= set(expected["action"])
    run("show", "parts.minrisk", *policy, "-o", "line")
    assert applied("line.minrisk", "parts.csv").equals(expected)
    assert set(applied("parts.minrisk", "parts.csv")["action"]) == {"good", "bad"}
    tested = as_json("test", "line.minrisk", "parts.csv")
    assert tested["policy"]["priors"] == {"bad": 0.1, "good": 0.9}
    assert sum(tested["status"].values()) == 200


def test_the_priors_of_a_batch():
    run("fit", "parts.csv", "--method", "linear", "--method", "quadratic")
    pl.read_csv("parts.csv").filter(pl.col("class") == "good").write_csv("new.csv")
    assert (
        as_json("apply", "parts.minrisk", "new.csv", "--priors", "batch")["policy"]["priors"][
            "good"
        ]
        > 0.9
    )


def test_nonsense_rows_keep_their_places():
    run("fit", "parts.csv", "--method", "linear", "--loss", "loss.csv")
    Path("new.csv").write_text("b,a\n0.1,0.2\n,\n100,200\n0.3,\n")
    table = applied("parts.minrisk", "new.csv")
    assert table["status"].to_list() == ["ok", "invalid", "unknown", "ok"]
    assert table["action"].is_null().to_list() == [False, True, True, False]
    assert (
        applied("parts.minrisk", "new.csv", "--otherwise", "check")["action"][1:3].to_list()
        == ["check"] * 2
    )


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("", (), "t.csv is empty"),
        ("x,class\n1,a\n2,a\n", (), "t.csv: There is only one class, 'a', in 'class'"),
        ("x,kind\n1,a\n2,b\n", (), "--class"),
        ("x,kind\n1,a\n2,b\n", ("--class", "sort"), "no column 'sort' to take the classes from"),
        (
            "x,class\n1,a\n2,b\noops,a\n4,b\n",
            (),
            "t.csv, line 4 (row 3), column 'x': 'oops' is not a number",
        ),
        ("x,class\n1,a\n9,\n-inf,b\n3,a\n4,b\n", (), "t.csv, line 4 (row 3), column 'x': infinity"),
        (
            "x,class\n1,a\n1e200,b\n3,a\n4,b\n",
            (),
            "line 3 (row 2), column 'x': 1e+200 is too large",
        ),
        ("class\na\nb\na\n", (), "no column to classify"),
        ("x,class\n1,0.1\n2,0.2\n3,0.3\n", (), "does not look like classes"),
        ("x,class\n1,a\n2,b\n3,a\n", ("--method", "svm"), "must be one of 'linear'"),
        ("x,class\n1,a\n2,b\n3,a\n", ("--set", "depth=3"), "no setting 'depth'"),
        ("x,class\n1,a\n2,b\n3,a\n", ("--priors", "a=0.5,c=0.5"), "The classes are 'a', 'b'"),
        ("x,class\n1,a\n2,b\n3,a\n", ("--priors", "a=half"), "--priors takes numbers"),
        ("x,class\n1,a\n2,b\n3,a\n", ("--loss", "loss.csv"), "no class 'good', 'bad'"),
        ("x,class\n1,a\n2,b\n3,a\n", ("-o", "nowhere/t"), "there is no folder"),
    ],
)
def test_bad_input_to_fit(text, words, message):
    Path("t.csv").write_text(text)
    before, result = set(Path().iterdir()), run("fit", "t.csv", *words, status=2)
    assert message in result.stderr
    assert (result.stdout, set(Path().iterdir())) == ("", before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cost,pass,scrap\ngood,0,1\nbad,5,0\n", "must be 'truth'"),
        ("truth,pass,scrap\ngood,0,\nbad,5,0\n", "line 2, column 'scrap': the cost is missing"),
        ("truth,pass,scrap\ngood,0,1\ngood,5,0\n", "line 3: each row needs a name of its own"),
        ("truth,pass,scrap\ngood,0,1\nbda,5,0\n", "no class 'bda'"),
    ],
)
def test_bad_loss_files(text, message):
    Path("loss.csv").write_text(text)
    assert message in run("fit", "parts.csv", "--loss", "loss.csv", status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,c\n1,2\n", "no column 'b', which the rule needs"),
        ("a,b\n1,2\n1,high\n", "line 3 (row 2), column 'b': 'high' is not a number"),
        ("a,b\ninf,2\n", "line 2 (row 1), column 'a': infinity"),
    ],
)
def test_bad_input_to_apply_leaves_the_old_result(text, message):
    run("fit", "parts.csv", "--method", "linear")
    Path("new.csv").write_text(text)
    Path("out.csv").write_text("earlier")
    assert message in run("apply", "parts.minrisk", "new.csv", "-o", "out.csv", status=2).stderr
    assert Path("out.csv").read_text() == "earlier"


def test_no_input_is_written_over():
    run("fit", "parts.csv", "--method", "linear")
    for name in "parts.csv", "./parts.minrisk":
        assert (
            "is an input" in run("apply", "parts.minrisk", "parts.csv", "-o", name, status=2).stderr
        )


def test_text_stays_text():
    labels = ["=1+1", "[red]\x1b[2J" + "x" * 100]
    pl.DataFrame({"x": [i % 2 + i / 777 for i in range(60)], "class": labels * 30}).write_csv(
        "t.csv"
    )
    assert r"[red]\x1b[2Jx" in run("fit", "t.csv").stdout
    assert applied("t.minrisk", "t.csv")["predicted"][0] == "'=1+1"


def test_long_work_shows_progress(monkeypatch):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    assert "Working: methods 1 of " in run("fit", "parts.csv", "--split", "2").stderr


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "minrisk", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "apply" in result.stdout
    assert not any(name in result.stderr for name in ("numpy", "sklearn", "polars"))


def test_categories_that_look_like_numbers():
    rows = (f"{['1', '2', '3', '5+'][i % 4]},{i * 7 % 11},{'ab'[i % 4 > 1]}" for i in range(40))
    Path("t.csv").write_text("\n".join(["size,x,class", *rows]))
    assert "give --text" in run("fit", "t.csv", status=2).stderr
    assert as_json("fit", "t.csv", "--text", "size", "--method", "linear")["error"]["estimate"] == 0
    assert as_json("test", "t.minrisk", "t.csv")["errors"] == 0


def test_settings_as_people_type_them():
    words = "fit", "parts.csv", "--method", "linear", "--set"
    assert (
        as_json(*words, "shrinkage=.5", "--set", "unbiased=yes")["name"]
        == "linear (shrinkage=0.5, unbiased=True)"
    )
    assert "cannot be used" in run(*words[:3], "perceptron", "--set", "start=x", status=2).stderr
    assert "true or false" in run(*words, "unbiased=maybe", status=2).stderr


def test_a_test_with_a_new_class_or_without_an_old_one():
    run("fit", "parts.csv", "--method", "linear", "--loss", "loss.csv", "--priors", "equal")
    pl.read_csv("parts.csv").with_columns(pl.col("class").replace("bad", "odd")).write_csv(
        "new.csv"
    )
    tested = as_json("test", "parts.minrisk", "new.csv")
    assert tested["errors"] >= 100
    assert "no rows of 'bad', which the priors give 50%" in " ".join(tested["notes"])


def test_a_last_row_named_like_a_summary_is_decided():
    run("fit", "parts.csv", "--method", "linear")
    Path("new.csv").write_text("state,a,b\nNY,1,2\nCA,0,1\nTX,2,1\nWA,1,1\nSD,0,0\n")
    assert applied("parts.minrisk", "new.csv")["state"][-1] == "SD"


@pytest.mark.parametrize(
    "method",
    [
        "fisher",
        "perceptron",
        "relaxation",
        "widrow-hoff",
        "ho-kashyap",
        "polynomial",
        "potential",
        "mixed",
        "bayesian",
        "parzen",
    ],
)
def test_each_method_by_name(method):
    fitted = as_json("fit", PENGUINS, "--method", method, "--split", "3", "--reject-cost", "0.3")
    assert fitted["method"] == method
    assert as_json("test", "penguins.minrisk", PENGUINS)["errors"] < 15


@pytest.mark.parametrize("words", [("fit", "--method", "linear"), ("features",)])
def test_a_column_that_gives_the_class_away_is_said_aloud(words):
    table = pl.read_csv("parts.csv").with_columns(refund=pl.col("class").eq("bad").cast(int))
    table.write_csv("leak.csv")
    result = run(*words, "leak.csv", "--json")
    assert "Needs attention:\n- 'refund' alone tells the class" in result.stderr
    assert any("'refund' alone" in note for note in json.loads(result.stdout)["notes"])


def test_a_test_says_when_its_rows_are_old_or_different():
    table = pl.read_csv("parts.csv")
    table[:120].write_csv("old.csv")
    table[120:].write_csv("new.csv")
    table[120:].with_columns(pl.col("a", "b") * -3 + 5).write_csv("moved.csv")
    run("fit", "old.csv", "--method", "linear")
    said = {
        name: run("test", "old.minrisk", f"{name}.csv").output for name in ("old", "new", "moved")
    }
    assert [name for name in said if "flatters" in said[name]] == ["old"]
    assert [name for name in said if "drifted" in said[name]] == ["moved"]


def test_a_policy_names_classes_in_any_case_or_spacing():
    Path("loose.csv").write_text("truth, GOOD ,Bad\n Good,0,1\nBAD ,5,0\n")
    words = "--loss", "loose.csv", "--priors", "Good = 0.9, BAD=0.1", "--method", "linear"
    policy = as_json("fit", "parts.csv", *words)["policy"]
    assert policy["loss"] == {"bad": {"good": 5, "bad": 0}, "good": {"good": 0, "bad": 1}}
    assert policy["priors"] == {"bad": 0.1, "good": 0.9}
    assert re.search(r"action +bad +good\n +bad ", run("show", "parts.minrisk").stdout)


def test_nothing_leaks_with_no_option():
    """Random labels, sorted and numbered, on three unnamed replicates of wide noise."""
    random, specimens = np.random.default_rng(0), np.arange(120) // 3
    X = random.normal(size=(40, 100))[specimens] + 0.01 * random.normal(size=(120, 100))
    table = pl.DataFrame(X).with_columns(pl.Series("class", specimens // 20)).with_row_index("n")
    table.write_csv("noise.csv")
    for command in "fit", "features":
        result = as_json(command, "noise.csv")
        assert "n" not in result["features"]
        assert result["error"]["high"] > 0.5
        assert any("not clearly better" in note for note in result["notes"])
