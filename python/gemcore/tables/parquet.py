"""Parquet. Structs give columns with dotted names; a "line" is the number of a row."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from gemcore.tables.arrays import from_table, text_bytes, to_floats
from gemcore.tables.blocks import (
    BLOCK_CELLS,
    SAMPLE_ROWS,
    Block,
    Declared,
    Fault,
    Position,
    changed_log,
    check_width,
    checksum,
)
from gemcore.tables.spelling import shown


class ParquetTable:
    has_header = True
    delimiter = ""

    def __init__(self, file: Any, note: Callable[[str], None]) -> None:
        with _reading():
            self._file = pyarrow.parquet.ParquetFile(
                file, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            )
            schema = self._file.schema_arrow
            schema = _flat(pa.Table.from_batches([], schema)).schema
            self._kept = [place for place, field in enumerate(schema) if _is_plain(field.type)]
            self.names: list[str] = [schema[place].name for place in self._kept]
            for name in sorted(set(schema.names) - set(self.names)):
                note(f"the column {shown(name)} holds lists or bytes, and is left out")
        check_width(len(self.names))
        if not self.names:
            raise Fault("it has no column of numbers or text")
        self.declared: Declared = {}
        self._most_rows = max(1, BLOCK_CELLS // len(self.names))
        self._offset = self._sum = 0
        self._sums = np.zeros((len(self.names), 2), "<u4")  # of each column's values and lengths
        first = next(self._read(0, 1), None)
        self._first_row = checksum(_row_text(first, 0)) if first else 0
        self._declare_categories([schema[place].type for place in self._kept])

    def sample(self) -> Block:
        nothing = Block([pa.nulls(0, pa.string())] * len(self.names), [])
        return next(self._read(0, min(5 * SAMPLE_ROWS, self._most_rows)), nothing)

    def skip_to(self, position: Position) -> bool:
        if not position.offset:
            return True
        if position.without_text().first_row != self._first_row:
            return False
        last = ""
        for block in self._read(0, self._most_rows):
            count = min(len(block.lines), position.offset - self._offset)
            block = Block([cells[:count] for cells in block.cells], block.lines[:count])
            self._advance(block)
            if self._offset == position.offset:
                last = _row_text(block, count - 1)
                break
        # gemcore 0.1 kept the checksum of the last row alone.
        if not last or position.checksum not in (self._sum, checksum(last)):
            raise changed_log()
        return True

    def blocks(self, rows: int) -> Iterator[tuple[Block, Position]]:
        for block in self._read(self._offset, min(rows, self._most_rows)):
            self._advance(block)
            yield block, Position(self._offset, self._sum, first_row=self._first_row)

    def _advance(self, block: Block) -> None:
        for sums, cells in zip(self._sums, block.cells, strict=True):
            parts: list[Any]
            if cells.type == pa.string():
                characters, edges = text_bytes(cells)
                parts = [characters, np.diff(edges)]
            else:
                parts = [to_floats(cells) + 0.0]  # which makes -0.0 positive
            sums[: len(parts)] = list(map(zlib.crc32, parts, sums, strict=False))
        self._offset, self._sum = block.lines[-1], zlib.crc32(self._sums.data)

    def share_read(self) -> float:
        return float(self._offset / max(self._file.metadata.num_rows, 1))

    def unfinished(self) -> None:
        return None

    def _declare_categories(self, kinds: list[pa.DataType]) -> None:
        """A dictionary column holds categories, even if they look like numbers."""
        if not any(map(pa.types.is_dictionary, kinds)) or not self._file.num_row_groups:
            return
        with _reading():
            first = next(self._file.iter_batches(1, use_threads=False), None)
            columns = _flat(pa.Table.from_batches([first])).select(self._kept) if first else ()
            for place, column in enumerate(columns):
                if pa.types.is_dictionary(column.type):
                    self.declared[place] = column.chunk(0).dictionary.cast(pa.string()).to_pylist()

    def _read(self, start: int, rows: int) -> Iterator[Block]:
        with _reading():
            row = 0
            for group in range(self._file.num_row_groups):
                size = self._file.metadata.row_group(group).num_rows
                if row + size <= start:
                    row += size
                    continue
                for batch in self._file.iter_batches(rows, [group], use_threads=False):
                    first, row = max(row, start), row + len(batch)
                    if row > first:
                        table = pa.Table.from_batches([batch.slice(len(batch) - (row - first))])
                        table = _flat(table).select(self._kept)
                        table.validate(full=True)
                        cells = [_simple(column) for column in from_table(table)]
                        yield Block(cells, range(first + 1, row + 1))


def _flat(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _is_plain(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    opaque = "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType)
    return not opaque and not pa.types.is_nested(kind)


def _simple(column: pa.Array) -> pa.Array:
    """Numbers as they are, and anything else as text."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    text = column.cast(pa.string())
    return text.cast(pa.float64()) if pa.types.is_decimal(column.type) else text


def _row_text(block: Block, row: int) -> str:
    return repr([column[row].as_py() for column in block.cells])


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Fault(f"it is damaged Parquet ({str(error).strip()})") from error
