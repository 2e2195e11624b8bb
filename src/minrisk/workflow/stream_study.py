"""The study of a stream: compare the methods on a subsample, then refit on every row."""

import copy
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl
from sklearn.base import clone

from minrisk.classifiers.bayes import BayesClassifier
from minrisk.classifiers.linear.fisher import FisherDiscriminant
from minrisk.classifiers.linear.least_squares import LeastSquares
from minrisk.core.arrays import Floats, Integers
from minrisk.core.errors import listed
from minrisk.core.inputs import Sample
from minrisk.core.labels import encode, stratified_chances
from minrisk.core.sources import Part, Source
from minrisk.decision.policy import Policy
from minrisk.densities.independent import Independent
from minrisk.densities.normal import NormalFamily
from minrisk.evaluation.average import Average
from minrisk.files.stream import Stream
from minrisk.files.table import Table
from minrisk.workflow import identifiers
from minrisk.workflow.columns import Columns
from minrisk.workflow.rule import Rule
from minrisk.workflow.study import Study, study
from minrisk.workflow.subsample import Pool, Typing, draw, looked_up, spelling, truths_of

R = TypeVar("R", bound=Rule)


def study_stream(stream: Stream, label: str, typed: Typing, size: int, **options: Any) -> Study:
    """As `study`, with at most about `size` rows in memory. The notes say which rows were used."""
    notes: list[str] = []
    pool = draw(stream, size, options.get("random_state", 0), label, options.get("text", ()))
    counts = pool.counts[label]
    named = truths_of(stream, label, counts, typed, notes, label in options.get("keep", ()))
    classes, places = encode(named.drop_nulls().to_numpy())
    numbers = pl.Series(np.full(len(named), -1)).scatter(named.is_not_null().arg_true(), places)

    def codes_of(cells: pl.Series) -> Integers:
        return looked_up(cells, counts["cell"], numbers).to_numpy()

    totals = np.bincount(places, counts["count"].filter(named.is_not_null())).astype(np.int64)
    pool = pool[pool.chosen(codes_of(pool.column(label)), totals, size)]
    codes, total = codes_of(pool.column(label)), int(totals.sum())
    frame = typed(table := stream.gathered(pool.cells, pool.rows))
    frame = frame.with_columns(pl.Series(label, classes.tolist()).gather(codes))

    chances = stratified_chances(totals, size).clip(max=1)
    is_enriched, policy = chances > chances.min(), options.get("policy") or Policy()
    if is_enriched.any() and policy.priors is None:
        shares = dict(zip(classes.tolist(), (totals / total).tolist(), strict=True))
        options["policy"] = replace(policy, priors=shares)
    if frame.height < total:
        options |= _hidden_roles(frame.drop(label), codes, stream, options, notes)
    with stream.counting(table):
        result = study(frame, label, **options)
    if frame.height == total:
        return replace(result, notes=notes + result.notes)

    notes.append(
        f"Compared the methods on a stratified subsample of {frame.height:,} of the {total:,} "
        "rows. The error and every other held-out figure come from it."
    )
    if is_enriched.any():
        notes.append(
            f"Drew more than their share of the rare {listed(classes[is_enriched], 5)}; "
            "the priors make up for that."
        )
    columns = result.rule.columns

    def source(weights: Floats | None) -> Source:
        def part(X: Any, codes: Integers) -> Part:
            return Part(X, codes, None if weights is None else weights[codes])

        def convert(table: Table) -> Part:
            X, codes = columns.matrix(typed(table)), codes_of(spelling(table, label))
            return part(X, codes) if codes.min() >= 0 else part(X[codes >= 0], codes[codes >= 0])

        def skim(number: int) -> Part:
            cells, count = by_batch[number]
            codes = np.repeat(codes_of(cells), count)
            return part(np.zeros((int(codes.max() >= 0), len(columns.coded))), codes[codes >= 0])

        by_batch = pool.by_batch
        return stream.source(convert, skim)

    refit = _Refit(source, result.problem.sample, chances if is_enriched.any() else None)
    model, simple = copy.copy(result.rule.model), result.simple
    model.classifier_ = refit(model.classifier_)
    if simple is not None:
        simple = simple._replace(classifier=refit(simple.classifier))
    rule = covering(replace(result.rule, model=model, rows=total), pool)
    problem = replace(result.problem, rows=pool.rows)
    notes += [*result.notes, *refit.notes(result, total)]
    return replace(result, rule=rule, simple=simple, notes=notes, problem=problem)


def _hidden_roles(
    frame: pl.DataFrame, codes: Integers, stream: Stream, options: dict[str, Any], notes: list[str]
) -> dict[str, Any]:
    """Row numbers and specimens, whose steps and repeats a thin subsample would hide."""
    chosen = {*(options.get("features") or ()), *options.get("keep", ()), options.get("group")}
    frame = frame.select(pl.selectors.numeric() | pl.selectors.string()).drop(
        [name for name in frame.columns if name in chosen], strict=False
    )
    ignore = with_counters(frame, stream, options.get("ignore", ()), notes)
    sparse = [c for c in frame if c.drop_nulls().n_unique() > 0.75 * c.count()]
    specimens = []
    for column in sparse:
        is_repeat = column.is_duplicated()
        repeats, own = column.filter(is_repeat), codes[is_repeat.to_numpy()]
        if identifiers.names_specimens(repeats, own) and not identifiers.is_specimen_value(repeats):
            specimens.append(column)
    plain = frame.drop(column.name for column in sparse)
    is_settled = options.get("group") is not None
    if not specimens or is_settled or any(identifiers.names_specimens(c, codes) for c in plain):
        return {"ignore": ignore + [column.name for column in specimens]}
    group = min(specimens, key=pl.Series.n_unique).name
    notes.append(f"{group!r} marks specimens, whose rows are held out together.")
    return {"ignore": ignore + [column.name for column in specimens], "group": group}


