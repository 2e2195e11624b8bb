"""What it takes to repeat a result: the command, the versions and a hash of the data."""

import hashlib
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

import numpy as np

from minrisk.core.arrays import Integers, Numbers

_LIBRARIES = "NumPy", "SciPy", "scikit-learn", "Numba", "Polars"
_MOST_BYTES = 2**30  # of a file that is read again for its hash


@dataclass(frozen=True)
class Provenance:
    """Where a result came from.

    Attributes
    ----------
    command, source : str or None
        Of the source, only the last part of the path.
    digest : str
        The SHA-256 of the source if `is_of_file`, as `sha256sum` gives it. Else that of the rows as
        they were analysed: the matrix, and then each row's class as a 64-bit number.
    versions : {name: version}
    """

    command: str | None
    source: str | None
    digest: str
    is_of_file: bool
    versions: dict[str, str]

    @classmethod
    def of(cls, command: str | None, source: Path | None, X: Numbers, codes: Integers) -> Self:
        is_of_file = (
            source is not None and source.is_file() and source.stat().st_size <= _MOST_BYTES
        )
        if source and is_of_file:
            with source.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        else:
            rows = hashlib.sha256(np.ascontiguousarray(X).data)
            rows.update(np.ascontiguousarray(codes, "<i8").data)
            digest = rows.hexdigest()
        versions = {"minrisk": version("minrisk"), "Python": platform.python_version()}
        versions |= {name: version(name) for name in _LIBRARIES}
        return cls(command, source.name if source else None, digest, is_of_file, versions)
