"""`minrisk apply`."""

import sys
from typing import Any

import polars as pl

from minrisk.cli import inputs, places, tables, wording
from minrisk.cli.options.rules import Apply
from minrisk.cli.terminal import note, say_json
from minrisk.decision.decision import Decision
from minrisk.decision.terms import Terms
from minrisk.files.cells import counted
from minrisk.files.output import keeps_types, write_table
from minrisk.files.table import Table
from minrisk.workflow.drift import drift_notes
from minrisk.workflow.rule import Rule, with_decisions


def run(given: Apply) -> None:
    output = given.output and places.check_output(given.output, given)
    keeps_types(output)  # a format that is never written is refused before the work
    rule = inputs.rule_of(given)
    table = tables.table_for(rule, given, keep_empty=True)
    notes = list(table.notes)
    rows, decision = decided(rule, table, given, notes)
    result = with_decisions(rows, decision)
    note(*notes, *wording.policy_lines(decision.terms))
    if not given.per_group and (group := tables.group_for(rule, table, given)):
        note(f"For one decision for each {group!r}, give --per-group.")
    if output or not given.json:
        write_table(result, output or sys.stdout.buffer, table.dialect)
    shown = result if given.per_group else result[:, rows.width :]
    listing = {"decisions": shown.to_dicts()} if given.json and not output else {}
    finish(decision.counts, decision.terms, given, notes, **listing)


def decided(
    rule: Rule, table: Table, given: Apply, notes: list[str], *, check_drift: bool = True
) -> tuple[pl.DataFrame, Decision]:
    """The rows to write for one table, or its groups, and the decisions that go beside them."""
    frame, group = tables.typed_for(rule, table), tables.group_for(rule, table, given)
    with tables.about(table, given):
        rule = inputs.for_batch(rule, frame, given)
        if given.per_group:
            rows, decision = rule.decide_groups(frame, group, notes)
        else:
            decision = rule.decide(frame, notes)
            rows = table.unchanged() if keeps_types(given.output) else table.cells
        if check_drift:
            notes += drift_notes(rule.drift(frame, group))
    return rows, decision


def finish(
    counts: dict[str, int], terms: Terms, given: Apply, notes: list[str], **extras: Any
) -> None:
    """Say how many rows had each status, once they are written."""
    rows, saved = sum(counts.values()), f" Saved as {given.output}." if given.output else ""
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    statuses = f": {statuses}" if statuses else ""
    note(f"Decided {counted(rows, 'group' if given.per_group else 'row')}{statuses}.{saved}")
    if given.json:
        summary = {"rows": rows, "status": counts, "notes": notes}
        say_json(summary | wording.policy_json(terms) | extras)
