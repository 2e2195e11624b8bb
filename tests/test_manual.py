"""The examples in the README and the manual run as they stand, and what they name exists."""

import operator
import re
import runpy
import shlex
import shutil
import sys

import pytest
from typer.testing import CliRunner

import minrisk as mr
from minrisk.cli.main import app

from datasets import ROOT

BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def over(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: f"{page.relative_to(ROOT)}")


def text_of(page):
    return page.read_text(encoding="utf-8")


def run_commands(block, monkeypatch):
    for line in re.findall(r"^\$ (.*)", block, re.MULTILINE):
        match shlex.split(line, comments=True):
            case ["minrisk", *arguments]:
                result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"
            case ["python", script, *arguments]:
                monkeypatch.setattr(sys, "argv", [script, *arguments])
                runpy.run_path(script, run_name="__main__")
            case _:
                pytest.fail(f"Only minrisk and python are run. Put this in an sh block: {line}")


@over([page for page in PAGES if BLOCK.search(text_of(page))])
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(code, names)
        else:
            run_commands(code, monkeypatch)


@over(PAGES)
def test_links_and_names_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)#]+)", BLOCK.sub("", text_of(page))):
        assert (page.parent / link).exists()
    for name in re.findall(r"`mr\.(\w+(?:\.\w+)*)", text_of(page)):
        assert operator.attrgetter(name)(mr)


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]+\.md)", text_of(PAGES[0]))
    assert {ROOT / link for link in linked} == set(ROOT.glob("docs/*.md"))
