import csv
import gzip
import io
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from minrisk.core.errors import InputError
from minrisk.files.dialect import Dialect
from minrisk.files.tables import open_table, read

from datasets import shared

CLEAN = "size,mass,class\n1.5,3750,a\n2.25,3800,b\n-0.5,950,a\n4.0,1200,b\n3.5,4100,a\n"
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pl.read_csv(CLEAN.encode())


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "lab [1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "padded quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "decimal comma": EUROPEAN,
    "quoted decimal comma": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "aligned decimal comma": EUROPEAN.replace(";", "  "),
    "thousands points": re.sub(r"(\d)(\d{3})", r"\1.\2", EUROPEAN),
    "thousands spaces": re.sub(r"(\d)(\d{3})", "\\1\N{NO-BREAK SPACE}\\2", EUROPEAN),
    "thousands commas": re.sub(r"(\d)(\d{3})", r'"\1,\2"', CLEAN),
    "fortran": CLEAN.replace("2.25", ".225D+01"),
    "fortran without a sign": CLEAN.replace("2.25", "2.25D0"),
    "dos end of file": CLEAN + "\x1a",
    "sep line": "sep=;\n" + EUROPEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "blank columns": re.sub(r"(?m)^(.*?),", r",\1,,", CLEAN),
    "blank ends": "\n\n" + CLEAN + ",,\n\n",
}
NOTED = {
    "title": ("Results of May\n\n" + CLEAN, "line 1 above"),
    "padded title": ("Results,,\n,,\n" + CLEAN, "line 1 above"),
    "aligned title": ("Results of May\n\n" + CLEAN.replace(",", "  "), "line 1 above"),
    "details": ("Operator,Kim\nRows,5\n" + CLEAN, "line 2 above"),
    "padded details": ("Rows,5,\nOperator,Kim,\n,,\n" + CLEAN, "line 2 above"),
    "comments": ("# by Kim, in May, indoors\n" + CLEAN, "line 1 above"),
    "groups": ("body,body,label\n" + CLEAN, "line 1 above"),
    "units": (f"{HEADER}\nmm,g,\n{BODY}", "line 2 as units"),
    "totals": (CLEAN + "Total,13800,\n", "line 7 below"),
    "means under the labels": (CLEAN + "2.15,2760,Mean value\n1.7,1550,SD\n", "line 8 below"),
    "remark": (CLEAN + "\nMeasured by Kim\n", "line 8 below"),
    "fence": (f"```csv\n{CLEAN}```\n", "line 8 below"),
    "blank rows": (CLEAN.replace("b\n", "b\n,,\n  \n", 1), "2 blank rows"),
    "runs of tabs": (CLEAN.replace(",950", ",,950").replace(",", "\t"), "run of tabs"),
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_forms_read_as_the_clean_one(saved, form):
    table = open_table(saved(SAME[form]))
    assert_frame_equal(table.typed(), EXPECTED)
    assert table.notes == []


@pytest.mark.parametrize("form", NOTED)
def test_what_is_skipped_is_noted(saved, form):
    content, note = NOTED[form]
    table = open_table(saved(content))
    assert_frame_equal(table.typed(), EXPECTED)
    assert note in " ".join(table.notes)


@pytest.mark.parametrize(
    ("content", "names", "height"),
    [
        (BODY, "1 2 3", 5),
        ("1.5,,\n" + BODY, "1 2 3", 6),
        ("<0.05,7,c\n" + BODY, "1 2 3", 6),
        ("1.5,7,rare\n" + BODY * 2, "1 2 3", 11),
        ("1,2\n", "1 2", 1),
        ("1,5;2,5\n3,5;1,25\n", "1 2", 2),
        ("a,b\n1,2\n", "a b", 1),
        ("a,b\nx,y\nx,z\n", "a b", 2),
        ("x,y\nx,z\nw,y\n", "1 2", 3),
        ("a,b,class\nNA,NA,x\n1,2,y\n3,4,x\n", "a b class", 3),
        ("a,b,class\n1,,\n1,2,y\n3,4,x\n,,y\n", "a b class", 4),
        ("a,b,class\nn.d.,n.d.,\n1,2,y\n3,4,x\n5,1,x\n", "a b class", 4),
        ("truth,1,2\n1,0,1\n2,5,0\n", "truth 1 2", 2),
        ("actual,2,1\n1,1,0\n2,0,5\n", "actual 2 1", 2),
        (",1,2\n1,0,1\n2,5,0\n", "1_2 1 2", 2),
        ("truth,1,2\na,0,1\nb,5,0\n", "truth 1 2", 2),
        ("truth,keep,drop\na,0,1\nb,1,0\nc,2,0\naverage,5,0\n", "truth keep drop", 4),
        ("name,age\nAnn,3\nBo,4\nCy,5\nDi,5\nMax,6\n", "name age", 5),
        ("id,x\na,3\nb,4\nc,5\nd,4\nMean,4\nSD,0.8\nMin,3\nMax,5\n", "id x", 4),
        ("400,410,420,430\n.1,.5,.2,.3\n.2,.1,.4,.3\n", "400 410 420 430", 2),
        ("4,5,6,kind\n" + "1,3,2,a\n2,1,2,b\n" * 3, "4 5 6 kind", 6),
        ("a,b,c\n1,2,3,,\n4,5,6,,\n", "a b c", 2),
        ("x y\nr1 1 2\nr2 3 4\n", "1 x y", 2),
        ("x,x,x_2\n1,2,3\n", "x x_3 x_2", 1),
        ("^a.*$,*\n1,2\n", "^a.*$ *", 1),
    ],
)
def test_header_and_rows(saved, content, names, height):
    frame = open_table(saved(content)).typed()
    assert (frame.columns, frame.height) == (names.split(), height)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        (HEADER, "header but no rows"),
        (CLEAN.replace("950,", ""), "line 4 has 2 fields"),
        (CLEAN.replace("2.25", "2,25"), "line 3 has 4 fields"),
        (CLEAN + "1.5\n", "line 7 has 1 field,"),
        ("a,b\n1.5,2,x\n2.5,3,y\n", "line 2 has 3 fields"),
        ("x\n1,5\n2,5\n3,25\n", "separator"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", "line 3 has 2 fields"),
        (CLEAN.replace("950,a", '950,"a'), "line 4: a quote is not closed"),
        (CLEAN.replace("950", "oops"), r"line 4, column 'mass': 'oops'.*text=\['mass'\]"),
        (CLEAN.replace("1.5,3750", "low,high"), "line 2, column 'size': 'low'"),
        (EUROPEAN.replace("2,25", "<0,05"), "line 3, column 'size': '<0,05'"),
        ("1.5,oops,2.25\n1,2,3\n4,5,6\n", "line 1 has both.*header=True"),
        ('a,b\n"1,234",1\n"2,500",2\n', "line 2, column 'a': '1,234'.*decimal="),
        ("a;b\n1.234;1\n950;2\n", "'1.234'.*decimal="),
        ("a;b\n0,5;1.234\n1,5;0.567\n2,5;2.000\n", "'1.234'.*decimal="),
        (b"PK\x03\x04\0\0", "not a workbook"),
        (b"PAR1\x15\x04", "Parquet"),
        ("% data\n@RELATION r\n", "ARFF"),
        (bytes(range(256)), "not a text file"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
    ],
)
def test_refusals_name_the_file_and_the_cause(saved, content, message):
    with pytest.raises(InputError, match=rf"lab \[1\]\.csv.*{message}"):
        read(saved(content))


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv does not exist"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="has no CSV or Parquet"):
        read(tmp_path)


def test_options_settle_what_is_unclear(saved):
    path = saved("a;b\n1.234;1\n950;2\n")
    assert read(path, decimal=",")["a"].to_list() == [1234, 950]
    assert read(path, decimal=".")["a"].to_list() == [1.234, 950]
    assert read(saved("x\n1,5\n2,5\n"), separator=";")["x"].to_list() == [1.5, 2.5]
    assert read(saved("7,3\n1,2\n"), header=True).columns == ["7", "3"]
    assert read(saved("a,b\nx,y\n"), header=False).height == 2
    for options in ({"separator": ";;"}, {"decimal": ";"}, {"text": ["absent"]}):
        with pytest.raises(InputError):
            read(saved(CLEAN), **options)


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("Variété", "cp1252"), ("Größe", "cp1252"), ("Пшеница мягкая", "cp1251"), ("é", "utf-8")],
)
def test_encodings(saved, word, encoding):
    assert read(saved(CLEAN.replace("size", word).encode(encoding))).columns[0] == word


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("crème", "cp1252"),
        ("año", "cp1252"),
        ("rød", "cp1252"),
        ("µm", "cp1252"),
        ("długość", "cp1250"),
        ("вес", "cp1251"),
    ],
)
def test_one_accented_word_among_many_numbers(saved, word, encoding):
    assert (
        read(saved((CLEAN.replace("size", word) + BODY * 500).encode(encoding))).columns[0] == word
    )


