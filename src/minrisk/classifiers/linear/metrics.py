"""The metrics of potential functions, and widths that suit them."""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg import blas

from minrisk.classifiers.linear.bases import Metric, Potentials, Ranking
from minrisk.classifiers.linear.ridge import OnEveryRow
from minrisk.core.arrays import Floats, as_floats
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.densities import neighborhood
from minrisk.densities.neighborhood import Scaling
from minrisk.geometry.affine import Affine
from minrisk.geometry.subspace import reciprocal, without_rounding

METRICS = (*neighborhood.METRICS, "range", "rank", "relevant", "learned")
WIDTHS = {"narrow": 0.35, "medium": 0.7, "wide": 1.5}
_SLOPE_ROWS = 1200
_SLOPE_CONTRASTS = 16
_MOST_LEARNED = 200  # columns
_MOST_RANKED = 1000  # columns, beyond which ranking costs more than all the rest


def is_worth_trying(metric: str, rows: int, columns: int) -> bool:
    """A metric with a weight for each pair of columns needs rows in plenty."""
    can_learn = columns <= _MOST_LEARNED and rows >= max(2 * columns, 40)
    worth = {"mahalanobis": rows >= 10 * columns, "rank": columns <= _MOST_RANKED}
    return (worth | {"relevant": can_learn, "learned": can_learn}).get(metric, True)


def fit_metric(name: str, sample: Sample) -> Metric:
    """One of `METRICS`, from complete rows."""
    if name in neighborhood.METRICS:
        return neighborhood.fit_metric(name, sample)
    if name == "rank":
        return Ranking.of(sample.X)
    scaling = _by_range(as_floats(sample.X[:: max(1, len(sample.X) // 20_000)]))
    if name == "range":
        return scaling
    points = placed(scaling, sample[stratified_subset(sample.codes, _SLOPE_ROWS, 0)])
    if name == "relevant":
        weights = _power(_slopes(points, np.eye(points.X.shape[1])), 0.5, 1e-3)
    else:
        within = Moments.of(points.X, points.codes, len(points.classes)).scatter.sum(axis=0)
        weights = _power(within, -0.25, 0.05)
        for _ in range(2):
            weights = _power(_slopes(points, weights), 0.25, 1e-3)
    return Affine(scaling.centre, as_floats(weights * scaling.factors), np.zeros(len(weights)))


def _by_range(X: Floats) -> Scaling:
    """A wild cell would stretch the range until its column no longer counted, so that is capped."""
    least, low, centre, high, most = np.quantile(
        X, [0, 0.01, 0.5, 0.99, 1], axis=0, method="nearest"
    )
    extents = np.where(high > low, np.minimum(most - least, 4 * (high - low)), most - least)
    return Scaling(centre, reciprocal(np.sqrt(without_rounding(extents**2, centre))))


def _power(matrix: Floats, power: float, floor: float) -> Floats:
    """Rows that scale each principal axis by a power of its eigenvalue, the mean one by 1."""
    values, axes = linalg.eigh(matrix)
    varying = np.count_nonzero(matrix.diagonal() > 1e-12 * values.max())
    relative = np.maximum(values, 0) * varying / (values.sum() or 1.0)
    return as_floats((axes * (relative + floor) ** power).T)


def _slopes(points: Sample, weights: Floats) -> Floats:
    """The scatter of the gradients of discriminants that are fitted in the metric `weights`.

    It is large along the directions in which the class changes, and small along noise.
    """
    points = replace(points, X=as_floats(blas.dgemm(1.0, points.X, weights, trans_b=True)))
    (n, d), width = points.X.shape, width_for("medium", "laplacian", points.X, len(points.X))
    basis = Potentials(None, points.X, width, "laplacian")
    charges = OnEveryRow(basis, points, np.arange(0)).solve(0.1).planes.weights
    contrasts = linalg.eigh(charges @ charges.T)[1][:, -_SLOPE_CONTRASTS:]
    charges, bumps = charges.T @ contrasts, basis.at(points.X)
    distances = -np.log(bumps)
    pulls = bumps / np.where(distances > 1e-6, distances, np.inf)  # a bump's tip has no slope
    moments = (charges[:, :, None] * points.X[:, None]).reshape(n, -1)
    slopes = blas.dgemm(1.0, pulls.T, moments).reshape(n, -1, d)
    slopes -= blas.dgemm(1.0, pulls.T, charges)[:, :, None] * points.X[:, None]
    rows = slopes.reshape(-1, d)
    return as_floats(weights.T @ blas.dgemm(1.0, rows, rows, trans_a=True) @ weights)


def placed(metric: Metric, sample: Sample) -> Sample:
    """The rows in the metric's coordinates."""
    return replace(sample, X=as_floats(sample.X) if metric is None else metric(as_floats(sample.X)))


def width_for(width: str | float, bump: str, points: Floats, rows: int) -> float:
    """A named width is a share of the points' radius. More rows support more detail."""
    if not isinstance(width, str):
        return width
    few = points[:: max(1, len(points) // 2000)]
    squares = np.zeros(len(few))
    for _ in range(2):  # twice, so that a wild row cannot move the centre
        centre = few[squares <= np.quantile(squares, 0.8)].mean(axis=0)
        squares = np.square(few - centre).sum(axis=1)
    radius = np.sqrt(np.minimum(squares, np.quantile(squares, 0.8) or np.inf).mean()) or 1.0
    return float(WIDTHS[width] * (3 if bump == "laplacian" else 1) * radius * (rows / 2000) ** -0.1)
