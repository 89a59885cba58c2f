"""A table's columns by name, as its first rows show them."""

import copy
import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gemcore.tables.blocks import Block, Fault, Position, TableError
from gemcore.tables.columns import Column, Dialect
from gemcore.tables.convert import EMPTY, Conversion, Finding, usual_numbers
from gemcore.tables.spelling import fold, listed, meant_by, shown

type Rows = dict[str, NDArray[Any]]


class Part(NamedTuple):
    """A block, the columns that were asked for, and what was found in reading them."""

    block: Block
    rows: Rows
    findings: list[Finding]
    after: Position | None  # None for a last line with no line end


class Catalog:
    def __init__(
        self, name: str, columns: list[Column], sample: Block, dialect: Dialect, has_header: bool
    ) -> None:
        self.name, self.columns, self.sample = name, columns, sample
        self.dialect, self.has_header = dialect, has_header
        self._earlier: Collection[str] = ()
        self._index()

    def find(self, name: str) -> Column | None:
        """The column of that name, whatever its case and spaces. Its unit may be left off."""
        if name in self._places:
            return self.columns[self._places[name]]
        found = meant_by(name, self._places)
        # An earlier export's "flow" is not this one's "flow (l/s)", whose unit may be another.
        if found is None or (fold(name) in self._earlier and fold(found) != fold(name)):
            return None
        return self.columns[self._places[found]]

    def column(self, name: str) -> Column:
        """As `find`, but a name that is not found raises `TableError`."""
        if column := self.find(name):
            return column
        names = {fold(column.name): column.name for column in self.columns}
        within = [known for known in names if fold(name) in known]  # "energy" in "Energy (kWh)"
        close = within if len(within) == 1 else difflib.get_close_matches(fold(name), names, 1)
        hint = f" (did you mean {shown(names[close[0]])}?)" if close else ""
        if not self.has_header:
            hint = " (no header was found, so columns are named by position)"
        raise TableError(
            f"{self.name} has no column {shown(name)}{hint}. Its columns are {listed(self._places)}"
        )

    def cells(self, name: str, block: Block) -> Any:
        """A column's Arrow array in one of this table's blocks."""
        return block.cells[self._places[self.column(name).name]]

    def preview(self, name: str) -> NDArray[Any]:
        """The first values of a column, which stay unread."""
        with naming_faults(self.name):
            return self._convert(copy.deepcopy(self.column(name)), self.sample).values

    def part(self, wanted: dict[str, Column], block: Block, after: Position | None) -> Part:
        columns = {n: (column, self.cells(column.name, block)) for n, column in wanted.items()}
        (rows, gaps), findings = usual_numbers(columns, self.dialect), []
        for name, column in wanted.items():
            if name not in rows:
                done = self._convert(column, block)
                rows[name] = done.values
                findings += [found._replace(column=name) for found in done.findings]
            elif name in gaps:
                findings.append(Finding(name, EMPTY, gaps[name]))
        return Part(block, {name: rows[name] for name in wanted}, findings, after)

    def view(self) -> Catalog:
        """The columns as they are now, which a later change of the table leaves alone."""
        return Catalog(self.name, self.columns, self.sample, self.dialect, self.has_header)

    def _convert(self, column: Column, block: Block) -> Conversion:
        return Conversion(column, self.cells(column.name, block), block.lines, self.dialect)

    def name_like(self, names: list[str]) -> None:
        """Give a table with no header the names of an earlier part of the log."""
        if not self.has_header and len(self.columns) == len(names):
            for column, name in zip(self.columns, names, strict=True):
                column.name = name
            self._index()

    def adopt(self, known: list[Column], *, same_file: bool = False) -> None:
        """Read the columns as those of an earlier part of the log were read."""
        self.name_like([column.name for column in known])
        exact = {column.name: column for column in known}
        self._earlier = folded = {fold(column.name): column for column in known}
        for place, column in enumerate(self.columns):
            if found := exact.get(column.name) or folded.get(fold(column.name)):
                self.columns[place] = kept = copy.deepcopy(found)
                kept.name, kept.declared = column.name, kept.declared or column.declared
                if not same_file:
                    kept.decimal, kept.unit = column.decimal, column.unit
        self._index()

    def _index(self) -> None:
        self._places = {column.name: place for place, column in enumerate(self.columns)}


@contextmanager
def naming_faults(name: str, place: str = "line") -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        line = f", {place} {fault.line}" if fault.line else ""
        column = f", column {shown(fault.column)}" if fault.column else ""
        raise TableError(f"{name}{line}{column}: {fault}") from fault.__cause__