def test_options_for_the_other_guesses(saved):
    assert (
        read(saved(CLEAN.replace("size", "長さ").encode("cp932")), encoding="cp932").columns[0]
        == "長さ"
    )
    assert_frame_equal(read(saved('a,"b\nc;d;e;f\n' + CLEAN), skip=2), EXPECTED)
    assert_frame_equal(read(saved(CLEAN + "2.15,2760,\n"), footer=1), EXPECTED)
    assert_frame_equal(read(saved(f"{HEADER}\n1,1,-\n{BODY}"), units=True), EXPECTED)
    assert read(saved("id,x\na,3\nb,4\nc,5\nTotal,4\n"), footer=0).height == 4
    with pytest.raises(InputError, match="line 2, column 'size': 'mm'"):
        read(saved(f"{HEADER}\nmm,g,\n{BODY}"), units=False)
    for options in (
        {"skip": -1},
        {"skip": 99},
        {"footer": 99},
        {"encoding": "x"},
        {"encoding": "hex"},
    ):
        with pytest.raises(InputError):
            read(saved(CLEAN), **options)


def test_one_line_says_what_was_read(saved):
    notes, path = [], saved(("Größe\n\n" + EUROPEAN + "Total;13800;\n").encode("cp1252"))
    read(path, notes=notes)
    form = "separator ';', decimal mark ',', cp1252, 3 lines skipped"
    assert notes[0] == f"Read 5 rows and 3 columns from {path} ({form})."


