"""Charts of a classifier's scores."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gemcore.regress.noise_map import NORMAL_90
from gemcore.report.charts import Chart, Series, score_series
from gemcore.report.timeline import Timeline

if TYPE_CHECKING:
    from gemcore.classify import StreamClassifier
    from gemcore.evaluate import ClassificationScores
    from gemcore.evaluate.mistakes import Calibration

_LEAST_ROWS = 10
_LINES = {
    "accuracy": "gemcore",
    "no_change_accuracy": "repeat the last label",
    "majority_accuracy": "the commonest label",
}


def classification_charts(scores: ClassificationScores, model: StreamClassifier) -> list[Chart]:
    """Rolling accuracy against the baselines, and the swarm's learning rate and momentum."""
    return [accuracy_chart(scores, model, None), *swarm_charts(model, None)]


def accuracy_chart(
    scores: ClassificationScores, model: StreamClassifier, timeline: Timeline | None
) -> Chart:
    curve = scores.curve()
    series = score_series(curve, _LINES)
    drifts = [event.rows for event in model.drift_events]
    return Chart("Rolling accuracy", curve["rows"], series, drifts, "share", timeline=timeline)


def swarm_charts(model: StreamClassifier, timeline: Timeline | None) -> list[Chart]:
    trace = model.trace
    if not len(rows := trace["rows"].astype(np.float64)):
        return []
    rate, momentum = Series("", trace["learning_rate"]), Series("", trace["momentum"])
    whose = "of the swarm's best network"
    return [
        Chart(f"Learning rate {whose}", rows, [rate], scale="log", timeline=timeline),
        Chart(f"Momentum {whose}", rows, [momentum], timeline=timeline),
    ]


def calibration_chart(calibration: Calibration) -> Chart:
    """Bins with too few rows to judge are left out."""
    rows, said, right = np.array(calibration)[:, calibration.rows >= _LEAST_ROWS]
    error = NORMAL_90 * np.sqrt(said * (1 - said) / rows)
    series = [
        Series("as found", right, style="dots"),
        Series(
            "as promised, give or take chance", said, "plain", band=(said - error, said + error)
        ),
    ]
    label = "probability given to the predicted class"
    return Chart("Share of predictions that were right", said, series, scale="share", x_label=label)
