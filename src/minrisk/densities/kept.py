"""What the densities that keep their training rows share."""

from dataclasses import replace

import numpy as np

from minrisk.core.arrays import Floats, Integers
from minrisk.core.inputs import LARGEST, Sample, incomplete_rows
from minrisk.core.sources import not_distributed
from minrisk.densities.base import Density
from minrisk.densities.neighborhood import Neighborhood
from minrisk.densities.scattered import ScatteredNeighborhood


class KeptRows(Density):
    """Keeps the rows under a metric. `partial_fit` fits again, to those and the new ones."""

    _stored = (*Density._stored, "neighborhood_", "codes_", "weights_", "groups_")
    metric: str
    neighborhood_: Neighborhood
    codes_: Integers
    weights_: Floats
    groups_: Integers | None

    def _learn(self, sample: Sample) -> None:
        if sample.weights is not None:
            incomplete_rows(sample.X, LARGEST)  # so that a bad cell is named by its own row
            sample = sample.weighty()
        self.neighborhood_ = Neighborhood.of(sample, self.metric)
        self.codes_, self.weights_ = sample.codes.copy(), sample.row_weights.copy()
        self.groups_ = sample.groups

    @property
    def _sample(self) -> Sample:
        if isinstance(self.neighborhood_, ScatteredNeighborhood):
            raise not_distributed("Adding to the training rows, or sampling them,")
        return Sample(
            self.neighborhood_.rows, self.codes_, self.classes_, self.weights_, self.groups_
        )

    def _update(self, sample: Sample) -> None:
        incomplete_rows(sample.X, LARGEST)
        groups = self.groups_
        if groups is not None:
            groups = np.append(groups, groups.max() + 1 + np.arange(len(sample.X)))
        self._learn(replace(self._sample + sample, groups=groups))

    def _restore(self) -> None:
        is_whole = len(self.codes_) == len(self.weights_) == len(self.neighborhood_.rows)
        if not is_whole or self._sample.class_weights.shape != self.classes_.shape:
            raise ValueError("the labels do not match the rows")
