"""A table in one large file or in a folder, read a batch at a time, here or on a cluster."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from minrisk.core.arrays import Integers
from minrisk.core.errors import CellError, InputError, listed
from minrisk.core.sources import Part, Source
from minrisk.files.account import Account
from minrisk.files.cells import Column, counted, floor_of, stated_limits
from minrisk.files.dialect import find_decimal
from minrisk.files.folders import files_of
from minrisk.files.formats import from_grid, open_typed
from minrisk.files.grid import Grid
from minrisk.files.pieces import File, Piece, TextPiece, cut
from minrisk.files.reading import Floor, Reading
from minrisk.files.table import FileError, Table

T = TypeVar("T")
BATCH_BYTES = 1 << 24


@contextmanager
def _naming_its_file() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FileError(str(error)) from None


@dataclass(frozen=True)
class Batches(Source):
    """What a worker needs to read any batch. Each `Part` holds a `Table`.

    `names` maps the columns of the first batch, in their order, to what they are to be called.
    """

    pieces: Sequence[Piece]
    reading: Reading
    names: dict[str, str] | None = None

    def __len__(self) -> int:
        return len(self.pieces)

    def read(self, number: int) -> Part:
        return Part(self.table(number))

    def table(self, number: int) -> Table:
        piece = self.pieces[number]
        with _naming_its_file():
            piece.file.require_unchanged()
            table = piece.read(self.reading)
        if self.names is None:
            return table
        if odd := self.names.keys() ^ table.columns.keys():
            raise FileError(
                f"{table.place(0)} and the start of {self.pieces[0].file.name} differ in the "
                f"column {listed(sorted(odd), 5)}. Give every row the same, named columns."
            )
        ordered = replace(table, columns={name: table.columns[name] for name in self.names})
        return ordered.renamed(list(self.names.values()))


class Stream:
    """The batches of a table, and what passes over them have found.

    Parameters
    ----------
    path : Path
        Delimited text, gzipped or not; Parquet; or a folder of either.
    size, added : int
        A batch takes about `size` bytes in memory, if `added` cells of results join each row.
    distribute : function, optional
        Given a source, gives one whose passes run elsewhere.

    Attributes
    ----------
    first : Table
    account : Account
        Of all the rows, after a pass.
    remarks : list of str
        For a caller's own notes on the reading.
    """

    account: Account

    def __init__(
        self,
        path: Path,
        reading: Reading,
        size: int = BATCH_BYTES,
        added: int = 0,
        distribute: Callable[[Source], Source] = lambda source: source,
    ) -> None:
        self.path, self.distribute, self.remarks = str(path), distribute, list[str]()
        with _naming_its_file():
            self.files = _files(path)
            pieces = [piece for file in self.files for piece in cut(file, reading, size, added)]
        if not pieces:
            raise FileError(f"{path} has no rows. Save it again with its data.")
        self.batches, self._starts, self._decimals = Batches(pieces, reading), [0], set[str]()
        if reading.below_limit == "half":
            self.batches = Batches(pieces, replace(reading, floors=self._floors()))
        self.first = self.batches.table(0)
        self.unit, self.dialect = self.first.unit, self.first.dialect
        self.batches = replace(self.batches, names={name: name for name in self.first.names})

    @property
    def is_text(self) -> bool:
        return isinstance(self.batches.pieces[0], TextPiece)

    @property
    def most_rows(self) -> int:
        """A close bound on the number of rows, known before any pass."""
        return sum(piece.count for piece in self.batches.pieces) + self.is_text * len(self.files)

    @property
    def file_numbers(self) -> list[int]:
        """Which file each batch is from."""
        return [n - 1 for n in itertools.accumulate(not p.before for p in self.batches.pieces)]

    def rename(self, names: Sequence[str]) -> None:
        old = self.batches.names or ()
        self.batches = replace(self.batches, names=dict(zip(old, names, strict=True)))
        self.first = self.first.renamed(names)

    def map(self, work: Callable[[Table, int], T]) -> Iterator[T]:
        """Yield `work(table, number)` for each batch in order. Errors count rows in the whole."""

        def run(part: Part, number: int) -> tuple[T, Account, str]:
            return work(part.X, number), part.X.account, part.X.dialect.decimal

        starts, total = [0], None
        self._starts = starts
        try:
            for result, account, decimal in self.distribute(self.batches).map(run):
                starts.append(starts[-1] + account.rows)
                total = account if total is None else total + account
                self._decimals.add(decimal)
                yield result
        except CellError as error:
            raise error.named((), starts[-1]) from None
        assert total is not None
        files = [counted(len(self.files), "file")] * Path(self.path).is_dir()
        self.account = replace(total, path=self.path, form=files + total.form)

    def start(self, number: int) -> int:
        """The rows before a batch that a pass has reached."""
        return self._starts[number]

    def place(self, row: int) -> str:
        """Where a row that a pass has reached is in its file."""
        number = bisect.bisect(self._starts, row) - 1
        return self.batches.table(number).place(row - self._starts[number])

    def source(
        self, convert: Callable[[Table], Part], skim: Callable[[int], Part] | None = None
    ) -> Source:
        """The batches as an estimator takes them. It needs a pass to have been made."""
        return self.distribute(_Converted(self.batches, self._starts, convert, skim))

    def gathered(self, cells: pl.DataFrame, rows: Integers) -> Table:
        """A table of the cells, as they were typed, of these rows of the whole."""
        reading, first = self.batches.reading, self.first
        if not self.is_text:
            table = open_typed(self.path, "Parquet", cells, reading)
        else:
            grid = Grid(self.path, cells, rows + 1, rows * 0 + cells.width, "row")
            decimal = first.dialect.decimal
            if len(self._decimals) > 1:
                with _naming_its_file():
                    decimal = find_decimal(grid, first.dialect.separator, [])
            table = from_grid(grid, replace(first.dialect, decimal=decimal), reading, [], [])
            for name in self.account.words & {*cells.columns}:  # its 007 may be in other rows
                if table.columns[name].values.dtype == pl.Int64:
                    table.columns[name] = Column(cells[name])
        return replace(
            table, lines=rows + 1, unit=self.unit, locate=lambda row: self.place(int(rows[row]))
        )

    @staticmethod
    @contextmanager
    def counting(gathered: Table) -> Iterator[None]:
        """An error in a gathered table counts its row in the whole."""
        try:
            yield
        except CellError as error:
            row = int(gathered.lines[error.row]) - 1
            raise CellError(row, error.column, error.problem) from None

    def whole(self) -> Table:
        """All the rows, in memory."""
        cells = joined(list(self.map(lambda table, _: table.cells)))
        table, found = self.gathered(cells, np.arange(cells.height)), self.account
        return replace(table, form=found.form, remarks=found.remarks, skipped=found.skipped)

    def types(self) -> pl.Schema:
        """For a file that has types: those that hold the columns of every batch."""
        if not self.is_text:
            batches = self.batches
            firsts = (replace(p, count=1) for p in batches.pieces if not p.before)
            heads = replace(batches, pieces=list(firsts))
            return joined([heads.table(n).unchanged() for n in range(len(heads))]).schema

        def kinds(table: Table, _: int) -> pl.DataFrame:
            shown = (c if c.count() else c.clear().cast(pl.Null) for c in table.unchanged())
            return pl.DataFrame([column.clear() for column in shown])

        return joined(list(self.map(kinds))).cast({pl.Null: pl.String}).schema

    def _floors(self) -> tuple[tuple[str, Floor], ...]:
        """A cell such as n.d. takes its value from its whole column, so that needs a pass."""

        def floors(table: Table, _: int) -> list[tuple[str, Floor]]:
            numeric = {n: c for n, c in table.columns.items() if c.values.dtype.is_numeric()}
            low = [name for name, column in numeric.items() if column.lows]
            limits = {
                name: stated_limits(text, table.dialect.decimal)
                for name, text in zip(low, table.spelled(low), strict=True)
            }
            found = (
                (n, floor_of(c.values, limits.get(n, pl.Series()))) for n, c in numeric.items()
            )
            return [(name, floor) for name, floor in found if floor]

        reading = replace(self.batches.reading, below_limit="missing")
        self.batches = replace(self.batches, reading=reading)
        every = sorted(itertools.chain.from_iterable(self.map(floors)), reverse=True)
        return tuple(dict(every).items())


def as_types(table: Table, types: pl.Schema) -> pl.DataFrame:
    """A batch for a file that has types. A column of text keeps its cells as they were typed."""
    frame = table.unchanged()
    texts = [name for name, kind in types.items() if kind == pl.String != frame.schema[name]]
    spelled = (text.alias(name) for name, text in zip(texts, table.spelled(texts), strict=True))
    return frame.with_columns(spelled).cast(types)


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """A copy of rows from a batch. Polars would keep all the batch's text for their sake."""
    texts = (column for column in rows if column.dtype == pl.String)
    return rows.with_columns(pl.Series(text.name, text.to_list(), pl.String) for text in texts)


def joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    try:
        return pl.concat(frames, how="vertical_relaxed", rechunk=True)
    except pl.exceptions.PolarsError as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"The files give a column types that do not mix: {problem}") from None


def _files(path: Path) -> list[File]:
    files = [File.at(file) for file in files_of(path)]
    if not files:
        raise InputError(f"{path} has no CSV or Parquet files. Give the table's file.")
    for file in files:
        if not file.can_be_cut or file.kind != files[0].kind:
            raise InputError(
                f"{file.name} cannot be read in batches. A large table is all CSV, or all Parquet."
            )
    return files


@dataclass(frozen=True)
class _Converted(Source):
    batches: Batches
    starts: Sequence[int]
    convert: Callable[[Table], Part]
    shortcut: Callable[[int], Any] | None

    def __len__(self) -> int:
        return len(self.batches)

    def read(self, number: int) -> Part:
        try:
            return self.convert(self.batches.table(number))
        except CellError as error:
            raise error.named((), self.starts[number]) from None

    def skim(self, number: int) -> Part:
        return (self.shortcut or self.read)(number)
