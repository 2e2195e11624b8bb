"""One pass over a stream draws a subsample, in which no class or category is too rare to show.

Every row has a random key, set by the seed and its place in its file. The subsample takes the
least keys, so it does not depend on the order of the classes, the batches or the workers.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from minrisk.core.arrays import Flags, Floats, Integers
from minrisk.core.errors import InputError
from minrisk.core.labels import stratified_chances
from minrisk.files.cells import counted
from minrisk.files.stream import Stream, detached, joined
from minrisk.files.table import Table
from minrisk.workflow.audit import MOST_CLASSES
from minrisk.workflow.identifiers import MOST_LEVELS
from minrisk.workflow.label import read_labels

Typing = Callable[[Table], pl.DataFrame]
"""From a table to the frame that a study or a rule takes."""

_SPARE = 1.5  # a pass keeps this many times the rows that will be wanted
_RARE_CLASS = 200  # rows, the most that `stratified_chances` asks for
_RARE_VALUE = 20  # rows on average, so that there is all but surely one
_SHOWN = 5


def spelling(table: Table, name: str) -> pl.Series:
    """A column's cells as they were typed, in a form that can be counted and looked up."""
    (cells,) = table.spelled([name])
    return _comparable(cells)


def _comparable(cells: pl.Series) -> pl.Series:
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    is_plain = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
    return (cells if is_plain else cells.cast(pl.String)).alias("cell")


def tally(cells: pl.Series, label: str | None = None) -> pl.DataFrame:
    """Each different `cell` and its `count`. If they are labels, there must not be too many."""
    return detached(_summed([cells.value_counts()], label))


def _summed(parts: list[pl.DataFrame], label: str | None) -> pl.DataFrame:
    counts = joined(parts).group_by("cell").agg(pl.col("count").cast(pl.Int64).sum())
    if label is not None and counts.height > 2 * MOST_CLASSES:  # allowing for other spellings
        raise InputError(f"{label!r} has over {MOST_CLASSES:,} values: they are not classes.")
    return counts.sort("cell")


def looked_up(cells: pl.Series, known: pl.Series, values: pl.Series) -> pl.Series:
    return cells.cast(known.dtype).replace_strict(known, values, default=None)


def truths_of(
    stream: Stream,
    label: str,
    entries: pl.DataFrame,
    typed: Typing,
    notes: list[str],
    as_typed: bool = False,
) -> pl.Series:
    """The class of each entry in a tally, or null, as the whole column would give it."""
    counts = _summed([entries.select("cell", "count")], label)
    # The commonest spelling of a class wins, so the order of the counts is kept.
    copies = np.repeat(np.arange(counts.height), counts["count"].rank("dense"))
    table = stream.gathered(counts["cell"].alias(label).to_frame()[copies], 0 * copies)
    labels, is_labelled = read_labels(
        typed(table)[label], remarks := list[str](), as_typed=as_typed
    )
    places = np.where(is_labelled, np.cumsum(is_labelled) - 1, np.nan)
    firsts = pl.Series(places[np.unique(copies, return_index=True)[1]], nan_to_null=True)
    classes = pl.Series(label, labels.tolist()).gather(firsts.cast(pl.Int64))
    few, all_ = (~is_labelled).sum(), counts["count"].filter(classes.is_null()).sum()
    notes += [r.replace(counted(int(few), "row"), counted(int(all_), "row"), 1) for r in remarks]
    return looked_up(entries["cell"], counts["cell"], classes)


