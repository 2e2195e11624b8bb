"""Where a command's results go."""

import re
from pathlib import Path

from minrisk.cli.options.common import Options
from minrisk.core.errors import InputError


def check_output(path: Path, given: Options) -> Path:
    """Refuse, before any work, to write over an input or into a folder that is not there."""
    for source in given.sources:
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path} is an input, and would be lost. Give another name with -o.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")
    return path


def output_named(name: str, suffix: str, given: Options) -> Path:
    """Where a result called `name` goes. The name may come with any result's suffix."""
    return check_output(Path(re.sub(r"\.(minrisk|html|csv)$", "", name) + suffix), given)
