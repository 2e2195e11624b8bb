"""A rule's error on a stream, from a tally of what became of each row."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.decision.decision import Decision
from minrisk.evaluation.assessment import Assessment
from minrisk.files.stream import Stream, joined
from minrisk.files.table import Table
from minrisk.workflow.columns import as_text
from minrisk.workflow.label import find_label
from minrisk.workflow.names import Matcher
from minrisk.workflow.rule import Rule
from minrisk.workflow.subsample import Typing, classes_of, looked_up, spelling, tally

_OUTCOME = "cell", "chosen", "action", "cause", "unit"
_MOST_ENTRIES = 1 << 19
_BUNDLES = 1 << 14  # of groups: enough to show how their errors vary
_MOST_NOTES = 20


def add_notes(notes: list[str], more: Iterable[str]) -> None:
    """Each batch may make the same remark, or one of its own."""
    notes += [note for note in more if note not in notes][: max(0, _MOST_NOTES - len(notes))]


def assess_stream(
    rule: Rule, stream: Stream, label: str, typed: Typing, notes: list[str]
) -> Assessment:
    """As `Rule.test`. The counts are exact; past many thousand groups the interval bundles them."""
    label = find_label(stream.first.names, label)
    group = rule.group and Matcher(stream.first.names)(rule.group)

    def outcomes(table: Table, _: int) -> tuple[pl.DataFrame, list[str]]:
        decision = rule.decide(frame := typed(table), remarks := list[str]())
        units = pl.repeat(-1, frame.height, dtype=pl.Int64, eager=True)
        if group:
            names = as_text(frame[group]).replace("", None)
            units = (names.hash() // 2).cast(pl.Int64).zip_with(names.is_not_null(), units)
        cells = spelling(table, label)
        tally(cells, label)
        arrays = cells, decision.chosen, decision.best_action, decision.causes, units
        rows = pl.DataFrame(dict(zip(_OUTCOME, arrays, strict=True)))
        return rows.group_by(_OUTCOME).agg(count=pl.len().cast(pl.Int64)), remarks

    parts, is_bundled = list[pl.DataFrame](), False
    for part, remarks in stream.map(outcomes):
        add_notes(notes, remarks)
        parts.append(part)
        if sum(map(len, parts[1:])) > _MOST_ENTRIES:
            parts = [_added(parts, is_bundled)]
            is_bundled |= len(parts[0]) > _MOST_ENTRIES
    entries = _added(parts, is_bundled).sort(_OUTCOME)

    counts = entries.group_by("cell").agg(pl.col("count").sum()).sort("cell")
    truths = looked_up(
        entries["cell"], counts["cell"], classes_of(stream, label, counts, typed, notes)
    )
    entries, terms = entries.filter(truths.is_not_null()), rule.model.terms_
    _, chosen, action, cause, unit, count = (column.to_numpy() for column in entries)
    unscored = np.full(len(unit), np.nan)
    decision = Decision(terms, unscored[:, None], chosen, action, unscored, cause)
    units = np.where(unit < 0, -1, np.unique(unit, return_inverse=True)[1])
    assessment = rule._assess(decision, truths.drop_nulls().to_numpy(), units, notes)
    return replace(assessment, repeats=count)


def _added(parts: list[pl.DataFrame], is_bundled: bool) -> pl.DataFrame:
    entries, unit = joined(parts), pl.col("unit")
    if is_bundled:
        entries = entries.with_columns(pl.when(unit >= 0).then(unit % _BUNDLES).otherwise(unit))
    return entries.group_by(_OUTCOME).agg(pl.col("count").sum())
