"""From the trials of a study to its fitted winner."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from minrisk.classifiers.base import Classifier
from minrisk.core.arrays import Floats
from minrisk.core.inputs import Sample
from minrisk.decision.calibration import Calibration
from minrisk.decision.policy import Policy
from minrisk.densities.novelty import Novelty
from minrisk.evaluation.assessment import Assessment
from minrisk.evaluation.average import Average, fitted_to
from minrisk.evaluation.foreign import own_priors
from minrisk.evaluation.scores import HeldOut
from minrisk.evaluation.selection import Choice, averaged, choose
from minrisk.workflow.candidates import Candidate
from minrisk.workflow.plan import Plan
from minrisk.workflow.trials import Trial

_TEAM = 3
_TIE = 0.5  # standard errors that a formula may trail by, and win
_QUICK_TIE = 2.0


class Simple(NamedTuple):
    """The best rule that can be written as a formula, fitted to all the rows."""

    name: str
    method: str
    classifier: Any


class Outcome(NamedTuple):
    """The winner, fitted, with its scores before calibration; and all that were judged."""

    choice: Choice
    winner: Candidate
    fitted: Classifier
    scores: HeldOut
    novelty: Novelty
    judged: list[tuple[Candidate, Assessment]]
    simple: Simple | None


def crown(
    entries: list[Candidate],
    trials: list[Trial],
    plan: Plan,
    policy: Policy,
    seed: int,
    *,
    is_open: bool,
    quick: bool,
) -> Outcome:
    """`is_open` says that no method was named, so that an average may win."""
    sample, rows = plan.sample, trials[0].scores.rows
    novelty = Novelty.of(sample)
    distances = novelty.left_out(sample.X[rows], sample.units[rows])
    raw = [replace(trial.scores, novelty=distances) for trial in trials]
    fits = [scores.calibration() for scores in raw]
    scored = [scores.calibrated(fit) for scores, fit in zip(raw, fits, strict=True)]
    is_formula = np.array([entry.is_formula for entry in entries])
    size, tie = _TEAM if is_open else 1, _QUICK_TIE if quick else _TIE
    choice = choose(
        scored, policy, is_formula, seed, team_size=size, tolerance=tie, best_formula=quick
    )

    team, blend = choice.winner, _blend([entries[place] for place in choice.average])
    fitted, assumed = zip(*(_refit(entries[i], trials[i], plan) for i in team), strict=True)
    winner, best, scores = entries[team[0]], fitted[0], raw[team[0]]
    if len(team) > 1:
        winner, scores = blend, averaged(scored, team)
        best = clone(blend.classifier)._adopt(
            list(fitted), assumed, [fits[i] for i in team], sample
        )
    elif not (isinstance(best, Classifier) and np.allclose(assumed[0], scores.priors)):
        best = Average([winner.classifier])._adopt([best], assumed, [Calibration()], sample)

    judged = [(entry, each.assess(policy)) for entry, each in zip(entries, scored, strict=True)]
    if len(choice.average) > 1:
        judged.append((blend, averaged(scored, choice.average).calibrated().assess(policy)))
    simple = None
    if choice.formula is not None:
        entry = entries[choice.formula]
        formula = fitted[0] if entry is winner else fitted_to(entry.classifier, sample)
        simple = Simple(entry.name, entry.method, formula)
    return Outcome(choice, winner, best, scores, novelty, judged, simple)


def _blend(members: list[Candidate]) -> Candidate:
    title = f"average of {'; '.join(member.name for member in members)}"
    return Candidate("average", Average([member.classifier for member in members]), {}, title=title)


def _refit(entry: Candidate, trial: Trial, plan: Plan) -> tuple[Any, Floats]:
    """The candidate fitted to all the rows that it can take, and the priors that it assumes."""
    rows = plan.subsample(entry.most_rows)
    sample: Sample = plan.sample if rows is None else plan.sample[rows]
    if trial.fit is None:
        fitted = fitted_to(entry.classifier, sample)
    else:
        fitted = clone(entry.classifier)._learn_as(trial.fit, sample)
    return fitted, own_priors(fitted, sample.classes, sample.codes)
