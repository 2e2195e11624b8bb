import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import minrisk as mr
from minrisk.workflow.audit import audit
from minrisk.workflow.findings import findings, rows_to_inspect

from datasets import PENGUINS, blobs, shared

X, Y = blobs(n=120, classes=2)
SORTED, ROW, RANDOM = np.sort(Y), np.arange(120), np.random.default_rng(0)


def table_of(y=Y, X=X, **columns):
    return pl.DataFrame(X).with_columns(
        pl.Series(k, v) for k, v in ({"class": y} | columns).items()
    )


def same_partition(a, b):
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a)) == len(set(b))


COUNTERS = {
    "shuffled": RANDOM.permutation(ROW),
    "thinned": np.sort(RANDOM.choice(400, 120, replace=False)),
    "within class": ROW % 60,
    "timestamp": 1.7e9 + RANDOM.exponential(90, 120).cumsum(),
    "Sample code": RANDOM.choice(10**7, 120, replace=False),
    "t": 1.7e9 + RANDOM.exponential(90, 120).cumsum(),
    "reading": 500 + RANDOM.uniform(30, 90, 120).cumsum(),
    "accession": RANDOM.permutation(1000 + RANDOM.integers(1, 4, 120).cumsum()),
    "class_id": SORTED,
}


@pytest.mark.parametrize("name", COUNTERS)
def test_a_counter_is_left_out_until_it_is_kept(name):
    table = table_of(SORTED, **{name: COUNTERS[name]})
    problem = audit(table, "class")
    assert (problem.columns.names, problem.group) == (table.columns[:4], None)
    assert f"Left out {name!r}" in problem.notes[0]
    assert "--keep" in problem.notes[1]
    kept = audit(table, "class", keep=[name])
    assert (kept.columns.names, kept.notes) == ([*table.columns[:4], name], [])


def test_ranks_and_counts_are_measurements():
    for values in X.argsort(axis=0).argsort(axis=0), RANDOM.poisson(np.exp(X + 3)):
        problem = audit(values, Y)
        assert (len(problem.columns.names), problem.notes) == (4, [])


