"""The held-out error or cost of a classifier as a criterion."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from minrisk.core.arrays import Floats, Integers, as_floats
from minrisk.core.folds import Split
from minrisk.core.inputs import Sample
from minrisk.core.progress import reporting_to
from minrisk.decision.bayes import leaders, posteriors
from minrisk.evaluation.foreign import is_ours, own_priors, scored
from minrisk.evaluation.held_out import held_out_each
from minrisk.evaluation.minimum_risk import MinimumRisk
from minrisk.evaluation.scores import HeldOut
from minrisk.features.criterion import Criterion, Features, in_batches
from minrisk.features.folded import shortcut_for


class Judge:
    """A classifier, and the policy that prices its decisions if it came in a `MinimumRisk`."""

    def __init__(self, estimator: Any) -> None:
        is_priced = isinstance(estimator, MinimumRisk)
        self.classifier = estimator.classifier if is_priced else estimator
        self.policy = estimator.policy if is_priced else None

    def held_out(self, sample: Sample, columns: Integers, splits: Sequence[Split]) -> HeldOut:
        """Its scores on some columns. One that takes no weights is fitted without them."""
        classifier = self.classifier
        sample = replace(sample, X=sample.X[:, columns], names=(), levels={})
        if sample.weights is None and is_ours(classifier):
            with reporting_to(lambda *_: None):
                return held_out_each([classifier], sample, splits)[0]
        parts, priors = [], own_priors(classifier, sample.classes, sample.codes)
        for train, test in splits:
            part = sample[train[sample.row_weights[train] > 0]]
            extras = {"sample_weight": part.weights, "groups": part.groups}
            given = {
                name: values
                for name, values in extras.items()
                if values is not None and has_fit_parameter(classifier, name)
            }
            fitted = clone(classifier).fit(part.X, sample.classes[part.codes], **given)
            chosen, logs = scored(fitted, sample.X[test], sample.classes)
            parts.append(replace(HeldOut.of(sample, test, logs, priors), chosen=chosen))
        return HeldOut.joined(parts)

    def losses(self, scores: HeldOut, sample: Sample) -> tuple[Floats, Floats]:
        """The error or cost of each tested row, and its weight."""
        weights = sample.row_weights[scores.rows]
        if self.policy is None:
            return as_floats(scores.is_wrong), weights
        assessment = scores.assess(self.policy)
        return assessment.losses, weights * assessment.weights

    def loss(self, scores: HeldOut, sample: Sample) -> float:
        losses, weights = self.losses(scores, sample)
        return float(losses @ weights / weights.sum())


class HeldOutLoss(Criterion):
    """Minus the loss over all the tested rows. Every subset is judged on the same splits."""

    is_monotone = False

    def __init__(
        self, estimator: Any, sample: Sample, features: Features, splits: Sequence[Split]
    ) -> None:
        super().__init__(features)
        self._judge, self._sample, self._splits = Judge(estimator), sample, splits
        self._shortcut = shortcut_for(self._judge.classifier, sample, features, splits)
        self._known: dict[bytes, float] = {}

    def scores(self, subsets: Integers) -> Floats:
        subsets = np.sort(subsets)
        keys = [subset.tobytes() for subset in subsets]
        if new := [place for place, key in enumerate(keys) if key not in self._known]:
            losses = self._losses(subsets[new])
            self._known.update(zip([keys[place] for place in new], losses.tolist(), strict=True))
        return -np.array([self._known[key] for key in keys])

    def _losses(self, subsets: Integers) -> Floats:
        losses, sample, judge = np.full(len(subsets), np.nan), self._sample, self._judge
        if self._shortcut is not None:
            batch = self._shortcut.batch(subsets.shape[1])
            losses = in_batches(self._quick_losses, subsets, batch)
        for place in np.flatnonzero(np.isnan(losses)):
            scores = judge.held_out(sample, self.features.columns(subsets[place]), self._splits)
            losses[place] = judge.loss(scores, sample)
        return losses

    def _quick_losses(self, subsets: Integers) -> Floats:
        """NaN where the shortcut would not equal a refit."""
        assert self._shortcut is not None
        sample, rows, judge = self._sample, self._shortcut.rows, self._judge
        joint, is_exact = self._shortcut.joint(self.features.columns(subsets))
        zeros, losses = np.zeros(len(sample.classes)), np.full(len(subsets), np.nan)
        if judge.policy is None:
            chosen = leaders(joint.reshape(-1, len(zeros))).reshape(joint.shape[:2])
            weights = sample.row_weights[rows]
            errors = weights @ (chosen != sample.codes[rows, None]) / weights.sum()
            return np.where(is_exact, errors, losses)
        priors = own_priors(judge.classifier, sample.classes, sample.codes)
        for place in np.flatnonzero(is_exact):
            logs = posteriors(joint[:, place], zeros, logs=True)
            losses[place] = judge.loss(HeldOut.of(sample, rows, logs, priors), sample)
        return losses

    def effort(self, size: int) -> float:
        n, k = len(self._sample.X), size * len(self.features.owners) / len(self)
        if self._shortcut is not None:
            return self._shortcut.effort(k) + (self._judge.policy is not None) * (2e-4 + 1e-7 * n)
        fits = len(self._splits)
        if fits == n and is_ours(self._judge.classifier) and not np.isnan(self._sample.X).any():
            fits = 2  # most leave a row out in closed form
        return fits * (1e-3 + 2e-8 * n * k)

    def reported(self, scores: Floats) -> Floats:
        return 0.0 - scores
