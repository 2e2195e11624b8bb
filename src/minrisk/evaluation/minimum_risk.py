"""Least-risk decisions over any classifier with posteriors."""

import copy
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import _safe_indexing, get_tags

from minrisk.classifiers.base import Classifier, Scored
from minrisk.core.arrays import Data, Floats, Labels, Numbers
from minrisk.core.blocks import ONE_BLOCK, block_size, fill_blocks
from minrisk.core.errors import InputError
from minrisk.core.folds import with_copies
from minrisk.core.inputs import (
    LARGEST,
    check_rows,
    check_sample,
    copy_columns,
    incomplete_rows,
    require_fitted,
    require_labels,
)
from minrisk.core.labels import encode_groups
from minrisk.core.lazy import lazily, lazily_as
from minrisk.core.sources import require_in_memory
from minrisk.decision.bayes import estimate_priors
from minrisk.decision.calibration import Calibration
from minrisk.decision.decision import Cause, Decision
from minrisk.decision.policy import Policy
from minrisk.decision.terms import Terms
from minrisk.densities.novelty import Novelty
from minrisk.evaluation.foreign import fit_clone, log_posteriors
from minrisk.evaluation.held_out import held_out
from minrisk.evaluation.scores import HeldOut

_NO_POLICY = Policy()


def as_columns(decision: Decision) -> dict[str, Any]:
    """Decisions as columns whose types are the same in every partition."""
    import pandas as pd

    texts = {name: getattr(decision, name) for name in ("action", "status", "reason")}
    return {
        "predicted": decision.predicted,
        **{name: pd.array(values.astype(object), "string") for name, values in texts.items()},
        "risk": decision.risk,
        **{f"p({c})": p for c, p in zip(decision.classes, decision.posteriors.T, strict=True)},
    }


