"""`minrisk test`."""

from dataclasses import replace

import polars as pl

from minrisk.cli import inputs, tables, wording
from minrisk.cli.options.rules import Test
from minrisk.cli.terminal import note, say, say_json
from minrisk.evaluation.assessment import Assessment
from minrisk.files.table import Table
from minrisk.workflow.drift import drift_notes
from minrisk.workflow.rule import Rule

_SEEN = "The rule was fitted to most of these rows, so this test flatters it. Test on new ones."


def run(given: Test) -> None:
    rule = inputs.rule_of(given)
    table = tables.table_for(rule, given)
    notes = table.notes
    finish(rule, assessed(rule, table, given, notes), given, notes, table.path)


def assessed(rule: Rule, table: Table, given: Test, notes: list[str]) -> Assessment:
    """The rule's decisions about one table, set against its labels."""
    label, group = tables.label_for(rule, table, given.label), tables.group_for(rule, table, given)
    frame = tables.typed_for(rule, table, label)
    with tables.about(table, given):
        rule = replace(inputs.for_batch(rule, frame, given), group=group or rule.group)
        assessment = (rule.test_groups if given.per_group else rule.test)(frame, label, notes=notes)
        notes += beside_training(rule, frame)
    return assessment


def beside_training(rule: Rule, frame: pl.DataFrame) -> list[str]:
    """Notes on rows that have drifted from the training rows, or that are those very rows."""
    return drift_notes(rule.drift(frame)) + [_SEEN] * rule.was_trained_on(frame)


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
    unit = "groups" if given.per_group else "rows"
    say(f"{source}: {errors:,} of {rows:,} {unit} misclassified by {rule.name}.", "")
    say(*wording.table_lines(assessment), "", wording.error_line(error))
    if rule.has_error and not given.per_group:
        is_broken = error.low > rule.error.high
        expected = wording.error_line(rule.error, "Expected from training")
        say(expected + ", which is clearly lower" * is_broken)
    if decision.terms.policy.has_costs:
        say(wording.cost_line(cost, assessment))
    say(*wording.rejection_lines(assessment), *wording.policy_lines(decision.terms))
