"""The options for measuring objects."""

from dataclasses import dataclass

from minrisk.cli.options.common import Options


@dataclass(kw_only=True)
class ObjectOptions(Options):
    """For fit."""


@dataclass(kw_only=True)
class Measure(Options):
    """Find the objects in pictures, and measure them."""
