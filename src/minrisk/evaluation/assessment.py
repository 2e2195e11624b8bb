"""Decisions set against the truth: errors, costs, the truth-by-action table and curves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from minrisk.core.arrays import Floats, Integers, as_floats, log
from minrisk.core.errors import InputError, listed
from minrisk.decision.bayes import prior_weights
from minrisk.decision.decision import REVIEW, STATUSES, Decision
from minrisk.evaluation.intervals import (
    Estimate,
    Interval,
    are_independent,
    binomial_interval,
    mean_interval,
)

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """How a policy's decisions fared on labelled rows. No rejected row leaves any count.

    A rejected row costs what its `otherwise` action does, else the reject cost, else what its best
    action would have.

    Attributes
    ----------
    decision : Decision
    codes : (n,) array
        The true classes, as places among the decision's classes followed by `strangers`.
    units : (n,) array
        Rows with the same number are not independent.
    priors : (K,) array or None
        The class shares that rows are weighted to; None leaves them as they are.
    strangers : tuple
        True classes that the classifier does not know. An action costs its worst for them.
    repeats : (n,) array or None
        In a tally of more rows than can be held, how many like rows each stands for. Those of a
        negative unit are independent. A tally has no curves.
    """

    decision: Decision
    codes: Integers
    units: Integers
    priors: Floats | None
    strangers: tuple[Any, ...] = ()
    repeats: Integers | None = None

    def __repr__(self) -> str:
        return f"Assessment(rows={self.sizes.sum()}, error={self.error:.4f}, cost={self.cost:.4g})"

    @cached_property
    def sizes(self) -> Integers:
        return np.ones(len(self.codes), np.int64) if self.repeats is None else self.repeats

    @property
    def statuses(self) -> dict[str, int]:
        """The number of rows of each status."""
        counts = np.bincount(self.decision.status_codes, self.sizes, len(STATUSES))
        return dict(zip(STATUSES, map(int, counts), strict=True))

    @cached_property
    def weights(self) -> Floats:
        if self.priors is None:
            return as_floats(self.sizes)
        known = len(self.priors)  # strangers keep the share that they have
        others = np.bincount(self.codes, self.sizes, len(self._costs))[known:] / self.sizes.sum()
        shares = np.append(self.priors * (1 - others.sum()), others)
        return prior_weights(self.codes, shares, self.repeats)

    def _mean(self, values: Any) -> float:
        return float(np.average(values, weights=self.weights))

    @property
    def errors(self) -> Floats:
        """1 for each row whose most probable class is wrong, rejected or not."""
        return as_floats(self.decision.chosen != self.codes)

    @property
    def error(self) -> float:
        return self._mean(self.errors)

    @property
    def interval(self) -> Interval:
        """A 95% interval for the error."""
        return mean_interval(self.errors, self.weights, self.units, repeats=self.repeats)

    @property
    def rejected(self) -> float:
        """The share of rows whose status is not "ok"."""
        return self._mean(self.decision.causes > 0)

    @property
    def accepted_error(self) -> float | None:
        """The error among the rows whose status is "ok", if there are any."""
        weights = self.weights * (self.decision.causes == 0)
        return float(np.average(self.errors, weights=weights)) if weights.any() else None

    @cached_property
    def _costs(self) -> Floats:
        costs = self.decision.terms.costs
        return np.vstack([costs, np.tile(costs.max(axis=0), (len(self.strangers), 1))])

    @cached_property
    def losses(self) -> Floats:
        """What each row cost."""
        terms, status = self.decision.terms, self.decision.status_codes
        losses = self._costs[self.codes, self.decision.best_action]
        if terms.policy.reject_cost is not None:
            losses[status > 0] = terms.policy.reject_cost
        if terms.fallback is not None:
            losses[status > 1] = self._costs[self.codes[status > 1], terms.fallback]
        return losses

    @property
    def cost(self) -> float:
        """The expected cost of a decision."""
        return self._mean(self.losses)

    @property
    def cost_interval(self) -> Interval:
        """A 95% interval for the cost."""
        possible = self._costs[:, np.unique(self.decision.best_action)]
        least = float(min(possible.min(), self.losses.min()))
        worst = np.maximum(possible.max(axis=1)[self.codes], self.losses)
        return mean_interval(
            self.losses, self.weights, self.units, least, worst, repeats=self.repeats
        )

    @property
    def estimates(self) -> tuple[Estimate, Estimate]:
        """The error and the cost, each with its interval."""
        return Estimate(self.error, *self.interval), Estimate(self.cost, *self.cost_interval)

    @property
    def best_constant(self) -> tuple[Any, float]:
        """The best single action for every row, and its cost: what a rule has to beat."""
        terms = self.decision.terms
        shares = np.bincount(self.codes, self.weights, len(self._costs)) / self.weights.sum()
        costs = shares @ self._costs
        if terms.policy.reject_cost is not None and terms.policy.reject_cost < costs.min():
            return REVIEW, float(terms.policy.reject_cost)
        return terms.actions.tolist()[costs.argmin()], float(costs.min())

    @property
    def counts(self) -> Integers:
        """Rows by true class and by action, then doubtful, unknown and invalid: (K, A + 3)."""
        status, actions = self.decision.status_codes, len(self.decision.terms.actions)
        outcomes = np.where(status, actions - 1 + status, self.decision.best_action)
        cells = np.bincount(
            self.codes * (actions + 3) + outcomes, self.repeats, len(self._costs) * (actions + 3)
        )
        return cells.astype(np.int64).reshape(-1, actions + 3)

    def table(self, *, shares: bool = False) -> "pl.DataFrame":
        """Truth by action, with a column for each kind of rejection: rows, or weighted shares."""
        names = ["truth", *STATUSES[1:]]
        actions = [
            f"{a} (action)" if a in names else a for a in map(str, self.decision.terms.actions)
        ]
        values: Any = self.counts
        if shares:
            weights = np.bincount(self.codes, self.weights, len(values)) / self.weights.sum()
            values = values * (weights / np.maximum(values.sum(axis=1), 1))[:, None]
        columns = dict(zip([*actions, *names[1:]], values.T, strict=True))
        return frame({"truth": self._truths} | columns)

    def by_class(self) -> "pl.DataFrame":
        """Each `class` with its `rows`, `errors`, `error`, and an interval `low` to `high`."""
        return class_errors(self._truths, self.codes, self.errors, self.units)

    @property
    def _truths(self) -> list[Any]:
        truths = [*self.decision.classes.tolist(), *self.strangers]
        return list(map(str, truths)) if self.strangers else truths

    def error_reject_curve(self) -> "pl.DataFrame":
        """At each `cut` on doubt: the share `rejected`, and the `error` and `cost` of the rest."""
        doubts = self.decision.doubts
        losses = self._costs[self.codes, self.decision.best_action]
        cuts, (kept, errors, costs) = _running(doubts, self.weights, self.errors, losses)
        rejected, kept = 1 - kept / kept[-1], np.where(kept > 0, kept, np.inf)
        curve = {"cut": cuts, "rejected": rejected, "error": errors / kept, "cost": costs / kept}
        return frame(curve).reverse()

    def roc_curve(self, label: Any = None) -> "pl.DataFrame":
        """The rates of calling one class, by default the second, at each `threshold` posterior."""
        k = self._place(label)
        is_positive = self.codes == k
        cuts, (_, hits, alarms) = _running(
            -self.decision.posteriors[:, k], self.weights, is_positive, ~is_positive
        )
        return frame(
            {
                "threshold": np.append(np.inf, -cuts),
                "false_positive_rate": np.append(0, alarms / alarms[-1]),
                "true_positive_rate": np.append(0, hits / hits[-1]),
            }
        )

    def cost_curve(self, label: Any = None, priors: Any = None) -> "pl.DataFrame":
        """The `cost` at each `prior` of one class, the others keeping their ratios.

        `cost` is for decisions that know the prior, `fixed` for those made here, and `constant`
        for the best single action.
        """
        k, terms, points = self._place(label), self.decision.terms, []
        others = np.where(np.arange(len(terms.priors)) == k, 0, terms.priors)
        logs = log(self.decision.posteriors)
        for prior in np.linspace(0.02, 0.98, 49) if priors is None else priors:
            shares = others * (1 - prior) / others.sum()
            shares[k] = prior
            policy = replace(terms.policy, priors=shares)
            moved = replace(terms, policy=policy, priors=shares, own_priors=terms.priors)
            causes = np.where(self.decision.status_codes > 1, self.decision.causes, 0)
            known = replace(self, decision=moved.decide(logs, causes), priors=shares)
            points.append((prior, known.cost, known._mean(self.losses), known.best_constant[1]))
        return frame(
            dict(zip(("prior", "cost", "fixed", "constant"), np.transpose(points), strict=True))
        )

    def _place(self, label: Any) -> int:
        classes = self.decision.classes
        names = [str(name) for name in classes]
        if label is None and len(classes) == 2:
            label = classes[1]
        if str(label) not in names:
            raise InputError(f"Name the class to draw the curve for, one of {listed(classes)}.")
        k = names.index(str(label))
        if not 0 < self._mean(self.codes == k) < 1:
            raise InputError(f"A curve needs rows of the class {names[k]!r} and of some other.")
        return k


def class_errors(
    classes: list[Any], codes: Integers, errors: Floats, units: Integers
) -> "pl.DataFrame":
    """The error rate of each class that has rows."""
    present = np.flatnonzero(np.bincount(codes))
    rows, wrong = np.bincount(codes)[present], np.bincount(codes, errors)[present]
    if are_independent(units):
        low, high = binomial_interval(wrong, rows)
    else:
        parts = np.split(np.argsort(codes, kind="stable"), rows.cumsum()[:-1])
        ends = [mean_interval(errors[own], np.ones(len(own)), units[own]) for own in parts]
        low, high = np.transpose(ends)
    return frame(
        {
            "class": [classes[k] for k in present],
            "rows": rows,
            "errors": wrong.astype(np.int64),
            "error": wrong / rows,
            "low": low,
            "high": high,
        }
    )


def _running(keys: Floats, weights: Floats, *values: Any) -> tuple[Floats, list[Floats]]:
    """The distinct keys, and the weight and each weighted value summed up to each of them."""
    distinct, places = np.unique(keys, return_inverse=True)
    return distinct, [
        np.cumsum(np.bincount(places, weights * v), dtype=np.float64) for v in (1, *values)
    ]


def frame(columns: dict[str, Any]) -> "pl.DataFrame":
    """Polars is slow to import, and only tables need it."""
    import polars as pl

    return pl.DataFrame(columns)
