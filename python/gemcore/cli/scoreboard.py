"""The scores of each stream and of all together, in words and tables."""

import math
from typing import Any

from gemcore.checkpoint import Fields, Tree
from gemcore.evaluate import ClassificationScores

_BASELINES = {"no_change_accuracy": "repeat the last label", "majority_accuracy": "commonest label"}
_SCORES = {
    "macro_f1": "macro-F1",
    "precision": "precision",
    "recall": "recall",
    "kappa": "kappa",
    "kappa_temporal": "kappa-temporal",
    "log_loss": "log loss",
}
_MOST_CLASSES_SHOWN = 20


class Scoreboard:
    delay: int
    streams: dict[str, ClassificationScores]
    _pooled: ClassificationScores | None

    def __init__(self, delay: int, pooled: bool) -> None:
        self.delay, self.streams = delay, {}
        self._pooled = ClassificationScores() if pooled else None

    def state(self) -> Tree:
        return {"delay": self.delay, "streams": self.streams, "pooled": self._pooled}

    @classmethod
    def resumed(cls, state: Fields) -> "Scoreboard":
        board, streams = cls(state.integer("delay"), pooled=False), state.part("streams")
        board.streams = {key: streams.model(key, ClassificationScores) for key in streams.tree}
        board._pooled = state.tree["pooled"] and state.model("pooled", ClassificationScores)
        return board

    def update(self, key: str, *served: Any) -> None:
        """`served` are the arguments of `ClassificationScores.update`."""
        if key not in self.streams:
            self.streams[key] = ClassificationScores(delay=self.delay)
        self.streams[key].update(*served)
        if self._pooled:
            self._pooled.update(*served)

    def overall(self) -> dict[str, float]:
        """The baselines too are kept by stream, as the models are."""
        scores = self._all().summary()
        if self._pooled and scores["rows"]:
            parts = [stream.summary() for stream in self.streams.values()]
            for name in _BASELINES:
                hits = sum(round(part[name] * part["rows"]) for part in parts if part["rows"])
                scores[name] = hits / scores["rows"]
            room = 1 - scores["no_change_accuracy"]
            scores["kappa_temporal"] = 1 - (1 - scores["accuracy"]) / room if room else math.nan
        return scores

    def by_class(self) -> dict[str, dict[str, float]]:
        classes = sorted(self._all().by_class().items(), key=lambda c: (-c[1]["rows"], str(c[0])))
        return {str(label): scores for label, scores in classes}

    def verdict(self) -> str:
        scores = self.overall()
        late = f", with labels {self.delay:,} rows late" if self.delay else ""
        best = max(_BASELINES, key=scores.__getitem__)
        rival = {"no_change_accuracy": "Repeating the last label"}.get(best, "The commonest label")
        warning = "" if scores["accuracy"] > scores[best] else ", which is no worse"
        return (
            f"Each row was predicted before its label was learned{late}: "
            f"{_percent(scores['accuracy'])} were right.\n"
            f"{rival} scores {_percent(scores[best])}{warning}."
        )

    def tables(self, by: str | None) -> list[list[list[str]]]:
        scores = self.overall()
        accuracies = {"accuracy": "gemcore", **_BASELINES}
        classes = list(self.by_class().items())[:_MOST_CLASSES_SHOWN]
        tables = [
            [["", "accuracy"], *([label, _percent(scores[n])] for n, label in accuracies.items())],
            [["", "gemcore"], *([label, _decimal(scores[n])] for n, label in _SCORES.items())],
            [
                ["class", "rows", "precision", "recall"],
                *(
                    [label, f"{c['rows']:,}", _decimal(c["precision"]), _decimal(c["recall"])]
                    for label, c in classes
                ),
            ],
        ]
        if by:
            tables.append([[by, "rows", "accuracy", *_BASELINES.values()]])
            for key, stream in self.streams.items():
                own = stream.summary()
                shares = (_percent(own[name]) for name in accuracies)
                tables[-1].append([key or "(empty)", f"{stream.rows_seen:,}", *shares])
        return tables

    def _all(self) -> ClassificationScores:
        return self._pooled or next(iter(self.streams.values()))


def _percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"


def _decimal(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"
