"""The options for classifying pixels."""

from dataclasses import dataclass

from minrisk.cli.options.common import Options


@dataclass(kw_only=True)
class RegionOptions(Options):
    """For fit."""


@dataclass(kw_only=True)
class MapOptions(Options):
    """For apply."""
