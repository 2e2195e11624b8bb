"""`minrisk features`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from minrisk.cli import inputs, places, reports, tables
from minrisk.cli.options.features import Features
from minrisk.cli.terminal import aligned, note, say, say_json
from minrisk.cli.wording import attention_lines, error_line, percent, size_text
from minrisk.files.output import write_table
from minrisk.report.surveys import ranking_attention
from minrisk.workflow.ranking import Ranking, rank_features

_MOST_SHOWN = 30


def run(given: Features) -> None:
    path = places.output_named(given.name, ".csv", given) if given.name else None
    name = given.name or f"{tables.stem_of(given)}-features"
    report_path = places.output_named(name, ".html", given)
    settings, table = inputs.settings_of(given.settings), tables.table_of(given)
    note(*table.notes)
    with tables.about(table, given):
        label, roles = tables.label_of(table, given), tables.column_roles(table, given)
        result = rank_features(
            tables.typed(table, label, roles["text"]),
            label,
            **roles,
            criterion=given.criterion,
            search=given.search,
            method=given.method,
            settings=settings,
            max_features=given.max_features,
            every_subset=given.every_subset,
            budget=given.budget,
            cv=given.cv,
            random_state=given.seed,
        )
    note(*result.notes)
    if path:
        write_table(result.subsets.with_columns(pl.col("features").list.join(", ")), path)
        note(f"Saved the best subsets as {path}.")
    result, warnings = replace(result, notes=table.notes + result.notes), ranking_attention(result)
    reports.write(result, report_path, given)
    if given.json:
        say_json(_as_json(result) | {"notes": result.notes + warnings, "report": str(report_path)})
    else:
        _describe(result, table.path)
        say(f"Saved the report as {report_path}.")
    note(*attention_lines(warnings))


def _describe(result: Ranking, source: str) -> None:
    sample, better = result.problem.sample, "less" if result.less_is_better else "more"
    size = size_text(len(sample.X), len(sample.classes), len(result.singles))
    say(f"{source}: {size}.", f"Criterion: {result.criterion}; {better} is better.", "")
    say("Each column alone, and how often the folds chose it:", *_single_lines(result), "")
    if result.every_subset is not None:
        rows = [((k, f"{score:.4f}"), names) for k, names, score in result.every_subset.rows()]
        say("Every subset:", *_with_names(("size", "score"), rows), "")
    say(f"The best of each size, by {result.search} search (* proven):", *_subset_lines(result), "")
    say("A score flatters the subset that it chose. An error repeats the search without the rows")
    say(f"that it tests, and then classifies them by the method {result.classifier}.", "")
    say(f"Suggested: {', '.join(result.features)}")
    say(
        error_line(result.error) + ", allowing for the choice of a size" * (len(result.subsets) > 1)
    )


def _as_json(result: Ranking) -> dict[str, Any]:
    sample, every = result.problem.sample, result.every_subset
    subsets = result.subsets.to_dicts()
    for row in subsets:
        row["error"] = {"estimate": row["error"], "low": row.pop("low"), "high": row.pop("high")}
    return {
        "rows": len(sample.X),
        "classes": [str(label) for label in sample.classes],
        "criterion": result.criterion,
        "search": result.search,
        "method": result.classifier,
        "features": result.features,
        "error": result.error._asdict(),
        "ranking": result.singles.to_dicts(),
        "subsets": subsets,
    } | ({} if every is None else {"every_subset": every.to_dicts()})


def _single_lines(result: Ranking) -> list[str]:
    """A long ranking is cut short, but keeps the columns that are suggested."""
    suggested = result.features
    rows = [
        (name, place, f"{score:.4f}", f"{chosen:.0%}")
        for place, (name, score, chosen) in enumerate(result.singles.rows(), 1)
        if place <= _MOST_SHOWN or name in suggested
    ]
    rest = len(result.singles) - len(rows)
    lines = aligned([("column", "rank", "score", "chosen"), *rows])
    return lines + [f"  and {rest:,} more, which --json lists"] * (rest > 0)


def _subset_lines(result: Ranking) -> list[str]:
    rows = [
        (
            (
                f"{row['size']}{'*' * row['proven']}",
                f"{row['score']:.4f}",
                percent(row["error"]),
                f"{percent(row['low'])} to {percent(row['high'])}",
            ),
            row["features"],
        )
        for row in result.subsets.iter_rows(named=True)
    ]
    return _with_names(("size", "score", "error", "95% interval"), rows)


def _with_names(heading: Sequence[str], rows: Sequence[tuple[Any, list[str]]]) -> list[str]:
    """Figures in columns, and after them lists of any length."""
    lines = aligned([heading, *(figures for figures, _ in rows)])
    names = ["columns", *(", ".join(names) for _, names in rows)]
    return [f"{line}  {text}" for line, text in zip(lines, names, strict=True)]
