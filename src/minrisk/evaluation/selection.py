"""Choosing among candidates by their held-out scores, and the error of choosing so.

The winner's own figure is too low, because luck helped it to win. So the whole choice is made
again on each of many bootstrap resamples of the rows, and scored on those that it left out.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minrisk.core.arrays import Flags, Floats, Integers, as_floats, log
from minrisk.decision.policy import Policy
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import Estimate, Interval
from minrisk.evaluation.scores import HeldOut

Team = tuple[int, ...]
"""The candidates whose posteriors are averaged."""

_RESAMPLES = 500
_MOST_BUNDLES = 400  # random bundles of units are resampled as well as units are, and faster


class Choice(NamedTuple):
    """The `winner`, the best `average` and `formula`, and the error and cost of the choice."""

    winner: Team
    average: Team
    formula: int | None
    error: Estimate
    cost: Estimate


def averaged(scores: Sequence[HeldOut], team: Team) -> HeldOut:
    if len(team) == 1:
        return scores[team[0]]
    mean = sum(scores[member].posteriors for member in team) / len(team)
    return replace(scores[team[0]], log_posteriors=log(as_floats(mean)), chosen=np.argmax(mean, 1))


def risk_errors(assessment: Assessment) -> Floats:
    """Each action's risk less its true cost, (n, A), with each row scaled for its weight.

    For plain errors their squares sum to the Brier score. That ranks rules more steadily than
    their costs do, since it sees near misses too.
    """
    costs = assessment.decision.terms.costs
    costs = costs - costs.mean(axis=1, keepdims=True)
    gaps = np.einsum("ik,ka->ia", assessment.decision.posteriors, costs) - costs[assessment.codes]
    return as_floats(gaps * np.sqrt(assessment.weights)[:, None])


def _best_teams(products: Floats, may_join: Flags, size: int) -> list[Team]:
    """For each resample, add members for as long as the average's squared risk error falls.

    `products` (resamples, C, C) has the inner products of the candidates' risk errors.
    """
    every, squares = np.arange(len(products)), np.einsum("rcc->rc", products)
    first = (squares / (squares.max() or 1)).round(9).argmin(axis=1)
    members, total, overlap = [first], squares[every, first], products[every, first]
    is_free = may_join & may_join[first, None]
    for count in range(2, size + 1):
        is_free[every, members[-1]] = False
        totals = np.where(is_free, total[:, None] + 2 * overlap + squares, np.inf)
        best = totals.argmin(axis=1)
        helps = totals[every, best] / count**2 < (1 - 1e-6) * total / (count - 1) ** 2
        is_free[~helps] = False
        members.append(np.where(helps, best, first))
        total, overlap = totals[every, best], overlap + products[every, best]
    return [tuple(sorted(set(team))) for team in np.transpose(members).tolist()]


def choose(
    scores: Sequence[HeldOut],
    policy: Policy,
    is_formula: Flags,
    seed: Any,
    *,
    team_size: int,
    tolerance: float,
    best_formula: bool = False,
) -> Choice:
    """The best average of up to `team_size` calibrated candidates, unless another should win.

    A candidate whose cost is lower by two standard errors takes its place. So does the first
    formula that ties with it: its cost is higher by no more than `tolerance` standard errors, or
    by two if its squared risk error is within one. With `best_formula`, the cheapest formula then
    wins instead.
    """
    own = [each.assess(policy) for each in scores]
    if len(scores) == 1:
        return Choice((0,), (0,), 0 if is_formula[0] else None, *own[0].estimates)
    random, weights = np.random.default_rng(seed), own[0].weights
    units = np.unique(own[0].units, return_inverse=True)[1]
    count = min(int(units.max()) + 1, _MOST_BUNDLES)
    bundles = (random.permutation(units.max() + 1) % count)[units]
    drawn = as_floats(random.multinomial(count, np.full(count, 1 / count), 1 + _RESAMPLES))
    drawn[0] = 1  # the rows as they are

    gaps = np.array([risk_errors(each) for each in own])
    parts = (gaps[:, bundles == bundle].reshape(len(own), -1) for bundle in range(count))
    products = np.tensordot(drawn, [part @ part.T for part in parts], 1)
    shares = scores[0].shares
    if shares is None:
        shares = np.bincount(own[0].codes, minlength=len(scores[0].classes)) / len(weights)
    is_like = np.array([np.allclose(each.priors, shares, atol=0.05) for each in scores])
    best_teams = _best_teams(products, is_like | (policy.priors is not None), team_size)

    teams = list(dict.fromkeys([*((c,) for c in range(len(own))), *best_teams]))
    tables = []
    for team in teams:
        each = own[team[0]] if len(team) == 1 else averaged(scores, team).assess(policy)
        figures = weights * each.errors, weights * each.losses, (risk_errors(each) ** 2).sum(axis=1)
        tables.append([np.bincount(bundles, values, count) for values in figures])
    errors, costs, squares = np.transpose(tables, (1, 0, 2))

    def lag(table: Floats, rivals: Integers | int, holders: Integers) -> Floats:
        """How far a rival is behind in each resample, in standard errors."""
        gaps = table[rivals] - table[holders]
        spread = np.sqrt((drawn * gaps**2).sum(axis=1))
        return as_floats(((drawn * gaps).sum(axis=1) / (spread + 1e-9)).round(6))

    picks = np.array([teams.index(team) for team in best_teams])
    totals = (drawn @ costs[: len(own)].T).round(9)
    cheapest = totals.argmin(axis=1)
    picks = np.where(lag(costs, cheapest, picks) < -2, cheapest, picks)
    best = picks
    for formula in np.flatnonzero(is_formula)[::-1]:
        allowed = np.where(lag(squares, formula, best) <= 1, max(2, tolerance), tolerance)
        picks = np.where(lag(costs, formula, best) <= allowed, formula, picks)
    standings = np.where(is_formula, totals, np.inf)
    if best_formula:
        picks = np.where(np.isin(picks, np.flatnonzero(is_formula)), standings.argmin(1), picks)
    simple = int(picks[0] if picks[0] in np.flatnonzero(is_formula) else standings[0].argmin())

    left_out = (drawn == 0) * 1.0
    sizes = left_out @ np.bincount(bundles, weights, count)
    winner = averaged(scores, teams[picks[0]]).assess(policy)

    def estimate(table: Floats, least: float, interval: Interval) -> Estimate:
        sums = (left_out * table[picks]).sum(axis=1)
        low, high = np.quantile(sums[sizes > 0] / sizes[sizes > 0], [0.025, 0.975])
        # Resampling cannot show errors that were never seen; the winner's own interval can.
        ends = min(float(low), interval[0]), max(float(high), interval[1])
        return Estimate(max(float(sums.sum() / sizes.sum()), least), *ends)

    return Choice(
        teams[picks[0]],
        best_teams[0],
        simple if is_formula.any() else None,
        estimate(errors, winner.error, winner.interval),
        estimate(costs, winner.cost, winner.cost_interval),
    )
