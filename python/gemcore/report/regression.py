"""Charts of forecasts and their errors."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from gemcore.checks import Floats
from gemcore.evaluate import RegressionScores
from gemcore.regress.noise_map import NORMAL_90
from gemcore.report.charts import Chart, Series, rolling_mean, score_series
from gemcore.report.timeline import Timeline

_LEGIBLE = 300  # rows
_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99])
_LINES = {"mae": "gemcore", "last_value_mae": "repeat the last value", "mean_mae": "mean so far"}


def forecast_charts(
    outcome: str,
    rows: Floats,
    actual: Floats,
    predicted: Floats,
    timeline: Timeline | None,
    std: Floats | None = None,
) -> list[Chart]:
    """Forecasts beside readings over time, and one against the other."""
    if not len(rows):
        return []
    latest, order = slice(-_LEGIBLE, None), predicted.argsort()
    forecast = Series("predicted", predicted[latest])
    if std is not None:
        band = (predicted - NORMAL_90 * std)[latest], (predicted + NORMAL_90 * std)[latest]
        forecast = Series("predicted, with its 90% range", forecast.y, band=band)
    over_time = [forecast, Series("actual", actual[latest], "second")]
    against = [
        Series("a perfect forecast", predicted[order], "plain"),
        Series("a row", actual[order], style="dots"),
    ]
    return [
        Chart(f"{outcome}: the latest rows", rows[latest], over_time, timeline=timeline),
        Chart("Actual against predicted", predicted[order], against, x_label="predicted"),
    ]


def residual_chart(rows: Floats, residuals: Floats, timeline: Timeline | None) -> Chart:
    series = [
        Series("rolling mean", rolling_mean(residuals, 1 + len(rows) // 20), "second"),
        Series("a row", residuals, style="dots"),
    ]
    return Chart(
        "Residuals: actual less predicted", rows, series, timeline=timeline, from_zero=True
    )


def coverage_chart(residuals: Floats, std: Floats) -> Chart:
    widths = np.array([NormalDist().inv_cdf((1 + level) / 2) for level in _LEVELS])
    held = (np.abs(residuals) <= widths[:, None] * std).mean(axis=1)
    series = [Series("as found", held, style="dots"), Series("as promised", _LEVELS, "plain")]
    title, label = "Share of readings within a range", "the range's stated probability"
    return Chart(title, _LEVELS, series, scale="share", x_label=label)


def error_chart(
    scores: RegressionScores, drifts: Sequence[int], timeline: Timeline | None
) -> Chart:
    curve = scores.curve()
    series = score_series(curve, _LINES)
    title = "Rolling mean error"
    return Chart(title, curve["rows"], series, drifts, timeline=timeline, from_zero=True)
