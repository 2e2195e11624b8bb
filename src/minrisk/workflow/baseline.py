"""What a rule's figures have to be read against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minrisk.evaluation.assessment import Assessment


@dataclass(frozen=True)
class Baseline:
    """The evidence behind a held-out figure, and how well one can do with no measurements.

    Attributes
    ----------
    rows, samples : int
        The rows that were tested, and how many of them are independent.
    commonest, error : str, float
        The commonest class, and the error of always naming it.
    action, cost : str, float
        The best constant action, and its cost.
    """

    rows: int
    samples: int
    commonest: str
    error: float
    action: str
    cost: float

    @classmethod
    def of(cls, assessment: Assessment) -> Self:
        shares = np.bincount(assessment.codes, assessment.weights) / assessment.weights.sum()
        commonest = str(assessment.decision.classes[shares.argmax()])
        samples = np.count_nonzero(np.bincount(assessment.units))
        action, cost = assessment.best_constant
        return cls(
            len(assessment.codes),
            int(samples),
            commonest,
            float(1 - shares.max()),
            str(action),
            cost,
        )
