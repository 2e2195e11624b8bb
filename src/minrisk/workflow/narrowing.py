"""Choosing a few of a table's columns for a study: in each fold, and then for the rule."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from minrisk.core.arrays import Integers
from minrisk.core.errors import listed, require_count
from minrisk.core.inputs import Sample
from minrisk.features.criterion import Features
from minrisk.features.procedure import Procedure
from minrisk.workflow.audit import Problem
from minrisk.workflow.columns import Columns

_ROWS_PER_VARIANCE = 5  # in each class and for each column, before covariances are compared


def features_of(columns: Columns) -> Features:
    """A table's columns as features, each made of the columns of the matrix that it became."""
    blocks = np.arange(len(columns.coded))
    for places in columns.text_places:
        blocks[places] = places[0]
    return Features.of(blocks, len(blocks))


@dataclass(frozen=True, eq=False)
class Narrowing:
    """A floating search for `count` columns, and what it has `found` in the folds so far."""

    problem: Problem
    count: int
    procedure: Procedure
    found: list[Integers] = field(default_factory=list)

    @classmethod
    def of(cls, problem: Problem, count: int | None) -> Self | None:
        """None if every column may be used."""
        if count is None or require_count("max_features", count) >= len(problem.columns.names):
            return None
        (n, d), smallest = problem.sample.X.shape, problem.sample.class_weights.min()
        is_thin = d > n or smallest < _ROWS_PER_VARIANCE * count
        criterion = "mahalanobis" if is_thin else "bhattacharyya"
        return cls(problem, count, Procedure(criterion, "floating", features_of(problem.columns)))

    def _search(self, sample: Sample) -> Integers:
        sizes = range(self.count, self.count + 1)
        return np.sort(self.procedure.run_in_fold(sample, sizes, 1).subsets[self.count])

    def columns(self, sample: Sample) -> Integers:
        return self.procedure.features.columns(self._search(sample))

    def in_fold(self, sample: Sample) -> Integers:
        self.found.append(self._search(sample))
        return self.procedure.features.columns(self.found[-1])

    @property
    def stability(self) -> dict[str, float]:
        """The share of folds that chose each column, the commonest first."""
        times, names = np.bincount(np.hstack(self.found)), self.problem.columns.names
        order = np.argsort(-times, kind="stable")[: np.count_nonzero(times)]
        return {names[j]: float(times[j] / len(self.found)) for j in order}

    def narrowed(self) -> Problem:
        """The problem in the columns that all the rows choose."""
        sample, columns = self.problem.sample, self.problem.columns
        chosen = self._search(sample)
        names = [columns.names[j] for j in chosen]
        levels = {name: values for name, values in columns.levels.items() if name in names}
        how = f"by the {self.procedure.criterion.title()} distance, and again inside each fold"
        return replace(
            self.problem,
            sample=replace(sample, X=sample.X.take(self.procedure.features.columns(chosen), 1)),
            columns=replace(columns, names=names, levels=levels),
            notes=[*self.problem.notes, f"Chose {listed(names)} {how}."],
        )
