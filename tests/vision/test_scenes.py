import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from scipy import ndimage
from scipy.stats import multivariate_normal

import minrisk as mr
from minrisk.core.errors import InputError

from commands import run
from datasets import PENGUINS, shared

rasterio = pytest.importorskip("rasterio")
warp = pytest.importorskip("rasterio.warp")
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

UTM = {"crs": "EPSG:32632", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 6_600_000)}
TRUTH = np.repeat([1, 2, 5], 30)[None].repeat(60, axis=0).astype(np.uint8)
MEANS = np.array([[0, 0, 0], [90, 100, 110], [120, 100, 90], *[[100, 130, 100]] * 3])
BOXES = pl.DataFrame(
    [(c, x, y, x + 20, y + 10) for c, x in [(1, 5), (2, 35), (5, 65)] for y in (2, 17, 32, 47)],
    ["class", "left", "top", "right", "bottom"],
    orient="row",
)
LABELS = np.zeros_like(TRUTH)
for c, left, top, right, bottom in BOXES.rows():
    LABELS[top:bottom, left:right] = c


def scene(truth=TRUTH, noise=8):
    return np.random.default_rng(0).normal(MEANS[truth], noise).round().astype(np.uint8)


def write(path, values, **profile):
    planes = np.atleast_3d(values).transpose(2, 0, 1)
    size = *planes.shape[:0:-1], len(planes)
    with rasterio.open(path, "w", "GTiff", *size, dtype=values.dtype, **profile) as file:
        file.write(planes)
    return path


def band(path):
    with rasterio.open(path) as file:
        return file.read(1)


