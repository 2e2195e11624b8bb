"""The k-nearest-neighbour estimate of a density."""

from functools import cached_property

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import require_count
from minrisk.core.inputs import Sample, copies_per_weight
from minrisk.densities.kept import KeptRows
from minrisk.geometry.neighbors import NeighborIndex
from minrisk.geometry.windows import log_ball_volume


class NeighborDensity(KeptRows):
    """k / (n V), where V is the volume of the ball around x that just holds k of a class's n rows.

    It is positive everywhere, and its integral is infinite, so it cannot be sampled. Where k
    rows are copies of x, the radius is half the least gap between distinct rows, and not 0.

    Parameters
    ----------
    n_neighbors : int, optional
        By default the square root of each class's rows, rounded. A smaller class uses all its rows.
    metric : "scaled", "euclidean" or "mahalanobis"

    Attributes
    ----------
    n_neighbors_ : (K,) array

    Examples
    --------
    >>> density = NeighborDensity(metric="euclidean").fit([[0.0], [1.0], [3.0], [7.0]])
    >>> np.exp(density.score_samples([[0.0], [5.0]]))
    array([0.25 , 0.125])
    """

    def __init__(self, n_neighbors: int | None = None, metric: str = "scaled") -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric

    def _learn(self, sample: Sample) -> None:
        if self.n_neighbors is not None:
            require_count("n_neighbors", self.n_neighbors)
        super()._learn(sample)

    @property
    def _copies(self) -> float:
        return copies_per_weight(self.class_weights_, len(self.codes_))

    @property
    def n_neighbors_(self) -> Integers:
        rows = np.ceil(self.class_weights_ * self._copies - 1e-9)
        return np.minimum(self.n_neighbors or np.round(np.sqrt(rows)), rows).astype(np.int64)

    @cached_property
    def _packed(self) -> dict[int, tuple[NeighborIndex, Floats]]:
        points, weights = self.neighborhood_.points, self.weights_ * self._copies
        members = {int(k): self.codes_ == k for k in np.flatnonzero(self.class_weights_)}
        return {k: (NeighborIndex(points[rows]), weights[rows]) for k, rows in members.items()}

    @cached_property
    def _least_radius(self) -> float:
        """Squared, as the search gives distances."""
        distinct = np.unique(self.neighborhood_.points, axis=0)
        gap = NeighborIndex(distinct).search(distinct, 2).squared_distances[:, 1].min()
        return float(gap) / 4 if 0 < gap < np.inf else 1.0

    def _block_size(self, rows: int) -> int:
        return min(index.block_size(rows) for index, _ in self._packed.values())

    def _log_density(self, block: Floats) -> Floats:
        space, out = self.neighborhood_, np.full((len(block), len(self.classes_)), -np.inf)
        points, counts = space.place(block), self.n_neighbors_
        for k, (index, weights) in self._packed.items():
            enough = np.searchsorted(np.cumsum(np.sort(weights)), counts[k] - 1e-9)
            found = index.search(points, min(int(enough) + 1, len(weights)))
            is_short = np.cumsum(weights[found.rows], axis=1)[:, :-1] < counts[k] - 1e-9
            radii = found.squared_distances[np.arange(len(block)), is_short.sum(axis=1)]
            if not radii.all():
                radii[radii == 0] = self._least_radius
            out[:, k] = np.log(counts[k] / weights.sum()) - space.rank / 2 * np.log(radii)
        out += space.log_jacobian - log_ball_volume(space.rank)
        return out
