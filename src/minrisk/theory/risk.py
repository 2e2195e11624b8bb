"""The error and the risk of a rule under a model, by the most exact method that applies."""

from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import require_count
from minrisk.decision.policy import Loss
from minrisk.theory.boundaries import hyperplane_of
from minrisk.theory.crossings import Line
from minrisk.theory.grid import Choice, Grid, least_risk
from minrisk.theory.model import conditional_risks, costs_of, sample
from minrisk.theory.normals import deviations_along, diagonalise, normals_of, share_covariance
from minrisk.theory.rules import as_choice, require_same_columns

_SAMPLES = 200_000
_BATCH_CELLS = 2**22


class Risk(float):
    """An expected cost or an error rate: a float that also says how it was found.

    Attributes
    ----------
    method : "closed form", "quadrature" or "monte carlo"
    standard_error : float
        Of a Monte Carlo estimate; otherwise 0.
    """

    method: str
    standard_error: float

    def __new__(
        cls, value: float, method: str = "closed form", standard_error: float = 0.0
    ) -> Self:
        risk = super().__new__(cls, value)
        risk.method, risk.standard_error = method, float(standard_error)
        return risk


def bayes_error(
    classifier: BayesClassifier, *, n_samples: int = _SAMPLES, random_state: Any = 0
) -> Risk:
    """The least error rate that any rule can have under a model.

    Parameters
    ----------
    classifier : BayesClassifier
        Known or fitted. For a fitted one this is the error if the fit were the truth.
    n_samples, random_state
        For Monte Carlo, where neither a closed form nor quadrature applies.

    Examples
    --------
    >>> import minrisk as mr
    >>> error = bayes_error(mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1)))
    >>> round(error, 6), error.method
    (0.308538, 'closed form')
    """
    return bayes_risk(classifier, None, n_samples=n_samples, random_state=random_state)


def bayes_risk(
    classifier: BayesClassifier,
    loss: Loss | None,
    *,
    n_samples: int = _SAMPLES,
    random_state: Any = 0,
) -> Risk:
    """The least expected cost that any rule can have under a model.

    Parameters
    ----------
    classifier, n_samples, random_state
        As for `bayes_error`.
    loss : {truth: {action: cost}}

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1))
    >>> round(bayes_risk(model, {0: {0: 0, 1: 1}, 1: {0: 4, 1: 0}}), 4)
    0.4654
    """
    costs = costs_of(classifier, loss).costs
    require_count("n_samples", n_samples, 2)
    risk = _on_normal_line(classifier, costs)
    if risk is None:
        risk = _by_quadrature(classifier, costs, least_risk(classifier, costs))
    return _by_sampling(classifier, costs, None, n_samples, random_state) if risk is None else risk


def rule_error(
    classifier: BayesClassifier, rule: Any, *, n_samples: int = _SAMPLES, random_state: Any = 0
) -> Risk:
    """The error rate of any rule on rows that follow a model.

    Parameters
    ----------
    classifier, n_samples, random_state
        As for `bayes_error`.
    rule : an object with `predict`, or a function
        From rows (n, d) to their classes (n,).

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1))
    >>> round(rule_error(model, lambda X: X[:, 0] > 0), 4)
    0.3293
    """
    return rule_risk(classifier, rule, None, n_samples=n_samples, random_state=random_state)


def rule_risk(
    classifier: BayesClassifier,
    rule: Any,
    loss: Loss | None,
    *,
    n_samples: int = _SAMPLES,
    random_state: Any = 0,
) -> Risk:
    """The expected cost of any rule on rows that follow a model.

    Parameters
    ----------
    classifier, n_samples, random_state
        As for `bayes_error`.
    rule : an object with `predict`, or a function
        From rows (n, d) to their actions (n,).
    loss : {truth: {action: cost}}

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1))
    >>> loss = {0: {"pass": 0, "scrap": 1}, 1: {"pass": 4, "scrap": 0}}
    >>> round(rule_risk(model, lambda X: np.where(X[:, 0] > 0, "scrap", "pass"), loss), 4)
    0.5673
    """
    actions, costs = costs_of(classifier, loss)
    require_count("n_samples", n_samples, 2)
    require_same_columns(classifier, rule)
    choose = as_choice(rule, actions)
    risk = _of_hyperplane(classifier, costs, rule, choose)
    if risk is None:
        risk = _by_quadrature(classifier, costs, choose)
    if risk is None:
        risk = _by_sampling(classifier, costs, choose, n_samples, random_state)
    return risk


