"""A policy bound to the classes of a classifier: the decision as a pure function."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from minrisk.core.arrays import Floats, Integers, Labels, as_floats
from minrisk.core.blocks import block_size, fill_blocks
from minrisk.core.errors import InputError, listed
from minrisk.decision.bayes import meant_classes, resolve_priors
from minrisk.decision.calibration import Calibration, cut_for
from minrisk.decision.decision import Cause, Decision
from minrisk.decision.policy import Policy, loss_table
from minrisk.kernels.decisions import least_risk
from minrisk.kernels.products import as_panels


@dataclass(frozen=True, eq=False)
class Terms:
    """Everything that a decision needs besides the evidence.

    Attributes
    ----------
    classes : (K,) array
    actions, costs : (A,) and (K, A) arrays
    priors, own_priors : (K,) arrays
        Those of use, and those that the classifier's posteriors assume.
    cut : float
        A row is doubtful if its `doubts` are above this.
    """

    policy: Policy
    classes: Labels
    actions: Labels
    costs: Floats
    priors: Floats
    own_priors: Floats
    cut: float

    @classmethod
    def of(cls, policy: Policy, classes: Labels, own_priors: Floats) -> Self:
        priors = (
            own_priors
            if policy.priors is None
            else resolve_priors(policy.priors, classes, own_priors)
        )
        if (impossible := (own_priors == 0) & (priors > 0)).any():
            names = listed(classes[impossible])
            raise InputError(f"The classifier rules out {names}, so its prior must be 0.")
        cut = np.inf if policy.reject_cost is None else float(policy.reject_cost)
        return cls(policy, classes, *loss_table(policy.loss, classes), priors, own_priors, cut)

    @property
    def given_priors(self) -> Floats | None:
        """The priors of use, if the policy states them."""
        return None if self.policy.priors is None else self.priors

    @property
    def fallback(self) -> int | None:
        """The place of the policy's `otherwise` among the actions, if it is one of them."""
        if (otherwise := self.policy.otherwise) is None:
            return None
        meant = meant_classes([otherwise], self.actions)
        return self.actions.tolist().index(meant[otherwise]) if meant else None

    @property
    def otherwise(self) -> Any:
        place = self.fallback
        return self.policy.otherwise if place is None else self.actions.tolist()[place]

    @property
    def doubt_name(self) -> str:
        return "avoidable risk" if self._ranks_by_regret else "risk"

    @property
    def _ranks_by_regret(self) -> bool:
        return self.policy.max_review is not None and bool(self.costs.min(axis=1).any())

    def doubts(self, posteriors: Floats, action: Integers, risk: Floats) -> Floats:
        """The risk; under `max_review`, only the part that knowing the class would avoid.

        A row that is certain to need a costly action gains nothing from a review.
        """
        if not self._ranks_by_regret:
            return risk
        regrets = self.costs.T - self.costs.min(axis=1)
        return as_floats(np.einsum("ik,ik->i", posteriors, regrets[action]))

    def with_review_cut(self, log_posteriors: Floats, weights: Floats, share: float) -> Self:
        """With the cut that leaves at most that share of such rows doubtful."""
        cut = cut_for(self.decide(log_posteriors).doubts, weights, share)
        is_same_scale = self.policy.reject_cost is not None and not self._ranks_by_regret
        return replace(self, cut=max(cut, self.cut) if is_same_scale else cut)

    @cached_property
    def _ratios(self) -> Floats:
        return self.priors / np.where(self.own_priors > 0, self.own_priors, np.inf)

    @cached_property
    def _priced(self) -> tuple[Floats, int]:
        rows = self.costs.T[: 0 if self.policy.loss is None else None]
        return as_panels(rows), len(rows)

    def fill(
        self, evidence: Floats, log_priors: Floats, calibration: Calibration, *arrays: Any
    ) -> None:
        """Decide a block into a `Decision`'s arrays, in which some causes may already be set.

        `evidence + log_priors` is the classifier's log posterior up to a term in each row.
        """
        posteriors, chosen, action, risk, causes = arrays
        if calibration.fill(evidence, log_priors, self.own_priors, self._ratios, posteriors):
            is_silent = ~np.isfinite(evidence + log_priors).any(axis=1)
            causes[is_silent & (causes == Cause.NONE)] = Cause.IMPOSSIBLE
        least_risk(posteriors, *self._priced, chosen, action, risk)
        if causes.any() and (empty := causes == Cause.EMPTY).any():
            risks = self.priors @ self.costs
            posteriors[empty], chosen[empty] = self.priors, self.priors.argmax()
            action[empty], risk[empty] = risks.argmin(), risks.min()
        if self.cut < np.inf:
            is_doubtful = self.doubts(posteriors, action, risk) > self.cut
            if self.policy.reject_cost is not None:
                is_doubtful &= risk > self.policy.reject_cost
            causes += is_doubtful & (causes == Cause.NONE)

    def decide(self, log_posteriors: Floats, causes: Integers | None = None) -> Decision:
        """Decide rows from log posteriors (n, K) that need no calibration."""
        decision = Decision.blank(self, len(log_posteriors))
        if causes is not None:
            decision.causes[:] = causes
        zeros = np.zeros(len(self.classes))
        fill_blocks(
            lambda block, *arrays: self.fill(block, zeros, Calibration(), *arrays),
            log_posteriors,
            *decision.arrays,
            size=block_size(2 * len(zeros)),
        )
        return decision
