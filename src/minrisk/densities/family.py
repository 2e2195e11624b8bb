"""The exponential family: log p(x) = sum over columns of eta . T(x) - A + log h(x)."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.arrays import Flags, Floats, as_floats
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.errors import CellError, InputError
from minrisk.core.inputs import LARGEST, Sample, copies_per_weight, incomplete_rows
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows, Scattered
from minrisk.core.sources import Sums, add_up
from minrisk.densities.base import Density
from minrisk.geometry.affine import Affine
from minrisk.geometry.subspace import reciprocal
from minrisk.kernels.support import all_within


class Support(NamedTuple):
    """The values that a family allows, in words too, and one of them to stand in for a gap."""

    words: str
    low: float = 0.0
    high: float = LARGEST
    whole: bool = False
    typical: float = 1.0

    def holds(self, block: Floats) -> bool:
        return all_within(block, self.low, self.high, self.whole)

    def excludes(self, block: Floats) -> Flags:
        """The cells that are neither allowed nor missing."""
        return (block < self.low) | (block > self.high) | (self.whole & (np.floor(block) < block))


class ExponentialFamily(Density):
    """Independent columns of one family, estimated from the class sums of its statistics T.

    A missing cell is left out of the sums and of the density. A value outside the support is
    refused by `fit`, and has zero density afterwards.

    Attributes
    ----------
    counts_ : (K, d) array
        The weight of the cells seen.
    sums_ : (m, K, d) array
        The sums of the m statistics.
    """

    _stored = (*Density._stored, "counts_", "sums_", "n_samples_seen_")
    counts_: Floats
    sums_: Floats
    n_samples_seen_: int
    prior: Any = None

    @property
    @abstractmethod
    def _support(self) -> Support: ...

    def _statistics(self, block: Floats) -> Floats:
        """T, (n, m d): all columns of the first statistic, then of the next."""
        return block

    @abstractmethod
    def _natural(self) -> tuple[list[Floats], Floats]:
        """The m natural parameters eta, and A, each (K, d)."""

    def _log_base(self, block: Floats) -> Floats:
        """log h of each cell."""
        return np.zeros(block.shape)

    def _log_predictive(self, block: Floats, k: int) -> Floats:
        """With a prior: the log predictive density of each cell in class k, less log h."""
        raise InputError(f"{type(self).__name__} takes no prior.")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only, tags.input_tags.categorical = True, self._support.whole
        return tags

    def _learn(self, sample: Rows) -> None:
        classes, d = len(sample.classes), sample.shape[1]
        m = self._statistics(np.full((1, 1), self._support.typical)).size
        self.counts_, self.sums_ = np.zeros((classes, d)), np.zeros((m, classes, d))
        self.n_samples_seen_ = 0
        self._update(sample)

    def _learn_scattered(self, rows: Scattered) -> None:
        self._learn(rows)

    def _update(self, sample: Rows) -> None:
        (classes, d), (counts, sums) = self.counts_.shape, sample.total(self._sums)
        self.counts_ = self.counts_ + counts
        self.sums_ = self.sums_ + sums.reshape(classes, -1, d).transpose(1, 0, 2)
        self.n_samples_seen_ += sample.count
        self._natural()  # refuses a bad parameter now

    def _sums(self, sample: Sample) -> Any:
        """The weight of the cells seen, (K, d or 1), and the sums of the statistics, (K, m d)."""
        (classes, d), support = self.counts_.shape, self._support

        def of_block(rows: slice) -> Sums:
            part = sample[rows]

            def total(values: Floats) -> Floats:
                moments = Moments.of(values, part.codes, classes, part.weights, diagonal=True)
                return moments.mean * moments.weight[:, None]

            if support.holds(block := as_floats(part.X)):
                return Sums((part.class_weights[:, None], total(self._statistics(block))))
            self._refuse_outsiders(block)
            is_present = ~np.isnan(block)
            return Sums(map(total, (is_present * 1.0, self._present_statistics(block, is_present))))

        return add_up(map_blocks(of_block, max(1, len(sample.X)), block_size(d)))

    def _refuse_outsiders(self, block: Floats) -> None:
        incomplete_rows(block, LARGEST)
        if (is_outside := self._support.excludes(block)).any():
            is_outside = block < 0 if (block < 0).any() else is_outside
            row, column = divmod(int(is_outside.argmax()), block.shape[1])
            value, name = block[row, column], type(self).__name__
            problem = f"{name} needs {self._support.words}, not {value:g}."
            raise CellError(row, column, problem + " Negative values in data." * bool(value < 0))

    def _present_statistics(self, block: Floats, is_present: Flags) -> Floats:
        values = self._statistics(np.where(is_present, block, self._support.typical))
        return values * np.tile(is_present, len(self.sums_))

    @property
    def _totals(self) -> tuple[Floats, Floats]:
        """The counts and sums in rows. Without a prior, an empty cell gets one average row."""
        copies = copies_per_weight(self.class_weights_, self.n_samples_seen_)
        counts, sums = self.counts_ * copies, self.sums_ * copies
        if self.prior is not None or counts.all():
            return counts, sums
        typical = self._statistics(np.full((1, 1), self._support.typical)).reshape(-1, 1, 1)
        average = sums.sum(axis=1, keepdims=True) * reciprocal(counts.sum(axis=0))
        average = np.where(counts.any(axis=0), average, typical)
        return np.where(counts > 0, counts, 1), np.where(counts > 0, sums, average)

    def _prior_pair(self) -> tuple[float, float]:
        if np.shape(self.prior) != (2,) or not all(0 < part < np.inf for part in self.prior):
            raise InputError(f"prior must be two positive numbers, not {self.prior!r}.")
        return float(self.prior[0]), float(self.prior[1])

    @property
    def _is_linear(self) -> bool:
        """Whether the density, or the predictive density, is itself of the family."""
        return self.prior is None

    @cached_property
    def _linear(self) -> tuple[Affine, Floats]:
        eta, normaliser = self._natural()
        weights = np.hstack(eta)
        return Affine(np.zeros(weights.shape[1]), weights, -normaliser.sum(axis=1)), normaliser

    def _log_cells(self, block: Floats, is_present: Flags | None) -> Floats:
        """The log density of the cells present, less log h; None says that all are."""
        if not self._is_linear:
            mask = True if is_present is None else is_present
            cells = (self._log_predictive(block, k) for k in range(len(self.classes_)))
            return as_floats([each.sum(axis=1, where=mask) for each in cells]).T.copy()
        linear, normaliser = self._linear
        if is_present is None:
            return linear(self._statistics(block))
        unseen = np.einsum("ij,kj->ik", 1.0 - is_present, normaliser)
        return as_floats(linear(self._present_statistics(block, is_present)) + unseen)

    def _row_base(self, block: Floats, is_present: Flags | None) -> Floats:
        return as_floats(
            self._log_base(block).sum(axis=1, where=True if is_present is None else is_present)
        )

    def _score(self, block: Floats, *, with_base: bool) -> Floats:
        is_present, is_outside = None, None
        if not self._support.holds(block):
            incomplete_rows(block)
            is_outside = self._support.excludes(block)
            is_present = ~(np.isnan(block) | is_outside)
            block = np.where(is_present, block, self._support.typical)
        out = self._log_cells(block, is_present)
        if with_base:
            out += self._row_base(block, is_present)[:, None]
        if is_outside is not None:
            out[is_outside.any(axis=1)] = -np.inf
        return out if self.prior is not None else self._without_unseen(out)

    def _log_density(self, block: Floats) -> Floats:
        return self._score(block, with_base=True)

    def _evidence(self, block: Floats) -> Floats:
        return self._score(block, with_base=False)
