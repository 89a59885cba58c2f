"""The charts as Matplotlib figures. They need the `plot` extra."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gemcore.classify import StreamClassifier
from gemcore.evaluate import ClassificationScores
from gemcore.extras import needs_extra
from gemcore.report.charts import COLOURS, Chart, classification_charts, optimization_charts
from gemcore.report.history import OptimizationHistory

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_optimization(history: OptimizationHistory) -> "Figure":
    """The predicted and the logged outcome, each recommended setting, and the regime."""
    return plot_charts(optimization_charts(history))


def plot_classification(scores: ClassificationScores, model: StreamClassifier) -> "Figure":
    """Rolling accuracy against the baselines, and the swarm's learning rate and momentum."""
    return plot_charts(classification_charts(scores, model))


def plot_charts(charts: Sequence[Chart]) -> "Figure":
    """A pyplot figure of the charts, one above the other."""
    with needs_extra("plot"):
        import matplotlib.pyplot as plt

    with plt.rc_context({"text.parse_math": False, "font.size": 9}):  # a "$" in a name is a "$"
        size = (8, 0.4 + 1.9 * len(charts))
        figure, grid = plt.subplots(len(charts), squeeze=False, figsize=size, layout="constrained")
        for axes, chart in zip(grid[:, 0], charts, strict=True):
            _draw(axes, chart)
        grid[-1, 0].set_xlabel("rows")
    return figure


def _draw(axes: "Axes", chart: Chart) -> None:
    from matplotlib import ticker

    for depth, series in enumerate(chart.series):
        colour, style = COLOURS[series.colour], "." if series.dots else "-"
        axes.plot(chart.rows, series.y, style, color=colour, label=series.label, zorder=9 - depth)
        if series.spread is not None:
            low, high = series.y - series.spread, series.y + series.spread
            axes.fill_between(chart.rows, low, high, color=colour, alpha=0.15, linewidth=0)
    for count, row in enumerate(chart.drifts):
        label = "" if count else "drift found"
        axes.axvline(row, color=COLOURS["drift"], linewidth=0.8, linestyle=":", label=label)
    axes.set_title(chart.title, loc="left", fontweight="bold", pad=18)
    axes.set_xlim(left=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    if chart.levels:
        axes.set_yticks(range(len(chart.levels)), chart.levels)
    elif chart.scale == "whole":
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    elif chart.scale == "share":
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    elif chart.scale == "log":
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(ticker.NullFormatter())
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=(0, 1), ncols=4, frameon=False, borderpad=0.2, fontsize=8)
