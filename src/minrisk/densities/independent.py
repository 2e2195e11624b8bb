"""Groups of columns that are independent of each other, each with its own density."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from minrisk.core.arrays import Floats, as_floats
from minrisk.core.errors import CellError, InputError, listed
from minrisk.core.inputs import Sample
from minrisk.core.scattered import Rows, Scattered
from minrisk.core.text import Levels
from minrisk.densities.base import Density
from minrisk.densities.categorical import Categorical
from minrisk.densities.gaussian import Gaussian


class Independent(Density):
    """The product of densities over groups of columns.

    Parameters
    ----------
    parts : list of (columns, density)
        Columns are names or places from 0, or one of either.
    remainder : Density, optional
        For all other columns. By default this is naive Bayes for a mixed table: `Categorical` for
        text, and a diagonal `Gaussian` for numbers.

    Attributes
    ----------
    parts_ : list of (places, fitted density)

    Examples
    --------
    >>> from minrisk.densities import Poisson
    >>> rows = [[0.5, 3, "oak"], [0.7, 1, "ash"], [0.2, 2, "oak"]]
    >>> Independent([([1], Poisson())]).fit(rows).parts_
    [([1], Poisson()), ([2], Categorical()), ([0], Gaussian(covariance_type='diag'))]
    """

    _stored = (*Density._stored, "parts_")
    _takes_text = True
    parts_: list[tuple[list[int], Density]]

    def __init__(
        self, parts: Sequence[tuple[Any, Density]] | None = None, remainder: Density | None = None
    ) -> None:
        self.parts = parts
        self.remainder = remainder

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _learn_scattered(self, rows: Scattered) -> None:
        self._learn(rows)

    def _learn(self, sample: Rows) -> None:
        parts = [
            (_places(columns, sample), clone(density)) for columns, density in self.parts or ()
        ]
        taken = [j for places, _ in parts for j in places]
        if len(set(taken)) < len(taken):
            raise InputError("A column is in more than one part.")
        rest = sorted(set(range(self.n_features_in_)) - set(taken))
        if self.remainder is not None:
            parts.append((rest, clone(self.remainder)))
        else:
            coded = [j for j in rest if j in sample.levels]
            parts += [(coded, Categorical()), (sorted(set(rest) - set(coded)), Gaussian("diag"))]
        self.parts_ = [(places, density) for places, density in parts if places]
        self._absorb_parts(sample, more=False)

    def _update(self, sample: Sample) -> None:
        self._require("partial_fit")
        self._absorb_parts(sample, more=True)

    def _require(self, method: str) -> None:
        if lacking := [density for _, density in self.parts_ if not hasattr(density, method)]:
            raise InputError(f"{listed(lacking)} has no {method}.")

    def _absorb_parts(self, sample: Rows, *, more: bool) -> None:
        for places, density in self.parts_:
            levels = {i: sample.levels[j] for i, j in enumerate(places) if j in sample.levels}
            with _counting_among(places):
                if levels and not density._takes_text:
                    raise CellError(0, min(levels), f"{type(density).__name__} cannot model text.")
                own = partial(_only, places=places, levels=levels)
                part = sample.changed(own, shape=(sample.shape[0], len(places)), names=())
                density._absorb(part, more=more)

    def _sum(self, block: Floats, score: Callable[[Density, Floats], Floats]) -> Floats:
        out = np.zeros((len(block), len(self.classes_)))
        for places, density in self.parts_:
            with _counting_among(places):
                out += score(density, as_floats(block[:, places]))
        return out

    def _log_density(self, block: Floats) -> Floats:
        return self._sum(block, lambda density, part: density._log_density(part))

    def _evidence(self, block: Floats) -> Floats:
        return self._sum(block, lambda density, part: density._evidence(part))

    def _block_size(self, rows: int) -> int:
        return min(super()._block_size(rows), *(d._block_size(rows) for _, d in self.parts_))

    def _draw(self, count: int, k: int, random: np.random.Generator) -> Floats:
        self._require("sample")
        rows = np.empty((count, self.n_features_in_))
        for places, density in self.parts_:
            rows[:, places] = density._draw(count, k, random)
        return rows


def _only(sample: Sample, places: list[int], levels: Levels) -> Sample:
    return replace(sample, X=sample.X[:, places], names=(), levels=levels)


@contextmanager
def _counting_among(places: list[int]) -> Iterator[None]:
    """Name a part's bad cell by its column in the whole."""
    try:
        yield
    except CellError as error:
        raise CellError(error.row, places[int(error.column)], error.problem) from None


def _places(columns: Any, sample: Rows) -> list[int]:
    wanted, d = [columns] if np.isscalar(columns) else list(columns), sample.shape[1]
    known: dict[Any, int] = {j: j for j in range(d)} | {n: j for j, n in enumerate(sample.names)}
    if absent := [column for column in wanted if column not in known]:
        names = listed(sample.names) or f"0 to {d - 1}"
        raise InputError(f"There is no column {listed(absent)}. The columns are {names}.")
    return [known[column] for column in wanted]
