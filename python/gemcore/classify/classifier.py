"""`StreamClassifier`: from users' rows and labels to the committee, and back."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Saveable, stored
from gemcore.checks import Floats, Ints, check_choice, check_integer, check_seed, check_threads
from gemcore.classify.columns import Rows
from gemcore.classify.committee import Committee
from gemcore.classify.encoding import Encoder
from gemcore.classify.labels import UNLABELLED, Labels
from gemcore.classify.live import LiveMethod
from gemcore.classify.paper import PaperMethod
from gemcore.classify.record import DriftEvent
from gemcore.classify.timeline import Backlog, History, Lesson
from gemcore.classify.weights import ClassWeights, RowWeights, check_sample_weight
from gemcore.search import Searcher

_CHUNK_CELLS = 1 << 19  # bounds the memory that a call needs, and the wait for Ctrl-C


@stored("StreamClassifier")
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
    _encoder: Encoder
    _labels: Labels
    _history: History | None
    _backlog: Backlog
    _row_weights: RowWeights
    _class_weights: ClassWeights | None
    _committee: Committee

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
        self.method = check_choice("method", method, ("auto", "dgoa"))
        self.delay = None if delay is None else check_integer("delay", delay, 0)
        self.history, self._history = bool(history), None
        self.rows_seen = self.rows_skipped = self.missing_values = 0
        self._encoder = Encoder(_listed(categorical))
        self._labels, self._backlog = Labels(), Backlog(self.delay or 0)
        self._row_weights = RowWeights()
        self._class_weights = None if class_weight is None else ClassWeights(class_weight)
        seed, window = check_seed(seed), check_integer("window", window, 20, 20_000)
        batch_size = check_integer("batch_size", batch_size, 1, window)
        settings = _check_hidden(hidden), batch_size, window, seed
        if method == "auto" and searcher is not None:
            raise ValueError('searcher is used only by method="dgoa"')
        members = LiveMethod(*settings) if method == "auto" else PaperMethod(*settings, searcher)
        self._committee = Committee(members, window, check_threads(threads))

    def __repr__(self) -> str:
        classes = len(self._labels.codes)
        return f"<StreamClassifier {self.method!r}: {self.rows_seen:,} rows, {classes} classes>"

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels seen so far, sorted if they can be. Probabilities follow this order."""
        return self._labels.by_code[self._labels.order]

    @property
    def trace(self) -> dict[str, NDArray[Any]]:
        """Columns with an entry for each of the last 1,000 windows.

        They are `rows` learned, the window's `error` rate and drift `severity`, the best network's
        `learning_rate`, `momentum` and `loss`, and the swarm's `step` and `attraction`.
        """
        return self._committee.record.trace()

    @property
    def drift_events(self) -> list[DriftEvent]:
        """The last 1,000 drift alarms."""
        return [DriftEvent(*alarm) for alarm in self._committee.record.alarms]

    @property
    def drift_count(self) -> int:
        """How many drift alarms there have been in all."""
        return self._committee.record.alarm_count

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row; None until a label has been seen."""
        probabilities = self._probabilities(X)
        if not self._committee.classes:
            return np.full(len(probabilities), None)
        labels: NDArray[Any] = self._labels.by_code[probabilities.argmax(1)]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        return self._labels.sorted_columns(self._probabilities(X))

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rows now, in order. A row with a missing label or no weight is skipped."""
        rows, codes, weights, gaps = self._accept(X, y, sample_weight)
        self._committee.expect(self.delay or 0, len(codes) if self.delay is None else 1)
        if not gaps and self._serve_row(rows, codes, weights) is not None:
            return self
        for lesson in self._lessons(rows, codes, weights):
            if self._backlog.count:
                self._learn(self._backlog.drain(lesson.rows.shape[1]))
            self._learn(lesson)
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
            Until a label has been learned, the blank of the labels' type: 0, False, "" or None.
        probabilities : ndarray
            Only with `return_proba`. The columns are `classes_` as it is after the call; a class
            has probability 0 until it is first learned.
        """
        rows, codes, weights, gaps = self._accept(X, y, sample_weight)
        self._committee.expect(self.delay or 0, 1)
        if not (gaps or self.delay or return_proba):
            code = self._serve_row(rows, codes, weights)
            if code is not None:
                return self._labels.by_code[code : code + 1].copy()
        winners, kept, done = np.empty(len(codes), np.int64), [], 0
        for lesson in self._lessons(rows, codes, weights):
            served = self._serve(lesson)
            winners[done : done + len(served)] = _winners(served)
            done += len(served)
            if return_proba:
                kept.append(self._labels.sorted_columns(served))
        labels = self._labels.by_code[winners]
        if not return_proba:
            return labels
        return labels, np.concatenate(kept or [np.empty((0, len(self._labels.codes)))])

    def _accept(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Ints, Floats | None, bool]:
        """Check a call, then note what is new in it. The last item is whether rows are skipped."""
        encoder, rows, missing = self._encoder.encode(X)
        count = len(rows)
        labels, codes, skipped = self._labels.encode(y, count)
        weights = None if sample_weight is None else check_sample_weight(sample_weight, count)
        self._encoder, self._labels = encoder, labels
        self.rows_seen += count
        self.rows_skipped += skipped
        self.missing_values += missing
        if self.history and self._history is None and count:
            self._history = History(len(encoder.columns))
        return rows, codes, weights, skipped > 0 or not (weights is None or weights.all())

    def _serve_row(self, rows: Rows, codes: Ints, weights: Floats | None) -> int | None:
        """The quick way to predict and learn one familiar row. None if these need the long way."""
        committee = self._committee
        if (
            type(rows) is not np.ndarray
            or rows.shape != (1, committee.width)
            or (code := codes.item()) >= committee.classes
            or self.history
            or self._class_weights
            or self._backlog.count
        ):
            return None
        weights = self._row_weights.relative(weights, 1)
        return committee.serve_row(rows, code, 1.0 if weights is None else weights.item())

    def _chunks(self, rows: Rows, history: History | None) -> Iterator[tuple[slice, Floats]]:
        size = 1 + _CHUNK_CELLS // (len(self._encoder.sources) + 8 * len(self._labels.codes) + 8)
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            yield part, history.extend(rows[part]) if history else rows[part]

    def _lessons(self, rows: Rows, codes: Ints, weights: Floats | None) -> Iterator[Lesson]:
        for part, chunk in self._chunks(rows, self._history):
            yield Lesson(chunk, codes[part], None if weights is None else weights[part])

    def _learn(self, lesson: Lesson) -> None:
        rows, codes, weights = lesson.part(lesson.usable())
        self._committee.learn(rows, codes, self._row_weights.relative(weights, len(codes)))
        if self._class_weights:
            self._class_weights.count(codes, len(self._labels.codes))

    def _serve(self, lesson: Lesson) -> Floats:
        due = self._backlog.push(lesson) if self.delay else lesson
        usable, count = due.usable(), len(lesson.codes)
        prompt = not self.delay and len(usable) == count
        rows, codes, weights = due if prompt else due.part(usable)
        # The rows that fall due end with the call; a row is predicted before its turn's label.
        after = None if prompt else usable.searchsorted(np.arange(-count, 0) + len(due.codes))
        weights = self._row_weights.relative(weights, len(codes))
        served = self._committee.serve(rows, codes, weights, lesson.rows, after)
        if self._class_weights:
            counts = self._class_weights.count(codes, len(self._labels.codes))
            known = counts[:-1] if after is None else counts[after]
            served = self._class_weights.apply(served, self._labels, known)
        return served

    def _probabilities(self, X: Any) -> Floats:
        """By code, for the classes that the committee has learned."""
        rows = self._encoder.encode(X)[1]
        if len(rows) == 1 and type(rows) is np.ndarray and not self.history:
            found = self._committee.predict(rows)
        else:
            history = copy.deepcopy(self._history) if self._history else None
            parts = [self._committee.predict(chunk) for _, chunk in self._chunks(rows, history)]
            found = np.concatenate(parts or [np.empty((0, self._committee.classes))])
        if self._class_weights:
            return self._class_weights.apply(found, self._labels, self._class_weights.counts)
        return found


def _winners(probabilities: Floats) -> Ints:
    """The likeliest code of each row. Rows served before any label was learned are all 0."""
    if not probabilities.shape[1]:
        return np.full(len(probabilities), UNLABELLED)
    winners: Ints = probabilities.argmax(axis=1)
    if not probabilities[0].any():
        winners[~probabilities.any(axis=1)] = UNLABELLED
    return winners


def _listed(option: Any) -> list[Any]:
    """An option that may be None, one item or several."""
    if isinstance(option, Iterable) and not isinstance(option, str):
        return list(option)
    return [] if option is None else [option]


def _check_hidden(hidden: int | Iterable[int] | None) -> list[int] | None:
    if hidden is None:
        return None
    layers = _listed(hidden)
    check_integer("the number of hidden layers", len(layers), 1, 16)
    return [check_integer("a hidden layer's size", units, 1, 512) for units in layers]
