"""One decision for each specimen, from the decisions about its rows.

Replicates share their specimen's peculiarities, so their posteriors are averaged. The product
that suits independent rows would be certain of every mistake.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from minrisk.core.arrays import Integers, log
from minrisk.decision.decision import Cause, Decision
from minrisk.evaluation.assessment import Assessment
from minrisk.files.cells import counted


def in_order(groups: Integers) -> tuple[Integers, Integers]:
    """Each group's first row, and the groups numbered by those."""
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    return np.sort(firsts), firsts.argsort().argsort()[places]


def pooled(decision: Decision, groups: Integers) -> Decision:
    """The decision for each of the groups 0 to G - 1.

    Invalid rows do not count. Nor do unknown ones, unless they are half of the rest or more: then
    the group is unknown too.
    """
    status, count = decision.status_codes, int(groups.max()) + 1
    usable, unknown = (np.bincount(groups, flags, count) for flags in (status < 2, status == 2))
    weights = np.where(usable[groups] > 0, status < 2, (status == 2) | (unknown[groups] == 0))
    sums = np.column_stack([np.bincount(groups, weights * p) for p in decision.posteriors.T])
    causes = np.full(count, Cause.EMPTY, np.int64)
    causes[groups[status == 2]] = decision.causes[status == 2]
    causes[usable > unknown] = Cause.NONE
    # These posteriors are already under the priors of use.
    terms = replace(decision.terms, own_priors=decision.terms.priors)
    result = terms.decide(log(sums / sums.sum(axis=1, keepdims=True)), causes)
    return replace(result, terms=decision.terms, columns=decision.columns)


def pooled_assessment(assessment: Assessment, notes: list[str]) -> Assessment:
    """The same test with one decision for each unit, whose class is that of most of its rows."""
    groups = in_order(assessment.units)[1]
    rows = pl.DataFrame({"group": groups, "class": assessment.codes})
    votes = (
        rows.group_by("group", "class")
        .len()
        .sort("group", "len", "class", descending=[False, True, False])
    )
    truth = votes.unique("group", keep="first", maintain_order=True)["class"].to_numpy()
    if mixed := votes.filter(pl.col("group").is_duplicated())["group"].n_unique():
        notes.append(
            f"Took the commonest class for {counted(mixed, 'group')} with rows of several."
        )
    decision = pooled(assessment.decision, groups)
    return replace(assessment, decision=decision, codes=truth, units=np.arange(len(truth)))
