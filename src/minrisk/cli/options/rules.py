"""The options of the commands that make and use rules."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from minrisk.cli.options.common import Label, Name, option
from minrisk.cli.options.learning import ValidationOptions
from minrisk.cli.options.objects import AnnotationOptions, ObjectOptions
from minrisk.cli.options.policy import PolicyOptions
from minrisk.cli.options.scale import ScaleOptions
from minrisk.cli.options.scenes import MapOptions, MarkOptions, RegionOptions
from minrisk.cli.options.table import TableOptions


@dataclass(kw_only=True)
class Fit(ScaleOptions, ObjectOptions, RegionOptions, PolicyOptions, ValidationOptions):
    """Compare methods on a labelled table or pictures, and save the best as a rule."""

    method: Annotated[
        str | None,
        option(metavar="NAME", help="One family of methods, such as linear; by default, all."),
    ] = None
    max_features: Annotated[
        int | None, option(metavar="N", help="Use at most this many columns, chosen in each fold.")
    ] = None


@dataclass(kw_only=True)
class RuleOptions(PolicyOptions):
    rule: Annotated[Path, Argument(metavar="RULE", help="A .minrisk file from `minrisk fit`.")]


@dataclass(kw_only=True)
class BatchOptions(TableOptions):
    per_group: Annotated[
        bool, Option("--per-group", help="One decision for each specimen or other group of rows.")
    ] = False
    group: Annotated[
        str | None, option(metavar="COL", help="The column of groups, if it is not the rule's.")
    ] = None


@dataclass(kw_only=True)
class Apply(ScaleOptions, AnnotationOptions, MapOptions, BatchOptions, RuleOptions):
    """Decide every row of a table, or the objects or pixels of pictures."""

    output: Annotated[
        Path | None,
        option("--output", "-o", metavar="FILE", help="Write the rows here, not to the screen."),
    ] = None


@dataclass(kw_only=True)
class Test(ScaleOptions, MarkOptions, BatchOptions, RuleOptions):
    """Measure a rule's error and cost on a labelled table or pictures."""

    label: Label = None


@dataclass(kw_only=True)
class Show(RuleOptions):
    """Describe a rule; with -o, save it under a changed policy."""

    name: Name = None
