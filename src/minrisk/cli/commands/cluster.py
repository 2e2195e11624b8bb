"""`minrisk cluster`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from minrisk.cli import places, reports, tables
from minrisk.cli.options.cluster import Cluster
from minrisk.cli.terminal import aligned, note, say, say_json
from minrisk.cli.wording import attention_lines
from minrisk.files.cells import counted
from minrisk.files.output import write_table
from minrisk.report.surveys import clustering_attention
from minrisk.report.wording import INDEXES, percent, trait
from minrisk.workflow.cluster_profiles import Agreement
from minrisk.workflow.clusters import Clustering, cluster
from minrisk.workflow.rule import with_columns
from minrisk.workflow.storage import save

_MOST_CLASSES = 40


def outputs(given: Cluster) -> list[Path]:
    """Where the rows, the rule and the report go. Ask first, since a place may be refused."""
    name = given.name or f"{tables.stem_of(given)}-clusters"
    return [places.output_named(name, end, given) for end in (".csv", ".minrisk", ".html")]


def cluster_options(given: Cluster) -> dict[str, Any]:
    """What the options say of the clustering, whatever its rows come from."""
    return {
        "n_clusters": given.clusters,
        "method": given.method,
        "max_clusters": given.max_clusters,
        "random_state": given.seed,
    }


def run(given: Cluster) -> None:
    rows_path, table = outputs(given)[0], tables.table_of(given, keep_empty=True)
    note(*table.notes)
    with tables.about(table, given):
        label = tables.label_of(table, given) if given.label or given.fill_down else None
        roles = tables.column_roles(table, given)
        rows = tables.typed(table, label, roles["text"])
        result = cluster(rows, y=label, **roles, **cluster_options(given))
    labels = pl.Series("cluster", result.labels).replace(0, None)
    write_table(with_columns(table.cells, [labels]), rows_path, table.dialect)
    finish(result, given, table.notes, table.path, len(labels))


def finish(
    result: Clustering, given: Cluster, notes: Sequence[str], source: str, rows: int
) -> None:
    """Save the rule and the report, and describe them. `notes` were already shown."""
    rows_path, rule_path, report_path = paths = outputs(given)
    save(result.rule, rule_path)
    all_notes, warnings = [*notes, *result.notes], clustering_attention(result)
    reports.write(replace(result, notes=all_notes), report_path, given)
    note(*result.notes)
    if given.json:
        extras = {"files": list(map(str, paths)), "notes": all_notes + warnings}
        say_json({"rows": rows} | _as_json(result) | extras)
    else:
        size = f"{counted(rows, 'row')}, {counted(len(result.features), 'column')}"
        say(f"{source}: {size}.", *_count_lines(result), "", *_cluster_lines(result))
        if result.agreement is not None:
            say(*_agreement_lines(result.agreement))
        saved = f"the rows as {rows_path}, the rule as {rule_path} and the report as {report_path}"
        say(f"Saved {saved}.")
    note(*attention_lines(warnings))


def _count_lines(result: Clustering) -> Iterator[str]:
    count, found = result.count, f"{result.n_clusters} clusters by {result.rule.name}"
    found = found if result.n_clusters > 1 else "1 cluster"
    if count is None:
        yield f"{found}, as asked."
        return
    yield f"{found}: {count.reason}."
    if result.n_clusters == 1:
        yield "To divide the rows all the same, give --clusters K."
    if count.votes:
        votes = ", ".join(f"{INDEXES.get(name, name)} {n}" for name, n in count.votes.items())
        yield f"Each index by itself: {votes}."


def _cluster_lines(result: Clustering) -> Iterator[str]:
    if result.n_clusters == 1:
        return
    for number, size in enumerate(result.sizes.tolist(), 1):
        yield f"Cluster {number}: {size:,} rows ({percent(size / result.sizes.sum())})"
        traits = [trait(**row) for row in result.traits(number).iter_rows(named=True)]
        yield from (f"  {line}" for line in traits or ["near the mean in every column"])
    if result.silhouette is not None:
        yield from ("", f"Silhouette: {result.silhouette:.2f}", "")


def _agreement_lines(agreement: Agreement) -> Iterator[str]:
    classes, counts = agreement.classes, agreement.counts
    if max(counts.shape) <= _MOST_CLASSES:
        head = (f"{agreement.label} \\ cluster", *range(1, counts.shape[1] + 1))
        yield from aligned([head, *((c, *row) for c, row in zip(classes, counts, strict=True))])
    yield ""
    yield (
        f"Against {agreement.label!r}: adjusted Rand index {agreement.adjusted_rand:.2f}; "
        f"the best pairing matches {percent(agreement.matched)} of rows."
    )


def _as_json(result: Clustering) -> dict[str, Any]:
    summary = {
        "clusters": result.n_clusters,
        "method": result.rule.method,
        "features": result.features,
        "sizes": result.sizes.tolist(),
        "silhouette": result.silhouette,
        "profiles": result.profiles.to_dicts(),
    }
    if (count := result.count) is not None:
        summary |= {"reason": count.reason, "votes": count.votes, "indexes": count.table.to_dicts()}
    if (agreement := result.agreement) is not None:
        summary["agreement"] = vars(agreement) | {
            "classes": [str(label) for label in agreement.classes],
            "counts": agreement.counts.tolist(),
        }
    return summary
