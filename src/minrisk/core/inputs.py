"""Input checks. Plain arrays take a short path, and scikit-learn validates the rest.

Nothing here reads every cell: a kernel's own pass shows whether its input was finite.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, validate_data

from minrisk.core.arrays import Data, Flags, Floats, Integers, Labels, Numbers, as_floats
from minrisk.core.errors import CellError, InputError
from minrisk.core.folds import stratified_subset
from minrisk.core.labels import encode, encode_groups
from minrisk.core.sources import require_in_memory
from minrisk.core.text import Levels, code_text

T = TypeVar("T")
NO_WEIGHT = "Sample weights must contain at least one non-zero number."
_CONVERSION = {"dtype": (np.float64, np.float32), "ensure_all_finite": False}
COLUMN_NAMES = "n_features_in_", "feature_names_in_", "text_levels_"
LARGEST = 1e150  # beyond this a sum of squares can overflow


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked training rows: X (n, d) and each row's class number.

    Rows that share a number in `groups` are held out together. `names` are those of the columns,
    and `levels` the values of those that were text.
    """

    X: Numbers
    codes: Integers
    classes: Labels
    weights: Floats | None = None
    groups: Integers | None = None
    names: tuple[str, ...] = ()
    levels: Levels = field(default_factory=dict)

    def __getitem__(self, rows: Any) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=self.X[rows], codes=self.codes[rows], weights=weights, groups=groups)

    def __add__(self, other: Self) -> Self:
        X, codes = np.vstack([self.X, other.X]), np.hstack([self.codes, other.codes])
        return type(self)(X, codes, self.classes, np.hstack([self.row_weights, other.row_weights]))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of partitions as one sample."""
        X, codes = np.vstack([part.X for part in parts]), np.hstack([part.codes for part in parts])
        is_weighted = any(part.weights is not None for part in parts)
        weights = np.hstack([part.row_weights for part in parts]) if is_weighted else None
        return replace(parts[0], X=X, codes=codes, weights=weights)

    def total(self, work: Callable[[Any], T]) -> T:
        """The sum of `work` over the partitions, of which rows in memory have one."""
        return work(self)

    def changed(self, change: Callable[[Any], Self], **fields: Any) -> Self:
        return change(self)

    def subsample(self, size: int, seed: Any = 0) -> Self:
        return self[stratified_subset(self.codes, size, seed)]

    def weighty(self) -> Self:
        """The rows that have any weight."""
        return self if self.count == len(self.X) else self[self.row_weights > 0]

    def whole(self) -> Self:
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.X), self.X.shape[1]

    @property
    def count(self) -> int:
        """The number of rows that have any weight."""
        return len(self.X) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def units(self) -> Integers:
        """The groups, or each row by itself."""
        return np.arange(len(self.X)) if self.groups is None else self.groups

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.X)) if self.weights is None else self.weights

    @property
    def class_weights(self) -> Floats:
        return as_floats(np.bincount(self.codes, self.weights, len(self.classes)))


def _is_plain(X: Data) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0


def as_matrix(X: Data) -> Numbers:
    """Rows of numbers, for a caller that is not an estimator."""
    require_in_memory(X, "This")
    matrix: Numbers = X if _is_plain(X) else check_array(X, **_CONVERSION)
    return matrix


def require_fitted(estimator: Any) -> None:
    if not estimator.__sklearn_is_fitted__():
        name = type(estimator).__name__
        raise NotFittedError(f"This {name} instance is not fitted yet. Call 'fit' first.")


def require_labels(estimator: Any, y: Data) -> None:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")


def check_rows(estimator: Any, X: Data, *, reset: bool = False, learn: bool = False) -> Numbers:
    """Rows of numbers with the columns that the estimator was fitted on, or records if `reset`.

    Text is numbered for an estimator that takes it, and with `learn` new values get numbers too.
    """
    if not reset:
        require_fitted(estimator)
    if type(X) is not np.ndarray:
        require_in_memory(X, f"This use of {type(estimator).__name__}")
    if getattr(estimator, "_takes_text", False):
        levels = estimator.text_levels_ if not reset else {}
        coded = None if _is_plain(X) else code_text(X, levels, learn=learn)
        if learn:
            estimator.text_levels_ = levels
        if coded is not None:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
            return coded
    if _is_plain(X) and "feature_names_in_" not in vars(estimator):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            plain: Numbers = X
            return plain
    return np.asarray(validate_data(estimator, X, reset=reset, **_CONVERSION))


def copy_columns(fitted: Any, other: Any) -> None:
    """Make an estimator expect the columns that another was fitted on."""
    vars(other).update({name: vars(fitted)[name] for name in COLUMN_NAMES if name in vars(fitted)})


def copies_per_weight(weights: Floats, rows: int) -> float:
    """Weights count as copies of a row, unless they average below 1: then only their ratios do."""
    return max(1.0, rows / float(weights.sum()))


def check_weights(sample_weight: Data, rows: int, *, some: bool = True) -> Floats | None:
    """One weight a row. With `some`, they may not all be 0."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else as_floats(weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, expected ({rows},).")
    if not 0 <= weights.min() <= weights.max() < np.inf:
        raise InputError("Sample weights must be finite and not negative.")
    if some and not weights.any():
        raise InputError(NO_WEIGHT)
    return weights


def check_sample(
    estimator: Any,
    X: Data,
    y: Data,
    sample_weight: Data = None,
    groups: Data = None,
    *,
    classes: Labels | None = None,
    reset: bool = True,
) -> Sample:
    """Training rows. Without labels they are one class, 0."""
    rows = check_rows(estimator, X, reset=reset, learn=True)
    classes, codes = encode(np.zeros(len(rows), np.int64) if y is None else y, classes)
    if len(codes) != len(rows):
        raise InputError(f"X and y have inconsistent numbers of rows: {len(rows)}, {len(codes)}.")
    weights, units = check_weights(sample_weight, len(rows)), encode_groups(groups, len(rows))
    names, levels = getattr(estimator, "feature_names_in_", ()), vars(estimator).get("text_levels_")
    return Sample(rows, codes, classes, weights, units, tuple(names), levels or {})


def check_batch(
    estimator: Any, X: Data, y: Data, sample_weight: Data, classes: Data, more: bool
) -> Sample:
    """Training rows for `partial_fit`, whose first batch fixes the classes and the columns."""
    known = None if classes is None else encode(classes)[0]
    if more and known is not None and not np.array_equal(known, estimator.classes_):
        raise InputError("`classes` is not the same as on the first call to partial_fit.")
    known = estimator.classes_ if more else known
    return check_sample(estimator, X, y, sample_weight, classes=known, reset=not more)


def require_squarable(sample: Sample) -> None:
    incomplete_rows(sample.X, LARGEST)


def incomplete_rows(X: Numbers, largest: float = sys.float_info.max) -> Flags:
    """Which rows have a missing cell. An infinity, or a value past `largest`, is refused."""
    if -largest <= float(X.min(initial=0)) and float(X.max(initial=0)) <= largest:
        return np.zeros(len(X), bool)
    if (beyond := (np.float64(largest) < X) | (np.float64(-largest) > X)).any():
        row, column = divmod(int(beyond.argmax()), X.shape[1])
        value = X[row, column]
        what = "infinity" if np.isinf(value) else f"{value:g} is too large to square, so it"
        raise CellError(row, column, f"{what} cannot be used. Correct the cell or leave it empty.")
    return np.asarray(np.isnan(X).any(axis=1))
