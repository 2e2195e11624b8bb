import gzip
import io
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from minrisk.core.errors import InputError
from minrisk.files.losses import read_loss
from minrisk.files.output import write_table
from minrisk.files.tables import open_table, read

from datasets import shared

FRAME = pl.DataFrame(
    {
        "size": [1 / 3, 2.5e-12, None, 1.234],
        "mass": [3750, 3800, 950, 1200],
        "class": ["007", "12", "007", "12"],
    }
)
ROWS = [FRAME.columns, *FRAME.rows()]
ARFF = """% Made up, with a ' in a comment
@RELATION r
@attribute 'bill size' REAL
@attribute\tsite {1, 2}
@ATTRIBUTE class{'a, b', "it's", None}
@data
1.5, 1, 'a, b' % a remark

% between rows
?,2,'it\\'s'
3,?,None
"""


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
            if name == "hidden":
                sheet.hide()
    return path


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx", "t.parquet"])
def test_what_is_written_reads_back_exactly(tmp_path, name):
    write_table(FRAME, tmp_path / name)
    disguised = (tmp_path / name).rename(tmp_path / "table [1].dat")
    assert_frame_equal(read(disguised), FRAME, check_exact=True)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.parquet"])
def test_standard_input(tmp_path, monkeypatch, name):
    write_table(FRAME, tmp_path / name)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / name).read_bytes())))
    assert_frame_equal(read("-"), FRAME)


def test_a_sheet_with_everything_around_its_table(tmp_path):
    table = [ROWS[0], ["mm", "g"], *ROWS[1:], [], ["Mean", 2425]]
    data = [[], ["Results of May"], [], *([None, *row] for row in table)]
    path = workbook(tmp_path / "t.xlsx", about=[["By Kim"], ["Rows", 4]], data=data, hidden=ROWS)
    found = open_table(path)
    assert_frame_equal(found.typed(), FRAME, check_exact=True)
    assert found.place(1) == f"{path}, sheet 'data', row 7"


def test_rival_sheets_are_not_guessed(tmp_path):
    path = workbook(tmp_path / "t.xlsx", train=ROWS, test=ROWS[:3])
    with pytest.raises(InputError, match=r"sheets 'train', 'test'.*sheet='train'"):
        read(path)
    assert read(path, sheet="Test").height == read(path, sheet=2).height == 2
    with pytest.raises(InputError, match=r"no sheet 'x'\. Its sheets are 'train', 'test'"):
        read(path, sheet="x")
    with pytest.raises(InputError, match=r"'test'\. Save the costs alone"):
        read_loss(path)


def test_pasted_decimal_commas_among_stored_numbers(tmp_path):
    rows = [["x", "y"], ["1,5", 1.234], [2.125, "2.500"], ["0,25", 7]]
    assert read(workbook(tmp_path / "t.xlsx", s=rows)).rows() == [
        (1.5, 1.234),
        (2.125, 2500),
        (0.25, 7),
    ]


def test_formulas_give_their_values_and_errors_are_missing(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_column(1, 0, [1, 2])
        sheet.write_formula(1, 1, "=A2/8", None, 0.125)
        sheet.write_formula(2, 1, "=A3/0", None, "#DIV/0!")
    assert read(tmp_path / "t.xlsx").rows() == [(1, 0.125), (2, None)]


def test_ods(tmp_path):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        stored = f' office:value="{value}"' * (kind == "float")
        text = f'<table:table-cell office:value-type="{kind}"{stored}><text:p>{value}</text:p>'
        return "<table:table-cell/>" if value is None else text + "</table:table-cell>"

    def saved(rows):
        with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            archive.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
        return tmp_path / "t.ods"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    edge = '<table:table-cell table:number-columns-repeated="1024"/>'
    rows += f'<table:table-row table:number-rows-repeated="1000000">{edge}</table:table-row>'
    assert_frame_equal(read(saved(rows)), FRAME, check_exact=True)
    with pytest.raises(InputError, match="1,000,006 rows and 1,025 columns"):
        read(saved(f"{rows}<table:table-row>{edge}{cell(1)}</table:table-row>"))


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns"):
        read(tmp_path / "t.xlsx")


def test_what_unpacks_past_its_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("minrisk.files.workbook.MOST_WORKBOOK_BYTES", 1000)
    monkeypatch.setattr("minrisk.files.source.MOST_UNPACKED_BYTES", 1000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"1,2\n" * 251))
    for path in tmp_path / "t.gz", workbook(tmp_path / "t.xlsx", s=ROWS):
        with pytest.raises(InputError, match="unpacks to more than"):
            read(path)


