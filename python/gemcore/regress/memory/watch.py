"""A cheap test for a change: whether the latest errors lean on the slope of some input."""

import functools
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats, Ints
from gemcore.regress.memory.basis import Basis
from gemcore.regress.memory.filters import Filters, Rows
from gemcore.regress.memory.window import Window
from gemcore.regress.noise_map import z_score

CHUNK_ROWS = 32
_MOST_CHUNKS, _CHUNKS_PER_CALL = 96, 32
_SUSPICION = 4.0  # a z-score
_SCALES = 12  # of time, at which a change is looked for
_NEARBY, _BESIDE = 64, 128  # rows in which a jump is looked for, and that it is judged beside
_JUMP = 10  # in median steps of the errors


class Watch(NamedTuple):
    chunks: tuple[tuple[int, Floats], ...] = ()
    """Each one's first row, and the sums of products of the watched features and the errors."""

    def extended(self, new: Rows, basis: Basis, weights: Floats, ignored: Bools) -> Watch:
        slopes = new.values.take(np.concatenate(basis.watched), axis=1)
        rows = np.column_stack([slopes, new.residuals(weights)])
        rows[ignored] = 0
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

    def since(self, row: int) -> Watch:
        return Watch(tuple(chunk for chunk in self.chunks if chunk[0] >= row))

    def suspected(self, basis: Basis, precision: float) -> int | None:
        """The row from which they seem to. The settings and the context are tested apart."""
        spans = _spans(len(self.chunks))
        newest_first = np.array([sums for _, sums in reversed(self.chunks)])
        sums = np.add.reduceat(newest_first, np.append(0, spans[:-1])).cumsum(axis=0) * precision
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


def jump_near(row: int, filters: Filters, window: Window, weights: Floats) -> tuple[int, float]:
    """The row at which the errors jump, and by how much; or this `row` and 0 if they do not.

    Tests place a change only roughly, and a few rows from before it would ruin the fit after it.
    """
    start = max(row - _BESIDE, window.regime_start, window.first_row)
    near = window.until(min(row + _NEARBY, window.end))
    rows = filters.lagged(near, start, kept=~np.isnan(near.y))  # a jump begins as outliers
    if not len(weights) or len(rows.numbers) < CHUNK_ROWS:
        return row, 0.0
    errors = rows.residuals(weights)
    # A lone outlier steps out and back, so a step must also show across the rows beside it.
    steps, padded = np.abs(np.diff(errors)), np.pad(errors, 1, "edge")
    across = np.abs(padded[2:] - padded[:-2])
    sizes = np.minimum.reduce([steps, across[1:], across[:-1]]) * (
        rows.numbers[1:] >= row - _NEARBY
    )
    at = int(sizes.argmax())
    is_jump = sizes[at] > _JUMP * np.median(steps)
    return (int(rows.numbers[at + 1]), float(sizes[at])) if is_jump else (row, 0.0)


@functools.cache
def _spans(chunks: int) -> Ints:
    return np.unique(np.geomspace(1, chunks, _SCALES).round().astype(np.int64))
