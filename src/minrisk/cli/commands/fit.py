"""`minrisk fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minrisk.cli import inputs, reports, tables, wording
from minrisk.cli.options.rules import Fit
from minrisk.cli.terminal import note, say, say_json
from minrisk.decision.policy import Policy
from minrisk.workflow.storage import save
from minrisk.workflow.study import Study, study


def study_options(given: Fit) -> dict[str, Any]:
    """What the options say of the study, whatever its rows come from."""
    return {
        "method": given.method,
        "settings": inputs.settings_of(given.settings),
        "max_features": given.max_features,
        "policy": inputs.policy_of(given, Policy()),
        "cv": given.cv,
        "random_state": given.seed,
    }


def outputs(given: Fit) -> list[Path]:
    """Where the rule and the report go. Ask before the work, since a place may be refused."""
    name = given.name or tables.stem_of(given)
    return [inputs.output_named(name, suffix, given) for suffix in (".minrisk", ".html")]


def run(given: Fit) -> None:
    outputs(given)
    options, table = study_options(given), tables.table_of(given)
    note(*table.notes)
    with tables.about(table, given):
        label, roles = tables.label_of(table, given), tables.column_roles(table, given)
        result = study(tables.typed(table, label, roles["text"]), label, **roles, **options)
    finish(result, given, table.notes, source=table.path)


def finish(
    result: Study,
    given: Fit,
    notes: Sequence[str],
    pictures: Sequence[Any] = (),
    source: str | None = None,
) -> None:
    """Save the rule and its report, and describe them. `notes` were already shown."""
    rule, assessment, (path, page) = result.rule, result.assessment, outputs(given)
    save(rule, path)
    reports.write(result, page, given, notes, pictures)
    note(*result.notes)
    if given.json:
        extras = {"notes": [*notes, *result.notes], "candidates": result.candidates.to_dicts()}
        costs = wording.cost_json(rule.cost, assessment)
        say_json(
            wording.rule_json(rule) | costs | extras | {"file": str(path), "report": str(page)}
        )
        return
    size = f"{rule.rows:,} rows, {len(rule.classes_)} classes, {len(rule.features):,} columns"
    say(f"{source or given.table}: {size}. On held-out rows:", "")
    say(*wording.ranking_lines(result.candidates, rule.policy.has_costs), "")
    say(*wording.table_lines(assessment), "", f"Rule: {rule.name}, saved as {path}")
    allowance = ", allowing for the choice of a winner" * (len(result.candidates) > 1)
    say(wording.error_line(rule.error) + allowance)
    if rule.policy.has_costs:
        say(wording.cost_line(rule.cost, assessment))
    if result.simple and result.simple.name != rule.name:
        say(wording.simple_line(result))
    say(*wording.rejection_lines(assessment), *wording.policy_lines(rule.model.terms_))
    say(f"Report: {page}")
