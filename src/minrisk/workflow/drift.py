"""Whether a batch could be new rows of the training classes, in any shares.

If only the shares change, each column's distribution function is a blend of the classes' own, and
one blend serves all columns. The best blend is fitted, and a column has drifted if the batch is
further from it than chance allows, and far enough to matter. No classifier takes part.
"""

import numpy as np
import polars as pl
from scipy.special import rel_entr

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.folds import stratified_subset
from minrisk.densities.novelty import Novelty

MOST_ROWS = 4000
_LEVELS = np.linspace(0.05, 0.95, 10)
_FALSE_ALARMS = 0.1  # a loose bound: on real data the rate is under 1%
_LEAST_GAP = 0.15  # between distribution functions: a normal one has moved by 0.4 deviations


def _independent(units: Integers) -> float:
    """How many independent rows these are worth, if rows of one unit were all alike."""
    return float(len(units) ** 2 / np.square(np.unique(units, return_counts=True)[1]).sum())


def _shares_below(points: Floats, cuts: Floats) -> Floats:
    return np.concatenate([(points <= cut).mean(axis=0) for cut in cuts])


def _blend(classes: Floats, batch: Floats) -> Floats:
    """The shares of least absolute deviation, so that a column that has moved does not set them."""
    from scipy.optimize import nnls

    weights = np.ones(len(batch))
    for _ in range(5):
        heavy = 10 * np.linalg.norm(weights)  # a last equation makes the shares sum to 1
        system = np.vstack([classes * weights[:, None], np.full(classes.shape[1], heavy)])
        shares = nnls(system, np.append(batch * weights, heavy))[0]
        weights = 1 / np.sqrt(np.abs(classes @ shares - batch) + 0.02)
    return as_floats(shares / shares.sum())


def _divergence(p: Floats, q: Floats) -> Floats:
    return as_floats(rel_entr(p, q) + rel_entr(1 - p, 1 - q))


def drifted(
    trained: Novelty, X: Floats, units: Integers | None, names: tuple[str, ...]
) -> pl.DataFrame:
    """The columns of a batch X that have moved. Without `units`, its rows repeat as in training."""
    is_usable = ~np.isnan(X).all(axis=1)
    if not is_usable.any():
        return pl.DataFrame(schema={"column": pl.String, "change": pl.String, "gap": pl.Float64})
    kept = stratified_subset(trained.codes, MOST_ROWS, 0)
    points, codes, own = trained.neighborhood.points[kept], trained.codes[kept], trained.units[kept]
    cuts = np.sort(points, axis=0)[(_LEVELS * len(points)).astype(int)]
    members = [codes == k for k in np.unique(codes)]
    classes = np.column_stack([_shares_below(points[rows], cuts) for rows in members])
    batch = _shares_below(trained.neighborhood.place(X[is_usable]), cuts)
    shares = _blend(classes, batch)
    expected = (classes @ shares).clip(0, 1)

    m = 1 / (shares**2 / [_independent(own[rows]) for rows in members]).sum()
    n = (
        is_usable.sum() * _independent(own) / len(own)
        if units is None
        else _independent(units[is_usable])
    )
    # The log likelihood ratio of two binomial samples. Chance exceeds t about e^-t of the time.
    both = ((n * batch + m * expected) / (n + m)).clip(1e-12, 1 - 1e-12)
    evidence = n * _divergence(batch, both) + m * _divergence(expected, both)
    gaps = (expected - batch).reshape(cuts.shape)
    is_clear = evidence.reshape(cuts.shape) > np.log(cuts.size / _FALSE_ALARMS)
    sizes = (np.abs(gaps) * is_clear).max(axis=0)
    # A column that is mostly empty in the batch shows only how its gaps were filled.
    found = np.flatnonzero((sizes >= _LEAST_GAP) & (np.isnan(X[is_usable]).mean(axis=0) < 0.5))
    up, down = gaps[:, found].max(axis=0), -gaps[:, found].min(axis=0)
    changes = np.select([up > 2 * down, down > 2 * up], ["higher", "lower"], "spread differently")
    columns = pl.Series([names[j] for j in found], dtype=pl.String)
    result = pl.DataFrame({"column": columns, "change": changes, "gap": sizes[found]})
    return result.sort("gap", descending=True, maintain_order=True)


def were_trained_on(trained: Novelty, X: Floats, rows: int) -> bool:
    """Whether most of a batch are among the `rows` of training, and not by chance."""
    points, batch = trained.neighborhood.points, trained.neighborhood.place(X)
    kept, new = (
        [hash(row.tobytes()) for row in part.astype(np.float32)] for part in (points, batch)
    )
    by_chance = 1 - np.count_nonzero(np.unique_counts(kept).counts == 1) / len(kept)
    return bool(np.isin(new, kept).mean() > by_chance + 0.5 * len(kept) / max(rows, len(kept)))


def drift_notes(drift: pl.DataFrame) -> list[str]:
    """What `Rule.drift` found, in words."""
    changes = [f"{column!r} is {change}" for column, change, _ in drift.head(3).iter_rows()]
    rest = f", and {len(drift) - 3:,} more have moved" * (len(drift) > 3)
    return [
        f"The batch has drifted from the training rows: {', '.join(changes)}{rest}. No mix of the "
        "classes explains it, so the rule's error may not hold. Check the instrument and the "
        "units."
    ] * bool(changes)
