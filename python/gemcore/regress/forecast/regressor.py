"""`StreamRegressor`: from users' rows and outcomes to the stages, and back."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Literal, Self, overload

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, check_integer, check_sample_weight, check_seed, check_threads
from gemcore.data.inputs import InputRows, encode, missing_values
from gemcore.data.schema import Policy, Schema, check_categorical, check_inputs
from gemcore.data.targets import LARGEST_VALUE, as_targets
from gemcore.data.waiting import IdCounts, WaitingRows, check_ids
from gemcore.drift.events import DriftEvent
from gemcore.hints import absent_fit
from gemcore.interrupts import InterruptsHeld
from gemcore.regress.explanation import Explanation
from gemcore.regress.forecast import stages as at
from gemcore.regress.forecast.learner import Learner, roles_of
from gemcore.threads import thread_count

type Answer = Floats | tuple[Floats, Floats]

MAX_INPUTS = 1000
POLICY = Policy(most_levels=50, is_open=True, reads_text_as_numbers=False)
_CHUNK_ROWS = 2048  # bounds the memory that a call needs, and the wait for Ctrl-C
_PREDICTED_ROWS = 32_768  # likewise


class StreamRegressor(Saveable):
    """Predicts a number from a stream that drifts. It needs no tuning and no scaling.

    Give it the rows in the order in which they were logged: besides a row's inputs it uses their
    recent past and the latest known outcomes, as far as those help. `X` is as for
    `StreamClassifier`. An outcome of NaN or None is missing.

    Parameters
    ----------
    delay : int
        How many rows late outcomes become known. For outcomes that come at no fixed time, use
        `remember` and `label`.
    categorical : list, optional
        Names or positions of columns whose numbers are codes for categories.
    history : bool
        With False, a prediction depends on its own row alone, and not on the rows about it.
    seed : int, optional
    threads : int, optional
        The most threads to use. It changes no result.

    Attributes
    ----------
    rows_seen, rows_skipped, missing_values : int
        Rows given for learning; those of them with no outcome; the missing cells. A code such as
        -9999 that lies far from its column's other values is missing, as is an absurd lone spike.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-2, 2, (3000, 2))
    >>> y = np.sin(X[:, 0]) + np.roll(X[:, 1], 1)
    >>> predicted = StreamRegressor(seed=0).test_then_train(X, y)
    >>> bool(np.abs(predicted - y)[-1000:].mean() < 0.05)
    True
    """

    delay: int
    history: bool
    seed: int
    threads: int | None
    _blank_cells: int
    _schema: Schema
    _learner: Learner
    _waiting: WaitingRows

    fit = absent_fit("StreamRegressor")

    def __init__(
        self,
        *,
        delay: int = 0,
        categorical: Iterable[Hashable] | None = None,
        history: bool = True,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.threads = check_threads(threads)
        self.delay = check_integer("delay", delay, 0, 10**9)
        self.history, self.seed, self._blank_cells = bool(history), check_seed(seed), 0
        self._schema = Schema("X", POLICY, check_categorical(categorical))
        self._learner = Learner(self.delay, self.history, self.seed, self.threads)
        self._waiting = WaitingRows()

    def __repr__(self) -> str:
        return f"<StreamRegressor: {self.rows_seen:,} rows, {len(self._schema.inputs)} columns>"

    @property
    def rows_seen(self) -> int:
        return self._learner.stages.count(at.GIVEN)

    @property
    def rows_skipped(self) -> int:
        return self._learner.stages.count(at.SKIPPED)

    @property
    def missing_values(self) -> int:
        return self._blank_cells + self._learner.stages.count(at.CODED)

    @property
    def drift_events(self) -> list[DriftEvent]:
        """The last 1,000 alarms: the errors rose and stayed high, or an input's effect changed."""
        with self._lock:
            return list(self._learner.alarms)

    @property
    def schema(self) -> Schema:
        """The columns so far, for gemcore's own commands. Its form may change."""
        return self._schema

    @property
    def drift_count(self) -> int:
        """How many drift alarms there have been in all."""
        return self._learner.alarm_count

    @property
    def id_counts(self) -> IdCounts:
        """How many rows are `waiting`, and how many ids were `unknown`, `repeated` or `expired`."""
        with self._lock:
            return self._waiting.counts

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False, *, ahead: int = 0) -> Floats: ...

    @overload
    def predict(
        self, X: Any, return_std: Literal[True], *, ahead: int = 0
    ) -> tuple[Floats, Floats]: ...

    def predict(self, X: Any, return_std: bool = False, *, ahead: int = 0) -> Answer:
        """The outcomes of these rows, if they come next. NaN until an outcome has been learned.

        With `return_std`, the standard deviations come too: nine readings in ten should fall
        within 1.645 of them. `ahead` says how many rows lie between the last one and these.
        """
        ahead = ahead and check_integer("ahead", ahead, 0, 2**50)
        with self._lock:
            _, rows, _ = encode(self._schema, X, MAX_INPUTS)
            view, size, threads = (
                self._learner.stages.view,
                _PREDICTED_ROWS,
                thread_count(self.threads),
            )
            answers = core.forecast_rows(view, rows[:size], 0, ahead, threads)
            if len(rows) > size:
                lead = core.forecast_lead_in(view)
                later = (
                    core.forecast_rows(
                        view, rows[top : top + lead + size], lead, ahead + top, threads
                    )
                    for top in range(size - lead, len(rows) - lead, size)
                )
                answers = np.hstack([answers, *later])
        return (answers[0], answers[1]) if return_std else answers[0]

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rows now, in order. One with no outcome counts only as the others' past."""
        with self._lock:
            self._serve(X, y, sample_weight)
            if self.delay:
                self._learner.learn_queued(self._schema)
        return self

    @overload
    def test_then_train(
        self, X: Any, y: Any, sample_weight: Any = None, return_std: Literal[False] = False
    ) -> Floats: ...

    @overload
    def test_then_train(
        self, X: Any, y: Any, sample_weight: Any = None, *, return_std: Literal[True]
    ) -> tuple[Floats, Floats]: ...

    def test_then_train(
        self, X: Any, y: Any, sample_weight: Any = None, return_std: bool = False
    ) -> Answer:
        """Predict each row before its outcome is learned, which is `delay` rows later.

        A row with no outcome is only predicted. Outcomes not yet due wait for the next call.
        """
        with self._lock:
            answers = self._serve(X, y, sample_weight)
        return (answers[0], answers[1]) if return_std else answers[0]

    @overload
    def remember(self, X: Any, ids: Any, return_std: Literal[False] = False) -> Floats: ...

    @overload
    def remember(self, X: Any, ids: Any, return_std: Literal[True]) -> tuple[Floats, Floats]: ...

    def remember(self, X: Any, ids: Any, return_std: bool = False) -> Answer:
        """Predict the rows, and keep them until `label` names their ids.

        Up to 256 MB wait, which is 370,000 rows of ten columns; beyond that the oldest expire. A
        row replaces a waiting row of the same id. `id_counts` counts both.
        """
        with self._lock:
            schema, rows, may_lack_values = encode(self._schema, X, MAX_INPUTS)
            keys = check_ids(ids, len(rows))
            if len(keys) == 1 and schema is self._schema and not may_lack_values:
                with InterruptsHeld():  # cutting rows into chunks takes longer than this one does
                    if len(forecast := self._observe(rows, keys)):
                        self._learner.attend(schema)
                        mean = forecast[:, at.FORECAST_MEAN].copy()
                        return (mean, forecast[:, at.FORECAST_STD].copy()) if return_std else mean
            answers = np.empty((2, len(rows)))

            def observe(x: Floats, start: int) -> int:
                forecasts = self._observe(x, keys[start : start + len(x)])
                own = forecasts[:, at.FORECAST_MEAN : at.FORECAST_STD + 1]
                answers[:, start : start + len(own)] = own.T
                return len(forecasts)

            self._in_chunks(schema, rows, may_lack_values, observe)
        return (answers[0], answers[1]) if return_std else answers[0]

    def label(self, ids: Any, y: Any) -> Self:
        """Learn the remembered rows of these ids, in the order in which they were remembered.

        A row whose outcome is missing goes on waiting. Other ids are counted in `id_counts`.
        """
        with self._lock:
            keys, waiting = check_ids(ids), self._waiting
            outcomes = _outcomes(y, len(keys)).tolist()
            if len(keys) == 1 and keys[0] in waiting and not math.isnan(outcomes[0]):
                self._learn_waiting(keys, outcomes)
                return self
            given = [place for place, outcome in enumerate(outcomes) if not math.isnan(outcome)]
            places, strays = waiting.match([keys[place] for place in given])
            for start in range(0, len(places), _CHUNK_ROWS):
                part = [given[place] for place in places[start : start + _CHUNK_ROWS]]
                self._learn_waiting([keys[own] for own in part], [outcomes[own] for own in part])
            waiting.count_strays(strays)
        return self

    def explain(self) -> Explanation:
        """What has been learned: which inputs matter, how, how late, and how well it forecasts.

        Effects are measured from the last row. It changes nothing in the model.
        """
        with self._lock:
            return self._learner.explanation(self._schema)

    def _observe(self, x: InputRows, keys: list[Hashable]) -> Floats:
        """The forecasts of as many of the rows as the stages take, which then wait."""
        forecasts = core.observe_rows(self._learner.stages.view, x)
        self._waiting.add(keys[: len(forecasts)], forecasts)
        return forecasts

    def _learn_waiting(self, keys: list[Hashable], outcomes: list[float]) -> None:
        with InterruptsHeld():
            forecasts, _ = self._waiting.take(keys, self._learner.stages.forecast_size)
            self._learner.learn(forecasts, outcomes, self._schema)

    def _serve(self, X: Any, y: Any, sample_weight: Any) -> Floats:
        schema, rows, may_lack_values = encode(self._schema, X, MAX_INPUTS)
        outcomes, stages = _outcomes(y, count := len(rows)), self._learner.stages
        weights = None if sample_weight is None else check_sample_weight(sample_weight, count)
        if count == 1 and schema is self._schema and not may_lack_values:
            # One call of the core changes all that there is to change, so no signal need be held.
            answers, done, is_due = core.serve_rows(stages.view, rows, outcomes, weights)
            if is_due:
                self._learner.attend(schema)
            if done:
                return answers
        answers = np.empty((2, count))

        def serve(x: Floats, start: int) -> int:
            part = slice(start, start + len(x))
            own = None if weights is None else weights[part]
            answers[:, part], done, _ = core.serve_rows(stages.view, x, outcomes[part], own)
            return done

        self._in_chunks(schema, rows, may_lack_values, serve)
        return answers

    def _in_chunks(
        self,
        schema: Schema,
        rows: InputRows,
        may_lack_values: bool,
        take: Callable[[Floats, int], int],
    ) -> None:
        """`take` gives how many of the rows it took. Ctrl-C waits for the end of a chunk."""
        learner = self._learner
        for start in range(0, len(rows), _CHUNK_ROWS):
            x = rows[start : start + _CHUNK_ROWS]
            with InterruptsHeld():
                if schema is not self._schema:
                    self._schema = schema
                    learner.stages.mark_categories(roles_of(schema).is_category)
                if may_lack_values:
                    self._blank_cells += missing_values(schema, x)
                done = take(x, start)
                while done < len(x):
                    learner.admit(x[done], schema)
                    done += take(x[done:], start + done)
                learner.attend(schema)

    def _state(self) -> State:
        config = {name: getattr(self, name) for name in ("delay", "history", "seed", "threads")}
        knowledge = {
            "blank_cells": self._blank_cells,
            "schema": self._schema.state(),
            "learner": self._learner.state(),
            "waiting": self._waiting.state(),
        }
        return State(config | {"categorical": list(self._schema.declared)}, knowledge)

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        StreamRegressor.__init__(self, **config.tree)
        self._blank_cells = knowledge.integer("blank_cells")
        self._schema = self._schema.resumed(knowledge.part("schema"))
        check_inputs(self._schema)
        self._learner.resume(knowledge.part("learner"), self._schema.width)
        self._waiting.resume(knowledge.part("waiting"), self._learner.stages.forecast_size)


def _outcomes(y: Any, rows: int) -> Floats:
    if rows == 1:  # the checks below take longer than learning a row does
        value = (
            y[0] if type(y) in (list, np.ndarray) and getattr(y, "ndim", 1) == 1 == len(y) else y
        )
        if isinstance(value, float | int) and not abs(value) > LARGEST_VALUE:
            return np.array([value], np.float64)
    outcomes = as_targets(y, 1, None, None)[0][:, 0]
    if len(outcomes) != rows:
        raise ValueError(f"y has {len(outcomes)} outcomes for {rows} rows")
    return outcomes
