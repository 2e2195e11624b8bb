"""What a person should know about a table, but nothing can mend for them."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import gammaln

from minrisk.core.arrays import Floats, Integers, as_floats, log
from minrisk.core.errors import listed
from minrisk.core.folds import stratified_subset, with_copies
from minrisk.evaluation.scores import HeldOut
from minrisk.files.cells import counted
from minrisk.geometry.wild import bulk_limits
from minrisk.workflow.audit import Problem
from minrisk.workflow.runs import share_nearby

_GLANCE = 2000
_FEWEST = 10  # samples of a class: with fewer, even no error at all leaves over 30% possible
_FAR = 100  # times the spread of the bulk of a column
_ODDS = 9
_IN_RUNS = 0.4


def findings(problem: Problem) -> list[str]:
    """Sentences on what may make the error misleading, the gravest first."""
    glance = np.random.default_rng(0).permutation(
        stratified_subset(problem.sample.codes, _GLANCE, 0)
    )
    X, codes = as_floats(problem.sample.X[glance]), problem.sample.codes[glance]
    return [
        *_giveaways(problem, X, codes),
        *_runs(problem),
        *_small_classes(problem),
        *_contradictions(problem),
        *_wild_cells(problem),
        *_sparse_columns(problem, X),
    ]


def _one_column_each(problem: Problem, X: Floats, codes: Integers) -> Floats:
    """The table's own columns, with a text as the class that most of its rows have."""
    keys, spare = X.copy(), []
    for first, *rest in problem.columns.text_places:
        level = np.nan_to_num(X[:, [first, *rest]] @ np.arange(1, len(rest) + 2), nan=len(rest) + 2)
        counts = np.zeros((len(rest) + 3, codes.max() + 1))
        np.add.at(counts, (level.astype(int), codes), 1)
        keys[:, first] = counts.argmax(axis=1)[level.astype(int)]
        spare += rest
    return np.delete(keys, spare, axis=1)


def _giveaways(problem: Problem, X: Floats, codes: Integers) -> Iterator[str]:
    """Sorted by such a column, the shuffled rows hardly change class more often than they must."""
    keys, counts = _one_column_each(problem, X, codes), np.bincount(codes)
    (n, d), classes = keys.shape, np.count_nonzero(counts)
    changes = np.count_nonzero(np.diff(codes[np.argsort(keys.T, kind="stable")]), axis=1)
    by_chance = n - counts @ counts / n
    log_luck = np.log(d) + gammaln(classes + 1) + gammaln(counts + 1).sum() - gammaln(n + 1)
    found = np.flatnonzero(changes - (classes - 1) <= 0.05 * by_chance)
    if len(found) and log_luck < np.log(0.01):
        names = listed([problem.columns.names[j] for j in found], 5)
        yield (
            f"{names}{' each' * (len(found) > 1)} alone tell{'s' * (len(found) == 1)} the class of "
            "nearly every row. A column that was filled in from the class, or after it was known, "
            "makes the error look too good: leave it out with --ignore."
        )


def _runs(problem: Problem) -> Iterator[str]:
    if (share := share_nearby(problem.sample)) > _IN_RUNS:
        yield (
            f"Rows that stand together are alike: {share:.0%} have their closest match nearby, "
            "where chance gives 10%. If they share a source, such as a person or a batch, the "
            "error for a new source will be higher: give --group, or try --split ordered."
        )


def _small_classes(problem: Problem) -> Iterator[str]:
    sample = problem.sample
    codes, classes = sample.codes, len(sample.classes)
    if sample.groups is not None:
        codes = np.unique(sample.groups * classes + codes) % classes
    counts = np.bincount(codes, minlength=classes)
    if len(small := np.flatnonzero(counts < _FEWEST)):
        sizes = [f"{str(sample.classes[k])!r} has {counts[k]}" for k in small[:5]]
        rest = f", and {len(small) - 5:,} more have under {_FEWEST}" * (len(small) > 5)
        unit = "rows" if sample.groups is None else "independent samples"
        yield (
            f"Too few {unit} to judge how well a class is recognised: {', '.join(sizes)}{rest}. "
            "Collect more, or merge such a class with a similar one."
        )


