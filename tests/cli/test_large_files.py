"""The commands in batches, set against the same commands on the table read whole."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import minrisk as mr
from minrisk.cli import reports
from minrisk.core.inputs import Sample
from minrisk.core.sources import Part, Source
from minrisk.workflow import stream_decisions
from minrisk.workflow.stream_study import _Refit

from commands import as_json, run

SMALL = "--memory", "1MB"
N = 12_000


def parts(n=N):
    """Three classes, sorted."""
    random = np.random.default_rng(0)
    y = np.sort(random.choice(3, n, p=[0.5, 0.3, 0.2]))
    X = random.normal(size=(n, 3)) + 2 * np.eye(3)[y]
    return pl.DataFrame(X.round(5), schema=list("abc")).with_columns(
        pl.Series("class", np.array(["oak", "elm", "ash"])[y])
    )


def changed(frame, column, rows, value):
    return frame.with_columns(frame[column].clone().scatter(list(rows), value))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if "report" not in request.node.name:  # drawing takes most of the time
        monkeypatch.setattr(reports, "write", lambda *_: None)
    parts().write_csv("t.csv")


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    path = tmp_path_factory.mktemp("rule") / "r.minrisk"
    mr.save(mr.study(parts(600), method="linear").rule, path)
    return path


def error_of(rule, frame):
    return (rule.predict(frame) != frame["class"].to_numpy()).mean()


def fitted(frame, *words, method="linear"):
    frame.write_parquet("t.parquet")
    result = as_json("fit", "t.parquet", "--method", method, *SMALL, *words)
    return result, mr.load("t.minrisk")


@pytest.mark.parametrize(
    ("method", "estimator"),
    [("linear", mr.LinearDiscriminant()), ("least-squares", mr.LeastSquares())],
)
def test_statistics_see_every_row(method, estimator):
    frame = changed(changed(parts(), "class", [5, 9000], None), "class", [7], "OAK ")
    result, saved = fitted(frame, method=method)
    rest = changed(frame, "class", [7], "oak").drop_nulls()
    expected = estimator.fit(rest[:, :3].to_numpy(), rest["class"])
    np.testing.assert_allclose(saved.model.classifier_.coef_, expected.coef_, rtol=1e-9)
    np.testing.assert_allclose(saved.model.classifier_.intercept_, expected.intercept_, rtol=1e-9)
    notes = " ".join(result["notes"])
    assert (result["rows"], result["classes"]) == (N - 2, ["ash", "elm", "oak"])
    assert "Set aside 2 rows" in notes
    assert f"Refitted {method} to all 11,998 rows" in notes
    assert result["error"]["low"] < error_of(saved, rest) < result["error"]["high"]


def test_the_report_says_which_rows_were_used():
    fitted(parts())
    assert "Refitted linear to all 12,000 rows" in Path("t.html").read_text(encoding="utf-8")


def test_a_late_code_makes_its_column_text_as_in_memory():
    frame = parts().with_columns(bin=pl.Series(np.arange(N) % 3 + 1).cast(pl.String))
    changed(frame, "bin", [7777], "007").select("a", "bin", "b", "class").write_csv("t.csv")
    run("fit", "t.csv", "--method", "linear", *SMALL)
    assert mr.load("t.minrisk").columns.levels == {"bin": ["007", "1", "2", "3"]}


def test_the_subsample_does_not_depend_on_the_batches():
    results = [
        as_json("fit", "t.csv", "--method", "knn", "--memory", m) for m in ("300kB", "800kB")
    ]
    assert results[0] == results[1]
    assert "saw only the subsample" in results[0]["notes"][-1]


def test_an_average_and_the_formula_are_refitted():
    X, y = parts()[:, :3].to_numpy(), parts()["class"].to_numpy()
    classes, codes = np.unique(y, return_inverse=True)

    class Halves(Source):
        def __len__(self):
            return 2

        def read(self, number):
            return Part(X[number::2], codes[number::2])

    few = mr.Average([mr.NaiveBayes(), mr.KNearestNeighbors()]).fit(X[::20], y[::20])
    refitted = _Refit(lambda _: Halves(), Sample(X[::20], codes[::20], classes), None)(few)
    np.testing.assert_allclose(refitted.classifiers_[0].means_, mr.NaiveBayes().fit(X, y).means_)
    assert refitted.classifiers_[1] is few.classifiers_[1]


@pytest.mark.parametrize("method", ["linear", "mixed", "least-squares"])
def test_rare_classes_and_values_keep_their_shares(method):
    frame = changed(parts(), "class", range(100, 106), "yew").with_columns(site=pl.lit("x"))
    frame = changed(changed(frame, "site", range(0, N, 2), "y"), "site", [7777], "z")
    result, saved = fitted(frame, method=method)
    assert saved.columns.levels == {"site": ["x", "y", "z"]}
    assert result["policy"]["priors"]["yew"] == pytest.approx(6 / N)
    assert f"Refitted {method} to all" in " ".join(result["notes"])
    assert saved.predict_proba(frame)[:, 3].mean() < 3 * 6 / N


def test_the_label_is_found_in_sorted_rows_without_a_header():
    parts().select("class", "a", "b", "c").write_csv("t.csv", include_header=False)
    assert as_json("fit", "t.csv", "--method", "linear", *SMALL)["features"] == ["1", "2", "3"]
    assert as_json("test", "t.minrisk", "t.csv", *SMALL) == as_json("test", "t.minrisk", "t.csv")


def test_row_numbers_and_specimens_do_not_leak():
    random = np.random.default_rng(1)
    X, y = random.normal(size=(N // 3, 3)), np.sort(random.integers(2, size=N // 3))
    frame = pl.DataFrame(np.repeat(X, 3, 0) + random.normal(0, 1e-3, (N, 3)), schema=list("abc"))
    frame = frame.with_columns(
        pl.Series("class", y.repeat(3)), n=np.arange(N) * 10, m=random.permutation(N // 3).repeat(3)
    )
    result, saved = fitted(frame, "--set", "n_neighbors=1", method="knn")
    assert (result["features"], saved.group) == (["a", "b", "c"], "m")
    assert 0.45 < result["error"]["estimate"] < 0.55


def test_a_wild_cell_outside_the_subsample_cannot_spoil_the_rule():
    frame = changed(changed(parts(), "a", [3], 1e9), "b", [4], 1e9)
    result, saved = fitted(frame)
    assert "wild cells" in result["notes"][-1]
    assert error_of(saved, frame) < result["error"]["high"]
    assert set(saved.decide(frame).status) == {"ok"}


@pytest.mark.parametrize("policy", [(), ("--reject-cost", 0.1, "--priors", "equal")])
def test_apply_writes_the_same_rows(rule, policy):
    lines = Path("t.csv").read_text().splitlines()
    lines[9000:9000] = ["", ",,,", "1e6,NA,1,=cmd"]
    Path("t.csv").write_text("\n".join(lines))
    whole, streamed = (run("apply", rule, "t.csv", *policy, *memory) for memory in ((), SMALL))
    assert streamed.stdout == whole.stdout
    assert streamed.stderr.partition("Read ")[2] == whole.stderr.partition("Read ")[2] != ""
    for name, memory in ("whole", ()), ("streamed", SMALL):
        run("apply", rule, "t.csv", "-o", f"{name}.parquet", *policy, *memory)
    assert pl.read_parquet("whole.parquet").equals(pl.read_parquet("streamed.parquet"))


def test_apply_sees_drift_and_estimates_priors(rule):
    parts().with_columns(pl.col("a") + 3).write_csv("moved.csv")
    for command in "apply", "test":
        assert "'a' is higher" in run(command, rule, "moved.csv", *SMALL).stderr
    parts().filter(pl.col("class") != "ash").write_csv("t.csv")
    result = as_json("apply", rule, "t.csv", "--priors", "batch", "-o", "o.csv", *SMALL)
    assert result["policy"]["priors"] == pytest.approx(
        {"ash": 0, "elm": 3 / 8, "oak": 5 / 8}, abs=0.05
    )
    assert "drift" not in " ".join(result["notes"])


@pytest.mark.parametrize(
    "options", [(), ("--priors", "equal", "--reject-cost", 0.2), ("--group", "lot")]
)
def test_test_gives_the_same_figures(rule, options):
    frame = changed(
        changed(parts(), "class", range(3000), "fir"), "class", range(N - 3000, N), None
    )
    frame = changed(frame.with_columns(lot=np.arange(N) // 700), "lot", range(50), None)
    changed(frame, "class", [4000], "Oak").write_csv("t.csv")
    whole, streamed = (as_json("test", rule, "t.csv", *options, *m) for m in ((), SMALL))
    for name in "error", "cost":
        assert streamed.pop(name) == pytest.approx(whole.pop(name), rel=1e-9)
    assert streamed.pop("best_constant") == pytest.approx(whole.pop("best_constant"))
    assert streamed == whole


def test_many_groups_are_bundled(rule, monkeypatch):
    monkeypatch.setattr(stream_decisions, "_MOST_ENTRIES", 1000)
    monkeypatch.setattr(stream_decisions, "_BUNDLES", 500)
    parts()[np.arange(N).repeat(2)].with_columns(lot=np.arange(N).repeat(2)).write_csv("t.csv")
    whole, streamed = (as_json("test", rule, "t.csv", "--group", "lot", *m) for m in ((), SMALL))
    assert streamed["errors"] == whole["errors"]
    assert streamed["error"] == pytest.approx(whole["error"], abs=0.003)


@pytest.mark.parametrize("command", ["fit", "apply", "test"])
def test_a_late_bad_cell_gets_the_same_error(rule, command):
    lines = Path("t.csv").read_text().splitlines()
    lines[9000:9000] = ["", "1,oops,1,elm"]
    Path("t.csv").write_text("\n".join(lines))
    words = {"fit": ("--method", "linear"), "apply": (rule, "-o", "o.parquet"), "test": (rule,)}
    whole, streamed = (
        run(command, *words[command], "t.csv", *memory, status=2).stderr.splitlines()[-1]
        for memory in ((), SMALL)
    )
    assert streamed == whole
    assert "line 9002 (row 9000), column 'b'" in whole
    assert not Path("o.parquet").exists()


@pytest.mark.parametrize("method", ["kmeans", "mixture", "ward"])
def test_cluster_counts_every_row(method):
    frame = parts().with_columns(
        pl.col("a") + 9 * pl.col("class").rank("dense"), n=np.arange(N) * 7
    )
    frame.with_columns(pl.col("b") + 2 * pl.col("a")).write_csv("t.csv")
    result = as_json("cluster", "t.csv", "--clusters", 3, "--method", method, *SMALL)
    rows, saved = pl.read_csv("t-clusters.csv"), mr.load("t-clusters.minrisk")
    assert (result["rows"], result["features"]) == (N, ["a", "b", "c"])
    assert result["sizes"] == np.bincount(rows["cluster"])[1:].tolist()
    assert rows["cluster"].to_list() == saved.predict(rows).tolist()
    expected = adjusted_rand_score(rows["class"], rows["cluster"])
    assert result["agreement"]["adjusted_rand"] == pytest.approx(expected)
    if method != "ward":
        means = rows.group_by("cluster").agg(pl.col("a", "b", "c").mean()).sort("cluster")[:, 1:]
        np.testing.assert_allclose(saved.model.classifier_.density_.means_, means, atol=2e-3)


def test_a_wild_row_does_not_drag_a_centre():
    changed(parts().drop("class"), "a", [3], 1e9).write_csv("t.csv")
    run("cluster", "t.csv", "--clusters", 3, "--method", "kmeans", *SMALL)
    centres = mr.load("t-clusters.minrisk").model.classifier_.density_.means_
    np.testing.assert_allclose(centres, 2 * np.eye(3), atol=0.5)


def test_a_folder_is_an_input_in_every_file(rule):
    Path("lots").mkdir()
    for number, lot in enumerate(parts().iter_slices(5000)):
        lot.write_parquet(f"lots/{number}.parquet")
    errors = [
        as_json("test", rule, *words)["errors"] for words in (["t.csv"], ["lots"], ["lots", *SMALL])
    ]
    assert errors[0] == errors[1] == errors[2]
    assert "is an input" in run("apply", rule, "lots", "-o", "lots/1.parquet", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--memory", "lots"), "such as 2GB"),
        ((*SMALL, "--json"), "Give -o"),
        ((*SMALL, "--per-group"), "needs the table whole"),
    ],
)
def test_refusals(rule, words, message):
    assert message in run("apply", rule, "t.csv", *words, status=2).stderr
