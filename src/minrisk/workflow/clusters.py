"""Find the clusters of a table, say what sets them apart, and make a rule of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from minrisk.classifiers.base import Classifier
from minrisk.clustering.silhouette import silhouette
from minrisk.clustering.validity import (
    FEWEST,
    METHODS,
    MOST_ROWS,
    ClusterCount,
    count_clusters,
    some_rows,
)
from minrisk.core.arrays import Data, Flags, Floats, Integers, Labels, Numbers
from minrisk.core.errors import InputError, listed, require_choice, require_count
from minrisk.core.inputs import Sample
from minrisk.core.labels import as_labels
from minrisk.densities.novelty import Novelty
from minrisk.densities.restarts import STRAY
from minrisk.evaluation.intervals import Estimate
from minrisk.evaluation.minimum_risk import MinimumRisk
from minrisk.evaluation.scores import HeldOut
from minrisk.files.cells import counted
from minrisk.geometry.wild import wild_rows
from minrisk.workflow.audit import MOST_CLASSES
from minrisk.workflow.cells import Cells
from minrisk.workflow.cluster_models import MOST_FILLED, MOST_FITTED, Scaled, fit_clusters
from minrisk.workflow.cluster_profiles import Agreement, profiles
from minrisk.workflow.cluster_rule import ClusterRule
from minrisk.workflow.columns import Columns
from minrisk.workflow.label import find_label, read_labels, usual_label
from minrisk.workflow.usable import choose_columns

_NAMES = {"kmeans": "k-means", "mixture": "Gaussian mixture", "ward": "Ward's linkage"}


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """The outcome of `cluster`. Clusters are numbered from 1, the largest first.

    Attributes
    ----------
    labels : (n,) array
        Each row's cluster, as `rule` gives it; 0 for a row that is empty.
    sizes : (K,) array
    profiles : Polars frame
        For each `cluster` and `column`, the most telling first: its `mean`, the `overall` mean,
        and their difference in standard `deviations`. In a text column the means are the shares
        of a `value`.
    silhouette : float or None
        Of the rows in `shown`; None for one cluster.
    count : ClusterCount or None
        How the number was chosen, unless it was given.
    agreement : Agreement or None
        The clusters against the classes, if there are any.
    shown, scaled : (m,) and (m, d) arrays
        For a picture: the numbers of up to 2,000 rows, and those rows as they were clustered.
    rule : ClusterRule
    notes : list of str
        What was done to the table.
    """

    labels: Integers
    sizes: Integers
    profiles: pl.DataFrame
    silhouette: float | None
    count: ClusterCount | None
    agreement: Agreement | None
    shown: Integers
    scaled: Floats
    rule: ClusterRule
    notes: list[str]
    random_state: int

    def __repr__(self) -> str:
        return f"Clustering({self.rule.name}, sizes={self.sizes.tolist()})"

    def _repr_html_(self) -> str:
        from minrisk.report.notebook import clustering_html

        return clustering_html(self)

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @property
    def features(self) -> list[str]:
        """The columns that the clusters were found in."""
        return self.rule.features

    def traits(self, number: int, most: int = 4) -> pl.DataFrame:
        """The rows of `profiles` that set a cluster apart, one for each column at most."""
        telling = self.profiles.filter(pl.col("deviations").abs() >= 0.3, cluster=number)
        return telling.unique("column", keep="first", maintain_order=True).head(most)


def cluster(
    table: Data,
    n_clusters: int | None = None,
    *,
    method: str = "kmeans",
    y: Data = None,
    ignore: Sequence[str] = (),
    features: Sequence[str] | None = None,
    text: Sequence[str] = (),
    max_clusters: int = 20,
    random_state: int = 0,
) -> Clustering:
    """Cluster the rows of a table on its standardised columns.

    Parameters
    ----------
    table : data frame or (n, d) array
        Identifiers are left out, and cells may be empty. Text columns only describe the clusters,
        unless they are among `features` or there is no other kind.
    n_clusters : int, optional
        By default `count_clusters` chooses from 1, which is no clusters, to `max_clusters`.
    method : "kmeans", "mixture", "ward", "single", "complete", "average" or "centroid"
    y : column name or (n,) labels, optional
        Classes to set the clusters against; by default any column named class or label.
    ignore, features, text, random_state
        As for `study`.

    Examples
    --------
    >>> result = cluster([[0.1], [0.5], [0.9], [1.2], [5.2], [5.5], [6.1]], 2)
    >>> result.labels.tolist(), result.rule.predict([[6.0]]).tolist()
    ([1, 1, 1, 1, 2, 2, 2], [2])
    """
    require_choice("method", method, METHODS)
    if n_clusters is not None and require_count("n_clusters", n_clusters) > MOST_CLASSES:
        raise InputError(f"A rule holds {MOST_CLASSES:,} clusters at most, not {n_clusters:,}.")
    notes: list[str] = []
    cells, rng = Cells.of(table), np.random.default_rng(random_state)
    label, truth = _classes(cells, y, notes)
    roles = [label] if label else []
    if "cluster" in cells.names and label != "cluster" and features is None:
        roles.append("cluster")
        notes.append("Left out 'cluster', which looks like an earlier result.")
    described, _ = choose_columns(cells, roles, notes, ignore, features, text)
    columns = _to_cluster_by(described, notes, all_chosen=features is not None)
    X = columns.matrix(cells.frame if columns.levels else cells.table)
    gaps = np.isnan(X).sum(axis=1)
    usable = np.flatnonzero(gaps < X.shape[1])
    if empty := len(X) - len(usable):
        notes.append(f"Gave no cluster to {counted(empty, 'row')} with nothing to go by.")
    is_stray = _strays(X, notes)
    usable = usable[~is_stray[usable]]
    fitted = usable[_rows_to_fit(gaps[usable], method, rng, notes)]
    rows = Scaled.of(X if len(fitted) == len(X) else X[fitted], rng)

    count = None
    if n_clusters is None:
        count = count_clusters(rows.Z, max_clusters, method=method, random_state=rng)
        n_clusters = count.n_clusters
        if count.rows < len(usable):
            notes.append(f"Chose the number of clusters on a sample of {count.rows:,} rows.")
    elif (different := _different_rows(rows.Z, n_clusters)) < n_clusters:
        raise InputError(f"{n_clusters} clusters need as many different rows, not {different}.")
    classifier = fit_clusters(rows, method, n_clusters, random_state)
    if len(classifier.classes_) < n_clusters:
        notes.append(f"Of {n_clusters} components, those that win no row were dropped.")
        n_clusters = len(classifier.classes_)
    labels = np.where(gaps < X.shape[1], classifier.predict(X), 0)

    name, no_error = _NAMES.get(method, f"{method} linkage"), Estimate(np.nan, np.nan, np.nan)
    model = _with_novelty(classifier, rows.X, labels[fitted], rng)
    rule = ClusterRule(
        model, columns, label or "cluster", None, method, name, len(fitted), no_error, no_error
    )
    agreement = None
    if truth is not None and (is_compared := labels[truth[1]] > 0).any():
        compared = truth[0][is_compared], labels[truth[1]][is_compared]
        agreement = Agreement.of(label or "class", *compared, n_clusters)
    every = X if described is columns else described.matrix(cells.frame)
    shown = some_rows(len(fitted), MOST_ROWS, rng)
    scaled, own = rows.Z[shown], labels[fitted[shown]]
    return Clustering(
        labels,
        np.bincount(labels, minlength=n_clusters + 1)[1:],
        profiles(every, described, labels * ~is_stray, n_clusters),
        silhouette(scaled, own) if np.ptp(own) else None,
        count,
        agreement,
        fitted[shown],
        scaled,
        rule,
        notes,
        random_state,
    )


def _classes(
    cells: Cells, y: Data, notes: list[str]
) -> tuple[str | None, tuple[Labels, Flags] | None]:
    """The column of classes, if any, then the labels of the rows that have one, and those rows."""
    if y is None:
        y = usual_label(cells.names)
        if y is None:
            return None, None
        notes.append(f"Took {y!r} for classes, which take no part in finding the clusters.")
    if isinstance(y, str | int):
        column = cells.column(label := find_label(cells.names, str(y)))
    else:
        column = pl.Series("class", as_labels(y).tolist())
        if len(column) != cells.height:
            raise InputError(f"There are {len(column)} labels for {counted(cells.height, 'row')}.")
        label = cells.matcher(str(getattr(y, "name", ""))) or ""
    if column.n_unique() > MOST_CLASSES:
        raise InputError(f"{column.name!r} has over {MOST_CLASSES:,} values: they are not classes.")
    return label, read_labels(column, [])


def _to_cluster_by(columns: Columns, notes: list[str], *, all_chosen: bool) -> Columns:
    """Beside measurements, categories would be found again as the clusters."""
    if not columns.names:
        raise InputError(" ".join(["There is no column to cluster by.", *notes]))
    numeric = [name for name in columns.names if name not in columns.levels]
    if all_chosen or not numeric or not columns.levels:
        return columns
    notes.append(f"The text in {listed(columns.levels)} only describes the clusters.")
    return Columns(numeric, {}, columns.offered)


def _strays(X: Numbers, notes: list[str]) -> Flags:
    """Rows so far out that they would set the columns' scales, if too few to be a cluster."""
    sample = Sample(X, np.zeros(len(X), np.int64), np.zeros(1))
    count = int((is_stray := wild_rows(sample, STRAY)).sum())
    if not 0 < count < max(FEWEST, len(X) // 1000):
        return np.zeros(len(X), bool)
    first = f"{'the first is ' * (count > 1)}row {is_stray.argmax() + 1:,} of the data"
    notes.append(
        f"Found and described the clusters without {counted(count, 'row')} far beyond all the "
        f"others ({first}). Look there for a slip, or a code for no value."
    )
    return is_stray


def _rows_to_fit(
    gaps: Integers, method: str, rng: np.random.Generator, notes: list[str]
) -> Integers:
    """Which of the rows that are not empty, given each one's number of empty cells."""
    n, most = len(gaps), MOST_FITTED.get(method, len(gaps))
    if incomplete := np.count_nonzero(gaps):
        notes.append(
            f"Kept {counted(int(incomplete), 'row')} with empty cells, judged on the rest."
        )
        most = min(most, max(MOST_FILLED, MOST_FILLED * n // int(incomplete)))
    if n > most:
        notes.append(f"Found the clusters in a sample of {most:,} rows, and assigned the rest.")
    return some_rows(n, most, rng)


def _different_rows(Z: Floats, enough: int) -> int:
    few = len(np.unique(Z[: 4 * enough], axis=0))
    return few if few >= enough else pl.DataFrame(Z, orient="row").n_unique()


def _with_novelty(
    classifier: Classifier, X: Numbers, labels: Integers, rng: np.random.Generator
) -> MinimumRisk:
    """The classifier, with the scores from which a policy's cuts are set."""
    classes, codes = classifier.classes_, labels - 1
    novelty, rows = Novelty.of(Sample(X, codes, classes)), some_rows(len(X), 5 * MOST_ROWS, rng)
    logs, distances = classifier.predict_log_proba(X[rows]), novelty.left_out(X[rows], rows)
    own = codes[rows]
    scores = HeldOut(classes, own, own, logs, rows, rows, classifier.priors_, novelty=distances)
    return MinimumRisk(classifier, calibrate=False)._adopt(classifier, scores, novelty)
