"""How many clusters there are, if any."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from minrisk.clustering import indexes
from minrisk.clustering.dendrogram import cut, cut_levels, largest_jump
from minrisk.clustering.distances import require_complete
from minrisk.clustering.linkage import METHODS as LINKAGES
from minrisk.clustering.linkage import linkage
from minrisk.clustering.silhouette import silhouette
from minrisk.core.arrays import Data, Flags, Floats, Integers, as_floats
from minrisk.core.blocks import algebra_of_order
from minrisk.core.errors import require_choice, require_count
from minrisk.core.inputs import as_matrix
from minrisk.core.progress import steps
from minrisk.densities.mixture import GaussianMixture
from minrisk.geometry.kmeans import Points

METHODS = "kmeans", "mixture", *LINKAGES
MOST_ROWS = 2000
_MOST_AXES = 50
_MIXTURE_AXES = 10
_DUDA_HART_Z = 3.2
FEWEST = 5  # rows in a cluster that is more than strays
_SKEW = 0.08  # a bend that one skewed cloud can make
_TOUCHING = 2.9  # standard deviations: a little more than between the halves of a normal cloud
_APART = 3.7  # and than between those of a uniform one


@dataclass(frozen=True, eq=False, repr=False)
class ClusterCount:
    """The outcome of `count_clusters`.

    Attributes
    ----------
    n_clusters : int
        The recommendation. 1 means that the rows show no clusters.
    reason : str
    votes : {index: count}
        What `knee`, `jump`, `duda_hart`, `silhouette`, `gap` and `bic` would each choose.
    table : Polars frame
        For each number of `clusters`: the k-means `error` and `smallest` size, `gap` and its
        standard error `gap_se`, `separation` and the most that chance gives, `chance_separation`,
        `silhouette`, `duda_hart`, the dendrogram's `jump`, and the mixture's `bic`.
    rows : int
        How many rows were judged.
    """

    n_clusters: int
    reason: str
    votes: dict[str, int]
    table: pl.DataFrame
    rows: int

    def __repr__(self) -> str:
        return f"ClusterCount({self.n_clusters}, votes={self.votes})"


def count_clusters(
    X: Data, max_clusters: int = 20, *, method: str = "kmeans", random_state: Data = 0
) -> ClusterCount:
    """Judge each number of clusters by every index, and recommend one, which may be 1.

    The gap and the separation decide, since they compare the rows with some that have no clusters.

    Parameters
    ----------
    X : (n, d) array or data frame
        In the columns' own units. Up to 2,000 rows are judged, on up to 50 principal axes.
    max_clusters : int
        No more than a third of the rows are tried.
    method : "kmeans", "mixture" or a linkage
        What the count is for. If there are clusters, BIC counts those of a mixture. Single linkage
        follows a clear jump in its dendrogram, which can part rings and bands. Unless a linkage is
        named, the jump is Ward's.
    random_state : int, Generator or None

    Examples
    --------
    >>> cloud = np.random.default_rng(0).normal(size=(90, 2))
    >>> count_clusters(cloud, 6).n_clusters
    1
    >>> count_clusters(cloud + np.repeat([[0, 0], [9, 0], [0, 9]], 30, axis=0), 6).n_clusters
    3
    """
    require_choice("method", method, METHODS)
    most, rows = require_count("max_clusters", max_clusters), as_matrix(X)
    require_complete(rows)
    rng = np.random.default_rng(random_state)
    rows = _unrounded(as_floats(rows[some_rows(len(rows), MOST_ROWS, rng)]), rng)
    with algebra_of_order(_MOST_AXES):
        _, firsts, copies = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        scores = _principal_scores(rows)[firsts[copies]]  # copies stay exact copies
        most = max(1, min(most, len(rows) // 3, len(firsts)))
        if most == 1:
            table = pl.DataFrame({"clusters": [1], "error": [np.square(scores).sum()]})
            return ClusterCount(1, "there is only one count to try", {}, table, len(rows))
        tree = linkage(scores, method if method in LINKAGES else "ward")
        table = _measure(scores, tree, most + 1, rng)
    (count, reason), gaps = _recommended(table), table["gap"].to_numpy()
    is_rising = np.diff(gaps) > table["gap_se"].to_numpy()[1:]
    table = table.head(most)
    votes = {
        "knee": indexes.knee(table["error"].to_numpy()),
        "jump": largest_jump(tree, most).n_clusters,
        "duda_hart": _first_without(table["duda_hart"].to_numpy() > _DUDA_HART_Z),
        "silhouette": (table["silhouette"].arg_max() or 0) + 1,
        "gap": _first_without(is_rising),
        "bic": (table["bic"].arg_min() or 0) + 1,
    }
    if method == "single" and _is_clear_jump(tree, most):
        count, reason = votes["jump"], "the dendrogram has a clear jump"
    elif method == "mixture" and min(count, votes["bic"]) > 1:
        count, reason = votes["bic"], "there are clusters, and that many have the least BIC"
    return ClusterCount(count, reason, votes, table, len(rows))


def some_rows(n: int, most: int, rng: np.random.Generator) -> Integers:
    """The numbers of all n rows, or of `most` of them, in order."""
    return np.arange(n) if n <= most else np.sort(rng.choice(n, most, replace=False))


def _first_without(asks_for_more: Flags) -> int:
    return int(np.append(asks_for_more[:-1], False).argmin()) + 1


def _unrounded(rows: Floats, rng: np.random.Generator) -> Floats:
    """Spread each value over its rounding step, or every point of the grid would be a cluster.

    A column of fewer than five values is taken to hold categories.
    """
    ordered = np.sort(rows, axis=0)
    gaps = np.diff(ordered, axis=0)
    is_step = gaps > 1e-14 * np.abs(ordered[1:])
    rounding = np.where(is_step.sum(axis=0) < 4, 0, gaps.min(0, where=is_step, initial=np.inf))
    return as_floats(rows - ordered[len(rows) // 2] + rounding * (rng.random(rows.shape) - 0.5))


def _principal_scores(rows: Floats) -> Floats:
    axes, lengths, _ = randomized_svd(rows - rows.mean(axis=0), _MOST_AXES, random_state=0)
    return as_floats((axes * lengths)[:, lengths > 1e-12 * lengths[0]][:, : len(rows) - 1])


def _measure(scores: Floats, tree: Floats, most: int, rng: np.random.Generator) -> pl.DataFrame:
    points = Points(scores)
    found = indexes.partitions(points, most, rng)
    errors = np.array([partition.error for partition in found])
    (log_errors, log_separations), noise = indexes.by_chance(scores, most, rng)
    falling = cut_levels(tree)[::-1][:most]
    return pl.DataFrame(
        {
            "clusters": range(1, most + 1),
            "error": errors,
            "smallest": [int(each.weight.min()) for each in found],
            "gap": log_errors - np.log(np.maximum(errors, 1e-30 * errors[0])),
            "gap_se": noise[0],
            "separation": [indexes.separation(points, each) for each in found],
            "chance_separation": np.exp(log_separations + 4 * noise[1]),
            "silhouette": [None, *(silhouette(scores, each.labels) for each in found[1:])],
            "duda_hart": [indexes.duda_hart(points, each) for each in found],
            "jump": [None, *(falling[:-1] - falling[1:]).tolist()],
            "bic": [
                _bic(scores[:, :_MIXTURE_AXES], each.labels) for each in steps("counts", found)
            ],
        }
    ).fill_nan(None)


def _bic(scores: Floats, labels: Integers) -> float:
    """Of the normal mixture that EM reaches from a partition."""
    means = [scores[labels == k].mean(axis=0) for k in np.unique(labels)]
    mixture = GaussianMixture(len(means), means_init=means, tol=1e-4, max_iter=50, resolution=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture.fit(scores).bic(scores)


def _recommended(table: pl.DataFrame) -> tuple[int, str]:
    """The last bend in the gap with clusters apart; else the best apart; else the sharpest bend.

    At a bend the gap is clearly above 0, and stops rising. The table's last count is only there
    to show that for the one before.
    """
    column = {name: table[name].to_numpy()[1:-1] for name in table.columns}
    rises, noise = np.diff(table["gap"].to_numpy()), column["gap_se"]
    bends = rises[:-1] - np.maximum(rises[1:], 0)
    is_bend = (column["gap"] > 4 * noise) & (bends > 2 * noise)
    is_apart = column["separation"] > _APART
    if (is_bend & is_apart).any():
        return int(np.flatnonzero(is_bend & is_apart)[-1]) + 2, "the most that all stand apart"
    # Two clusters that differ in one column of many hardly show in the gap.
    is_apart &= (column["gap"] > 0) & (column["smallest"] >= FEWEST)
    if (leads := is_apart * column["separation"] / column["chance_separation"]).max() > 1:
        return int(leads.argmax()) + 2, "they stand farther apart than chance would put them"
    is_bend &= (bends > np.maximum(3 * noise, _SKEW)) & (column["separation"] > _TOUCHING)
    if is_bend.any():
        return int((bends * is_bend).argmax()) + 2, "the gap statistic levels off, but some touch"
    if column["gap"][-1] > 4 * noise[-1] and rises[-1] > 0:
        return 1, "no number stands out; the rows may be one skewed cloud, or groups that overlap"
    return 1, "no partition is clearly better than those of a uniform cloud"


def _is_clear_jump(tree: Floats, most: int) -> bool:
    """Every tree has a largest jump. This one doubles the height, and parts more than strays."""
    jump = largest_jump(tree, most)
    sizes = np.bincount(cut(tree, jump.n_clusters))
    return bool(
        len(sizes) > 1 and jump.high > 2 * jump.low and sizes.min() >= FEWEST + len(tree) // 100
    )
