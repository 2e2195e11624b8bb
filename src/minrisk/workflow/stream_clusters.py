"""The clusters of a stream: found in a subsample, then moved to fit every row."""

import copy
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from minrisk.classifiers.base import Classifier
from minrisk.clustering.kmeans import KMeans
from minrisk.clustering.validity import FEWEST
from minrisk.core.arrays import Flags, Floats, Numbers
from minrisk.core.inputs import incomplete_rows
from minrisk.core.sources import Part, Source
from minrisk.densities.mixture import GaussianMixture
from minrisk.densities.restarts import STRAY
from minrisk.files.stream import Stream, detached, joined
from minrisk.files.table import Table
from minrisk.geometry.shapes import FullShape
from minrisk.geometry.subspace import reciprocal
from minrisk.geometry.wild import bulk_limits
from minrisk.workflow.cluster_models import bayes_rule, mixture_rule
from minrisk.workflow.cluster_profiles import Agreement
from minrisk.workflow.cluster_rule import ClusterRule
from minrisk.workflow.clusters import cluster
from minrisk.workflow.rule import with_columns
from minrisk.workflow.stream_study import covering, with_counters
from minrisk.workflow.subsample import Typing, spelling, truths_of, uniform

_LLOYD_STEPS, _EM_STEPS = 5, 10  # from the subsample's clusters, few are needed


class StreamClusters:
    """As `cluster`. It then yields each batch with its column of clusters.

    After that, the `sizes` and the `agreement` of `result` count every row. The rest of it
    describes the subsample.
    """

    def __init__(self, stream: Stream, typed: Typing, size: int, **options: Any) -> None:
        self.stream, self.typed, notes = stream, typed, list[str]()
        pool = uniform(stream, size, options.get("random_state", 0), options.get("text", ()))
        frame, total = typed(table := stream.gathered(pool.cells, pool.rows)), stream.account.rows
        if frame.height < total and options.get("features") is None:
            options["ignore"] = with_counters(frame, stream, options.get("ignore", ()), notes)
        with stream.counting(table):
            self.result = result = cluster(frame, **options)
        if frame.height < total:
            rule = self._refitted(result.rule, frame)
            notes.append(
                f"Found and described the clusters in {frame.height:,} random rows, and then "
                f"{'assigned' if rule is result.rule else 'refitted them to'} all {total:,}."
            )
            self.result = replace(result, rule=covering(rule, pool), notes=notes + result.notes)

    def _refitted(self, rule: ClusterRule, sample: pl.DataFrame) -> ClusterRule:
        columns, typed, model = rule.columns, self.typed, copy.copy(rule.model)
        low, high = bulk_limits(some := columns.matrix(sample), STRAY)

        def strays(X: Numbers) -> Flags:
            return np.asarray(((low > X) | (high < X)).any(axis=1))

        are_few = strays(some).sum() < max(FEWEST, len(some) // 1000)  # or they are a cluster

        def source(change: Callable[[Numbers], Numbers]) -> Source:
            def convert(table: Table) -> Part:
                X = columns.matrix(typed(table))
                return Part(change(X[~far] if are_few and (far := strays(X)).any() else X))

            return self.stream.source(convert)

        # If most rows have gaps, the complete ones say less than the subsample, which was filled.
        if rule.method == "kmeans" and incomplete_rows(some).mean() < 0.5:
            model.classifier_ = _centres(model.classifier_, source)
        elif rule.method == "mixture":
            model.classifier_ = _components(model.classifier_, source)
        else:
            return rule
        return replace(rule, model=model, rows=self.stream.account.rows)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        rule, typed, agreement = self.result.rule, self.typed, self.result.agreement
        label, count = agreement and agreement.label, self.result.n_clusters

        def assigned(table: Table, _: int) -> tuple[pl.DataFrame, pl.DataFrame]:
            X = rule.columns.matrix(typed(table))
            found = np.where(np.isnan(X).all(axis=1), 0, rule.model.classifier_.predict(X))
            pairs = pl.DataFrame({"cell": spelling(table, label) if label else 0, "cluster": found})
            rows = with_columns(table.cells, [pairs["cluster"].replace(0, None)])
            counts = pairs.group_by("cell", "cluster").len("count").cast({"count": pl.Int64})
            return rows, detached(counts.filter(pl.col("cluster") > 0))

        tallies = []
        for rows, counts in self.stream.map(assigned):
            tallies.append(counts)
            yield rows
        pairs = joined(tallies)
        sizes = np.bincount(pairs["cluster"], pairs["count"], count + 1)[1:].astype(np.int64)
        if label:
            truths = truths_of(self.stream, label, pairs, typed, [])
            _, numbers, repeats = (c.to_numpy() for c in pairs.filter(truths.is_not_null()))
            agreement = Agreement.of(label, truths.drop_nulls().to_numpy(), numbers, count, repeats)
        self.result = replace(self.result, sizes=sizes, agreement=agreement)


def _centres(nearest: Any, source: Callable[..., Source]) -> Classifier:
    """Lloyd steps on the complete rows, in the units in which the rule's covariance is round."""
    shape = nearest.density_.shape_
    origin, deviations = shape.means[0], np.sqrt(shape.variances[0])

    def scaled(X: Numbers) -> Numbers:
        Z: Floats = (X - origin) * reciprocal(deviations)
        return Z[~np.isnan(Z).any(axis=1)] if np.isnan(Z.sum()) else Z

    start = scaled(shape.means)
    model = KMeans(len(start), init=start, algorithm="lloyd", max_iter=_LLOYD_STEPS)
    centres = origin + model.fit(source(scaled)).cluster_centers_ * deviations
    return bayes_rule(replace(shape, means=centres), nearest.priors_)


def _components(bayes: Any, source: Callable[..., Source]) -> Classifier:
    """EM from the rule's components. A column that they ignore starts with a variance of 1."""
    shape = bayes.density_.shape_
    start = {"weights_init": bayes.priors_, "means_init": shape.means, "max_iter": _EM_STEPS}
    if isinstance(shape, FullShape):
        covariances = bayes.density_.covariances_
        ignored = np.diag(covariances[0].diagonal() == 0)
        kind, precisions = "full", np.linalg.inv(covariances + ignored)
    else:
        kind, precisions = "diag", 1 / np.where(shape.variances > 0, shape.variances, 1)
    mixture = GaussianMixture(len(shape.means), kind, precisions_init=precisions, **start)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mixture_rule(mixture.fit(source(lambda X: X[~np.isnan(X).all(axis=1)])))
