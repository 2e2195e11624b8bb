"""The methods that a study compares, simplest first, since the first of equals wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone

from minrisk.classifiers.base import Classifier
from minrisk.classifiers.bayes import BayesClassifier
from minrisk.classifiers.gaussian import (
    LinearDiscriminant,
    MinimumDistance,
    NaiveBayes,
    QuadraticDiscriminant,
)
from minrisk.classifiers.linear.corrective import Perceptron, Relaxation, WidrowHoff
from minrisk.classifiers.linear.fisher import FisherDiscriminant
from minrisk.classifiers.linear.generalized import GeneralizedLinear
from minrisk.classifiers.linear.ho_kashyap import HoKashyap
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.classifiers.neighbors import KNearestNeighbors
from minrisk.classifiers.parzen import ParzenClassifier
from minrisk.core.errors import InputError, listed, require_choice
from minrisk.densities.bayesian import BayesianGaussian
from minrisk.densities.counts import Bernoulli, Multinomial
from minrisk.densities.independent import Independent
from minrisk.densities.neighborhood import METRICS
from minrisk.workflow.columns import Columns

_ON_REQUEST = "fisher", "perceptron", "relaxation", "widrow-hoff", "ho-kashyap"
_POLYNOMIAL_COLUMNS = 30


@dataclass(frozen=True)
class Candidate:
    """A classifier, its family of methods, and the settings that set it apart there."""

    method: str
    classifier: Classifier
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        short = ", ".join(settings).replace("n_neighbors=", "k=").replace("metric=", "")
        return f"{self.method} ({short})" if short else self.method


def _mixed(columns: Columns) -> Classifier:
    """Naive Bayes in which the 0/1 columns of one text column are a single draw."""
    text = [(p, Multinomial(1.0) if len(p) > 1 else Bernoulli((1, 1))) for p in columns.text_places]
    return BayesClassifier(Independent(text))


def _families(columns: Columns) -> dict[str, tuple[Classifier, list[dict[str, Any]]]]:
    metrics = [{"metric": metric} for metric in METRICS]
    neighbors = [{"n_neighbors": k} | metric for k in (9, 5, 3, 1) for metric in metrics]
    return {
        "linear": (LinearDiscriminant(), [{}]),
        "distance": (MinimumDistance(), [{}]),
        "naive": (NaiveBayes(), [{}]),
        "mixed": (_mixed(columns), [{}]),
        "quadratic": (QuadraticDiscriminant(), [{}]),
        "bayesian": (BayesClassifier(BayesianGaussian()), [{}]),
        "least-squares": (LeastSquares(), [{}]),
        "polynomial": (GeneralizedLinear("polynomial"), [{}]),
        "knn": (KNearestNeighbors(graded=True), neighbors),
        "parzen": (ParzenClassifier(), metrics),
        "potential": (GeneralizedLinear(), [{}]),
        "fisher": (FisherDiscriminant(), [{}]),
        "perceptron": (Perceptron(), [{}]),
        "relaxation": (Relaxation(), [{}]),
        "widrow-hoff": (WidrowHoff(), [{}]),
        "ho-kashyap": (HoKashyap(), [{}]),
    }


def candidates(
    method: str | None, settings: Mapping[str, Any], columns: Columns, rows: int
) -> list[Candidate]:
    """Those of one method, or of all, that `rows` training rows can fit, with settings changed."""
    families = _families(columns)
    if method is not None:
        require_choice("The method", method, families)
        families = {method: families[method]}
    else:
        too_large = ["polynomial"] * (len(columns.coded) > _POLYNOMIAL_COLUMNS)
        families = {
            name: families[name] for name in families if name not in (*_ON_REQUEST, *too_large)
        }
    known = {name: _settable(classifier) for name, (classifier, _) in families.items()}
    if strangers := settings.keys() - (every := {key for keys in known.values() for key in keys}):
        raise InputError(f"There is no setting {listed(strangers)}, only {listed(sorted(every))}.")
    found: dict[str, Candidate] = {}
    for name, (classifier, variants) in families.items():
        for variant in variants:
            values = variant | {key: value for key, value in settings.items() if key in known[name]}
            if "n_neighbors" in settings or values.get("n_neighbors", 1) <= rows:
                usual = classifier.get_params()
                for key, value in values.items():
                    if isinstance(usual[known[name][key]], bool) and value not in (
                        0,
                        1,
                        "repeated",
                    ):
                        raise InputError(f"{key} must be true or false, not {value!r}.")
                paths = {known[name][key]: value for key, value in values.items()}
                candidate = Candidate(name, clone(classifier).set_params(**paths), values)
                found[candidate.name] = candidate
    return list(found.values())


def _settable(classifier: Classifier) -> dict[str, str]:
    """Each parameter that a user may set, and its path within the classifier."""
    paths = {path.removeprefix("density__"): path for path in classifier.get_params()}
    return {
        key: path
        for key, path in paths.items()
        if key not in ("priors", "density", "parts", "remainder", "basis", "trainer")
    }
