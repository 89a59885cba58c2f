"""The charts as Matplotlib figures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gemcore.report.charts import COLOURS, Bars, Chart
from gemcore.report.classification import classification_charts
from gemcore.report.history import OptimizationHistory
from gemcore.report.optimization import optimization_charts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gemcore.classify import StreamClassifier
    from gemcore.evaluate import ClassificationScores

_LINES = {"line": "-", "dashed": ":"}
_MARKERS = {"dots": ".", "mark": "|", "area": "s"}


def plot_optimization(history: OptimizationHistory) -> Figure:
    """The modelled gain, each setting as advised and as run, and the regime."""
    return plot_charts(optimization_charts(history))


def plot_classification(scores: ClassificationScores, model: StreamClassifier) -> Figure:
    """Rolling accuracy against the baselines, and the swarm's learning rate and momentum."""
    return plot_charts(classification_charts(scores, model))


def plot_charts(charts: Sequence[Chart | Bars]) -> Figure:
    """A pyplot figure of the charts, one above the other."""
    import matplotlib.pyplot as plt
    from matplotlib.lines import Line2D

    from gemcore.report.drawing import draw, height_of, styled

    with styled():
        heights = [height_of(chart) for chart in charts]
        size = 8, 0.2 + sum(heights) + 0.2 * len(charts)
        figure, grid = plt.subplots(
            len(charts), squeeze=False, figsize=size, height_ratios=heights, layout="constrained"
        )
        for axes, chart in zip(grid[:, 0], charts, strict=True):
            draw(axes, chart)
            axes.set_title(chart.title, loc="left", fontweight="bold", pad=18)
            handles = [
                Line2D([], [], ls=_LINES.get(style, ""), marker=_MARKERS.get(style), c=COLOURS[hue])
                for _, hue, style in chart.legend()
            ]
            if labels := [key.label for key in chart.legend()]:
                axes.legend(
                    handles, labels, loc=(0, 1), ncols=5, frameon=False, borderpad=0.2, fontsize=8
                )
    return figure
