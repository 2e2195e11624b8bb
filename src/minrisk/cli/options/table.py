"""The options that say how a table is read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from minrisk.cli.options.common import Options, option


def _switch(names: str, help: str) -> Any:
    return Option(names, help=help, show_default=False)


@dataclass(kw_only=True)
class TableOptions(Options):
    table: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            help="CSV or other text, xlsx, xls, ods, Parquet, ARFF or .npy; - is standard input.",
            readable=False,
        ),
    ]
    below_limit: Annotated[
        Literal["half", "zero", "missing"] | None,
        option(metavar="half|zero|missing", help="What cells such as <0.05 and n.d. stand for."),
    ] = None
    fill_down: Annotated[
        bool, _switch("--fill-down", "A row with no class has that of the row above.")
    ] = False
    sheet: Annotated[
        str | None, option(metavar="NAME", help="The workbook's sheet, by name or number.")
    ] = None
    separator: Annotated[
        str | None, option(metavar="CHAR", help="The table's separator, if it is misread.")
    ] = None
    decimal: Annotated[
        str | None, option(metavar="MARK", help="The table's decimal mark, if it is misread.")
    ] = None
    encoding: Annotated[
        str | None, option(metavar="NAME", help="The text's encoding, such as cp1250.")
    ] = None
    skip: Annotated[int | None, option(metavar="N", help="The lines above the table.")] = None
    header: Annotated[
        bool | None, _switch("--header/--no-header", "Whether the first row has names.")
    ] = None
    units: Annotated[
        bool | None, _switch("--units/--no-units", "Whether a row of units follows the names.")
    ] = None
    footer: Annotated[int | None, option(metavar="N", help="The rows below the table.")] = None
