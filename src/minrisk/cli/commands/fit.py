"""`minrisk fit`."""

from minrisk.cli import inputs, tables, wording
from minrisk.cli.options.rules import Fit
from minrisk.cli.terminal import note, say, say_json
from minrisk.decision.policy import Policy
from minrisk.workflow.storage import save
from minrisk.workflow.study import study


def run(given: Fit) -> None:
    path = inputs.output_named(given.name or tables.stem_of(given), ".minrisk", given)
    policy, settings = inputs.policy_of(given, Policy()), inputs.settings_of(given.settings)
    table = tables.table_of(given)
    note(*table.notes)
    with tables.about(table, given):
        label, roles = tables.label_of(table, given), tables.column_roles(table, given)
        result = study(
            tables.typed(table, label, roles["text"]),
            label,
            **roles,
            method=given.method,
            settings=settings,
            policy=policy,
            cv=given.cv,
            random_state=given.seed,
        )
    rule, assessment, notes = result.rule, result.assessment, [*table.notes, *result.notes]
    save(rule, path)
    note(*result.notes)
    if given.json:
        extras = {"notes": notes, "candidates": result.candidates.to_dicts(), "file": str(path)}
        say_json(wording.rule_json(rule) | wording.cost_json(rule.cost, assessment) | extras)
        return
    size = f"{rule.rows:,} rows, {len(rule.classes_)} classes, {len(rule.features):,} columns"
    say(f"{table.path}: {size}. On held-out rows:", "")
    say(*wording.ranking_lines(result.candidates, policy.has_costs), "")
    say(*wording.table_lines(assessment), "", f"Rule: {rule.name}, saved as {path}")
    allowance = ", allowing for the choice of a winner" * (len(result.candidates) > 1)
    say(wording.error_line(rule.error) + allowance)
    if policy.has_costs:
        say(wording.cost_line(rule.cost, assessment))
    say(*wording.rejection_lines(assessment), *wording.policy_lines(rule.model.terms_))
