"""Short displays for notebooks. They draw no figure, so they are quick."""

from typing import TYPE_CHECKING

from minrisk.report.rendering import render
from minrisk.workflow.baseline import Baseline

if TYPE_CHECKING:
    from minrisk.evaluation.scores import HeldOut
    from minrisk.workflow.clusters import Clustering
    from minrisk.workflow.ranking import Ranking
    from minrisk.workflow.rule import Rule
    from minrisk.workflow.study import Study


def study_html(study: "Study") -> str:
    from minrisk.report.verdicts import attention, standings

    baseline = Baseline.of(study.assessment)
    values = {"attention": attention(study), "standings": standings(study)}
    return render("notebook/study.html", study=study, rule=study.rule, baseline=baseline, **values)


def rule_html(rule: "Rule") -> str:
    return render("notebook/rule.html", rule=rule)


def held_out_html(scores: "HeldOut") -> str:
    return render("notebook/held_out.html", scores=scores)


def ranking_html(ranking: "Ranking") -> str:
    return render("notebook/ranking.html", ranking=ranking)


def clustering_html(clustering: "Clustering") -> str:
    return render("notebook/clustering.html", clustering=clustering)
