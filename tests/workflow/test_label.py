import string

import polars as pl
import pytest

from minrisk.workflow.label import read_labels

LETTERS = list(string.ascii_letters)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["ok", "OK.", "ok", "M", "m", "M"], ["ok", "ok", "ok", "M", "M", "M"]),
        (["type A", "TypeA", "type A", "type_a "], ["type A"] * 4),
        (["1", "1.0", "1", "007", "7"], ["1", "1", "1", "007", "7"]),
        (["None", "NA", "?", "", "#N/A", None], ["None", "NA"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["plot 1 12", "plot 11 2"], ["plot 1 12", "plot 11 2"]),
        (LETTERS, LETTERS),
    ],
)
def test_which_labels_are_one_class(cells, expected):
    notes = []
    assert read_labels(pl.Series("class", cells), notes)[0].tolist() == expected
    assert bool(notes) == (cells != expected)
