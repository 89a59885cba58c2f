import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from gemcore import StreamClassifier
from gemcore.evaluate import ClassificationScores
from gemcore.optimize import Recommendation, Update
from gemcore.problems import DriftingClasses
from gemcore.regress.explanation import Effect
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
from gemcore.report.explanation import effect_chart
from gemcore.report.timeline import Timeline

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
    assert not re.search(r"\bnan\b|\binf\b|src=|<script|href=\"[^#]|url\([^#]", page)
    return [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", page, re.DOTALL)]


def texts(figure):
    return [text.text for text in figure.findall(".//{*}text")]


def test_the_history_is_bounded_even_and_ends_with_the_latest_batch():
    history = history_of(2600)
    speeds = history.setting("speed")
    assert speeds[1:].tolist() == [*range(4, 2599, 4), 2599]
    assert history.column("rows")[-1] == 5200
    assert list(history.drifts) == [8]


def test_the_page_has_a_chart_for_the_gain_each_setting_and_the_regime(tmp_path):
    figures = drawn(tmp_path / "r.html", optimization_charts(history_of(9)))
    assert len(figures) == 4
    assert {"gas", "<oil>"} <= set(texts(figures[2]))


def test_the_untried_part_of_an_effect_does_not_flatten_the_rest(tmp_path):
    x = np.arange(9.0)
    effect = Effect(x, 0.0, x**4, x**4 - 1, x**4 + 1, np.ones(9), x < 3, 0, 0, 0)
    (figure,) = drawn(tmp_path / "r.html", [effect_chart("air", effect)])
    assert 17 <= max(float(text.replace("−", "-")) for text in texts(figure)) < 8**4 / 5


def test_users_text_is_drawn_as_text_in_any_script(tmp_path, recwarn):
    names = ["$x^$", "</svg><b>", "温度", "ताप"]
    chart = Chart("", np.arange(4.0), [Series("", np.arange(4.0))], levels=names)
    with matplotlib.rc_context({"text.usetex": True}):
        (figure,) = drawn(tmp_path / "r.html", [chart])
    assert set(names) <= set(texts(figure))
    assert not recwarn.list


@pytest.mark.parametrize("scale", ["linear", "log", "share", "whole"])
@pytest.mark.parametrize("y", [[], [np.nan], [0.0], [5, 5], [1e9, 1e9 + 1e-6], [1e-90, -1e99]])
def test_any_values_can_be_drawn(tmp_path, y, scale):
    chart = Chart("", np.arange(len(y), dtype=float), [Series("", np.array(y))], scale=scale)
    assert len(drawn(tmp_path / "r.html", [chart])) == 1


def hourly(rows, block):
    timeline, times = Timeline(), np.datetime64("2024-01-01T00") + np.arange(rows).astype("m8[h]")
    for start in range(0, rows, block):
        timeline.extend(times[start : start + block].astype("datetime64[us]").astype(np.int64))
    return timeline


def test_a_timeline_is_small_and_does_not_depend_on_the_blocks():
    timeline = hourly(100_000, 777)
    assert len(timeline.numbers) < 1000
    assert timeline.numbers.tolist() == hourly(100_000, 100_000).numbers.tolist()
    assert timeline.text(25, with_time=True) == "2 Jan 2024, 00:00"
    assert timeline.seconds_per_row() == 3600


def test_an_axis_shows_dates_when_there_are_some(tmp_path):
    x = np.arange(1.0, 3000)
    (figure,) = drawn(
        tmp_path / "r.html", [Chart("", x, [Series("", x)], timeline=hourly(3000, 50))]
    )
    assert {"Feb", "Mar", "2024"} <= set(texts(figure))


def test_matplotlib_is_imported_only_to_draw():
    script = (
        "import sys, gemcore.report, gemcore.cli.optimize; sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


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
