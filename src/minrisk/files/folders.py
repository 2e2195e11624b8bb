"""Which files of a folder hold its table."""

import re
from pathlib import Path

_TABLE = re.compile(r"(?i)\.((csv|tsv)(\.gz)?|parquet|pq)$")


def files_of(path: Path) -> list[Path]:
    """A file by itself, or those at any depth in a folder, with part-2 before part-10.

    Names that start with . or _ are left out, as Spark and Dask keep their records under them.
    """
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if _TABLE.search(file.name) and not file.is_dir())
    shown = (f for f in found if not any(part[0] in "._" for part in f.relative_to(path).parts))
    return sorted(shown, key=lambda f: (re.sub("[0-9]+", lambda n: n[0].zfill(30), str(f)), f))
