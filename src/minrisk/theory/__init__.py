"""What follows from a known or fitted model: boundaries, the Bayes error, and bounds on it."""

from minrisk.theory.boundaries import Hyperplane, Quadric, boundary, signed_distance
from minrisk.theory.bounds import bhattacharyya_bound, chernoff_bound, chernoff_exponent
from minrisk.theory.discriminants import discriminant_values, likelihood_ratio_threshold
from minrisk.theory.limits import neighbor_error_bounds, separable_fraction
from minrisk.theory.model import sample
from minrisk.theory.regions import Region, decision_regions, thresholds
from minrisk.theory.risk import Risk, bayes_error, bayes_risk, rule_error, rule_risk
from minrisk.theory.volume import ellipsoid_volume

__all__ = [
    "Hyperplane",
    "Quadric",
    "Region",
    "Risk",
    "bayes_error",
    "bayes_risk",
    "bhattacharyya_bound",
    "boundary",
    "chernoff_bound",
    "chernoff_exponent",
    "decision_regions",
    "discriminant_values",
    "ellipsoid_volume",
    "likelihood_ratio_threshold",
    "neighbor_error_bounds",
    "rule_error",
    "rule_risk",
    "sample",
    "separable_fraction",
    "signed_distance",
    "thresholds",
]
