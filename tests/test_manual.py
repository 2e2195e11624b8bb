"""The examples in the README and the manual run as they stand."""

import re
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from minrisk.cli.main import app

from datasets import ROOT

BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
        for command in re.findall(r"^\$ minrisk (.*)", code, re.MULTILINE):
            result = CliRunner().invoke(app, shlex.split(command))
            assert result.exit_code == 0, result.output
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()
