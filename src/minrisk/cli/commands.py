"""What each command does."""

import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import polars as pl

from minrisk.cli import inputs, wording
from minrisk.cli.terminal import note, say, say_json
from minrisk.core.errors import InputError
from minrisk.decision.policy import Policy
from minrisk.files.output import write_table
from minrisk.workflow.audit import find_label
from minrisk.workflow.rule import Rule, with_decisions
from minrisk.workflow.storage import save
from minrisk.workflow.study import study


def _rule_path(name: str, given: SimpleNamespace) -> Path:
    return inputs.check_output(Path(f"{name.removesuffix('.minrisk')}.minrisk"), given)


def fit(given: SimpleNamespace) -> None:
    path = _rule_path(given.name or Path(given.table.name.removesuffix(".gz")).stem, given)
    policy, settings = inputs.policy_of(given, Policy()), inputs.settings_of(given.settings)
    table = inputs.table_of(given)
    note(*table.notes)
    with inputs.about(table, given):
        label = given.label and inputs.column_named(table, given.label)
        label = find_label(table.cells.columns, label)
        text = inputs.columns_named(table, given.text or ())
        result = study(
            inputs.typed(table, label, text),
            label,
            text=text,
            group=given.group and inputs.column_named(table, given.group),
            ignore=inputs.columns_named(table, given.ignore or ()),
            features=given.features and inputs.columns_named(table, [given.features]),
            method=given.method,
            settings=settings,
            policy=policy,
            cv=int(given.split) if given.split.isdecimal() else given.split,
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


def _for_batch(rule: Rule, frame: pl.DataFrame, given: SimpleNamespace) -> Rule:
    if given.priors != inputs.BATCH:
        return rule
    return rule.with_policy(replace(rule.policy, priors=rule.estimate_priors(frame)))


def apply(given: SimpleNamespace) -> None:
    output = given.output and inputs.check_output(given.output, given)
    if output and output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".gz"):
        raise InputError(f"{output}: the result is plain CSV, so give it a name that ends in .csv.")
    rule, table = inputs.rule_of(given), inputs.table_of(given, keep_empty=True)
    notes, frame = list(table.notes), inputs.typed(table, None, list(rule.columns.levels))
    with inputs.about(table, given):
        rule = _for_batch(rule, frame, given)
        decision = rule.decide(frame, notes)
    result = with_decisions(table.cells, decision)
    note(*notes, *wording.policy_lines(decision.terms))
    if output or not given.json:
        write_table(result, output or sys.stdout.buffer, table.dialect)
    counts = ", ".join(f"{count:,} {status}" for status, count in decision.counts.items() if count)
    note(f"Decided {len(decision):,} rows: {counts}." + (f" Saved as {output}." if output else ""))
    if given.json:
        summary = {"rows": len(decision), "status": decision.counts, "notes": notes}
        rows = {} if output else {"decisions": result[:, table.cells.width :].to_dicts()}
        say_json(summary | wording.policy_json(decision.terms) | rows)


def test(given: SimpleNamespace) -> None:
    rule, table = inputs.rule_of(given), inputs.table_of(given)
    label, notes = inputs.column_named(table, given.label or rule.label), list(table.notes)
    frame = inputs.typed(table, label, list(rule.columns.levels))
    with inputs.about(table, given):
        assessment = _for_batch(rule, frame, given).test(frame, label, notes)
    decision, errors = assessment.decision, int(assessment.errors.sum())
    error, cost = assessment.estimates
    note(*notes)
    if given.json:
        counts = {"rows": len(decision), "errors": errors, "error": error._asdict()}
        extras = {"status": decision.counts, "table": assessment.table().to_dicts(), "notes": notes}
        costs = wording.cost_json(cost, assessment) | wording.policy_json(decision.terms)
        say_json(counts | costs | extras)
        return
    say(f"{table.path}: {errors:,} of {len(decision):,} rows misclassified by {rule.name}.", "")
    say(*wording.table_lines(assessment), "", wording.error_line(error))
    if decision.terms.policy.has_costs:
        say(wording.cost_line(cost, assessment))
    say(*wording.rejection_lines(assessment), *wording.policy_lines(decision.terms))


def show(given: SimpleNamespace) -> None:
    if given.priors == inputs.BATCH:
        raise InputError("--priors batch needs a table: use it with apply or test.")
    rule = inputs.rule_of(given)
    if given.name:
        save(rule, path := _rule_path(given.name, given))
        note(f"Saved as {path}.")
    if given.json:
        say_json(wording.rule_json(rule) | {"cost": rule.cost._asdict()})
        return
    say(*wording.describe(rule), wording.error_line(rule.error, "Held-out error"))
    if rule.policy.has_costs:
        say(wording.cost_line(rule.cost, rule.assessment))
    say(*wording.policy_lines(rule.model.terms_))
