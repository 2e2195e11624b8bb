"""The options that say how a table is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from minrisk.cli.options.common import Options, option


@dataclass(kw_only=True)
class TableOptions(Options):
    table: Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV or space-aligned table.")]
    separator: Annotated[
        str | None, option(metavar="CHAR", help="The table's separator, if it is misread.")
    ] = None
    decimal: Annotated[
        str | None, option(metavar="MARK", help="The table's decimal mark, if it is misread.")
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row has names.", show_default=False),
    ] = None
