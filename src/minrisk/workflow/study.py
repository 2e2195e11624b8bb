"""Compare methods on one table, fit the best, and say honestly how good it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from minrisk.core.arrays import Data
from minrisk.core.errors import InputError, listed, require_count
from minrisk.decision.policy import Policy
from minrisk.decision.terms import Terms
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import Interval
from minrisk.evaluation.minimum_risk import MinimumRisk
from minrisk.evaluation.scores import HeldOut
from minrisk.workflow.audit import Problem, audit
from minrisk.workflow.candidates import Candidate, candidates, entered
from minrisk.workflow.contest import finalists, standings
from minrisk.workflow.findings import findings, rows_to_inspect
from minrisk.workflow.narrowing import Narrowing
from minrisk.workflow.plan import Plan, make_plan
from minrisk.workflow.rule import Rule
from minrisk.workflow.trials import run_trials
from minrisk.workflow.winner import Simple, crown

_SLOW_TO_APPLY = "parzen", "potential"  # each row meets thousands of training rows


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The outcome of `study`.

    Attributes
    ----------
    rule : Rule
        The winner, refitted on all rows.
    candidates : Polars frame
        The winner first. Each has a `name`, a `method`, its own held-out `error` and `cost`, the
        `difference` from the winner's cost with an interval `low` to `high`, `is_formula`, and a
        `verdict`: "winner", "tie", "worse", or "dropped" by the screening of a large table.
    simple : Simple or None
    held_out : HeldOut
        The winner's calibrated held-out scores.
    assessment : Assessment
        Its held-out decisions under the policy, with their table and curves.
    notes : list of str
        What was done to the table.
    stability : {column: share} or None
        With `max_features`, the share of the folds that chose each column.
    problem : Problem
        The audited table, in the rule's columns.
    """

    rule: Rule
    candidates: pl.DataFrame
    held_out: HeldOut
    assessment: Assessment
    notes: list[str]
    simple: Simple | None
    stability: dict[str, float] | None
    problem: Problem
    cv: Any
    random_state: int

    def __repr__(self) -> str:
        low, high = self.interval
        return f"Study({self.rule.name}, error={self.error:.4f}, interval=({low:.4f}, {high:.4f}))"

    def _repr_html_(self) -> str:
        from minrisk.report.notebook import study_html

        return study_html(self)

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

    @cached_property
    def findings(self) -> list[str]:
        """What may make the error misleading, such as a column that gives the class away."""
        return findings(self.problem)

    @cached_property
    def rows_to_inspect(self) -> pl.DataFrame:
        """The rows that look mislabelled, the clearest first."""
        return rows_to_inspect(self.problem, self.held_out)


