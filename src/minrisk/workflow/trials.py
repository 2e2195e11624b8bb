"""Held-out scores of many candidates, sharing what work they can."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.linear.bases import Potentials
from minrisk.classifiers.linear.metrics import fit_metric, placed, width_for
from minrisk.classifiers.linear.ridge import MOST_SERIAL, Fit, OnEveryRow
from minrisk.core.arrays import Floats, Integers, log
from minrisk.core.blocks import algebra_of_order
from minrisk.core.folds import Split
from minrisk.core.inputs import Sample
from minrisk.core.progress import steps
from minrisk.decision.bayes import posteriors
from minrisk.decision.link import Link
from minrisk.evaluation.average import moved
from minrisk.evaluation.foreign import is_ours
from minrisk.evaluation.held_out import held_out, held_out_each
from minrisk.evaluation.scores import HeldOut
from minrisk.workflow.candidates import Candidate
from minrisk.workflow.plan import Plan

Selection = Callable[[Sample], Integers]
"""Takes training rows, and gives the columns to use."""

_MOST_SEARCHES = 10
_MOST_SLOW_FITS = 4


class Trial(NamedTuple):
    """A candidate's scores, and its potentials if scoring has already fitted them to every row."""

    scores: HeldOut
    fit: Fit | None = None


Way = Callable[[list[Any], Sample, Sequence[Split]], list[Trial]]


def run_trials(entries: Sequence[Candidate], plan: Plan, select: Selection | None) -> list[Trial]:
    if select is None:
        return _on_subsamples(entries, plan)
    parts = []
    for splits in steps("searches", _bundled(plan.splits, _MOST_SEARCHES)):
        columns = select(plan.sample[_untested(splits, len(plan.sample.X))])
        narrow = replace(plan.sample, X=plan.sample.X[:, columns])
        parts.append(_on_subsamples(entries, replace(plan, sample=narrow, splits=splits)))
    return [Trial(HeldOut.joined([t.scores for t in each])) for each in zip(*parts, strict=True)]


def _bundled(splits: Sequence[Split], count: int) -> list[list[Split]]:
    """Whatever is learned for a bundle of splits must leave out the test rows of them all."""
    places = range(min(count, len(splits)))
    return [[splits[i] for i in range(first, len(splits), count)] for first in places]


def _untested(splits: Sequence[Split], rows: int) -> Integers:
    return np.delete(np.arange(rows), np.hstack([test for _, test in splits]))


def _on_subsamples(entries: Sequence[Candidate], plan: Plan) -> list[Trial]:
    """A subsample has more than its share of a rare class, so its scores are moved back."""
    shares, found = plan.sample.class_weights / len(plan.sample.X), {}
    for size in dict.fromkeys(entry.most_rows for entry in entries):
        places = [place for place, entry in enumerate(entries) if entry.most_rows == size]
        sample, splits, rows = plan.within(size)
        trials = _trials([entries[place] for place in places], sample, splits)
        for place, (scores, fit) in zip(places, trials, strict=True):
            if rows is not None:
                logs = moved(scores.log_posteriors, scores.priors, shares)
                scores = HeldOut.of(plan.sample, rows[scores.rows], logs, shares)
            is_whole = plan.turns is None
            scores = scores if is_whole else replace(scores, shares=shares)
            found[place] = Trial(scores, None if plan.most_rows else fit)
    return [found[place] for place in range(len(entries))]


def _trials(entries: list[Candidate], sample: Sample, splits: Sequence[Split]) -> list[Trial]:
    def way(entry: Candidate) -> Way:
        if entry.is_fixed_potential:
            return _potential_trials
        return (
            _slow_trials if entry.is_slow else _own_trials if is_ours(entry.classifier) else _refits
        )

    found: dict[Candidate, Trial] = {}
    for run in dict.fromkeys(map(way, entries)):
        members = [entry for entry in entries if way(entry) is run]
        with algebra_of_order(len(sample.X), MOST_SERIAL):
            trials = run([member.classifier for member in members], sample, splits)
        found.update(zip(members, trials, strict=True))
    return [found[entry] for entry in entries]


def _own_trials(rules: list[Any], sample: Sample, splits: Sequence[Split]) -> list[Trial]:
    return [Trial(scores) for scores in held_out_each(rules, sample, splits)]


def _slow_trials(rules: list[Any], sample: Sample, splits: Sequence[Split]) -> list[Trial]:
    trains = (_untested(bundle, len(sample.X)) for bundle in _bundled(splits, _MOST_SLOW_FITS))
    return _own_trials(rules, sample, [(a, np.delete(np.arange(len(sample.X)), a)) for a in trains])


def _refits(rules: list[Any], sample: Sample, splits: Sequence[Split]) -> list[Trial]:
    y = sample.classes[sample.codes]
    found = (held_out(rule, sample.X, y, list(splits), sample.groups) for rule in rules)
    return [Trial(replace(scores, units=sample.units[scores.rows])) for scores in found]


def _potential_trials(rules: list[Any], sample: Sample, splits: Sequence[Split]) -> list[Trial]:
    """One factorisation leaves out each split of a bundle in turn, in a metric that saw none."""
    sample, n = clone(rules[0])._prepare(sample)[0], len(sample.X)
    fold = np.full(n, -1)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    bundles = _bundled(splits, 1 if (fold < 0).mean() > 0.25 else 3)
    values, fits = np.empty((len(rules), n, len(sample.classes))), {}
    metrics = dict.fromkeys(rule.metric for rule in rules)
    for bundle, name in steps("potentials", list(itertools.product(bundles, metrics))):
        rest = _untested(bundle, n)
        metric, judged = fit_metric(name, sample[rest]), np.delete(np.arange(n), rest)
        points = replace(placed(metric, sample), groups=fold)
        for place, rule in enumerate(rules):
            if rule.metric == name:
                width, alpha = rule._potential_settings()
                width = width_for(width, rule.bump, points.X[rest], n)
                fit = OnEveryRow(Potentials(metric, points.X, width, rule.bump), points, judged)
                fits[place] = fit.solve(alpha)
                values[place, judged] = fits[place].scores
    rows, shares = np.flatnonzero(fold >= 0), sample.class_weights / n
    return [
        Trial(
            HeldOut.of(sample, rows, _linked(each[rows], sample.codes[rows], shares), shares),
            fits[place] if len(bundles) == 1 else None,
        )
        for place, each in enumerate(values)
    ]


def _linked(values: Floats, codes: Integers, shares: Floats) -> Floats:
    link = Link.fit(values, codes, np.ones(len(codes)))
    return posteriors(link(values), log(1.0 * (shares > 0)), logs=True)
