"""The quick way through a large file must give what the general way does, or stand aside."""

import numpy as np
import pytest

from minrisk.core.errors import InputError
from minrisk.files import formats, plan
from minrisk.files.reading import Reading
from minrisk.files.source import Source

from datasets import DIALECTS

HEADER = "id,size,mass,depth,class\n"
ROWS = [f"{i},{i % 7}.5,{i % 5 + 10},{i % 3}.25,{'ab'[i % 2]}\n" for i in range(100)]
LATE = [
    *(
        "007,1.5,2,3.5,a",
        "1,NA,2,3.5,NA",
        "1,nan,2,inf,é",
        "1,,,,",
        "1,1.5,2.5,3.5, a ",
        "",
        ",,,,",
    ),
    *("1,1.5,007,3.5,a", '1,1.5,"007",3.5,a', "1,1.5, 007,3.5,a", "1,01.5,2,3.5,007"),
    *("1,1.5,2,3.5", "1,1.5,2,3.5,a,b", '1,1.5,2,3.5,"a\nb"', '1,1.5,2,3.5,5" a', '1,1.5,2,3.5,""'),
    *("1,<0.05,2,3.5,a", "1,oops,2,3.5,a", "Mean,1.5,2,3.5,", "4,1.5,2,3.5,Total", "# a remark"),
]


@pytest.fixture(autouse=True)
def short_head(monkeypatch):
    monkeypatch.setattr(plan, "HEAD_BYTES", 0)
    monkeypatch.setattr(plan, "HEAD_LINES", 15)


def outcome(table):
    lines = np.asarray(table.lines).tolist()
    return table.typed().schema, table.typed().rows(), table.cells.rows(), lines, table.notes


def quickly(text):
    source = Source("t", text.encode())
    found = formats.find_plan(source, Reading())
    return found and found.parse(source, found.lead)


def generally(text):
    try:
        return outcome(formats.open_text(Source("t", text.encode()), Reading()))
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("end", ["", "\n\n"])
def test_a_regular_file_goes_the_quick_way(dialect, end):
    gap = "0.25" if dialect == "spaced" else "NA"
    text = DIALECTS[dialect](HEADER + "".join(ROWS).replace("0.25", gap) + end)
    assert outcome(quickly(text)) == generally(text)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_late_surprise_is_read_alike_or_declined(dialect):
    source = Source("t", DIALECTS[dialect](HEADER + "".join(ROWS)).encode())
    found = formats.find_plan(source, Reading())
    for row in LATE:
        for at in 50, 100:
            text = DIALECTS[dialect](HEADER + "".join([*ROWS[:at], row + "\n", *ROWS[at:]]))
            table = found.parse(Source("t", text.encode()), found.lead)
            assert table is None or outcome(table) == generally(text), row


@pytest.mark.parametrize("column", [0, 2, 3])
@pytest.mark.parametrize("at", [0, 50, 99])
def test_a_code_stays_a_code_wherever_it_is(column, at, monkeypatch):
    monkeypatch.setattr(plan, "_SCANNED_BYTES", 3)
    rows = [[str(i), f"{i:04} 09:05", str(i % 5), "100"] for i in range(100)]
    rows[at][column] = "007"
    text = "a,b,c,d\n" + "".join(",".join(row) + "\n" for row in rows)
    assert quickly(text).typed()[at, column] == "007"
    assert outcome(quickly(text)) == generally(text)


def test_a_late_thousands_point_is_not_a_decimal_mark():
    text = DIALECTS["european"](HEADER + "".join(ROWS)) + "1;1.234;2;3,5;a\r\n"
    assert quickly(text) is None
    assert generally(text)[1][-1] == (1, 1234, 2, 3.5, "a")


def test_a_plan_parses_any_batch_of_rows():
    found = formats.find_plan(Source("t", (HEADER + "".join(ROWS)).encode()), Reading())
    batch = found.parse(Source("t", "".join(ROWS[98:]).encode()))
    assert batch.typed().rows() == [(98, 0.5, 13, 2.25, "a"), (99, 1.5, 14, 0.25, "b")]
    assert found.parse(Source("t", b"007,1.5,2,3.5,a\n")).typed()[0, "id"] == "007"
