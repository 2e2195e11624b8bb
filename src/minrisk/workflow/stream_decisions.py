"""A rule on a stream: its decisions batch by batch, and its error from a tally of them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from minrisk.decision.decision import Decision
from minrisk.evaluation.assessment import Assessment
from minrisk.files.stream import Stream, as_types, detached, joined
from minrisk.files.table import Table
from minrisk.workflow.columns import as_text
from minrisk.workflow.drift import MOST_ROWS, drift_notes
from minrisk.workflow.label import find_label
from minrisk.workflow.names import Matcher
from minrisk.workflow.rule import Rule, with_decisions
from minrisk.workflow.subsample import Typing, spelling, tally, truths_of

_OUTCOME = "cell", "chosen", "action", "cause", "unit"
_MOST_ENTRIES = 1 << 19
_BUNDLES = 1 << 14  # of groups: enough to show how their errors vary
_MOST_NOTES = 20


def _add_notes(notes: list[str], more: Iterable[str]) -> None:
    """Each batch may make the same remark, or one of its own."""
    notes += [note for note in more if note not in notes][: max(0, _MOST_NOTES - len(notes))]


def _some(frame: pl.DataFrame, number: int, rows: int) -> pl.DataFrame:
    """A batch's part in a sample of all the `rows`, which is set against the training rows."""
    n, random = frame.height, np.random.default_rng(number)
    return detached(frame[random.choice(n, min(n, math.ceil(MOST_ROWS * n / rows)), replace=False)])


@dataclass
class Applied:
    """Yields each batch with its decisions. After that, `counts` and `notes` cover all the rows."""

    rule: Rule
    stream: Stream
    typed: Typing
    keeps_types: bool
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        rule, typed, total = self.rule, self.typed, self.stream.most_rows
        types = self.stream.types() if self.keeps_types else None

        def decided(
            table: Table, number: int
        ) -> tuple[pl.DataFrame, dict[str, int], list[str], pl.DataFrame]:
            decision = rule.decide(frame := typed(table), notes := list[str]())
            rows = table.cells if types is None else as_types(table, types)
            some = _some(frame, number, total)
            return with_decisions(rows, decision), decision.counts, notes, some

        samples = []
        for rows, counts, notes, some in self.stream.map(decided):
            self.counts.update(counts)
            _add_notes(self.notes, notes)
            samples.append(some)
            yield rows
        self.notes += drift_notes(rule.drift(joined(samples)))


def assess_stream(
    rule: Rule, stream: Stream, label: str, typed: Typing, notes: list[str]
) -> tuple[Assessment, pl.DataFrame]:
    """As `Rule.test`, with a sample of the rows.

    The counts are exact; past many thousand groups the interval bundles them.
    """
    label, total = find_label(stream.first.names, label), stream.most_rows
    group = rule.group and Matcher(stream.first.names)(rule.group)

    def outcomes(table: Table, number: int) -> tuple[pl.DataFrame, list[str], pl.DataFrame]:
        decision = rule.decide(frame := typed(table), remarks := list[str]())
        units = pl.repeat(-1, len(decision), dtype=pl.Int64, eager=True)
        if group:
            names = as_text(spelling(table, group)).replace("", None)
            units = (names.hash() // 2).cast(pl.Int64).zip_with(names.is_not_null(), units)
        cells = spelling(table, label)
        tally(cells, label)
        arrays = cells, decision.chosen, decision.best_action, decision.causes, units
        rows = pl.DataFrame(dict(zip(_OUTCOME, arrays, strict=True)))
        counts = rows.group_by(_OUTCOME).agg(count=pl.len().cast(pl.Int64))
        return detached(counts), remarks, _some(frame, number, total)

    parts, samples, is_bundled = list[pl.DataFrame](), list[pl.DataFrame](), False
    for part, remarks, some in stream.map(outcomes):
        samples.append(some)
        _add_notes(notes, remarks)
        parts.append(part)
        if sum(map(len, parts[1:])) > _MOST_ENTRIES:
            parts = [_added(parts, is_bundled)]
            is_bundled |= len(parts[0]) > _MOST_ENTRIES
    entries = _added(parts, is_bundled).sort(_OUTCOME)

    truths = truths_of(stream, label, entries, typed, notes, rule._minds_case)
    entries, terms = entries.filter(truths.is_not_null()), rule.model.terms_
    _, chosen, action, cause, unit, count = (column.to_numpy() for column in entries)
    unscored = np.full(len(unit), np.nan)
    decision = Decision(terms, unscored[:, None], chosen, action, unscored, cause)
    units = np.where(unit < 0, -1, np.unique(unit, return_inverse=True)[1])
    assessment = rule._assess(decision, truths.drop_nulls().to_numpy(), units, notes)
    return replace(assessment, repeats=count), joined(samples)


def _added(parts: list[pl.DataFrame], is_bundled: bool) -> pl.DataFrame:
    entries, unit = joined(parts), pl.col("unit")
    if is_bundled:
        entries = entries.with_columns(pl.when(unit >= 0).then(unit % _BUNDLES).otherwise(unit))
    return entries.group_by(_OUTCOME).agg(pl.col("count").sum())