def studied(regions=LABELS, image=None, **options):
    return mr.study_scene(
        scene() if image is None else image, regions, method="quadratic", **options
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def rule():
    return studied().rule


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr("minrisk.vision.maps._TILE_CELLS", 30_000)
    monkeypatch.setattr("minrisk.vision.marks._TILE_PIXELS", 700)


def test_landsat(monkeypatch):
    image, regions = shared("images/landsat.tif"), shared("images/landsat-regions.png")
    trained, learn = [], mr.KNearestNeighbors._learn
    study = mr.study_scene(image, regions)
    assert study.error < 0.01
    assert study.rule.name == study.simple.name
    assert study.regions["pixels"].sum() == study.rule.rows == 4410

    # In a scene that holds each pixel's region, what a classifier is fitted on names its regions.
    numbers, count = ndimage.label(band(regions), np.ones((3, 3)))
    sizes = np.bincount(numbers.ravel())
    spy = lambda self, sample: trained.append(sample.X[:, 0]) or learn(self, sample)  # noqa: E731
    monkeypatch.setattr(mr.KNearestNeighbors, "_learn", spy)
    settings = {"n_neighbors": 1, "metric": "mahalanobis"}
    mr.study_scene(numbers.astype(np.int32), regions, method="knn", settings=settings)
    seen = np.array([np.bincount(rows.astype(int), minlength=38) for rows in trained])[:, 1:]
    assert count == len(study.regions) == 37
    assert ((seen == 0) | (seen == sizes[1:])).all()
    assert (seen == 0).any(axis=0).all()

    areas = study.rule.map(image, "map.tif").areas
    with rasterio.open(image) as source, rasterio.open("map.tif") as result:
        assert (result.crs, result.transform) == (source.crs, source.transform)
    assert areas["hectares"].sum() == pytest.approx(287 * 310 * 0.09)


@pytest.mark.parametrize("options", [[], ["--chromaticity"]])
def test_binders(options):
    header = "class,left,top,right,bottom\n"
    Path("train.csv").write_text(
        header + "blue,300,400,400,500\nred,850,250,950,350\nfloor,750,560,1100,600\n"
    )
    Path("test.csv").write_text(  # model-labelled
        header + "blue,300,200,480,320\nred,650,430,880,560\nfloor,100,500,480,840\n"
        "floor,700,40,1160,240\n"
    )
    train, test = shared("images/binders-train.png"), shared("images/binders-test.png")
    fitted = run("fit", train, "--regions", "train.csv", "--method", "quadratic", *options)
    assert "only one region" in fitted.stderr
    result = run("test", "binders-train.minrisk", test, "--regions", "test.csv", "--json").stdout
    assert json.loads(result)["error"]["estimate"] < 0.01


def test_the_map_is_the_textbook_rule(rule):
    image = scene(noise=12)
    X, y = scene()[LABELS > 0].astype(float), LABELS[LABELS > 0]
    normals = [
        multivariate_normal(X[y == c].mean(0), np.cov(X[y == c].T, ddof=0)) for c in (1, 2, 5)
    ]
    expected = np.array([1, 2, 5])[np.argmax([n.logpdf(image) for n in normals], axis=0)]
    np.testing.assert_array_equal(rule.map(image).codes, expected)


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "blockxsize": 32, "blockysize": 32}])
@pytest.mark.parametrize("smooth", [1, 5])
def test_tiles_leave_no_seam(rule, small_tiles, layout, smooth):
    image = scene(np.tile(TRUTH, (5, 4)), noise=12).astype(np.float32)
    image[:270, :260, 1], image[280, 300], image[290, 10, 2] = -1, 5000, np.nan
    write("a.tif", image, nodata=-1, **UTM, **layout)
    result = rule.map("a.tif", "map.tif", smooth=smooth, colours={5: "red"}, confidence="sure.tif")
    valid = (image > 0).all(axis=2)
    posteriors, known = np.zeros((*valid.shape, 3)), valid & (image[..., 0] < 5000)
    posteriors[known] = rule.predict_proba(image[known])
    sums = ndimage.convolve(posteriors, np.ones((smooth, smooth, 1)), mode="constant")
    expected = np.where(known, np.array([1, 2, 5])[sums.argmax(axis=2)], 255 * valid)
    np.testing.assert_array_equal(band("map.tif"), expected)
    np.testing.assert_array_equal(rule.map("a.tif", smooth=smooth).codes, expected)
    sure = band("sure.tif")
    np.testing.assert_allclose(
        sure[known], 100 * sums[known].max(1) / sums[known].sum(1), atol=0.51
    )
    assert sure[280, 300] == 0
    assert (sure[~valid] == 255).all()
    for code, pixels, hectares in result.areas["code", "pixels", "hectares"].rows():
        assert (pixels, hectares) == ((expected == code).sum(), pytest.approx(pixels / 100))
    with rasterio.open("map.tif") as file:
        assert (file.nodata, file.tags()["CLASS_5"], file.colormap(1)[0][3]) == (0, "5", 0)
        assert file.colormap(1)[5] == (255, 0, 0, 255)


def test_a_policy_acts_on_pixels_as_on_rows(rule):
    loss = {c: {"1": float(c != 1), "spray": 3.0 * (c == 1)} for c in (1, 2, 5)}
    policies = [
        mr.Policy(loss, reject_cost=0.2),
        mr.Policy(priors={1: 0.9, 2: 0.05, 5: 0.05}),
        mr.Policy(unknown=0.2, otherwise=2),
        mr.Policy(unknown=0),
    ]
    image = scene(noise=12).astype(np.int16)
    image[0, 0] = 5000
    for changed in map(rule.with_policy, policies):
        result, actions = changed.map(image), changed.decide(image.reshape(-1, 3)).action
        names = [{"review": "doubtful", "None": "unknown"}.get(a, a) for a in map(str, actions)]
        assert [result.legend[code][0] for code in result.codes.ravel().tolist()] == names


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_areas_are_those_on_the_ground(rule, crs):
    (west, east), (south, north) = warp.transform("EPSG:4326", crs, [10, 11], [59, 61])
    transform = rasterio.Affine((east - west) / 90, 0, west, 0, (south - north) / 60, north)
    areas = rule.map(write("a.tif", scene(), crs=crs, transform=transform)).areas
    # On the WGS 84 ellipsoid a degree at 60 north is 111.412 km by 55.800 km.
    assert areas["hectares"].sum() == pytest.approx(2 * 111.412 * 55.8 * 100, rel=1e-3)