def with_counters(
    frame: pl.DataFrame, stream: Stream, ignore: Collection[str], notes: list[str]
) -> list[str]:
    """The columns to ignore, and any that count the rows of the first batch or of the whole."""
    found, rows = [], stream.account.rows
    for column in frame.select(pl.selectors.numeric()).drop(ignore, strict=False):
        values = column.cast(pl.Float64).to_numpy()
        first = stream.first.columns[column.name].values.cast(pl.Float64, strict=False).to_numpy()
        is_dense = column.dtype.is_integer() and 0.9 * rows < np.ptp(values) < 1.25 * rows
        if identifiers.is_counter(column.name, first) or (is_dense and column.is_unique().all()):
            found.append(column.name)
    if found and frame.width > len({*found, *ignore} & {*frame.columns}):
        notes.append(f"Left out {listed(found)}, as numbering the rows. --keep COL undoes that.")
        return [*ignore, *found]
    return list(ignore)


def covering(rule: R, pool: Pool) -> R:
    """The rule, with no row of the stream outside the range that it knows."""
    model, ends = copy.copy(rule.model), _ranges(pool, rule.columns)
    if (novelty := model.novelty_) is not None:
        low, high = np.fmin(novelty.low, ends[0]), np.fmax(novelty.high, ends[1])
        model.novelty_ = replace(novelty, low=low, high=high)
    return replace(rule, model=model)


def _ranges(pool: Pool, columns: Columns) -> Floats:
    known = pool.ranges.to_dict()
    return np.array([known.get(name, [None] * 2) for name in columns.coded], np.float64).T


class _Refit:
    """Refits whatever in a classifier is built on statistics, each only once.

    `chances` are those of each class's rows to be drawn, if they differ. A calibration holds for
    the subsample's class shares, so a refitted classifier goes on assuming those.
    """

    def __init__(
        self, source: Callable[[Floats | None], Source], sample: Sample, chances: Floats | None
    ) -> None:
        self.source, self.sample, self.chances = source, sample, chances
        self.done: dict[str, Any] = {}
        self.spoilt = False

    def __call__(self, fitted: Any) -> Any:
        if isinstance(fitted, Average):
            average = copy.copy(fitted)
            average.classifiers_ = [self(member) for member in fitted.classifiers_]
            return average
        if not _has_statistics(fitted):
            return fitted
        if (key := repr(fitted)) not in self.done:
            refitted = self._refitted(fitted)
            self.done[key] = fitted if self._is_worse(refitted, fitted) else refitted
            self.spoilt |= self.done[key] is fitted
        return self.done[key]

    def _refitted(self, fitted: Any) -> Any:
        """On the classes' numbers, which are quicker to pass about than their names."""
        new, is_bayes = clone(fitted), isinstance(fitted, BayesClassifier)
        new.fit(self.source(None if is_bayes else self.chances), None)
        new.classes_ = self.sample.classes
        if is_bayes:
            new.density_.classes_ = new.classes_
            new.priors_ = new.priors_ if self.chances is None else fitted.priors_
        return new

    def _is_worse(self, new: Any, old: Any) -> bool:
        """Wild cells that the subsample missed can ruin an estimate, unseen by its error."""
        truth = self.sample.classes[self.sample.codes]
        worse, better = (each.predict(self.sample.X) != truth for each in (new, old))
        excess = worse.sum() - 1.1 * better.sum()
        return bool(excess > 3 * np.sqrt((worse != better).sum()))

    def notes(self, result: Study, total: int) -> list[str]:
        winner, rule = result.rule.model.classifier_, result.rule
        members = winner.classifiers_ if isinstance(winner, Average) else [winner]
        count = sum(self(member) is not member for member in members)
        every = f"all {total:,} rows"
        notes = [
            f"Refitted {rule.name} to {every}."
            if count == len(members)
            else f"Refitted {count} of the {len(members)} averaged methods to {every}; "
            "the rest saw only the subsample."
            if count
            else f"The rule, {rule.name}, saw only the subsample."
        ]
        if (simple := result.simple) is not None and simple.name != rule.name:
            is_refitted = self(simple.classifier) is not simple.classifier
            seen = every if is_refitted else "only the subsample"
            notes.append(f"The best formula, {simple.name}, saw {seen}.")
        if self.spoilt:
            notes.append(
                "A fit to every row was clearly worse than the subsample's, which was kept. "
                "Look for wild cells or very rare values in the table."
            )
        return notes


def _has_statistics(fitted: Any) -> bool:
    if isinstance(fitted, BayesClassifier):
        return isinstance(fitted.density_, NormalFamily | Independent)
    return isinstance(fitted, LeastSquares | FisherDiscriminant)
