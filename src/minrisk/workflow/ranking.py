"""Which columns of a table matter: alone, together, and on rows that had no say in the choice."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from minrisk.core.arrays import Data, Floats
from minrisk.core.errors import InputError, listed, require_count
from minrisk.decision.policy import Policy
from minrisk.evaluation.intervals import Estimate
from minrisk.evaluation.scores import HeldOut
from minrisk.evaluation.selection import choose
from minrisk.features.criterion import Criterion
from minrisk.features.procedure import CRITERIA, Procedure, Validation
from minrisk.features.record import Search, combinations, ranked
from minrisk.workflow.audit import Problem, audit
from minrisk.workflow.candidates import Candidate, candidates
from minrisk.workflow.narrowing import features_of

_FEW_FEATURES = 8  # among which every subset is tried unless another search is asked for
_MOST_LISTED = 20_000


@dataclass(frozen=True, eq=False)
class Ranking:
    """The outcome of `rank_features`. Scores flatter, since they chose the subsets; errors do not.

    Attributes
    ----------
    criterion, search, classifier : str
        The classifier is the one whose errors are given. Its name has its metric, if it uses one.
    less_is_better : bool
        Of the scores.
    singles : Polars frame
        Best first: each `feature`, its `score` alone, and the share of the splits in which it was
        `chosen` for the suggested size.
    subsets : Polars frame
        For each `size`: the best `features` on all rows, their `score`, whether they are `proven`
        best, the share of the splits that found the `same` ones, and the held-out `error` of
        searching in each split, with the `low` and `high` ends of its 95% interval.
    stability : (sizes, features) array
        The share of the splits that chose each feature, in the order of `problem.columns.names`.
    every_subset : Polars frame or None
        `size`, `features` and `score`, the best of each size first.
    size : int
        The smallest whose error is within one standard error of the least.
    error : Estimate
        At that size, allowing for having picked a size by its error.
    held_out : HeldOut
        The scores at that size, of up to about 20,000 rows.
    """

    problem: Problem
    criterion: str
    search: str
    classifier: str
    less_is_better: bool
    singles: pl.DataFrame
    subsets: pl.DataFrame
    stability: Floats
    every_subset: pl.DataFrame | None
    size: int
    error: Estimate
    held_out: HeldOut
    notes: list[str]
    cv: Any
    random_state: int

    def _repr_html_(self) -> str:
        from minrisk.report.notebook import ranking_html

        return ranking_html(self)

    @property
    def features(self) -> list[str]:
        """The best subset of the suggested size."""
        return list(self.subsets["features"][self.size - 1])


def rank_features(
    table: Data,
    y: Data = None,
    *,
    group: Data = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
    text: Sequence[str] = (),
    criterion: str = "bhattacharyya",
    search: str | None = None,
    method: str | None = None,
    settings: Mapping[str, Any] | None = None,
    max_features: int = 10,
    every_subset: bool = False,
    budget: float | None = None,
    cv: int | str = 10,
    random_state: int = 0,
) -> Ranking:
    """Rank a table's columns, and find the best subset of each size. A text column counts as one.

    Parameters
    ----------
    table, y, group, ignore, features, text, cv, random_state
        As for `study`.
    criterion : str
        As for `FeatureSelector`, or a method such as "knn", for its held-out error.
    search, budget
        As for `FeatureSelector`. By default the search is floating, or exhaustive among up to 8.
    method : str, optional
        The classifier whose errors are given; by default the one that goes with the criterion.
    settings : {parameter: value}, optional
        For the criterion if it is a method, and otherwise for `method`.
    max_features : int
    every_subset : bool
        Score them all, up to that size.

    Examples
    --------
    >>> X = [[5, 0.1], [3, 0.5], [4, 0.9], [1, 1.2], [2, 5.2], [5, 5.5], [1, 6.1], [3, 6.3]]
    >>> rank_features(X, ["low"] * 4 + ["high"] * 4).features
    ['2']
    """
    problem = audit(table, y, group, ignore, features, text)
    sample, names = problem.sample, problem.columns.names
    sizes = range(1, min(len(names), require_count("max_features", max_features)) + 1)
    if every_subset and sum(math.comb(len(names), size) for size in sizes) > _MOST_LISTED:
        raise InputError(
            f"{len(names):,} columns have over {_MOST_LISTED:,} subsets of up to {sizes[-1]}, too "
            "many to list. Ask for smaller subsets, or of fewer columns."
        )
    search = search or ("exhaustive" if every_subset or len(names) <= _FEW_FEATURES else "floating")
    scorer, judge = _classifiers(problem, criterion, method, settings or {})
    measure = criterion if scorer is None else scorer.classifier
    procedure = Procedure(measure, search, features_of(problem.columns), cv, budget, random_state)
    validation = procedure.validate(sample, sizes, judge.classifier)
    found, size = procedure.run(sample, sizes), validation.size

    scores, is_simple = [validation.held_out[k] for k in sizes], np.ones(len(sizes), bool)
    choice = choose(scores, Policy(), is_simple, random_state, team_size=1, tolerance=0)
    error = max(validation.errors[size], choice.error)
    stability = np.array([validation.frequency(k, len(names)) for k in sizes])
    alone = found.criterion.adding(np.arange(0), np.arange(len(names)))
    singles = pl.DataFrame(
        {"feature": names, "score": found.criterion.reported(alone), "chosen": stability[size - 1]}
    )
    notes = list(problem.notes)
    if search == "branch-and-bound" and (unproven := [k for k in sizes if k not in found.proven]):
        notes.append(f"The budget ran out before a proof at size {', '.join(map(str, unproven))}.")
    if sizes[-1] < len(names) and min(sizes, key=validation.losses.__getitem__) == sizes[-1]:
        notes.append(f"The error is least at {sizes[-1]}, the largest size tried: try larger ones.")
    return Ranking(
        problem,
        criterion if scorer is None else f"held-out error of {scorer.name}",
        search,
        judge.name,
        bool(np.diff(found.criterion.reported(np.arange(2.0)))[0] < 0),
        singles[ranked(alone)],
        _best_of_each_size(found, validation, names),
        stability,
        _every_subset(found.criterion, sizes, names) if every_subset else None,
        size,
        error,
        validation.held_out[size],
        notes,
        cv,
        random_state,
    )


def _classifiers(
    problem: Problem, criterion: str, method: str | None, settings: Mapping[str, Any]
) -> tuple[Candidate | None, Candidate]:
    """The one whose error is the criterion, if any, and the one whose errors are reported."""
    if criterion in CRITERIA:
        return None, _candidate(problem, method or CRITERIA[criterion].method, settings)
    try:
        candidates(criterion, {}, problem.columns, len(problem.sample.X))
    except InputError as error:
        choices = f"The criterion must be one of {listed(CRITERIA)}, or a method."
        raise InputError(f"{choices} {error}") from None
    scorer = _candidate(problem, criterion, settings)
    return scorer, scorer if method in (None, criterion) else _candidate(problem, str(method), {})


def _candidate(problem: Problem, method: str, settings: Mapping[str, Any]) -> Candidate:
    """A method in one variant. Unless it is set, the metric is one that ignores units."""
    if method == "mixed":
        raise InputError("The method 'mixed' is built for all the columns. Use 'naive'.")
    rows = len(problem.sample.X)
    usual: dict[str, dict[str, Any]] = {
        "knn": {"n_neighbors": 5 if rows >= 30 else 1, "metric": "scaled"},
        "parzen": {"metric": "scaled"},
    }
    return candidates(method, usual.get(method, {}) | dict(settings), problem.columns, rows)[0]


def _best_of_each_size(found: Search, validation: Validation, names: list[str]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "size": size,
            "features": [names[j] for j in found.subsets[size]],
            "score": float(found.criterion.reported(np.array(found.scores[size]))),
            "proven": size in found.proven,
            "same": float((validation.subsets[size] == found.subsets[size]).all(axis=1).mean()),
            "error": error.estimate,
            "low": error.low,
            "high": error.high,
        }
        for size, error in validation.errors.items()
    )


def _every_subset(criterion: Criterion, sizes: range, names: list[str]) -> pl.DataFrame:
    parts = []
    for size in sizes:
        subsets = np.vstack(list(combinations(len(names), size)))
        scores = criterion.scores(subsets)
        named = [[names[j] for j in subset] for subset in subsets]
        part = pl.DataFrame({"size": size, "features": named, "score": criterion.reported(scores)})
        parts.append(part[ranked(scores)])
    return pl.concat(parts)