def _expected(priors: Floats, costs: Floats, masses: Floats, actions: Integers) -> float:
    """The sum of P(k) P(region | k) cost(k, the region's action); masses are (regions, K)."""
    return float(priors @ (masses.T * costs[:, actions]).sum(axis=1))


def _on_normal_line(classifier: BayesClassifier, costs: Floats) -> Risk | None:
    """The Bayes risk of normal classes that differ along one direction only."""
    shape, priors = normals_of(classifier), classifier.priors_
    if shape is None:
        return None
    if not shape.rank or len(priors) == 1:
        return Risk((priors @ costs).min())
    if shape.rank == 1:
        line = Line.of(shape)
    elif len(priors) == 2 and share_covariance(shape, 0, 1):
        line = Line(np.array([0, np.linalg.norm(diagonalise(shape, 0, 1)[0])]), np.ones(2))
    else:
        return None
    if (found := line.bayes_partition(priors, costs)) is None:
        return None
    return Risk(_expected(priors, costs, line.masses(found.cuts), found.actions))


def _of_hyperplane(
    classifier: BayesClassifier, costs: Floats, rule: Any, choose: Choice
) -> Risk | None:
    """The risk of a two-class linear rule, whose discriminant is normal in each normal class."""
    shape, plane = normals_of(classifier), hyperplane_of(rule)
    if shape is None or plane is None or len(plane.weights) != classifier.n_features_in_:
        return None
    deviations, margins = deviations_along(shape, plane.weights), plane(shape.means)
    if not deviations.all():
        return None
    # A rule may have coef_ and yet decide otherwise, so it is asked what it does on each side,
    # from just clear of the rounding in its intercept to far out, and at typical rows.
    rounding = 16 * np.finfo(float).eps * (np.abs(shape.means) @ np.abs(plane.weights)).max()
    steps = np.geomspace(1e-6, 10, 30) * deviations[0] + 2 * rounding
    normal = plane.weights / (plane.weights @ plane.weights)
    across = shape.means[0] + np.outer(np.r_[-steps, steps] - margins[0], normal)
    rows = np.vstack([across, sample(classifier, 500)[0]])
    values, chosen = plane(rows), choose(rows)
    below, above = np.unique(chosen[values < -rounding]), np.unique(chosen[values > rounding])
    if len(below) != 1 or len(above) != 1:
        return None
    masses = ndtr(np.outer([-1, 1], margins / deviations))
    return Risk(_expected(classifier.priors_, costs, masses, np.r_[below, above]))


def _by_quadrature(classifier: BayesClassifier, costs: Floats, choose: Choice) -> Risk | None:
    if classifier.n_features_in_ != 1:
        return None
    grid = Grid.of(classifier)
    if (found := grid.partition(choose)) is None or (masses := grid.masses(found.cuts)) is None:
        return None
    return Risk(_expected(classifier.priors_, costs, masses, found.actions), "quadrature")


def _by_sampling(
    classifier: BayesClassifier, costs: Floats, choose: Choice | None, n: int, random_state: Any
) -> Risk:
    """The mean conditional risk, which varies less than the cost against a drawn label does."""
    random, risks = np.random.default_rng(random_state), np.empty(n)
    size = max(1, _BATCH_CELLS // (classifier.n_features_in_ + sum(costs.shape)))
    for batch in np.split(risks, range(size, n, size)):
        rows = sample(classifier, len(batch), random)[0]
        each = conditional_risks(classifier, rows, costs)
        chosen = each.argmin(axis=1) if choose is None else choose(rows)
        batch[:] = each[np.arange(len(rows)), chosen]
    return Risk(risks.mean(), "monte carlo", risks.std(ddof=1) / np.sqrt(n))