def features(crs=None):
    for c, left, top, right, bottom in BOXES.rows():
        corners = (left, top), (right, top), (right, bottom), (left, bottom), (left, top)
        shape = {"type": "Polygon", "coordinates": [[UTM["transform"] @ p for p in corners]]}
        shape = warp.transform_geom(UTM["crs"], crs, shape) if crs else shape
        yield {"type": "Feature", "properties": {"cover": c}, "geometry": shape}


def test_every_kind_of_marking_gives_the_same_rule(rule, small_tiles):
    write("a.tif", scene(), **UTM)
    painted = Image.fromarray(LABELS)
    painted.save("grey.png")
    painted.putpalette([255, 255, 255, 0, 0, 1, 0, 0, 2, *[9] * 6, 255, 0, 0])
    painted.save("palette.png")
    painted.convert("RGB").save("colour.png")
    BOXES.select("class", X="left", Y="top", width=20, height=10).write_csv("boxes.csv")
    named = {"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}}
    for name, crs, more in ("degrees", "EPSG:4326", {}), ("named", None, named), ("bare", None, {}):
        document = {"type": "FeatureCollection", "features": list(features(crs))} | more
        Path(f"{name}.geojson").write_text(json.dumps(document))
    means = rule.model.classifier_.density_.means_
    for regions in [*Path().glob("*.png"), *Path().glob("*.geojson"), "boxes.csv", BOXES]:
        study = studied(regions, "a.tif")
        np.testing.assert_allclose(study.rule.model.classifier_.density_.means_, means)
        assert study.regions["pixels"].to_list() == [200] * 12


def test_control_points_are_kept_but_cannot_place_geojson(rule):
    points = [rasterio.control.GroundControlPoint(y, x, x, y) for x, y in [(0, 0), (9, 0), (0, 9)]]
    rule.map(write("a.tif", scene(), gcps=points, crs="EPSG:4326"), "map.tif")
    with rasterio.open("map.tif") as file:
        assert ([point.x for point in file.gcps[0]], file.gcps[1]) == ([0, 9, 0], "EPSG:4326")
    Path("a.geojson").write_text(json.dumps(next(features())))
    with pytest.raises(InputError, match="no map grid"):
        studied("a.geojson", "a.tif")


def test_a_region_of_the_wrong_class_is_named():
    boxes = BOXES.clone()
    boxes[5, "class"] = 5
    study = mr.study_scene(scene(), boxes, method="linear", names={1: "a", 2: "b", 5: "c"})
    assert study.regions.drop_nulls()["region", "class", "looks_like"].rows() == [(6, "c", "b")]
    assert "Region 6, at x=44, y=21, is marked 'c' but looks like 'b'" in study.findings[0]
    assert "under 5 regions of 'a', 'b'," in study.findings[1]
    places = study.rows_to_inspect.filter(labelled="a")["pixel"]
    assert {LABELS[int(y[2:]), int(x[2:])] for x, y in places.str.split(", ")} == {1}
    assert study.rule.codes == [1, 2, 5]


def test_overlaps():
    extra = pl.DataFrame([(1, 10, 10, 15, 20), (2, 5, 47, 10, 57)], BOXES.columns, orient="row")
    study = studied(pl.concat([BOXES, extra]))
    assert "Left out 50 pixels marked as two classes." in study.notes
    assert study.rule.rows == 2400 + 25 - 50
    assert len(np.unique(study.held_out.units)) == 11


def test_regions_that_share_colours_are_still_held_out_apart():
    study = studied(image=np.tile(scene(noise=4)[:15], (4, 1, 1)))
    assert len(np.unique(study.held_out.units)) == 12
    assert study.error < 0.01


def test_many_marks_are_thinned(monkeypatch):
    monkeypatch.setattr("minrisk.workflow.marked.MOST_TO_LEARN", 4000)
    study = studied(TRUTH)
    assert 3800 < study.rule.rows < 4200
    assert study.regions["pixels"].to_list() == [1800] * 3


def test_chromaticity_ignores_the_light_and_takes_black():
    image = scene().astype(float)
    rule, light = studied(image=image, chromaticity=True).rule, np.linspace(0.1, 2, 60)
    assert rule.features == ["band 1 share", "band 2 share"]
    np.testing.assert_array_equal(
        rule.map(image * light[:, None, None]).codes, rule.map(image).codes
    )
    assert rule.map(np.zeros((1, 1, 3))).codes == rule.map(np.ones((1, 1, 3))).codes


def test_bit_depth_and_chosen_bands(rule):
    deep = scene().astype(np.uint16) * 257
    np.testing.assert_array_equal(rule.map(deep).codes, rule.map(scene()).codes)
    assert "same units" in rule.map(write("a.tif", deep, **UTM)).notes[0]
    chosen, cut = studied(features=[1, 3]).rule, studied(image=scene()[..., ::2]).rule
    np.testing.assert_array_equal(chosen.map(scene()).codes, cut.map(scene()[..., ::2]).codes)


def test_the_commands_on_a_photograph():
    alpha = np.where(np.arange(60)[:, None] < 2, 0, 255 + 0 * TRUTH.astype(int)).astype(np.uint8)
    Image.fromarray(np.dstack([scene(noise=2), alpha])).save("a.png")
    Image.fromarray(LABELS).save("marks.png")
    words = "--regions", "marks.png", "--names", "1=$x^{$,2=_b,5=<i>", "--method", "linear"
    assert json.loads(run("fit", "a.png", *words, "--json").stdout)["features"][0] == "red"
    assert "Marked regions" in Path("a.html").read_text()
    for _ in range(2):
        result = run("apply", "a.minrisk", "a.png", "--confidence", "c.tif", "--priors", "batch")
    assert result.stdout.splitlines()[2].split() == ["_b", "2", "1,740", "33.3%"]
    picture = np.asarray(Image.open("a-map.png"))
    assert picture.shape[0] > 60
    assert not picture[:2, :90, 3].any()
    assert [len(np.unique(picture[2:60, x : x + 30], axis=1)[0]) for x in (0, 30, 60)] == [1] * 3
    tested = run("test", "a.minrisk", "a.png", "--regions", "marks.png", "--json").stdout
    assert (json.loads(tested)["rows"], json.loads(tested)["errors"]) == (2400, 0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit a.tif", "give --regions"),
        ("fit cut.tif --regions marks.png", "cut.tif is damaged"),
        ("fit a.tif --regions small.png", "has 90 x 30 pixels, but a.tif has 90 x 60"),
        ("fit a.tif --regions a.tif", "not a label image"),
        ("fit a.tif --regions marks.jpg", "not a label image"),
        ("fit a.tif --regions moved.tif", "elsewhere on the ground"),
        ("fit a.tif --regions blank.png", "No region is marked"),
        ("fit a.tif --regions wide.csv", "row 1: from x=5, y=2 to x=91, y=12 is no rectangle"),
        ("fit a.tif --regions vague.csv", "must have the columns"),
        ("fit a.tif --regions far.geojson", "No marked pixel lies on"),
        ("fit a.tif --regions bad.geojson", "no usable geometry in feature 1"),
        ("fit a.tif --regions gap.geojson", "no usable geometry in feature 1"),
        ("fit a.tif --regions gap.csv", "gap.csv, row 1: 'top' needs a number"),
        ("fit a.tif --regions marks.png --names a,b,c", "marked '5' have no name"),
        ("fit a.tif --regions marks.png --features 4", "no column '4'"),
        ("fit marks.png --regions marks.png --chromaticity", "has one band"),
        ("fit huge.tif --regions marks.png", "past the limit of 10,000,000,000"),
        ("fit a.tif --regions marks.png --no-group", "--no-group does not apply to pixels"),
        ("apply r.minrisk marks.png", "has 1 band, but the rule was fitted on 3"),
        ("apply r.minrisk cut.tif", "cut.tif is damaged"),
        ("apply r.minrisk a.tif -o a.tif", "is an input"),
        ("apply r.minrisk a.tif --confidence a.tif", "is an input"),
        ("apply r.minrisk a.tif -o m.tif --confidence m.tif", "cannot both be"),
        ("apply r.minrisk a.tif -o m.csv", ".tif or .png"),
        ("apply r.minrisk a.tif --colours 9=red", "no class '9'"),
        ("apply r.minrisk a.tif --colours 1=rad", "'rad' is not a colour"),
        ("apply r.minrisk a.tif --smooth 4", "must be odd"),
    ],
)
def test_bad_input_gets_a_clear_error_and_leaves_no_file(rule, words, message):
    mr.save(rule, "r.minrisk")
    Path("cut.tif").write_bytes(Path(write("a.tif", scene(), **UTM)).read_bytes()[:9000])
    write("moved.tif", LABELS, **UTM | {"transform": UTM["transform"] @ rasterio.Affine.scale(2)})
    layout = {"dtype": "uint8", "sparse_ok": True, "blockysize": 4096}
    rasterio.open("huge.tif", "w", "GTiff", 200_000, 200_000, 1, **layout).close()
    for name, labels in ("marks", LABELS), ("small", LABELS[:30]), ("blank", 0 * LABELS):
        Image.fromarray(labels).save(f"{name}.png")
    Image.fromarray(LABELS).save("marks.jpg")
    BOXES.with_columns(right=91).write_csv("wide.csv")
    BOXES.with_columns(pl.col("top").replace(2, None)).write_csv("gap.csv")
    BOXES.drop("top").write_csv("vague.csv")
    for name, place in ("far", [9, 50]), ("bad", ["x"]), ("gap", [9, "n/a"]):
        shape = {"type": "Point", "coordinates": place}
        feature = {"type": "Feature", "properties": {"class": "a"}, "geometry": shape}
        Path(f"{name}.geojson").write_text(json.dumps(feature))
    before = set(Path().iterdir())
    assert message in run(*words.split(), status=2).stderr
    assert set(Path().iterdir()) == before


