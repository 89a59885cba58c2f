"""The learner under `StreamClassifier`: it reads encoded rows and class codes."""

from functools import cached_property
from typing import Any

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats, Ints
from gemcore.classify.method import Method
from gemcore.classify.record import Record
from gemcore.threads import thread_count

_LONGEST_LATENESS = 1000  # rows; later labels are treated as if this late
_PROMPT = 1, 0, 0  # see Lateness in cpp/gemcore/segment.hpp

_NO_ROWS, _NO_CODES = np.empty((0, 0)), np.empty(0, np.int64)


@stored("classify.Committee")
class Committee:
    """Runs a method's members in the core, and has the method retune them after every window.

    Rows are cut into segments only where the stream itself says so, at a refresh or at a new input
    or class. That is why the way in which they are split into calls changes nothing.
    """

    method: Method
    window: int
    threads: int | None
    time: int  # the number of rows learned
    next_refresh: int
    width: int
    classes: int
    lateness: tuple[int, int, int]
    record: Record

    def __init__(self, method: Method, window: int, threads: int | None) -> None:
        self.method, self.window, self.threads = method, window, threads
        self.time, self.next_refresh, self.width, self.classes = 0, 1, 0, 0
        self.lateness, self.record = _PROMPT, Record()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_view"}

    def expect(self, delay: int, batch: int) -> None:
        """Say how late the coming labels are: each by `delay` rows, or in batches of `batch`."""
        if delay:
            delay = min(delay, _LONGEST_LATENESS)
            lateness = 2 * delay + 1, 0, delay
        else:
            lateness = (min(batch, _LONGEST_LATENESS), self.time, 0) if batch > 1 else _PROMPT
        if lateness != self.lateness and self.method.expect_lateness(lateness[0]):
            self.lateness = lateness
            self._forget_view()

    def predict(self, queries: Floats) -> Floats:
        """Probabilities for the classes learned so far, by code."""
        if not self.classes:
            return np.empty((len(queries), 0))
        if len(queries) == 1:
            return core.predict_row(self._view, self.time, queries)
        after = np.zeros(len(queries), np.int64)
        return self._advance(_NO_ROWS, _NO_CODES, None, queries[:, : self.width], after)

    def learn(self, rows: Floats, codes: Ints, weights: Floats | None) -> None:
        """Learn the rows in order. They may bring new inputs and classes."""
        self.serve(rows, codes, weights, _NO_ROWS, _NO_CODES)

    def serve_row(self, row: Floats, code: int, weight: float) -> int:
        """Predict one row that brings no new input or class, then learn it."""
        predicted = core.learn_row(self._view, self.time, row, code, weight)
        self._count(1)
        return predicted

    def serve(
        self,
        rows: Floats,
        codes: Ints,
        weights: Floats | None,
        queries: Floats,
        after: Ints | None,
    ) -> Floats:
        """Learn the rows, and answer each query `after` so many of them.

        Without `after`, the queries are the rows, and each is answered just before it is learned.
        """
        growth = self._growth(rows, codes)
        served = np.zeros((len(queries), max(self.classes, codes.max(initial=-1) + 1)))
        places = np.arange(len(rows)) if after is None else after
        start = asked = 0
        for edge in [*growth, len(rows)]:
            while start < edge:
                stop = min(edge, start + self.next_refresh - self.time)
                part = slice(asked, int(places.searchsorted(stop)))
                lesson = rows[start:stop, : self.width], codes[start:stop]
                weighed = None if weights is None else weights[start:stop]
                if after is None:
                    answers = self._advance(*lesson, weighed, _NO_ROWS, _NO_CODES)[asked - start :]
                else:
                    between = queries[part, : self.width], after[part] - start
                    answers = self._advance(*lesson, weighed, *between)[stop - start :]
                served[part, : self.classes] = answers
                start, asked = stop, max(asked, part.stop)
            # What comes before a growth must not see it.
            part = slice(asked, int(places.searchsorted(edge, side="right")))
            if part.stop > asked:
                served[part, : self.classes], asked = self.predict(queries[part]), part.stop
            if edge < len(rows):
                width, self.classes = growth[edge]
                self._forget_view()
                self.method.grow(rows[edge, self.width : width], self.classes)
                self.width = width
        return served

    def _growth(self, rows: Floats, codes: Ints) -> dict[int, tuple[int, int]]:
        """The rows that need more inputs or classes, with the numbers that each needs."""
        if rows.shape[1] == self.width and codes.max(initial=-1) < self.classes:
            return {}
        present = ~np.isnan(rows[:, self.width :])
        extra = (present * np.arange(1, present.shape[1] + 1)).max(axis=1, initial=0)
        needs = np.column_stack([self.width + extra, codes + 1])
        needs = np.maximum.accumulate(np.vstack([(self.width, self.classes), needs]))
        changes = np.flatnonzero(np.diff(needs, axis=0).any(axis=1))
        return {row: tuple(needs[row + 1].tolist()) for row in changes.tolist()}

    def _advance(
        self, rows: Floats, codes: Ints, weights: Floats | None, queries: Floats, after: Ints
    ) -> Floats:
        """Probabilities for the rows, then for the queries. The rows end by the next refresh."""
        probabilities = core.advance_committee(
            self._view, self.time, rows, codes, weights, queries, after
        )
        if len(codes):
            self._count(len(codes))
        return probabilities

    def _count(self, learned: int) -> None:
        self.time += learned
        if self.time >= self.next_refresh:
            self._refresh()

    def _refresh(self) -> None:
        """Runs after each window, and at doubling intervals within the first."""
        time, start, memory = self.time, max(0, self.time - self.window), self.method.memory
        self.next_refresh = time + min(time, self.window - time % self.window)
        memory.oldest = max(memory.oldest, self.next_refresh - len(memory.rows))
        self._forget_view()
        if time % self.window == 0:
            error = np.count_nonzero(memory.mistakes[memory.slots(start, time)]) / self.window
            self.record.add(time, error, self.method.tune(start, time, thread_count(self.threads)))
        self.method.refit(start, time)

    @cached_property
    def _view(self) -> Any:
        """The core's checked view of the arrays. It is no part of the state."""
        method, memory = self.method, self.method.memory
        return core.view_committee(
            [block.state() for block in method.blocks],
            memory.state(),
            memory.neighbours,
            method.pool,
            memory.oldest,
            self.lateness,
            thread_count(self.threads),
        )

    def _forget_view(self) -> None:
        self.__dict__.pop("_view", None)
