"""Which candidates go on from a screening, and how the rest compare with the winner."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from minrisk.decision.policy import Policy
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.comparison import compare
from minrisk.evaluation.scores import HeldOut
from minrisk.evaluation.selection import risk_errors
from minrisk.workflow.candidates import Candidate

_BUDGET = 2e12  # for the sum of the cubes of the potentials' rows, to which their time is tied
_MOST_POTENTIALS = 3
_MOST_OTHERS = 3
_FIGURES = "error", "cost", "difference", "low", "high"


def finalists(
    entries: Sequence[Candidate], scores: Sequence[HeldOut], policy: Policy, rows: int
) -> list[Candidate]:
    """The best few formulas, and the best of each method and metric that is not hopeless.

    Neighbours gain most from the rows that a screening lacks, so hopeless means far behind.
    """
    losses = [np.square(risk_errors(each.calibrated().assess(policy))).sum() for each in scores]
    hopeless, kinds = 1.6 * min(losses) + 2 * np.ptp(losses) / len(scores[0]), set()
    room = {"formula": 3, "other": _MOST_OTHERS}
    kept = []
    for place in np.argsort(losses, kind="stable"):
        entry = entries[place]
        group = (
            "formula" if entry.is_formula else "potential" if entry.is_fixed_potential else "other"
        )
        kind = entry.settings["metric"] if entry.is_fixed_potential else entry.method
        cost = min(rows, entry.most_rows or rows) ** 3
        left = room.setdefault(group, int(np.clip(_BUDGET // cost, 1, _MOST_POTENTIALS)))
        is_hopeless = losses[place] > hopeless and not entry.is_formula
        if entry.is_entered or (left and not is_hopeless and kind not in kinds):
            kept.append(place)
            kinds.add(kind)
            room[group] -= not entry.is_entered
    return [entries[place] for place in sorted(kept)]


def standings(
    judged: Sequence[tuple[Candidate, Assessment]], winner: Candidate, dropped: Sequence[Candidate]
) -> pl.DataFrame:
    """The winner, then the others by cost, then those that were dropped."""
    best = next(assessment for entry, assessment in judged if entry is winner)
    lines = []
    for entry, own in sorted(judged, key=lambda e: (e[0] is not winner, round(e[1].cost, 12))):
        paired = compare(own, best)
        is_worse = paired.interval[0] > 0 and not paired.is_tie
        interval = (0.0, 0.0) if entry is winner else paired.interval
        verdict = "winner" if entry is winner else "worse" if is_worse else "tie"
        lines.append(_line(entry, verdict, own.error, own.cost, paired.difference, *interval))
    lines += [_line(entry, "dropped", *[None] * len(_FIGURES)) for entry in dropped]
    return pl.DataFrame(lines, schema_overrides=dict.fromkeys(_FIGURES, pl.Float64))


def _line(entry: Candidate, verdict: str, *figures: float | None) -> dict[str, Any]:
    named = {"name": entry.name, "method": entry.method}
    ending = {"verdict": verdict, "is_formula": entry.is_formula}
    return named | dict(zip(_FIGURES, figures, strict=True)) | ending
