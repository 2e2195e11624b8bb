"""What a reader of a study should see first: its weak points, and the leading candidates."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from minrisk.report.wording import no_better_lines, number, series
from minrisk.workflow.baseline import Baseline
from minrisk.workflow.findings import mislabelled_lines
from minrisk.workflow.study import Study

_MOST_LEADERS = 10


def attention(study: Study) -> list[str]:
    """What a reader should know before trusting the figures, the gravest first."""
    return [*study.findings, *_doubts(study)]


def _doubts(study: Study) -> Iterator[str]:
    rule, baseline = study.rule, Baseline.of(study.assessment)
    if not rule.policy.has_costs:
        yield from no_better_lines(rule.error, baseline)
    elif rule.cost.high >= baseline.cost:
        yield (
            f"The rule is not clearly cheaper than always choosing {baseline.action!r}, which "
            f"costs {number(baseline.cost)} a row and needs no measurement."
        )
    missed = study.assessment.by_class().filter(pl.col("low") > 0.5)["class"]
    if len(missed) and rule.policy.loss is None:
        yield (
            f"Most rows of {series(repr(str(name)) for name in missed)} are taken for another "
            "class. If that matters more than other mistakes, give --loss or --priors."
        )
    # Classes that overlap give some confident mistakes, but many more near misses.
    if 2 * len(study.rows_to_inspect) >= study.assessment.errors.sum():
        yield from mislabelled_lines(study.rows_to_inspect)


def standings(study: Study) -> dict[str, Any]:
    """The best of each method leads, since sixty variants would hide what was tried."""
    judged = study.candidates.filter(pl.col("verdict") != "dropped")
    leads = pl.col("method").is_first_distinct()
    if judged["method"].n_unique() == 1:
        leads = pl.int_range(pl.len()) < _MOST_LEADERS
    leads |= pl.col("name") == (study.simple.name if study.simple else "")
    ends = judged.filter(leads).select("low", "high").to_numpy()
    return {
        "leaders": judged.filter(leads).to_dicts(),
        "others": judged.filter(~leads).to_dicts(),
        "ties": judged["verdict"].eq("tie").sum(),
        "judged": len(judged),
        "dropped": study.candidates.filter(verdict="dropped")["name"].to_list(),
        "scale": (min(0, ends.min()), max(0, ends.max())),
    }
