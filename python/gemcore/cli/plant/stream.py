"""What `optimize` knows of one stream, and the step that runs where its model is."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import numpy.ma  # np.median imports it on first use, which would delay a live pipe's first answer

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.cli.job import context_word, naming_rows, stored_rows
from gemcore.cli.plant.periods import Periods
from gemcore.exports import ROW, TIME
from gemcore.optimize import InfeasibleError, Recommendation, StreamOptimizer, Update
from gemcore.report import OptimizationHistory
from gemcore.report.timeline import Timeline
from gemcore.tables import Rows
from gemcore.tables.times import NO_TIME, SECOND

GAIN_COLUMNS = ["gain", "gain_low", "gain_high", "verdict", "hold_rows"]


@dataclass(frozen=True)
class Parts:
    """The part that each column plays."""

    outcome: str
    settings: list[str]
    context: list[str]
    limited: list[str]

    def columns(self) -> list[str]:
        return [self.outcome, *self.settings, *self.context, *self.limited]

    def modelled(self) -> list[str]:
        """The outcome and its inputs."""
        return [self.outcome, *self.settings, *self.context]


class Advice(NamedTuple):
    update: Update
    best: Recommendation | None
    why_not: str
    infeasible: bool = False


def advise(
    model: StreamOptimizer, batches: list[Rows], parts: Parts, request: dict[str, Any]
) -> list[Advice]:
    """Learn each batch, and after each recommend with the options in `request`."""
    return [_advise(model, batch, parts, request) for batch in batches]


def advise_late(
    model: StreamOptimizer,
    rows: Rows,
    parts: Parts,
    last_row: dict[str, Any],
    request: dict[str, Any],
) -> Advice:
    """Learn earlier rows. The latest row follows them, since it is where the plant now stands."""
    results = {parts.outcome, *parts.limited}
    latest = {name: np.nan if name in results else value for name, value in last_row.items()}
    rows = {
        name: np.append(cells, np.array([latest.get(name, cells[-1])], cells.dtype))
        for name, cells in rows.items()
    }
    return _advise(model, rows, parts, request)


def _advise(model: StreamOptimizer, batch: Rows, parts: Parts, request: dict[str, Any]) -> Advice:
    settings = {name: batch[name] for name in parts.settings}
    context = {name: _as_context(batch[name]) for name in parts.context}
    others = {name: batch[name] for name in parts.limited}
    with naming_rows(batch):
        update = model.tell(
            settings, batch[parts.outcome], context or None, others or None, time=batch.get(TIME)
        )
    if not (model.rows_seen or request.get("explore")):
        return Advice(update, None, f"no row has had a value of {parts.outcome} yet")
    try:
        return Advice(update, model.recommend(**request), "")
    except ValueError as error:
        return Advice(update, None, str(error), isinstance(error, InfeasibleError))


def _as_context(values: Any) -> Any:
    if values.dtype != object:
        return values
    words = {value: context_word(value) for value in set(values)}
    return np.array([words[value] for value in values], dtype=object)


@dataclass
class Plant:
    """One stream's rows that wait for a full batch, its record and its latest advice."""

    history: OptimizationHistory
    waiting: Rows = field(default_factory=dict)
    drifts: int = 0
    skipped: int = 0
    imputed: int = 0
    unanswered: int = 0
    last_row: dict[str, Any] = field(default_factory=dict)
    advised: dict[str, Any] = field(default_factory=dict)  # settings and predicted outcomes
    std: float = 0.0
    why_not: str = ""
    infeasible: bool = False
    gain: dict[str, Any] = field(default_factory=dict)  # by GAIN_COLUMNS
    coded: int = 0
    stopped: int = 0
    frozen: int = 0
    time: int = NO_TIME  # of the last row
    elapsed: int = 0
    current: dict[str, Any] = field(default_factory=dict)  # what the gain is measured from
    timeline: Timeline = field(default_factory=Timeline)
    periods: Periods = field(default_factory=Periods)

    def state(self) -> Tree:
        return vars(self) | {"timeline": self.timeline.state(), "periods": self.periods.state()}

    @classmethod
    def resumed(cls, state: Fields) -> Plant:
        parts = {
            "history": state.model("history", OptimizationHistory),
            "waiting": stored_rows(state, "waiting"),
            "timeline": Timeline.resumed(state.optional("timeline")),
            "periods": Periods.resumed(state.optional("periods")),
        }
        for name in {"time", "elapsed"}.intersection(state.tree):
            state.integer(name, NO_TIME, 2**62)
        return Fields(state.tree | parts).record(cls)

    def full_batches(self, rows: Rows, size: int) -> list[Rows]:
        self.timeline.extend(rows[TIME])
        rows = rows | {TIME: self._seconds(rows[TIME])}
        if self.waiting:
            earlier = {TIME: np.full(len(self.waiting[ROW]), np.nan)} | self.waiting
            rows = {name: np.concatenate([earlier[name], rows[name]]) for name in rows}
        end = len(rows[ROW]) // size * size
        self.waiting = _part(rows, slice(end, None)) if end < len(rows[ROW]) else {}
        return [_part(rows, slice(start, start + size)) for start in range(0, end, size)]

    def _seconds(self, times: Ints) -> Floats:
        """Since the first row. NaN, which is one usual step, where the clock has not moved on."""
        before = np.append(self.time, times[:-1])
        moved = (times > before) & (before != NO_TIME)
        elapsed = self.elapsed + np.where(moved, times - before, 0).cumsum()
        self.time, self.elapsed = int(times[-1]), int(elapsed[-1])
        first = (before == NO_TIME) & (times != NO_TIME)
        return np.asarray(np.where(moved | first, elapsed / SECOND, np.nan))

    def fill_in(self, late: Rows, parts: Parts) -> Rows | None:
        """Give the rows that still wait their outcomes. The others are for the model."""
        has_outcome = ~np.isnan(late[parts.outcome])
        waits = np.isin(late[ROW], self.waiting.get(ROW, []))
        if self.waiting:
            places = np.searchsorted(self.waiting[ROW], late[ROW][waits & has_outcome])
            for name in [parts.outcome, *parts.limited]:
                self.waiting[name][places] = late[name][waits & has_outcome]
        if not (has_outcome & ~waits).any():
            return None
        return {name: cells[~waits] for name, cells in late.items() if name != TIME}

    def record_late(self, rows: Rows, advice: Advice, parts: Parts) -> None:
        self.skipped = max(0, self.skipped - int(np.count_nonzero(~np.isnan(rows[parts.outcome]))))
        self._keep(advice, parts)

    def record(self, batch: Rows, advice: Advice, parts: Parts) -> None:
        update, best, *_ = advice
        self.periods.add(self.history.rows, {n: batch[n] for n in parts.modelled()}, update)
        self.history.add(batch[parts.outcome], update, best)
        self.drifts += update.drifted
        self.skipped += update.skipped
        self.imputed += update.imputed
        self.coded += update.coded
        self.stopped += update.stopped
        self.frozen += update.frozen
        self.unanswered += best is None
        self.last_row = {name: batch[name][-1:].tolist()[0] for name in parts.columns()}
        self._keep(advice, parts)

    def _keep(self, advice: Advice, parts: Parts) -> None:
        _, best, self.why_not, self.infeasible = advice
        self.advised, self.gain = {}, {}
        if best:
            cells = best.gain, *best.gain_interval, best.verdict, best.hold_rows
            self.gain = dict(zip(GAIN_COLUMNS, cells, strict=True))
            found = {**best.settings, parts.outcome: best.predicted, **best.outcomes}
            self.advised, self.std = {str(name): value for name, value in found.items()}, best.std
            self.current = {str(name): value for name, value in best.current.items()}


def _part(rows: Rows, part: slice) -> Rows:
    return {name: values[part].copy() for name, values in rows.items()}
