import sys

import numpy as np
import pytest

from gemcore.report import Chart, Series, drawer
from gemcore.report.drawing import svg_of

CHART = Chart("cost", np.arange(3.0), [Series("a", np.array([1.0, 3, 2]))])


@pytest.fixture
def prepared(monkeypatch):
    with drawer.Drawer() as ours:
        with monkeypatch.context() as fresh:
            fresh.delitem(sys.modules, "matplotlib.figure")
            fresh.setattr(drawer, "thread_count", lambda _: 2)
            ours.prepare(seconds=60)
        yield ours


def test_another_process_draws_the_same_picture(prepared, monkeypatch):
    monkeypatch.setattr("gemcore.report.drawing.svg_of", pytest.fail)
    assert prepared.svgs([CHART]) == [svg_of(CHART)]


def test_if_that_process_dies_the_picture_is_drawn_here(prepared):
    prepared._process.kill()
    assert prepared.svgs([CHART]) == [svg_of(CHART)]
