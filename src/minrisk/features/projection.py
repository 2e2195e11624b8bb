"""What the linear projections share: summarise, add, estimate, and apply an affine map."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from minrisk.core.arrays import Data, Floats, Numbers
from minrisk.core.blocks import algebra_of_order, block_size, fill_blocks
from minrisk.core.errors import InputError, require_count
from minrisk.core.inputs import (
    LARGEST,
    Sample,
    check_rows,
    copies_per_weight,
    incomplete_rows,
)
from minrisk.core.lazy import lazily
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows
from minrisk.densities.missing import expected_moments
from minrisk.densities.neighborhood import overall_shape
from minrisk.densities.normal import complete_moments
from minrisk.features.base import Transformer
from minrisk.geometry.affine import Affine
from minrisk.geometry.covariance import Recipe


class Projection(ClassNamePrefixFeaturesOutMixin, Transformer):  # type: ignore[misc]
    """Rows less their mean, times a few vectors that are estimated from the moments of classes.

    Attributes
    ----------
    moments_ : Moments
        Of the rows seen. They have only diagonals while `kept_` holds the rows.
    kept_ : Sample or None
        The rows, while there are fewer of them than columns.
    """

    _stored: ClassVar[tuple[str, ...]] = ("map_", "moments_", "kept_", "n_samples_seen_")
    map_: Affine
    moments_: Moments
    kept_: Sample | None
    n_samples_seen_: int

    @abstractmethod
    def _estimate(self, moments: Moments, kept: Sample | None) -> Floats:
        """The weights (k, d) of the map, from moments and rows whose weights count rows."""

    def _absorb(self, sample: Rows, *, more: bool = False) -> Self:
        """Fit to checked rows, or add them to those seen."""
        rows, earlier = sample.count + (self.n_samples_seen_ if more else 0), None
        if more and self.kept_ is not None:
            sample = sample.whole()
            incomplete_rows(sample.X, LARGEST)  # so that a bad cell is named by its own row
            sample = self.kept_ + sample
        elif more:
            earlier = self.moments_
        if earlier is None and sample.shape[0] < sample.shape[1]:
            return self._adopt(*_summarise_wide(sample.whole()), rows)
        moments, incomplete = complete_moments(sample, diagonal=False)
        moments = moments if earlier is None else earlier + moments
        if incomplete is not None:
            copies = copies_per_weight(moments.weight + incomplete.class_weights, rows)
            with algebra_of_order(self.n_features_in_):
                moments = expected_moments(moments, incomplete, Recipe(pooling=1.0), copies)
        return self._adopt(moments, None, rows)

    def _fit_moments(self, moments: Moments, rows: int | None) -> Self:
        if moments.is_diagonal or not moments.is_finite or not moments.weight.any():
            raise InputError("The moments must be those of some complete rows, with full scatter.")
        self._forget()
        self.n_features_in_ = moments.mean.shape[1]
        return self._adopt(moments, None, rows or max(1, int(moments.weight.sum())))

    def _adopt(self, moments: Moments, kept: Sample | None, rows: int) -> Self:
        copies = copies_per_weight(moments.weight, rows)
        if copies == 1:
            weights = self._estimate(moments, kept)
        else:
            counted = kept and replace(kept, weights=kept.row_weights * copies)
            weights = self._estimate(moments * copies, counted)
        self.map_ = Affine(moments.grand_mean, weights, np.zeros(len(weights)))
        self.moments_, self.kept_, self.n_samples_seen_ = moments, kept, rows
        self.__dict__.pop("_filler", None)
        return self

    @property
    def mean_(self) -> Floats:
        """The mean of all rows, (d,), which maps to the origin."""
        return self.map_.centre

    @property
    def n_components_(self) -> int:
        return len(self.map_.weights)

    _n_features_out = n_components_

    @cached_property
    def _filler(self) -> Any:
        if self.kept_ is not None:
            return overall_shape(self.kept_.X, self.kept_.weights)
        copies = copies_per_weight(self.moments_.weight, self.n_samples_seen_)
        return Recipe(pooling=1.0).estimate(self.moments_.total * copies)

    @lazily
    def transform(self, X: Data) -> Floats:
        """The coordinates (n, k) of rows. A missing cell counts as its conditional mean."""
        return self._project(check_rows(self, X))

    def _project(self, rows: Numbers) -> Floats:
        out = np.empty((len(rows), self.n_components_))

        def work(block: Floats, part: Floats) -> None:
            if not self.map_.fill(block, part) and (gaps := incomplete_rows(block, LARGEST)).any():
                part[gaps] = self.map_(self._filler.complete(block[gaps], 0)[0])

        fill_blocks(work, rows, out, size=2 * block_size(sum(self.map_.weights.shape)))
        return out


def _summarise_wide(sample: Sample) -> tuple[Moments, Sample]:
    """Diagonal moments, and a copy of the rows with their gaps filled."""
    X = np.array(sample.X, np.float64, order="C")
    if (gaps := incomplete_rows(X, LARGEST)).any():
        X[gaps] = overall_shape(X, sample.weights).complete(X[gaps], 0)[0]
    weights = None if sample.weights is None else sample.weights.copy()
    kept = Sample(X, sample.codes.copy(), sample.classes, weights)
    return Moments.of(X, kept.codes, len(kept.classes), weights, diagonal=True), kept


def check_components(asked: object, most: int, bound: str) -> int:
    if (count := require_count("n_components", asked)) > most:
        raise InputError(f"n_components can be at most {most}, {bound}, not {count}.")
    return count


def signs(vectors: Floats) -> Floats:
    """Factors (k, 1) that make each row's largest entry positive; of near ties, the first."""
    sizes = np.abs(vectors)
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=1, keepdims=True)).argmax(axis=1)
    return np.where(vectors[np.arange(len(vectors)), first] < 0, -1.0, 1.0)[:, None]


def padded(values: Floats, count: int) -> Floats:
    """The first `count` rows, with zeros for those that are lacking."""
    out = np.zeros((count, *values.shape[1:]))
    out[: len(values)] = values[:count]
    return out
