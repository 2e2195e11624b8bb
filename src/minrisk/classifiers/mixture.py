"""The Bayes rule for classes that are each a mixture of normal densities."""

from typing import Any

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Integers, Labels
from minrisk.decision.bayes import Priors
from minrisk.densities.class_mixtures import ClassMixtures


class MixtureDiscriminant(BayesClassifier):
    """The Bayes rule for classes that are curved, skewed or in several parts.

    Each class's density is the average of several normal mixtures with full covariances. What is
    left to "auto" is chosen on held-out rows, leaving out whole `groups`.

    Parameters
    ----------
    n_components : int or "auto"
        For each class; a small class gets fewer. "auto" tries 1, 2, 4, 8 and 16, and 1 alone is
        the quadratic discriminant.
    priors : {label: p}, "equal" or None
    smoothing : float or "auto"
        The share of each column's within-class variance that is added to every component's.
    n_init : int
        The mixtures that are averaged, each from its own start.
    random_state : int, Generator or None

    Attributes
    ----------
    n_components_ : (K,) array
    smoothing_ : float
    density_ : ClassMixtures

    Examples
    --------
    >>> X = [[0], [1], [2], [20], [21], [22], [10], [11], [12], [30], [31], [32]]
    >>> rule = MixtureDiscriminant(2).fit(X, ["a"] * 6 + ["b"] * 6)
    >>> rule.predict([[1], [11], [21], [31]]).tolist()
    ['a', 'b', 'a', 'b']
    """

    density_: ClassMixtures

    def __init__(
        self,
        n_components: int | str = "auto",
        priors: Priors = None,
        *,
        smoothing: float | str = "auto",
        n_init: int = 4,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.priors = priors
        self.smoothing = smoothing
        self.n_init = n_init
        self.random_state = random_state

    @property
    def density(self) -> ClassMixtures:  # type: ignore[override]
        """The density before it is fitted, which shows that there is no `partial_fit`."""
        return ClassMixtures(**self._density_options())

    def _new_density(self, classes: Labels) -> ClassMixtures:
        return self.density

    @property
    def n_components_(self) -> Integers:
        return self.density_.n_components_

    @property
    def smoothing_(self) -> float:
        return self.density_.smoothing_