def test_a_written_workbook_has_no_formula_or_link(tmp_path):
    texts = ["=1+1", "{=A1}", "http://example.org", "+A1"]
    write_table(pl.DataFrame({"=x": texts, "id": [10**17 + 1] * 4}), tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert (b"<f" in sheet, b"hyperlink" in sheet) == (False, False)
    assert read(tmp_path / "t.xlsx").to_dict(as_series=False) == {
        "=x": texts,
        "id": [10**17 + 1] * 4,
    }


def test_a_loss_table_in_a_workbook(tmp_path):
    path = workbook(tmp_path / "t.xlsx", s=[["Costs"], ["truth", 1, 2], [1, 0, 1.5], [2, 5, 0]])
    assert read_loss(path) == {"1": {"1": 0, "2": 1.5}, "2": {"1": 5, "2": 0}}


@pytest.mark.parametrize(
    "text",
    [
        "truth,a,b\na,0,1\nb,5,0\nTotal,5,1\n",
        "b,a,Truth\n1,0,a\n0,5,b\n",
        "truth;a;b;Remarks\na;0;1,0;checked\nb;5;0;\n",
    ],
)
def test_loss_tables_as_people_keep_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_loss(tmp_path / "t.csv") == {"a": {"a": 0, "b": 1}, "b": {"a": 5, "b": 0}}


def test_huge_numbers_in_a_sheet_are_not_codes(tmp_path):
    rows = [["x", "id"], [6.02e23, str(10**20 + 1)], [1e20, str(10**20 + 2)]]
    assert read(workbook(tmp_path / "t.xlsx", s=rows)).rows() == list(map(tuple, rows[1:]))


def test_cells_below_a_limit_in_parquet(tmp_path):
    pl.DataFrame({"x": ["<1", "3"], "id": ["1", "2"]}).write_parquet(tmp_path / "t")
    assert read(tmp_path / "t", below_limit="half").rows() == [(0.5, "1"), (3, "2")]


def test_arff(tmp_path):
    (path := tmp_path / "t.arff").write_text(ARFF)
    table = open_table(path)
    assert table.names == ["bill size", "site", "class"]
    assert table.typed().rows() == [(1.5, "1", "a, b"), (None, "2", "it's"), (3, None, "None")]
    assert table.place(2) == f"{path}, line 11"
    for row, message in ("1,2\n", "line 12 has 2 values"), ("{0 1}\n", "sparse"):
        path.write_text(ARFF + row)
        with pytest.raises(InputError, match=message):
            read(path)


@pytest.mark.parametrize(
    ("name", "shape", "missing", "first"),
    [
        ("labor", (57, 17), 326, (1, 5.0, None)),
        ("credit-g", (1000, 21), 0, ("<0", 6, "critical/other existing credit")),
    ],
)
def test_real_arff(name, shape, missing, first):
    frame = read(shared(f"wild/{name}.arff"))
    assert (frame.shape, sum(frame.null_count().row(0)), frame.row(0)[:3]) == (
        shape,
        missing,
        first,
    )


def test_arrays(tmp_path):
    path = tmp_path / "t.npy"
    np.save(path, np.array([[1, np.nan], [3, 4]], ">f8"))
    assert read(path).to_dict(as_series=False) == {"1": [1, 3], "2": [None, 4]}
    np.save(path, np.array([(1.5, b"a")], [("x", "f2"), ("class", "S1")]))
    assert read(path).to_dicts() == [{"x": 1.5, "class": "a"}]
    for array in np.zeros((2, 2, 2)), np.zeros((0, 2)), np.array([{}]), np.array([1j]):
        np.save(path, array)
        with pytest.raises(InputError, match="Save"):
            read(path)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_truncated_files_are_refused(tmp_path, name):
    write_table(FRAME, path := tmp_path / name)
    data = path.read_bytes()
    for size in 20, len(data) // 2, len(data) - 5:
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match="damaged"):
            read(path)
