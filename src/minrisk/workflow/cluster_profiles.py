"""What sets each cluster apart, and how clusters compare with classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from minrisk.core.arrays import Integers, Labels, Numbers
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.inputs import Sample
from minrisk.core.labels import encode
from minrisk.core.sources import add_up
from minrisk.densities.missing import observed_cells
from minrisk.geometry.subspace import reciprocal, without_rounding
from minrisk.workflow.columns import Columns


def profiles(X: Numbers, columns: Columns, labels: Integers, count: int) -> pl.DataFrame:
    """Each cluster's mean in each column, beside that of all rows; the most telling first."""
    values = [
        value
        for name in columns.names
        for value in (
            [(name, columns.levels[name][i]) for i in columns.indicated(name)]
            if name in columns.levels
            else [(name, None)]
        )
    ]
    rows, size = Sample(X, labels, np.arange(count + 1)), block_size(X.shape[1])
    cells = add_up(map_blocks(lambda part: observed_cells(rows[part]), len(X), size))
    # Group 0 is of the rows that have no cluster.
    seen, means, scatter = (
        a.reshape(count + 1, -1)[1:] for a in (cells.weight, cells.mean, cells.scatter)
    )
    with np.errstate(invalid="ignore"):
        origin = np.take_along_axis(means, seen.argmax(axis=0)[None], axis=0)[0]
        overall = origin + (seen * (means - origin)).sum(axis=0) / seen.sum(axis=0)
        variances = (scatter + seen * (means - overall) ** 2).sum(axis=0) / seen.sum(axis=0)
    means = np.where(seen > 0, means, np.nan)
    deviations = (means - overall) * reciprocal(np.sqrt(without_rounding(variances, overall)))
    names, levels = zip(*values, strict=True)
    table = pl.DataFrame(
        {
            "cluster": np.repeat(np.arange(1, count + 1), len(values)),
            "column": names * count,
            "value": pl.Series(levels * count, dtype=pl.String),
            "mean": means.ravel(),
            "overall": np.tile(overall, count),
            "deviations": deviations.ravel(),
        }
    ).fill_nan(None)
    return table.sort("cluster", -pl.col("deviations").abs(), nulls_last=True, maintain_order=True)


@dataclass(frozen=True, eq=False)
class Agreement:
    """Clusters against classes that took no part in finding them.

    Attributes
    ----------
    label : str
        The name of the column of classes.
    classes : (C,) array
    counts : (C, K) array
        The rows of each class in each cluster.
    adjusted_rand : float
        1 for the same partition, and about 0 for an unrelated one.
    matched : float
        The share of rows that agree, under the best pairing of clusters with classes.
    """

    label: str
    classes: Labels
    counts: Integers
    adjusted_rand: float
    matched: float

    @classmethod
    def of(
        cls,
        label: str,
        truth: Labels,
        labels: Integers,
        count: int,
        repeats: Integers | None = None,
    ) -> Self:
        """Each entry may stand for `repeats` rows."""
        classes, codes = encode(truth)
        counts = np.bincount(codes * count + labels - 1, repeats, len(classes) * count)
        counts = counts.astype(np.int64).reshape(-1, count)
        matched = counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum()
        return cls(label, classes, counts, _adjusted_rand(counts), float(matched))


def _adjusted_rand(counts: Integers) -> float:
    """From the pairs of rows that share a cell, a class, a cluster, or just the table."""
    margins = counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum()
    both, classes, clusters, every = (float(np.sum(n * (n - 1.0))) for n in margins)
    chance = classes * clusters / max(every, 1)
    room = (classes + clusters) / 2 - chance
    return (both - chance) / room if classes + clusters > 2 * both else 1.0
