"""The k-nearest-neighbour rule."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import Classifier
from minrisk.classifiers.prototypes import best_count, condensed, edited
from minrisk.core.arrays import Data, Floats, Integers, log
from minrisk.core.blocks import ONE_BLOCK, fill_blocks
from minrisk.core.errors import InputError, require_choice
from minrisk.core.inputs import check_rows, require_fitted
from minrisk.core.lazy import lazily
from minrisk.core.scattered import Rows, Scattered, check_training
from minrisk.core.sources import not_distributed
from minrisk.decision.bayes import Priors, resolve_priors
from minrisk.densities.neighborhood import Neighborhood
from minrisk.densities.scattered import ScatteredNeighborhood
from minrisk.geometry.neighbors import Shortlist
from minrisk.geometry.subspace import reciprocal
from minrisk.kernels.shortlist import grade


class KNearestNeighbors(Classifier):
    """Chooses the class with most of the k nearest training rows. The search is exact.

    A missing cell (NaN) is filled with its conditional mean under the Gaussian of all the
    training rows.

    Parameters
    ----------
    n_neighbors : int or "auto"
        "auto" picks from 1 to 50 by leave-one-out.
    metric : "euclidean", "scaled" or "mahalanobis"
        The columns' own units, their standard deviations, or the within-class covariance.
    ties : "shared" or "first"
        With "shared", rows that tie at the k-th distance share the remaining votes, and a tied
        vote goes to the class with the nearest member, so the order of the rows never matters.
        With "first", a tie in distance goes to the earlier row and a tied vote to the first label.
    priors : {label: p}, "equal" or None
        A vote counts its class's prior over its training share.
    graded : bool
        Give posteriors that also weigh the distances to the 2k + 10 nearest rows. The predictions
        are the same, but even the 1-NN rule can then tell a close call from a clear one.
    edit : False, True or "repeated"
        First drop the rows that their neighbours misclassify, as `minrisk.edit` does.
    condense : bool
        Then keep only the rows that the 1-NN rule needs, as `minrisk.condense` does, and use k = 1.

    Attributes
    ----------
    n_neighbors_ : int
    support_ : array or None
        The numbers of the training rows that editing or condensing kept.

    Examples
    --------
    >>> rule = KNearestNeighbors(1).fit([[-1], [1], [5]], ["a", "b", "b"])
    >>> rule.predict_proba([[0], [4]])
    array([[0.5, 0.5],
           [0. , 1. ]])
    """

    _stored = (
        *Classifier._stored,
        "neighborhood_",
        "codes_",
        "class_count_",
        "n_neighbors_",
        "support_",
    )
    neighborhood_: Neighborhood
    codes_: Integers
    class_count_: Floats
    n_neighbors_: int
    support_: Integers | None

    def __init__(
        self,
        n_neighbors: int | str = 5,
        metric: str = "euclidean",
        ties: str = "shared",
        priors: Priors = None,
        *,
        graded: bool = False,
        edit: bool | str = False,
        condense: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.ties = ties
        self.priors = priors
        self.graded = graded
        self.edit = edit
        self.condense = condense

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Keep a copy of the rows (n, d). Choosing k and editing leave out whole `groups`."""
        return self._learn(check_training(self, X, y, groups=groups))

    def _learn(self, sample: Rows) -> Self:
        require_choice("ties", self.ties, ("shared", "first"))
        if self.edit not in (False, True, "repeated"):
            raise InputError(f"edit must be False, True or 'repeated', not {self.edit!r}.")
        counts = sample.class_weights
        priors = resolve_priors(self.priors, sample.classes, counts)
        if isinstance(sample, Scattered):
            return self._learn_scattered(sample, priors)
        space = Neighborhood.of(sample, self.metric)
        points = replace(sample, X=space.points)
        k = self.n_neighbors
        kept = np.arange(len(sample.X))
        if k == "auto":
            k = best_count(points, self._worth(counts, priors), share_ties=self.ties == "shared")
        k = _check_count(k, len(kept))
        if self.edit:
            kept = edited(points, k, repeat=self.edit == "repeated")
        if self.condense:
            kept, k = kept[condensed(points[kept])], 1
        self.neighborhood_ = space if len(kept) == len(sample.X) else space.subset(kept)
        self.classes_, self.codes_, self.class_count_ = sample.classes, sample.codes[kept], counts
        self.support_ = kept if self.edit or self.condense else None
        self.n_neighbors_, self.priors_ = min(k, len(kept)), priors
        return self

    def _learn_scattered(self, rows: Scattered, priors: Floats) -> Self:
        if self.n_neighbors == "auto" or self.edit or self.condense:
            remedy = "Give n_neighbors as a number, and keep all the rows."
            raise not_distributed("Choosing k, editing or condensing", remedy)
        if not np.array_equal(rows.class_weights, rows.class_sizes):
            raise InputError("KNearestNeighbors takes no weights.")
        self.n_neighbors_ = _check_count(self.n_neighbors, rows.count)
        self.neighborhood_ = ScatteredNeighborhood.over(rows, self.metric)
        self.classes_, self.class_count_ = rows.classes, rows.class_weights
        self.codes_, self.support_, self.priors_ = np.empty(0, np.int64), None, priors
        return self

    @lazily
    def kneighbors(
        self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances (m, k) to each row's nearest training rows, and their row numbers.

        Without X, each training row's neighbours among the others.
        """
        require_fitted(self)
        space, k = self.neighborhood_, self.n_neighbors_ if n_neighbors is None else n_neighbors
        _check_count(k, len(space) - (X is None))
        if X is None:
            own = np.arange(len(space.index.points))
            found = space.index.search(space.points, k, apart=(own, own))
        elif isinstance(space, ScatteredNeighborhood):
            found = space.nearest(space.place(check_rows(self, X)), k, 0)
        else:
            found = space.index.search(space.place(check_rows(self, X)), k)
        rows = found.rows if self.support_ is None else self.support_[found.rows]
        return (np.sqrt(found.squared_distances), rows) if return_distance else rows

    @lazily
    def predict_proba(self, X: Data) -> Floats:
        """The shares of the vote, (n, K), in the order of `classes_`."""
        rows = check_rows(self, X)
        shares, size = np.empty((len(rows), len(self.classes_))), self._block_size(len(rows))
        fill_blocks(lambda block, out: np.copyto(out, self._shares(block)), rows, shares, size=size)
        return shares

    def _graded(self) -> Self:
        return clone(self).set_params(graded=True)  # type: ignore[no-any-return]

    def _restore(self) -> None:
        _check_count(self.n_neighbors_, len(self.codes_))
        counts = np.bincount(self.codes_, minlength=len(self.classes_))
        is_whole = len(self.codes_) == len(self.neighborhood_.rows)
        if (
            not is_whole
            or not counts.shape
            == self.class_count_.shape
            == self.priors_.shape
            == self.classes_.shape
        ):
            raise ValueError("the labels do not match the rows")

    def _reach(self, k: int) -> int:
        """How many neighbours a posterior needs."""
        return 2 * k + 10 if self.graded else k

    @property
    def _counted(self) -> int:
        """The classes by which ties are counted."""
        return len(self.classes_) if self.ties == "shared" else 0

    def _search(
        self, points: Floats, k: int, apart: tuple[Integers, Integers] | None = None
    ) -> Shortlist:
        index = self.neighborhood_.index
        return index.search(points, k, labels=self.codes_, n_classes=self._counted, apart=apart)

    def _worth(self, counts: Floats, priors: Floats) -> Floats:
        return np.ones(counts.shape) if self.priors is None else priors * reciprocal(counts)

    def _vote(
        self, found: Shortlist, k: int, codes: Integers, counts: Floats, priors: Floats
    ) -> Floats:
        """Posteriors from a shortlist; the class counts are (1, K), or (m, K) if they vary."""
        worth = self._worth(counts, priors)
        shares = found.votes(codes, k, worth)
        if not priors.all():  # a vote among impossible classes alone says nothing
            shares[np.isnan(shares[:, 0])] = priors
        if self.graded:
            grade(found.squared_distances, found.rows, codes, self._reach(k), worth, shares)
        return shares

    def _shares(self, block: Floats) -> Floats:
        k, space = self.n_neighbors_, self.neighborhood_
        if isinstance(space, ScatteredNeighborhood):
            found, codes = space.nearest(space.place(block), self._reach(k), self._counted).voters()
        else:
            found, codes = self._search(space.place(block), self._reach(k)), self.codes_
        return self._vote(found, k, codes, self.class_count_[None], self.priors_)

    def _evidence(self, block: Floats) -> Floats:
        return log(self._shares(block))

    @property
    def _log_priors(self) -> Floats:
        return np.zeros(len(self.classes_))

    def _block_size(self, rows: int) -> int:
        space = self.neighborhood_
        return (
            ONE_BLOCK if isinstance(space, ScatteredNeighborhood) else space.index.block_size(rows)
        )


def _check_count(k: object, rows: int) -> int:
    if not isinstance(k, Integral) or not 1 <= int(k) <= rows:
        raise InputError(f"n_neighbors must be 'auto', or from 1 to n_samples={rows}, not {k!r}.")
    return int(k)
