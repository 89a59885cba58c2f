"""Hands labelled rows to the long memory, in steps and in the order in which they were logged."""

import copy
from dataclasses import dataclass, field, fields, replace

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.data.observations import widened
from gemcore.regress.forecast.stages import INPUTS, OUTCOME, PREDICTED, SERIAL
from gemcore.regress.memory.basis import Roles
from gemcore.regress.memory.dynamics import hints_at_delay
from gemcore.regress.memory.filters import NOTHING
from gemcore.regress.memory.long_memory import LongMemory
from gemcore.regress.memory.running_fit import MOST_ROWS
from gemcore.regress.memory.schedule import Care, Schedule
from gemcore.regress.memory.storage import memory_state, resumed_memory

_LEAD_IN = 48  # rows with no outcome that go before one that has, since they may be its cause
_MOST_HELD = 2048
_PATIENCE = 3000  # rows in which it was not needed, after which the memory rests
# The rows multiply by these before the next review, or search after one that found nothing.
_REVIEW_GROWTH, _FRUITLESS, _LONGEST_GAP = 4, 8, 50_000
# Sparer than the optimiser's, since the later stages mend much of what tuning would.
_SCHEDULE = Schedule(Care.SUMS, MOST_ROWS, (2, 2), _LONGEST_GAP, weighing_gap=2, is_prompt=False)
_FIRST_SEARCH, _SEARCH_GROWTH = 500, 64  # of those for dead times that are made with no sign of one
_GAP = 1000  # rows that are taken to lie before one that comes out of order
_HINT_ROWS, _LEAST_HINT_ROWS, _HINT_INPUTS = 1024, 200, 64
_MANY_INPUTS, _TAIL_ROWS = 16, 500
_TAIL_REACH = 2  # in spans of the outermost hundredth of the rows
_ROUGH = 8  # rows, by which an input's settling time has moved
_NEAR_ROWS = 2  # lags that the trends are sure to cover


