"""`minrisk fit`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minrisk.cli import inputs, places, reports, tables, wording
from minrisk.cli.options.rules import Fit
from minrisk.cli.terminal import note, say, say_json
from minrisk.decision.policy import Policy
from minrisk.report.verdicts import attention
from minrisk.workflow.baseline import Baseline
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
    return [places.output_named(name, suffix, given) for suffix in (".minrisk", ".html")]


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
    result, (path, page) = replace(result, notes=[*notes, *result.notes]), outputs(given)
    rule, assessment, warnings = result.rule, result.assessment, attention(result)
    save(rule, path)
    reports.write(result, page, given, pictures)
    note(*result.notes[len(notes) :])
    if given.json:
        figures = wording.rule_json(rule) | wording.cost_json(rule.cost, assessment)
        lists = {"notes": [*result.notes, *warnings], "candidates": result.candidates.to_dicts()}
        say_json(figures | lists | {"file": str(path), "report": str(page)})
    else:
        size = wording.size_text(rule.rows, len(rule.classes_), len(rule.features))
        say(f"{source or given.table}: {size}. On held-out rows:", "", *_lines(result))
        say(f"Saved the rule as {path} and the report as {page}.")
    note(*wording.attention_lines(warnings))


def _lines(result: Study) -> Iterator[str]:
    rule, assessment, is_contest = result.rule, result.assessment, len(result.candidates) > 1
    if is_contest:
        yield from (*wording.ranking_lines(result.candidates, rule.policy.has_costs), "")
    yield from (*wording.table_lines(assessment), "", f"Rule: {rule.name}")
    yield wording.error_line(rule.error) + ", allowing for the choice of a winner" * is_contest
    if rule.policy.has_costs:
        yield wording.cost_line(rule.cost, assessment)
    else:
        plain = Baseline.of(assessment)
        yield f"Without measuring: {wording.percent(plain.error)}, by answering {plain.commonest!r}"
    if result.simple and result.simple.name != rule.name:
        yield wording.simple_line(result)
    if suspects := len(result.rows_to_inspect):
        yield f"Rows to inspect: {suspects:,}, which look like another class. See the report."
    yield from wording.rejection_lines(assessment)
    yield from wording.policy_lines(rule.model.terms_)
