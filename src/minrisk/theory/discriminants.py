"""The quantities that the Bayes rule compares."""

import math

import numpy as np

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Data, Floats, log
from minrisk.core.errors import InputError, listed
from minrisk.core.inputs import check_rows
from minrisk.decision.policy import Loss
from minrisk.theory.model import conditional_risks, costs_of


def discriminant_values(classifier: BayesClassifier, X: Data, loss: Loss | None = None) -> Floats:
    """The discriminants of each row; the Bayes rule takes the largest.

    Parameters
    ----------
    classifier : BayesClassifier
    X : (n, d) array or data frame
    loss : {truth: {action: cost}}, optional

    Returns
    -------
    (n, K) or (n, A) array
        log P(k) + log p(x | k), in the order of `classes_`. With a loss, minus the conditional
        risk of each action, in the order in which the first class's row names them.

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1))
    >>> discriminant_values(model, [[0.0]]).round(3)
    array([[-1.612, -2.112]])
    >>> discriminant_values(model, [[0.5]], {0: {0: 0, 1: 1}, 1: {0: 4, 1: 0}})
    array([[-2. , -0.5]])
    """
    costs, density = costs_of(classifier, loss).costs, classifier.density_
    rows = check_rows(classifier, X)
    if loss is None:
        return density._fill(density._log_density, rows) + log(classifier.priors_)
    return -conditional_risks(classifier, rows, costs)


def likelihood_ratio_threshold(classifier: BayesClassifier, loss: Loss | None = None) -> float:
    """The value of p(x | second) / p(x | first) above which the second class is chosen.

    It is P(first) / P(second) times the regret of a false alarm over that of a miss.

    Parameters
    ----------
    classifier : BayesClassifier
        With two classes.
    loss : {truth: {action: cost}}, optional
        With two actions. Above the threshold, the one that suits the second class is taken.

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], 1), [0.8, 0.2])
    >>> likelihood_ratio_threshold(model, {0: {0: 0, 1: 1}, 1: {0: 8, 1: 0}})
    0.5
    """
    actions, costs = costs_of(classifier, loss)
    if costs.shape != (2, 2):
        raise InputError(
            "One threshold needs two classes and two actions. The classes are "
            f"{listed(classifier.classes_)}; the actions {listed(actions)}."
        )
    excess = costs[:, 1] - costs[:, 0]
    if np.sign(excess).prod() >= 0:
        best = listed([actions[costs.sum(axis=0).argmin()]])
        raise InputError(f"The action {best} never costs more than the other: nothing to decide.")
    false_alarm, miss = (classifier.priors_ * np.abs(excess)).tolist()
    return float(false_alarm / miss) if miss else math.inf
