"""The Bayes step, from log evidence and priors to posteriors, as pure functions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from minrisk.core.arrays import Floats, Integers, Labels, as_floats
from minrisk.core.errors import InputError, listed
from minrisk.core.text import folded
from minrisk.kernels.posteriors import most_probable, normalise

Priors: TypeAlias = Mapping[Any, float] | Sequence[float] | Floats | str | None
_FORMS: tuple[Callable[[Any], Any], ...] = (lambda name: name), str, lambda name: folded(str(name))


def posteriors(
    evidence: Floats, log_priors: Floats, *, power: float = 1.0, logs: bool = False
) -> Floats:
    """P(k | x), or its logarithm, from log p(x | k) up to a term that all classes share.

    A row with zero density in every class gets the priors.

    >>> posteriors(np.log([[0.2, 0.1]]), np.log([0.25, 0.75])).round(3)
    array([[0.4, 0.6]])
    """
    out = np.empty(evidence.shape)
    normalise(as_floats(evidence), power, as_floats(log_priors), logs, out)
    return out


def leaders(evidence: Floats, log_priors: Floats | None = None) -> Integers:
    """The first class of greatest posterior in each row, (n,)."""
    chosen = np.empty(len(evidence), np.int64)
    offsets = np.zeros(evidence.shape[1]) if log_priors is None else log_priors
    most_probable(as_floats(evidence), offsets, chosen)
    return chosen


def meant_classes(names: Collection[Any], classes: Labels) -> dict[Any, Any]:
    """The class that each name means, if any: itself, its text, or that up to case and spacing.

    A class that is named exactly is not also meant by a looser name, and a name that could mean
    two classes means neither.
    """
    meant: dict[Any, Any] = {}
    for form in _FORMS:
        free_names, free_classes = (defaultdict[Any, list[Any]](list) for _ in range(2))
        taken = set(meant.values())
        for name in names:
            free_names[form(name)] += [name] * (name not in meant)
        for label in classes.tolist():
            free_classes[form(label)] += [label] * (label not in taken)
        for key, alike in free_names.items():
            if len(alike) == len(free_classes[key]) == 1:
                meant[alike[0]] = free_classes[key][0]
        if len(meant) == len(names):
            break
    return meant


def keys_by_class(names: Collection[Any], classes: Labels, what: str) -> list[Any]:
    """The name given to each class."""
    named = {label: name for name, label in meant_classes(names, classes).items()}
    keys = [named.get(label) for label in classes.tolist()]
    advice = f"The classes are {listed(classes)}."
    if strangers := [name for name in names if name not in keys]:
        raise InputError(f"There is no class {listed(strangers)} as named in {what}. {advice}")
    if absent := [label for label, key in zip(classes, keys, strict=True) if key is None]:
        raise InputError(f"The class {listed(absent)} is missing from {what}. {advice}")
    return keys


def resolve_priors(priors: Priors, classes: Labels, weights: Floats) -> Floats:
    """Priors in the order of the classes; None stands for their shares of the weights."""
    if priors is None:
        return as_floats(weights / weights.sum())
    if isinstance(priors, str):
        if priors != "equal":
            raise InputError(f"priors must be 'equal', None or one for each class, not {priors!r}.")
        return np.full(len(classes), 1 / len(classes))
    if isinstance(priors, Mapping):
        priors = [priors[key] for key in keys_by_class(priors, classes, "the priors")]
    shares, advice = as_floats(priors), f"The classes are {listed(classes)}."
    if shares.shape != classes.shape or not (shares >= 0).all():
        raise InputError(f"Give one prior from 0 to 1 for each class. {advice}")
    if abs(shares.sum() - 1) > 1e-6:
        raise InputError(f"The priors sum to {shares.sum():g}, not to 1. {advice}")
    return as_floats(shares / shares.sum())


def prior_weights(codes: Integers, priors: Floats, repeats: Integers | None = None) -> Floats:
    """Row weights that average 1, under which the classes present have the ratios of the priors."""
    weights = (
        priors[codes] / np.bincount(codes, repeats)[codes] * (1 if repeats is None else repeats)
    )
    if not weights.any():
        raise InputError("Every row is of a class whose prior is 0.")
    return as_floats(weights / weights.mean())


def estimate_priors(probabilities: Floats, priors: Floats) -> Floats:
    """The class shares of a batch by EM, from its posteriors (n, K) under other priors.

    The shares maximise the likelihood of the batch, if only they differ from training.
    """
    likelihoods = probabilities / np.where(priors > 0, priors, np.inf)
    shares = priors
    for _ in range(5000):
        earlier = shares
        shares = shares * ((1 / (likelihoods @ shares)) @ likelihoods) / len(likelihoods)
        if np.abs(shares - earlier).max() < 1e-8:
            break
    return as_floats(shares / shares.sum())
