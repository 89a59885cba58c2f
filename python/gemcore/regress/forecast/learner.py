"""The stages and the long memory together: when the memory learns, and what counts as drift."""

from collections import deque

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.data.schema import Schema
from gemcore.drift.events import DriftEvent
from gemcore.interrupts import InterruptsHeld
from gemcore.regress.backtest import Backtest
from gemcore.regress.explanation import Explanation, Fit, Input, explain
from gemcore.regress.forecast import stages as at
from gemcore.regress.forecast.feed import MemoryFeed
from gemcore.regress.forecast.stages import Stages
from gemcore.regress.memory.basis import Roles
from gemcore.regress.memory.long_memory import SLIGHT
from gemcore.regress.memory.window import WINDOW_ROWS
from gemcore.threads import thread_count

# The memory learns in steps of these many outcomes, which double from the start or an alarm.
_FIRST_STEP, _LONGEST_STEP = 64, 1024
_LONGEST_WAIT = WINDOW_ROWS // 2  # in rows, so that those before an outcome are still at hand
_ONE_CHANGE = 1000  # outcomes after an alarm, within which the memory's finding is the same change
_ALARMS_KEPT, _TESTED_ROWS = 1000, 1000


class Learner:
    """Steps fall at fixed counts of rows, so results do not depend on how calls are cut."""

    def __init__(self, delay: int, history: bool, seed: int, threads: int | None) -> None:
        self.stages, self.feed, self._threads = Stages(delay, history, seed), MemoryFeed(), threads
        self.alarms: deque[DriftEvent] = deque(maxlen=_ALARMS_KEPT)
        self.alarm_count = self._calm_since = self._fed_at = 0
        self.stages.counts[at.BACKLOG_STOP] = _FIRST_STEP

    def admit(self, row: Floats, schema: Schema) -> None:
        """Make ready for the next row, which may be the first to have some input."""
        self.attend(schema)
        width = self.stages.layout.width
        if len(row) > width and len(new := np.flatnonzero(~np.isnan(row[width:]))):
            self.stages.widen(width + int(new[-1]) + 1)
            self.stages.mark_categories(roles_of(schema).is_category)

    def learn(self, forecasts: Floats, outcomes: list[float], schema: Schema) -> None:
        """`forecasts` have NaN for the inputs that have come since they were made."""
        done = 0
        while done < len(outcomes):
            done = core.learn_forecasts(self.stages.view, forecasts, outcomes, done)
            self.attend(schema)

    def learn_queued(self, schema: Schema) -> None:
        while self.stages.count(at.QUEUED):
            core.learn_queued(self.stages.view)
            self.attend(schema)

    def attend(self, schema: Schema) -> None:
        stages = self.stages
        if not core.forecaster_is_due(stages.view):
            return
        with InterruptsHeld():
            counts, observed = stages.counts, stages.count(at.OBSERVED)
            if severity := float(counts[at.ALARM]):
                self._raise_alarm(severity)
                self.feed.no_search_until = 0  # the dead times may have changed
            is_full = counts[at.BACKLOG] >= counts[at.BACKLOG_STOP]
            if severity or is_full or observed >= self._fed_at + _LONGEST_WAIT:
                self._feed_memory(schema)
            stages.make_room()
            counts[at.ALARM] = 0
            counts[at.ROW_STOP] = min(stages.layout.room, self._fed_at + _LONGEST_WAIT)

    def _feed_memory(self, schema: Schema) -> None:
        stages, learned = self.stages, self.stages.count(at.LEARNED)
        if stages.count(at.BACKLOG):
            roles, recent = roles_of(schema, stages.layout.width), stages.recent(WINDOW_ROWS)
            if stages.memory_leads or stages.counts[at.ALARM]:
                self.feed.needed_at = self.feed.rows
            if self.feed.memory:
                self.feed.memory.threads = thread_count(self._threads)
            has_changed = self.feed.take(stages.backlog(), recent, roles, stages.layout.history)
            if has_changed and not (self.alarms and learned - self._calm_since < _ONE_CHANGE):
                self._raise_alarm(SLIGHT)
            if self.feed.memory and self.feed.memory.is_fitted:
                stages.follow(self.feed.memory)
        step = min(max(learned - self._calm_since, _FIRST_STEP), _LONGEST_STEP)
        stages.counts[[at.BACKLOG, at.BACKLOG_STOP]] = 0, step
        self._fed_at = stages.count(at.OBSERVED)

    def _raise_alarm(self, severity: float) -> None:
        self._calm_since, self.alarm_count = self.stages.count(at.LEARNED), self.alarm_count + 1
        self.alarms.append(DriftEvent(self.stages.count(at.GIVEN), severity))

    def explanation(self, schema: Schema) -> Explanation:
        stages = self.stages
        recent, roles = stages.recent(WINDOW_ROWS), roles_of(schema, stages.layout.width)
        if not (memory := self.feed.completed(stages.backlog(), recent, roles)):
            raise ValueError("there is nothing to explain until some rows have been learned")
        width = len(memory.filters.basis.low)
        inputs = {
            name: own._replace(
                columns=known, categories=own.categories and own.categories[: len(known)]
            )
            for name, own in Input.all_of(schema, {}).items()
            if (known := [column for column in own.columns if column < width])
        }
        tested = recent[~np.isnan(recent[:, at.OUTCOME] + recent[:, at.PREDICTED])][-_TESTED_ROWS:]
        actual, predicted, *naive = tested[:, at.OUTCOME : at.LEVEL + 1].T
        test = Backtest.of(actual, predicted, naive, stages.layout.delay + 1)
        return explain(Fit.of_memory(memory), inputs, recent[-1, at.INPUTS :][:width], test)

    def state(self) -> Tree:
        return {
            "stages": self.stages.state(),
            "feed": self.feed.state(),
            "alarms": [tuple(alarm) for alarm in self.alarms],
            "alarm_count": self.alarm_count,
            "calm_since": self._calm_since,
            "fed_at": self._fed_at,
        }

    def resume(self, state: Fields, widest: int) -> None:
        self.stages.resume(state.part("stages"), widest)
        self.feed = MemoryFeed.resumed(state.part("feed"), self.stages.layout.width)
        self.alarms.extend(DriftEvent(*alarm) for alarm in state.items("alarms", tuple))
        self.alarm_count, self._calm_since, self._fed_at = map(
            state.integer, ("alarm_count", "calm_since", "fed_at")
        )


def roles_of(schema: Schema, width: int | None = None) -> Roles:
    """Of the first `width` inputs. Any may be what the user sets, and may act late."""
    variable, is_category = np.arange(schema.width), np.zeros(schema.width, bool)
    for name in schema.levels:
        own = schema.inputs_of(name)
        variable[own], is_category[own] = own[0], True
    unknown = np.full(len(variable[:width]), np.nan)
    return Roles(
        np.ones(len(unknown), bool), variable[:width], is_category[:width], unknown, unknown
    )
