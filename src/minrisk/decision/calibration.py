"""Settings that are read off held-out scores: a calibration of posteriors, and a cut."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats, log
from minrisk.core.blocks import serial_algebra
from minrisk.decision.bayes import leaders, posteriors, prior_weights
from minrisk.kernels.decisions import mix_in_priors
from minrisk.kernels.posteriors import normalise

_PLAIN_NEED = 10.0  # in log likelihood; chance gives as much once in 20,000 times
_LEAST_FLOOR = 1e-12


@dataclass(frozen=True)
class Calibration:
    """Raises the likelihoods to the power `sharpness`, and mixes in a share `floor` of the priors.

    The sharpness is one over a temperature. The floor allows for rows that the classifier gets
    wrong with full confidence, which would otherwise flatten every posterior. The most probable
    class never changes: if another would overtake it, it is raised to a bare lead.
    """

    sharpness: float = 1.0
    floor: float = 0.0

    def fill(
        self, evidence: Floats, log_priors: Floats, priors: Floats, ratios: Floats, out: Floats
    ) -> int:
        """Calibrate log posteriors `evidence + log_priors`, then change the priors by `ratios`.

        Returns the number of rows that have zero density in every class.
        """
        if self == Calibration():  # all in logs, so that a posterior that underflows can recover
            return normalise(evidence, 1.0, log_priors + log(ratios), False, out)
        offsets = self.sharpness * log_priors + _unsharpened(priors, self.sharpness)
        silent = normalise(evidence, self.sharpness, offsets, False, out)
        mix_in_priors(out, leaders(evidence, log_priors), max(self.floor, 1e-300), priors, ratios)
        return silent

    def posteriors(self, log_posteriors: Floats, priors: Floats) -> Floats:
        out, zeros = np.empty(log_posteriors.shape), np.zeros(len(priors))
        self.fill(as_floats(log_posteriors), zeros, priors, zeros + 1, out)
        return out

    @classmethod
    def fit(
        cls, log_posteriors: Floats, codes: Integers, priors: Floats, *, if_needed: bool = False
    ) -> Self:
        """By maximum likelihood, with a weak prior for no change, which decides if none errs."""
        from scipy.optimize import minimize

        n, own = len(codes), np.arange(len(codes)) * len(priors) + codes
        weights, base = prior_weights(codes, priors), np.where(priors > 0, priors, 1)[codes]
        is_possible = np.isfinite(log_posteriors)
        logs = np.where(is_possible, log_posteriors, 0) - log(np.where(priors > 0, priors, 1))

        def deviance(point: Floats) -> tuple[float, Floats]:
            sharpness, floor = np.exp(point)
            sharpened = posteriors(log_posteriors, _unsharpened(priors, sharpness), power=sharpness)
            right = sharpened.take(own)
            likelihoods = (1 - floor) * right + floor * base
            pull = weights / likelihoods
            slope = right * (logs.take(own) - np.einsum("ik,ik->i", sharpened, logs))
            gradient = [
                2 * point[0] - (1 - floor) * sharpness * (pull * slope).sum(),
                -floor * (pull * (base - right)).sum(),
            ]
            return point[0] ** 2 - (weights * np.log(likelihoods)).sum(), np.array(gradient)

        # A posterior of exactly 0 is a claim that n rows cannot support.
        is_certain = not is_possible[:, np.unique(codes)].all()
        least = np.log(1 / (n + 2) if is_certain else _LEAST_FLOOR)
        bounds = [(-12, 4), (least, np.log(0.99))]
        with serial_algebra():  # L-BFGS-B wakes the BLAS threads for its tiny matrices
            start = [0, max(least, -4)]
            best = minimize(deviance, start, jac=True, bounds=bounds, method="L-BFGS-B")
        if (
            if_needed
            and not is_certain
            and deviance(np.array([0, least]))[0] < best.fun + _PLAIN_NEED
        ):
            return cls()
        sharpness, floor = np.exp(best.x).tolist()
        return cls(sharpness, floor if is_certain or floor * n > 0.01 else 0.0)


def _unsharpened(priors: Floats, sharpness: float) -> Floats:
    """What restores the priors' part of a log posterior that was multiplied by `sharpness`."""
    return (1 - sharpness) * log(np.where(priors > 0, priors, 1))


def cut_for(scores: Floats, weights: Floats, rate: float) -> float:
    """The least held-out score that a new row exceeds with a chance of at most `rate`.

    The new row counts as one more, so with fewer than 1 / rate rows this is their largest score.
    """
    order = np.argsort(scores)[::-1]
    above = np.cumsum(weights[order]) / weights.sum() * len(scores)
    allowed = rate * (len(scores) + 1) - 1
    return float(scores[order[min(int(np.searchsorted(above, allowed + 1e-9)), len(order) - 1)]])