def _contradictions(problem: Problem) -> Iterator[str]:
    sample = problem.sample
    if sample.groups is None or (copies := with_copies(sample.X, None)) is None:
        return
    classes = len(sample.classes)
    is_mixed = np.bincount(np.unique(copies * classes + sample.codes) // classes) > 1
    rows = np.flatnonzero(is_mixed[copies])
    if len(rows := rows[~np.isnan(sample.X[rows]).all(axis=1)]):
        pair = rows[copies[rows] == copies[rows[0]]]
        pair = pair[[0, (sample.codes[pair] != sample.codes[pair[0]]).argmax()]]
        yield (
            f"{len(rows):,} rows have the same measurements as a row of another class, such as "
            f"{_in_words(row_names(problem, pair))}. No rule can tell them apart."
        )


def _wild_cells(problem: Problem) -> Iterator[str]:
    X = problem.sample.X
    low, high = bulk_limits(X, _FAR)
    if len(found := np.flatnonzero((np.fmin.reduce(X) < low) | (np.fmax.reduce(X) > high))):
        j, coded = found[0], problem.columns.coded
        row = np.nanargmax(np.abs(X[:, j] - (low[j] + high[j]) / 2), keepdims=True)
        yield (
            f"Some values in {listed([coded[j] for j in found], 5)} are far beyond the rest, such "
            f"as {X[row[0], j]:g} in {_in_words(row_names(problem, row))}. If they are slips, or "
            "stand for no value, empty those cells."
        )


def _sparse_columns(problem: Problem, X: Floats) -> Iterator[str]:
    spare = [j for _, *rest in problem.columns.text_places for j in rest]
    if len(found := np.flatnonzero(np.delete(np.isnan(X).mean(axis=0), spare) > 0.5)):
        names = listed([problem.columns.names[j] for j in found], 5)
        yield f"Over half of the cells are empty in {names}."


def row_names(problem: Problem, rows: Integers) -> pl.Series:
    """The table's identifier for some rows of the sample, or else their `row` in it, from 1."""
    if problem.identifier is not None and not (names := problem.identifier[rows]).has_nulls():
        return names
    return pl.Series("row", 1 + (rows if problem.rows is None else problem.rows[rows]))


def _in_words(names: pl.Series) -> str:
    """One or two of the `row_names`."""
    shown = " and ".join(repr(name) if isinstance(name, str) else str(name) for name in names)
    rows = "rows" if len(names) > 1 else "row"
    if names.name == "row":
        return f"{rows} {shown}"
    return f"the {rows} {'named' if names.dtype == pl.String else f'with {names.name!r}'} {shown}"


def mislabelled_lines(suspects: pl.DataFrame) -> Iterator[str]:
    """A sentence on the `rows_to_inspect`, if there are any."""
    if count := len(suspects):
        (_, label, other, _), first = suspects.row(0), _in_words(suspects[:1, 0])
        yield (
            f"{counted(count, 'row')} may be mislabelled{', above all' if count > 1 else ':'} "
            f"{first}, which is labelled {label!r} but looks like {other!r}."
        )


def rows_to_inspect(problem: Problem, held_out: HeldOut) -> pl.DataFrame:
    """The rows that look mislabelled, the clearest first.

    Held out, each was 9 times as probable in another class as in its own, both with the priors and
    without them, so that a row is not listed merely because its class is rare.

    Returns
    -------
    polars.DataFrame
        The table's identifier, or else `row`, from 1; the class that it is `labelled`; the class
        that it `looks like`; and the `probability` of that.
    """
    each, logs = np.arange(len(held_out)), held_out.log_posteriors
    own, other, log_priors = held_out.codes, logs.argmax(axis=1), log(held_out.priors)
    with np.errstate(invalid="ignore"):
        odds = logs[each, other] - logs[each, own]
        odds -= np.fmax(log_priors[other] - log_priors[own], 0)
    # A class of one row is unknown to the rule that is tested on it.
    is_known = np.bincount(problem.sample.codes)[own] > 1
    found = np.flatnonzero((odds >= np.log(_ODDS)) & is_known)
    found = found[np.unique(held_out.rows[found], return_index=True)[1]]
    found = found[np.lexsort((-odds[found], -logs[found, other[found]]))]
    results = {
        "labelled": held_out.classes[own[found]].astype(str),
        "looks like": held_out.classes[other[found]].astype(str),
        "probability": np.exp(logs[found, other[found]]),
    }
    names = row_names(problem, held_out.rows[found])
    return pl.DataFrame({names.name + "_input" * (names.name in results): names} | results)
