"""Mixtures of densities of any exponential family."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from minrisk.core.arrays import Data, Floats, Integers, Numbers
from minrisk.core.errors import InputError
from minrisk.core.inputs import Sample
from minrisk.core.scattered import Rows
from minrisk.densities.base import Density
from minrisk.densities.categorical import Categorical
from minrisk.densities.em import MAX_ITER, TOL
from minrisk.densities.family import ExponentialFamily
from minrisk.densities.family_components import FamilyComponents, TableComponents
from minrisk.densities.mixing import MixtureModel


class Mixture(MixtureModel):
    """A mixture of densities of one exponential family, fitted by EM.

    Parameters
    ----------
    density : Density
        The kind of each component: `Poisson`, `Bernoulli`, `Binomial`, `Multinomial`,
        `Categorical`, `Exponential`, `Gamma`, `Rayleigh`, `Maxwell` or `Beta`.
    n_components, algorithm, max_components, n_init, max_iter, tol, weights, random_state
        As for `GaussianMixture`.

    Attributes
    ----------
    weights_ : (K,) array
    density_ : Density
        The components, as its classes 0 to K - 1.
    n_components_, classes_, guarded_, lower_bounds_, converged_, n_iter_, bics_
        See `MixtureModel`.

    Examples
    --------
    >>> from minrisk.densities import Poisson
    >>> mixture = Mixture(Poisson(), 2).fit([[1], [2], [3], [40], [60]])
    >>> sorted(mixture.density_.rates_.ravel().round(3).tolist())
    [2.0, 50.0]
    """

    _stored = (*MixtureModel._stored, "density_")
    density_: Density

    def __init__(
        self,
        density: Density,
        n_components: int | str = 1,
        algorithm: str = "auto",
        *,
        max_components: int = 30,
        n_init: int | str = "auto",
        max_iter: int = MAX_ITER,
        tol: float = TOL,
        weights: Data = None,
        random_state: Any = 0,
    ) -> None:
        self.density = density
        self.n_components = n_components
        self.algorithm = algorithm
        self.max_components = max_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.weights = weights
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.density, Density):
            tags.input_tags = get_tags(self.density).input_tags
        return tags

    @property
    def _takes_text(self) -> bool:
        return isinstance(self.density, Categorical)

    def _check_cells(self, rows: Rows) -> None:
        """Fitting the density to all the rows refuses what it cannot model."""
        is_table = isinstance(self.density, Categorical) and not self.density.joint
        if not is_table and not isinstance(self.density, ExponentialFamily):
            raise InputError(
                "density must be of an exponential family with independent columns, such as "
                "minrisk.densities.Poisson(). For normal components use GaussianMixture."
            )
        self.density_ = clone(self.density)._absorb(rows)

    def _learn(self, rows: Rows, some: Sample, random: np.random.Generator) -> None:
        whole, sizes = self.density_, self._sizes(rows)

        def base_of(sample: Sample) -> Any:
            bases = whole._fill(lambda x: whole._log_density(x) - whole._evidence(x), sample.X)
            return sample.row_weights @ np.where(np.isfinite(bases[:, 0]), bases[:, 0], 0)

        base = rows.total(base_of)
        kind = TableComponents if self._takes_text else FamilyComponents
        family = kind(whole, float(base), self._given_weights("weights", sizes[0]))
        model: Any = self._climb(self._search(family, rows, some, random), sizes).model
        self.density_ = model.density

    def _log_density(self, block: Floats) -> Floats:
        return self.density_._log_density(block)

    def _draw_each(self, codes: Integers, random: np.random.Generator) -> Numbers:
        return self.density_._with_text(self.density_._draw_each(codes, random))
