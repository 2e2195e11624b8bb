"""The methods that a study compares, simplest first, since the first of equals wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone, is_classifier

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
from minrisk.classifiers.linear.generalized import MOST_CENTRES, GeneralizedLinear
from minrisk.classifiers.linear.ho_kashyap import HoKashyap
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.classifiers.linear.metrics import is_worth_trying
from minrisk.classifiers.mixture import MixtureDiscriminant
from minrisk.classifiers.neighbors import KNearestNeighbors
from minrisk.classifiers.parzen import ParzenClassifier
from minrisk.core.errors import InputError, listed, require_choice
from minrisk.densities.bayesian import BayesianGaussian
from minrisk.densities.counts import Bernoulli, Multinomial
from minrisk.densities.independent import Independent
from minrisk.densities.neighborhood import METRICS
from minrisk.workflow.columns import Columns

_ON_REQUEST = "fisher", "perceptron", "relaxation", "widrow-hoff", "ho-kashyap"
_FORMULAS = "linear", "distance", "naive", "quadratic", "least-squares", "regularised", *_ON_REQUEST
_POLYNOMIAL_COLUMNS = 30
_MIXTURE_COLUMNS = 500
MOST_ROWS = {
    "potential": MOST_CENTRES,
    "parzen": 30_000,
    "polynomial": 30_000,
    "mixture": 100_000,
    "knn": 100_000,
    "entered": 100_000,
}
"""Past these, a method is fitted to a subsample."""

# A small ridge follows every row, and a large one smooths over classes that overlap.
_BUMPS = [
    ("laplacian", "medium", 0.5),
    ("laplacian", "medium", 0.01),
    ("gaussian", "wide", 0.5),
    ("gaussian", "wide", 0.01),
    ("gaussian", "medium", 0.03),
    ("gaussian", "narrow", 0.1),
]
_POTENTIAL_METRICS = "range", "euclidean", "rank", "mahalanobis", "relevant", "learned"
_UNNAMED = "metric", "bump", "width"


@dataclass(frozen=True, eq=False)
class Candidate:
    """A classifier, its family of methods, and the settings that set it apart there."""

    method: str
    classifier: Any
    settings: dict[str, Any]
    most_rows: int | None = None
    title: str | None = None
    is_slow: bool = False  # so slow that, beside other methods, it gets fewer and larger folds

    @property
    def name(self) -> str:
        short = ", ".join(
            value if key in _UNNAMED and isinstance(value, str) else f"{key}={value}"
            for key, value in self.settings.items()
        ).replace("n_neighbors=", "k=")
        return self.title or (f"{self.method} ({short})" if short else self.method)

    @property
    def is_formula(self) -> bool:
        return self.method in _FORMULAS

    @property
    def is_entered(self) -> bool:
        return self.method == "entered"

    @property
    def is_fixed_potential(self) -> bool:
        """Whether it tunes nothing, so that its held-out scores have a closed form."""
        is_plain = self.method == "potential" and "n_centers" not in self.settings
        return is_plain and "auto" not in self.settings.values()


def entered(classifiers: Any) -> list[Candidate]:
    """A user's own classifiers: a list, or {name: classifier}."""
    if not isinstance(classifiers, Mapping):
        given = classifiers if isinstance(classifiers, list | tuple) else [classifiers]
        classifiers = {" ".join(repr(each).split()): each for each in given}
    for each in classifiers.values():
        if isinstance(each, type) or not (hasattr(each, "get_params") and is_classifier(each)):
            raise InputError(f"{each!r} is not a scikit-learn classifier.")
    most = MOST_ROWS["entered"]
    return [Candidate("entered", clone(c), {}, most, str(name)) for name, c in classifiers.items()]


def _mixed(columns: Columns) -> Classifier:
    """Naive Bayes in which the 0/1 columns of one text column are a single draw."""
    text = [(p, Multinomial(1.0) if len(p) > 1 else Bernoulli((1, 1))) for p in columns.text_places]
    return BayesClassifier(Independent(text))


def _families(
    columns: Columns, rows: int, width: int
) -> dict[str, tuple[Classifier, list[dict[str, Any]]]]:
    metrics = [
        {"metric": metric} for metric in METRICS if metric != "mahalanobis" or width < 10 * rows
    ]
    neighbors = [{"n_neighbors": k} | metric for k in (9, 5, 3, 1) for metric in metrics]
    blends = [(1.0, 0.1), (1.0, 0.5), (0.5, 0.0), (0.5, 0.1), (0.1, 0.02), (0.0, 0.2)]
    potentials = [
        {"metric": metric, "bump": bump, "width": reach, "alpha": alpha}
        for metric in _POTENTIAL_METRICS
        if is_worth_trying(metric, rows, width)
        for bump, reach, alpha in _BUMPS
    ]
    return {
        "linear": (LinearDiscriminant(), [{}]),
        "distance": (MinimumDistance(), [{}]),
        "naive": (NaiveBayes(), [{}]),
        "mixed": (_mixed(columns), [{}]),
        "least-squares": (LeastSquares(), [{}]),
        "quadratic": (QuadraticDiscriminant(), [{}]),
        "regularised": (
            QuadraticDiscriminant(),
            [{"pooling": p, "shrinkage": s or "auto"} for p, s in blends],
        ),
        "bayesian": (BayesClassifier(BayesianGaussian()), [{}]),
        "polynomial": (GeneralizedLinear("polynomial"), [{}]),
        "mixture": (MixtureDiscriminant(), [{}]),
        "knn": (KNearestNeighbors(graded=True), neighbors),
        "parzen": (ParzenClassifier(), metrics),
        "potential": (GeneralizedLinear(n_centers=MOST_CENTRES), potentials),
        "fisher": (FisherDiscriminant(), [{}]),
        "perceptron": (Perceptron(), [{}]),
        "relaxation": (Relaxation(), [{}]),
        "widrow-hoff": (WidrowHoff(), [{}]),
        "ho-kashyap": (HoKashyap(), [{}]),
    }


def candidates(
    method: str | None,
    settings: Mapping[str, Any],
    columns: Columns,
    rows: int,
    width: int | None = None,
) -> list[Candidate]:
    """Those of one method, or of all, that `rows` training rows can fit, with settings changed.

    `width` is the number of columns that will be selected, if not all.
    """
    count = width or len(columns.coded)
    families = _families(columns, rows, count)
    if method is not None:
        require_choice("The method", method, families)
        if method == "mixed" and width:
            raise InputError("The method 'mixed' cannot select its columns. Try 'naive'.")
        families = {method: families[method]}
    else:
        is_unfit = dict.fromkeys(_ON_REQUEST, True) | {
            "polynomial": count > _POLYNOMIAL_COLUMNS,
            "mixture": count > _MIXTURE_COLUMNS,
            "mixed": bool(width) or not columns.levels,
        }
        families = {name: family for name, family in families.items() if not is_unfit.get(name)}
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
                ready = clone(classifier).set_params(**paths)
                is_slow = method is None and name in ("mixture", "parzen")
                candidate = Candidate(name, ready, values, MOST_ROWS.get(name), is_slow=is_slow)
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
