"""`minrisk cluster`."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from minrisk.cli import inputs, tables
from minrisk.cli.options.cluster import Cluster
from minrisk.cli.terminal import aligned, note, say, say_json
from minrisk.cli.wording import percent
from minrisk.files.output import write_table
from minrisk.workflow.cluster_profiles import Agreement
from minrisk.workflow.clusters import Clustering, cluster
from minrisk.workflow.rule import with_columns
from minrisk.workflow.storage import save

_INDEXES = {"duda_hart": "Duda-Hart", "bic": "BIC", "jump": "dendrogram jump"}
_MOST_CLASSES = 40


def run(given: Cluster) -> None:
    name = given.name or f"{tables.stem_of(given)}-clusters"
    rows_path, rule_path = (inputs.output_named(name, end, given) for end in (".csv", ".minrisk"))
    table = tables.table_of(given, keep_empty=True)
    note(*table.notes)
    with tables.about(table, given):
        label = tables.label_of(table, given) if given.label or given.fill_down else None
        roles = tables.column_roles(table, given)
        result = cluster(
            tables.typed(table, label, roles["text"]),
            given.clusters,
            method=given.method,
            y=label,
            **roles,
            max_clusters=given.max_clusters,
            random_state=given.seed,
        )
    labels = pl.Series("cluster", result.labels).replace(0, None)
    write_table(with_columns(table.cells, [labels]), rows_path, table.dialect)
    save(result.rule, rule_path)
    note(*result.notes)
    if given.json:
        files = {"files": [str(rows_path), str(rule_path)], "notes": [*table.notes, *result.notes]}
        say_json(_as_json(result) | files)
        return
    size = f"{len(labels):,} rows, {len(result.features):,} columns"
    say(f"{table.path}: {size}.", *_count_lines(result), "", *_cluster_lines(result))
    if result.agreement is not None:
        say(*_agreement_lines(result.agreement))
    say(f"Saved the rows as {rows_path}, and the rule as {rule_path}.")


def _count_lines(result: Clustering) -> Iterator[str]:
    count, found = result.count, f"{result.n_clusters} clusters by {result.rule.name}"
    found = found if result.n_clusters > 1 else "1 cluster"
    if count is None:
        yield f"{found}, as asked."
        return
    yield f"{found}: {count.reason}."
    if count.votes:
        votes = ", ".join(f"{_INDEXES.get(name, name)} {n}" for name, n in count.votes.items())
        yield f"Each index by itself: {votes}."


def _cluster_lines(result: Clustering) -> Iterator[str]:
    if result.n_clusters == 1:
        return
    for number, size in enumerate(result.sizes.tolist(), 1):
        yield f"Cluster {number}: {size:,} rows ({percent(size / result.sizes.sum())})"
        traits = [_trait(**row) for row in result.traits(number).iter_rows(named=True)]
        yield from (f"  {trait}" for trait in traits or ["near the mean in every column"])
    if result.silhouette is not None:
        yield from ("", f"Silhouette: {result.silhouette:.2f}", "")


def _trait(
    column: str, value: str | None, mean: float, overall: float, deviations: float, **_: int
) -> str:
    if value is not None:
        return f"{column} is {value!r} in {percent(mean)}, against {percent(overall)} overall"
    digits = next((n for n in range(3, 16) if f"{mean:.{n - 1}g}" != f"{overall:.{n - 1}g}"), 15)
    shown = (f"{float(f'{x:.{digits}g}'):.15g}" for x in (mean, overall))
    return "{} is {}: {}, against {} overall".format(
        column, "high" if deviations > 0 else "low", *shown
    )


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
        "rows": len(result.labels),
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
