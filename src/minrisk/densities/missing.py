"""The moments that rows with missing cells are expected to have, by EM under class Gaussians."""

import functools
from collections.abc import Callable

import numpy as np

from minrisk.core.arrays import Floats, Numbers, as_floats
from minrisk.core.blocks import block_size, map_blocks
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.core.scattered import Rows
from minrisk.geometry.covariance import Recipe, inverse_cholesky
from minrisk.geometry.subspace import column_variances, reciprocal
from minrisk.kernels.gaps import fill_gaps
from minrisk.kernels.moments import add_observed_cells

# All in standardised units.
_RIDGE = 1e-9  # lets a singular covariance be inverted
_NULL = 1e-7  # a variance below this is what the ridge left in a direction that does not vary
_TOLERANCE = 1e-7
_MAX_STEPS = 200
_THIN_STEPS = 30  # with no maximum to find, the exact fixed point is of no use


def observed_cells(sample: Sample) -> Moments:
    """The moments of the cells that are present, with a group for each class and column."""
    seen, mean, scatter = np.zeros((3, len(sample.classes), sample.X.shape[1]))
    add_observed_cells(as_floats(sample.X), sample.codes, sample.row_weights, seen, mean, scatter)
    return Moments(seen.ravel(), mean.reshape(-1, 1), scatter.reshape(-1, 1))


def independent_moments(complete: Moments, incomplete: Rows, pooling: float) -> Moments:
    """Expected diagonal moments if the columns are independent, where EM has a closed form."""
    shape, by_cell = complete.mean.shape, (complete.mean, complete.squares)
    cells = Moments(complete.weight.repeat(shape[1]), *(a.reshape(-1, 1) for a in by_cell))
    cells += incomplete.total(observed_cells)
    seen, mean, scatter = (a.reshape(shape) for a in (cells.weight, cells.mean, cells.scatter))
    weight, share = complete.weight + incomplete.class_weights, reciprocal(seen.sum(axis=0))
    origin = np.take_along_axis(mean, seen.argmax(axis=0)[None], axis=0)
    # A class that never shows a column is like the others there.
    mean = np.where(seen > 0, mean, origin + (seen * (mean - origin)).sum(axis=0) * share)
    blend, unseen = np.where(seen > 0, pooling, 1), np.maximum(weight[:, None] - seen, 0)
    # Solves total = scatter + unseen * ((1 - blend) * total / weight + blend * pooled).
    gain = weight[:, None] * reciprocal(seen + blend * unseen)
    pooled = (gain * scatter).sum(axis=0) * reciprocal((gain * seen).sum(axis=0))
    return Moments(weight, mean, gain * (scatter + unseen * blend * pooled))


def expected_moments(complete: Moments, incomplete: Rows, recipe: Recipe, copies: float) -> Moments:
    """The moments of complete and incomplete rows together, at the maximum of the likelihood.

    With no more complete rows than columns the likelihood has no maximum. The gaps are then
    inferred from a covariance that has been given d rows' worth of a steadier one. A unit of weight
    counts as `copies` rows.
    """
    start = independent_moments(complete, incomplete, recipe.pooling)
    if recipe.is_diagonal:
        return start
    (classes, d), n = start.mean.shape, start.weight.sum()
    variances = column_variances(start, start.scatter.sum(axis=0) / n)
    deviations = np.sqrt(np.where(variances > 0, variances, 1))
    units, blend = np.outer(deviations, deviations), Recipe(pooling=recipe.pooling).blend
    r = max(1, int(np.count_nonzero(variances)))
    is_thin, prior = complete.weight * copies <= r, r / copies
    all_thin = complete.weight.sum() * copies < r + classes
    to_pooled = (is_thin * prior / (start.weight + prior))[:, None, None] * (recipe.pooling < 1)

    def precisions(moments: Moments) -> list[Floats]:
        own, pooled = blend(moments)
        if all_thin:
            pooled = pooled + prior / (n + prior) * (np.diag(variances) - pooled)
        own = pooled[None] if recipe.pooling == 1 else own + to_pooled * (pooled - own)
        return [_inverse(covariance / units) / units for covariance in own]

    # Starting from the complete rows keeps an exact relation between columns exact.
    shown = Moments(start.weight, start.mean, start.scatter[:, :, None] * np.eye(d))
    moments = shown if all_thin else complete
    means = (
        start.mean
        if all_thin
        else np.where(complete.weight[:, None] > 0, complete.mean, start.mean)
    )
    expect = _expectation(incomplete)
    for step in range(
        _THIN_STEPS if (is_thin.any() and recipe.pooling < 1) or all_thin else _MAX_STEPS
    ):
        earlier, moments = moments, complete + expect(means, precisions(moments))
        change = (
            (moments.scatter - earlier.scatter) * reciprocal(start.weight)[:, None, None] / units
        )
        shift = (moments.mean - means) / deviations * (start.weight > 0)[:, None]
        means = moments.mean
        if step and max(np.abs(change).max(), np.abs(shift).max()) < _TOLERANCE:
            break
    return without_ridge(moments, units)


def _expectation(rows: Rows) -> Callable[[Floats, list[Floats]], Moments]:
    """The E step, as a function of the classes' means and precisions."""
    if isinstance(rows, Sample):
        return functools.partial(_completed, _by_class(rows))
    return lambda *model: rows.total(lambda sample: _completed(_by_class(sample), *model))


def _by_class(sample: Sample) -> list[Sample]:
    return [sample[sample.codes == k] for k in range(len(sample.classes))]


def _completed(by_class: list[Sample], means: Floats, inverses: list[Floats]) -> Moments:
    parts = [
        completed_moments(rows.X, rows.row_weights, means[k], inverses[k % len(inverses)])
        for k, rows in enumerate(by_class)
    ]
    return Moments.stack(parts)


def without_ridge(moments: Moments, units: Floats) -> Moments:
    """Takes out the trace of variance that inferring gaps leaves where the rows have none."""
    pairs = zip(moments.scatter / units, moments.weight, strict=True)
    cleaned = np.array([_without_null(scatter, weight) for scatter, weight in pairs])
    return Moments(moments.weight, moments.mean, cleaned * units)


def _inverse(correlation: Floats) -> Floats:
    ridge = _RIDGE * np.maximum(correlation.diagonal(), 1)
    factor = inverse_cholesky(correlation + np.diag(ridge))
    assert factor is not None
    return factor.T @ factor


def completed_moments(X: Numbers, weights: Floats, mean: Floats, precision: Floats) -> Moments:
    """The E step for one Gaussian: the moments that the rows would be expected to have if whole."""
    d = len(mean)

    def of_block(block: slice) -> Moments:
        filled, spread = np.array(X[block], np.float64, order="C"), np.zeros((d, d))
        fill_gaps(filled, mean, precision, np.empty(len(filled)), weights[block], spread)
        moments = Moments.of(filled, weights=weights[block])
        return Moments(moments.weight, moments.mean, moments.scatter + spread)

    first, *rest = map_blocks(of_block, max(1, len(weights)), max(block_size(4 * d), 2 * d))
    return sum(rest, first)


def _without_null(scatter: Floats, weight: float) -> Floats:
    variances, axes = np.linalg.eigh(scatter)
    if variances[0] > _NULL * weight:
        return scatter
    axes *= (scatter.diagonal() > _NULL * weight)[:, None]
    return as_floats(axes * np.where(variances > _NULL * weight, variances, 0) @ axes.T)
