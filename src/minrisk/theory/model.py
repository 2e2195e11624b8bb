"""A model is a known or fitted `BayesClassifier`: priors, and a density for each class."""

from typing import Any

import numpy as np

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.core.arrays import Floats, Integers, Labels, log
from minrisk.core.errors import InputError, listed, require_count
from minrisk.core.inputs import require_fitted
from minrisk.core.labels import places_of
from minrisk.decision.bayes import posteriors
from minrisk.decision.policy import Loss, LossTable, Policy, loss_table


def require_model(classifier: BayesClassifier) -> None:
    """Refuse what does not give a density to every class that can occur."""
    if not isinstance(classifier, BayesClassifier):
        raise InputError(
            f"A {type(classifier).__name__} is not a model with priors and class densities. Give "
            "a fitted BayesClassifier, or BayesClassifier.known(density, priors)."
        )
    require_fitted(classifier)
    if (unseen := (classifier.density_.class_weights_ == 0) & (classifier.priors_ > 0)).any():
        raise InputError(f"The class {listed(classifier.classes_[unseen])} has no rows yet.")


def costs_of(classifier: BayesClassifier, loss: Loss | None) -> LossTable:
    """The checked loss of a checked model."""
    require_model(classifier)
    return loss_table(Policy(loss).loss, classifier.classes_)


def place_of(classifier: BayesClassifier, label: Any) -> int:
    return int(places_of(np.array([label], object), classifier.classes_)[0])


def evidence(classifier: BayesClassifier, rows: Floats) -> Floats:
    """log p(x | k), (n, K), up to a term that all classes share."""
    return classifier.density_._fill(classifier.density_._evidence, rows)


def conditional_risks(classifier: BayesClassifier, rows: Floats, costs: Floats) -> Floats:
    """R(a | x) = sum over k of P(k | x) cost(k, a), (n, A)."""
    return posteriors(evidence(classifier, rows), log(classifier.priors_)) @ costs


def draw(classifier: BayesClassifier, codes: Integers, random: np.random.Generator) -> Floats:
    """One random row of each of the classes that `codes` names."""
    if not hasattr(classifier.density_, "_draw"):
        name = type(classifier.density_).__name__
        raise InputError(f"This needs random rows, and a {name} density cannot draw any.")
    return classifier.density_._draw_each(codes, random)


def sample(
    classifier: BayesClassifier, n_samples: int, random_state: Any = 0
) -> tuple[Floats, Labels]:
    """Labelled random rows of a model: a class by its prior, then a row from its density.

    Parameters
    ----------
    classifier : BayesClassifier
    n_samples : int
    random_state : int, Generator or None

    Returns
    -------
    X : (n_samples, d) array
    y : (n_samples,) array

    Examples
    --------
    >>> import minrisk as mr
    >>> model = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 5], 1), [0, 1])
    >>> X, y = sample(model, 3)
    >>> X.shape, y
    ((3, 1), array([1, 1, 1]))
    """
    require_model(classifier)
    require_count("n_samples", n_samples)
    random = np.random.default_rng(random_state)
    codes = random.choice(len(classifier.classes_), n_samples, p=classifier.priors_)
    return draw(classifier, codes, random), classifier.classes_[codes]
