"""The options of `minrisk cluster`."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from minrisk.cli.options.learning import ColumnOptions
from minrisk.cli.options.scale import ScaleOptions


@dataclass(kw_only=True)
class Cluster(ScaleOptions, ColumnOptions):
    """Find groups of like rows, and save a rule that assigns new rows to them."""

    clusters: Annotated[
        int | None,
        Option(metavar="K", min=1, help="The number of clusters; by default it is chosen."),
    ] = None
    max_clusters: Annotated[
        int, Option(metavar="K", min=1, max=100, help="The largest number to choose from.")
    ] = 20
    method: Annotated[
        str,
        Option(metavar="NAME", help="kmeans, mixture, ward, single, complete, average, centroid."),
    ] = "kmeans"
