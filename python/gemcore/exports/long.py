"""Exports with one tag and value to a line, as a table with a column for each tag."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gemcore.checks import Bools, Ints
from gemcore.exports.rearranged import cut, joined
from gemcore.tables import Rows
from gemcore.tables.arrays import as_text, from_numpy, scalar_text, to_numpy
from gemcore.tables.blocks import BLOCK_CELLS, Block, Fault, check_width
from gemcore.tables.spelling import fold

_MOST_LINES_AT_ONE_TIME = 1_000_000


class Tags:
    """The tags in the order of their first lines. Blocks have the tag and value last."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def add(self, block: Block) -> None:
        for name in as_text(block.cells[-2]).drop_null().unique().to_pylist():
            self.names.setdefault(fold(name), " ".join(name.split()))


def widened(
    blocks: Iterator[tuple[Block, Ints]], tags: list[str], by: bool, open_end: list[Block]
) -> Iterator[Block]:
    """A row for each time and stream. Lines must be in time order; with `by` the stream's key
    comes just before the tag. The last row goes to `open_end`, since more tags may follow."""
    check_width(len(tags))
    places = {fold(tag): place for place, tag in enumerate(tags)}
    waiting: list[Block] = []
    waiting_times = np.empty(0, np.int64)
    for block, times in blocks:
        block, times = joined([*waiting, block]), np.append(waiting_times, times)
        starts = np.flatnonzero(np.diff(times, prepend=times[:1] + 1))
        edges = [*starts[: -1 : max(1, BLOCK_CELLS // len(tags))].tolist(), *starts[-1:].tolist()]
        for start, stop in pairwise(edges):
            yield _pivot(cut(block, start, stop), times[start:stop], places, by)
        last = edges[-1] if edges else 0
        waiting, waiting_times = [cut(block, last)], times[last:]
        if len(waiting_times) > _MOST_LINES_AT_ONE_TIME:
            raise Fault(f"over {_MOST_LINES_AT_ONE_TIME:,} lines have one time, which is the limit")
    if len(waiting_times):
        open_end.append(_pivot(waiting[0], waiting_times, places, by))


def _codes(cells: pa.Array) -> tuple[Ints, list[str]]:
    encoded = as_text(cells).dictionary_encode()
    return to_numpy(encoded.indices, np.int32, -1), encoded.dictionary.to_pylist()


def _pivot(block: Block, times: Ints, places: dict[str, int], by: bool) -> Block:
    *labels, tag, value = block.cells
    moments = np.cumsum(np.diff(times, prepend=times[0]) != 0)
    if by:
        streams, keys = _codes(labels[-1])
        ranks = np.append(np.argsort(np.argsort(keys)), -1)
        moments = moments * (len(keys) + 1) + ranks[streams] + 1
    _, firsts, rows = np.unique(moments, return_index=True, return_inverse=True)
    codes, names = _codes(tag)
    columns = np.array([*(places.get(fold(name), -1) for name in names), -1])[codes]
    lines, count = np.flatnonzero(columns >= 0), len(times)
    grid = np.full((len(places), len(firsts)), count)
    grid[columns[lines], rows[lines]] = lines
    lost = np.ones(count + 1, np.bool_)
    lost[grid] = False
    left_out = [
        (
            block.lines[line],
            "a tag that is not read" if columns[line] < 0 else "a tag's earlier value",
        )
        for line in np.flatnonzero(lost[:-1]).tolist()
    ]
    # A line with no value is a lost reading. Where there is no line, the cell is null.
    text = pc.coalesce(as_text(value), scalar_text("NA"))
    text = pa.concat_arrays([text, pa.nulls(1, pa.string())])
    cells = [column.take(from_numpy(firsts)) for column in labels]
    cells += [text.take(from_numpy(chosen)) for chosen in grid]
    numbers = [block.lines[line] for line in firsts.tolist()]
    return Block(cells, numbers, [*block.left_out, *left_out])


def carry_forward(
    rows: Rows, name: str, absent: Bools, streams: Sequence[Any], latest: dict[str, Any]
) -> Bools:
    """Give a tag its last value where it has no line. `latest` is by stream, and is kept up."""
    values, carried = rows[name].copy(), np.zeros(len(absent), np.bool_)
    rows[name] = values
    for key, part in streams:
        own, gaps = values[part], absent[part]
        before = latest.get(key)
        known = isinstance(before, str if own.dtype == object else float)
        source = np.maximum.accumulate(np.where(gaps, -1, np.arange(len(own))))
        own = np.where(source >= 0, own[source], before if known else own)
        values[part], carried[part] = own, gaps & ((source >= 0) | known)
        latest[key] = values[part][-1:].tolist()[0]
    return carried
