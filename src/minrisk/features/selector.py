"""Feature selection as a transformer."""

from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin

from minrisk.core.arrays import Data, Flags, Floats, Integers
from minrisk.core.errors import InputError, require_count
from minrisk.core.inputs import check_rows, require_fitted
from minrisk.core.lazy import lazily
from minrisk.core.scattered import Rows, Scattered, check_training
from minrisk.core.sources import not_distributed
from minrisk.features.base import Transformer, require_two_classes
from minrisk.features.criterion import Features
from minrisk.features.procedure import Procedure


class FeatureSelector(SelectorMixin, Transformer):  # type: ignore[misc]
    """Keeps the columns that together separate the classes best.

    Its scores are those of the winners on the rows that chose them, so they flatter. For an honest
    error, put it in a pipeline and give that to `minrisk.held_out`.

    Parameters
    ----------
    n_features : int or "auto"
        "auto" repeats the search in each fold, and takes the smallest size whose held-out loss is
        within one standard error of the least.
    criterion : str or classifier
        "bhattacharyya", "jeffries-matusita" or "divergence", for normal classes, or with
        "histogram-" in front for independent features of any shape; "mahalanobis", "trace" or
        "wilks", for a shared covariance; a classifier, for its held-out error; or a `MinimumRisk`,
        for the held-out cost under its policy.
    search : "floating", "forward", "backward", "ranking", "exhaustive" or "branch-and-bound"
    cv : as for `minrisk.held_out`
        Groups, and copies of a row, are left out together.
    max_features : int
        The largest size that "auto" tries.
    blocks : (d,) names, optional
        Columns with the same name, such as the 0/1 columns of one category, are one feature.
    stability : bool
        Repeat the search in each fold, as "auto" does, to give `frequency_` and `losses_`.
    budget : float, optional
        About how many seconds a search may take, estimated from sizes and not from a clock. Branch
        and bound stops there, by default at 60; any other is refused at once, by default at 600.
    random_state : int

    Attributes
    ----------
    n_features_ : int
    support_ : (d,) array of bool
    subsets_, scores_ : {size: columns}, {size: float}
        The best subset found of each size, and its criterion. Less is better for Wilks' lambda, an
        error or a cost.
    proven_ : bool
        Whether no subset of `n_features_` can be better.
    n_nodes_ : int
        The subsets scored; for branch and bound, the nodes of its tree that were visited.
    frequency_ : (d,) array or None
        The share of the folds that chose each column.
    losses_ : {size: float} or None
        The held-out error or cost, with the search repeated in each fold.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> X, y = random.normal(size=(200, 10)), np.arange(200) % 2
    >>> X[:, 7] = X[:, 2] + 0.1 * y + 0.01 * X[:, 7]  # neither tells anything alone
    >>> FeatureSelector().fit(X, y).get_support(indices=True)
    array([2, 7])
    """

    _stored = (
        "n_features_",
        "support_",
        "subsets_",
        "scores_",
        "proven_",
        "n_nodes_",
        "frequency_",
        "losses_",
    )
    _needs_labels = True
    n_features_: int
    support_: Flags
    subsets_: dict[int, Integers]
    scores_: dict[int, float]
    frequency_: Floats | None
    losses_: dict[int, float] | None

    def __init__(
        self,
        n_features: int | str = "auto",
        criterion: Any = "bhattacharyya",
        search: str = "floating",
        cv: Any = 5,
        *,
        max_features: int = 20,
        blocks: Data = None,
        stability: bool = False,
        budget: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_features = n_features
        self.criterion = criterion
        self.search = search
        self.cv = cv
        self.max_features = max_features
        self.blocks = blocks
        self.stability = stability
        self.budget = budget
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Choose among the columns of X (n, d). A weight counts as copies of its row."""
        self._forget()
        return self._learn(check_training(self, X, y, sample_weight, groups))

    @lazily
    def transform(self, X: Data) -> Data:
        """The chosen columns."""
        if type(X) is np.ndarray and X.dtype.kind in "fiu":
            return np.compress(self._get_support_mask(), check_rows(self, X), axis=1)
        return super().transform(X)

    @lazily
    def inverse_transform(self, X: Data) -> Data:
        """The chosen columns in their places, with zeros in the others."""
        return super().inverse_transform(X)

    def _sizes(self, count: int) -> range:
        if self.n_features == "auto":
            return range(1, min(count, require_count("max_features", self.max_features)) + 1)
        if (size := require_count("n_features, if not 'auto',", self.n_features)) > count:
            raise InputError(f"Cannot select {size} from {count} feature(s).")
        return range(size, size + 1)

    def _learn(self, sample: Rows) -> Self:
        """Fit to checked rows. `support_` then marks the columns to keep."""
        require_two_classes(int(np.count_nonzero(sample.class_weights)))
        features = Features.of(self.blocks, sample.shape[1])
        options = self.cv, self.budget, self.random_state
        procedure = Procedure(self.criterion, self.search, features, *options)
        sizes, self.frequency_, self.losses_ = self._sizes(len(features)), None, None
        size = sizes[-1]
        repeats = self.n_features == "auto" or self.stability
        if isinstance(sample, Scattered):
            if repeats or not procedure.needs_only_moments:
                remedy = "Give n_features as a number, and a criterion for normal classes."
                raise not_distributed("A search that needs the rows themselves", remedy)
        elif repeats:
            validation = procedure.validate(sample, sizes)
            size, self.losses_ = validation.size, validation.losses
            self.frequency_ = validation.frequency(size, len(features))[features.owners]
        found = procedure.run(sample, sizes)
        every = range(1, sizes.stop)
        scores = found.criterion.reported(np.array([found.scores[k] for k in every]))
        self.subsets_ = {k: features.columns(found.subsets[k]) for k in every}
        self.scores_ = dict(zip(every, scores.tolist(), strict=True))
        self.n_features_, self.proven_, self.n_nodes_ = size, size in found.proven, found.nodes
        self.n_features_in_ = sample.shape[1]
        self.support_ = np.bincount(self.subsets_[size], minlength=self.n_features_in_) > 0
        return self

    def _get_support_mask(self) -> Flags:
        require_fitted(self)
        return self.support_
