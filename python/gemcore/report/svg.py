"""A chart as inline SVG. The browser sets the text, so any script shows and no extra is needed."""

import math
from collections.abc import Iterator
from html import escape

import numpy as np

from gemcore.checks import Floats
from gemcore.report.charts import COLOURS, Chart, Series

_WIDTH, _LEFT, _RIGHT, _TOP, _FOOT = 900, 76, 880, 8, 24
_MANY_DRIFTS = 25  # more would hide the data, so they are drawn short


def chart_html(chart: Chart, last_row: float) -> str:
    """A figure whose horizontal axis runs from 0 to `last_row`."""
    frame = _Frame(chart, last_row)
    shapes = [*frame.axes(), *frame.drifts()]
    for series in reversed(chart.series):
        shapes += frame.series(series)
    keys: list[tuple[str, str]] = [
        (series.label, series.colour) for series in chart.series if series.label
    ]
    if chart.drifts and keys:
        keys.append(("drift found", "drift"))
    legend = "".join(
        f'<span><i class="{colour}" style="background:{COLOURS[colour]}"></i>{escape(label)}</span>'
        for label, colour in keys
    )
    return (
        f"<figure><figcaption><b>{escape(chart.title)}</b>{legend}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {frame.bottom + _FOOT}" role="img" '
        f'aria-label="{escape(chart.title)}">{"".join(shapes)}</svg></figure>'
    )


class _Frame:
    def __init__(self, chart: Chart, last_row: float) -> None:
        self._chart = chart
        self._last_row = max(last_row, 1)
        self.bottom = 220 if len(chart.series) > 1 else 120
        values = self._scaled(np.concatenate([series.y for series in chart.series]))
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        if chart.scale == "log":
            low, high = math.floor(low), math.ceil(high)
        banded = any(series.spread is not None for series in chart.series)
        margin = (0.2 if banded else 0.06) * (high - low)
        if margin <= 1e-12 * abs(high):
            margin = 0.01 * abs(high) if high and chart.scale == "linear" else 0.5
        self._low, self._high = low - margin, high + margin

    def axes(self) -> Iterator[str]:
        whole = self._chart.scale in ("whole", "log")
        ticks, step = _ticks(self._low, self._high, self.bottom // 30, whole)
        for tick, y in zip(ticks, self._y(ticks), strict=True):
            if self._chart.scale != "share" or 0 <= tick <= 1:
                yield f'<path class="grid" d="M{_LEFT} {y:.0f}H{_RIGHT}"/>'
                label = escape(self._label(tick, step))
                yield f'<text x="{_LEFT - 8}" y="{y + 4:.0f}" text-anchor="end">{label}</text>'
        rows = _ticks(0, self._last_row, 8, whole=True)[0]
        for row, x in zip(rows, self._x(rows), strict=True):
            label = f"{row:,.0f}" if row else "row 0"
            yield f'<text x="{x:.0f}" y="{self.bottom + 18}" text-anchor="middle">{label}</text>'

    def drifts(self) -> Iterator[str]:
        rows = np.array(self._chart.drifts, np.float64)
        top = _TOP if len(rows) <= _MANY_DRIFTS else self.bottom - 4
        path = "".join(f"M{x:.1f} {top}V{self.bottom + 3}" for x in self._x(rows))
        if path:
            yield f'<path d="{path}" stroke="{COLOURS["drift"]}" opacity=".6"/>'

    def series(self, series: Series) -> Iterator[str]:
        colour, x, y = COLOURS[series.colour], self._x(self._chart.rows), self._scaled(series.y)
        present = np.flatnonzero(np.isfinite(y))
        breaks = (
            np.arange(1, len(present)) if series.dots else np.flatnonzero(np.diff(present) > 1) + 1
        )
        runs = [run for run in np.split(present, breaks) if len(run)]
        if series.spread is not None:
            spread = np.nan_to_num(series.spread)
            upper, lower = self._y(y + spread), self._y(y - spread)
            band = "".join(
                f"M{_points(x[run], upper[run])} {_points(x[run][::-1], lower[run][::-1])}Z"
                for run in runs
            )
            yield f'<path d="{band}" fill="{colour}" opacity=".16"/>'
        heights = self._y(y)
        for single, width in ((True, 4), (False, 1.5 if len(x) < 300 else 1.1)):
            path = "".join(
                f"M{_points(x[run], heights[run])}h0" for run in runs if (len(run) == 1) == single
            )
            if path:
                yield f'<path class="line" d="{path}" stroke="{colour}" stroke-width="{width}"/>'

    def _label(self, tick: float, step: float) -> str:
        chart = self._chart
        if chart.levels:
            return chart.levels[int(tick)][:11] if 0 <= tick < len(chart.levels) else ""
        if chart.scale == "log":
            return f"{10.0**tick:g}"
        if chart.scale == "share":
            return f"{100 * tick:.4g}%"
        text = f"{tick:,.{max(0, -math.floor(math.log10(step)))}f}"
        return text if len(text) < 12 else f"{tick:.6g}"

    def _scaled(self, values: Floats) -> Floats:
        return (
            np.log10(np.where(values > 0, values, np.nan)) if self._chart.scale == "log" else values
        )

    def _x(self, rows: Floats) -> Floats:
        return _LEFT + rows / self._last_row * (_RIGHT - _LEFT)

    def _y(self, values: Floats) -> Floats:
        share = np.clip((values - self._low) / (self._high - self._low), 0, 1)
        return np.asarray(self.bottom - share * (self.bottom - _TOP))


def _ticks(low: float, high: float, most: int, whole: bool) -> tuple[Floats, float]:
    """Round values from `low` to `high`, and the step between them."""
    least = max((high - low) / (most + 1), 1 if whole else 1e-300)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return np.arange(math.ceil(low / step), math.floor(high / step) + 1, 1.0) * step, step


def _points(x: Floats, y: Floats) -> str:
    return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))