def test_names_suggest_colours():
    def colours(*names, **chosen):
        rule = studied(names=dict(zip((1, 2, 5), names, strict=True))).rule
        return dict(rule.map(scene(), colours=chosen).legend.values())

    blue, orange, green = mr.plots.palette(3)
    assert [colours("Water", "cleared", "forest")[c] for c in ("Water", "cleared", "forest")] == [
        blue,
        orange,
        green,
    ]
    assert colours("red", "b", "c", c=blue)["red"] == "#ff0000"
    assert len(set(colours("sea", "lake", "a").values())) == 4


def test_options_for_reading_apply_to_the_rectangles():
    Path("boxes.csv").write_text(BOXES.write_csv() + "1,0,0,2,2\n")
    words = "--regions", "boxes.csv", "--footer", 1, "--method", "linear", "--json"
    assert json.loads(run("fit", write("a.tif", scene()), *words).stdout)["rows"] == 2400


def test_a_rule_for_tables_is_refused():
    mr.save(mr.study(mr.read(PENGUINS), method="linear").rule, "p.minrisk")
    refusal = run("apply", "p.minrisk", write("a.tif", scene()), "--smooth", 3, status=2)
    assert "does not classify pixels" in refusal.stderr


def test_a_full_disk_leaves_no_map(rule):
    resource, image = pytest.importorskip("resource"), scene(np.tile(TRUTH, (5, 4)), noise=30)
    rule.map(image, "whole.tif")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in 100, 5000, Path("whole.tif").stat().st_size - 10:
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            with pytest.raises(InputError, match="cannot be written"):
                rule.map(image, "map.tif")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in Path().iterdir()] == ["whole.tif"]


def test_without_the_extra(rule):
    mr.save(rule, "r.minrisk")
    code = "import sys; sys.modules['rasterio'] = None; from minrisk.cli.main import main; main()"
    command = [sys.executable, "-c", code, "apply", "r.minrisk", "a.tif"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert 'pip install ".[images]"' in result.stderr
