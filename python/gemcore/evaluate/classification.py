"""Scores of a classifier on a stream, beside those of two learners that ignore the features."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Bools, Floats, Ints, as_floats, check_integer
from gemcore.classify.labels import Labels
from gemcore.data.frames import value_list
from gemcore.data.pending import UNLABELLED
from gemcore.evaluate import ranking
from gemcore.evaluate.arrivals import Arrivals
from gemcore.interrupts import InterruptsHeld

_CURVE_POINTS = 512
_LEAST_PROBABILITY = 1e-4  # a class that was not yet known has probability 0


class ClassificationScores(Saveable):
    """Running scores, in bounded memory.

    The no-change baseline repeats the latest label that had arrived; the majority baseline gives
    the commonest. Macro averages are over the classes that occur among the scored rows.

    Parameters
    ----------
    warm_up : int
        Rows at the start that are not scored.
    delay : int
        How many rows late labels reach the baselines. Give the classifier's delay.

    Examples
    --------
    >>> scores = ClassificationScores()
    >>> scores.update(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    >>> scores.summary()["accuracy"], scores.summary()["no_change_accuracy"]
    (0.75, 0.5)
    """

    warm_up: int
    delay: int
    rows_seen: int
    _labels: Labels
    _tallies: Ints  # by class: rows, predictions and right predictions
    _loss: float
    _loss_rows: int
    _ranks: Ints  # see ranking.add_rows
    _waiting: Ints  # the codes that have not reached the baselines
    _arrived: Ints  # by class
    _latest: int
    _leader: int
    _span: int
    _hits: Ints  # by span of rows: scored, and right for the classifier and each baseline

    def __init__(self, *, warm_up: int = 0, delay: int = 0) -> None:
        self.warm_up = check_integer("warm_up", warm_up, 0)
        self.delay = check_integer("delay", delay, 0)
        self.rows_seen, self._labels = 0, Labels()
        self._tallies, self._loss, self._loss_rows = np.zeros((3, 0), np.int64), 0.0, 0
        self._waiting, self._arrived = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._latest = self._leader = UNLABELLED
        self._ranks = np.zeros((0, 2, ranking.BINS), np.int64)
        self._span, self._hits = 100, np.zeros((4, _CURVE_POINTS), np.int64)

    def update(
        self, y: Any, predicted: Any, probabilities: Any = None, classes: Any = None
    ) -> None:
        """Take the next rows. Those whose label is missing are not scored.

        The log loss and the ranking need `probabilities`, and the `classes` of their columns.
        """
        with self._lock, InterruptsHeld():
            self._count(y, predicted, probabilities, classes)

    def _count(self, y: Any, predicted: Any, probabilities: Any, classes: Any) -> None:
        count = len(predicted)
        labels, truth, _ = self._labels.encode(y, count)
        labels, guesses, _ = labels.encode(value_list("predicted", predicted, count), count)
        first = max(0, self.warm_up - self.rows_seen)
        positions = first + np.flatnonzero(_are_labels(truth[first:]))
        scored = slice(None) if len(positions) == count else positions  # a slice copies nothing
        if probabilities is not None:
            table = _by_code(count, labels, probabilities, classes)[:, scored]
            chances = table[truth[scored], np.arange(len(positions))]
            self._ranks = ranking.with_classes(self._ranks, len(labels.codes))
            ranking.add_rows(self._ranks, table, truth[scored])
            self._loss -= float(np.log(np.maximum(chances, _LEAST_PROBABILITY)).sum())
            self._loss_rows += len(positions)
        if new := len(labels.codes) - len(self._arrived):
            self._tallies = np.pad(self._tallies, [(0, 0), (0, new)])
            self._arrived = np.pad(self._arrived, (0, new))
        self._labels = labels
        right = [(guess == truth)[scored] for guess in (guesses, *self._baselines(truth))]
        truth, guesses = truth[scored], guesses[scored]
        classes = len(self._arrived)
        outcomes = np.bincount(2 * truth + right[0], minlength=2 * classes).reshape(classes, 2)
        guessed = np.bincount(guesses + 1, minlength=classes + 1)[1:]
        self._tallies += outcomes.sum(axis=1), guessed, outcomes[:, 1]
        self._add_to_curve(self.rows_seen + positions, right)
        self.rows_seen += count

    def summary(self) -> dict[str, float]:
        """`rows` scored, and the scores from `accuracy` on. A score that is undefined is NaN.

        With two classes, `roc_auc` and `pr_auc` (the average precision) are the rarer one's. With
        up to 16 they are means over the classes, each against the rest.
        """
        rows, right, unchanged, commonest = self._hits.sum(axis=1).tolist()
        actual, predicted, _ = self._tallies.astype(np.float64)
        by_class = self.by_class().values()
        macro = {
            name: _ratio(sum(scores[name] for scores in by_class), len(by_class))
            for name in ("f1", "precision", "recall")
        }
        by_chance = _ratio(float(actual @ predicted), rows)
        ranked = self._ranked()
        ranked = ranked[:1] if len(ranked) == 2 else ranked
        return {
            "rows": rows,
            "accuracy": _ratio(right, rows),
            "macro_f1": macro["f1"],
            "precision": macro["precision"],
            "recall": macro["recall"],
            "kappa": _ratio(right - by_chance, rows - by_chance),
            "kappa_temporal": _ratio(right - unchanged, rows - unchanged),
            "log_loss": _ratio(self._loss, self._loss_rows),
            "roc_auc": _ratio(sum(map(ranking.roc_auc, ranked)), len(ranked)),
            "pr_auc": _ratio(sum(map(ranking.average_precision, ranked)), len(ranked)),
            "no_change_accuracy": _ratio(unchanged, rows),
            "majority_accuracy": _ratio(commonest, rows),
        }

    def precision_at(self, alerts: int, label: Hashable | None = None) -> float:
        """The share of `label`, by default the rarest, among the rows that were likeliest to be it.

        `alerts` is their number, out of all the rows that have been scored.
        """
        alerts, codes = check_integer("alerts", alerts, 1), self._labels.codes
        if label is not None and label not in codes:
            raise ValueError(f"label {label!r} is not among the classes that have been seen")
        ranked = self._ranked() if label is None else self._ranks[codes[label] :]
        return ranking.precision_at(ranked[0], alerts) if len(ranked) else math.nan

    def by_class(self) -> dict[Hashable, dict[str, float]]:
        """Each class's `rows`, `precision`, `recall` and `f1`."""
        return {
            label: {
                "rows": actual,
                "precision": right / max(predicted, 1),
                "recall": right / actual,
                "f1": 2 * right / (actual + predicted),
            }
            for label, (actual, predicted, right) in zip(
                self._labels.codes, self._tallies.T.tolist(), strict=True
            )
            if actual
        }

    def curve(self) -> dict[str, Floats]:
        """The three accuracies over time, in at most 512 equal spans that end at `rows`."""
        spans = np.flatnonzero(self._hits[0])
        names = "accuracy", "no_change_accuracy", "majority_accuracy"
        shares = self._hits[1:, spans] / self._hits[0, spans]
        ends = np.minimum((spans + 1.0) * self._span, self.rows_seen)
        return {"rows": ends, **dict(zip(names, shares, strict=True))}

    def _state(self) -> State:
        return State(
            {"warm_up": self.warm_up, "delay": self.delay},
            {
                "rows_seen": self.rows_seen,
                "classes": list(self._labels.codes),
                "tallies": self._tallies,
                "loss": self._loss,
                "loss_rows": self._loss_rows,
                "ranks": self._ranks,
                "waiting": self._waiting,
                "arrived": self._arrived,
                "latest": self._latest,
                "leader": self._leader,
                "span": self._span,
                "hits": self._hits,
            },
        )

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        ClassificationScores.__init__(self, **config.tree)
        self._labels = Labels(knowledge.value("classes", list))
        classes = len(self._labels.codes)
        self.rows_seen, self._loss_rows = map(knowledge.integer, ("rows_seen", "loss_rows"))
        self._loss, self._span = knowledge.number("loss"), knowledge.integer("span", 1)
        self._tallies = knowledge.indices("tallies", 3, classes)
        self._arrived = knowledge.indices("arrived", classes)
        self._waiting = knowledge.indices("waiting", None, low=UNLABELLED, below=classes)
        self._latest = knowledge.integer("latest", UNLABELLED, classes - 1)
        self._leader = knowledge.integer("leader", UNLABELLED, classes - 1)
        self._hits = knowledge.indices("hits", *self._hits.shape)
        if "ranks" in knowledge.tree:
            self._ranks = knowledge.indices("ranks", None, 2, ranking.BINS)
        if len(self._ranks) > min(classes, ranking.MOST_CLASSES):
            raise ValueError("the ranks do not fit the classes")

    def _ranked(self) -> Ints:
        """The counts of the classes that occur, the rarest first; none if there are too many."""
        rows = self._ranks[:, 1].sum(axis=1)
        if len(self._labels.codes) > ranking.MOST_CLASSES:
            return self._ranks[:0]
        return self._ranks[[code for code in rows.argsort(kind="stable") if rows[code]]]

    def _baselines(self, truth: Ints) -> tuple[Ints, Ints]:
        """The latest and the commonest label that had arrived before each row."""
        new, before, self._waiting = Arrivals.of(self._waiting, truth, self.delay, _are_labels)
        latest, leaders = np.append(self._latest, new), self._leaders(new)
        self._latest, self._leader = int(latest[-1]), int(leaders[-1])
        return latest[before], leaders[before]

    def _leaders(self, codes: Ints) -> Ints:
        """The commonest class before `codes` and after each. A tie keeps the earlier leader."""
        sizes = np.bincount(codes, minlength=len(self._arrived))
        if self._keeps_the_lead(codes):
            self._arrived += sizes
            return np.full(len(codes) + 1, self._leader)
        order = np.argsort(codes.astype(np.int16), kind="stable")
        counts = np.empty_like(codes)  # of each row's class, with that row
        counts[order] = np.arange(1, len(codes) + 1) - np.repeat(sizes.cumsum() - sizes, sizes)
        counts += self._arrived[codes]
        records = np.maximum.accumulate(np.append(self._arrived.max(initial=0), counts))
        self._arrived += sizes
        setters = np.arange(len(records)) * np.append(True, counts > records[:-1])
        leaders: Ints = np.append(self._leader, codes)[np.maximum.accumulate(setters)]
        return leaders

    def _keeps_the_lead(self, codes: Ints) -> bool:
        """Whether it would even if all the other rows went to the runner-up. It mostly does."""
        second, first = np.sort(np.append(self._arrived, [0, 0]))[-2:]
        gains = (2 * (codes == self._leader) - 1).cumsum()
        return bool(first - second + gains.min(initial=0) >= 0)

    def _add_to_curve(self, positions: Ints, right: list[Any]) -> None:
        while positions.max(initial=0) >= self._span * _CURVE_POINTS:
            merged = self._hits.reshape(4, -1, 2).sum(axis=2)
            self._span, self._hits = 2 * self._span, np.hstack([merged, np.zeros_like(merged)])
        if len(positions):
            spans = np.arange(positions[0] // self._span, positions[-1] // self._span + 1)
            edges = positions.searchsorted(np.append(spans, spans[-1] + 1) * self._span)
            self._hits[0, spans] += (rows := np.diff(edges))
            for hits, own in zip(self._hits[1:], right, strict=True):
                hits[spans[rows > 0]] += np.add.reduceat(own, edges[:-1][rows > 0], dtype=np.int32)


def _by_code(rows: int, labels: Labels, probabilities: Any, classes: Any) -> Floats:
    """A row of probabilities for each class, with 0 for one that has no column."""
    table = as_floats("probabilities", probabilities)
    if classes is None or table.shape != (rows, len(classes)):
        raise ValueError("probabilities must have a row for each label and a column for each class")
    columns = {label: column for column, label in enumerate(classes)}
    found = np.zeros((len(labels.codes), rows))
    for code, label in enumerate(labels.codes):
        if label in columns:
            found[code] = table[:, columns[label]]
    return found


def _are_labels(codes: Ints) -> Bools:
    return np.not_equal(codes, UNLABELLED)


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
