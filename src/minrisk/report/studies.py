"""What goes on the page of a study."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minrisk import plots
from minrisk.evaluation.assessment import Assessment
from minrisk.report import pictures
from minrisk.report.pictures import Picture, drawn
from minrisk.report.verdicts import attention, standings
from minrisk.workflow.baseline import Baseline
from minrisk.workflow.formulas import formula
from minrisk.workflow.outcomes import Outcomes
from minrisk.workflow.separation import separation
from minrisk.workflow.study import Study

_CURVE = 3.2, 3.1  # inches, for three abreast
_MOST_RINGS = 30
_MOST_CLASSES_DRAWN = 60


def study_page(study: Study) -> dict[str, Any]:
    problem, assessment, simple = study.problem, study.assessment, study.simple
    baseline, columns = Baseline.of(assessment), separation(problem)
    wrong = study.held_out.rows[assessment.errors > 0]
    rings = wrong if 0 < len(wrong) <= _MOST_RINGS else None
    return {
        "rows": (problem.sample.X, problem.sample.codes),
        "study": study,
        "rule": study.rule,
        "baseline": baseline,
        "attention": attention(study),
        "standings": standings(study),
        "outcomes": Outcomes.of(assessment),
        "by_class": assessment.by_class().to_dicts(),
        "curves": list(_curves(assessment)),
        "columns": columns,
        "views": pictures.classes(problem, columns["place"].to_list(), rings),
        "suspects": study.rows_to_inspect,
        "formula": simple and formula(simple.classifier, problem.columns, problem.sample.X),
    }


def _curves(assessment: Assessment) -> Iterator[Picture]:
    measure = "error" if assessment.decision.terms.policy.loss is None else "cost"
    if assessment.losses.any():
        yield drawn(
            "Would review help?",
            f"How the {measure} falls if the least certain rows go to a person instead.",
            plots.error_reject,
            assessment,
            size=_CURVE,
        )
    yield drawn(
        "Are its probabilities right?",
        "On the dashed line, a row that is given 80% is right 80% of the time. Below it, the rule "
        "is too sure of itself. The small numbers count rows.",
        plots.calibration,
        assessment,
        size=_CURVE,
    )
    classes = len(np.unique(assessment.codes[assessment.weights > 0]))
    if assessment.errors.any() and 1 < classes <= _MOST_CLASSES_DRAWN:
        yield drawn(
            "Hits against false alarms",
            "The ROC curve: catching more rows of a class raises more false alarms among the "
            "others. A dot is the choice of the likeliest class. An area of 1 is perfect, and 0.5 "
            "is guessing.",
            plots.roc,
            assessment,
            size=_CURVE,
        )
