"""The commands on a table that is read in batches."""

import contextlib
import functools
import math
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from minrisk.cli import inputs, tables, wording
from minrisk.cli.options.cluster import Cluster
from minrisk.cli.options.rules import Apply, Fit, Test
from minrisk.cli.streams import memory_of
from minrisk.cli.terminal import note
from minrisk.core.errors import InputError
from minrisk.files.output import keeps_types, write_table
from minrisk.files.reading import Reading
from minrisk.files.stream import BATCH_BYTES, Stream, as_types
from minrisk.files.table import LABEL_NAMES, Table
from minrisk.workflow.names import Matcher
from minrisk.workflow.rule import Rule, with_decisions
from minrisk.workflow.stream_assessment import add_notes, assess_stream
from minrisk.workflow.subsample import Typing, uniform

Given = Fit | Apply | Test | Cluster

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 50_000, 2000, 4_000_000  # of a subsample
_MOST_KEPT = 6000  # the rows of a method that keeps them; it may hold 4 bytes for each pair


@contextlib.contextmanager
def _opened(given: Given, *, keep_empty: bool = False, added: int = 0) -> Iterator[Stream]:
    """The table's batches, on the cluster if there is one."""
    if given.fill_down:
        raise InputError("--fill-down needs the table whole. Give a larger --memory.")
    with contextlib.ExitStack() as stack:
        options: dict[str, Any] = {}
        if given.scheduler:
            from minrisk.core.dask_source import connect, on_cluster

            client = stack.enter_context(connect(given.scheduler))
            options["distribute"] = functools.partial(on_cluster, client=client)
        size = min(BATCH_BYTES, memory_of(given) // 32)
        try:
            reading = Reading(**tables.reading_options(given, keep_empty))
            stream = Stream(given.table, reading, size, added, **options)
        except InputError as error:
            raise InputError(tables._as_options(str(error))) from None
        yield stream


def _sample_size(stream: Stream, given: Given) -> int:
    cells = min(_MOST_CELLS, memory_of(given) // 100)
    return max(_LEAST_ROWS, min(_MOST_ROWS, cells // len(stream.first.names)))


def _subsample(stream: Stream, given: Given) -> Table:
    with tables.about(stream, given):
        pool = uniform(stream, _sample_size(stream, given), vars(given).get("seed", 0))
    return stream.gathered(pool.cells, pool.rows)


def _take_names(stream: Stream, table: Table) -> None:
    stream.rename(table.names)
    stream.remarks += table.remarks


def _notes(stream: Stream) -> list[str]:
    """Say what was read, and give the notes on it."""
    note(stream.account.summary)
    return [*stream.account.notes, *stream.remarks]


def _labelled(stream: Stream, given: Fit | Cluster) -> Table:
    """Some rows to find the columns in. The first batch may be all of one class."""
    is_named = given.label or any(map(Matcher(stream.first.names), LABEL_NAMES))
    table = stream.first if is_named or isinstance(given, Cluster) else _subsample(stream, given)
    table = tables.labelled(replace(table, remarks=[]), given)
    _take_names(stream, table)
    return table


def fit(given: Fit) -> None:
    from minrisk.cli.commands.fit import finish, outputs, study_options
    from minrisk.workflow.stream_study import study_stream

    outputs(given)
    options = study_options(given)
    options["most_kept"] = max(_LEAST_ROWS, min(_MOST_KEPT, math.isqrt(memory_of(given) // 16)))
    with _opened(given) as stream:
        table = _labelled(stream, given)
        label, roles = tables.label_of(table, given), tables.column_roles(table, given)
        typed = functools.partial(tables.typed, label=label, text=roles["text"])
        size = _sample_size(stream, given)
        with tables.about(stream, given):
            result = study_stream(stream, label, typed, size, **roles, **options)
    note(*(notes := _notes(stream)))
    finish(result, given, notes, source=stream.path)


def _for_rule(rule: Rule, stream: Stream, given: Apply | Test) -> tuple[Rule, Typing]:
    """The rule under any priors that the rows suggest, and how it is to be given a batch."""
    _take_names(stream, tables.named_for(rule, replace(stream.first, remarks=[]), given))
    typed = functools.partial(tables.typed, label=None, text=list(rule.columns.levels))
    if given.priors == inputs.BATCH:
        table = _subsample(stream, given)
        with tables.about(stream, given), stream.counting(table):
            rule = inputs.for_batch(rule, typed(table), given)
        stream.remarks.append(f"Estimated the class shares from {len(table.lines):,} random rows.")
    return rule, typed


def apply(given: Apply) -> None:
    from minrisk.cli.commands.apply import finish

    output = given.output and inputs.check_output(given.output, given)
    if given.json and not output:
        raise InputError(
            "The table is too large to list as JSON. Give -o, and a file for its rows."
        )
    is_typed, rule = keeps_types(output), inputs.rule_of(given)
    counts, remarks = Counter[str](), list[str]()
    with _opened(given, keep_empty=True, added=2 * len(rule.classes_) + 12) as stream:
        rule, typed = _for_rule(rule, stream, given)
        with tables.about(stream, given):
            types = stream.types() if is_typed else None

        def decided(table: Table, _: int) -> tuple[pl.DataFrame, dict[str, int], list[str]]:
            decision = rule.decide(typed(table), notes := list[str]())
            rows = table.cells if types is None else as_types(table, types)
            return with_decisions(rows, decision), decision.counts, notes

        def batches() -> Iterator[pl.DataFrame]:
            with tables.about(stream, given):
                for rows, statuses, notes in stream.map(decided):
                    counts.update(statuses)
                    add_notes(remarks, notes)
                    yield rows

        write_table(batches(), output or sys.stdout.buffer, stream.dialect)
    notes, terms = _notes(stream) + remarks, rule.model.terms_
    note(*notes, *wording.policy_lines(terms))
    finish(dict(counts), terms, given, notes)


def test(given: Test) -> None:
    from minrisk.cli.commands.test import finish

    rule, remarks = inputs.rule_of(given), list[str]()
    with _opened(given, added=len(rule.classes_) + 8) as stream:
        rule, _ = _for_rule(rule, stream, given)
        label = tables.label_for(rule, stream.first, given.label)
        typed = functools.partial(tables.typed, label=label, text=list(rule.columns.levels))
        with tables.about(stream, given):
            assessment = assess_stream(rule, stream, label, typed, remarks)
    finish(rule, assessment, given, _notes(stream) + remarks, stream.path)
