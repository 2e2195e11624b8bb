import polars as pl
import pytest

from minrisk.core.errors import CellError
from minrisk.files.cells import is_mostly_numbers, numbers


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" 1.5", "NA", "-", None, "1e3", "nan"], [1.5, None, None, None, 1000, None]),
        ([1, None], [1, None]),
        ([True, False], [1, 0]),
        ([None], [None]),
    ],
)
def test_numbers(cells, expected):
    values = numbers(pl.Series("x", cells))
    assert (values.name, values.dtype, values.to_list()) == ("x", pl.Float64, expected)


def test_numbers_quotes_the_first_stray_text():
    with pytest.raises(CellError, match="row 3, column 'x': '1,5' is not a number"):
        numbers(pl.Series("x", ["1", "?", "1,5", "b"]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2.5", "x", "NA", "NA"], True),
        (["1", "x"], False),
        (["007", "12"], False),
        (["0", "12"], True),
        (["NA", None], False),
    ],
)
def test_is_mostly_numbers(cells, expected):
    assert is_mostly_numbers(pl.Series(cells)) is expected
