"""A window width by leave-one-out, with all trial widths served by one pass over the distances."""

import numpy as np

from minrisk.core.arrays import Floats, log
from minrisk.core.folds import repeats_by_chance, stratified_subset
from minrisk.core.inputs import Sample
from minrisk.core.moments import Moments
from minrisk.decision.bayes import posteriors
from minrisk.geometry.windows import WindowSums

_LEVELS = 40  # each narrower by sqrt(2)
_PAIRS = 5e7  # past this, only some rows take their turn at being left out
# The most log likelihood that a row can lose, so that a far one cannot set the width for all.
_WORST_ROW = {"gaussian": 30.0, "epanechnikov": 15.0, "hypercube": 15.0}


def choose_width(sums: WindowSums, points: Sample, window: str, priors: Floats | None) -> float:
    """The width of greatest likelihood or, given priors, of least Brier score.

    A row is left out with its group and its copies, or it would find its twin and the width would
    collapse. A classifier keeps the copies that few-valued columns must have.
    """
    (n, classes), counts = (len(points.X), len(points.classes)), points.class_weights
    moments = Moments.of(points.X, weights=points.weights, diagonal=True)
    widest = 4 * float(np.sqrt(moments.scatter.sum() / moments.weight[0]))
    if not widest:
        return 1.0
    units = points.units
    tried = stratified_subset(
        points.codes, int(np.clip(_PAIRS / n, 1000, 2**22 / classes / _LEVELS + 1000)), 0
    )
    keep_copies = priors is not None and repeats_by_chance(points.X, max(n, counts.sum()))
    logs = sums.left_out(
        points.X[tried], window, widest, _LEVELS, (units, units[tried]), keep_copies=keep_copies
    )
    codes, own = points.codes[tried], (np.arange(len(tried)), points.codes[tried])
    weights = points.row_weights[tried]
    weights = (
        weights / np.bincount(codes, weights)[codes] * (counts if priors is None else priors)[codes]
    )
    if priors is None:
        d = np.count_nonzero(moments.scatter)
        scores = logs[own] + d * np.arange(_LEVELS) * np.log(2) / 2
        best = scores.max(axis=1, keepdims=True)
        is_informative = np.isfinite(best[:, 0])
        losses = np.zeros(scores.shape)
        losses[is_informative] = np.minimum(
            best[is_informative] - scores[is_informative], _WORST_ROW[window]
        )
    else:
        evidence = logs.transpose(0, 2, 1).reshape(-1, classes) - log(
            np.where(counts > 0, counts, 1)
        )
        errors = posteriors(evidence, log(priors)).reshape(len(tried), _LEVELS, classes)
        errors[own[0], :, codes] -= 1
        losses = (errors**2).sum(axis=2)
    # A narrower window has to gain a quarter of one row's loss, or separable classes get a spike.
    level = _lowest_point(np.average(losses, axis=0, weights=weights), 0.25 / max(n, counts.sum()))
    return float(widest * 2 ** (-level / 2))


def _lowest_point(losses: Floats, tolerance: float) -> float:
    """The first level within a tolerance of the least loss, refined by a parabola if it dips."""
    best = int(np.argmax(losses <= losses.min() + tolerance))
    if not 0 < best < len(losses) - 1 or losses[best + 1] < losses[best]:
        return best
    before, here, after = losses[best - 1 : best + 2]
    return best + float((before - after) / (2 * (before - 2 * here + after)))
