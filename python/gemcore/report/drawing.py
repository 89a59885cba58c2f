"""Charts drawn by Matplotlib. It is slow to import, so import this only in order to draw."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gemcore.checks import Floats
from gemcore.report.charts import COLOURS, Bars, Chart, Series

_WIDTH, _HEIGHT, _BAR = 4.3, 2.15, 0.34  # in inches: a phone shows this at nearly its full size
_LETTER, _LINE = 0.085, 0.19
_MANY_DRIFTS = 25  # more would hide the data, so they are drawn short
_LONGEST_LEVEL, _LONGEST_NAME, _MOST_LEVELS = 14, 48, 12
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a "$" in a name is a "$"
    "text.usetex": False,
    "font.size": 9.5,
    "timezone": "UTC",
    "svg.fonttype": "none",  # the browser sets the text, so that every script shows
    "svg.hashsalt": "gemcore",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": COLOURS["plain"],
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
    "axes.xmargin": 0.02,
    "xtick.color": COLOURS["plain"],
    "xtick.labelcolor": "#444c55",
    "ytick.labelcolor": "#444c55",
    "ytick.left": False,
    "grid.color": COLOURS["plain"],
    "grid.alpha": 0.22,
}
_settings_lock = threading.RLock()  # Matplotlib's settings are shared by all threads


@contextmanager
def styled() -> Iterator[None]:
    with _settings_lock, mpl.rc_context(_STYLE):
        yield


def height_of(chart: Chart | Bars) -> float:
    return _BAR * max(len(chart.shares), 1) if isinstance(chart, Bars) else _HEIGHT


def svg_of(chart: Chart | Bars) -> str:
    """An `<svg>` element to put into a page."""
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure, text = Figure((_WIDTH, height_of(chart))), io.StringIO()
        draw(axes := figure.add_axes((0, 0, 1, 1)), chart)
        if isinstance(chart, Chart):
            _make_room_for_labels(axes, chart)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=metadata)
    return "<svg" + text.getvalue().partition("<svg")[2]


def _make_room_for_labels(axes: Axes, chart: Chart) -> None:
    """Matplotlib's own layout would take longer than all the drawing."""
    labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    left = min(0.17 + _LETTER * max(map(len, labels), default=0), _WIDTH / 2) / _WIDTH
    lines = 4.5 if _are_slanted(chart) else 1.3 if chart.x_label == "" else 2.3
    bottom, top = lines * _LINE / _HEIGHT, 0.92
    axes.set_position((left, bottom, 0.95 - left, top - bottom))


def draw(axes: Axes, chart: Chart | Bars) -> None:
    """All but the title and the legend."""
    if isinstance(chart, Bars):
        _draw_bars(axes, chart)
        return
    x = _places(chart, chart.x)
    if chart.scale == "log" and any((series.y > 0).any() for series in chart.series):
        axes.set_yscale("log")
    for depth, series in enumerate(chart.series):
        _draw_series(axes, x, series, zorder=9 - depth)
    if chart.y_range:
        axes.set_ylim(chart.y_range)
    for mark in chart.marks:
        axes.axvline(mark.x, color=COLOURS[mark.colour], linewidth=1.6, zorder=4)
    along_foot = axes.get_xaxis_transform()
    if len(chart.drifts):
        places = _places(chart, np.array(chart.drifts, float))
        top = 1 if len(places) <= _MANY_DRIFTS else 0.05
        axes.vlines(
            places, 0, top, COLOURS["drift"], transform=along_foot, linewidth=0.7, alpha=0.6
        )
    if chart.density is not None and len(x) > 1:
        heights, width = 0.2 * chart.density / chart.density.max(), 0.8 * np.median(np.diff(x))
        edges = np.column_stack([x - width / 2, x + width / 2]).ravel()
        steps = np.column_stack([heights, 0 * heights]).ravel()
        shape = {"step": "post", "transform": along_foot, "linewidth": 0, "alpha": 0.4}
        axes.fill_between(edges, steps, color=COLOURS["plain"], **shape)  # type: ignore[arg-type]
        low, high = axes.get_ylim()
        axes.set_ylim(low - 0.25 * (high - low), high)
    _label_y(axes, chart)
    _label_x(axes, chart)


