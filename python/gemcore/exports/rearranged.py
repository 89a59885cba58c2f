"""A table whose rows are made from another's, and the means to cut and join blocks."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from gemcore.checks import Ints
from gemcore.tables.arrays import as_text, from_numpy
from gemcore.tables.blocks import BLOCK_CELLS, SAMPLE_ROWS, Block, Declared, Position, Table


class Rearranged:
    """`rows` are its blocks, and `open_end` gains the last row if that may yet be completed."""

    def __init__(
        self,
        like: Table,
        rows: Iterator[Block],
        open_end: list[Block],
        *,
        names: list[str] | None = None,
        total: int | None = None,
        live: bool = False,
    ) -> None:
        self.names, self.delimiter = names or like.names, like.delimiter
        self.has_header = like.has_header or names is not None
        self.declared: Declared = {} if names else like.declared
        self._open_end, self._total, self._given = open_end, total, 0
        wanted = 1 if live else min(5 * SAMPLE_ROWS, max(1, BLOCK_CELLS // len(self.names)))
        first: list[Block] = []
        while sum(len(block.lines) for block in first) < wanted and (block := next(rows, None)):
            first.append(block)
        nothing = Block([pa.nulls(0, pa.string())] * len(self.names), [])
        self._sample = cut(joined(first or open_end or [nothing]), 0, 5 * SAMPLE_ROWS)
        self._rows = chain(first, rows)

    def sample(self) -> Block:
        return self._sample

    def skip_to(self, position: Position) -> bool:
        return not position.offset

    def blocks(self, rows: int) -> Iterator[tuple[Block, Position]]:
        for block in self._rows:
            for start in range(0, max(len(block.lines), 1), rows):
                self._given += len((part := cut(block, start, start + rows)).lines)
                yield part, Position()

    def share_read(self) -> float | None:
        return min(1.0, self._given / self._total) if self._total else None

    def unfinished(self) -> Block | None:
        return self._open_end[0] if self._open_end else None


def cut(block: Block, start: int, stop: int | None = None) -> Block:
    cells = [column[start:stop] for column in block.cells]
    return Block(cells, block.lines[start:stop], () if start else block.left_out)


def taken(block: Block, rows: Ints) -> Block:
    places, lines = from_numpy(rows), np.asarray(block.lines, np.int64)[rows].tolist()
    return Block([column.take(places) for column in block.cells], lines)


def joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return Block(
        [joined_cells(parts) for parts in zip(*(block.cells for block in blocks), strict=True)],
        [line for block in blocks for line in block.lines],
        [line for block in blocks for line in block.left_out],
    )


def joined_cells(parts: Sequence[pa.Array]) -> pa.Array:
    alike = len({part.type for part in parts}) == 1
    return pa.concat_arrays(parts if alike else [as_text(part) for part in parts])
