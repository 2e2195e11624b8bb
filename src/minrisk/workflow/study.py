"""Compare methods on one table, fit the best, and say honestly how good it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from minrisk.core.arrays import Data
from minrisk.core.blocks import algebra_of_order
from minrisk.core.errors import InputError
from minrisk.core.folds import make_folds
from minrisk.decision.policy import Policy
from minrisk.decision.terms import Terms
from minrisk.densities.novelty import Novelty
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.held_out import held_out_each
from minrisk.evaluation.intervals import Interval
from minrisk.evaluation.minimum_risk import MinimumRisk
from minrisk.evaluation.scores import HeldOut
from minrisk.evaluation.selection import choose
from minrisk.workflow.audit import audit
from minrisk.workflow.candidates import candidates
from minrisk.workflow.rule import Rule


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The outcome of `study`.

    Attributes
    ----------
    rule : Rule
        The winner, refitted on all rows.
    candidates : Polars frame
        Each one's `name`, `method` and own held-out `error` and `cost`, best first.
    held_out : HeldOut
        The winner's calibrated held-out scores.
    assessment : Assessment
        Its held-out decisions under the policy, with their table and curves.
    notes : list of str
        What was done to the table.
    """

    rule: Rule
    candidates: pl.DataFrame
    held_out: HeldOut
    assessment: Assessment
    notes: list[str]

    def __repr__(self) -> str:
        low, high = self.interval
        return f"Study({self.rule.name}, error={self.error:.4f}, interval=({low:.4f}, {high:.4f}))"

    @property
    def error(self) -> float:
        """The held-out error, allowing for having picked a winner."""
        return self.rule.error.estimate

    @property
    def interval(self) -> Interval:
        """A 95% interval for the error."""
        return self.rule.error.low, self.rule.error.high

    @property
    def cost(self) -> float:
        """The held-out cost of a decision under the policy, with the same allowance."""
        return self.rule.cost.estimate

    @property
    def cost_interval(self) -> Interval:
        return self.rule.cost.low, self.rule.cost.high

    @property
    def features(self) -> list[str]:
        """The columns that the rule uses."""
        return self.rule.features


def study(
    table: Data,
    y: Data = None,
    *,
    group: Data = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
    text: Sequence[str] = (),
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    policy: Policy | None = None,
    cv: int | str = 10,
    random_state: int = 0,
) -> Study:
    """Compare classifiers on the same folds, and refit the one of least cost on all rows.

    Parameters
    ----------
    table : data frame or (n, d) array
        Text columns are one-hot coded, and identifiers are left out.
    y : column name or (n,) labels
        By default, the column named class or label.
    group : column name or (n,) names, optional
        Rows of one group are held out together.
    ignore, features : column names, optional
        Columns to leave out, or the only ones to use.
    text : column names, optional
        Columns of categories, even if they look like numbers.
    method : str, optional
        One family, such as "linear", "knn" or "potential". By default the main ones are compared.
    settings : {parameter: value}, optional
        Set on every candidate that has the parameter.
    policy : Policy, optional
    cv : int or "loo"
    random_state : int

    Examples
    --------
    >>> X = [[0.1], [0.5], [0.9], [1.2], [5.2], [5.5], [6.1], [6.3]]
    >>> result = study(X, ["low"] * 4 + ["high"] * 4)
    >>> result.rule.method, result.error, result.rule.predict([[6.0]]).tolist()
    ('linear', 0.0, ['high'])
    """
    if not isinstance(policy, Policy | None):
        raise InputError(f"policy must be a minrisk.Policy, not {policy!r}.")
    problem, policy = audit(table, y, group, ignore, features, text), policy or Policy()
    sample, n = problem.sample, len(problem.sample.X)
    Terms.of(policy, sample.classes, sample.class_weights / n)  # fail before the work
    folds = make_folds(cv, sample.codes, sample.groups, random_state)
    fewest = n - int(np.bincount(folds.fold).max())
    entries = candidates(method, settings or {}, problem.columns, fewest)
    classifiers = [entry.classifier for entry in entries]
    if policy.has_costs:  # costs are judged at the training shares, so every candidate assumes them
        classifiers = [
            c.set_params(priors=None) if hasattr(c, "priors") else c for c in classifiers
        ]
    novelty = Novelty.of(sample)
    distances = novelty.left_out(sample.X, sample.units)
    with algebra_of_order(n):
        scored = [replace(s, novelty=distances) for s in held_out_each(classifiers, sample, folds)]

    # A calibration never changes the most probable class, so plain errors can be judged without.
    is_plain = not policy.has_costs and policy.priors is None
    assessments = [(s if is_plain else s.calibrated()).assess(policy) for s in scored]
    winner, error, cost = choose(assessments, random_state)

    best, entry = classifiers[winner], entries[winner]
    model = MinimumRisk(best, policy, calibrate=True, cv=cv, random_state=random_state)
    fitted = clone(best).fit(sample.X, sample.classes[sample.codes], groups=sample.groups)
    model._adopt(fitted, scored[winner], novelty)
    names = problem.columns, problem.label, problem.group, entry.method, entry.name
    ranking = pl.DataFrame(
        {
            "name": [entry.name for entry in entries],
            "method": [entry.method for entry in entries],
            "error": [assessment.error for assessment in assessments],
            "cost": [assessment.cost for assessment in assessments],
        }
    ).sort(pl.col("cost").round(12), maintain_order=True)
    calibrated = scored[winner].calibrated(model.calibration_)
    rule = Rule(model, *names, n, error, cost)
    return Study(rule, ranking, calibrated, calibrated.assess(policy), problem.notes)
