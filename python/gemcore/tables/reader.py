"""The reader: named NumPy columns out of a file or a pipe, a batch at a time."""

import copy
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import check_choice, check_integer
from gemcore.tables.blocks import BLOCK_CELLS, Position, Table, TableError
from gemcore.tables.catalog import Catalog, Part, Rows, naming_faults
from gemcore.tables.columns import Column, Dialect, describe_columns
from gemcore.tables.convert import EMPTY
from gemcore.tables.lines import Lines
from gemcore.tables.source import Origin, Source, origin_name
from gemcore.tables.spelling import shown
from gemcore.tables.text import TextTable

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
    def resumed(cls, state: Fields) -> Bookmark:
        columns = [column.record(Column) for column in state.parts("columns")]
        return cls(state.part("position").record(Position), columns)


class TableReader(Catalog):
    """Reads CSV and its kin, ARFF, Parquet or JSON Lines in bounded memory, or a workbook.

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
    missing : words and numbers that stand for a missing value, besides the usual ones
    sheet : str, optional
        Of a workbook. By default the first that has the expected names.

    Attributes
    ----------
    columns : list of Column
        Set a column's `kind` before reading, to read it in another way.
    notes : list of str
        What was left out or not read as it stands, such as a row of units or a status word.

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
        missing: Iterable[str | float] = (),
        sheet: str | None = None,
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
        self._decimal, self._read_columns = decimal, set[str]()
        self._missing = (missing,) if isinstance(missing, str) else tuple(map(str, missing))
        with ExitStack() as resources, self.naming_faults():
            self._source = Source(source, resources)
            self.read_from(self._open(list(expected), encoding, header_line, sheet, resources))
            self._resources = resources.pop_all()

    def _open(
        self,
        expected: list[str],
        encoding: str | None,
        header_line: int | None,
        sheet: str | None,
        resources: ExitStack,
    ) -> Table:
        source = self._source
        if source.is_workbook:
            from gemcore.tables.workbook import sheet_as_csv

            saved = sheet_as_csv(source.file, sheet, expected, self._note)
            lines, self._place = Lines(Source(saved, resources), "utf-8", self._note), "row"
            return TextTable(lines, expected, header_line, self._note, from_sheet=True)
        if source.signature.startswith(b"PAR1"):
            from gemcore.tables.parquet import ParquetTable  # slow to import

            self._place = "row"
            return ParquetTable(source.file, self._note)
        return TextTable(Lines(source, encoding, self._note), expected, header_line, self._note)

    def read_from(self, table: Table) -> None:
        """Before reading: take the rows from `table`, which may rearrange those of `self.table`."""
        self.table, dialect, sample = table, Dialect(table.delimiter, self._missing), table.sample()
        columns = describe_columns(table, sample, dialect, self._decimal)
        super().__init__(self.name, columns, sample, dialect, table.has_header)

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
        return self.table.share_read()

    def while_waiting(self, action: Callable[[], None]) -> None:
        """Have `action` called about 20 times a second while a pipe is silent."""
        self._source.on_idle = action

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
        columns = list(self._wanted(columns))
        for part in self.parts(columns, rows):
            if self._noted(part):
                yield part.rows
        if not growing and (last := self.unfinished(columns)):
            yield last

    def unfinished(self, columns: Iterable[str] | None = None) -> Rows | None:
        """After `batches(growing=True)`: the row on a last line with no line end, if any."""
        part = self.unfinished_part(columns)
        return part.rows if part and self._noted(part) else None

    def parts(self, columns: Iterable[str] | None, rows: int | None) -> Iterator[Part]:
        """What `batches` gives, with all that is known of it, for a caller that keeps count."""
        wanted = self._wanted(columns)
        rows = BLOCK_CELLS if rows is None else check_integer("rows", rows, 1)
        parts = (self.part(wanted, block, after) for block, after in self.table.blocks(rows))
        with self.naming_faults():
            for part in parts if self.live else self._one_ahead(parts):
                self._position = part.after or self._position
                yield part

    def unfinished_part(self, columns: Iterable[str] | None) -> Part | None:
        with self.naming_faults():
            block = self.table.unfinished()
            # On copies, so that half a label is not remembered as a spelling.
            wanted = copy.deepcopy(self._wanted(columns))
            return self.part(wanted, block, None) if block else None

    def converted(self, part: Part, columns: Iterable[str]) -> Part:
        """The same block, with these columns read as their kinds now are."""
        wanted = self._wanted(columns)
        with self.naming_faults():
            return self.part(
                wanted if part.after else copy.deepcopy(wanted), part.block, part.after
            )

    def bookmark(self, columns: Iterable[str] = ()) -> Bookmark:
        """The place after the last finished line that `batches` gave.

        It holds no text from any column but these and those that were asked for."""
        self._wanted(columns)
        wait(self._coming)  # which may be adding spellings to the columns
        known = [
            column
            if column.name in self._read_columns
            else replace(column, declared=[], spellings={})
            for column in self.columns
        ]
        return Bookmark(self._position, copy.deepcopy(known))

    def resume(self, bookmark: Bookmark, *, new_log: bool = False) -> bool:
        """Before reading: pass over the rows before `bookmark`, once they are found unchanged.

        An input that begins with other rows is refused, or with `new_log` is read from its first
        row as the sequel. Returns whether it was the same log.
        """
        with self.naming_faults():
            same = self.table.skip_to(bookmark.position)
        if not same and not new_log:
            raise OtherLogError(f"{self.name} does not begin with the rows that were read before")
        self.adopt(bookmark.columns, same_file=same and bool(bookmark.position.offset))
        self._position = bookmark.position if same else Position()
        return same

    def _one_ahead[T](self, parts: Iterator[T]) -> Iterator[T]:
        """Read the next part on another thread, while the caller works on this one."""
        pool = self._resources.enter_context(ThreadPoolExecutor(1))
        self._coming = [pool.submit(next, parts, None)]
        while (part := self._coming[0].result()) is not None:
            self._coming = [pool.submit(next, parts, None)]
            yield part

    def _wanted(self, names: Iterable[str] | None) -> dict[str, Column]:
        names = [names] if isinstance(names, str) else names
        wanted = {name: self.column(name) for name in (self._places if names is None else names)}
        self._read_columns.update(column.name for column in wanted.values())
        return wanted

    def _noted(self, part: Part) -> bool:
        """Note what was found, and say whether there are rows."""
        for line, what in part.block.left_out:
            self._note(f"{self._place} {line} is taken for {what}, and is left out")
        for finding in part.findings:
            if finding.cause != EMPTY:
                self._note(f"in the column {shown(finding.column)}, {finding.cause}")
        return bool(len(part.block.lines))

    def _note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(text)

    def naming_faults(self) -> AbstractContextManager[None]:
        return naming_faults(self.name, self._place)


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
