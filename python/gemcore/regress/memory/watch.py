"""A cheap test for a change: whether the latest errors lean on the slope of some input."""

import functools
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.regress.memory.basis import Basis
from gemcore.regress.memory.filters import Rows
from gemcore.regress.noise_map import z_score

CHUNK_ROWS = 32
_MOST_CHUNKS, _CHUNKS_PER_CALL = 96, 32
_SUSPICION = 4.0  # a z-score
_SCALES = 12  # of time, at which a change is looked for


class Watch(NamedTuple):
    chunks: tuple[tuple[int, Floats], ...] = ()
    """Each one's first row, and the sums of products of the watched features and the errors."""

    def extended(self, new: Rows, basis: Basis, weights: Floats) -> "Watch":
        rows = np.column_stack(
            [new.values[:, np.concatenate(basis.watched)], new.residuals(weights)]
        )
        chunks, size = list(self.chunks), max(CHUNK_ROWS, len(rows) // _CHUNKS_PER_CALL)
        for first in range(0, len(rows), size):
            start, sums = int(new.numbers[first]), core.gram(rows[first : first + size])
            if chunks and start - chunks[-1][0] < CHUNK_ROWS:
                start, earlier = chunks.pop()
                sums += earlier
            chunks.append((start, sums))
        if len(chunks) > _MOST_CHUNKS:
            half = _MOST_CHUNKS // 2
            pairs = zip(chunks[:half:2], chunks[1:half:2], strict=True)
            chunks[:half] = [(start, sums + later) for (start, sums), (_, later) in pairs]
        return Watch(tuple(chunks))

    def since(self, row: int) -> "Watch":
        return Watch(tuple(chunk for chunk in self.chunks if chunk[0] >= row))

    def suspected(self, basis: Basis, precision: float) -> int | None:
        """The row from which they seem to. The settings and the context are tested apart."""
        spans = _spans(len(self.chunks))
        sums = (np.array([sums for _, sums in reversed(self.chunks)]) * precision).cumsum(axis=0)[
            spans - 1
        ]
        best, row, start = _SUSPICION, None, 0
        for size in filter(None, map(len, basis.watched)):
            side, start = slice(start, start + size), start + size
            own, leans = sums[:, side, side], sums[:, -1, side]
            ridge = np.eye(size) * (1 + 1e-9 * own[-1].trace())
            squares = (leans * np.linalg.solve(own + ridge, leans[..., None])[..., 0]).sum(axis=1)
            scores = z_score(squares / size, size)
            if scores.max() > best:
                best, row = scores.max(), self.chunks[-int(spans[scores.argmax()])][0]
        return row


@functools.cache
def _spans(chunks: int) -> Ints:
    return np.unique(np.geomspace(1, chunks, _SCALES).round().astype(np.int64))
