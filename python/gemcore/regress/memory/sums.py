"""Sums of products of whitened rows, which is all that a linear model needs of them."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.regress.memory.basis import Basis
from gemcore.regress.memory.filters import Rows
from gemcore.regress.memory.recall import Past
from gemcore.regress.memory.window import WINDOW_ROWS

_BLOCK_ROWS = WINDOW_ROWS // 4


class Block(NamedTuple):
    """The sums of the rows from `start` on, of which so many `rows` had an outcome."""

    start: int
    sums: Floats
    rows: int


class Sums(NamedTuple):
    settled: Floats
    """In units of precision. Their rows have left the window, so they cannot be redone."""
    blocks: tuple[Block, ...] = ()
    """Of the live rows, which are still in the window."""
    past: Past = Past()

    @classmethod
    def empty(cls, basis: Basis) -> Sums:
        return cls(np.zeros((len(basis.terms) + 1,) * 2))

    @property
    def live(self) -> Floats:
        return functools.reduce(np.add, (block.sums for block in self.blocks))

    @property
    def live_rows(self) -> int:
        return sum(block.rows for block in self.blocks)

    @property
    def can_be_redone(self) -> bool:
        return not (self.past.regimes or self.settled.any())

    def added(self, new: Rows, gram: Callable[[Floats], Floats]) -> Sums:
        *older, (start, sums, rows) = self.blocks
        last = Block(start, sums + gram(new.values), rows + len(new.values))
        return self._replace(blocks=(*older, last))

    def redone(self, rows: Rows, starts: list[int], gram: Callable[[Floats], Floats]) -> Sums:
        """With blocks from these `starts`. The first of the `rows` only sets the level."""
        edges = [*rows.numbers.searchsorted(starts).tolist(), len(rows.numbers)]
        blocks = (
            Block(start, gram(rows.values[first:stop]), max(stop - max(first, 1), 0))
            for start, first, stop in zip(starts, edges, edges[1:], strict=False)
        )
        return self._replace(blocks=tuple(blocks))

    def moved_on(self, end: int, precision: float) -> Sums:
        """With a new block if the last is full, and those that leave the window settled."""
        settled, blocks, past = self
        if end - blocks[-1].start >= _BLOCK_ROWS:
            blocks = (*blocks, Block(end, np.zeros_like(settled), 0))
        while end - blocks[0].start > WINDOW_ROWS:
            settled, blocks = settled + blocks[0].sums * precision, blocks[1:]
            past = past._replace(is_weighing=False)
        return Sums(settled, blocks, past)

    def carried(self, old: Basis, new: Basis) -> Sums:
        """Over to a wider basis. The live sums are then to be redone."""
        if self.can_be_redone:
            return self.empty(new)._replace(blocks=self.blocks)
        matrix = np.zeros((len(old.terms) + 1, len(new.terms) + 1))
        matrix[:-1, :-1], matrix[-1, -1] = new.in_terms_of(old), 1

        def carry(sums: Floats) -> Floats:
            return core.cross_products(matrix, core.cross_products(sums, matrix))

        return Sums(carry(self.settled), self.blocks, self.past.mapped(carry))
