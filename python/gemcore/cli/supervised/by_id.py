"""Labels that come on later rows, under the id of the row that they belong to."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats
from gemcore.data.waiting import WaitingRows
from gemcore.tables import Rows

_WIDEST = 2000  # numbers that are kept of one prediction

type Turn = tuple[bool, bool]  # whether a row is predicted, and whether it brings a label


def take_turns(
    model: Any,
    answer: Callable[[Any, dict[str, Any], Hashable], Any],
    X: Rows,
    y: list[Any],
    ids: list[Hashable],
    turns: list[Turn],
) -> list[Any]:
    """A row at a time, so that nothing depends on where a block ends. It runs where the model is.

    `answer(model, row, id)` predicts a row and remembers it.
    """
    answers, cells = [], zip(*(column.tolist() for column in X.values()), strict=True)
    for row, label, key, (predicts, labels) in zip(cells, y, ids, turns, strict=True):
        if predicts:
            answers.append(answer(model, dict(zip(X, row, strict=True)), key))
        if labels:
            model.label([key], [label])
    return answers


@dataclass
class Predictions:
    """One stream's predictions that wait to be scored. Classes too are numbers here."""

    are_classes: bool
    waiting: WaitingRows = field(default_factory=WaitingRows)
    last: float = math.nan
    usual: float = math.nan
    """The baselines: the latest outcome; and the mean one, or the commonest class."""
    counts: dict[float, int] = field(default_factory=dict)

    def turns(self, ids: list[Hashable], labelled: Bools, bare: Bools) -> list[Turn]:
        """A `bare` row has a label and no features. One with a label and a new id does both."""
        found, seen = [], set[Hashable]()
        for key, has_label, is_bare in zip(ids, labelled.tolist(), bare.tolist(), strict=True):
            predicts = not (has_label and (is_bare or key in seen or self.waiting.knows(key)))
            found.append((predicts, has_label))
            if predicts:
                seen.add(key)
        return found

    def scored(
        self, ids: list[Hashable], turns: list[Turn], outcomes: Floats, answers: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The outcomes that have met their predictions, those `answers`, and their baselines."""
        given, width, met = iter(answers.tolist()), 2 + answers.shape[1], []
        for key, (predicts, labels), outcome in zip(ids, turns, outcomes.tolist(), strict=True):
            if predicts:
                self.waiting.add([key], np.array([[self.last, self.usual, *next(given)]]))
            if labels and key in self.waiting:
                met.append([outcome, *self.waiting.take([key], width)[0][0].tolist()])
                self._count(outcome)
        table = np.array(met).reshape(len(met), 1 + width)
        return table[:, 0], table[:, 3:], table[:, 1:3].T

    def _count(self, outcome: float) -> None:
        self.last, kind = outcome, outcome if self.are_classes else 0.0
        count = self.counts[kind] = self.counts.get(kind, 0) + 1
        if not self.are_classes:
            self.usual = outcome if count == 1 else self.usual + (outcome - self.usual) / count
        elif count > self.counts.get(self.usual, 0):
            self.usual = outcome

    def state(self) -> Tree:
        return vars(self) | {"waiting": self.waiting.state()}

    @classmethod
    def resumed(cls, state: Fields) -> Predictions:
        (waiting := WaitingRows()).resume(state.part("waiting"), _WIDEST)
        return Fields(state.tree | {"waiting": waiting}).record(cls)
