"""What goes on the pages of a ranking of features and of a clustering."""

from collections.abc import Iterator
from typing import Any

from minrisk import plots
from minrisk.clustering.linkage import METHODS as LINKAGES
from minrisk.clustering.linkage import linkage
from minrisk.report import pictures
from minrisk.report.pictures import Picture, drawn
from minrisk.report.wording import no_better_lines, series
from minrisk.workflow.baseline import Baseline
from minrisk.workflow.clusters import Clustering
from minrisk.workflow.findings import findings
from minrisk.workflow.ranking import Ranking
from minrisk.workflow.separation import separation

_WEAK_SILHOUETTE = 0.25  # Kaufman and Rousseeuw's bound for no substantial structure


def ranking_attention(ranking: Ranking) -> list[str]:
    baseline = Baseline.of(ranking.held_out.assess())
    attention = [*findings(ranking.problem), *no_better_lines(ranking.error, baseline)]
    shares = dict(ranking.singles.select("feature", "chosen").rows())
    if shaky := [name for name in ranking.features if shares[name] < 0.5]:
        attention.append(
            f"Fewer than half of the folds chose {series(map(repr, shaky))}, so other data "
            "might well give other columns."
        )
    return attention


def ranking_page(ranking: Ranking) -> dict[str, Any]:
    problem, columns = ranking.problem, separation(ranking.problem)
    curve = drawn(
        "Error against the number of columns",
        "The search was repeated without the rows that it was tested on. Past the suggested size, "
        "more columns bring no clear gain.",
        plots.error_curve,
        ranking.subsets,
        chosen=ranking.size,
    )
    places = columns.filter(columns["column"].is_in(ranking.features))["place"].to_list()
    return {
        "rows": (problem.sample.X, problem.sample.codes),
        "ranking": ranking,
        "baseline": Baseline.of(ranking.held_out.assess()),
        "attention": ranking_attention(ranking),
        "curve": curve,
        "views": pictures.classes(problem, places),
    }


def clustering_attention(clustering: Clustering) -> list[str]:
    silhouette, attention = clustering.silhouette, []
    if silhouette is not None and silhouette < _WEAK_SILHOUETTE:
        attention.append(
            "The clusters touch or overlap, so they may be slices of one cloud, not natural groups."
        )
    if (count := clustering.count) and count.votes:
        agreeing = sum(vote == count.n_clusters for vote in count.votes.values())
        if 2 * agreeing < len(count.votes):
            attention.append(
                f"Only {agreeing} of {len(count.votes)} indexes choose {count.n_clusters} by "
                "themselves, so another number may serve as well. To try one, give --clusters."
            )
    return attention


def clustering_page(clustering: Clustering) -> dict[str, Any]:
    return {
        "rows": (clustering.scaled, clustering.labels[clustering.shown]),
        "clustering": clustering,
        "attention": clustering_attention(clustering),
        "views": list(_cluster_views(clustering)),
        "criteria": list(_criteria(clustering)),
    }


def _cluster_views(clustering: Clustering) -> Iterator[Picture]:
    rows, method, count = clustering.scaled, clustering.rule.method, clustering.n_clusters
    labels = clustering.labels[clustering.shown]
    yield pictures.plane(
        "The rows",
        "Each mark is a row, in standardised units. The view is chosen without regard to the "
        "clusters, so it does not flatter them.",
        rows,
        [f"{name} (standardised)" for name in clustering.rule.columns.coded],
        labels,
        count,
        method="auto" if rows.shape[1] <= 2 else "pca",
    )
    if method in LINKAGES and len(rows) == clustering.rule.rows > 1:
        yield drawn(
            "How the rows merge",
            "The last merges, each at the distance between the groups that it joins. A long stem "
            "marks a group that stands apart.",
            plots.dendrogram,
            linkage(rows, method),
            count,
            leaves=20,
        )


def _criteria(clustering: Clustering) -> Iterator[Picture]:
    if (count := clustering.count) is None or not count.votes:
        return
    yield drawn(
        "The gap statistic",
        "How much tighter the clusters are than those of rows with no groups. Look for where it "
        "stops rising.",
        plots.cluster_criterion,
        count,
        "gap",
    )
    yield drawn(
        "The silhouette",
        "How much nearer a row is to its own cluster than to the next. Higher is better.",
        plots.cluster_criterion,
        count,
        "silhouette",
    )
