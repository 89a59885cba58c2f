"""The scores of each stream and of all together."""

import math
from typing import Any

from gemcore.checkpoint import Fields, Tree
from gemcore.evaluate import ClassificationScores
from gemcore.evaluate.mistakes import Mistakes

BASELINES = {"no_change_accuracy": "repeat the last label", "majority_accuracy": "commonest label"}


class Scoreboard:
    delay: int
    streams: dict[str, ClassificationScores]
    mistakes: Mistakes
    _pooled: ClassificationScores | None

    def __init__(self, delay: int, pooled: bool) -> None:
        self.delay, self.streams, self.mistakes = delay, {}, Mistakes()
        self._pooled = ClassificationScores() if pooled else None

    def state(self) -> Tree:
        own = {"delay": self.delay, "streams": self.streams, "pooled": self._pooled}
        return own | {"mistakes": self.mistakes.state()}

    @classmethod
    def resumed(cls, state: Fields) -> Scoreboard:
        board, streams = cls(state.integer("delay"), pooled=False), state.part("streams")
        board.streams = {key: streams.model(key, ClassificationScores) for key in streams.tree}
        board._pooled = state.tree["pooled"] and state.model("pooled", ClassificationScores)
        board.mistakes = Mistakes.resumed(state.optional("mistakes"))
        return board

    def update(self, key: str, *served: Any) -> None:
        """`served` are the arguments of `ClassificationScores.update`."""
        if key not in self.streams:
            self.streams[key] = ClassificationScores(delay=self.delay)
        self.streams[key].update(*served)
        self.mistakes.update(*served[:3])
        if self._pooled:
            self._pooled.update(*served)

    def overall(self) -> dict[str, float]:
        """The baselines too are kept by stream, as the models are."""
        scores = self._all().summary()
        if self._pooled and scores["rows"]:
            parts = [stream.summary() for stream in self.streams.values()]
            for name in BASELINES:
                hits = sum(round(part[name] * part["rows"]) for part in parts if part["rows"])
                scores[name] = hits / scores["rows"]
            room = 1 - scores["no_change_accuracy"]
            scores["kappa_temporal"] = 1 - (1 - scores["accuracy"]) / room if room else math.nan
        return scores

    def by_class(self) -> dict[str, dict[str, float]]:
        classes = sorted(self._all().by_class().items(), key=lambda c: (-c[1]["rows"], str(c[0])))
        return {str(label): scores for label, scores in classes}

    def precision_at(self, alerts: int) -> float:
        return self._all().precision_at(alerts)

    def _all(self) -> ClassificationScores:
        return self._pooled or next(iter(self.streams.values()))
