"""From a distance between each pair of classes to one figure for all of them."""

import numpy as np

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.errors import InputError

MOST_CLASSES = 300


class Pairs:
    """The P pairs of classes. Each figure takes (P, ...); with one pair it is the textbook's."""

    def __init__(self, priors: Floats) -> None:
        if len(priors) > MOST_CLASSES:
            raise InputError(
                f"This criterion compares every pair of classes, so it takes {MOST_CLASSES} at "
                f"most, not {len(priors):,}. Use 'trace' or 'wilks'."
            )
        self.first, self.second = np.triu_indices(len(priors), 1)
        products = priors[self.first] * priors[self.second]
        self.weights, self._roots = products / products.sum(), np.sqrt(products)

    def __len__(self) -> int:
        return len(self.weights)

    def mean(self, distances: Floats) -> Floats:
        """Weighted by P(i) P(j)."""
        return as_floats(np.einsum("p,p...->...", self.weights, distances))

    def bound(self, bhattacharyya: Floats) -> Floats:
        """The one distance that gives the same error bound, sum of sqrt(P(i) P(j)) exp(-B).

        A plain mean would reward pushing apart two classes that are never confused.
        """
        if len(self) == 1:
            return as_floats(bhattacharyya[0])
        least = bhattacharyya.min(axis=0)
        overlap = np.einsum("p,p...->...", self._roots, np.exp(least - bhattacharyya))
        return as_floats(least - np.log(overlap / self._roots.sum()))

    def jeffries_matusita(self, bhattacharyya: Floats) -> Floats:
        """The mean of sqrt(2 (1 - exp(-B))), which runs from 0 to sqrt(2)."""
        return self.mean(np.sqrt(-2 * np.expm1(-np.maximum(bhattacharyya, 0))))
