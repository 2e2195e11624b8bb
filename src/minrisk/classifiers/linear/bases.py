"""Functions of the columns in which a discriminant can be linear."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import InputError
from minrisk.densities.neighborhood import Scaling
from minrisk.geometry.affine import Affine
from minrisk.kernels.bumps import bumps
from minrisk.kernels.products import as_panels

_MOST_TERMS = 3000


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Products of standardised columns. `terms` lists each one's factors; d stands for none."""

    scaling: Scaling
    terms: Integers

    @classmethod
    def of(cls, scaling: Scaling, degree: int) -> Self:
        d = len(scaling.centre)
        if (count := math.comb(d + degree, degree) - 1) > _MOST_TERMS:
            raise InputError(
                f"That polynomial has {count:,} terms, and the most is {_MOST_TERMS:,}."
            )
        terms = list(itertools.combinations_with_replacement(range(d + 1), degree))[:-1]
        return cls(scaling, np.array(sorted(terms, key=lambda term: -term.count(d))))

    def __call__(self, block: Floats) -> Floats:
        columns = np.column_stack([self.scaling(block), np.ones(len(block))])
        return as_floats(math.prod(columns.take(factor, axis=1) for factor in self.terms.T))

    @property
    def powers(self) -> Integers:
        """The power of each column in each term, (terms, d)."""
        return np.asarray(
            (self.terms[:, :, None] == np.arange(len(self.scaling.centre))).sum(axis=1)
        )

    def in_own_units(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weights of the same terms of the raw columns, and what they add to the constant."""
        d, (centre, factors) = len(self.scaling.centre), (self.scaling.centre, self.scaling.factors)
        places = {tuple(term): place for place, term in enumerate(self.terms.tolist())}
        expanded = np.zeros((len(weights), len(places) + 1))
        for term, place in places.items():
            choices = [
                [(j, factors[j]), (d, -factors[j] * centre[j])] if j < d else [(d, 1)] for j in term
            ]
            for choice in itertools.product(*choices):
                columns, parts = zip(*choice, strict=True)
                expanded[:, places.get(tuple(sorted(columns)), -1)] += weights[
                    :, place
                ] * math.prod(parts)
        return expanded[:, :-1], expanded[:, -1]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each value as the share of training values below it, which tames skewed columns."""

    knots: list[Floats]
    shares: list[Floats]

    @classmethod
    def of(cls, X: Floats) -> Self:
        quantiles = np.quantile(X[:: max(1, len(X) // 20_000)], (np.arange(101)) / 100, axis=0)
        found = [np.unique(column, return_counts=True) for column in quantiles.T]
        return cls([knots for knots, _ in found], [(np.cumsum(n) - n / 2) / 101 for _, n in found])

    def __call__(self, block: Floats) -> Floats:
        maps = zip(block.T, self.knots, self.shares, strict=True)
        return np.column_stack([np.interp(*column) for column in maps])


Metric = Scaling | Affine | Ranking | None


@dataclass(frozen=True, eq=False)
class Potentials:
    """A bump around each centre; the centres are in the metric's coordinates."""

    metric: Metric
    centres: Floats
    width: float
    bump: str

    @cached_property
    def _panels(self) -> Floats:
        return np.asarray(as_panels(self.centres))

    def at(self, points: Floats) -> Floats:
        """The bumps (n, centres) at points in the metric's coordinates."""
        out, is_laplacian = np.empty((len(points), len(self.centres))), self.bump == "laplacian"

        def work(block: Floats, part: Floats) -> None:
            bumps(block, self._panels, float(self.width), is_laplacian, part)

        fill_blocks(work, points, out, size=block_size(len(self.centres)))
        return out

    def __call__(self, block: Floats) -> Floats:
        return self.at(block if self.metric is None else self.metric(block))
