"""What all our transformers share."""

from abc import ABC
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from minrisk.core.arrays import Data
from minrisk.core.errors import InputError
from minrisk.core.inputs import COLUMN_NAMES, Sample, check_rows, check_weights


class Transformer(TransformerMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A transformer that takes missing cells. It is fitted once it has the first of `_stored`."""

    _stored: ClassVar[tuple[str, ...]]
    _needs_labels: ClassVar[bool] = False
    n_features_in_: int

    def __sklearn_is_fitted__(self) -> bool:
        return self._stored[0] in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = self._needs_labels
        return tags

    def _unlabelled(self, X: Data, sample_weight: Data, *, reset: bool = True) -> Sample:
        """Training rows as one class, without the cost of encoding labels."""
        rows = check_rows(self, X, reset=reset)
        codes = np.zeros(len(rows), np.int64)
        return Sample(rows, codes, np.zeros(1, np.int64), check_weights(sample_weight, len(rows)))

    def _forget(self) -> None:
        """So that a refused fit is no fit."""
        for name in *self._stored, *COLUMN_NAMES:
            self.__dict__.pop(name, None)


def require_two_classes(count: int) -> None:
    if count < 2:
        raise InputError("There is only one class, so there is nothing to separate.")
