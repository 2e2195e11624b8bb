"""How far apart normal classes lie on a subset of the columns.

Each criterion is a formula in log |A| and tr(A^-1 C), for sub-matrices of a few matrices A and C.
Both change by a rank-one term when a column is added or dropped, so one inverse serves all the
neighbours of a subset.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.scattered import Rows
from minrisk.features.criterion import Criterion, Features, in_batches, renumbered
from minrisk.features.pairs import Pairs
from minrisk.features.spread import Entries, Spread
from minrisk.kernels.subsets import invert_subsets

_CELLS = 2**18  # in the arrays of one batch
_LEAST = 1e-30  # for a pivot that rounding has taken below 0


class Separation(Criterion):
    """A criterion of the class means and covariances.

    >>> from minrisk.core.inputs import Sample
    >>> X, codes = np.array([[0.0], [2.0], [4.0], [6.0]]), np.array([0, 0, 1, 1])
    >>> Mahalanobis(Sample(X, codes, np.arange(2)), Features.of(None, 1)).scores(np.array([[0]]))
    array([16.])
    """

    def __init__(self, sample: Rows, features: Features, *, sparingly: bool = False) -> None:
        super().__init__(features)
        self.spread = Spread(sample, features, sparingly=sparingly)

    @abstractmethod
    def _matrices(self, at: Entries) -> tuple[Floats, Floats]:
        """Entries of the matrices A, (G, a, b), and of the C that the first H have, (H, a, b)."""

    @abstractmethod
    def _combine(self, log_dets: Floats, traces: Floats) -> Floats:
        """The score, from log |A|, (G, ...), and tr(A^-1 C), (H, ...)."""

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.spread.priors)

    def _gaps(self, at: Entries) -> Floats:
        """(m_i - m_j)(m_i - m_j)' for each pair of classes."""
        i, j = self.pairs.first, self.pairs.second
        return (at.left[i] - at.left[j]) * (at.right[i] - at.right[j])

    def _between(self, at: Entries) -> Floats:
        return self.spread.average(at.left * at.right)

    @cached_property
    def _count(self) -> int:
        """The matrices that an entry involves."""
        A, _ = self._matrices(self.spread.diagonal(np.arange(1)))
        return max(len(A), len(self.spread.priors) // 4)

    @property
    def _fits(self) -> bool:
        """Whether the matrices of all the columns are small enough to keep."""
        return not self.spread.is_sparing and self._count * self._columns**2 <= 16 * _CELLS

    @property
    def _columns(self) -> int:
        return int(self.spread.means.shape[1])

    def _square(self, columns: Integers) -> tuple[Floats, Floats]:
        A, C = self._matrices(self.spread.block(columns, columns))
        return as_floats(A), as_floats(C)

    @cached_property
    def _whole(self) -> tuple[Floats, Floats]:
        return self._square(np.arange(self._columns))

    def _inverted(self, subsets: Integers, drops: int) -> Floats:
        """The score of each subset, or with `drops` its scores without each last member."""
        columns = self.features.columns(subsets)
        if self._fits:
            A, C = self._whole
        else:
            used, columns = renumbered(columns)
            A, C = self._square(used)
        m, k = columns.shape
        of_A, of_C = np.empty((k + drops, len(A) * m)), np.empty((1 + drops, len(C) * m))
        invert_subsets(A, C, np.ascontiguousarray(columns), of_A, of_C)
        of_A = np.maximum(of_A, _LEAST, out=of_A).reshape(k + drops, len(A), m)
        of_C, logs = of_C.reshape(1 + drops, len(C), m), np.log(of_A)
        log_dets = logs[:k].sum(axis=0)
        if not drops:
            return self._combine(log_dets, of_C[0])
        log_dets, traces = log_dets + logs[k:], of_C[0] - of_C[1:] / of_A[k:, : len(C)]
        return self._combine(log_dets.swapaxes(0, 1), traces.swapaxes(0, 1)).T

    def _batch(self, size: int) -> float:
        if not self._fits:
            return float(np.sqrt(_CELLS / self._count) / size)
        return min(_CELLS / (self._count * size), 16 + 2e-3 / self.effort(size))

    def scores(self, subsets: Integers) -> Floats:
        batch = self._batch(subsets.shape[1])
        return in_batches(lambda part: self._inverted(part, 0), subsets, batch)

    def dropping(self, subsets: Integers, kept: int = 0) -> Floats:
        if not self.features.are_columns:
            return super().dropping(subsets, kept)
        batch = self._batch(subsets.shape[1])
        return in_batches(
            lambda part: self._inverted(part, subsets.shape[1] - kept), subsets, batch
        )

    def growing(self, order: Integers) -> Floats:
        if not self.features.are_columns:
            return super().growing(order)
        return self.scores(np.where(np.tri(len(order), dtype=bool), order, -1))

    def _alone(self, columns: Integers) -> Floats:
        a, c = (matrices[:, 0] for matrices in self._matrices(self.spread.diagonal(columns)))
        a = np.maximum(a, _LEAST)
        return self._combine(np.log(a), c / a[: len(c)])

    def adding(self, subset: Integers, candidates: Integers) -> Floats:
        is_column, scores = self.features.widths[candidates] == 1, np.empty(len(candidates))
        if not is_column.all():
            scores[~is_column] = super().adding(subset, candidates[~is_column])
        if not is_column.any():
            return scores
        new = self.features.members[candidates[is_column], 0]
        if not len(subset):
            scores[is_column] = in_batches(self._alone, new, _CELLS / self._count)
            return scores
        chosen = self.features.columns(subset)
        A, C = self._square(chosen)
        lower = np.linalg.cholesky(A)
        whiten, H = np.linalg.inv(lower), len(C)
        white_C = whiten[:H] @ C @ whiten[:H].mT
        log_dets = 2 * np.log(lower.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        traces = np.trace(white_C, axis1=1, axis2=2)[:, None]

        def with_each(new: Integers) -> Floats:
            """The Schur complement of each new column, and what C makes of its residual."""
            a, c = self._matrices(self.spread.block(chosen, new))
            a, c = whiten @ a, whiten[:H] @ c
            own_a, own_c = self._matrices(self.spread.diagonal(new))
            pivots = np.maximum(own_a[:, 0] - np.einsum("gkm,gkm->gm", a, a), _LEAST)
            forms = own_c[:, 0] + np.einsum("gkm,gkm->gm", a[:H], white_C @ a[:H] - 2 * c)
            return self._combine(log_dets + np.log(pivots), traces + forms / pivots[:H])

        scores[is_column] = in_batches(with_each, new, _CELLS / self._count / (len(chosen) + 1))
        return scores

    @cached_property
    def _width(self) -> float:
        return float(self.features.widths.mean())

    def effort(self, size: int) -> float:
        k = size * self._width
        return 1e-9 * self._count * ((20 if self._fits else 1000) + 0.5 * k**2 + k**3 / 100)

    def effort_of_dropping(self, size: int) -> float:
        is_quick = self.features.are_columns
        return 1.5 * self.effort(size) if is_quick else super().effort_of_dropping(size)


class Bhattacharyya(Separation):
    """d' S^-1 d / 8 + log(|S| / sqrt(|S_i| |S_j|)) / 2, with S = (S_i + S_j) / 2 and d = m_i - m_j.

    Spikes stay out of the second term, where a value that one class happens to lack would outweigh
    any measurement.
    """

    def _matrices(self, at: Entries) -> tuple[Floats, Floats]:
        blends = (at.own[self.pairs.first] + at.own[self.pairs.second]) / 2
        A, is_spike = np.concatenate([at.own, blends]), self.spread.is_spike
        if not is_spike.any():
            return np.concatenate([blends, at.own]), self._gaps(at)
        A = np.where(is_spike[at.rows] | is_spike[at.columns], at.rows == at.columns, A)
        return np.concatenate([blends, A]), self._gaps(at)

    def _distances(self, log_dets: Floats, traces: Floats) -> Floats:
        count = len(self.pairs)
        own = log_dets[count:]
        blends = log_dets[-count:] if self.spread.is_spike.any() else log_dets[:count]
        return traces / 8 + blends / 2 - (own[self.pairs.first] + own[self.pairs.second]) / 4

    def _combine(self, log_dets: Floats, traces: Floats) -> Floats:
        return self.pairs.bound(self._distances(log_dets, traces))


class JeffriesMatusita(Bhattacharyya):
    """sqrt(2 (1 - exp(-B))), for the Bhattacharyya distance B."""

    def _combine(self, log_dets: Floats, traces: Floats) -> Floats:
        return self.pairs.jeffries_matusita(self._distances(log_dets, traces))


class Divergence(Separation):
    """tr(S_i^-1 (S_j - S_i + d d')) / 2, plus the same with i and j exchanged.

    Weighted by P(i) P(j), the terms of S_i^-1 add up to a single trace. Spikes get the pooled
    covariance, apart from the other columns, or a value that one class lacks would outweigh them.
    """

    def _matrices(self, at: Entries) -> tuple[Floats, Floats]:
        by_row, by_column = (self.spread.is_spike[j] for j in (at.rows, at.columns))
        own = np.where(by_row & by_column, at.within, at.own)
        spread = self.spread.average(own) - own + self._between(at) + at.left * at.right
        return own * (by_row == by_column), spread * (by_row == by_column)

    def _combine(self, log_dets: Floats, traces: Floats) -> Floats:
        priors = self.spread.priors
        return as_floats(np.einsum("k,k...->...", priors, traces) / (priors @ (1 - priors)))


class Mahalanobis(Separation):
    """d' W^-1 d under the pooled covariance W: eight times the Bhattacharyya distance under W."""

    def _matrices(self, at: Entries) -> tuple[Floats, Floats]:
        return at.within.repeat(len(self.pairs), axis=0), self._gaps(at)

    def _combine(self, log_dets: Floats, traces: Floats) -> Floats:
        return 8 * self.pairs.bound(traces / 8)


class ScatterTrace(Separation):
    """tr(W^-1 B), of the scatter within and between the classes."""

    def _matrices(self, at: Entries) -> tuple[Floats, Floats]:
        return at.within, self._between(at)

    def _combine(self, log_dets: Floats, traces: Floats) -> Floats:
        return as_floats(traces[0])


class Wilks(Separation):
    """Wilks' lambda, |W| / |W + B|, in which less is better. The score is minus its logarithm."""

    def _matrices(self, at: Entries) -> tuple[Floats, Floats]:
        return np.concatenate([at.within, at.within + self._between(at)]), at.within[:0]

    def _combine(self, log_dets: Floats, traces: Floats) -> Floats:
        return as_floats(log_dets[1] - log_dets[0])

    def reported(self, scores: Floats) -> Floats:
        return np.exp(-scores)