def _places(chart: Chart, x: Floats) -> Floats:
    return np.asarray(dates.date2num(chart.timeline.dates(x))) if chart.timeline else x  # type: ignore[no-untyped-call]


def _draw_series(axes: Axes, x: Floats, series: Series, zorder: int) -> None:
    colour, few = COLOURS[series.colour], len(x) < 150
    if series.style == "dots":
        axes.plot(x, series.y, "o", color=colour, ms=5 if len(x) < 30 else 2, mew=0, zorder=zorder)
        if series.band:
            axes.vlines(x, *series.band, colour, linewidth=5, alpha=0.25)
        return
    present = np.pad(~np.isnan(series.y), 1)
    is_lone = present[1:-1] & ~present[:-2] & ~present[2:]
    axes.plot(
        x,
        series.y,
        ".:" if series.style == "dashed" else ".-",
        markevery=is_lone,
        color=colour,
        linewidth=1.7 if few else 1,
        zorder=zorder,
    )
    if series.band:
        axes.fill_between(x, *series.band, color=colour, alpha=0.17, linewidth=0)


def _label_y(axes: Axes, chart: Chart) -> None:
    axes.grid(axis="y")
    if chart.scale != "log":
        axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    if chart.from_zero:
        axes.axhline(0, color=COLOURS["plain"], linewidth=0.8)
    if chart.levels:
        axes.set_yticks(*_some_levels(chart.levels))
    elif chart.scale == "whole":
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True, min_n_ticks=1))
    elif chart.scale == "share":
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, -0.02), min(high, 1.02))
        axes.yaxis.set_major_formatter(_percent)
    elif axes.get_yscale() == "log":
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()


def _label_x(axes: Axes, chart: Chart) -> None:
    if chart.timeline:
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        formatter.formats[2] = formatter.zero_formats[2] = formatter.zero_formats[3] = "%d %b"
        formatter.offset_formats = ["", "%Y", "%Y", *["%d %b %Y"] * 2, "%d %b %Y, %H:%M"]
        axes.xaxis.set(major_locator=locator, major_formatter=formatter)
    elif chart.x_levels:
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if _are_slanted(chart) else {}
        axes.set_xticks(*_some_levels(chart.x_levels), **slant)
        axes.set_xlim(-0.5, len(chart.x_levels) - 0.5)
    else:
        counts = chart.x_label is None
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=counts))
        axes.set_xlabel("row" if counts else chart.x_label or "")
        if counts:
            axes.xaxis.set_major_formatter("{x:,.0f}")
        elif chart.scale == "share":  # one share against another
            axes.xaxis.set_major_formatter(_percent)


def _percent(share: float, _: object) -> str:
    return f"{100 * share:.4g}%"


def _some_levels(levels: Any) -> tuple[range, list[str]]:
    places = range(0, len(levels), 1 + (len(levels) - 1) // _MOST_LEVELS)
    return places, [_shortened(levels[at], _LONGEST_LEVEL) for at in places]


def _are_slanted(chart: Chart) -> bool:
    longest = min(max(map(len, chart.x_levels), default=0), _LONGEST_LEVEL)
    return longest * len(chart.x_levels) * _LETTER > 0.8 * _WIDTH


def _draw_bars(axes: Axes, chart: Bars) -> None:
    """Each name stands above its bar, where there is room for a long one."""
    for at, (name, share, colour) in enumerate(chart.shares):
        axes.barh(at + 0.75, share, 0.3, color=COLOURS[colour])
        axes.text(0, at + 0.48, _shortened(name, _LONGEST_NAME))
        axes.text(1, at + 0.48, f"{share:.0%}" if share >= 0.005 else "under 1%", ha="right")
    axes.set(xlim=(0, 1), ylim=(max(len(chart.shares), 1), 0))
    axes.set_axis_off()


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