def study(
    table: Data,
    y: Data = None,
    *,
    group: Data = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
    text: Sequence[str] = (),
    keep: Sequence[str] = (),
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    classifiers: Any = (),
    max_features: int | None = None,
    policy: Policy | None = None,
    cv: int | float | str = 10,
    random_state: int = 0,
    quick: bool = False,
    most_kept: int | None = None,
    copies: bool = True,
) -> Study:
    """Compare classifiers on the same folds, and refit the best, or an average of the best.

    Parameters
    ----------
    table : data frame or (n, d) array
        Text columns are one-hot coded, and identifiers are left out.
    y : column name or (n,) labels
        By default, the column named class or label.
    group : column name or (n,) names, optional
        Rows of one group are held out together. With False, every row stands alone.
    ignore, features : column names, optional
        Columns to leave out, or the only ones to use.
    text : column names, optional
        Columns of categories, even if they look like numbers.
    keep : column names, optional
        Columns to use even if they look like identifiers.
    method : str, optional
        One family, such as "linear", "knn" or "potential". By default the main ones are compared.
    settings : {parameter: value}, optional
        Set on every candidate that has the parameter.
    classifiers : list or {name: classifier}, optional
        Any scikit-learn classifiers, to compete too. They are given the coded columns, with NaN
        in empty cells. A rule that uses one cannot be saved.
    max_features : int, optional
        Use only this many columns. The search for them is repeated inside each fold.
    policy : Policy, optional
    cv : int, float, "loo", "odd-even" or "ordered"
        As for `held_out`.
    random_state : int
    quick : bool
        Let the best formula win unless it is clearly worse, because it is the quickest to apply.
        Parzen windows and potential functions are then tried only as the `method`.
    most_kept : int, optional
        A lower limit than the usual on the rows of methods that keep them, to save memory.
    copies : bool
        Whether copies of a row are held out together.

    Examples
    --------
    >>> X = [[0.1], [0.5], [0.9], [1.2], [5.2], [5.5], [6.1], [6.3]]
    >>> result = study(X, ["low"] * 4 + ["high"] * 4)
    >>> result.rule.method, result.error, result.rule.predict([[6.0]]).tolist()
    ('linear', 0.0, ['high'])
    """
    if not isinstance(policy, Policy | None):
        raise InputError(f"policy must be a minrisk.Policy, not {policy!r}.")
    problem = audit(table, y, group, ignore, features, text, keep, copies=copies)
    policy = policy or Policy()
    sample, n = problem.sample, len(problem.sample.X)
    Terms.of(policy, sample.classes, sample.class_weights / n)  # fail before the work
    narrowing = Narrowing.of(problem, max_features)
    entries = _entries(problem, method, settings or {}, cv, narrowing) + entered(classifiers)
    if quick and method is None:
        entries = [entry for entry in entries if entry.method not in _SLOW_TO_APPLY]
    if most_kept is not None:
        most = require_count("most_kept", most_kept)
        entries = [replace(e, most_rows=e.most_rows and min(e.most_rows, most)) for e in entries]
    # Costs are judged at the training shares, so every candidate assumes them.
    for entry in entries:
        if policy.has_costs and hasattr(entry.classifier, "priors"):
            entry.classifier.set_params(priors=None)

    least = min(filter(None, (entry.most_rows for entry in entries)), default=None)
    screens = sum(entry.is_fixed_potential for entry in entries) > 1
    plan, everyone = make_plan(sample, cv, random_state, least, screens=screens), entries
    if plan.pilot is not None:
        screened = run_trials(entries, plan.pilot, narrowing.columns if narrowing else None)
        entries = finalists(entries, [trial.scores for trial in screened], policy, n)
    trials = run_trials(entries, plan, narrowing.in_fold if narrowing else None)
    if narrowing is not None:
        problem = narrowing.narrowed()
        plan, sample = replace(plan, sample=problem.sample), problem.sample

    outcome = crown(entries, trials, plan, policy, random_state, is_open=not method, quick=quick)
    winner, choice = outcome.winner, outcome.choice
    model = MinimumRisk(
        clone(outcome.fitted), policy, calibrate=True, cv=cv, random_state=random_state
    )
    model._adopt(outcome.fitted, outcome.scores, outcome.novelty)
    names = problem.columns, problem.label, problem.group, winner.method, winner.name
    calibrated = outcome.scores.calibrated(model.calibration_)
    return Study(
        Rule(model, *names, n, choice.error, choice.cost),
        standings(outcome.judged, winner, [entry for entry in everyone if entry not in entries]),
        calibrated,
        calibrated.assess(policy),
        [*problem.notes, *_notes(plan, len(calibrated), [entries[i] for i in choice.winner])],
        outcome.simple,
        narrowing.stability if narrowing else None,
        problem,
        cv,
        random_state,
    )


def _entries(
    problem: Problem, method: str | None, settings: Mapping[str, Any], cv: Any, narrowing: Any
) -> list[Candidate]:
    sample = problem.sample
    largest_group = int(np.bincount(sample.units).max())
    fewest = max(1, (len(sample.X) - largest_group) // 2)  # that any split trains on
    return candidates(method, settings, problem.columns, fewest, narrowing and narrowing.count)


def _notes(plan: Plan, judged: int, members: list[Candidate]) -> list[str]:
    n, notes = len(plan.sample.X), list(plan.notes)
    if plan.pilot is not None:
        screened = len(plan.pilot.sample.X)
        notes.append(f"Screened the methods on {screened:,} rows, and judged on {judged:,} others.")
    elif plan.turns is not None:
        notes.append(f"Judged the methods on a stratified subsample of {judged:,} rows.")
    for size in {member.most_rows or n for member in members}:
        if size < n:
            methods = listed(dict.fromkeys(m.method for m in members if m.most_rows == size))
            notes.append(f"Fitted {methods} to a stratified subsample of {size:,} rows.")
    return notes
