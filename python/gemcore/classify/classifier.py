"""`StreamClassifier`: from users' rows and labels to the ensemble, and back."""

import copy
import pkgutil
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import (
    Floats,
    Ints,
    check_choice,
    check_integer,
    check_sample_weight,
    check_seed,
    check_threads,
    is_missing,
)
from gemcore.classify.blocks import dealt_out
from gemcore.classify.ensemble import Ensemble
from gemcore.classify.explanation import Explanation, importance
from gemcore.classify.history import HISTORY_RATES, History
from gemcore.classify.labels import Labels
from gemcore.classify.lateness import LabelAges
from gemcore.classify.layout import Layout
from gemcore.classify.members.member import Options
from gemcore.classify.weights import ClassWeights, RowWeights
from gemcore.data.frames import value_list
from gemcore.data.inputs import InputRows, encode, missing_values, most_cells
from gemcore.data.pending import UNLABELLED, LabelledBatch, PendingLabels
from gemcore.data.schema import Schema, check_categorical, check_inputs
from gemcore.data.tokens import MOST_TOKENS
from gemcore.data.waiting import IdCounts, WaitingRows, check_ids
from gemcore.drift.events import DriftEvent
from gemcore.hints import absent_fit
from gemcore.interrupts import InterruptsHeld
from gemcore.search import Searcher

MAX_INPUTS = 10_000

# By name, since the papers' package is built on this one.
_METHODS = {"auto": "gemcore.classify.live:LiveMethod", "dgoa": "gemcore.papers.dgoa:DgoaMethod"}
# These bound the memory that a call needs, and the wait for Ctrl-C.
_CHUNK_CELLS, _CHUNK_WINDOWS = 1 << 19, 8
_NO_CODES = np.empty(0, np.int64)
_COUNTERS = ("rows_seen", "rows_skipped", "missing_values")


class _Call(NamedTuple):
    """The checked arguments of one call, with the schema and labels that they lead to."""

    schema: Schema
    labels: Labels
    rows: InputRows
    codes: Ints
    weights: Floats | None
    may_lack_values: bool
    skipped: int


