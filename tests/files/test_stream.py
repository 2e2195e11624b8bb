"""A file read in batches gives the values, places, notes and errors of one read whole."""

import gzip
import io
import re

import numpy as np
import polars as pl
import pytest

import minrisk as mr
from minrisk.core.errors import InputError
from minrisk.files import pieces
from minrisk.files.output import write_table
from minrisk.files.reading import Reading
from minrisk.files.stream import Stream, as_types
from minrisk.files.tables import open_table

from datasets import DIALECTS

HEADER = "id,size,mass,depth,class\n"
ROWS = [f"{i},{i % 7}.5,{i % 5 + 10},{i % 3}.25,{'ab'[i % 2]}\n" for i in range(400)]
LATE = [
    *("007,1.5,2,3.5,a", "1,NA,2,3.5,NA", "1,nan,2,inf,é", "1,1.5,2.5,3.5, a ", "\n\n", ",,,,"),
    *("1,1.5,2,3.5", "1,1.5,2,3.5,a,b", '1,1.5,2,3.5,"a\nb"', '1,1.5,2,3.5,5" a', "1,oops,2,3.5,a"),
    *("Mean,1.5,2,3.5,", "# a remark"),
]


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    monkeypatch.setattr(pieces, "HEAD_BYTES", 0)
    monkeypatch.setattr(pieces, "HEAD_LINES", 15)
    pieces._head_of.cache_clear()


def in_batches(path, size=6000, **options):
    stream = Stream(path, Reading(**options), size)
    tables = list(stream.map(lambda table, _: table))
    assert len(tables) > 2
    return stream, tables


def assert_alike(path, **options):
    try:
        whole = open_table(path, **options)
    except InputError as error:
        with pytest.raises(InputError, match=f"^{re.escape(str(error))}$"):
            in_batches(path, **options)
        return
    stream, tables = in_batches(path, **options)
    assert pl.concat(table.cells for table in tables).equals(whole.cells)
    assert [line for table in tables for line in table.lines] == whole.lines.tolist()
    assert stream.account.summary == whole.summary
    assert sorted(stream.account.notes) == sorted(whole.notes)
    for name, column in whole.columns.items():
        if column.values.dtype.is_numeric():
            values = [value for table in tables for value in table.columns[name].values]
            assert values == column.values.to_list()


def test_long_rows_are_still_cut(tmp_path):
    pl.DataFrame(np.arange(600 * 40).reshape(600, 40)).write_csv(path := tmp_path / "wide.csv")
    assert max(len(table.lines) for table in in_batches(path)[1]) < 300


@pytest.mark.parametrize("dialect", DIALECTS)
def test_late_surprises(dialect, tmp_path):
    for number, row in enumerate(LATE):
        at = 400 if row[0] in "M#" else 140 + 17 * number
        text = DIALECTS[dialect](HEADER + "".join([*ROWS[:at], row + "\n", *ROWS[at:]]))
        (path := tmp_path / f"{number}.csv").write_bytes(text.encode())
        assert_alike(path, keep_empty=number % 2 == 1)


@pytest.mark.parametrize(
    "row", ['{},"line\nbreak, and ""more""\n",a\n', "{},x,a\n\n\n", "{},x,a\n,,\n"]
)
@pytest.mark.parametrize("keep_empty", [False, True])
def test_every_cut_falls_between_rows(row, keep_empty, tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "n,remark,class\n" + "".join(map(row.format, range(900)))
    )
    assert_alike(path, keep_empty=keep_empty, separator=",")


@pytest.mark.parametrize(
    ("late", "options"),
    [
        ("1,<0.05,n.d.,3.5,a\n", {"below_limit": "half"}),
        ("1,n.d.,2,3.5,a\n" + "".join(ROWS[:200]) + "1,<0.01,2,1,b\n", {"below_limit": "half"}),
        ("1,1.5,2,3.5,a\n" * 3, {"footer": 3}),
        ('1,1.5,2,3.5,"a\n', {}),
    ],
    ids=["least value", "later limit", "footer", "open quote"],
)
def test_what_depends_on_the_whole_file(late, options, tmp_path):
    (path := tmp_path / "t.csv").write_text(HEADER + "1,1.5,0.5,1,a\n" + "".join(ROWS) + late)
    assert_alike(path, **options)


def test_gzip_and_a_late_accent(tmp_path):
    text = HEADER + "".join(ROWS) + "1,1.5,2,3.5,très âgé\n"
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    assert_alike(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged gzip"):
        in_batches(path)


def test_utf16_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text(HEADER + "".join(ROWS), encoding="utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        in_batches(path)


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_text(HEADER + "".join(ROWS))
    stream, _ = in_batches(path)
    path.write_text(HEADER + "".join(ROWS[1:]))
    with pytest.raises(InputError, match="changed while"):
        stream.whole()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_folder_is_one_table(suffix, tmp_path):
    (tmp_path / "_logs").mkdir()
    write_table(pl.DataFrame({"other": [1]}), tmp_path / "_logs" / f"log{suffix}")
    write_table(pl.DataFrame({"x": [1, 2], "class": ["a", "b"]}), tmp_path / f"part-2{suffix}")
    write_table(pl.DataFrame({"class": ["c", "c"], "x": [3.5, 4]}), tmp_path / f"part-10{suffix}")
    assert mr.read(tmp_path).rows() == [(1, "a"), (2, "b"), (3.5, "c"), (4, "c")]
    place = "line 3" if suffix == ".csv" else "row 2"
    assert open_table(tmp_path).place(3) == f"{tmp_path}/part-10{suffix}, {place}"
    write_table(pl.DataFrame({"y": [1, 2], "class": ["a", "b"]}), tmp_path / f"part-11{suffix}")
    with pytest.raises(InputError, match=r"part-11.*differ in the column 'x', 'y'"):
        mr.read(tmp_path)


def test_typed_output_has_the_types_of_the_whole(tmp_path):
    (path := tmp_path / "t.csv").write_text(HEADER + "".join(ROWS) + "007,n/k,2.5,,a\n")
    stream, tables = in_batches(path)
    types = stream.types()
    write_table((as_types(table, types) for table in tables), tmp_path / "t.parquet")
    written, whole = pl.read_parquet(tmp_path / "t.parquet"), open_table(path).unchanged()
    assert (written.schema, written.rows()) == (whole.schema, whole.rows())


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "t.xlsx"])
def test_batches_are_written_whole_or_not_at_all(name, tmp_path):
    frame = pl.read_csv(io.StringIO(HEADER + "".join(ROWS)))

    def failing():
        yield from frame.iter_slices(100)
        raise InputError("a late error")

    with pytest.raises(InputError, match=r"^a late error$"):
        write_table(failing(), tmp_path / name)
    assert not list(tmp_path.iterdir())
    write_table(frame.iter_slices(100), tmp_path / name)
    assert mr.read(tmp_path / name).equals(frame)
