"""What is asked of any classifier, ours or scikit-learn's."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import has_fit_parameter

from minrisk.classifiers.base import Classifier
from minrisk.classifiers.linear.machine import LinearMachine
from minrisk.core.arrays import Data, Floats, Integers, Labels, as_floats, log
from minrisk.core.errors import InputError
from minrisk.core.labels import encode, places_of
from minrisk.decision.bayes import leaders, resolve_priors

_PLAINLY = 5.0  # in log likelihood


def is_ours(estimator: Any) -> bool:
    """By its module: a user's subclass may fit in any way."""
    return isinstance(estimator, Classifier) and type(estimator).__module__.startswith("minrisk.")


def require_classifier(given: Any) -> None:
    """A clusterer's numbers could otherwise pass for classes."""
    is_estimator = hasattr(given, "__sklearn_tags__") and not isinstance(given, type)
    kinds = "classifier", None
    if not (is_estimator and hasattr(given, "predict") and get_tags(given).estimator_type in kinds):
        raise InputError(
            f"Give a classifier, such as LinearDiscriminant(), not {given!r}."
            + " A rule has its own method, `test`." * hasattr(given, "test")
        )


def fit_clone(estimator: Any, X: Data, y: Data, groups: Data) -> Any:
    """A fitted copy, which is told the groups if it holds rows out itself."""
    paths = [] if groups is None else _group_parameters(estimator)
    return clone(estimator).fit(X, y, **dict.fromkeys(paths, groups))


def _group_parameters(estimator: Any) -> list[str]:
    if hasattr(estimator, "steps"):
        return [f"{n}__{path}" for n, step in estimator.steps for path in _group_parameters(step)]
    return ["groups"] * has_fit_parameter(estimator, "groups")


def log_posteriors(classifier: Any, X: Data) -> Floats:
    """From the classifier's own logarithms where they are known to be exact."""
    if isinstance(classifier, Classifier):
        return classifier.predict_log_proba(X)
    return log(classifier.predict_proba(X))


def rows_of(rows: Integers, *tables: Data) -> list[Data]:
    return [None if table is None else _safe_indexing(table, rows) for table in tables]


def scored(fitted: Any, X: Data, classes: Labels) -> tuple[Integers, Floats]:
    """The predicted classes and the log posteriors, among classes that it may not all know."""
    if not hasattr(fitted, "predict_proba"):
        chosen = encode(fitted.predict(X), classes)[1]
        return chosen, log(chosen[:, None] == np.arange(len(classes)))
    logs = own = log_posteriors(fitted, X)
    if not np.array_equal(fitted.classes_, classes):
        logs = np.full((len(own), len(classes)), -np.inf)
        logs[:, places_of(np.asarray(fitted.classes_), classes)] = own
    if not is_ours(fitted):  # which may predict another class than its most probable
        return encode(fitted.predict(X), classes)[1], as_floats(logs)
    return leaders(logs), logs


def own_priors(estimator: Any, classes: Labels, codes: Integers) -> Floats:
    """The priors that an estimator's posteriors assume once it is fitted to these labels."""
    counts = as_floats(np.bincount(codes, minlength=len(classes)))
    if isinstance(estimator, LinearMachine):
        return estimator._assumed_priors(classes, counts)
    if hasattr(estimator, "steps"):
        return own_priors(estimator.steps[-1][1], classes, codes)
    if hasattr(estimator, "policy"):
        if getattr(estimator.policy, "priors", None) is None:
            return own_priors(estimator.classifier, classes, codes)
        return resolve_priors(estimator.policy.priors, classes, counts)
    if (weights := getattr(estimator, "class_weight", None)) is not None:
        weights = "balanced" if isinstance(weights, str) else weights
        counts = counts * compute_class_weight(weights, classes=classes, y=classes[codes])
    priors = getattr(estimator, "priors", getattr(estimator, "class_prior", None))
    if priors is None and not getattr(estimator, "fit_prior", True):
        priors = "equal"
    return resolve_priors(priors, classes, counts)


def likeliest_priors(declared: Floats, held_out_logs: Floats, codes: Integers) -> Floats:
    """The declared priors, unless held-out posteriors plainly assume the shares, or equal ones.

    Class weights shift the posteriors of some classifiers and not of others, and a search or an
    ensemble can hide them.
    """
    shares = np.bincount(codes, minlength=len(declared)) / len(codes)
    if not (shares.all() and declared.all()):
        return declared
    options = declared, shares, np.full(len(shares), 1 / len(shares))
    chances = np.exp(held_out_logs)
    right = chances.take(np.arange(len(codes)) * len(shares) + codes)
    fits = [
        np.log(right * ratios[codes] / (chances @ ratios) + 1e-3).sum()
        for ratios in shares / np.array(options)
    ]
    return as_floats(options[int(np.argmax(np.add(fits, [_PLAINLY, 0, 0])))])
