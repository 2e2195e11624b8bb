"""What the options of every command have in common."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option


def option(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, show_default=False)


Label = Annotated[
    str | None,
    option("--class", metavar="COL", help="The column of classes, by name or number."),
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="The seed of random choices.")]
Name = Annotated[
    str | None, option("--output", "-o", metavar="NAME", help="The name of the files to write.")
]


@dataclass(kw_only=True)
class Options:
    json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False

    @property
    def sources(self) -> list[Path]:
        """The files that the command reads, and so must not write over."""
        paths = (value for name, value in vars(self).items() if name != "output")
        return [path for path in paths if isinstance(path, Path)]
