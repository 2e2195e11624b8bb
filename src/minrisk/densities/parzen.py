"""Parzen's estimate: the mean of a window around every training row."""

from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np

from minrisk.core.arrays import Floats, as_floats, log
from minrisk.core.blocks import ONE_BLOCK
from minrisk.core.errors import InputError, require_choice
from minrisk.core.inputs import Sample, copies_per_weight
from minrisk.core.scattered import Scattered
from minrisk.core.sources import not_distributed
from minrisk.densities.bandwidth import choose_width
from minrisk.densities.kept import KeptRows
from minrisk.densities.scattered import ScatteredNeighborhood
from minrisk.geometry.windows import (
    WINDOWS,
    LocalSums,
    WindowSums,
    draw_in_window,
    log_window_volume,
)

_GRID_CELLS = 2**23  # for all classes together


def check_bandwidth(bandwidth: object) -> float | None:
    """A positive number, or None for "auto"."""
    if isinstance(bandwidth, Real) and 1e-150 < float(bandwidth) < 1e150:
        return float(bandwidth)
    if isinstance(bandwidth, str) and bandwidth == "auto":
        return None
    raise InputError(f"bandwidth must be 'auto' or a positive number, not {bandwidth!r}.")


class Parzen(KeptRows):
    """A window density for each class, in the columns' own units, and exact in the far tails.

    Parameters
    ----------
    bandwidth : float or "auto"
        In the metric's units: the Gaussian window's standard deviation, the hypercube's side, or
        the Epanechnikov window's radius. "auto" is chosen by leave-one-out, for all classes.
    window : "gaussian", "epanechnikov" or "hypercube"
    metric : "scaled", "euclidean" or "mahalanobis"
    schedule : bool
        Narrow the window as rows arrive: a class of n rows uses bandwidth / sqrt(n).
    rtol : float
        The relative error allowed in a density. In up to 3 columns, allowing any is much faster.
    criterion : "likelihood" or "classification"
        What the automatic width is best for.

    Attributes
    ----------
    bandwidth_ : float
    bandwidths_ : (K,) array
        The same, or each class's under the schedule.

    Examples
    --------
    >>> density = Parzen(2.0, "hypercube", "euclidean").fit([[0.0], [0.5], [3.0], [7.0]])
    >>> np.exp(density.score_samples([[0.0], [5.0]]))
    array([0.25, 0.  ])
    """

    _stored = (*KeptRows._stored, "bandwidth_")
    bandwidth_: float

    def __init__(
        self,
        bandwidth: float | str = "auto",
        window: str = "gaussian",
        metric: str = "scaled",
        *,
        schedule: bool = False,
        rtol: float = 0.0,
        criterion: str = "likelihood",
    ) -> None:
        self.bandwidth = bandwidth
        self.window = window
        self.metric = metric
        self.schedule = schedule
        self.rtol = rtol
        self.criterion = criterion

    def _given_width(self) -> float | None:
        """Checks the options."""
        require_choice("window", self.window, WINDOWS)
        require_choice("criterion", self.criterion, ("likelihood", "classification"))
        if not (isinstance(self.rtol, Real) and 0 <= self.rtol < 1):
            raise InputError(f"rtol must be a share below 1, not {self.rtol!r}.")
        if (width := check_bandwidth(self.bandwidth)) is None and self.schedule:
            raise InputError("The schedule needs a number for bandwidth, the width for one row.")
        return width

    def _learn_scattered(self, rows: Scattered) -> None:
        if (width := self._given_width()) is None:
            raise not_distributed("Choosing a window's width", "Give bandwidth as a number.")
        self.neighborhood_, self.bandwidth_ = ScatteredNeighborhood.over(rows, self.metric), width
        self.codes_, self.weights_, self.groups_ = np.empty(0, np.int64), np.empty(0), None

    def _learn(self, sample: Sample) -> None:
        width = self._given_width()
        super()._learn(sample)
        if width is None:
            priors = sample.class_weights / sample.class_weights.sum()
            points = replace(self._sample, X=self.neighborhood_.points)
            is_classifier = self.criterion == "classification"
            width = choose_width(
                sums := self._exact_sums(), points, self.window, priors if is_classifier else None
            )
            if not self._is_local:
                self._packed = sums
        self.bandwidth_ = width

    @property
    def bandwidths_(self) -> Floats:
        if not self.schedule:
            return np.full(len(self.classes_), self.bandwidth_)
        rows = self.class_weights_ * copies_per_weight(self.class_weights_, len(self.neighborhood_))
        return as_floats(self.bandwidth_ / np.sqrt(np.where(rows > 0, rows, 1)))

    @property
    def _is_local(self) -> bool:
        return (
            self.rtol >= 1e-12
            and self.neighborhood_.points.shape[1] <= 3
            and len(self.codes_) > 2000
        )

    def _exact_sums(self) -> WindowSums:
        return WindowSums(self.neighborhood_.points, self.codes_, len(self.classes_), self.weights_)

    @cached_property
    def _packed(self) -> WindowSums | dict[int, LocalSums]:
        if not self._is_local:
            return self._exact_sums()
        points = replace(self._sample, X=self.neighborhood_.points)
        cells = _GRID_CELLS // len(self.classes_)
        parts = {int(k): points[self.codes_ == k] for k in np.flatnonzero(self.class_weights_)}
        return {
            k: LocalSums(
                part.X, part.row_weights, self.window, self.bandwidths_[k], self.rtol, cells
            )
            for k, part in parts.items()
        }

    def _block_size(self, rows: int) -> int:
        if isinstance(self.neighborhood_, ScatteredNeighborhood):
            return ONE_BLOCK
        return self._packed.block_size() if isinstance(self._packed, WindowSums) else 2**15

    def _log_density(self, block: Floats) -> Floats:
        space, widths = self.neighborhood_, self.bandwidths_
        points = space.place(block)
        if isinstance(space, ScatteredNeighborhood):
            sums = space.window_sums(points, self.window, widths)
        elif isinstance(self._packed, WindowSums):
            sums = self._packed(points, self.window, widths)
        else:
            sums = np.full((len(block), len(widths)), -np.inf)
            for k, local in self._packed.items():
                sums[:, k] = local(points)
        volumes = log_window_volume(self.window, space.rank) + space.rank * np.log(widths)
        weights = np.where(self.class_weights_ > 0, self.class_weights_, 1)
        return as_floats(sums - (volumes + log(weights) - space.log_jacobian))

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        space, weights = self.neighborhood_, self._sample.row_weights * (self.codes_ == k)
        centres = random.choice(space.rows, count, p=weights / weights.sum())
        offsets = draw_in_window(self.window, count, space.rank, random) * self.bandwidths_[k]
        return as_floats(centres + space.unplace(offsets))
