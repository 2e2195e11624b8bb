"""The options that say what decisions cost, and when to make none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from minrisk.cli.options.common import Options, option


@dataclass(kw_only=True)
class PolicyOptions(Options):
    loss: Annotated[
        Path | None,
        option(metavar="FILE", help="A table of costs, with `truth` or `action` in its corner."),
    ] = None
    priors: Annotated[
        str | None,
        option(
            metavar="A=P,B=Q",
            help="The class shares in use, or `equal`; for apply and test, `batch` estimates them.",
        ),
    ] = None
    reject_cost: Annotated[
        float | None,
        option(metavar="C", help="The cost of not deciding; riskier rows are doubtful."),
    ] = None
    max_review: Annotated[
        float | None, option(metavar="SHARE", help="The largest share of rows to call doubtful.")
    ] = None
    unknown: Annotated[
        float | None,
        option(metavar="RATE", help="The share of ordinary rows that may be called unknown."),
    ] = None
    otherwise: Annotated[
        str | None, option(metavar="ACTION", help="The action for unknown and invalid rows.")
    ] = None
