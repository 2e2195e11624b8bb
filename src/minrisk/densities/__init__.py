"""Class densities. Each models all K classes at once, and is a classifier by `BayesClassifier`."""

from minrisk.densities.base import Density
from minrisk.densities.gaussian import Gaussian

__all__ = ["Density", "Gaussian"]
