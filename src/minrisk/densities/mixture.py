"""Mixtures of normal densities."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minrisk.core.arrays import Data, Floats, Integers, as_floats
from minrisk.core.errors import InputError, require_choice, require_not_negative
from minrisk.core.inputs import Sample, incomplete_rows
from minrisk.core.scattered import Rows
from minrisk.densities.em import MAX_ITER, TOL, Ascent
from minrisk.densities.mixing import MixtureModel
from minrisk.densities.normal import normal_log_density
from minrisk.densities.normal_components import COVARIANCE_TYPES, NormalComponents
from minrisk.densities.restarts import Search
from minrisk.densities.survey import Extent, centre_and_scale, modelled_columns, rounding_steps
from minrisk.geometry.affine import Affine
from minrisk.geometry.priors import known_shape
from minrisk.geometry.shapes import DiagonalShape, FullShape, Shape

_MOST_CELLS = 2**25  # in the components' covariance matrices


def _with_columns(columns: Integers, sample: Sample) -> Sample:
    return replace(sample, X=sample.X.take(columns, axis=1))


class GaussianMixture(MixtureModel):
    """A mixture of normal densities, fitted by EM.

    The fit does not depend on the columns' units, unless it is spherical. Constant and redundant
    columns are ignored, and missing cells (NaN) are inferred. A component that would collapse
    onto a few rows is given a few rows' worth of the pooled covariance.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" takes the size of least BIC, up to `max_components`.
    covariance_type : "full", "tied", "diag" or "spherical"
        "tied" is one full covariance for all. Covariances and precisions have the shapes
        (K, d, d), (d, d), (K, d) and (K,).
    algorithm : "auto" or "em"
        Accelerated or plain EM.
    n_init : int or "auto"
        The starts, from k-means. "auto" races ten, and drops those that lag.
    max_iter : int
        The most passes over the rows from one start.
    tol : float
        EM has converged when the mean log-likelihood gains less than this.
    weights_init, means_init, precisions_init : arrays, optional
        Where EM starts. With `means_init` there is only one start.
    weights, covariances : arrays, optional
        Known values, which are then not estimated.
    resolution : "auto", float or (d,) array
        The step that each column was rounded to: no standard deviation is below half of it.
        "auto" finds it where values repeat, and 0 sets no floor.
    reg_covar : float
        Added to every variance, in the columns' own units.
    random_state : int, Generator or None

    Attributes
    ----------
    weights_ : (K,) array
    means_ : (K, d) array
    covariances_, precisions_ : arrays
    columns_ : (r,) array
        The columns that are modelled.
    n_components_, classes_, guarded_, lower_bounds_, converged_, n_iter_, bics_
        See `MixtureModel`.

    Examples
    --------
    >>> mixture = GaussianMixture(2).fit([[-1], [0], [1], [9], [10], [11]])
    >>> mixture.means_.ravel().round(6), mixture.predict([[2], [8]])
    (array([ 0., 10.]), array([0, 1]))
    """

    _stored = (*MixtureModel._stored, "shape_", "columns_", "embedding_")
    shape_: Shape
    columns_: Integers
    embedding_: Affine

    def __init__(
        self,
        n_components: int | str = 1,
        covariance_type: str = "full",
        algorithm: str = "auto",
        *,
        max_components: int = 30,
        n_init: int | str = "auto",
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        weights_init: Data = None,
        means_init: Data = None,
        precisions_init: Data = None,
        weights: Data = None,
        covariances: Data = None,
        resolution: Data = "auto",
        reg_covar: float = 0.0,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.algorithm = algorithm
        self.max_components = max_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.weights = weights
        self.covariances = covariances
        self.resolution = resolution
        self.reg_covar = reg_covar
        self.random_state = random_state

    @property
    def _is_diagonal(self) -> bool:
        return self.covariance_type in ("diag", "spherical")

    def _given_spread(self, name: str, count: int) -> Floats | None:
        """Covariances or precisions, as (K or 1, d, d) or their diagonals (K, d)."""
        d = self.n_features_in_
        shape = {"full": (count, d, d), "tied": (1, d, d), "diag": (count, d)}
        values = self._given(name, *shape.get(self.covariance_type, (count, 1)))
        if values is None:
            return None
        if not self._is_diagonal:
            known_shape(np.zeros((count, d)), (values + values.transpose(0, 2, 1)) / 2)
            return values
        if values.min() <= 0:
            raise InputError(f"{name} must be above 0.")
        return values * np.ones(d)

    def _floors(self, some: Sample, ordered: Floats) -> Floats:
        if isinstance(self.resolution, str):
            require_choice("resolution, if not a number,", self.resolution, ["auto"])
            return rounding_steps(some, ordered) ** 2 / 4
        steps, d = np.asarray(self.resolution, np.float64), self.n_features_in_
        if steps.shape not in ((), (d,)) or not (0 <= steps.min() <= steps.max() < np.inf):
            raise InputError("resolution must be 'auto', a number from 0, or one for each column.")
        return np.broadcast_to(steps, d)[self.columns_] ** 2 / 4

    def _learn(self, rows: Rows, some: Sample, random: np.random.Generator) -> None:
        require_choice("covariance_type", self.covariance_type, COVARIANCE_TYPES)
        sizes, d = self._sizes(rows), self.n_features_in_
        if not self._is_diagonal:
            if sizes[0] * d * d > _MOST_CELLS:
                advice = "Use covariance_type='diag', or fewer columns."
                raise InputError(f"Covariance matrices of {d:,} columns are too large. {advice}")
            sizes = sizes[: _MOST_CELLS // (d * d) - sizes[0] + 1]
        known = self._given_spread("covariances", sizes[0])
        if known is None:
            extent = rows.total(partial(Extent.of, diagonal=self._is_diagonal))
            self.columns_, self.embedding_ = modelled_columns(extent, some.X)
        else:
            self.columns_ = np.arange(d)
            self.embedding_ = Affine(np.zeros(d), np.zeros((d, d * (known.ndim - 2))), np.zeros(d))
        if len(self.columns_) < d:
            select = partial(_with_columns, self.columns_)
            rows, some = rows.changed(select), select(some)
        ordered = np.sort(some.X, axis=0)
        centre, scale = centre_and_scale(ordered)
        if self.covariance_type == "spherical":
            scale = np.full_like(scale, scale.max(initial=1e-300))
        family = NormalComponents(
            self.covariance_type,
            centre,
            scale,
            self._floors(some, ordered),
            require_not_negative("reg_covar", self.reg_covar),
            self._given_weights("weights", sizes[0]),
            known,
        )
        search = self._search(family, rows, some, random)
        model: Any = self._climb(search, sizes, self._given_start(search, sizes[0])).model
        self.shape_ = model.shape
        named = self.means_init, self.weights, self.covariances
        if all(value is None for value in named) and not len(self.classes_) and len(centre):
            self._reorder(np.lexsort(self.shape_.means.T[::-1]))

    def _given_start(self, search: Search, count: int) -> Ascent | None:
        means = self._given("means_init", count, self.n_features_in_)
        weights = self._given_weights("weights_init", count)
        precisions = self._given_spread("precisions_init", count)
        if means is None and weights is None and precisions is None:
            return None
        family: Any = search.family
        if means is None:
            start: Any = search.first_start(count)
            means = start.shape.means
        else:
            start = search.start_near(means := self._select(means))
        shape = replace(start.shape, means=means)
        if precisions is not None and self.covariances is None:
            kept = self.columns_
            spread = 1 / precisions if self._is_diagonal else np.linalg.inv(precisions)[:, kept]
            shape = family.shape_of(means, as_floats(spread[..., kept]))
            start = replace(start, guarded=start.guarded & False, penalty=0.0, anchor=None)
        weights = start.weights if weights is None or self.weights is not None else weights
        return search.ascent(replace(start, weights=weights, shape=shape))

    def _reorder(self, order: Integers) -> None:
        """Number the components by their means, so that the start that won does not show."""
        self.weights_, self.guarded_ = self.weights_[order], self.guarded_[order]
        shape = self.shape_
        if isinstance(shape, DiagonalShape):
            shape = replace(shape, variances=shape.variances[order])
        elif isinstance(shape, FullShape) and not shape.is_shared:
            shape = replace(shape, factors=shape.factors[order])
        self.shape_ = replace(shape, means=shape.means[order])

    def _select(self, block: Floats) -> Floats:
        return block.take(self.columns_, axis=1)

    def _log_density(self, block: Floats) -> Floats:
        if len(self.columns_) < self.n_features_in_:
            incomplete_rows(block)
            block = self._select(block)
        return normal_log_density(self.shape_, block)

    def _embed(self, rows: Floats) -> Floats:
        """Rows of the modelled columns, with the others put back."""
        embedding = self.embedding_
        whole = np.tile(embedding.offset, (len(rows), 1))
        if embedding.weights.size:
            whole = embedding(as_floats(rows))
        whole[:, self.columns_] = rows
        return whole

    def _draw_each(self, codes: Integers, random: np.random.Generator) -> Floats:
        rows = np.empty((len(codes), len(self.columns_)))
        for k, count in enumerate(np.bincount(codes)):
            rows[codes == k] = self.shape_.draw(int(count), k, random)
        return self._embed(rows)

    @property
    def means_(self) -> Floats:
        return self._embed(self.shape_.means)

    @property
    def covariances_(self) -> Floats:
        shape = self.shape_
        if isinstance(shape, DiagonalShape):
            return self._diagonals(shape.variances)
        slopes = self.embedding_.weights.copy()
        slopes[self.columns_] = np.eye(len(self.columns_))
        return self._matrices(lambda k: slopes @ shape.covariance(k) @ slopes.T)

    @property
    def precisions_(self) -> Floats:
        """A column that is ignored has zeros."""
        shape = self.shape_
        if isinstance(shape, DiagonalShape):
            return self._diagonals(shape.precisions)
        choice = np.eye(self.n_features_in_)[:, self.columns_]
        return self._matrices(lambda k: shape.solve(choice, k) @ choice.T)

    def _diagonals(self, values: Floats) -> Floats:
        whole = np.zeros((self.n_components_, self.n_features_in_))
        whole[:, self.columns_] = values
        return whole if self.covariance_type == "diag" else as_floats(whole.max(axis=1))

    def _matrices(self, matrix: Any) -> Floats:
        if self.covariance_type == "tied":
            return as_floats(matrix(0))
        return as_floats([matrix(k) for k in range(self.n_components_)])
