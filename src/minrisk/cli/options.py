"""The arguments and options that the commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _option(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


TableFile = Annotated[Path, Argument(metavar="TABLE", help="A CSV, TSV or space-aligned table.")]
RuleFile = Annotated[Path, Argument(metavar="RULE", help="A .minrisk file from `minrisk fit`.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Label = Annotated[
    str | None,
    _option("--class", metavar="COL", help="The column of classes, by name or number."),
]

Separator = Annotated[
    str | None, _option(metavar="CHAR", help="The table's separator, if it is misread.")
]
Decimal = Annotated[
    str | None, _option(metavar="MARK", help="The table's decimal mark, if it is misread.")
]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether the first row has names.", show_default=False),
]

Loss = Annotated[
    Path | None,
    _option(metavar="FILE", help="A table of costs, with `truth` or `action` in its corner."),
]
Priors = Annotated[
    str | None,
    _option(
        metavar="A=P,B=Q",
        help="The class shares in use, or `equal`; for apply and test, `batch` estimates them.",
    ),
]
RejectCost = Annotated[
    float | None, _option(metavar="C", help="The cost of not deciding; riskier rows are doubtful.")
]
MaxReview = Annotated[
    float | None, _option(metavar="SHARE", help="The largest share of rows to call doubtful.")
]
Unknown = Annotated[
    float | None,
    _option(metavar="RATE", help="The share of ordinary rows that may be called unknown."),
]
Otherwise = Annotated[
    str | None, _option(metavar="ACTION", help="The action for unknown and invalid rows.")
]

Group = Annotated[
    str | None, _option(metavar="COL", help="Rows with one value here are held out together.")
]
Ignore = Annotated[list[str] | None, _option(metavar="COL", help="Leave a column out; repeatable.")]
Features = Annotated[str | None, _option(metavar="A,B", help="Use only these columns.")]
Text = Annotated[
    list[str] | None, _option(metavar="COL", help="A column of categories that look like numbers.")
]
Method = Annotated[
    str | None,
    _option(metavar="NAME", help="One family of methods, such as linear or knn; by default, all."),
]
Settings = Annotated[
    list[str] | None,
    _option("--set", metavar="NAME=VALUE", help="Fix a parameter, such as n_neighbors=1."),
]
Split = Annotated[str, Option(metavar="K|loo", help="The number of folds, or leave-one-out.")]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="The seed of the folds.")]
Name = Annotated[
    str | None, _option("--output", "-o", metavar="NAME", help="Write the rule to NAME.minrisk.")
]
Output = Annotated[
    Path | None,
    _option("--output", "-o", metavar="FILE", help="Write CSV here, not to the screen."),
]
