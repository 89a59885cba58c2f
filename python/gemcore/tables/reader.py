"""The reader: named NumPy columns out of a file or a pipe, a batch at a time."""

import copy
import difflib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import check_choice, check_integer
from gemcore.tables.blocks import BLOCK_CELLS, Block, Fault, Position, Table, TableError
from gemcore.tables.columns import Column, describe_columns
from gemcore.tables.convert import convert
from gemcore.tables.lines import Lines
from gemcore.tables.source import Origin, Source, origin_name
from gemcore.tables.spelling import fold, listed, shown
from gemcore.tables.text import TextTable

T = TypeVar("T")
Rows: TypeAlias = dict[str, NDArray[Any]]

_MOST_NOTES = 20


class OtherLogError(TableError):
    """The input does not begin with the rows of the log that a bookmark was made in."""


@dataclass(frozen=True)
class Bookmark:
    """How far a log has been read, and what has been learned about its columns."""

    position: Position
    columns: list[Column]

    def state(self) -> Tree:
        return asdict(self)

    @classmethod
    def resumed(cls, state: Fields) -> "Bookmark":
        columns = [column.record(Column) for column in state.parts("columns")]
        return cls(state.part("position").record(Position), columns)


class TableReader:
    """Reads CSV and its kin, ARFF, Parquet or JSON Lines, compressed or not, in bounded memory.

    The format is told from the content. Use it in a `with` block.

    Parameters
    ----------
    source : path, "-" for standard input, or a file open in binary mode
    expected : names of columns that the table should have, which help to find the header
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or cp1252.
    decimal : {".", ","}, optional
        Needed only if every number can be read both ways, like 1,234.
    header_line : int, optional
        The line of the header, from 1, or 0 for none. By default it is found.

    Attributes
    ----------
    columns : list of Column
        Set a column's `kind` before reading, to read it in another way.
    notes : list of str
        What was left out, such as a row of units.

    Raises
    ------
    TableError
        Here and while reading, with the file, line, column and cause.
    """

    def __init__(
        self,
        source: Origin,
        *,
        expected: Iterable[str] = (),
        encoding: str | None = None,
        decimal: str | None = None,
        header_line: int | None = None,
    ) -> None:
        if decimal is not None:
            check_choice("decimal", decimal, (".", ","))
        if header_line is not None:
            check_integer("header_line", header_line, 0, 10_000)
        self.name = origin_name(source)
        self.notes: list[str] = []
        self._position = Position()
        self._place = "line"
        self._coming: list[Future[Any]] = []
        self._table: Table
        with ExitStack() as resources, self._naming_faults():
            self._source = Source(source, resources)
            if self._source.signature.startswith(b"PAR1"):
                from gemcore.tables.parquet import ParquetTable  # slow to import

                self._table, self._place = ParquetTable(self._source.file, self._note), "row"
            else:
                lines = Lines(self._source, encoding)
                self._table = TextTable(lines, list(expected), header_line, self._note)
            self._sample = self._table.sample()
            self.columns = describe_columns(self._table, self._sample, decimal)
            self._resources = resources.pop_all()
        self._places = {column.name: place for place, column in enumerate(self.columns)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def live(self) -> bool:
        """Whether the input is a pipe."""
        return self._source.live

    @property
    def share_read(self) -> float | None:
        """How much of a file has been read, from 0 to 1; None for a pipe."""
        return self._table.share_read()

    def while_waiting(self, action: Callable[[], None]) -> None:
        """Have `action` called about 20 times a second while a pipe is silent."""
        self._source.on_idle = action

    def column(self, name: str) -> Column:
        """The column of that name, whatever its case and spaces."""
        if name in self._places:
            return self.columns[self._places[name]]
        matches = [column for column in self.columns if fold(column.name) == fold(name)]
        if len(matches) == 1:
            return matches[0]
        names = {fold(column.name): column.name for column in self.columns}
        close = difflib.get_close_matches(fold(name), names, 1)
        hint = f" (did you mean {shown(names[close[0]])}?)" if close else ""
        if not self._table.has_header:
            hint = " (no header was found, so columns are named by position)"
        raise TableError(
            f"{self.name} has no column {shown(name)}{hint}. Its columns are {listed(self._places)}"
        )

    def preview(self, name: str) -> NDArray[Any]:
        """The first values of a column, which stay unread."""
        column = self.column(name)
        with self._naming_faults():
            return self._convert(copy.deepcopy(column), self._sample)

    def batches(
        self,
        columns: Iterable[str] | None = None,
        rows: int | None = None,
        *,
        growing: bool = False,
    ) -> Iterator[Rows]:
        """The rows as dicts of columns, at most `rows` at a time; from a pipe, as they arrive.

        Call it once. The keys are the names in `columns` (default: all). With `growing`, a last
        line with no line end is left for `unfinished`, as its writer may be in the middle of it.
        """
        wanted = self._wanted(columns)
        rows = BLOCK_CELLS if rows is None else check_integer("rows", rows, 1)
        parts = (
            ({name: self._convert(column, block) for name, column in wanted.items()}, block, after)
            for block, after in self._table.blocks(rows)
        )
        with self._naming_faults():
            for batch, block, after in parts if self.live else self._one_ahead(parts):
                self._position = after
                if block.lines:
                    yield batch
        if not growing and (last := self.unfinished(wanted)):
            yield last

    def unfinished(self, columns: Iterable[str] | None = None) -> Rows | None:
        """After `batches(growing=True)`: the row on a last line with no line end, if any."""
        wanted = self._wanted(columns)
        with self._naming_faults():
            block = self._table.unfinished()
            if block is None or not block.lines:
                return None
            # On copies, so that half a label is not remembered as a spelling.
            columns = copy.deepcopy(wanted)
            return {name: self._convert(column, block) for name, column in columns.items()}

    def bookmark(self) -> Bookmark:
        """The place after the last finished line that `batches` gave."""
        wait(self._coming)  # which may be adding spellings to the columns
        return Bookmark(self._position, copy.deepcopy(self.columns))

    def resume(self, bookmark: Bookmark, *, new_log: bool = False) -> bool:
        """Before reading: pass over the rows before `bookmark`, once they are found unchanged.

        An input that begins with other rows is refused, or with `new_log` is read from its first
        row as the sequel. Returns whether it was the same log.
        """
        with self._naming_faults():
            same = self._table.skip_to(bookmark.position)
        if not same and not new_log:
            raise OtherLogError(f"{self.name} does not begin with the rows that were read before")
        if not self._table.has_header and len(self.columns) == len(bookmark.columns):
            for column, known in zip(self.columns, bookmark.columns, strict=True):
                column.name = known.name
        exact = {column.name: column for column in bookmark.columns}
        folded = {fold(column.name): column for column in bookmark.columns}
        for place, column in enumerate(self.columns):
            if found := exact.get(column.name) or folded.get(fold(column.name)):
                self.columns[place] = kept = copy.deepcopy(found)
                kept.name = column.name
                if not same or not bookmark.position.offset:
                    kept.decimal, kept.unit = column.decimal, column.unit
        self._places = {column.name: place for place, column in enumerate(self.columns)}
        self._position = bookmark.position if same else Position()
        return same

    def _one_ahead(self, parts: Iterator[T]) -> Iterator[T]:
        """Read the next part on another thread, while the caller works on this one."""
        pool = self._resources.enter_context(ThreadPoolExecutor(1))
        self._coming = [pool.submit(next, parts, None)]
        while (part := self._coming[0].result()) is not None:
            self._coming = [pool.submit(next, parts, None)]
            yield part

    def _wanted(self, names: Iterable[str] | None) -> dict[str, Column]:
        names = [names] if isinstance(names, str) else names
        return {name: self.column(name) for name in (self._places if names is None else names)}

    def _convert(self, column: Column, block: Block) -> NDArray[Any]:
        cells = block.cells[self._places[column.name]]
        return convert(column, cells, block.lines, self._table.delimiter)

    def _note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(text)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            line = f", {self._place} {fault.line}" if fault.line else ""
            column = f", column {shown(fault.column)}" if fault.column else ""
            raise TableError(f"{self.name}{line}{column}: {fault}") from fault.__cause__


def read_table(source: Origin, columns: Iterable[str] | None = None, **options: Any) -> Rows:
    """A whole table, or those `columns` of it, as a dict of arrays. Options are `TableReader`'s."""
    names = None if columns is None else [columns] if isinstance(columns, str) else list(columns)
    with TableReader(source, expected=names or (), **options) as reader:
        names = [column.name for column in reader.columns] if names is None else names
        batches = list(reader.batches(names))
        if not batches:
            return {name: reader.preview(name) for name in names}
        return {name: _joined([batch[name] for batch in batches]) for name in names}


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """A column that turned out to hold categories came as NaN while it was empty."""
    kind = parts[-1].dtype
    return np.concatenate([p if p.dtype == kind else np.full(len(p), None) for p in parts])
