"""The learner under `StreamClassifier`: it reads encoded rows and class codes."""

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats, Ints
from gemcore.classify.memory import NEIGHBOUR_ROWS, Memory, neighbour_index
from gemcore.classify.record import Record
from gemcore.classify.scaling import Scaler
from gemcore.classify.swarm import AVERAGED, LIVE, SNAPSHOT, Singles, Swarm
from gemcore.classify.tuners import LiveTuner, WindowTuner
from gemcore.drift import ErrorDrift, InputDrift
from gemcore.search import Searcher
from gemcore.threads import thread_count

_REPLAYS = [0, 3]  # by block
_ALARM_SIGMAS = 3.5
_LONGEST_LATENESS = 1000  # rows; later labels are treated as if this late
_PROMPT = 1, 0, 0  # see Lateness in cpp/gemcore/segment.hpp
_OPINIONS = 8
_FIRST_TRUST = 0.3, 0.4, 0.05, 0.1, 0.15, 0.0, 0.0, 0.0
_FIRST_VARIANCE, _WANDER = 0.05, 1e-4

_NO_ROWS, _NO_CODES = np.empty((0, 0)), np.empty(0, np.int64)
_ONE_QUERY = np.zeros(1, np.int64)


@stored("classify.Committee")
class Committee:
    """Networks and neighbours whose opinions are pooled, and retuned after every window.

    Given a `searcher` it is the paper's method instead: one network, and trials to tune it.
    `time` is the number of rows learned.
    """

    window: int
    threads: int | None
    time: int
    next_refresh: int
    oldest: int
    width: int
    classes: int
    lateness: tuple[int, int, int]
    swarm: Swarm
    architecture: tuple[Ints, float, float]
    scaler: Scaler
    memory: Memory
    neighbours: tuple[Singles, Ints, Singles]
    pool: tuple[Singles, float]
    tuner: LiveTuner | WindowTuner
    error_drift: ErrorDrift
    input_drift: InputDrift | None
    record: Record

    def __init__(
        self,
        hidden: list[int],
        batch_size: int,
        window: int,
        searcher: Searcher | None,
        seed: int,
        threads: int | None,
    ) -> None:
        self.window, self.threads, self.lateness = window, threads, _PROMPT
        self.time, self.next_refresh, self.oldest, self.width, self.classes = 0, 1, 0, 0, 0
        self.record = Record()
        pool = np.zeros((1 + _OPINIONS, _OPINIONS), np.float32)
        if searcher is None:
            replays = [count * batch_size for count in _REPLAYS]
            self.swarm = Swarm(hidden, batch_size, replays, plain=False, seed=seed)
            self.tuner, self.scaler = LiveTuner(self.swarm), Scaler(min_max=False)
            self.memory = Memory(2 * window + NEIGHBOUR_ROWS)
            self.error_drift, self.input_drift = ErrorDrift(sigmas=_ALARM_SIGMAS), None
            pool[0], pool[1:] = _FIRST_TRUST, _FIRST_VARIANCE * np.eye(_OPINIONS)
            self.pool = pool, _WANDER
        else:
            self.swarm = Swarm(hidden, batch_size, [0], plain=True, seed=seed)
            self.tuner, self.scaler = WindowTuner(searcher, self.swarm), Scaler(min_max=True)
            self.memory = Memory(window + batch_size)
            self.error_drift, self.input_drift = ErrorDrift(), InputDrift()
            pool[0, 0] = 1
            self.pool = pool, 0.0
        self.architecture = self.swarm.architecture()
        self._index_neighbours()

    def expect(self, delay: int, batch: int) -> None:
        """Say how late the coming labels are: each by `delay` rows, or in batches of `batch`."""
        if self.swarm.plain:
            return
        if delay:
            delay = min(delay, _LONGEST_LATENESS)
            lateness = 2 * delay + 1, 0, delay
        else:
            lateness = (min(batch, _LONGEST_LATENESS), self.time, 0) if batch > 1 else _PROMPT
        if lateness == self.lateness:
            return
        if core.serves_averages(lateness[0]) and not core.serves_averages(self.lateness[0]):
            self.swarm.copies[:, [AVERAGED, SNAPSHOT]] = self.swarm.copies[:, [LIVE]]
        self.lateness = lateness

    def predict(self, queries: Floats) -> Floats:
        """Probabilities for the classes learned so far, by code."""
        count, width = queries.shape
        if not self.classes:
            return np.empty((count, 0))
        after = _ONE_QUERY if count == 1 else np.zeros(count, np.int64)
        if width != self.width:
            queries = queries[:, : self.width]
        return self._advance(_NO_ROWS, _NO_CODES, None, queries, after)

    def learn(self, rows: Floats, codes: Ints, weights: Floats | None) -> None:
        """Learn the rows in order. They may bring new inputs and classes."""
        count, width = rows.shape
        if count == 1 and width == self.width and codes.item() < self.classes:
            self._advance(rows, codes, weights, _NO_ROWS, _NO_CODES)
        else:
            self.serve(rows, codes, weights, _NO_ROWS, _NO_CODES)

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
                self._grow(rows[edge], *growth[edge])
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

    def _grow(self, row: Floats, width: int, classes: int) -> None:
        if width > self.width:
            self.scaler.widen(row[self.width : width])
            self.memory.widen(width - self.width)
        self.swarm.grow(width, classes)
        self.width, self.classes, self.architecture = width, classes, self.swarm.architecture()
        self.tuner.begin(self.swarm)

    def _advance(
        self, rows: Floats, codes: Ints, weights: Floats | None, queries: Floats, after: Ints
    ) -> Floats:
        """Probabilities for the rows, then for the queries. The rows end by the next refresh."""
        probabilities = core.advance_committee(
            self.architecture,
            self.swarm.state(),
            self.memory.state(self.scaler.table),
            self.neighbours,
            self.pool,
            self.time,
            self.oldest,
            self.lateness,
            rows,
            codes,
            weights,
            queries,
            after,
            thread_count(self.threads),
        )
        if count := len(codes):
            self.time += count
            if self.time >= self.next_refresh:
                self._refresh()
        return probabilities

    def _refresh(self) -> None:
        """Runs after each window, and at doubling intervals within the first."""
        self.next_refresh = self.time + min(self.time, self.window - self.time % self.window)
        window = self.memory.window(max(0, self.time - self.window), self.time, self.scaler.table)
        self.swarm.realign()
        if self.time % self.window == 0:
            severity = self.error_drift.update(window.mistakes)
            if self.input_drift:
                severity = max(severity, self.input_drift.update(window.rows))
            tuning = self.tuner.tune(self.swarm, window, severity, thread_count(self.threads))
            self.record.add(
                self.time, np.count_nonzero(window.mistakes) / self.window, severity, tuning
            )
            if severity:
                self.oldest = self.time - self.window // 2
        self.oldest = max(self.oldest, self.next_refresh - len(self.memory.rows))
        self.scaler.update(window.rows, afresh=self.time <= self.window)
        self._index_neighbours()

    def _index_neighbours(self) -> None:
        relevance = np.empty(0) if self.swarm.plain else self.swarm.relevance()
        memory = self.memory.state(self.scaler.table)
        self.neighbours = neighbour_index(relevance, memory, self.time)
