import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import minrisk as mr

from datasets import ROOT

pytest.importorskip("lark")
polygon2mask = pytest.importorskip("skimage.draw").polygon2mask

Y, X = np.mgrid[:200, :300]
SHIPS = ROOT / "examples" / "ships"
STEPS = [(0, 3), (0, 2), (1, 2), (1, 0), (2, 0), (2, 1), (3, 1), (3, 3)]


def names(image, **options):
    return " ".join(piece.name for piece in mr.trace(image, **options))


def is_turn_of(found, expected):
    return len(found) == len(expected) and f" {found} " in f" {expected} {expected} "


@pytest.mark.parametrize(("scale", "shift"), [(20, 5), (37, 60), (66, 0)])
def test_strokes_do_not_depend_on_place_or_size(scale, shift):
    steps = polygon2mask(X.shape, np.array(STEPS)[:, ::-1] * scale + shift)
    assert names(steps) == "N E N E S E S W"
    diamond = abs(X - 150 - shift) + abs(Y - 100) < 1.4 * scale
    assert is_turn_of(names(diamond), "NE SE SW NW")


def test_curves():
    assert names(np.hypot(X - 150, Y - 100) < 70) == "CONVEX"
    block = (abs(X - 150) < 100) & (abs(Y - 100) < 60)
    assert names(block & (np.hypot(X - 150, Y - 40) > 50)) == "N E CONCAVE E S W"


def test_detail_says_which_steps_count():
    block = (abs(X - 150) < 120) & (Y < 170) & (np.where(abs(X - 150) < 8, 50, 60) < Y)
    assert names(block) == "N E N E S E S W"
    assert names(block, detail=0.1) == "N E S W"


def test_a_file_gives_its_largest_object(tmp_path):
    mask = ((abs(X - 100) < 60) & (abs(Y - 100) < 40)) | (np.hypot(X - 240, Y - 100) < 25)
    Image.fromarray(np.where(mask, 30, 220).astype(np.uint8)).save(tmp_path / "a.jpg")
    assert names(tmp_path / "a.jpg") == "N E S W"
    with pytest.raises(mr.InputError, match="no object"):
        mr.trace(np.ones((50, 50)))


def test_recursion_pairs_what_no_automaton_can():
    grammars = mr.Grammars({"stairs": "stairs: tier W\ntier: N E (tier E)? S"})
    for up, down in np.ndindex(4, 4):
        found = grammars.parse(f"{'N E ' * up} N E S {'E S ' * down} W")
        assert (found.predicted, found.status) == (
            ("stairs", "ok") if up == down else (None, "unknown")
        )
    assert str(grammars.parse("E S E S W N E N")).splitlines() == [
        "stairs",
        "├─ tier",
        "│  ├─ N",
        "│  ├─ E",
        "│  ├─ tier: N E S",
        "│  ├─ E",
        "│  └─ S",
        "└─ W",
    ]


def test_mirrors_and_rivals():
    ramp = {"ramp": "ramp: NE S W"}
    assert mr.Grammars(ramp).parse("N SE W").tree is None
    assert mr.Grammars(ramp, mirror=True).parse("N SE W").predicted == "ramp"
    found = mr.Grammars(ramp | {"any": "any: _side+\n_side: NE | S\n | W"}).parse("NE S W")
    assert (found.status, list(found.trees)) == ("doubtful", ["ramp", "any"])
    assert repr(found.trees["any"]) == "any(NE S W)"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("top: EAST", "'EAST' is neither a rule nor a primitive"),
        ("top: roof", "'roof' is neither"),
        ("top: (E", "this is not a rule"),
        ("top: E)", "this is not a rule"),
        ("top: + E", "this is not a rule"),
        ("top -> E", "'-' has no meaning"),
        ('top: "E"', "'\"' has no meaning"),
        ("%import common.WS", "'%' has no meaning"),
        ("Top: E", "must be in lower case"),
        ("side: E", "defined twice"),
        ("top: E ~ 99", "a count must rise"),
        ("top: " + "E? " * 11, "Split it in two"),
    ],
)
def test_a_bad_grammar_gets_its_line(tmp_path, line, message):
    (tmp_path / "box.lark").write_text(f"// a box\nbox: side W\n\nside: N\n{line}\nend: S\n")
    with pytest.raises(mr.InputError, match=r"box\.lark, line 5: ") as error:
        mr.Grammars.read(tmp_path)
    assert message in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_grammars_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "box.lark"
    path.write_text("# Boîte carrée\nbox: N top S W\ntop:\xa0E", encoding, newline=newline)
    assert mr.Grammars({"box": str(path)}).parse("N E S W").predicted == "box"


def test_other_refusals(tmp_path):
    box = mr.Grammars({"box": "box: N E S W"})
    for call, message in [
        (lambda: mr.Grammars.read(tmp_path), r"not a folder with \.lark files"),
        (lambda: mr.Grammars({"box": "// later"}), "has no rule"),
        (lambda: mr.Grammars({"box": "box: " + "N " * 10**4}), "more than 20,000 characters"),
        (lambda: box.parse("N UP"), "'UP' is not among"),
        (lambda: box.parse("N " * 101), "past the limit of 100"),
        (lambda: mr.trace(X < 9, detail=1), "detail must be from"),
    ]:
        with pytest.raises(mr.InputError, match=message):
            call()


def test_the_ship_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(SHIPS.with_suffix(".py"))["main"](count=10)
    printed = capsys.readouterr().out
    assert printed.count("10 of 10 right") == 3
    assert printed.splitlines()[-1].startswith("No grammar parses CONVEX")
    assert {path.stem for path in Path().glob("*.png")} == {"ferry", "sailboat", "tanker"}


def test_the_drawing_names_every_part():
    found = mr.Grammars({"a": "box: N lid S W\nlid: E"}).classify(abs(X - 150) < 50)
    texts = [text.get_text() for text in mr.plots.description(found).texts]
    assert texts == ["box", "N", "lid", "E", "S", "W", "N", "E", "S", "W"]


def test_without_the_extra_the_names_exist_and_say_how_to_install_it():
    code = """
import sys
sys.modules.update(dict.fromkeys(["lark", "rasterio", "skimage"]))
import numpy as np
from minrisk import Grammars, InputError, measure, plots, study_scene, trace
plots.description, plots.objects, plots.regions
mask = np.eye(9, dtype=bool)
for call, *given in (Grammars, {}), (measure, "a"), (study_scene, "a", "b"), (trace, mask):
    try:
        call(*given)
    except InputError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert result.stdout.count(b'pip install ".[images]"') == 4
