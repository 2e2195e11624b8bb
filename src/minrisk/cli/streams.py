"""Whether a table is too large to hold. Every command asks, so the work is imported late."""

import importlib
import re
from collections.abc import Callable
from pathlib import Path

import psutil

from minrisk.cli.options.common import Options
from minrisk.cli.options.scale import ScaleOptions
from minrisk.cli.options.table import TableOptions
from minrisk.core.errors import InputError

_COPIES = 5  # of its cells, that a command holds when it reads a table whole
_LEAST_MEMORY = 10**5
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_of(given: ScaleOptions) -> int:
    """In bytes. The default ignores what is free just now, so that a result can be repeated."""
    if given.memory is None:
        limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
        total = psutil.virtual_memory().total
        return min(total, int(limit) if limit.isdecimal() else total) // 4
    size = re.fullmatch(r"([0-9]+\.?[0-9]*) ?([KMGT])(I?)B?", given.memory.upper())
    memory = size and float(size[1]) * (1024 if size[3] else 1000) ** " KMGT".index(size[2])
    if not memory or memory < _LEAST_MEMORY:
        raise InputError(f"--memory takes a size from 100kB, such as 2GB, not {given.memory!r}.")
    return int(memory)


def claims(given: Options) -> bool:
    if not (isinstance(given, ScaleOptions) and isinstance(given, TableOptions)):
        return False
    from minrisk.files.folders import files_of
    from minrisk.files.pieces import File

    memory, paths = memory_of(given), files_of(given.table)
    is_file = str(given.table) != "-" and all(path.is_file() for path in paths)  # and not a pipe
    if given.scheduler and not is_file:
        raise InputError(f"--scheduler needs a file or a folder, which {given.table} is not.")
    if given.scheduler or not is_file:
        return is_file
    files = [file for file in map(File.at, paths) if file.can_be_cut]
    return _COPIES * sum(file.size() for file in files) > memory


def _command(name: str) -> Callable[[Options], None]:
    return lambda given: getattr(importlib.import_module("minrisk.cli.streaming"), name)(given)


fit, apply, test, cluster = map(_command, ("fit", "apply", "test", "cluster"))
