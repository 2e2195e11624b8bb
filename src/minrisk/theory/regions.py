"""The thresholds and decision regions of a problem with one column."""

from typing import Any, NamedTuple

import numpy as np

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Floats
from minrisk.core.errors import InputError
from minrisk.decision.policy import Loss
from minrisk.theory.crossings import Intervals, Line
from minrisk.theory.grid import Grid, least_risk
from minrisk.theory.model import costs_of
from minrisk.theory.normals import normals_of


class Region(NamedTuple):
    """An interval, and the class or action that the Bayes rule chooses in it."""

    low: float
    high: float
    action: Any


def _partition(classifier: BayesClassifier, costs: Floats) -> Intervals:
    if (d := classifier.n_features_in_) != 1:
        raise InputError(f"Thresholds need a model of one column, not of {d}. See `boundary`.")
    if (shape := normals_of(classifier)) is not None:
        if not shape.rank:
            return Intervals(np.empty(0), np.array([(classifier.priors_ @ costs).argmin()]))
        line = Line.of(shape)
        if (exact := line.bayes_partition(classifier.priors_, costs)) is not None:
            return Intervals(line.origin + exact.cuts, exact.actions)
    if (found := Grid.of(classifier).partition(least_risk(classifier, costs))) is None:
        raise InputError("The decision changes too often to list. Use a smoother density.")
    return found


def thresholds(classifier: BayesClassifier, loss: Loss | None = None) -> Floats:
    """The values of the one column at which the Bayes decision changes, in ascending order.

    They are exact roots for normal classes under the zero-one loss, and for two normal classes
    under any loss. Otherwise they are found on a grid and bisected.

    Parameters
    ----------
    classifier : BayesClassifier
    loss : {truth: {action: cost}}, optional

    Returns
    -------
    (m,) array

    Examples
    --------
    >>> import minrisk as mr
    >>> thresholds(mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1)))
    array([0.5])
    """
    return _partition(classifier, costs_of(classifier, loss).costs).cuts


def decision_regions(classifier: BayesClassifier, loss: Loss | None = None) -> list[Region]:
    """The intervals between the `thresholds`, from left to right, each with its class or action.

    Parameters
    ----------
    classifier : BayesClassifier
    loss : {truth: {action: cost}}, optional

    Examples
    --------
    >>> import minrisk as mr
    >>> decision_regions(mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1)))
    [Region(low=-inf, high=0.5, action=0), Region(low=0.5, high=inf, action=1)]
    """
    actions, costs = costs_of(classifier, loss)
    cuts, chosen = _partition(classifier, costs)
    edges = [-np.inf, *cuts.tolist(), np.inf]
    return list(map(Region, edges[:-1], edges[1:], actions[chosen].tolist()))
