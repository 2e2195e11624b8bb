"""`minrisk apply`."""

import sys
from typing import Any

from minrisk.cli import inputs, tables, wording
from minrisk.cli.options.rules import Apply
from minrisk.cli.terminal import note, say_json
from minrisk.decision.terms import Terms
from minrisk.files.output import keeps_types, write_table
from minrisk.workflow.rule import with_decisions


def run(given: Apply) -> None:
    output = given.output and inputs.check_output(given.output, given)
    is_typed, rule = keeps_types(output), inputs.rule_of(given)
    table = tables.table_for(rule, given, keep_empty=True)
    notes, frame = list(table.notes), tables.typed(table, None, list(rule.columns.levels))
    with tables.about(table, given):
        rule = inputs.for_batch(rule, frame, given)
        decision = rule.decide(frame, notes)
    result = with_decisions(table.unchanged() if is_typed else table.cells, decision)
    note(*notes, *wording.policy_lines(decision.terms))
    if output or not given.json:
        write_table(result, output or sys.stdout.buffer, table.dialect)
    is_listed = given.json and not output
    rows = {"decisions": result[:, len(table.names) :].to_dicts()} if is_listed else {}
    finish(decision.counts, decision.terms, given, notes, **rows)


def finish(
    counts: dict[str, int], terms: Terms, given: Apply, notes: list[str], **extras: Any
) -> None:
    """Say how many rows had each status, once they are written."""
    rows, saved = sum(counts.values()), f" Saved as {given.output}." if given.output else ""
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    note(f"Decided {rows:,} rows: {statuses}.{saved}")
    if given.json:
        summary = {"rows": rows, "status": counts, "notes": notes}
        say_json(summary | wording.policy_json(terms) | extras)
