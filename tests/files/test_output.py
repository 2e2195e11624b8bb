import io
import os
import stat

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from minrisk.core.errors import InputError
from minrisk.files.dialect import Dialect
from minrisk.files.output import replacing, write_table
from minrisk.files.tables import open_table, read


def written(frame, dialect=None):
    file = io.BytesIO()
    write_table(frame, file, dialect)
    return file.getvalue().decode()


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_failure_leaves_the_earlier_file_whole(tmp_path, fault, raised):
    path = tmp_path / "out.csv"
    path.write_text("old")

    def write():
        with replacing(path) as file:
            file.write(b"new")
            raise fault

    with pytest.raises(raised):
        write()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent.out\.csv cannot be written"):
        write_table(pl.DataFrame({"x": [1]}), tmp_path / "absent" / "out.csv")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions, links and pipes")
def test_permissions_links_and_pipes_are_kept(tmp_path):
    plain, new, link, pipe = (tmp_path / name for name in ("plain", "new", "link", "pipe"))
    plain.touch()
    link.symlink_to(new)
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    for path in (new, link, pipe):
        with replacing(path) as file:
            file.write(path.name.encode())
    assert new.stat().st_mode == plain.stat().st_mode
    assert (link.is_symlink(), new.read_text()) == (True, "link")
    assert (stat.S_ISFIFO(pipe.stat().st_mode), os.read(reader, 9)) == (True, b"pipe")
    os.close(reader)


def test_dialects(tmp_path):
    frame = pl.DataFrame({"x": [1.5, None], "class": ["a;b", "c"]})
    assert written(frame, Dialect(";", ",")) == 'x;class\n1,5;"a;b"\n;c\n'
    assert written(frame, Dialect(" ", ",")) == written(frame, Dialect(";", ","))
    assert written(frame, Dialect(" ")) == written(frame) == "x,class\n1.5,a;b\n,c\n"
    write_table(frame, tmp_path / "out.csv", Dialect(",", ","))
    assert_frame_equal(read(tmp_path / "out.csv"), frame)


def test_a_terminal_gets_no_control_codes():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    write_table(pl.DataFrame({"x": ["\x1b[2J"]}), terminal := Terminal())
    assert terminal.getvalue() == b"x\n\\x1b[2J\n"


def test_a_result_is_marked_as_utf8_if_its_input_was_not_plain(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("Größe;x\n1,5;2\n".encode("cp1252"))
    table = open_table(path)
    write_table(table.cells, path, table.dialect)
    assert path.read_bytes() == "Größe;x\n1,5;2\n".encode("utf-8-sig")


def test_formulas_are_defused_and_numbers_are_not():
    live, harmless = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx"], ["-1.5", "+3", "-1,5", "-", "a=b"]
    lines = written(pl.DataFrame({"=name": live + harmless}), Dialect(";")).splitlines()
    assert lines == ["'" + cell for cell in ("=name", *live)] + harmless
