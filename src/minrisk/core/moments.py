"""Sufficient statistics as values: summarise, add, estimate."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, Numbers, as_floats
from minrisk.core.blocks import block_size, map_blocks
from minrisk.kernels.moments import summarise

_UNWEIGHTED = np.empty(0)


@dataclass(frozen=True, eq=False)
class Moments:
    """Weight, mean and centred scatter of K groups of rows. Parts merge with `+`.

    Attributes
    ----------
    weight : (K,) array
    mean : (K, d) array
    scatter : (K, d, d) array, or (K, d) if only the diagonals are kept
        The weighted sum of (x - mean)(x - mean)'.

    Examples
    --------
    >>> whole = Moments.of(np.array([[0.0], [2.0]])) + Moments.of(np.array([[4.0]]))
    >>> whole.weight, whole.mean, whole.scatter
    (array([3.]), array([[2.]]), array([[[8.]]]))
    """

    weight: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def of(
        cls,
        X: Numbers,
        groups: Integers | None = None,
        n_groups: int | None = None,
        weights: Floats | None = None,
        *,
        diagonal: bool = False,
    ) -> Self:
        """Summarise rows (n, d) by their group numbers. A NaN makes its group's mean NaN."""
        n, d = X.shape
        codes = np.zeros(n, np.int64) if groups is None else np.ascontiguousarray(groups, np.int64)
        highest = int(codes.view(np.uint64).max(initial=0))  # a negative number shows as huge
        count = highest + 1 if n_groups is None else n_groups
        if highest >= min(count, 2**62) or any(
            len(a) != n for a in (codes, weights) if a is not None
        ):
            raise ValueError("Give each row one weight and one group from 0 to n_groups - 1.")

        def of_block(rows: slice) -> Any:
            weight, mean = np.zeros(count), np.zeros((count, d))
            scatter = np.zeros((count, 1 if diagonal else d, d))
            shares = _UNWEIGHTED if weights is None else as_floats(weights[rows])
            summarise(as_floats(X[rows]), codes[rows], shares, weight, mean, scatter)
            return cls(weight, mean, scatter[:, 0] if diagonal else scatter)

        # Merging costs as much as about 500 rows of each group.
        size = max(2 * block_size(d), (64 if diagonal else 2048) * count)
        total: Self = functools.reduce(operator.add, map_blocks(of_block, max(n, 1), size))
        return total

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        """The groups of all the parts, side by side."""
        fields = zip(*((part.weight, part.mean, part.scatter) for part in parts), strict=True)
        return cls(*map(np.concatenate, fields))

    def __add__(self, other: Self) -> Self:
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        with np.errstate(invalid="ignore", over="ignore"):
            gap = other.mean - self.mean
            scatter = self._outer(gap, self.weight * share)
            scatter += self.scatter
            scatter += other.scatter
            return type(self)(weight, self.mean + gap * share[:, None], scatter)

    def __mul__(self, copies: float) -> Self:
        """The moments of that many copies of every row."""
        return type(self)(self.weight * copies, self.mean, self.scatter * copies)

    def __getitem__(self, groups: Any) -> Self:
        """The groups that a slice or an index array names."""
        return type(self)(self.weight[groups], self.mean[groups], self.scatter[groups])

    @property
    def is_diagonal(self) -> bool:
        return self.scatter.ndim == 2

    @property
    def squares(self) -> Floats:
        """The diagonals of the scatter, (K, d)."""
        return self.scatter if self.is_diagonal else self.scatter.diagonal(axis1=1, axis2=2)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.mean).all() and np.isfinite(self.squares).all())

    @property
    def grand_mean(self) -> Floats:
        """The mean of all rows, (d,); exact in a column that is constant."""
        origin = self.mean[self.weight.argmax()]
        return as_floats(origin + self.weight @ (self.mean - origin) / self.weight.sum())

    @property
    def total(self) -> Self:
        """All the groups as one."""
        centre = self.grand_mean[None]
        scatter = self.scatter.sum(axis=0, keepdims=True)
        roots = (self.mean - centre) * np.sqrt(self.weight)[:, None]
        scatter += np.square(roots).sum(axis=0) if self.is_diagonal else roots.T @ roots
        return type(self)(self.weight.sum(keepdims=True), centre, scatter)

    def about(self, means: Floats) -> Self:
        """The scatter about given means, in place of the groups' own."""
        extra = self._outer(self.mean - means, self.weight)
        return type(self)(self.weight, means, self.scatter + extra)

    def _outer(self, gap: Floats, weight: Floats) -> Floats:
        root = gap * np.sqrt(weight)[:, None]
        return root * root if self.is_diagonal else root[:, :, None] * root[:, None, :]
