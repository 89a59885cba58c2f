"""Charts of an optimiser's advice over time."""

import numpy as np

from gemcore.checks import Floats
from gemcore.report.charts import Chart, Series, rolling_mean
from gemcore.report.history import OptimizationHistory
from gemcore.report.timeline import Timeline

_LEGIBLE = 60  # points; more are smoothed


def optimization_charts(
    history: OptimizationHistory, timeline: Timeline | None = None
) -> list[Chart]:
    """The modelled gain, each setting as advised and as run, and the regime."""
    settings = setting_charts(history, timeline)
    return [gain_chart(history, timeline), *settings, regime_chart(history, timeline)]


def gain_chart(history: OptimizationHistory, timeline: Timeline | None) -> Chart:
    """Advised and actual settings are compared in one model and one context."""
    gain, low, high = (_smoothed(history.column(n)) for n in ("gain", "gain_low", "gain_high"))
    if not np.isnan(gain).all():  # the first batches' wide ranges would flatten the rest
        ends = np.nanmin(gain, initial=0), np.nanmax(gain, initial=0)
        low, high = np.clip([low, high], ends[0] - np.ptp(ends), ends[1] + np.ptp(ends))
    series = Series(_label("gain and its 90% range", history), gain, band=(low, high))
    title = f"Modelled gain in {history.outcome}"
    return Chart(title, history.column("rows"), [series], timeline=timeline, from_zero=True)


def setting_charts(history: OptimizationHistory, timeline: Timeline | None) -> list[Chart]:
    charts, rows = [], history.column("rows")
    for name in history.settings:
        advised, actual = history.setting(name), history.actual(name)
        if levels := [str(level) for level in history.categories.get(name, ())]:
            series = [
                Series("best guess", advised + 0.06, style="dots"),
                Series("as run", actual - 0.06, "second", "dots"),
            ]
        else:
            series = [
                Series("best guess", _smoothed(advised)),
                Series(_label("as run", history), _smoothed(actual), "second"),
            ]
        title = name if isinstance(name, str) else f"Setting {name}"
        charts.append(Chart(title, rows, series, levels=levels, timeline=timeline))
    return charts


def outcome_chart(history: OptimizationHistory, timeline: Timeline | None) -> Chart:
    series = Series(_label("as logged", history), _smoothed(history.column("logged")), "second")
    rows, drifts = history.column("rows"), list(history.drifts)
    return Chart(history.outcome, rows, [series], drifts, timeline=timeline)


def regime_chart(history: OptimizationHistory, timeline: Timeline | None) -> Chart:
    series = Series("one that returns keeps its number", history.column("regime"), style="dots")
    rows, drifts = history.column("rows"), list(history.drifts)
    return Chart("Regime", rows, [series], drifts, "whole", timeline=timeline)


def _smoothed(values: Floats) -> Floats:
    return rolling_mean(values, 1 + len(values) // _LEGIBLE)


def _label(text: str, history: OptimizationHistory) -> str:
    return text if history.batches < _LEGIBLE else f"{text} (rolling means)"
