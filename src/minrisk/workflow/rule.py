"""A fitted rule that reads tables: the thing that is saved, applied and tested."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Floats, Integers, Labels, as_floats
from minrisk.core.errors import InputError, listed
from minrisk.core.inputs import as_matrix
from minrisk.core.labels import as_labels, factorise
from minrisk.core.lazy import lazily, lazily_as
from minrisk.core.sources import require_in_memory
from minrisk.core.text import folded
from minrisk.decision.decision import Cause, Decision
from minrisk.decision.policy import Policy
from minrisk.densities.novelty import Novelty
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import Estimate
from minrisk.evaluation.minimum_risk import MinimumRisk, as_columns
from minrisk.evaluation.scores import HeldOut
from minrisk.workflow.audit import group_codes
from minrisk.workflow.columns import Columns, as_frame
from minrisk.workflow.drift import MOST_ROWS, drifted, were_trained_on
from minrisk.workflow.label import find_label, names_as_trained, read_labels
from minrisk.workflow.names import Matcher
from minrisk.workflow.specimens import in_order, pooled, pooled_assessment


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """A decision rule for tables. Columns are matched by name, in any order.

    `decide`, `predict`, `predict_proba` and `apply` are lazy over a Dask frame or array.

    Attributes
    ----------
    model : MinimumRisk
        The calibrated classifier and the policy.
    columns : Columns
    label : str
        The name of the column of classes.
    group : str or None
        The name of the column of groups.
    method, name : str
        The family of the classifier, and the same with its settings.
    rows : int
        The number of training rows.
    error, cost : Estimate
        Held-out figures under the policy, allowing for the study's choice of a winner.
    """

    has_error: ClassVar[bool] = True
    model: MinimumRisk
    columns: Columns
    label: str
    group: str | None
    method: str
    name: str
    rows: int
    error: Estimate
    cost: Estimate

    def __repr__(self) -> str:
        shape = f"{len(self.classes_)} classes from {len(self.features)} columns"
        return f"Rule({self.name}, {shape}, error={self.error.estimate:.4f})"

    def _repr_html_(self) -> str:
        from minrisk.report.notebook import rule_html

        return rule_html(self)

    @property
    def classes_(self) -> Labels:
        return self.model.classes_

    @property
    def features(self) -> list[str]:
        return list(self.columns.names)

    @property
    def policy(self) -> Policy:
        return self.model.terms_.policy

    def with_policy(self, policy: Policy) -> Self:
        """The same rule under another policy, with no refit.

        A figure that the policy changes is taken from the stored held-out scores, and raised in
        the ratio by which the study's allowance for choosing a winner raised the error.
        """
        if policy is self.policy:
            return self
        changed = replace(self, model=self.model.with_policy(policy))
        if policy.has_costs and policy.priors is None and self.method == "distance":
            return self.with_policy(replace(policy, priors=self._training_shares))
        before, (error, cost) = self.assessment, changed.assessment.estimates
        optimism = max(1.0, self.error.estimate / before.error) if before.error else 1.0
        floor = float(changed.model.terms_.costs.min())
        is_same = np.array_equal(changed.model.priors_, self.model.priors_)
        return replace(
            changed,
            error=self.error if is_same else _raised(error, optimism, 0, 1),
            cost=_raised(cost, optimism, floor, np.inf),
        )

    @property
    def _training_shares(self) -> dict[Any, float]:
        """Costs are judged at these, even for a classifier that assumes equal priors."""
        assessment = self._scores.assess()
        shares = np.bincount(assessment.codes, assessment.weights) / assessment.weights.sum()
        return dict(zip(self.classes_.tolist(), shares.tolist(), strict=True))

    @property
    def assessment(self) -> Assessment:
        """The classifier's own held-out decisions under the policy, with their table and curves."""
        return self._scores.assess(self.policy)

    @property
    def _scores(self) -> HeldOut:
        assert self.model.held_out_ is not None
        return self.model.held_out_

    def _as_trained(self, table: Data) -> Data:
        """A file with no header has its features numbered as in training, around its label."""
        require_in_memory(table, "This use of a rule")
        if (frame := as_frame(table)) is None:
            return table
        others = {*self.columns.offered, *filter(None, [self.group])}
        names = names_as_trained(frame.columns, self.label, others)
        return (
            frame
            if names == frame.columns
            else frame.rename(dict(zip(frame.columns, names, strict=True)))
        )

    def _groups(self, table: Data) -> Integers | None:
        """Each row's group, if the table has the rule's column of them."""
        if not (self.group and isinstance(table, pl.DataFrame)):
            return None
        name = Matcher(table.columns)(self.group)
        return None if name is None else group_codes(table.get_column(name))

    def _group_column(self, table: Data, group: str | None) -> pl.Series:
        name, frame = group or self.group, self._as_trained(table)
        if name is None or not isinstance(frame, pl.DataFrame):
            raise InputError(
                "One decision for each group needs a table with a column of groups. Name it with "
                "--group, or group= in Python."
            )
        (name,) = Matcher(frame.columns).columns([name], " to take the groups from")
        return frame.get_column(name)

    @lazily_as(as_columns)
    def decide(self, table: Data, notes: list[str] | None = None) -> Decision:
        """The class, action, risk, status and posteriors of each row. Remarks go to `notes`."""
        decision = self.model.decide(self.columns.matrix(self._as_trained(table), notes))
        return replace(decision, columns=self.columns.coded)

    @lazily
    def predict(self, table: Data) -> Labels:
        """The most probable class of each row."""
        return self.decide(table).predicted

    @lazily
    def predict_proba(self, table: Data) -> Floats:
        """Calibrated posteriors (n, K), in the order of `classes_`."""
        return self.decide(table).posteriors

    def estimate_priors(self, table: Data) -> dict[Any, float]:
        """The class shares of an unlabelled batch."""
        return self.model.estimate_priors(self.columns.matrix(self._as_trained(table)))

    @lazily_as(pl.DataFrame.to_pandas)
    def apply(self, table: Data) -> pl.DataFrame:
        """The table, then `predicted`, `action`, `status`, `reason` and each `p(CLASS)`."""
        rows = self._as_trained(table)
        shown = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame()
        return with_decisions(shown, self.decide(rows))

    def decide_groups(
        self, table: Data, group: str | None = None, notes: list[str] | None = None
    ) -> tuple[pl.DataFrame, Decision]:
        """Each group's name and number of `rows`, and a decision from their mean posteriors.

        `group` names a column; by default the rule's own. A row with no group stands alone.
        """
        column = self._group_column(table, group)
        firsts, groups = in_order(group_codes(column))
        names = with_columns(column[firsts].to_frame(), [pl.Series("rows", np.bincount(groups))])
        return names, pooled(self.decide(table, notes), groups)

    def apply_groups(self, table: Data, group: str | None = None) -> pl.DataFrame:
        """As `apply`, with one row for each group, such as a specimen."""
        return with_decisions(*self.decide_groups(table, group))

    def test_groups(
        self, table: Data, y: Data = None, group: str | None = None, notes: list[str] | None = None
    ) -> Assessment:
        """As `test`, with one decision for each group."""
        notes = [] if notes is None else notes
        grouped = replace(self, group=self._group_column(table, group).name)
        return pooled_assessment(grouped.test(table, y, notes), notes)

    def drift(self, table: Data, group: str | None = None) -> pl.DataFrame:
        """The columns in which a batch differs from every mix of the training classes.

        Each `column` comes with its `change` in words, and the `gap` between the distribution
        functions, from 0 to 1. A batch that has not drifted gives no rows.
        """
        trained, some = self._beside_training(table)
        units = replace(self, group=group or self.group)._groups(some)
        return drifted(trained, as_floats(self.columns.matrix(some)), units, self.columns.coded)

    def was_trained_on(self, table: Data) -> bool:
        """Whether most rows of a table are training rows, on which any test flatters the rule."""
        trained, some = self._beside_training(table)
        return were_trained_on(trained, as_floats(self.columns.matrix(some)), self.rows)

    def _beside_training(self, table: Data) -> tuple[Novelty, Data]:
        """What the rule keeps of its training rows, and enough of a table to compare with them."""
        table, trained = self._as_trained(table), self.model.novelty_
        assert trained is not None
        table = table if isinstance(table, pl.DataFrame) else as_matrix(table)
        if len(table) > MOST_ROWS:
            table = table[np.sort(np.random.default_rng(0).choice(len(table), MOST_ROWS, False))]
        return trained, table

    def test(self, table: Data, y: Data = None, notes: list[str] | None = None) -> Assessment:
        """Decide labelled rows. `y` gives or names their classes; by default the rule's column."""
        notes = [] if notes is None else notes
        decision, frame = self.decide(self._as_trained(table), notes), as_frame(table)
        if frame is not None:
            given, frame = frame.columns, self._as_trained(frame)
            y = frame.columns[given.index(y)] if isinstance(y, str) and y in given else y
        units = np.arange(len(decision)) if (groups := self._groups(frame)) is None else groups
        if y is None or isinstance(y, str):
            names = [] if frame is None else frame.columns
            label = find_label(names, y or Matcher(names)(self.label) or self.label)
            assert frame is not None
            y, is_labelled = read_labels(frame.get_column(label), notes, as_typed=self._minds_case)
            decision, units = decision[is_labelled], units[is_labelled]
        return self._assess(decision, y, units, notes)

    @property
    def _minds_case(self) -> bool:
        """Classes that differ only in case were kept apart on purpose."""
        return len({folded(str(c)) for c in self.classes_}) < len(self.classes_)

    def _assess(self, decision: Decision, y: Data, units: Integers, notes: list[str]) -> Assessment:
        found, codes = factorise(as_labels(y))
        if len(codes) != len(decision):
            raise InputError(f"There are {len(codes)} labels for {len(decision)} rows.")
        known = Matcher(map(str, self.classes_.tolist()))
        names = [known(text) or text for text in map(str, found.tolist())]
        strangers = tuple(name for name in names if name not in known.known)
        if len(strangers) == len(names):
            raise InputError(
                f"None of the labels {listed(strangers, 10)} is a class of the rule. "
                f"Its classes are {listed(self.classes_)}."
            )
        if strangers:
            notes.append(f"Rows of {listed(strangers, 10)}, new to the rule, count as errors.")
        places = {name: place for place, name in enumerate([*known.known, *strangers])}
        codes = np.array([places[name] for name in names])[codes]
        if (priors := decision.terms.given_priors) is not None:
            is_absent = np.bincount(codes, minlength=len(priors))[: len(priors)] == 0
            if (share := priors[is_absent].sum()) > 0.01:
                notes.append(
                    f"There are no rows of {listed(self.classes_[is_absent])}, which the priors "
                    f"give {share:.0%}. The figures hold for the other classes only."
                )
        return Assessment(decision, codes, units, decision.terms.given_priors, strangers)


