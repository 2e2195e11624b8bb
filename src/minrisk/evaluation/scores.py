"""Out-of-sample scores, from which every error rate, interval and table derives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, Labels, as_floats, log
from minrisk.core.folds import stratified_subset
from minrisk.core.inputs import Sample
from minrisk.decision.bayes import leaders, prior_weights
from minrisk.decision.calibration import Calibration, cut_for
from minrisk.decision.decision import Cause
from minrisk.decision.policy import Policy
from minrisk.decision.terms import Terms
from minrisk.evaluation.assessment import Assessment, class_errors
from minrisk.evaluation.intervals import Interval, are_independent, binomial_interval, mean_interval

if TYPE_CHECKING:
    import polars as pl

_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """What a classifier said of rows that it was not fitted on.

    Every figure pools all the rows, and none is an average over folds. If each row was tested
    once, they are in their original order.

    Attributes
    ----------
    classes : (K,) array
    codes, chosen : (n,) arrays
        The true and the predicted class of each row, as places in `classes`.
    log_posteriors : (n, K) array
    rows : (n,) array
        Which row of the data each is.
    units : (n,) array
        Rows with the same number, as those of one group, are not independent.
    priors : (K,) array
        The classifier's own, which its posteriors assume.
    shares : (K,) array or None
        If these rows are a stratified subset, the class shares of the whole.
    novelty : (n,) array or None
        From a study or `MinimumRisk`: how unlike the other rows each is; NaN if it is empty.
    """

    classes: Labels
    codes: Integers
    chosen: Integers
    log_posteriors: Floats
    rows: Integers
    units: Integers
    priors: Floats
    shares: Floats | None = None
    novelty: Floats | None = None

    @classmethod
    def of(cls, sample: Sample, rows: Integers, log_posteriors: Floats, priors: Floats) -> Self:
        """The scores of some rows of a sample, by a classifier that picks the most probable."""
        truth, chosen = sample.codes[rows], leaders(log_posteriors)
        return cls(sample.classes, truth, chosen, log_posteriors, rows, sample.units[rows], priors)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The scores of several splits as one."""
        whole = {n: np.concatenate([vars(part)[n] for part in parts]) for n in parts[0]._by_row}
        rows = whole["rows"]
        if (np.diff(rows) < 0).any() and (times := np.bincount(rows)).max() == 1:
            places = np.empty(len(times), np.int64)
            places[rows] = np.arange(len(rows))
            order = places[times > 0]
            whole = {name: values.take(order, axis=0) for name, values in whole.items()}
        return replace(parts[0], **whole)

    @property
    def _by_row(self) -> list[str]:
        always = ["codes", "chosen", "log_posteriors", "rows", "units"]
        return always + ["novelty"] * (self.novelty is not None)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._by_row})

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"HeldOut(rows={len(self)}, error={self.error:.4f}, interval=({low:.4f}, {high:.4f}))"
        )

    def _repr_html_(self) -> str:
        from minrisk.report.notebook import held_out_html

        return held_out_html(self)

    @property
    def truth(self) -> Labels:
        return self.classes[self.codes]

    @property
    def predicted(self) -> Labels:
        return self.classes[self.chosen]

    @property
    def posteriors(self) -> Floats:
        """(n, K), in the order of `classes`."""
        return np.exp(self.log_posteriors)

    @property
    def is_wrong(self) -> Flags:
        return np.asarray(self.chosen != self.codes)

    @property
    def weights(self) -> Floats:
        """1 for each row, unless the rows are a stratified subset."""
        return np.ones(len(self)) if self.shares is None else prior_weights(self.codes, self.shares)

    @property
    def error(self) -> float:
        """The share of rows that were misclassified."""
        return float(np.average(self.is_wrong, weights=self.weights))

    @property
    def interval(self) -> Interval:
        """A 95% interval for the error: exact binomial, or widened for rows that are grouped."""
        return self._interval(0.025)

    @property
    def upper_bound(self) -> float:
        """The error is below this with 95% confidence. If none was seen, it is about 3 / n."""
        return self._interval(0.05)[1]

    def _interval(self, tail: float) -> Interval:
        if self.shares is None and are_independent(self.units):
            low, high = binomial_interval(np.count_nonzero(self.is_wrong), len(self), tail)
            return float(low), float(high)
        return mean_interval(as_floats(self.is_wrong), self.weights, self.units, tail=tail)

    def by_class(self) -> "pl.DataFrame":
        """Each `class` with its `rows`, `errors`, `error`, and an interval `low` to `high`."""
        return class_errors(self.classes.tolist(), self.codes, as_floats(self.is_wrong), self.units)

    def subset(self) -> Self:
        """Enough of the rows to fit a calibration or a cut."""
        if self.shares is not None or len(self) <= _MOST_ROWS:
            return self
        shares = np.bincount(self.codes, minlength=len(self.classes)) / len(self)
        return replace(self[stratified_subset(self.codes, _MOST_ROWS, 0)], shares=shares)

    def calibrated(self, calibration: Calibration | None = None) -> Self:
        """These scores under a calibration; by default, the one that fits them best."""
        posteriors = (calibration or self.calibration()).posteriors(
            self.log_posteriors, self.priors
        )
        return replace(self, log_posteriors=log(posteriors))

    def calibration(self, *, if_needed: bool = False) -> Calibration:
        """The calibration that fits best; with `if_needed`, none unless they plainly need one."""
        part = self.subset()
        return Calibration.fit(part.log_posteriors, part.codes, self.priors, if_needed=if_needed)

    def terms(self, policy: Policy) -> Terms:
        """The policy as it applies to these classes, with its cut set on these scores."""
        terms = Terms.of(policy, self.classes, self.priors)
        if policy.max_review is None:
            return terms
        weights = prior_weights(self.codes, terms.priors)
        return terms.with_review_cut(self.log_posteriors, weights, policy.max_review)

    def novelty_cut(self, terms: Terms) -> float:
        """The novelty score that the policy's `unknown` share of ordinary rows exceed."""
        if self.novelty is None or not terms.policy.unknown:
            return np.inf
        weights = prior_weights(self.codes, terms.priors)
        return cut_for(np.nan_to_num(self.novelty, posinf=np.inf), weights, terms.policy.unknown)

    def assess(self, policy: Policy | None = None) -> Assessment:
        """The cost, the truth-by-action table and the curves of deciding these rows by a policy.

        Rows are weighted to the policy's priors, if it has any.
        """
        terms, causes = self.terms(policy or Policy()), np.zeros(len(self), np.int64)
        if self.novelty is not None:
            causes[self.novelty > self.novelty_cut(terms)] = Cause.DISTANT
            causes[np.isnan(self.novelty)] = Cause.EMPTY
        priors = self.shares if terms.given_priors is None else terms.given_priors
        return Assessment(terms.decide(self.log_posteriors, causes), self.codes, self.units, priors)
