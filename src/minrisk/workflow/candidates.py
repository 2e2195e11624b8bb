"""The methods that a study compares, simplest first, since the first of equals wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from minrisk.classifiers.base import Classifier
from minrisk.classifiers.gaussian import (
    LinearDiscriminant,
    MinimumDistance,
    NaiveBayes,
    QuadraticDiscriminant,
)
from minrisk.classifiers.neighbors import KNearestNeighbors
from minrisk.core.errors import InputError, listed, require_choice
from minrisk.densities.neighborhood import METRICS


@dataclass(frozen=True)
class Candidate:
    """A classifier, and the name of its family of methods."""

    method: str
    classifier: Classifier

    @property
    def settings(self) -> dict[str, Any]:
        """What sets it apart within its family."""
        values, usual = self.classifier.get_params(), _FAMILIES[self.method][0].get_params()
        varied = ("n_neighbors", "metric") if self.method == "knn" else ()
        changed = [name for name in values if name != "priors" and values[name] is not usual[name]]
        return {name: values[name] for name in dict.fromkeys([*varied, *changed])}

    @property
    def name(self) -> str:
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        short = ", ".join(settings).replace("n_neighbors=", "k=").replace("metric=", "")
        return f"{self.method} ({short})" if short else self.method


_FAMILIES: dict[str, list[Classifier]] = {
    "linear": [LinearDiscriminant()],
    "distance": [MinimumDistance()],
    "naive": [NaiveBayes()],
    "quadratic": [QuadraticDiscriminant()],
    "knn": [KNearestNeighbors(k, metric, graded=True) for k in (9, 5, 3, 1) for metric in METRICS],
}


def candidates(method: str | None, settings: Mapping[str, Any], rows: int) -> list[Candidate]:
    """Those of one method, or of all, that `rows` training rows can fit, with settings changed."""
    if method is not None:
        require_choice("The method", method, _FAMILIES)
    families = {name: family for name, family in _FAMILIES.items() if method in (None, name)}
    known = {name for family in families.values() for name in family[0].get_params()} - {"priors"}
    if strangers := settings.keys() - known:
        raise InputError(f"There is no setting {listed(strangers)}, only {listed(sorted(known))}.")
    found: dict[str, Candidate] = {}
    for name, family in families.items():
        for classifier in family:
            values = classifier.get_params()
            values |= {key: value for key, value in settings.items() if key in values}
            if "n_neighbors" in settings or values.get("n_neighbors", 1) <= rows:
                candidate = Candidate(name, type(classifier)(**values))
                found[candidate.name] = candidate
    return list(found.values())