@pytest.mark.parametrize("rows", [120, 6000])
@pytest.mark.parametrize(
    "kind", ["one mislabelled", "subject", "few", "few repeats", "nested", "plot"]
)
def test_specimens_become_the_group(kind, rows):
    X, row = blobs(n=rows)[0], np.arange(rows)
    groups = {"few": row % 6, "few repeats": row % (rows * 9 // 10)}.get(kind, row // 3)
    y = row % 2 if kind == "subject" else (groups % 2) ^ ((row == 0) & (kind == "one mislabelled"))
    columns = {
        "one mislabelled": {"pot": [f"s{g}" for g in groups]},
        "subject": {"subject": groups},
        "nested": {"biopsy_id": 2 * groups + row % 2, "site_id": row % 11, "patient": groups},
        "plot": {"plot": groups},
    }.get(kind, {"SampleID": groups})
    table = table_of(y, X, **columns)
    problem = audit(table, "class")
    assert (problem.group, len(problem.columns.names)) == (list(columns)[-1], 4)
    assert same_partition(problem.sample.groups, groups)
    undone = audit(table, "class", group=False)
    assert (undone.group, undone.sample.groups, len(undone.columns.names)) == (None, None, 4)


@pytest.mark.parametrize("d", [2, 5, 300])
def test_replicates_that_no_column_names(d):
    random, groups, errors = np.random.default_rng(d), np.repeat(np.arange(40), 3), []
    for _ in range(60 if d < 100 else 20):
        X = random.normal(size=(40, d))[groups] + 0.01 * random.normal(size=(120, d))
        y = random.permutation(np.arange(40) % 2)[groups]
        units = audit(X, y).sample.groups
        errors.append(mr.held_out(mr.KNearestNeighbors(1), X, y, groups=units).error)
    assert 0.45 < np.mean(errors) < 0.56
    assert audit(X, y, group=False).sample.groups is None


SPOILERS = {
    "a replicate's number": lambda X, r: np.c_[X, ROW % 3 + 1],
    "a column of noise": lambda X, r: np.c_[X, r.normal(size=120)],
    "two more": lambda X, r: np.c_[X, r.integers(2, size=120), r.normal(size=120)],
    "gaps": lambda X, r: np.where(r.random(X.shape) < 0.05, np.nan, X),
    "much noise": lambda X, r: X + 0.2 * r.normal(size=X.shape),
    "half are single": lambda X, r: np.where(ROW[:, None] < 60, X, r.normal(size=X.shape)),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_replicates_are_seen_through(spoiler):
    random, errors = np.random.default_rng(0), []
    for _ in range(30):
        X = random.normal(size=(40, 8))[ROW // 3] + 0.02 * random.normal(size=(120, 8))
        X, y = SPOILERS[spoiler](X, random), random.permutation(np.arange(40) % 2)[ROW // 3]
        units = audit(X, y).sample.groups
        errors.append(mr.held_out(mr.KNearestNeighbors(1), X, y, groups=units).error)
    assert 0.45 < np.mean(errors) < 0.56


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("specimen", [f"S{i // 3}_{i % 3 + 1}" for i in ROW]),
        ("file", [f"leaf{i // 3}{'abc'[i % 3]}" for i in ROW]),
        ("specimen", [None if i % 3 else f"S{i}" for i in ROW]),
        ("pot", [None if i % 3 else f"S{i}" for i in ROW]),
        ("sample", [None if i % 3 else int(i) for i in ROW]),
    ],
)
def test_specimens_that_names_imply(name, values):
    problem = audit(table_of(ROW // 3 % 2, **{name: values}), "class")
    assert name not in problem.columns.names
    assert same_partition(problem.sample.groups, ROW // 3)


def test_animals_that_are_numbered_within_each_class():
    assert audit(table_of(ROW // 60, mouse=ROW // 3 % 20 + 1), "class").group == "mouse"


def test_doses_and_categories_that_tell_the_class_are_features():
    dose = 5 + 5 * (ROW // 6)
    assert "dose" in audit(table_of(dose > 50, dose=dose), "class").columns.names
    trade = RANDOM.integers(12, size=120)
    table = table_of(trade % 2, trade=np.array(list("abcdefghijkl"))[trade])
    assert "trade" in audit(table, "class").columns.names


def test_sorted_measurements_are_not_counters():
    random = np.random.default_rng(0)
    for values in [random.normal, random.uniform, random.exponential] * 20:
        assert "m" in audit(table_of(m=np.sort(values(size=120))), "class").columns.names


def test_scattered_rows_and_tight_classes_are_not_replicates():
    random, y = np.random.default_rng(0), np.arange(60) % 12
    for d in [1, 2, 3, 10] * 10:
        assert audit(random.normal(size=(60, d)), y % 2).sample.groups is None
        curve = random.normal(size=(200, d)) @ random.normal(size=(d, 12))
        assert audit(curve, np.arange(200) % 2).sample.groups is None
    assert audit(np.eye(12)[y] + 0.01 * random.normal(size=(60, 12)), y).sample.groups is None


def test_a_kept_label_is_not_respelled():
    table = table_of(np.array(["m", "M"])[Y ^ (ROW < 0)]).with_columns(
        pl.when(pl.int_range(120) < 20).then(pl.lit("x")).otherwise("class").alias("class")
    )
    assert len(audit(table, None).sample.classes) == 2
    assert audit(table, None, keep=["class"]).sample.classes.tolist() == ["M", "m", "x"]


def test_the_one_possible_label_is_found():
    result = mr.study(mr.read(shared("wild/irysy.csv")), method="linear")
    assert result.rule.label == "Species"


@pytest.mark.parametrize(
    ("name", "label", "left_out"),
    [
        ("Temp_Tunisie.csv", "Region", ["1"]),
        ("VinsJury.csv", "cepage", ["1"]),
        ("azodyn.csv", "Variété", []),
        ("ozone.txt", "pluie", ["1"]),
        ("BreastTissue.xls", "Class", ["Case #"]),
        ("credit-g.arff", "class", []),
    ],
)
def test_tables_as_people_saved_them(name, label, left_out):
    columns = audit(mr.read(shared(f"wild/{name}")), label).columns
    assert [c for c in columns.offered if c not in columns.names] == left_out


def test_ordinary_tables_have_no_findings():
    assert findings(audit(mr.read(PENGUINS), None)) == []
    assert findings(audit(np.random.default_rng(0).normal(size=(30, 2000)), Y[:30])) == []


@pytest.mark.parametrize(
    "values",
    [Y, Y + RANDOM.random(120), np.array(["a", "b", "c", "d"])[Y + 2 * (ROW % 2)], Y ^ (ROW == 7)],
)
def test_a_column_that_gives_the_class_away(values):
    problem = audit(table_of(outcome=values), None)
    assert "outcome" in problem.columns.names
    assert [text.split(" the class")[0] for text in findings(problem)] == ["'outcome' alone tells"]


def test_rows_in_runs_are_pointed_out_unless_grouped_shuffled_or_sorted():
    random, source = np.random.default_rng(0), np.arange(400) // 20
    rows = random.normal(size=(20, 6))[source] + random.normal(0, 0.7, (400, 6))
    y = np.arange(400) % 2
    assert "stand together" in findings(audit(rows, y))[0]
    assert findings(audit(rows, y, source)) == []
    for order in random.permutation(400), np.argsort(rows[:, 0]):
        assert findings(audit(rows[order, :2], y[order])) == []


def test_a_class_is_as_large_as_its_specimens():
    groups = np.where(Y, ROW % 4, 4 + ROW)
    assert "independent samples" in (text := findings(audit(X, Y, groups))[0])
    assert "'1' has 4." in text


def test_contradictions_wild_cells_and_gaps_are_named():
    odd, y = X.copy(), Y.copy()
    odd[5:75, 0], odd[9, 2], odd[100], y[100] = np.nan, -9999, X[90], 1 - Y[90]
    labels = [None, *y[1:].tolist()]
    copies, wild, gaps = findings(audit(table_of(labels, odd), None))
    assert "2 rows have the same measurements" in copies
    assert "rows 91 and 101" in copies
    assert "'column_2' are far beyond the rest, such as -9999 in row 10." in wild
    assert gaps == "Over half of the cells are empty in 'column_0'."


@pytest.mark.parametrize("is_named", [False, True])
def test_mislabelled_rows_are_named_as_in_the_table(is_named):
    labels = np.array(["a", "b"], object)[Y ^ np.isin(ROW, [17, 64, 99])]
    labels[:3] = None
    names = {"name": [f"s{i + 1}" for i in ROW]} if is_named else {}
    problem = audit(table_of(labels.tolist(), X + 6 * Y[:, None], **names), None)
    scores = mr.held_out(mr.LinearDiscriminant(), problem.sample.X, labels[3:])
    found = rows_to_inspect(problem, scores[30:])
    assert found.columns == ["name" if is_named else "row", "labelled", "looks like", "probability"]
    found = found.sort(pl.nth(0).cast(pl.String).str.strip_prefix("s").cast(int))
    assert found[:, 0].to_list() == (["s65", "s100"] if is_named else [65, 100])
    assert_array_equal(found["looks like"], np.array(["a", "b"])[Y[[64, 99]]])


def test_a_rare_class_does_not_look_mislabelled():
    X, y = RANDOM.normal(size=(1000, 2)), np.arange(1000) < 30
    assert rows_to_inspect(audit(X, y), mr.held_out(mr.LinearDiscriminant(), X, y)).is_empty()


def test_a_row_of_nonsense_is_set_aside():
    wild = np.where(ROW[:, None] == 50, 1e9, X)
    table = table_of([None, *Y[1:].tolist()], wild, name=[f"s{i}" for i in ROW])
    problem, rows = audit(table, None, ROW // 2), np.delete(ROW, [0, 50])
    assert "Set aside 1 row, first row 51," in problem.notes[-1]
    assert_array_equal(problem.sample.X, X[rows])
    assert same_partition(problem.sample.groups, rows // 2)
    assert problem.identifier.to_list() == [f"s{i}" for i in rows]
    assert len(audit(table, None, keep=table.columns[:4]).sample.X) == 119
