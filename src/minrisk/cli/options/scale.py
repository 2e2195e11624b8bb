"""The options for tables larger than memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from minrisk.cli.options.common import Options, option


@dataclass(kw_only=True)
class ScaleOptions(Options):
    """For fit, apply, test and cluster."""

    memory: Annotated[
        str | None,
        option(
            metavar="SIZE",
            help="The memory for the table, such as 2GB; a larger one is read in batches. "
            "By default, a quarter of the machine's.",
        ),
    ] = None
    scheduler: Annotated[
        str | None,
        option(metavar="ADDRESS", help="Read the table on this Dask cluster, which you trust."),
    ] = None

    @property
    def sources(self) -> list[Path]:
        from minrisk.files.folders import files_of

        return [each for path in super().sources for each in {path, *files_of(path)}]
