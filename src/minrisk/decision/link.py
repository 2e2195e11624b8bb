"""From discriminants on any scale to log posteriors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.decision.bayes import posteriors

_RIDGE = 0.1  # on the offsets, in rows
_LEAST = 1e-3  # sharpness, for a lead of typical size


@dataclass(frozen=True, eq=False)
class Link:
    """log P(k | x) = sharpness * g_k(x) + offsets[k], up to a term in each row.

    The offsets carry the base rates, which leaves the sharpness free to follow the evidence. If
    they would overtake the class of the greatest discriminant, it keeps a bare lead.
    """

    sharpness: float
    offsets: Floats

    def __call__(self, scores: Floats) -> Floats:
        logs = self.sharpness * scores + self.offsets
        leaders, rivals = scores.argmax(axis=1), logs.argmax(axis=1)
        rows = np.flatnonzero(leaders != rivals)
        own, other = (rows, leaders[rows]), (rows, rivals[rows])
        logs[own] = logs[other] + 1e-12 + 1e-5 * self.sharpness * (scores[own] - scores[other])
        return as_floats(logs)

    @classmethod
    def fit(cls, scores: Floats, codes: Integers, weights: Floats) -> Self:
        """The greatest likelihood of held-out scores (n, K), by Newton's method.

        One more row, as often wrong as right by a typical lead, keeps it finite where none errs.
        """
        (n, classes), own = scores.shape, (np.arange(len(codes)), codes)
        lead = float(np.average(np.ptp(scores, axis=1), weights=weights)) or 1.0
        scores, weights = scores / lead, weights * max(1, n / weights.sum())

        def loss(point: Floats) -> float:
            logs = posteriors(scores, point[1:], power=point[0], logs=True)
            prior = np.logaddexp(point[0] / 2, -point[0] / 2) + _RIDGE / 2 * point[1:] @ point[1:]
            return float(prior - (weights * logs[own]).sum())

        point = np.append(1.0, np.zeros(classes))
        for _ in range(60):
            chances, doubt = posteriors(scores, point[1:], power=point[0]), np.tanh(point[0] / 2)
            gaps = scores - (chances * scores).sum(axis=1, keepdims=True)
            pulls = weights[:, None] * chances
            gradient = np.append(
                doubt / 2 - (weights * gaps[own]).sum(),
                pulls.sum(axis=0) - np.bincount(codes, weights, classes) + _RIDGE * point[1:],
            )
            hessian = np.empty((classes + 1, classes + 1))
            hessian[0, 0] = (pulls * gaps**2).sum() + (1 - doubt**2) / 4 + 1e-9
            hessian[0, 1:] = hessian[1:, 0] = (pulls * gaps).sum(axis=0)
            hessian[1:, 1:] = np.diag(pulls.sum(axis=0) + _RIDGE) - pulls.T @ chances
            step = np.linalg.solve(hessian, gradient)
            if point[0] - step[0] < _LEAST:  # the scores say nothing, so only the offsets move
                step = np.append(point[0] - _LEAST, np.linalg.solve(hessian[1:, 1:], gradient[1:]))
            before = loss(point)
            while loss(point - step) > before + 1e-9 * abs(before):
                step /= 2
            point = point - step
            if np.abs(step).max() < 1e-9:
                break
        return cls(float(point[0]) / lead, point[1:])