LOW = "id;a;b;c\n1;<0,05;4;<1\n2;n.d.;ND;<1\n3;< 0,2;6;<1\n4;1,5;NA;<1\n"


@pytest.mark.parametrize(
    ("how", "a", "b", "c"),
    [
        ("half", [0.025, 0.025, 0.1, 1.5], [4, 2, 6, None], [0.5] * 4),
        ("zero", [0, 0, 0, 1.5], [4, 0, 6, None], [0] * 4),
        ("missing", [None, None, None, 1.5], [4, None, 6, None], [None] * 4),
    ],
)
def test_cells_below_a_limit(saved, how, a, b, c):
    with pytest.raises(InputError, match=r"line 2, column 'a': '<0,05' may mean low.*below_limit"):
        read(saved(LOW))
    notes = []
    frame = read(saved(LOW), below_limit=how, notes=notes)
    assert [frame[name].to_list() for name in "abc"] == [a, b, c]
    assert f"below a detection limit as {how}" in " ".join(notes)


def test_filling_down_carries_the_specimen_and_no_measurement(saved):
    frame = read(saved("id,class,x\ns1,a,1\n,,\n,,2\ns2,b,\n,,4\n"), fill_down="class")
    assert frame.rows() == [("s1", "a", 1), ("s1", "a", 2), ("s2", "b", None), ("s2", "b", 4)]


def test_long_codes_keep_their_digits(saved):
    codes = [str(10**20 + k) for k in range(3)]
    assert read(saved("id,x\n" + "".join(f"{c},1\n" for c in codes)))["id"].to_list() == codes


def test_limits(saved):
    with pytest.raises(InputError, match="line 4 has a cell of more than 100,000"):
        read(saved(CLEAN.replace("950,a", "950," + "a" * 100_001)))
    with pytest.raises(InputError, match="has 200,001 columns"):
        read(saved("1," * 200_000 + "1\n"), separator=",")


def test_an_accent_on_the_last_line_of_a_long_file(saved):
    path = saved((CLEAN + BODY * 5000 + "1,2,café\n").encode("cp1252"))
    assert read(path)["class"][-1] == "café"


def test_types_and_missing_markers(saved):
    rows = [
        "n,x,code,word,stray",
        "1;?;007;NA;1,5",
        "-;2,0;12;None;NA",
        "3;inf;8;-;hm",
        "4;1;9;b;2",
    ]
    table = open_table(saved("\n".join(rows).replace(",", ";", 4)))
    assert table.dialect == Dialect(";", ",")
    assert table.typed().to_dict(as_series=False) == {
        "n": [1, None, 3, 4],
        "x": [None, 2.0, np.inf, 1.0],
        "code": ["007", "12", "8", "9"],
        "word": [None, "None", "-", "b"],
        "stray": ["1.5", None, "hm", "2"],
    }
    assert table.typed().dtypes[:2] == [pl.Int64, pl.Float64]
    assert table.typed(["x"])["x"].to_list() == ["?", "2,0", "inf", "1"]
    assert "3 cells" in table.notes[0]


