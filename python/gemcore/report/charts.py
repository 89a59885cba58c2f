"""What the charts show. The page and Matplotlib each draw them from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gemcore.checks import Floats
from gemcore.classify import StreamClassifier
from gemcore.evaluate import ClassificationScores
from gemcore.report.history import OptimizationHistory

COLOURS = {"main": "#1a6fc4", "second": "#d9822b", "plain": "#8b939c", "drift": "#d1495b"}
_NINETY_PERCENT = 1.645


@dataclass(frozen=True)
class Series:
    """A line, or dots, with gaps at NaN. `spread` is the half height of a band around it."""

    label: str
    y: Floats
    colour: Literal["main", "second", "plain"] = "main"
    dots: bool = False
    spread: Floats | None = None


@dataclass(frozen=True)
class Chart:
    """Series against the count of rows, with a mark at each drift.

    `levels` names the whole values 0, 1 and so on. The first series is drawn on top.
    """

    title: str
    rows: Floats
    series: Sequence[Series]
    drifts: Sequence[int] = ()
    scale: Literal["linear", "log", "share", "whole"] = "linear"
    levels: Sequence[str] = ()


def optimization_charts(history: OptimizationHistory) -> list[Chart]:
    """The predicted and the logged outcome, each recommended setting, and the regime."""
    rows, drifts = history.column("rows"), list(history.drifts)
    outcome = [
        Series(
            "predicted at the recommended settings, with its 90% range",
            history.column("predicted"),
            spread=_NINETY_PERCENT * history.column("std"),
        ),
        Series("logged (batch mean)", history.column("logged"), "second"),
    ]
    charts = [Chart(history.outcome, rows, outcome, drifts)]
    for name in history.settings:
        levels = [str(level) for level in history.categories.get(name, ())]
        series = Series("", history.setting(name), dots=bool(levels))
        title = f"Recommended {name if isinstance(name, str) else f'setting {name}'}"
        charts.append(Chart(title, rows, [series], drifts, "whole" if levels else "linear", levels))
    regimes = Series("", history.column("regime"), dots=True)
    title = "Regime (one that returns keeps its number)"
    return [*charts, Chart(title, rows, [regimes], drifts, "whole")]


def classification_charts(scores: ClassificationScores, model: StreamClassifier) -> list[Chart]:
    """Rolling accuracy against the baselines, and the swarm's learning rate and momentum."""
    curve, trace = scores.curve(), model.trace
    drifts = [event.rows for event in model.drift_events]
    smoothing = 1 + len(curve["rows"]) // 64
    accuracy = [
        Series("gemcore", _rolling(curve["accuracy"], smoothing)),
        Series("repeat the last label", _rolling(curve["no_change_accuracy"], smoothing), "second"),
        Series("the commonest label", _rolling(curve["majority_accuracy"], smoothing), "plain"),
    ]
    charts = [Chart("Rolling accuracy", curve["rows"], accuracy, drifts, "share")]
    if len(trace["rows"]):
        rows = trace["rows"].astype(np.float64)
        rate, momentum = Series("", trace["learning_rate"]), Series("", trace["momentum"])
        charts.append(
            Chart("Learning rate of the swarm's best network", rows, [rate], drifts, "log")
        )
        charts.append(Chart("Momentum of the swarm's best network", rows, [momentum], drifts))
    return charts


def _rolling(values: Floats, span: int) -> Floats:
    """The mean of each value and those just before it."""
    totals = np.append(0, np.cumsum(values))
    ends = np.arange(1, len(totals))
    starts = np.maximum(ends - span, 0)
    return np.asarray((totals[ends] - totals[starts]) / (ends - starts))
