"""The options of `minrisk cluster`."""

from dataclasses import dataclass

from minrisk.cli.options.learning import ColumnOptions


@dataclass(kw_only=True)
class Cluster(ColumnOptions):
    """Find groups of like rows, and save a rule that assigns new rows to them."""