class MinimumRisk(MetaEstimatorMixin, Scored, BaseEstimator):  # type: ignore[misc]
    """Takes the action of least expected loss, or says why it will not decide.

    Parameters
    ----------
    classifier : any classifier or pipeline with `predict_proba`
    policy : Policy, optional
    calibrate : "auto", True or False
        Whether to calibrate the posteriors on held-out scores. "auto" leaves them as they are
        unless those scores plainly contradict them, or they claim certainty.
    cv, random_state
        As for `held_out`. Groups, and copies of a row, are left out together.

    Attributes
    ----------
    classifier_ : the fitted classifier
    classes_, priors_ : (K,) arrays
        The priors are those of use.
    held_out_ : HeldOut
        Calibrated scores of up to about 20,000 training rows.

    Examples
    --------
    >>> from minrisk import BayesClassifier, densities
    >>> wood = BayesClassifier.known(densities.Gaussian.known([0.0, 2.0], 1.0))
    >>> loss = {0: {"sell": 0, "burn": 1}, 1: {"sell": 10, "burn": 0}}
    >>> decision = MinimumRisk.known(wood, Policy(loss)).decide([[-1.0], [0.5]])
    >>> decision.predicted.tolist(), decision.action.tolist()
    ([0, 0], ['sell', 'burn'])
    """

    _stored = "classifier_", "classes_", "calibration_", "held_out_", "novelty_"
    classes_: Labels
    calibration_: Calibration
    held_out_: HeldOut | None
    novelty_: Novelty | None
    n_features_in_: int

    def __init__(
        self,
        classifier: Any,
        policy: Policy | None = None,
        *,
        calibrate: bool | str = "auto",
        cv: Any = 5,
        random_state: Any = 0,
    ) -> None:
        self.classifier = classifier
        self.policy = policy
        self.calibrate = calibrate
        self.cv = cv
        self.random_state = random_state

    @classmethod
    def known(cls, classifier: Classifier, policy: Policy | None = None) -> Self:
        """Decisions from one of our classifiers that is known or fitted, taken at its word.

        With no training rows there is no calibration, and no row is `unknown`.
        """
        require_fitted(classifier)
        return cls(classifier, policy, calibrate=False)._adopt(classifier, None, None)

    @property
    def _takes_text(self) -> bool:
        return getattr(self.classifier, "_takes_text", False)

    def __sklearn_is_fitted__(self) -> bool:
        return "terms_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.classifier).input_tags
        tags.input_tags.sparse = False
        return tags

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Fit the classifier, and read its calibration and cuts off held-out rows."""
        if self.calibrate not in ("auto", True, False):
            raise InputError(f"calibrate must be 'auto', True or False, not {self.calibrate!r}.")
        if not hasattr(self.classifier, "predict_proba"):
            raise InputError(f"{self.classifier!r} gives no posteriors: it has no predict_proba.")
        is_ours = isinstance(self.classifier, Classifier)
        classifier = self.classifier._graded() if is_ours and self.calibrate else self.classifier
        require_in_memory(X, "MinimumRisk.fit", "Fit the classifier, and use MinimumRisk.known.")
        require_labels(self, y)
        sample = check_sample(self, self._numbers(X), y)
        incomplete_rows(sample.X, LARGEST)
        Terms.of(self._policy, sample.classes, sample.class_weights / len(sample.X))  # fail early
        X, y = X if hasattr(X, "shape") or sample.levels else sample.X, sample.classes[sample.codes]
        units = encode_groups(groups, len(y))
        # A splitter or given splits decide for themselves what stays together.
        units = with_copies(sample.X, units) if isinstance(self.cv, str | Real) else units
        scores = held_out(classifier, X, y, self.cv, units, self.random_state).subset()
        novelty = Novelty.of(replace(sample, groups=units))
        scores = replace(scores, novelty=novelty.left_out(sample.X[scores.rows], scores.units))
        return self._adopt(fit_clone(classifier, X, y, units), scores, novelty)

    def _adopt(self, classifier: Any, scores: HeldOut | None, novelty: Novelty | None) -> Self:
        """Take a fitted classifier, its held-out scores and its training rows."""
        self.classifier_, self.classes_ = classifier, np.asarray(classifier.classes_)
        if isinstance(classifier, Classifier):
            copy_columns(classifier, self)
        self.calibration_, self.held_out_, self.novelty_ = Calibration(), None, novelty
        if scores is not None:
            if self.calibrate:
                self.calibration_ = scores.calibration(if_needed=self.calibrate == "auto")
            self.held_out_ = scores.subset().calibrated(self.calibration_)
        self._restore()
        return self

    @property
    def _policy(self) -> Policy:
        if not isinstance(self.policy, Policy | None):
            raise InputError(f"policy must be a minrisk.Policy, not {self.policy!r}.")
        return self.policy or _NO_POLICY

    def _restore(self) -> None:
        """Bind the policy to what was fitted."""
        policy = self._policy
        if self.held_out_ is not None:
            terms = self.held_out_.terms(policy)
        elif policy.max_review is None and not policy.unknown:
            terms = Terms.of(policy, self.classes_, self.classifier_.priors_)
        else:
            raise InputError("max_review and unknown are set on training rows, so call fit.")
        cut = np.inf if self.held_out_ is None else self.held_out_.novelty_cut(terms)
        self.novelty_cut_ = None if policy.unknown == 0 else cut
        self.terms_, self.priors_ = terms, terms.priors

    def with_policy(self, policy: Policy | None) -> Self:
        """The same fitted rule under another policy, with no refit."""
        require_fitted(self)
        changed = copy.copy(self)
        changed.policy = policy
        changed._restore()
        return changed

    def _numbers(self, X: Data) -> Data:
        """A pipeline may take text. Novelty ignores it, but a row that has some is not empty."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if isinstance(self.classifier, Classifier) or not isinstance(frame, nw.DataFrame):
            return X
        numbers = frame.select(nw.selectors.numeric() | nw.selectors.boolean()).columns
        text = [name for name in frame.columns if name not in numbers]
        blanks = (nw.when(~nw.col(name).is_null()).then(nw.lit(0.0)).alias(name) for name in text)
        return frame.with_columns(*blanks).to_native() if text else X

    @lazily_as(as_columns)
    def decide(self, X: Data) -> Decision:
        """The class, action, risk, status and posteriors of each row."""
        require_fitted(self)
        if self.terms_.policy is not self._policy:  # after set_params
            return self.with_policy(self.policy).decide(X)
        rows = check_rows(self, X if type(X) is np.ndarray else self._numbers(X))
        columns = tuple(getattr(self, "feature_names_in_", ()))
        decision, cut = Decision.blank(self.terms_, len(rows), columns), self.novelty_cut_
        size = block_size(rows.shape[1] + len(self.classes_))
        if self.novelty_ is not None and cut is not None and cut < np.inf:
            size = self.novelty_.neighborhood.index.block_size(len(rows))
        if isinstance(classifier := self.classifier_, Classifier):
            own = classifier._block_size(len(rows))
            size = own if own == ONE_BLOCK else min(size, own)
            log_priors = classifier._log_priors
        else:
            self._ask_foreign(X if hasattr(X, "shape") else rows, rows, decision.posteriors)
            log_priors = np.zeros(len(self.classes_))

        def work(block: Floats, *arrays: Any) -> None:
            is_asked = not isinstance(classifier, Classifier)
            scores = arrays[0].copy() if is_asked else classifier._evidence(block)
            if self.novelty_ is None:
                arrays[-1][np.isnan(block).all(axis=1)] = Cause.EMPTY
            else:
                self.novelty_.judge(block, arrays[-1], cut)
            self.terms_.fill(scores, log_priors, self.calibration_, *arrays)

        fill_blocks(work, rows, *decision.arrays, size=size)
        return decision

    def _ask_foreign(self, X: Data, rows: Numbers, out: Floats) -> None:
        """Log posteriors of the rows that are not empty, which many classifiers would refuse."""
        if not (is_empty := incomplete_rows(rows) & np.isnan(rows).all(axis=1)).any():
            out[:] = log_posteriors(self.classifier_, X)
            return
        out[:], usable = 0, np.flatnonzero(~is_empty)
        if len(usable):
            out[usable] = log_posteriors(self.classifier_, _safe_indexing(X, usable))

    @lazily
    def predict(self, X: Data) -> Labels:
        """The most probable class under the priors of use. Losses act only in `decide`."""
        return self.decide(X).predicted

    @lazily
    def predict_proba(self, X: Data) -> Floats:
        """Calibrated posteriors under the priors of use, (n, K)."""
        return self.decide(X).posteriors

    def estimate_priors(self, X: Data) -> dict[Any, float]:
        """The class shares of an unlabelled batch, by EM, without its unknown and invalid rows."""
        require_in_memory(X, "Estimating priors")
        decision = self.with_policy(replace(self._policy, priors=None)).decide(X)
        if not (is_usable := decision.status_codes <= 1).any():
            raise InputError("Every row is unknown or invalid, so no shares can be estimated.")
        shares = estimate_priors(decision.posteriors[is_usable], decision.terms.priors)
        return dict(zip(self.classes_.tolist(), shares.tolist(), strict=True))
