"""The options of `minrisk features`."""

from dataclasses import dataclass

from minrisk.cli.options.learning import ValidationOptions


@dataclass(kw_only=True)
class Features(ValidationOptions):
    """Rank the columns, and find the best subset of each size."""
