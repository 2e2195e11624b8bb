"""Results in words, and as JSON."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from minrisk.cli.terminal import aligned
from minrisk.core.errors import listed
from minrisk.decision.terms import Terms
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import Estimate
from minrisk.files.cells import counted
from minrisk.report.wording import fixed, number
from minrisk.report.wording import percent as percent
from minrisk.report.wording import policy_lines as policy_lines
from minrisk.report.wording import rejection_lines as rejection_lines
from minrisk.workflow.outcomes import Outcomes
from minrisk.workflow.rule import Rule

if TYPE_CHECKING:
    from minrisk.workflow.study import Study

_LONGEST_RANKING = 12
_WIDEST_TABLE = 12  # actions; beyond that the commonest mistakes say more


def error_line(error: Estimate, title: str = "Error") -> str:
    estimate, low, high = map(percent, error)
    return f"{title}: {estimate} (95% interval {low} to {high})"


def cost_line(cost: Estimate, assessment: Assessment) -> str:
    (action, constant), (estimate, low, high) = assessment.best_constant, map(number, cost)
    return (
        f"Cost per row: {estimate} (95% interval {low} to {high}); "
        f"the best constant action, {str(action)!r}, costs {number(constant)}"
    )


def ranking_lines(candidates: pl.DataFrame, with_cost: bool) -> list[str]:
    """The best of each method."""
    judged = candidates.filter(pl.col("verdict") != "dropped")
    shown = judged.unique("method", keep="first", maintain_order=True)
    shown = judged.head(_LONGEST_RANKING) if len(shown) == 1 else shown
    rows = [("method", "error", "cost", "")] + [
        (
            "average" if row["method"] == "average" else row["name"],
            percent(row["error"]),
            fixed(row["cost"], judged["cost"][0]),
            row["verdict"],
        )
        for row in shown.iter_rows(named=True)
    ]
    lines = aligned(row if with_cost else (*row[:2], row[3]) for row in rows)
    more = len(candidates) - len(shown)
    return lines + [f"  The report has {counted(more, 'more candidate')}."] * (more > 0)


def simple_line(study: "Study") -> str:
    assert study.simple is not None
    row = study.candidates.row(by_predicate=pl.col("name") == study.simple.name, named=True)
    standing = "which ties with the winner" if row["verdict"] == "tie" else "which is worse"
    has_costs = study.rule.policy.has_costs
    figure = f"cost {number(row['cost'])}" if has_costs else f"error {percent(row['error'])}"
    return (
        f"Best formula: {row['name']}, {figure}, {standing}. "
        f"To use it, give --method {row['method']}."
    )


def table_lines(assessment: Assessment) -> list[str]:
    """Truth by action, or of a wide table the commonest mistakes."""
    outcomes = Outcomes.of(assessment)
    if len(outcomes.actions) > _WIDEST_TABLE:
        cells = [(f"{truth} as {action}", f"{n:,}") for truth, action, n in outcomes.commonest]
        return aligned([("commonest mistakes", "rows"), *cells]) if cells else ["  no mistakes"]
    corner = "truth \\ predicted" if outcomes.are_answers else "truth \\ action"
    rows = zip(outcomes.truths, outcomes.counts.tolist(), strict=True)
    return aligned([(corner, *outcomes.heads), *((t, *map("{:,}".format, n)) for t, n in rows)])


def describe(rule: Rule) -> list[str]:
    return [
        f"Rule: {rule.name}, fitted on {rule.rows:,} rows",
        f"Classes in {rule.label!r}: {listed(rule.classes_)}"
        if rule.has_error
        else f"Clusters: {len(rule.classes_)}",
        f"Columns: {listed(rule.features)}",
        *[f"Groups: {rule.group!r}"] * bool(rule.group),
    ]


def size_text(rows: int, classes: int, columns: int) -> str:
    return f"{rows:,} rows, {classes:,} classes, {counted(columns, 'column')}"


def attention_lines(lines: Sequence[str]) -> list[str]:
    return ["", "Needs attention:", *(f"- {line}" for line in lines)] if lines else []


def rule_json(rule: Rule) -> dict[str, Any]:
    result = {
        "rows": rule.rows,
        "classes": [str(label) for label in rule.classes_],
        "features": rule.features,
        "method": rule.method,
        "name": rule.name,
    }
    figures = {"error": rule.error._asdict(), "cost": rule.cost._asdict()} if rule.has_error else {}
    return result | figures | policy_json(rule.model.terms_)


def policy_json(terms: Terms) -> dict[str, Any]:
    classes = list(map(str, terms.classes))
    actions = list(map(str, terms.actions))
    policy = terms.policy
    rows = (dict(zip(actions, row, strict=True)) for row in terms.costs.tolist())
    parts = {
        "loss": None if policy.loss is None else dict(zip(classes, rows, strict=True)),
        "priors": dict(zip(classes, terms.priors.tolist(), strict=True)),
    }
    names = "reject_cost", "max_review", "unknown", "otherwise"
    return {"policy": parts | {name: getattr(policy, name) for name in names}}


def cost_json(cost: Estimate, assessment: Assessment) -> dict[str, Any]:
    action, constant = assessment.best_constant
    return {"cost": cost._asdict(), "best_constant": {"action": str(action), "cost": constant}}
