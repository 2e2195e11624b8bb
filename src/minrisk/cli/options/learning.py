"""The options of the commands that learn from a table."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from minrisk.cli.options.common import Label, Name, Seed, option
from minrisk.cli.options.table import TableOptions


@dataclass(kw_only=True)
class ColumnOptions(TableOptions):
    label: Label = None
    ignore: Annotated[
        list[str] | None, option(metavar="COL", help="Leave a column out; repeatable.")
    ] = None
    features: Annotated[str | None, option(metavar="A,B", help="Use only these columns.")] = None
    text: Annotated[
        list[str] | None,
        option(metavar="COL", help="A column of categories that look like numbers."),
    ] = None
    seed: Seed = 0
    name: Name = None


@dataclass(kw_only=True)
class ValidationOptions(ColumnOptions):
    group: Annotated[
        str | None, option(metavar="COL", help="Rows with one value here are held out together.")
    ] = None
    no_group: Annotated[
        bool, Option("--no-group", help="Hold out each row by itself, even replicates and copies.")
    ] = False
    keep: Annotated[
        list[str] | None,
        option(metavar="COL", help="Take a column as it is, even if it is like an identifier."),
    ] = None
    settings: Annotated[
        list[str] | None,
        option("--set", metavar="NAME=VALUE", help="Fix a parameter, such as n_neighbors=1."),
    ] = None
    split: Annotated[
        str,
        Option(
            metavar="K|loo|odd-even|ordered",
            help="K shuffled folds; leave one out; train on odd rows and test on even; "
            "or 10 folds of consecutive rows.",
        ),
    ] = "10"

    @property
    def cv(self) -> int | str:
        return int(self.split) if self.split.isdecimal() else self.split