def _raised(figure: Estimate, ratio: float, floor: float, ceiling: float) -> Estimate:
    rise = (ratio - 1) * max(figure.estimate - floor, 0)
    return Estimate(
        min(figure.estimate + rise, ceiling), figure.low, min(figure.high + rise, ceiling)
    )


def with_decisions(table: pl.DataFrame, decision: Decision) -> pl.DataFrame:
    """Decisions beside their rows. The types of the columns depend only on the rule."""
    terms, causes = decision.terms, decision.causes
    count, worst = len(terms.actions), int(causes.max(initial=Cause.OUTSIDE))
    kinds = Decision.blank(terms, count + worst, decision.columns)  # each action, then each cause
    kinds.best_action[:] = np.arange(len(kinds)) % count
    kinds.causes[count:] = np.arange(1, worst + 1).clip(Cause.DOUBT + (terms.cut == np.inf))
    actions = kinds.action.tolist()
    kind = np.where(causes, count - 1 + causes, decision.best_action)
    if len({type(action) for action in actions} - {type(None)}) > 1:
        actions = [None if action is None else str(action) for action in actions]
    results = [
        pl.Series("predicted", decision.classes.tolist()).gather(decision.chosen),
        pl.Series("action", actions).gather(kind),
        pl.Series("status", kinds.status.tolist(), pl.String).gather(kind),
        pl.Series("reason", kinds.reason.tolist(), pl.String).replace("", None).gather(kind),
        *(
            pl.Series(f"p({c})", p)
            for c, p in zip(decision.classes, decision.posteriors.T, strict=True)
        ),
    ]
    return with_columns(table, results)


def with_columns(table: pl.DataFrame, results: list[pl.Series]) -> pl.DataFrame:
    """Results after a table's columns. One of those with the same name gets the suffix `_input`."""
    for result in results:
        name = result.name
        while name in table.columns:
            name += "_input"
        if name != result.name:
            table = table.rename({result.name: name})
    return pl.DataFrame([*table, *results])
