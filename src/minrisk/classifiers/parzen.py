"""The Bayes rule over Parzen's estimates."""

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Labels
from minrisk.decision.bayes import Priors
from minrisk.densities.parzen import Parzen


class ParzenClassifier(BayesClassifier):
    """Chooses the class with most weight in a window around the row.

    The automatic width has the least leave-one-out Brier score. Where a hypercube or Epanechnikov
    window is empty, the posteriors are the priors, and `MinimumRisk` calls the row `unknown`.

    Parameters
    ----------
    bandwidth, window, metric, schedule, rtol
        As for `minrisk.densities.Parzen`.
    priors : {label: p}, "equal" or None

    Examples
    --------
    >>> rule = ParzenClassifier().fit([[0], [1], [2], [7], [8], [9]], list("aaabbb"))
    >>> rule.predict([[3], [6]]).tolist()
    ['a', 'b']
    """

    density_: Parzen

    def __init__(
        self,
        bandwidth: float | str = "auto",
        window: str = "gaussian",
        metric: str = "scaled",
        priors: Priors = None,
        *,
        schedule: bool = False,
        rtol: float = 0.0,
    ) -> None:
        self.bandwidth = bandwidth
        self.window = window
        self.metric = metric
        self.priors = priors
        self.schedule = schedule
        self.rtol = rtol

    def _new_density(self, classes: Labels) -> Parzen:
        return Parzen(criterion="classification", **self._density_options())

    @property
    def bandwidth_(self) -> float:
        return self.density_.bandwidth_
