"""The command line, run in this process."""

import json
import re

from typer.testing import CliRunner

from minrisk.cli import terminal
from minrisk.cli.main import app

terminal._QUIET_SECONDS = float("inf")  # or a slow machine would add lines of progress


def run(*words, status=0, stdin=None):
    """The result, less the note that depends on the kernel cache."""
    result = CliRunner().invoke(app, list(map(str, words)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    result.stderr_bytes = re.sub(rb"(?m)^Compiling for .*\n", b"", result.stderr_bytes)
    return result


def as_json(*words):
    return json.loads(run(*words, "--json").stdout)
