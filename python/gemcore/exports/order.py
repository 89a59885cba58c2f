"""Rows into time order, by way of a temporary file, so that memory stays flat."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from gemcore.checks import Ints
from gemcore.exports.clock import Clock, filled
from gemcore.exports.rearranged import cut, joined, taken
from gemcore.tables.blocks import Block
from gemcore.tables.times import HOUR, NO_TIME, Stamps, may_repeat

_PAGE_CELLS, _MOST_RUNS = 16_000, 24

type _Keyed = tuple[Block, Ints]  # under each row its turn, which breaks ties, and its time
type _Page = tuple[int, int, int]  # its first time and turn, and its place in the file


class Sorter:
    """Takes all the blocks with their stamps, then gives them back in order with their times."""

    def __init__(self, clock: Clock, resources: ExitStack) -> None:
        self._clock = clock
        self._file = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._stored: list[int] = []
        self._left_out: list[tuple[int, str]] = []
        self.rows = 0

    def add(self, block: Block, stamps: Stamps) -> None:
        self._left_out += block.left_out
        if len(block.lines):
            self._clock.learn(stamps)
            self._clock.last = int(filled(self._clock.reading(stamps), self._clock.last)[-1])
            self._stored.append(self._store((Block(block.cells, block.lines), stamps)))
            self.rows += len(block.lines)

    def ordered(self, may_sort: bool = True) -> tuple[str, Iterator[tuple[Block, Ints]]]:
        """What has to be done to the rows, in words, and the rows.

        Rows that are all in order, or all in reverse, are not sorted: that would shuffle the two
        passes through an hour that the clocks repeat.
        """
        counts, last = np.zeros(4, np.int64), NO_TIME
        for _, times in self._blocks(self._stored):
            before, last = np.append(last, times[:-1]), times[-1]
            steps = np.where(before == NO_TIME, 0, times - before)
            repeats = may_repeat(times) & (np.abs(steps) <= HOUR)
            ups, downs = steps > 0, steps < 0
            counts += np.sum([ups, downs, ups & repeats, downs & repeats], axis=1)
        rises, falls, excused_rises, excused_falls = counts.tolist()
        if falls == excused_falls <= min(rises, 1 + rises // 100) or not (
            may_sort or falls > rises
        ):
            return "", self._with_left_out(self._blocks(self._stored))
        if rises == excused_rises <= 1 + falls // 100 or not may_sort:
            return "has its newest row first", self._with_left_out(self._reversed())
        return "is not in time order", self._with_left_out(self._sorted(backward=falls > rises))

    def _with_left_out(self, blocks: Iterable[tuple[Block, Ints]]) -> Iterator[tuple[Block, Ints]]:
        for block, times in blocks:
            yield Block(block.cells, block.lines, self._left_out), times
            self._left_out = []

    def _blocks(self, places: Iterable[int]) -> Iterator[tuple[Block, Ints]]:
        last = NO_TIME
        for place in places:
            block, stamps = self._load(place)
            times = filled(self._clock.reading(stamps), last)
            last = times[-1]
            yield block, times

    def _reversed(self) -> Iterator[tuple[Block, Ints]]:
        for block, times in self._blocks(reversed(self._stored)):
            yield taken(block, np.arange(len(times))[::-1]), times[::-1]

    def _sorted(self, backward: bool) -> Iterator[tuple[Block, Ints]]:
        """A merge sort, whose runs are lists of pages."""
        runs, count = [], 0
        for block, times in self._blocks(self._stored):
            keys = np.stack([(count + np.arange(len(times))) * (-1 if backward else 1), times])
            count += len(times)
            runs.append(self._paged([(block, keys)]))
        while len(runs) > _MOST_RUNS:
            groups = (runs[start : start + _MOST_RUNS] for start in range(0, len(runs), _MOST_RUNS))
            runs = [self._paged(self._merged(group)) for group in groups]
        return ((block, keys[1]) for block, keys in self._merged(runs))

    def _paged(self, parts: Iterable[_Keyed]) -> list[_Page]:
        pages = []
        for block, keys in parts:
            order, size = np.lexsort(keys), max(1, _PAGE_CELLS // len(block.cells))
            block, keys = taken(block, order), keys[:, order]
            for start in range(0, len(order), size):
                page = cut(block, start, start + size)
                page = taken(page, np.arange(len(page.lines)))  # or all its buffers are pickled
                turn, time = keys[:, start].tolist()
                pages.append((time, turn, self._store((page, keys[:, start : start + size]))))
        return pages

    def _merged(self, runs: list[list[_Page]]) -> Iterator[_Keyed]:
        """Takes the pages by their first row. What lies before the next page's is then in order."""
        pages = sorted(page for run in runs for page in run)
        pool: list[_Keyed] = []
        for (*_, place), following in zip(pages, [*pages[1:], None], strict=True):
            pool.append(self._load(place))
            if following is None or len(pool) > _MOST_RUNS:
                keys = np.hstack([keys for _, keys in pool])
                order = np.lexsort(keys)
                block, keys = taken(joined([each for each, _ in pool]), order), keys[:, order]
                due = len(order)
                if following:
                    tied = (keys[1] == following[0]) & (keys[0] < following[1])
                    due = int(np.sum((keys[1] < following[0]) | tied))
                pool = [(cut(block, due), keys[:, due:])]
                yield cut(block, 0, due), keys[:, :due]

    def _store(self, value: object) -> int:
        place = self._file.seek(0, 2)
        pickle.dump(value, self._file)
        return place

    def _load(self, place: int) -> Any:
        self._file.seek(place)
        return pickle.load(self._file)  # the file has no name, and is this process's own
