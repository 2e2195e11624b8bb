"""Measures of how well a number of clusters suits the rows."""

import numpy as np

from minrisk.clustering.refinement import best_splits, search
from minrisk.core.arrays import Floats, as_floats
from minrisk.core.blocks import map_blocks
from minrisk.geometry.kmeans import Partition, Points

_REFERENCES = 10


def partitions(points: Points, most: int, rng: np.random.Generator) -> list[Partition]:
    """The k-means partitions into 1 to `most` clusters."""
    return [search(points, points.seed(count, rng), rng) for count in range(1, most + 1)]


def by_chance(scores: Floats, most: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The means and standard errors, (2, most), of the log error and log separation in a box.

    The box is uniform, lies on the principal axes, on which `scores` are, and has the rows' own
    covariance. One that only enclosed them would be stretched by their tails, and hide two
    clusters that differ in one column of two.
    """
    lengths, generators = np.linalg.norm(scores, axis=0), rng.spawn(_REFERENCES)

    def of_reference(number: slice) -> Floats:
        own = generators[number.start]
        box = own.random(scores.shape)
        points = Points(np.linalg.qr(box - box.mean(axis=0)).Q * lengths)
        found = partitions(points, most, own)
        return np.log(
            [[each.error for each in found], [separation(points, each) for each in found]]
        )

    logs = np.array(list(map_blocks(of_reference, _REFERENCES, 1)))
    noise = logs.std(axis=0, ddof=1) * np.sqrt(1 + 1 / _REFERENCES)
    # Among many counts, some would show too little spread by luck.
    return logs.mean(axis=0), np.maximum(noise, np.median(noise[:, 1:], axis=1, keepdims=True))


def duda_hart(points: Points, partition: Partition) -> float:
    """The largest z of the test for splitting any one cluster in two.

    Splitting n rows of one round normal cloud saves a share of their error that is about normal,
    with mean 2 / (pi d) and variance 2 (1 - 8 / (pi^2 d)) / (n d).
    """
    d, can_split = points.X.shape[1], partition.errors > 0
    gains = best_splits(points, partition.labels, partition.means)[1]
    shares, n = gains[can_split] / partition.errors[can_split], partition.weight[can_split]
    z = (shares - 2 / (np.pi * d)) / np.sqrt(2 * (1 - 8 / (np.pi**2 * d)) / (n * d))
    return float(z.max()) if len(z) else 0.0


def separation(points: Points, partition: Partition) -> float:
    """How many standard deviations, along the line between them, part the two closest means.

    The halves of a normal cloud are 2.65 apart, and those of a uniform one 3.46.
    """
    means, count = partition.means, len(partition.centres)
    if count == 1 or not partition.weight.all():
        return np.nan
    squares, variances = np.empty((2, count, count))
    for k in range(count):
        lines = means - means[k]
        along = (points.X[partition.labels == k] - means[k]) @ lines.T
        squares[k], variances[k] = np.square(lines).sum(axis=1), np.square(along).mean(axis=0)
    pairs = np.triu_indices(count, 1)
    deviations = np.sqrt((variances + variances.T)[pairs] / 2)
    return float((squares[pairs] / np.maximum(deviations, 1e-15 * squares[pairs])).min())


def knee(errors: Floats) -> int:
    """The count whose error is farthest below the chord from the first error to the last."""
    return int(as_floats(np.linspace(errors[0], errors[-1], len(errors)) - errors).argmax()) + 1
