"""The options for tables larger than memory."""

from dataclasses import dataclass

from minrisk.cli.options.common import Options


@dataclass(kw_only=True)
class ScaleOptions(Options):
    """For fit, apply, test and cluster."""
