"""The k-nearest-neighbour rule."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import Classifier
from minrisk.core.arrays import Data, Floats, Integers, log
from minrisk.core.blocks import fill_blocks
from minrisk.core.errors import InputError, require_choice
from minrisk.core.inputs import Sample, check_rows, check_sample, require_fitted, require_labels
from minrisk.decision.bayes import Priors, resolve_priors
from minrisk.densities.neighborhood import Neighborhood
from minrisk.geometry.neighbors import Shortlist
from minrisk.geometry.subspace import reciprocal
from minrisk.kernels.shortlist import grade, vote


class KNearestNeighbors(Classifier):
    """Chooses the class with most of the k nearest training rows. The search is exact.

    A missing cell (NaN) is filled with its conditional mean under the Gaussian of all the
    training rows.

    Parameters
    ----------
    n_neighbors : int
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

    Examples
    --------
    >>> rule = KNearestNeighbors(1).fit([[-1], [1], [5]], ["a", "b", "b"])
    >>> rule.predict_proba([[0], [4]])
    array([[0.5, 0.5],
           [0. , 1. ]])
    """

    _stored = (*Classifier._stored, "neighborhood_", "codes_", "class_count_")
    neighborhood_: Neighborhood
    codes_: Integers
    class_count_: Floats

    def __init__(
        self,
        n_neighbors: int = 5,
        metric: str = "euclidean",
        ties: str = "shared",
        priors: Priors = None,
        *,
        graded: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.ties = ties
        self.priors = priors
        self.graded = graded

    def fit(self, X: Data, y: Data) -> Self:
        """Keep a copy of the rows (n, d) and their labels."""
        require_labels(self, y)
        return self._learn(check_sample(self, X, y))

    def _learn(self, sample: Sample) -> Self:
        require_choice("ties", self.ties, ("shared", "first"))
        _check_count(self.n_neighbors, len(sample.X))
        self.neighborhood_ = Neighborhood.of(sample, self.metric)
        self.classes_, self.codes_ = sample.classes, sample.codes.copy()
        self.class_count_ = sample.class_weights
        self.priors_ = resolve_priors(self.priors, self.classes_, self.class_count_)
        return self

    def kneighbors(
        self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances (m, k) to each row's nearest training rows, and their row numbers.

        Without X, each training row's neighbours among the others.
        """
        require_fitted(self)
        index, k = (
            self.neighborhood_.index,
            self.n_neighbors if n_neighbors is None else n_neighbors,
        )
        _check_count(k, len(self.codes_) - (X is None))
        if X is None:
            own = np.arange(len(self.codes_))
            found = index.search(index.points, k, apart=(own, own))
        else:
            found = index.search(self.neighborhood_.place(check_rows(self, X)), k)
        return (np.sqrt(found.squared_distances), found.rows) if return_distance else found.rows

    def predict_proba(self, X: Data) -> Floats:
        """The shares of the vote, (n, K), in the order of `classes_`."""
        rows = check_rows(self, X)
        shares, size = np.empty((len(rows), len(self.classes_))), self._block_size(len(rows))
        fill_blocks(lambda block, out: np.copyto(out, self._shares(block)), rows, shares, size=size)
        return shares

    def _graded(self) -> Self:
        return clone(self).set_params(graded=True)  # type: ignore[no-any-return]

    def _restore(self) -> None:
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

    @property
    def _reach(self) -> int:
        """How many neighbours a posterior needs."""
        return 2 * self.n_neighbors + 10 if self.graded else self.n_neighbors

    def _search(
        self, points: Floats, k: int, apart: tuple[Integers, Integers] | None = None
    ) -> Shortlist:
        counted = len(self.classes_) if self.ties == "shared" else 0
        index = self.neighborhood_.index
        return index.search(points, k, labels=self.codes_, n_classes=counted, apart=apart)

    def _vote(self, found: Shortlist, codes: Integers, counts: Floats, priors: Floats) -> Floats:
        """Posteriors from a shortlist; the class counts are (1, K), or (m, K) if they vary."""
        worth = np.ones(counts.shape) if self.priors is None else priors * reciprocal(counts)
        shares = np.empty((len(found.rows), len(priors)))
        lists = found.squared_distances, found.rows, found.tied
        vote(*lists, codes, int(self.n_neighbors), worth, shares)
        if not priors.all():  # a vote among impossible classes alone says nothing
            shares[np.isnan(shares[:, 0])] = priors
        if self.graded:
            grade(found.squared_distances, found.rows, codes, int(self._reach), worth, shares)
        return shares

    def _shares(self, block: Floats) -> Floats:
        found = self._search(self.neighborhood_.place(block), self._reach)
        return self._vote(found, self.codes_, self.class_count_[None], self.priors_)

    def _evidence(self, block: Floats) -> Floats:
        return log(self._shares(block))

    @property
    def _log_priors(self) -> Floats:
        return np.zeros(len(self.classes_))

    def _block_size(self, rows: int) -> int:
        _check_count(self.n_neighbors, len(self.codes_))
        return self.neighborhood_.index.block_size(rows)


def _check_count(k: object, rows: int) -> None:
    if not isinstance(k, Integral) or not 1 <= int(k) <= rows:
        raise InputError(
            f"n_neighbors must be a whole number from 1 to n_samples={rows}, not {k!r}."
        )
