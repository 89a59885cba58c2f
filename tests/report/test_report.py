import re
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from gemcore import StreamClassifier
from gemcore.evaluate import ClassificationScores
from gemcore.optimize import Recommendation, Update
from gemcore.problems import DriftingClasses
from gemcore.report import (
    Chart,
    OptimizationHistory,
    Section,
    Series,
    optimization_charts,
    plot_classification,
    plot_optimization,
    write_report,
)

matplotlib.use("agg")


def history_of(batches):
    """The speed is the batch's number. The first batch has no recommendation."""
    history = OptimizationHistory("cost in $, or $x^")
    for batch in range(batches):
        settings = {"speed": batch, "<fuel>": ["gas", "<oil>"][batch % 2]}
        best = Recommendation(np.empty(0), settings, 1.0, 0.5, 0, {}, np.empty(0))
        history.add([2.0, np.nan], Update(batch == 3, 0, 0, False, 0, 0), best if batch else None)
    return history


def drawn(path, charts):
    write_report(path, "title", [Section(charts=charts)])
    page = path.read_text(encoding="utf-8")
    assert not re.search(r"\bnan\b|\binf\b|http|src=|<script", page)
    return [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page)]


def test_the_history_is_bounded_even_and_ends_with_the_latest_batch():
    history = history_of(2600)
    speeds = history.setting("speed")
    assert speeds[1:].tolist() == [*range(4, 2599, 4), 2599]
    assert history.column("rows")[-1] == 5200
    assert list(history.drifts) == [8]


def test_the_page_has_a_chart_for_the_outcome_each_setting_and_the_regime(tmp_path):
    figures = drawn(tmp_path / "r.html", optimization_charts(history_of(9)))
    assert len(figures) == 4
    assert {"gas", "<oil>"} <= {text.text for text in figures[2].iter("text")}


@pytest.mark.parametrize("scale", ["linear", "log", "share", "whole"])
@pytest.mark.parametrize("y", [[], [np.nan], [0.0], [5, 5], [1e9, 1e9 + 1e-6], [1e-90, -1e99]])
def test_any_values_can_be_drawn(tmp_path, y, scale):
    chart = Chart("", np.arange(len(y), dtype=float), [Series("", np.array(y))], scale=scale)
    assert len(drawn(tmp_path / "r.html", [chart])) == 1


def test_a_line_rises_on_the_page_where_its_values_rise(tmp_path):
    chart = Chart("", np.array([0.0, 5, 10]), [Series("", np.array([1.0, 3, 2]))])
    (figure,) = drawn(tmp_path / "r.html", [chart])
    x, y = np.array(re.findall(r"([\d.]+),([\d.]+)", figure[-1].get("d")), float).T
    assert x[1] == pytest.approx(x[::2].mean())
    assert y[1] < y[2] < y[0]


def test_the_plots_are_functions():
    X, y = DriftingClasses(seed=0).take(1200)
    model, scores = StreamClassifier(seed=0), ClassificationScores()
    scores.update(y, model.test_then_train(X, y))
    accuracy, rate, _ = plot_classification(scores, model).axes
    assert accuracy.lines[0].get_ydata().tolist() == pytest.approx(scores.curve()["accuracy"])
    assert rate.lines[0].get_ydata().tolist() == model.trace["learning_rate"].tolist()
    figure = plot_optimization(history_of(9))
    figure.canvas.draw()
    assert figure.axes[1].lines[0].get_ydata()[-1] == 8