@dataclass
class MemoryFeed:
    """Rows are as `Stages` logs them."""

    memory: LongMemory | None = None
    held: Floats = field(default_factory=lambda: np.empty((0, INPUTS)))
    """Labelled rows among which other labels may yet come, or that wait while the memory rests."""
    newest: int = -1
    """The serial of the newest row with an outcome."""
    handed: int = -1
    """That of the last row which the memory was given."""
    disorder: int = 0
    """How far behind the newest the outcomes have lately come."""
    next_search: int = _FIRST_SEARCH
    no_search_until: int = 0
    needed_at: int = 0
    """The rows that the memory had when it last predicted best, or an alarm was raised."""
    next_review: int = 0
    """From these rows on, it gets a full turn even if it is beaten."""

    @property
    def rows(self) -> int:
        return self.memory.window.end if self.memory else 0

    def take(self, backlog: Floats, recent: Floats, roles: Roles, may_lag: bool) -> bool:
        """Gives whether the inputs' effects have changed.

        Tests and tuning take several times as long as all the stages do. A memory that has long
        been beaten is spared them between reviews, and takes its rows in longer steps.
        """
        if len(backlog):
            newest = np.maximum.accumulate(np.append(self.newest, backlog[:, SERIAL]))[1:]
            behind = int(np.sort(newest - backlog[:, SERIAL])[len(backlog) * 49 // 50])
            self.newest, self.disorder = int(newest[-1]), max(behind, self.disorder // 2)
        rows = self._with_held(backlog)
        rests = self.needed_at + _PATIENCE <= self.rows < self.next_review
        if rests and max(self.newest - self.handed, len(rows)) < MOST_ROWS:
            self.held = rows
            return False
        # Independent rows need no order, and waiting for it would only delay the news of a change.
        wait = self.disorder if not self.memory or self.memory.is_in_time else 0
        ripe = int(rows[:, SERIAL].searchsorted(self.newest - wait, "right"))
        rows, self.held = np.split(rows, [max(ripe, len(rows) - _MOST_HELD)])
        rows = self._with_lead_in(rows, recent)
        if rests:
            return self._learn(rows, roles, Care.SUMS)
        self.next_review = _later(self.rows + len(rows), _REVIEW_GROWTH)
        if not (may_lag and self.memory and self._may_find_lags(self.memory, len(rows), recent)):
            return self._learn(rows, roles, Care.TUNING)
        before = self.memory.filters.dynamics.settling
        has_changed = self._learn(rows, roles, Care.SEARCH)
        # A lag that has just been found is timed better with more rows.
        if np.abs(self.memory.filters.dynamics.settling[: len(before)] - before).max() > _ROUGH:
            self.next_search = 0
            self.memory.tune_soon()
        else:
            self.no_search_until = _later(self.rows, _FRUITLESS)
        return has_changed

    def completed(self, backlog: Floats, recent: Floats, roles: Roles) -> LongMemory | None:
        """A memory that has every row, and has been searched for dead times. Nothing changes."""
        own = copy.copy(self)
        own.memory = copy.copy(self.memory)
        rows = self._with_lead_in(self._with_held(backlog), recent)
        own._learn(rows, roles, Care.TUNING)
        if not (memory := own.memory):
            return None
        memory.schedule = _SCHEDULE._replace(care=Care.SEARCH)
        memory.tune_soon()
        memory.learn(roles, rows[:0, INPUTS:], NOTHING, NOTHING, None)
        return memory if memory.is_fitted else None

    def _with_held(self, backlog: Floats) -> Floats:
        return _in_order(np.concatenate([widened(self.held, backlog.shape[1]), backlog]))

    def _may_find_lags(self, memory: LongMemory, rows: int, recent: Floats) -> bool:
        """The search for dead times takes as long as 10,000 rows do, so it needs a reason."""
        if (end := self.rows + rows) < max(memory.next_tuning, self.no_search_until):
            return False
        if memory.is_slow and end >= self.next_search:
            self.next_search = _SEARCH_GROWTH * end
            return True
        return _errors_lag(recent)

    def _learn(self, rows: Floats, roles: Roles, care: Care) -> bool:
        if not (len(rows) and len(roles.variable)):
            return False
        if not (memory := self.memory):
            # Slow inputs are fitted from the first rows on. It finds out later if they are not.
            memory = self.memory = replace(LongMemory.blank(roles), is_slow=True)
        memory.schedule = _SCHEDULE._replace(care=care)
        steps = np.diff(rows[:, SERIAL], prepend=self.handed)
        time = memory.window.time[-1:].sum() + np.where(steps > 0, steps, _GAP).cumsum()
        self.handed, has_changed = int(rows[-1, SERIAL]), False
        for start in range(0, len(rows), MOST_ROWS):
            part = slice(start, start + MOST_ROWS)
            x, y = rows[part, INPUTS:].copy(), rows[part, OUTCOME].copy()
            ahead = _likely_extremes(x, roles)
            has_changed |= memory.learn(roles, x, y, time[part], None, ahead) is not None
        return has_changed

    def _with_lead_in(self, rows: Floats, recent: Floats) -> Floats:
        serials = rows[:, SERIAL]
        if not len(rows) or serials[-1] - self.handed == len(rows):
            return rows
        blank = recent[(recent[:, SERIAL] > self.handed) & (recent[:, SERIAL] < serials[-1])]
        ahead = serials[serials.searchsorted(blank[:, SERIAL])] - blank[:, SERIAL]
        blank = blank[(ahead > 0) & (ahead <= _LEAD_IN)]
        blank[:, OUTCOME] = np.nan
        return _in_order(np.concatenate([rows, blank]))

    def state(self) -> Tree:
        memory = self.memory
        stored = memory and memory_state(memory) | {"roles": memory.roles._asdict()}
        return vars(self) | {"memory": stored}

    @classmethod
    def resumed(cls, state: Fields, width: int) -> MemoryFeed:
        memory, held = None, state.array("held", None, None)
        if stored := state.optional("memory"):
            own = stored.part("roles")
            inputs = len(variable := own.indices("variable", None, below=width))
            roles = Roles(
                own.array("is_setting", inputs, dtype=bool),
                variable,
                own.array("is_category", inputs, dtype=bool),
                own.array("dead_time", inputs),
                own.array("time_constant", inputs),
            )
            memory = resumed_memory(stored, roles)
        if not INPUTS <= held.shape[1] <= INPUTS + width or (memory and inputs > width):
            raise ValueError("the long memory does not fit the inputs")
        return cls(
            memory,
            held,
            *(state.integer(count.name, -1) for count in fields(cls)[2:]),
        )


def _likely_extremes(x: Floats, roles: Roles) -> Floats:
    """Room for what the inputs' tails will bring, if they are so many that one always overshoots.

    Each widening redoes the sums. But a range that is too wide blunts the polynomials.
    """
    if len(x) < _TAIL_ROWS or x.shape[1] < _MANY_INPUTS:
        return NOTHING
    low, *tails, high = np.sort(x, axis=0)[[0, len(x) // 100, -1 - len(x) // 100, -1]]
    ends = np.array([low, high])
    return np.asarray(ends + _TAIL_REACH * (ends - tails) * ~roles.is_category)


def _later(rows: int, growth: int) -> int:
    return min(growth * rows, rows + _LONGEST_GAP)


def _in_order(rows: Floats) -> Floats:
    return rows[np.argsort(rows[:, SERIAL], kind="stable")]


def _errors_lag(recent: Floats) -> bool:
    """Whether the errors go with earlier changes of an input, in both halves of the rows."""
    errors = recent[:, OUTCOME] - recent[:, PREDICTED]
    (known,) = (~np.isnan(errors)).nonzero()
    if len(known) < _LEAST_HINT_ROWS:
        return False
    first = known[-_HINT_ROWS:][0]
    changes = np.zeros(len(recent))
    changes[known[1:]] = core.winsorised(np.diff(errors[known]))
    u = core.standardised(recent[first:, INPUTS : INPUTS + _HINT_INPUTS].copy())
    steps = core.standardised(np.diff(np.hstack([u, u**2]), axis=0)).clip(-3, 3)
    pairs = steps[:-_NEAR_ROWS], changes[first + 1 + _NEAR_ROWS :]
    return all(map(hints_at_delay, *(np.array_split(each, 2) for each in pairs), strict=True))
