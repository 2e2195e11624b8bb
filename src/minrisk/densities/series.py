"""The Gaussian window as a series, so that the samples shrink to a fixed set of coefficients.

In widths from a centre, exp(-|x - y|^2 / 2) is the sum over multi-indices a of psi_a(x) psi_a(y),
where psi_a(x) = exp(-|x|^2 / 2) x^a / sqrt(a!). The terms of degree above p have squares that add
up to tail(x) = P(Poisson(|x|^2) > p), so dropping them errs by at most sqrt(tail(x) tail(y)).
"""

import math
from functools import cached_property
from numbers import Integral

import numpy as np
from scipy.special import gammainc, gammaincinv

from minrisk.core.arrays import Flags, Floats, Integers, as_floats, log
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.errors import InputError, require_positive
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.densities.base import Density
from minrisk.densities.neighborhood import Neighborhood, Scaling
from minrisk.densities.parzen import check_bandwidth
from minrisk.geometry.affine import Affine
from minrisk.geometry.subspace import reciprocal
from minrisk.geometry.windows import log_window_volume

_MOST_TERMS = 100_000
_HIGHEST_ORDER = 1000  # exp(-|x|^2 / 2) must not underflow where a term of this degree peaks


class SeriesParzen(Density):
    """Parzen's estimate with a Gaussian window, from coefficients in place of the rows.

    The first batch fixes the metric, the centre, the width and the order. A batch that would take
    the error bound past `tol` is refused, and changes nothing. Where the series is smaller than
    its own error, the density is given as 0, which at most doubles that error.

    Parameters
    ----------
    bandwidth : float or "auto"
        The window's standard deviation; "auto" is the best for normal data of the same spread,
        or the least that the longest series can serve.
    order : int or "auto"
        The highest degree; "auto" is the least that meets `tol` with room for later batches.
    tol : float
        The largest error allowed anywhere, as a share of the window's peak.
    metric : "scaled", "euclidean" or "mahalanobis"

    Attributes
    ----------
    coefficients_ : (K, terms) array
    order_ : int
    error_bound_ : (K,) array
        The most by which each class's density can differ from Parzen's, in its own units.

    Examples
    --------
    >>> density = SeriesParzen(1.0, metric="euclidean").fit([[-1.0], [1.0]])
    >>> np.exp(density.score_samples([[0.0]])).round(6)
    array([0.241971])
    """

    _stored = (*Density._stored, "space_", "centre_", "bandwidth_", "order_", "sums_", "tails_")
    space_: Neighborhood
    centre_: Floats
    bandwidth_: float
    order_: int
    sums_: Floats
    tails_: Floats

    def __init__(
        self,
        bandwidth: float | str = "auto",
        order: int | str = "auto",
        tol: float = 1e-6,
        metric: str = "scaled",
    ) -> None:
        self.bandwidth = bandwidth
        self.order = order
        self.tol = tol
        self.metric = metric

    def _learn(self, sample: Sample) -> None:
        space = Neighborhood.of(sample, self.metric)
        self.space_ = space.subset(slice(0))
        points = self._placed(space.rows)
        moments, d = Moments.of(points, weights=sample.weights, diagonal=True), points.shape[1]
        self.centre_, n = moments.mean[0], max(sample.count, moments.weight[0])
        highest = max(p for p in range(_HIGHEST_ORDER + 1) if math.comb(p + d, d) <= _MOST_TERMS)
        tail = (require_positive("tol", self.tol) / 2) ** 2
        # With room for later rows that are a fifth further out.
        squares = 1.44 * np.square(points - self.centre_).sum(axis=1)
        reach = np.max(squares, where=sample.row_weights > 0, initial=0)
        deviation = np.sqrt(moments.scatter.mean() / moments.weight[0]) or 1.0
        narrowest = np.sqrt(reach / gammaincinv(highest + 1, min(tail, 0.5)))
        automatic = max(deviation * (4 / (d + 2) / n) ** (1 / (d + 4)), narrowest)
        self.bandwidth_ = check_bandwidth(self.bandwidth) or float(automatic)
        if self.order == "auto":
            tails = gammainc(np.arange(highest) + 1, reach / self.bandwidth_**2)
            self.order_ = int(np.count_nonzero(tails > tail))
        elif isinstance(self.order, Integral) and 0 <= int(self.order) <= highest:
            self.order_ = int(self.order)
        else:
            raise InputError(f"order must be 'auto' or 0 to {highest} for {d} columns.")
        self.sums_ = np.zeros((len(sample.classes), np.count_nonzero(self._is_term)))
        self.tails_ = np.zeros((2, len(sample.classes)))  # the weights, and sqrt(tail) summed
        self._update(sample)

    @cached_property
    def _degrees(self) -> Integers:
        """The multi-indices of degree up to the order in all but the last column: the heads."""
        degrees = np.zeros((1, 0), np.int64)
        for _ in self.centre_[1:]:
            room = self.order_ + 1 - degrees.sum(axis=1)
            last = np.arange(room.sum()) - (np.cumsum(room) - room).repeat(room)
            degrees = np.column_stack([degrees.repeat(room, axis=0), last])
        return degrees

    @cached_property
    def _is_term(self) -> Flags:
        """Which degrees of the last column each head may take, (heads, order + 1)."""
        return np.asarray(
            self._degrees.sum(axis=1, keepdims=True) <= np.arange(self.order_, -1, -1)
        )

    def _placed(self, X: Floats) -> Floats:
        """Rows in the metric's coordinates, without the columns that it ignores."""
        points, metric = self.space_.place(X), self.space_.metric
        if isinstance(metric, Scaling) and metric.factors.any():
            return as_floats(points[:, metric.factors > 0])
        return points

    def _in_widths(self, X: Floats) -> tuple[Floats, Floats]:
        """Rows from the centre, and the root of their tails."""
        points = ((self._placed(X) - self.centre_) / self.bandwidth_).clip(-1e9, 1e9)
        return points, np.sqrt(gammainc(self.order_ + 1, np.square(points).sum(axis=1)))

    def _factors(self, points: Floats) -> tuple[Floats, Floats]:
        """A term is a head times a power of the last column, so sums are matrix products."""
        steps = points[:, :, None] / np.sqrt(np.maximum(np.arange(self.order_ + 1), 1))
        steps[:, :, 0] = np.exp(-(points**2) / 2)
        powers, heads = np.cumprod(steps, axis=2), np.ones((len(points), len(self._degrees)))
        powers[np.abs(powers) < 1e-40] = 0  # their products would be slow subnormal numbers
        for j, degrees in enumerate(self._degrees.T):
            heads *= powers[:, j].take(degrees, axis=1)
        return heads, as_floats(powers[:, -1])

    def _block_size(self, rows: int) -> int:
        return block_size(sum(self._is_term.shape))

    def _update(self, sample: Sample) -> None:
        if self.tails_.any() and self.space_.rank < self.n_features_in_:
            raise InputError(
                "The first batch fixed the metric, but did not vary in every direction. "
                "Start with more rows, or use metric='euclidean'."
            )
        (points, roots), classes = self._in_widths(sample.X), len(sample.classes)
        tails = self.tails_ + np.array(
            [sample.class_weights, np.bincount(sample.codes, sample.row_weights * roots, classes)]
        )
        if (bound := 2 * (tails[1] * reciprocal(tails[0])).max()) > self.tol:
            raise InputError(
                f"A series of order {self.order_} may err by {bound:.2g} of the window's peak, "
                f"which is over tol={self.tol:g}. Raise the bandwidth or the order, or use Parzen."
            )

        def of_block(rows: slice) -> Floats:
            part, (heads, lasts) = sample[rows], self._factors(points[rows])
            sums = np.zeros(self.sums_.shape)
            for k in np.unique(part.codes):
                weights = part.row_weights * (part.codes == k)
                sums[k] = (heads.T @ (lasts * weights[:, None]))[self._is_term]
            return sums

        self.sums_ = sum(
            map_blocks(of_block, len(points), self._block_size(len(points))), self.sums_
        )
        self.tails_ = tails

    @property
    def coefficients_(self) -> Floats:
        return self.sums_ * reciprocal(self.tails_[0])[:, None]

    @property
    def _log_peak(self) -> float:
        r = self.space_.rank
        return float(
            self.space_.log_jacobian
            - log_window_volume("gaussian", r)
            - r * np.log(self.bandwidth_)
        )

    @property
    def error_bound_(self) -> Floats:
        return as_floats(2 * self.tails_[1] * reciprocal(self.tails_[0]) * np.exp(self._log_peak))

    @cached_property
    def _by_power(self) -> Affine:
        """From the heads to each class's coefficient of each power of the last column."""
        table = np.zeros((len(self.classes_), *self._is_term.shape))
        table[:, self._is_term] = self.coefficients_
        weights = as_floats(table.mT.reshape(-1, len(self._degrees)))
        return Affine(np.zeros(len(self._degrees)), weights, np.zeros(len(weights)))

    def _log_density(self, block: Floats) -> Floats:
        points, roots = self._in_widths(block)
        heads, lasts = self._factors(points)
        by_power = self._by_power(heads).reshape(len(block), len(self.classes_), -1)
        sums = (by_power * lasts[:, None]).sum(axis=2)
        errors = roots[:, None] * self.tails_[1] * reciprocal(self.tails_[0]) + 1e-14
        return log(np.where(sums > errors, sums, 0)) + self._log_peak
