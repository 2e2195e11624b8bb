"""`minrisk test`."""

from minrisk.cli import inputs, tables, wording
from minrisk.cli.options.rules import Test
from minrisk.cli.terminal import note, say, say_json
from minrisk.evaluation.assessment import Assessment
from minrisk.workflow.rule import Rule


def run(given: Test) -> None:
    rule = inputs.rule_of(given)
    table = tables.table_for(rule, given)
    label, notes = tables.label_for(rule, table, given.label), table.notes
    frame = tables.typed(table, label, list(rule.columns.levels))
    with tables.about(table, given):
        assessment = inputs.for_batch(rule, frame, given).test(frame, label, notes)
    finish(rule, assessment, given, notes, table.path)


def finish(rule: Rule, assessment: Assessment, given: Test, notes: list[str], source: str) -> None:
    decision, statuses = assessment.decision, assessment.statuses
    rows, errors = sum(statuses.values()), int(assessment.errors @ assessment.sizes)
    error, cost = assessment.estimates
    note(*notes)
    if given.json:
        counts = {"rows": rows, "errors": errors, "error": error._asdict()}
        extras = {"status": statuses, "table": assessment.table().to_dicts(), "notes": notes}
        costs = wording.cost_json(cost, assessment) | wording.policy_json(decision.terms)
        say_json(counts | costs | extras)
        return
    say(f"{source}: {errors:,} of {rows:,} rows misclassified by {rule.name}.", "")
    say(*wording.table_lines(assessment), "", wording.error_line(error))
    if decision.terms.policy.has_costs:
        say(wording.cost_line(cost, assessment))
    say(*wording.rejection_lines(assessment), *wording.policy_lines(decision.terms))
