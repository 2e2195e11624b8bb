"""Reports, as Chromium shows them."""

import hashlib
import shutil

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import minrisk as mr
from minrisk.cli.main import app

from datasets import PENGUINS, blobs

TYPED = ["<b>$x$", "$\\frac{a$ & {{ 7 }}", "</svg><script>", "long" * 30]
COLUMN = '<img src="http://localhost/a">'


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    programs = "chromium", "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, programs)), None)):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser):
    """Opens a file at the width of a phone, and holds it to what every page must keep."""
    page, requests, messages = browser.new_page(viewport={"width": 360, "height": 740}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", messages.append)

    def open_file(path):
        page.goto(path.as_uri())
        page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
        assert ([url for url in requests if url[:5] != "data:"], messages) == ([path.as_uri()], [])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator("script, img").count() == 0
        ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
        links = page.eval_on_selector_all("nav a", "all => all.map(each => each.hash.slice(1))")
        assert len(ids) == len(set(ids))
        assert set(links) <= set(ids)
        return page

    yield open_file
    page.close()


@pytest.fixture(scope="module")
def awkward():
    X, y = blobs(n=120, d=3, classes=4)
    X[:, 0] += 8 * y
    y[0] = 3 * (y[0] < 2)
    columns = {"id": [f"<i>{i}" for i in range(120)], "$y$": X[:, 0], COLUMN: X[:, 1], "c": X[:, 2]}
    return pl.DataFrame(columns | {"class": np.array(TYPED)[y]})


def printed_width(page):
    """Of the widest thing on a sheet of A4, within its margins of 16 mm."""
    page.set_viewport_size({"width": 672, "height": 1000})
    page.emulate_media(media="print")
    return page.evaluate("document.documentElement.scrollWidth")


def test_the_report_of_fit(opened, tmp_path):
    words = ["fit", str(PENGUINS), "-o", str(tmp_path / "birds")]
    assert CliRunner().invoke(app, words).exit_code == 0
    page, rule = opened(tmp_path / "birds.html"), mr.load(tmp_path / "birds.minrisk")
    summary = page.inner_text("header")
    assert page.locator("header").bounding_box()["height"] < 740
    for text in "Adelie, Chinstrap and Gentoo", f"{rule.error.high:.2%}", f"{192 / 344:.1%}", "344":
        assert text in summary
    assert hashlib.sha256(PENGUINS.read_bytes()).hexdigest() in page.inner_text("#methods")
    assert "11 rows with empty cells" in page.inner_text("#audit")
    assert page.locator("#candidates .winner").count() == 1 < page.locator(".tag.tie").count()
    counts = np.array(page.locator("#outcomes .grid td").all_inner_texts(), int).reshape(3, 3)
    assert counts.sum(axis=1).tolist() == [152, 68, 124]
    assert printed_width(page) <= 672


def test_names_are_shown_as_typed(opened, awkward, tmp_path):
    loss = {truth: {"<u>go": int(k > 0), "stop": 2 * (k == 0)} for k, truth in enumerate(TYPED)}
    result = mr.study(awkward, method="linear", policy=mr.Policy(loss, reject_cost=0.3))
    mr.write_report(result, tmp_path / "a.html", command="<b>")
    page = opened(tmp_path / "a.html")
    assert {*TYPED, "<u>go"} <= set(page.locator("#outcomes th").all_inner_texts())
    assert {*TYPED[:3], "$y$"} <= set(page.locator("#classes svg text").all_text_contents())
    assert COLUMN in page.inner_text("#formula")
    assert page.locator("#inspect tbody th").first.inner_text() == "<i>0"
    assert "the row named '<i>0'" in page.inner_text(".attention")


@pytest.mark.parametrize("command", ["features", "cluster"])
def test_the_other_reports(opened, awkward, tmp_path, command):
    awkward.write_csv(tmp_path / "a.csv")
    words = [command, str(tmp_path / "a.csv"), "--class", "class", "-o", str(tmp_path / "b")]
    assert CliRunner().invoke(app, words).exit_code == 0
    page = opened(tmp_path / "b.html")
    assert "$y$" in page.inner_text(".lead")
    assert TYPED[0] in page.text_content("main")
    assert "Left out 'id'" in page.inner_text("#audit")


def test_many_classes_fit_a_phone_and_a_sheet(opened, tmp_path):
    X, y = blobs(n=780, d=3, classes=26)
    mr.write_report(mr.study(X, y, method="linear"), tmp_path / "a.html")
    assert printed_width(opened(tmp_path / "a.html")) <= 672


def test_results_display_in_a_notebook(awkward):
    result = mr.study(awkward, method="linear")
    error = f"<strong>{result.error:.{1 + (result.error < 0.0995)}%}</strong>"
    for shown in result, result.rule, result.held_out:
        assert error in shown._repr_html_()
        assert "&lt;b&gt;$x$" in shown._repr_html_()
    for shown in mr.rank_features(awkward, "class"), mr.cluster(awkward, 2, y="class"):
        assert "&lt;img" in shown._repr_html_()
        assert "<img" not in shown._repr_html_()


def test_a_report_is_the_same_each_time_and_spares_its_source(tmp_path):
    result, (first, second) = mr.study(*blobs(), method="naive"), (tmp_path / n for n in "ab")
    mr.write_report(result, first)
    mr.write_report(result, second)
    with pytest.raises(mr.InputError, match="is the source"):
        mr.write_report(result, first, source=first)
    assert first.read_bytes() == second.read_bytes()
    with pytest.raises(mr.InputError, match="not a Rule"):
        mr.write_report(result.rule, first)


@pytest.mark.parametrize(("classes", "priors"), [(2, [1, 0]), (3, [0.5, 0, 0.5])])
def test_a_class_with_no_prior_has_no_curve(classes, priors, tmp_path):
    policy = mr.Policy(priors=dict(enumerate(priors)))
    result = mr.study(*blobs(classes=classes), method="linear", policy=policy)
    mr.write_report(result, tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text("utf-8").count(": area ") == 2 * (classes - 2)
