"""How far each column tells the classes apart by itself."""

import numpy as np
import polars as pl

from minrisk.core.moments import Moments
from minrisk.geometry.subspace import reciprocal, without_rounding
from minrisk.workflow.audit import Problem


def separation(problem: Problem) -> pl.DataFrame:
    """One row for each column of the matrix, the most telling first.

    It has the `place` in the matrix, the `name`, the table's `column` that it came from, the share
    of its variance that lies `between` the classes, the classes with the `lowest` and `highest`
    mean and those means, `low` and `high`, and the number of `empty` cells.
    """
    sample, columns = problem.sample, problem.columns
    moments = Moments.of(sample.X, sample.codes, len(sample.classes), diagonal=True)
    means, squares = moments.mean.copy(), moments.scatter.copy()
    counts = np.tile(moments.weight[:, None], means.shape[1])
    for j in np.flatnonzero(np.isnan(means).any(axis=0)):
        is_seen = ~np.isnan(sample.X[:, j])
        seen = Moments.of(sample.X[is_seen, j, None], sample.codes[is_seen], len(means))
        counts[:, j], means[:, j], squares[:, j] = seen.weight, seen.mean.flat, seen.scatter.flat
    rows = counts.sum(axis=0)
    grand = (counts * means).sum(axis=0) * reciprocal(rows)
    between = without_rounding(
        (counts * (means - grand) ** 2).sum(axis=0) * reciprocal(rows), grand
    )
    within = squares.sum(axis=0) * reciprocal(rows)
    lowest = np.where(counts > 0, means, np.inf).argmin(axis=0)
    highest = np.where(counts > 0, means, -np.inf).argmax(axis=0)
    places, names = np.arange(len(rows)), np.array(list(map(str, sample.classes.tolist())))
    widths = columns.widths
    table = {
        "place": places,
        "name": columns.coded,
        "column": np.repeat(columns.names, widths),
        "between": between * reciprocal(between + within),
        "lowest": names[lowest],
        "low": means[lowest, places],
        "highest": names[highest],
        "high": means[highest, places],
        "empty": (len(sample.X) - rows).astype(np.int64),
    }
    return pl.DataFrame(table).sort("between", descending=True, maintain_order=True)
