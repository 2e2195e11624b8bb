"""Statistical pattern recognition: rules that respect costs and priors, with an honest error.

Names are loaded on first use, so that importing the package is quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minrisk import densities as densities

_HOMES = {
    "classifiers.bayes": ["BayesClassifier"],
    "classifiers.gaussian": [
        "LinearDiscriminant",
        "MinimumDistance",
        "NaiveBayes",
        "QuadraticDiscriminant",
    ],
    "classifiers.neighbors": ["KNearestNeighbors"],
    "core.errors": ["InputError"],
    "core.moments": ["Moments"],
    "evaluation.held_out": ["held_out"],
    "evaluation.scores": ["HeldOut"],
    "files.tables": ["read"],
}
_MODULES = {name: home for home, names in _HOMES.items() for name in names}
_PACKAGES = ["densities"]

__all__ = [*_MODULES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"minrisk.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("minrisk")
    if name not in _MODULES:
        raise AttributeError(f"module 'minrisk' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"minrisk.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
