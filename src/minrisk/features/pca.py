"""Principal components: the eigenvectors of the covariance of all rows."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Self

import numpy as np

from minrisk.core.arrays import Data, Floats, as_floats
from minrisk.core.errors import InputError
from minrisk.core.inputs import Sample, as_matrix, require_fitted
from minrisk.core.lazy import lazily
from minrisk.core.moments import Moments
from minrisk.core.scattered import check_training
from minrisk.core.sources import is_partitioned
from minrisk.features.projection import Projection, check_components, padded, signs
from minrisk.geometry.spectrum import principal_axes
from minrisk.geometry.subspace import reciprocal, standardising_factors

_CONVERTED_ONCE = 2**20  # cells; more are converted a block at a time, in each pass


class PCA(Projection):
    """Projects on the orthogonal directions of greatest variance. Nothing is approximated.

    Parameters
    ----------
    n_components : int, float between 0 and 1, or None
        A count; the fewest that hold this share of the variance; or all in which the rows vary.
    whiten : bool
        Give each component a variance of 1. One that has no variance is 0.
    standardize : bool
        Divide each column by its standard deviation first, so that its units do not matter.

    Attributes
    ----------
    components_ : (k, d) array
        Orthonormal rows, each with its largest entry positive.
    explained_variance_, explained_variance_ratio_, singular_values_ : (k,) arrays
        Variances divide by n - 1.
    mean_, scale_ : (d,) arrays
        What is taken from each column, and what it is then divided by.

    Examples
    --------
    >>> pca = PCA(1).fit([[-4, -3], [0, 0], [4, 3]])
    >>> pca.components_, pca.explained_variance_
    (array([[0.8, 0.6]]), array([25.]))
    >>> pca.transform([[8, 6]]), pca.inverse_transform([[5]])
    (array([[10.]]), array([[4., 3.]]))
    """

    _stored = (
        *Projection._stored,
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "scale_",
        "score_scale_",
    )

    def __init__(
        self, n_components: float | None = None, *, whiten: bool = False, standardize: bool = False
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.standardize = standardize

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Fit to rows (n, d); `y` is ignored. A weight counts as copies of its row."""
        self._forget()
        if is_partitioned(X):
            return self._absorb(check_training(self, X, None, sample_weight, labelled=False))
        return self.partial_fit(X, sample_weight=sample_weight)

    def fit_transform(self, X: Data, y: Data = None, sample_weight: Data = None) -> Floats:
        """Fit to rows (n, d), and return their coordinates (n, k)."""
        if is_partitioned(X):
            return self.fit(X, sample_weight=sample_weight).transform(X)
        self._forget()
        sample = self._unlabelled(X, sample_weight)
        if sample.X.size <= _CONVERTED_ONCE:
            sample = replace(sample, X=as_floats(sample.X))
        return self._absorb(sample)._project(sample.X)

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Add rows to those seen. Complete rows give what one `fit` to all of them would."""
        more = self.__sklearn_is_fitted__()
        return self._absorb(self._unlabelled(X, sample_weight, reset=not more), more=more)

    def fit_moments(self, moments: Moments, rows: int | None = None) -> Self:
        """Fit to rows that are summarised already. `rows` counts them, if they had weights."""
        return self._fit_moments(moments.total, rows)

    def _asked(self) -> tuple[int | None, float]:
        """The number of components, if it is given, and the share of the variance to keep."""
        asked = self.n_components
        if asked is None:
            return None, np.inf
        if isinstance(asked, Integral):
            return check_components(asked, self.n_features_in_, "the number of columns"), np.inf
        if not isinstance(asked, Real) or not 0 < asked < 1:
            raise InputError(
                f"n_components must be a count, a share between 0 and 1, or None, not {asked!r}."
            )
        return None, float(asked)

    def _estimate(self, moments: Moments, kept: Sample | None) -> Floats:
        (asked, share), d = self._asked(), self.n_features_in_
        freedom = float(moments.weight[0] - 1) or 1.0  # one row has no scatter to divide
        varies, squares = standardising_factors(moments) > 0, moments.squares[0]
        self.scale_ = np.where(varies & bool(self.standardize), np.sqrt(squares / freedom), 1.0)
        unit = varies / self.scale_
        scatters, axes = principal_axes(moments, kept, unit, asked or d)
        shares = scatters / (squares * unit * unit).sum()
        count = asked or max(1, int((shares.cumsum() - shares < share - 1e-12).sum()))
        if count > len(axes):  # any directions at right angles to the rest will do
            others = np.linalg.qr(np.hstack([axes.T, np.eye(d, count - len(axes))])).Q
            axes = np.vstack([axes, others.T[len(axes) :]])
        self.components_ = axes[:count] * signs(axes[:count])
        self.singular_values_ = np.sqrt(padded(scatters, count))
        self.explained_variance_ = padded(scatters, count) / freedom
        self.explained_variance_ratio_ = padded(shares, count)
        self.score_scale_ = np.sqrt(self.explained_variance_) if self.whiten else np.ones(count)
        return as_floats(self.components_ * reciprocal(self.score_scale_)[:, None] / self.scale_)

    @lazily
    def inverse_transform(self, X: Data) -> Floats:
        """The rows (n, d) within the components' span that have these coordinates (n, k)."""
        require_fitted(self)
        scores = as_matrix(X)
        if scores.shape[1] != self.n_components_:
            raise InputError(
                f"X has {scores.shape[1]} columns, but there are {self.n_components_} components."
            )
        rows = as_floats(scores @ (self.score_scale_[:, None] * self.components_ * self.scale_))
        rows += self.mean_
        return rows