@dataclass(frozen=True, eq=False)
class Pool:
    """The rows that may be wanted, and what is known of all the rows.

    Attributes
    ----------
    cells : Polars frame
        As they were typed.
    rows, keys : (m,) arrays
        Their numbers in the whole, and their random keys.
    counts : {column: tally}
        For the label, and for each column of text that has few values.
    ranges : Polars frame
        The least and the greatest value of each column of numbers.
    by_batch : list of tallies
        The label's.
    """

    cells: pl.DataFrame
    rows: Integers
    keys: Floats
    counts: dict[str, pl.DataFrame]
    ranges: pl.DataFrame
    by_batch: list[pl.DataFrame]

    def __getitem__(self, chosen: Flags | Integers) -> Self:
        rows = np.arange(len(self.rows))[chosen]
        return replace(self, cells=self.cells[rows], rows=self.rows[rows], keys=self.keys[rows])

    def column(self, name: str) -> pl.Series:
        return _comparable(self.cells[name])

    def chosen(self, codes: Integers, totals: Integers, size: int) -> Integers:
        """About `size` rows, in order: each class in its share, but a rare one with more.

        `codes` are the classes of the pool's rows, or -1 for none, and `totals` their sizes.
        """
        quotas = np.round(totals * stratified_chances(totals, size))
        rows = pl.DataFrame({"code": codes, "key": self.keys}).with_row_index().filter(codes >= 0)
        turns = rows.select(pl.col("key").rank("ordinal").over("code")).to_series().to_numpy()
        is_chosen = pl.Series(turns <= quotas[rows["code"].to_numpy()])
        for name in self.counts:
            rows = rows.with_columns(self.column(name).gather(rows["index"]), chosen=is_chosen)
            is_first = pl.col("key").rank("ordinal").over("cell") <= _SHOWN
            is_absent = ~pl.col("chosen").any().over("cell")
            is_chosen |= rows.select(is_first & is_absent).to_series()
        return rows["index"].filter(is_chosen).to_numpy().astype(np.int64)


def draw(
    stream: Stream, size: int, seed: int, label: str | None = None, text: Collection[str] = ()
) -> Pool:
    """Enough rows to choose `size` from. The columns in `text` hold categories in any case."""
    chance, files = _SPARE * size / stream.most_rows, stream.file_numbers

    def is_wanted(
        keys: Floats, counts: dict[str, pl.DataFrame], column: Callable[[str], pl.Series]
    ) -> Flags:
        wanted = keys < chance
        for name, (cells, count) in counts.items():
            each = min(_RARE_CLASS, size / len(cells)) * _SPARE if name == label else 0
            wanted |= keys * looked_up(column(name), cells, count).to_numpy() < each + _RARE_VALUE
        return wanted

    def of_batch(table: Table, number: int) -> tuple[Pool, set[str]]:
        bits = np.random.PCG64([seed, files[number]]).advance(first := int(table.lines[0]))
        keys = np.random.Generator(bits).random(table.lines[-1] - first + 1)[table.lines - first]
        values = pl.DataFrame([column.values for column in table.columns.values()])
        words = {*values.select(pl.col(pl.String, pl.Categorical, pl.Enum)).columns, *text}
        words = (words & table.columns.keys()) - {label}
        free = {name for name in words if values[name][:2000].n_unique() > MOST_LEVELS}
        columns = {n: spelling(table, n) for n in table.names if n == label or n in words - free}
        counts = {n: tally(cells, label if n == label else None) for n, cells in columns.items()}
        free |= {n for n in counts if n != label and counts[n].height > MOST_LEVELS + 1}
        counts = {name: counts[name] for name in counts if name not in free}
        rows = np.flatnonzero(is_wanted(keys, counts, columns.__getitem__))
        numeric = values.select(pl.selectors.numeric())
        ranges = pl.concat([numeric.min(), numeric.max()]).cast(pl.Float64)
        by_batch = [counts[label]] if label else []
        return Pool(detached(table.cells[rows]), rows, keys[rows], counts, ranges, by_batch), free

    def merged(parts: list[Pool]) -> Pool:
        names = {name for part in parts for name in part.counts} - free
        counts = {
            n: _summed([p.counts[n] for p in parts if n in p.counts], label if n == label else None)
            for n in sorted(names)
        }
        free.update(n for n in counts if n != label and counts[n].height > MOST_LEVELS + 1)
        ends = pl.concat([part.ranges for part in parts], how="diagonal")
        pool = Pool(
            joined([part.cells for part in parts]),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.keys for part in parts]),
            {name: counts[name] for name in counts if name not in free},
            pl.concat([ends.min(), ends.max()]),
            [each for part in parts for each in part.by_batch],
        )
        return pool[is_wanted(pool.keys, pool.counts, pool.column)]

    parts, free = list[Pool](), set[str]()
    for number, (part, more) in enumerate(stream.map(of_batch)):
        parts.append(replace(part, rows=part.rows + stream.start(number)))
        free |= more
        if sum(len(part.rows) for part in parts[1:]) > size or len(parts) > 100:
            parts = [merged(parts)]
    return merged(parts)


def uniform(stream: Stream, size: int, seed: int, text: Collection[str] = ()) -> Pool:
    """About `size` random rows, whatever their classes."""
    pool = draw(stream, size, seed, None, text)
    return pool[pool.chosen(0 * pool.rows, np.array([stream.account.rows]), size)]