class StreamClassifier(Saveable):
    """A classifier for a stream that drifts. It needs no tuning and no scaling.

    `X` may be an array, a pandas, polars or Arrow table, a dict of columns, one dict row or a list
    of them. Named columns are matched by name, text is categorical, and NaN or None is missing.
    Labels may be any hashable values, and new ones may come at any time.

    Parameters
    ----------
    method : {"auto", "dgoa"}
        The live swarm, or the DGOA paper's method.
    delay : int, optional
        How many rows late labels arrive. If it is not given, `partial_fit` infers it from the
        size of each call, and `test_then_train` takes it as 0.
    class_weight : "balanced" or dict, optional
        Favours rare classes, or those given a weight above 1. Probabilities tilt with it.
    categorical : list, optional
        Names or positions of columns whose numbers are codes for categories.
    history : bool
        Adds each column's distances from its moving averages, for rows that are a time series.
    hidden : tuple of int, optional
        The units in each hidden layer of the tuned networks: (4,), or (20,) for "dgoa".
    batch_size : int
        Rows in each of their steps of gradient descent.
    window : int
        Rows from one tuning and drift test to the next.
    searcher : Searcher, optional
        Takes DGOA's place in ``method="dgoa"``. It searches the unit square, and is copied.
    seed : int, optional
    threads : int, optional
        The most to use. Results do not depend on it.

    Attributes
    ----------
    rows_seen, rows_skipped, missing_values : int
        Rows given for learning; those of them with no label; their missing cells.

    Examples
    --------
    >>> from gemcore.problems import DriftingClasses
    >>> X, y = DriftingClasses(seed=0).take(10_000)
    >>> served = StreamClassifier(seed=0).test_then_train(X, y)
    >>> bool((served == y).mean() > 0.9)
    True
    """

    method: str
    delay: int | None
    history: bool
    rows_seen: int
    rows_skipped: int
    missing_values: int
    _schema: Schema
    _labels: Labels
    _history: History | None
    _pending: PendingLabels
    _waiting: WaitingRows
    _ages: LabelAges
    _row_weights: RowWeights
    _class_weights: ClassWeights | None
    _ensemble: Ensemble

    fit = absent_fit("StreamClassifier")

    def __init__(
        self,
        *,
        method: str = "auto",
        delay: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        categorical: Iterable[Hashable] | None = None,
        history: bool = False,
        hidden: int | Iterable[int] | None = None,
        batch_size: int = 1,
        window: int = 500,
        searcher: Searcher | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.method = check_choice("method", method, _METHODS)
        self.delay = None if delay is None else check_integer("delay", delay, 0)
        self.history, self._history = bool(history), None
        self.rows_seen = self.rows_skipped = self.missing_values = 0
        self._labels, self._pending = Labels(), PendingLabels(self.delay or 0)
        self._waiting, self._ages = WaitingRows(), LabelAges()
        self._row_weights = RowWeights()
        self._class_weights = None if class_weight is None else ClassWeights(class_weight)
        seed, window = check_seed(seed), check_integer("window", window, 20, 20_000)
        batch_size = check_integer("batch_size", batch_size, 1, window)
        options = Options(
            _check_hidden(hidden), batch_size, window, seed, check_threads(threads), searcher
        )
        self._ensemble = Ensemble(pkgutil.resolve_name(_METHODS[method])(options), options)
        self._schema = Schema("X", self._ensemble.method.policy, check_categorical(categorical))

    def __repr__(self) -> str:
        classes = len(self._labels.codes)
        return f"<StreamClassifier {self.method!r}: {self.rows_seen:,} rows, {classes} classes>"

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels seen so far, sorted if they can be. Probabilities follow this order."""
        return np.asarray(self._labels.by_code[self._labels.order])

    @property
    def trace(self) -> dict[str, NDArray[Any]]:
        """Columns with an entry for each of the last 1,000 windows.

        They are `rows` learned, the window's `error` rate and drift `severity`, the best network's
        `learning_rate`, `momentum` and `loss`, and the swarm's `step` and `attraction`.
        """
        with self._lock:
            return self._ensemble.log.trace()

    @property
    def drift_events(self) -> list[DriftEvent]:
        """The last 1,000 drift alarms."""
        with self._lock:
            return [DriftEvent(*alarm, alarm.columns) for alarm in self._ensemble.log.alarms]

    @property
    def schema(self) -> Schema:
        """The columns so far, for gemcore's own commands. Its form may change."""
        return self._schema

    @property
    def drift_count(self) -> int:
        """How many drift alarms there have been in all."""
        return self._ensemble.log.alarm_count

    @property
    def id_counts(self) -> IdCounts:
        """How many remembered rows are `waiting`; and the `unknown`, `repeated` and `expired`."""
        with self._lock:
            return self._waiting.counts

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row; None until a label has been seen."""
        with self._lock:
            return self._likeliest(self._probabilities(X))

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        with self._lock:
            return self._labels.sorted_columns(self._probabilities(X))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rows now, in order. A row with a missing label or no weight is skipped."""
        with self._lock:
            call = self._checked(X, y, sample_weight)
            if self._serve_row(*call) is None:
                batch = len(call[3]) if self.delay is None else 1
                deals = self._ensemble.method.deals_out_blocks and not self.history
                order = dealt_out(call[3]) if deals and batch > 1 else None
                self._in_chunks(_Call(*call), batch, self._learn, order)
        return self

    @overload
    def test_then_train(
        self, X: Any, y: Any, sample_weight: Any = None, return_proba: Literal[False] = False
    ) -> NDArray[Any]: ...

    @overload
    def test_then_train(
        self, X: Any, y: Any, sample_weight: Any = None, *, return_proba: Literal[True]
    ) -> tuple[NDArray[Any], Floats]: ...

    def test_then_train(
        self, X: Any, y: Any, sample_weight: Any = None, return_proba: bool = False
    ) -> NDArray[Any] | tuple[NDArray[Any], Floats]:
        """Predict each row before its label is learned, which is `delay` rows later.

        A row with a missing label is only predicted. Labels not yet due wait for the next call.

        Returns
        -------
        labels : ndarray
            Until a label has been learned, they are no class: "", None, or a negative number
            below all labels. Booleans have no such value and give False, with probabilities of 0.
        probabilities : ndarray
            Only with `return_proba`. The columns are `classes_` as it is after the call; a class
            has probability 0 until it is first learned.
        """
        with self._lock:
            call = self._checked(X, y, sample_weight)
            if not (self.delay or return_proba) and (code := self._serve_row(*call)) is not None:
                return self._labels.by_code[code : code + 1].copy()
            winners, kept = [_NO_CODES], []

            def serve(batch: LabelledBatch) -> None:
                winners.append(core.likeliest(served := self._serve(batch)))
                if return_proba:
                    kept.append(self._labels.sorted_columns(served))

            self._in_chunks(_Call(*call), 1, serve)
            labels: NDArray[Any] = self._labels.by_code[np.concatenate(winners)]
            if not return_proba:
                return labels
            return labels, np.concatenate(kept or [np.empty((0, len(self._labels.codes)))])

    @overload
    def remember(self, X: Any, ids: Any, return_proba: Literal[False] = False) -> NDArray[Any]: ...

    @overload
    def remember(
        self, X: Any, ids: Any, return_proba: Literal[True]
    ) -> tuple[NDArray[Any], Floats]: ...

    def remember(
        self, X: Any, ids: Any, return_proba: bool = False
    ) -> NDArray[Any] | tuple[NDArray[Any], Floats]:
        """Predict the rows, and keep them until `label` names their ids.

        Up to a million rows or 256 MB wait; beyond that the oldest expire. A row replaces a
        waiting row of the same id. `id_counts` counts both.
        """
        with self._lock:
            schema, encoded, may_lack_values = encode(self._schema, X, MAX_INPUTS)
            keys, parts = check_ids(ids, len(encoded)), [np.empty((0, self._ensemble.classes))]
            for part in self._chunks(most_cells(encoded), self._labels, len(keys)):
                with InterruptsHeld():
                    rows = self._take_in(schema, encoded[part], may_lack_values)
                    self._waiting.add(keys[part], rows)
                parts.append(self._ensemble.predict(rows))
            found = self._tilted(np.concatenate(parts))
            labels = self._likeliest(found)
            return (labels, self._labels.sorted_columns(found)) if return_proba else labels

    def label(self, ids: Any, y: Any) -> Self:
        """Learn the remembered rows of these ids, in the order in which they were remembered.

        A row whose label is missing goes on waiting. Other ids are counted in `id_counts`.
        """
        with self._lock:
            keys, waiting = check_ids(ids), self._waiting
            values = value_list("y", y, len(keys))
            given = [at for at, value in enumerate(values) if not is_missing(value)]
            places, strays = waiting.match([keys[at] for at in given])
            places = [given[place] for place in places]
            labels, codes, _ = self._labels.encode([values[at] for at in places], len(places))
            widest = waiting.widest([keys[at] for at in places])
            width = max(widest, len(self._ensemble.recent.layout.column))
            for part in self._chunks(width, labels, len(places)):
                with InterruptsHeld():
                    rows, serials = waiting.take([keys[at] for at in places[part]], width)
                    if not part.start:
                        late = self._ages.update(waiting.remembered - 1 - serials, len(places))
                        self._ensemble.expect(*(late if self.delay is None else (self.delay, 1)))
                    self._labels, self.rows_seen = labels, self.rows_seen + len(rows)
                    self._learn(LabelledBatch(rows, codes[part], None))
            waiting.count_strays(strays)
        return self

    def explain(self) -> Explanation:
        """Which columns the answers depend on now. It changes nothing."""
        with self._lock:
            return Explanation(importance(self._ensemble, bool(self._schema.sparse_columns)))

    def _likeliest(self, probabilities: Floats) -> NDArray[Any]:
        if not self._ensemble.classes:
            return np.full(len(probabilities), None)
        labels: NDArray[Any] = self._labels.by_code.take(core.likeliest(probabilities))
        return labels

    def _checked(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Schema, Labels, InputRows, Ints, Floats | None, bool, int]:
        """The fields of a `_Call`, which takes too long to build for a single row."""
        schema, rows, may_lack_values = encode(self._schema, X, MAX_INPUTS)
        labels, codes, skipped = self._labels.encode(y, len(rows))
        weights = None if sample_weight is None else check_sample_weight(sample_weight, len(rows))
        return schema, labels, rows, codes, weights, may_lack_values, skipped

    def _serve_row(
        self,
        schema: Schema,
        labels: Labels,
        rows: InputRows,
        codes: Ints,
        weights: Floats | None,
        may_lack_values: bool,
        skipped: int,
    ) -> int | None:
        """The quick way to predict and learn one familiar row. None if these need the long way."""
        ensemble, mean = self._ensemble, self._row_weights
        if (
            type(rows) is not np.ndarray
            or len(rows) != 1
            or schema.width != ensemble.width
            or not 0 <= (code := codes.item()) < ensemble.classes
            or ensemble.time + 1 >= ensemble.next_refresh
            or ensemble.expected != (self.delay or 0, 1)
            or self.history
            or self._class_weights
            or self._pending.count
            or (weight := 1.0 if weights is None else weights.item()) == 0
        ):
            return None
        relative = 1.0 if weight == 1 and mean.total == mean.rows else mean.of_next(weight)
        missing = missing_values(schema, rows) if may_lack_values else 0
        if ensemble.recent.layout.may_have_tokens:
            with InterruptsHeld():
                ensemble.make_room(rows)
        view, time = ensemble.view, ensemble.time
        # Python runs a signal's handler only at a call or a loop, so none can come between these.
        mean.rows, mean.total, ensemble.time = mean.rows + 1, mean.total + weight, time + 1
        self.rows_seen += 1
        self.missing_values += missing
        return core.learn_row(view, time, rows, code, relative)

    def _in_chunks(
        self,
        call: _Call,
        batch: int,
        take: Callable[[LabelledBatch], None],
        order: Ints | None = None,
    ) -> None:
        """Ctrl-C waits for the end of a chunk, so the counts are true of what has been learned."""
        for chunk in self._chunks(most_cells(call.rows), call.labels, len(call.codes)):
            codes = call.codes[part := chunk if order is None else order[chunk]]
            with InterruptsHeld():
                if not chunk.start:
                    self._labels = call.labels
                    self._ensemble.expect(self.delay or 0, batch)
                self.rows_seen += len(codes)
                if call.skipped:
                    self.rows_skipped += int(np.count_nonzero(codes == UNLABELLED))
                rows = self._take_in(call.schema, call.rows[part], call.may_lack_values)
                weights = None if call.weights is None else call.weights[part]
                take(LabelledBatch(rows, codes, weights))

    def _take_in(self, schema: Schema, rows: Floats, may_lack_values: bool) -> Floats:
        """Count the next rows of the stream, and give them as the ensemble reads them."""
        if may_lack_values:
            self.missing_values += missing_values(schema, rows)
        if self.history and self._history is None:
            self._history = History(len(schema.inputs))
        if schema is not self._schema:
            self._describe(schema)
        return self._history.extend(rows) if self._history else rows

    def _describe(self, schema: Schema) -> None:
        self._schema, tracked = schema, self._history.averages.shape[1] if self._history else 0
        self._ensemble.describe(Layout.of(schema, tracked))

    def _chunks(self, cells: int, labels: Labels, rows: int) -> list[slice]:
        size = 1 + _CHUNK_CELLS // (cells + 8 * len(labels.codes) + 8)
        size = min(size, _CHUNK_WINDOWS * self._ensemble.options.window)
        return [slice(start, start + size) for start in range(0, rows, size)]

    def _learn(self, batch: LabelledBatch) -> None:
        waiting = [self._pending.drain(batch.rows.shape[1])] if self._pending.count else []
        for each in (*waiting, batch):
            rows, codes, weights = each.part(each.usable())
            self._ensemble.learn(rows, codes, self._row_weights.relative(weights, len(codes)))
            if self._class_weights:
                self._class_weights.count(codes, len(self._labels.codes))

    def _serve(self, batch: LabelledBatch) -> Floats:
        due = self._pending.push(batch) if self.delay else batch
        usable, count = due.usable(), len(batch.codes)
        prompt = not self.delay and len(usable) == count
        rows, codes, weights = due if prompt else due.part(usable)
        # The rows that fall due end with the call; a row is predicted before its turn's label.
        after = None if prompt else usable.searchsorted(np.arange(-count, 0) + len(due.codes))
        weights = self._row_weights.relative(weights, len(codes))
        served = self._ensemble.serve(rows, codes, weights, batch.rows, after)
        if self._class_weights:
            counts = self._class_weights.count(codes, len(self._labels.codes))
            known = counts[:-1] if after is None else counts[after]
            served = self._class_weights.apply(served, self._labels, known)
        return served

    def _probabilities(self, X: Any) -> Floats:
        """By code, for the classes that the ensemble has learned."""
        _, rows, _ = encode(self._schema, X, MAX_INPUTS)
        if len(rows) == 1 and type(rows) is np.ndarray and not self.history:
            found = self._ensemble.predict(rows)
        else:
            history = copy.deepcopy(self._history) if self._history else None
            chunks = (
                rows[part] for part in self._chunks(most_cells(rows), self._labels, len(rows))
            )
            parts = [self._ensemble.predict(history.extend(c) if history else c) for c in chunks]
            found = np.concatenate(parts or [np.empty((0, self._ensemble.classes))])
        return self._tilted(found)

    def _tilted(self, found: Floats) -> Floats:
        if self._class_weights:
            return self._class_weights.apply(found, self._labels, self._class_weights.counts)
        return found

    def _state(self) -> State:
        ensemble, weights = self._ensemble, self._class_weights
        config = ensemble.options._replace(searcher=None)._asdict() | {
            "method": self.method,
            "delay": self.delay,
            "class_weight": weights and ("balanced" if weights.given is None else weights.given),
            "categorical": list(self._schema.declared),
            "history": self.history,
        }
        knowledge = {
            **{name: getattr(self, name) for name in _COUNTERS},
            "schema": self._schema.state(),
            "classes": list(self._labels.codes),
            "class_counts": weights and weights.counts,
            "weighed_rows": self._row_weights.rows,
            "total_weight": self._row_weights.total,
            "averages": self._history and self._history.averages,
            "pending": self._pending.state(),
            "waiting": self._waiting.state() | {"ages": self._ages.state()},
            "ensemble": ensemble.state(),
        }
        return State(config, knowledge, {"inputs": ensemble.recent.inputs[: ensemble.time]})

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        StreamClassifier.__init__(self, **config.tree)
        self.rows_seen, self.rows_skipped, self.missing_values = map(knowledge.integer, _COUNTERS)
        self._schema = self._schema.resumed(knowledge.part("schema"))
        check_inputs(self._schema)
        self._labels = Labels(knowledge.value("classes", list))
        width, classes = self._schema.width, len(self._labels.codes)
        if self._class_weights:
            self._class_weights.counts = knowledge.array("class_counts", None)[:classes]
        self._row_weights.rows = knowledge.integer("weighed_rows")
        self._row_weights.total = knowledge.number("total_weight")
        if knowledge.tree["averages"] is not None:
            self._history = History(0)
            self._history.averages = knowledge.array("averages", len(HISTORY_RATES), None)
            width += self._history.averages.size
        if self._history and self._history.averages.shape[1] > self._schema.width:
            raise ValueError("the inputs do not fit the columns")
        self._describe(self._schema)
        width += MOST_TOKENS * self._schema.may_have_tokens
        self._pending.resume(knowledge.part("pending"), width, classes)
        if waiting := knowledge.optional("waiting"):
            self._waiting.resume(waiting, width)
            self._ages.resume(waiting.part("ages"))
        self._ensemble.resume(knowledge.part("ensemble"), classes, cache)


def _check_hidden(hidden: int | Iterable[int] | None) -> list[int] | None:
    if hidden is None:
        return None
    layers = [hidden] if isinstance(hidden, str) or not isinstance(hidden, Iterable) else [*hidden]
    check_integer("the number of hidden layers", len(layers), 1, 16)
    return [check_integer("a hidden layer's size", units, 1, 512) for units in layers]
