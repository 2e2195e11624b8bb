import io
import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy import ndimage
from typer.testing import CliRunner

import minrisk as mr
from minrisk.cli.main import app
from minrisk.vision.filters import blurred, filled, greatest_near

from datasets import PENGUINS, ROOT, shared

pytest.importorskip("rasterio")
regionprops = pytest.importorskip("skimage.measure").regionprops

Y, X = np.mgrid[:160, :240]


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def wedge(x=120, y=80, angle=0.0, scale=1.0):
    """A lopsided triangle, and the distance across it."""
    z = (X - x + 1j * (Y - y)) * np.exp(1j * angle) / scale
    return (z.real > -30) & (z.imag > -15) & (z.real + 2 * z.imag < 25), z.imag


def noisy(picture, seed=0):
    return picture + np.random.default_rng(seed).normal(0, 0.01, picture.shape)


def save(picture, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray((255 * picture.clip(0, 1)).astype(np.uint8)).save(path)


def run(words, status=0):
    result = CliRunner().invoke(app, words.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def parts():
    """Three pictures each of two dark and two pale discs, and one of each kind in mixed.png."""
    for seed in range(6):
        kind, shade = ("dark", 0.5) if seed < 3 else ("pale", 0.8)
        discs = (shade + seed / 100) * disc(60, 80, 20 + seed) + shade * disc(170, 70, 25 - seed)
        save(noisy(np.maximum(discs, 0.2), seed), f"parts/{kind}/{seed}.png")
    save(noisy(np.maximum(0.82 * disc(60, 80, 22) + 0.5 * disc(170, 60, 22), 0.2)), "mixed.png")


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (97, 33)])
def test_the_filters_are_scipys(shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    for width in 0.7, 2, 6:
        blur, weights = (
            ndimage.gaussian_filter(layer, width, mode="constant", truncate=3)
            for layer in (values, np.ones(shape))
        )
        np.testing.assert_allclose(blurred(values[None], width)[0], blur / weights, 1e-5)
    for reach in 0, 1, 2, 9:
        expected = ndimage.maximum_filter(values, 2 * reach + 1)
        np.testing.assert_array_equal(greatest_near(values, reach), expected)
    np.testing.assert_array_equal(filled(values > 0.4), ndimage.binary_fill_holes(values > 0.4))


def test_a_disc_and_a_ring_have_their_formulas():
    mask = disc(60, 80, 40) | (disc(170, 80, 40) & ~disc(170, 80, 20))
    whole, ring = mr.measure(np.where(mask[..., None], (0.8, 0.4, 0.3), 0.1)).to_dicts()
    expected = {"x": 60, "y": 80, "area": np.pi * 40**2, "perimeter": 80 * np.pi, "length": 80}
    expected |= {"width": 80, "elongation": 1, "roundness": 1, "solidity": 1, "spread": 1}
    expected |= {"brightness": 0.5, "redness": 8 / 15, "greenness": 4 / 15, "saturation": 5 / 8}
    expected |= dict.fromkeys(["holes", "contrast", "graininess", "lopsidedness"], 0)
    assert {name: whole[name] for name in expected} == pytest.approx(expected, 0.03, 1e-3)
    assert (ring["holes"], ring["spread"]) == pytest.approx((1 / 4, 5 / 3), 0.03)


def test_the_moments_are_hus():
    mask = wedge()[0]
    row = mr.measure(np.dstack([mask, mask]).astype(np.uint8) * 255).row(0, named=True)
    (region,) = regionprops(mask.astype(int))
    hu = region.moments_hu
    assert row["area"] == region.area
    assert [row[name] for name in ("spread", "lopsidedness", "triangularity")] == pytest.approx(
        [2 * np.pi * hu[0], np.sqrt(hu[3] / hu[0] ** 3), np.sqrt(hu[2] / hu[0] ** 3)], 0.005
    )
    axes = region.axis_major_length / region.axis_minor_length
    assert row["elongation"] == pytest.approx(axes, 0.005)


def test_texture_of_a_wave_follows_the_blurs_response():
    row = mr.measure(0.5 + 0.1 * np.sin((0.6 * X + 0.8 * Y) * 0.6), whole=True).row(0, named=True)
    fine, middle, coarse = 0.1 / np.sqrt(2) * np.exp(-0.5 * (0.6 * np.array([0.7, 2, 6])) ** 2)
    found = [row[name] for name in ("contrast", "graininess", "mottling", "streakiness")]
    assert found == pytest.approx([0.1 / np.sqrt(2), fine - middle, middle - coarse, 1], 0.03)
    assert "area" not in row
    assert mr.measure(noisy(0 * X + 0.5), whole=True)["streakiness"][0] < 0.03


def test_position_rotation_and_scale():
    def measured(*place):
        mask, across = wedge(*place)
        table = mr.measure(np.where(mask, 0.7 + 0.05 * np.sin(across / 1.5), 0.2))
        return table.drop("image", "object", "x", "y", "cut", "skewness").row(0, named=True)

    usual = measured(120, 80, 0.2, 1.2)
    for place in (90, 70, 0.2, 1.2), (130, 85, 1.1, 1.2), (120, 80, 3.9, 1.2):
        assert measured(*place) == pytest.approx(usual, 0.05)
    larger = measured(110, 80, 0.2, 1.8)
    assert larger["area"] == pytest.approx(2.25 * usual["area"], 0.02)
    for name in "elongation", "roundness", "solidity", "spread", "lopsidedness", "triangularity":
        assert larger[name] == pytest.approx(usual[name], 0.05)


def test_dark_pale_and_faint_objects_in_uneven_light_but_no_shadow():
    places = [(40, 45, 0.1), (110, 40, 0.9), (200, 38, 0.6), (40, 120, 0.9), (200, 120, 0.9)]
    scene = 0.5 - 0.065 * np.exp(-((X - 120) ** 2 + (Y - 115) ** 2) / 500)
    for x, y, shade in places:
        scene[disc(x, y, 15)] = shade
    light = 1 - 0.4 * (X / 240) ** 2
    table = mr.measure(noisy(scene * light))
    np.testing.assert_allclose(table["x", "y"], np.array(places)[:, :2], atol=0.6)
    np.testing.assert_allclose(table["area"], np.pi * 15**2, 0.08)
    assert table["brightness"][3] == pytest.approx(table["brightness"][4], 0.04)
    assert mr.measure(noisy(0.5 * light)).is_empty()
    assert len(mr.measure(noisy(scene * light), contrast=0.15)) == 4
    assert len(mr.measure(noisy(scene * light), contrast=0.035)) == 6


def test_touching_small_and_cut_objects():
    picture = 0.2 + 0.6 * (disc(60, 80, 25) | disc(105, 80, 25) | disc(235, 40, 20))
    picture[130:136, 170:176] = 0.8
    assert mr.measure(picture)["cut"].to_list() == [False, True, False]
    assert mr.measure(picture)["area"].is_null().to_list() == [False, True, False]
    assert mr.measure(picture, border="keep")["area"].null_count() == 0
    parted = mr.measure(picture, separate=True, border="skip", min_area=50)
    np.testing.assert_allclose(parted["x"], [60, 105], atol=1)


@pytest.mark.parametrize("blank", [np.nan, -np.inf, -3.4e38, 1e300])
def test_pixels_with_no_data_are_left_out(blank):
    table = mr.measure(np.where(X < 5, blank, 0.2 + 0.6 * disc(60, 80, 25)))
    assert table["x", "brightness"].rows() == [pytest.approx((60, 0.8), 0.02)]


def test_grey_deep_palette_alpha_and_turned_pictures_measure_alike():
    save(0.2 + 0.6 * wedge(90, 60)[0], "plain.png")
    (exif := Image.Exif())[0x112] = 6
    with Image.open("plain.png") as image:
        Image.fromarray(np.asarray(image).astype(np.uint16) * 257).save("deep.png")
        image.convert("P").save("palette.png")
        image.convert("RGBA").save("alpha.png")
        image.rotate(90, expand=True).save("turned.png", exif=exif)
    table = mr.measure(".", grey=True)["x", "y", "area", "brightness"].to_numpy()
    np.testing.assert_allclose(table, table[[0] * 5], 1e-5)


def test_real_photographs():
    coins = pytest.importorskip("skimage.data").coins()
    assert len(mr.measure(coins, border="skip")) == 24
    for name in "train", "test":
        with Image.open(shared(f"images/binders-{name}.png")) as image:
            table = mr.measure(np.asarray(image)[31:845, 86:1172])  # within the white frame
        assert (table["redness"] > 0.5).to_list() == [False, True]


def test_the_commands(parts):
    assert json.loads(run("measure parts -o parts.csv --json").stdout)["rows"] == 12
    table = mr.read("parts.csv")
    assert table["class"].to_list() == ["dark"] * 6 + ["pale"] * 6
    study = mr.study(table, method="naive")
    assert (study.rule.group, "x" in study.features) == ("image", False)

    run("fit parts --method linear --features brightness,area --min-area 300")
    assert "Objects found" in Path("parts.html").read_text()
    rule = mr.load("parts.minrisk")
    assert (rule.measuring.min_area, rule.group) == (300, "image")
    assert len(np.unique(rule.model.held_out_.units)) == 6
    rows = pl.read_csv(io.StringIO(run("apply parts.minrisk mixed.png").stdout))
    assert rows["x", "predicted"].rows() == [(60, "pale"), (170, "dark")]
    with Image.open("mixed-annotated.png") as image:
        colours = {bytes(c[:3]).hex() for _, c in image.getcolors(10**6)}
    assert {"#" + colour for colour in colours} >= set(mr.plots.palette(2))
    assert json.loads(run("test parts.minrisk parts --json").stdout)["errors"] == 0

    save(noisy(0 * X + 0.2), "new/empty.png")
    save(noisy(0.2 + 0.6 * disc(90, 90, 22)), "new/one.png")
    assert "no object in 'new/empty.png'" in run("apply parts.minrisk new -o new.csv").stderr
    assert pl.read_csv("new.csv")["predicted"].to_list() == ["pale"]
    assert len(list(Path("new-annotated").iterdir())) == 2
    empty = run("apply parts.minrisk new/empty.png --no-annotate --json")
    assert json.loads(empty.stdout)["decisions"] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("measure cut.png", "cut.png is damaged"),
        ("measure absent.png", "absent.png cannot be read"),
        ("measure mixed.png colour.png", "colour.png has 3 bands, where the other pictures have 1"),
        ("measure huge.png", "past the limit of 50,000"),
        ("measure mixed.png -o mixed.png", "is an input"),
        ("measure parts -o parts/dark/0.png", "is a picture's name"),
        ("measure mixed.png --contrast -1", "contrast must be"),
        ("fit parts/dark", "The pictures have no classes"),
        ("fit parts --contrast 0.9", "No object stands out"),
        ("fit parts --keep x", "--keep does not apply to pictures"),
        ("fit mixed.png --whole", "is not a folder of pictures"),
        ("apply table.minrisk mixed.png", "does not know how to measure"),
    ],
)
def test_bad_input_gets_a_clear_error_and_leaves_no_file(parts, monkeypatch, words, message):
    monkeypatch.setattr("minrisk.vision.finding.MOST_PIXELS", 50_000)
    Path("cut.png").write_bytes(Path("mixed.png").read_bytes()[:2000])
    save(np.zeros((9, 9, 3)), "colour.png")
    save(np.zeros((300, 300)), "huge.png")
    if "table" in words:
        mr.save(mr.study(mr.read(PENGUINS), method="linear").rule, "table.minrisk")
    before = set(Path().rglob("*"))
    assert message in " ".join(run(words, status=2).stderr.split())
    assert set(Path().rglob("*")) == before


def test_a_class_with_one_picture_is_noted(parts):
    study = mr.study_objects(["parts/dark/0.png", *Path("parts/pale").iterdir()], method="naive")
    assert "only one picture of 'dark'" in study.notes[0]
    assert study.problem.identifier[1] == "parts/dark/0.png #2"


def test_the_wood_example(capsys):
    runpy.run_path(ROOT / "examples" / "wood.py")["main"]()
    lines = capsys.readouterr().out.splitlines()
    brightness, grain, both, every = (float(line.split(": ")[1].split("%")[0]) for line in lines)
    assert max(both, every) < 5 < min(brightness, grain)
    assert Path("belt-annotated.png").exists()
