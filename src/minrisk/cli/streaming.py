"""The commands on a table that is read in batches."""

import contextlib
import functools
import logging
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from minrisk.cli import inputs, places, tables, wording
from minrisk.cli.options.cluster import Cluster
from minrisk.cli.options.rules import Apply, Fit, Test
from minrisk.cli.streams import memory_of
from minrisk.cli.terminal import note
from minrisk.core.errors import InputError
from minrisk.files.output import keeps_types, write_table
from minrisk.files.reading import Reading
from minrisk.files.stream import BATCH_BYTES, Stream
from minrisk.files.table import Table
from minrisk.workflow.label import usual_label
from minrisk.workflow.rule import Rule
from minrisk.workflow.stream_decisions import Applied, assess_stream
from minrisk.workflow.subsample import Typing, uniform

T = TypeVar("T")
Given = Fit | Apply | Test | Cluster

_MOST_ROWS, _LEAST_ROWS, _MOST_CELLS = 50_000, 2000, 4_000_000  # of a subsample
_MOST_KEPT = 6000  # the rows of a method that keeps them; it may hold 4 bytes for each pair


@contextlib.contextmanager
def _opened(given: Given, *, keep_empty: bool = False, added: int = 0) -> Iterator[Stream]:
    """The table's batches, on the cluster if there is one."""
    if given.fill_down or vars(given).get("per_group"):
        option = "--fill-down" if given.fill_down else "--per-group"
        raise InputError(f"{option} needs the table whole: give a larger --memory, and no cluster.")
    with contextlib.ExitStack() as stack:
        options: dict[str, Any] = {}
        if given.scheduler:
            from minrisk.core.dask_source import connect, on_cluster

            logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks
            client = stack.enter_context(connect(given.scheduler))
            options["distribute"] = functools.partial(on_cluster, client=client)
        size = min(BATCH_BYTES, memory_of(given) // 32)
        try:
            reading = Reading(**tables.reading_options(given, keep_empty))
            stream = Stream(given.table, reading, size, added, **options)
        except InputError as error:
            raise InputError(tables.as_options(str(error))) from None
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
    is_named = given.label or usual_label(stream.first.names)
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
        with tables.about(stream, given):
            label, roles = tables.label_of(table, given), tables.column_roles(table, given)
            typed = functools.partial(tables.typed, label=label, text=roles["text"])
            size = _sample_size(stream, given)
            result = study_stream(stream, label, typed, size, **roles, **options)
    note(*(notes := _notes(stream)))
    finish(result, given, notes, source=stream.path)


def _for_rule(rule: Rule, stream: Stream, given: Apply | Test) -> Rule:
    """The rule with the groups that are named, under any priors that the rows suggest."""
    _take_names(stream, tables.named_for(rule, replace(stream.first, remarks=[]), given))
    if given.priors == inputs.BATCH:
        table = _subsample(stream, given)
        with tables.about(stream, given), stream.counting(table):
            rule = inputs.for_batch(rule, tables.typed_for(rule, table), given)
        stream.remarks.append(f"Estimated the class shares from {len(table.lines):,} random rows.")
    return replace(rule, group=tables.group_for(rule, stream.first, given) or rule.group)


def _typing(rule: Rule, label: str | None = None) -> Typing:
    return functools.partial(tables.typed, label=label, text=list(rule.columns.levels))


def _placed(batches: Iterator[T], stream: Stream, given: Given) -> Iterator[T]:
    """An error in reading names the input, as one in writing the batches must not."""
    with tables.about(stream, given):
        yield from batches


def apply(given: Apply) -> None:
    from minrisk.cli.commands.apply import finish

    output = given.output and places.check_output(given.output, given)
    if given.json and not output:
        raise InputError("The table is too large to list as JSON. Give -o FILE for its rows.")
    is_typed, rule = keeps_types(output), inputs.rule_of(given)
    with _opened(given, keep_empty=True, added=2 * len(rule.classes_) + 12) as stream:
        rule = _for_rule(rule, stream, given)
        outcome = Applied(rule, stream, _typing(rule), keeps_types=is_typed)
        write_table(
            _placed(iter(outcome), stream, given), output or sys.stdout.buffer, stream.dialect
        )
    notes, terms = _notes(stream) + outcome.notes, rule.model.terms_
    note(*notes, *wording.policy_lines(terms))
    finish(dict(outcome.counts), terms, given, notes)


def test(given: Test) -> None:
    from minrisk.cli.commands.test import beside_training, finish

    rule, remarks = inputs.rule_of(given), list[str]()
    with _opened(given, added=len(rule.classes_) + 8) as stream:
        rule = _for_rule(rule, stream, given)
        label = tables.label_for(rule, stream.first, given.label)
        with tables.about(stream, given):
            assessment, some = assess_stream(rule, stream, label, _typing(rule, label), remarks)
            remarks += beside_training(rule, some)
    finish(rule, assessment, given, _notes(stream) + remarks, stream.path)


def cluster(given: Cluster) -> None:
    from minrisk.cli.commands.cluster import cluster_options, finish, outputs
    from minrisk.workflow.stream_clusters import StreamClusters

    path = outputs(given)[0]
    with _opened(given, keep_empty=True) as stream:
        table = _labelled(stream, given)
        with tables.about(stream, given):
            label = tables.label_of(table, given) if given.label else None
            roles, size = tables.column_roles(table, given), _sample_size(stream, given)
            typed = functools.partial(tables.typed, label=label, text=roles["text"])
            found = StreamClusters(stream, typed, size, y=label, **roles, **cluster_options(given))
        write_table(_placed(iter(found), stream, given), path, stream.dialect)
    note(*(notes := _notes(stream)))
    finish(found.result, given, notes, stream.path, stream.account.rows)
