"""The examples in the README and the manual run as they stand."""

import re
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from minrisk.cli.main import app
from minrisk.core.extras import MissingExtraError

from datasets import ROOT

BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run(language, code, names):
    if language == "python":
        exec(code, names)
    for command in re.findall(r"^\$ minrisk (.*)", code, re.MULTILINE):
        result = CliRunner().invoke(app, shlex.split(command))
        if "from minrisk's extra" in " ".join(result.output.split()):
            raise MissingExtraError(result.output)
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in BLOCK.findall(text):
        try:
            run(language, code, names)
        except MissingExtraError as error:
            pytest.skip(str(error))
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / link).exists()
