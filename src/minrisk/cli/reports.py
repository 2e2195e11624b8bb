"""The report of a command."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minrisk.cli.options.table import TableOptions
from minrisk.files.source import STANDARD_INPUT
from minrisk.report.pages import write_report


def write(result: Any, path: Path, given: TableOptions, pictures: Sequence[Any] = ()) -> None:
    write_report(
        result,
        path,
        command=shlex.join(["minrisk", *sys.argv[1:]]),
        source=None if str(given.table) == STANDARD_INPUT else given.table,
        pictures=pictures,
    )
