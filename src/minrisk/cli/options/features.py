"""The options of `minrisk features`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from minrisk.cli.options.common import option
from minrisk.cli.options.learning import ValidationOptions


@dataclass(kw_only=True)
class Features(ValidationOptions):
    """Rank the columns, and find the best subset of each size."""

    criterion: Annotated[
        str,
        Option(
            metavar="NAME",
            help="bhattacharyya, jeffries-matusita or divergence, or one of those after "
            "histogram-; mahalanobis, trace or wilks; or a method such as knn, for its error.",
        ),
    ] = "bhattacharyya"
    search: Annotated[
        str | None,
        option(
            metavar="NAME",
            help="ranking, forward, backward, floating, exhaustive or branch-and-bound. "
            "By default floating, or exhaustive among up to 8 columns.",
        ),
    ] = None
    method: Annotated[
        str | None,
        option(metavar="NAME", help="The classifier whose errors are given, such as linear."),
    ] = None
    max_features: Annotated[int, Option(metavar="N", min=1, help="The largest subset.")] = 10
    every_subset: Annotated[bool, Option("--all", help="List every subset.")] = False
    budget: Annotated[
        float | None, option(metavar="SECONDS", help="About how long a search may take.")
    ] = None
