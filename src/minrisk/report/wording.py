"""Figures and results in words, for the terminal, the report and notebooks alike."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from minrisk.decision.decision import STATUSES
from minrisk.decision.terms import Terms
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.intervals import Estimate
from minrisk.files.table import LABEL_NAMES
from minrisk.workflow.baseline import Baseline
from minrisk.workflow.label import label_place

INDEXES = {"duda_hart": "Duda-Hart", "bic": "BIC", "jump": "dendrogram jump"}


def percent(share: float) -> str:
    return f"{share:.{0 if share in (0, 1) else 2 if share < 0.0995 else 1}%}"


def number(value: float, digits: int = 3) -> str:
    """So many significant digits, with no exponent at any ordinary size."""
    return f"{float(f'{value:.{digits}g}') + 0.0:.15g}"


def fixed(value: float, like: float, sign: str = "") -> str:
    """With the decimals that give `like` three digits, so that a column of figures lines up."""
    decimals = 2 - math.floor(math.log10(abs(like))) if abs(like) > 1e-12 else 3
    return f"{value:{sign}z,.{max(decimals, 0)}f}"


def told_apart(*values: float) -> list[str]:
    """Two numbers, with three digits or as many more as it takes to show that they differ."""
    digits = next((n for n in range(3, 16) if len({number(x, n - 1) for x in values}) > 1), 15)
    return [number(x, digits if len(set(values)) > 1 else 3) for x in values]


def series(names: Iterable[object], most: int = 8) -> str:
    """Names as a sentence lists them.

    >>> series("abc"), series("abcde", 3)
    ('a, b and c', 'a, b and 3 more')
    """
    words = list(map(str, names))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def is_generic(label: str) -> bool:
    """Whether the name of a column of classes says nothing about them."""
    return label.casefold() in LABEL_NAMES or label_place(label) is not None


def shares_text(classes: Any, shares: Any) -> str:
    pairs = [f"{label} {percent(share)}" for label, share in zip(classes, shares, strict=True)]
    return ", ".join(pairs[:30]) + ", ..." * (len(pairs) > 30)


def policy_lines(terms: Terms) -> Iterator[str]:
    """The policy in words, so that a table read the wrong way round shows at once."""
    policy, shares = terms.policy, shares_text(terms.classes, terms.priors)
    if policy.loss is not None:
        regret = terms.costs - terms.costs.min(axis=1, keepdims=True)
        truth, action = np.unravel_index(regret.argmax(), regret.shape)
        yield (
            f"The costliest mistake is to choose {str(terms.actions[action])!r} when the truth is "
            f"{str(terms.classes[truth])!r}: it costs {terms.costs[truth, action]:g}."
        )
    if policy.priors is not None:
        yield f"Class shares in use: {shares}."
    elif policy.has_costs:
        yield f"Class shares assumed: {shares}. If they differ in use, give --priors."
    if terms.cut < np.inf:
        limit = f"its {terms.doubt_name} is above {number(terms.cut)}"
        yield f"A row is doubtful, and goes to review, if {limit}."
    if policy.unknown:
        yield f"About {percent(policy.unknown)} of ordinary rows will be called unknown."
    if policy.otherwise is not None:
        unpriced = (
            ""
            if terms.fallback is not None or policy.loss is None
            else ", which has no cost in the loss table"
        )
        yield f"Unknown and invalid rows get the action {str(policy.otherwise)!r}{unpriced}."


def rejection_lines(assessment: Assessment) -> Iterator[str]:
    decision = assessment.decision
    if decision.causes.any():
        counts = ", ".join(
            f"{n:,} {s}" for s, n in decision.counts.items() if n and s != STATUSES[0]
        )
        rest = assessment.accepted_error
        among = "" if rest is None else f" Among the others the error is {percent(rest)}."
        yield f"Not decided: {counts} ({percent(assessment.rejected)} of rows).{among}"


def no_better_lines(error: Estimate, baseline: Baseline) -> Iterator[str]:
    if error.high >= baseline.error:
        yield (
            f"The rule is not clearly better than always answering {baseline.commonest!r}, which "
            f"is wrong {percent(baseline.error)} of the time and needs no measurement."
        )


def trait(
    column: str, value: str | None, mean: float, overall: float, deviations: float, **_: int
) -> str:
    """A row of a clustering's `profiles`."""
    if value is not None:
        return f"{column} is {value!r} in {percent(mean)}, against {percent(overall)} overall"
    level = "high" if deviations > 0 else "low"
    return "{} is {}: {}, against {} overall".format(column, level, *told_apart(mean, overall))