def test_labels_keep_their_words(saved):
    frame = read(saved("x,Class,label\n1,NA,1\n2,None,NA\n3,EU,2\n"))
    assert frame["Class"].to_list() == ["NA", "None", "EU"]
    assert frame["label"].to_list() == [1, None, 2]


def test_units_in_cells_are_noted(saved):
    assert "units in the cells" in open_table(saved("x,y\n1.5 mm,1\n2 mm,2\n")).notes[0]


def test_inch_marks_are_text(saved):
    assert read(saved('x,pipe\n1,5" steel\n2,"a, b"\n'))["pipe"].to_list() == ['5" steel', "a, b"]


def test_places_are_real_lines_and_empty_rows_can_be_kept(saved):
    path = saved('Title\n\nx,y,z\n1,2,"a\nb"\n\n,,\n3,4,c\n,,\n')
    table = open_table(path, keep_empty=True)
    assert table.cells.rows() == [("1", "2", "a\nb"), (None, None, None), ("3", "4", "c")]
    assert [table.place(row) for row in range(3)] == [f"{path}, line {n}" for n in (4, 7, 8)]
    assert open_table(path).place(1) == f"{path}, line 8"


@pytest.mark.parametrize("seed", range(150))
def test_random_tables_in_random_dialects(saved, seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, 40), rng.integers(1, 8)
    separator, decimal = rng.choice([",.", ";.", ";,", "\t.", "\t,", "|.", " .", ",,"])
    X = rng.normal(0, 100, (n, d)).round(2)
    X[2:][rng.random((n - 2, d)) < 0.1] = np.nan
    labels = rng.choice(["a", "b c", "d,e", 'f"g', "h;i", "l'eau", "été"], n).tolist()
    names = [f"x{j}" for j in range(d)]
    marker = rng.choice(["NA", "?"] if separator == " " else ["NA", ""])

    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([["Results"], []] if rng.random() < 0.3 else [])
    writer.writerow([*names, "class"])
    for row, label in zip(X, labels, strict=True):
        writer.writerow(
            [*(str(x).replace(".", decimal).replace("nan", marker) for x in row), label]
        )

    expected = pl.DataFrame(X, names, orient="row").fill_nan(None)
    assert_frame_equal(read(saved(text.getvalue())), expected.hstack([pl.Series("class", labels)]))


@pytest.mark.parametrize("seed", range(4))
def test_damaged_files_give_a_table_or_an_input_error(saved, seed):
    rng = np.random.default_rng(seed)
    pieces = [*',,;\t \n\n\n"12.a-\0é', "NA", "Total", "inf"]
    for _ in range(100):
        text = list(CLEAN[: rng.integers(len(CLEAN))])
        for _ in range(rng.integers(12)):
            text.insert(rng.integers(len(text) + 1), pieces[rng.integers(len(pieces))])
        try:
            table = open_table(saved("".join(text)), keep_empty=bool(seed % 2))
        except InputError:
            continue
        assert table.typed().shape == table.cells.shape


@pytest.mark.parametrize(
    ("name", "shape", "missing"),
    [
        ("wild/Temp_Tunisie.csv", (16, 16), 0),
        ("wild/VinsJury.csv", (10, 119), 0),
        ("wild/VivreMieux.xls", (36, 23), 0),
        ("wild/azodyn.csv", (188, 20), 0),
        ("wild/irysy.csv", (150, 5), 0),
        ("wild/ozone.txt", (112, 14), 0),
        ("wild/ozoneNA.csv", (112, 12), 292),
        ("wild/seeds_dataset.txt", (210, 8), 0),
        ("wild/BreastTissue.xls", (106, 11), 0),
        ("course-1.txt", (300, 5), 0),
        ("course-2.txt", (300, 4), 0),
        ("course-3.txt", (400, 5), 0),
        ("german-loss.csv", (2, 3), 0),
    ],
)
def test_real_files(name, shape, missing):
    frame = read(shared(name))
    assert (frame.shape, sum(frame.null_count().row(0))) == (shape, missing)
    assert frame.dtypes.count(pl.String) <= 2
