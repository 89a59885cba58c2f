from pathlib import Path

import numpy as np

from gemcore.cli.demo import classifier_demo, loop_demo, optimizer_demo


def test_the_demo_runs_with_no_files(gemcore):
    out = gemcore("demo --report demo.html").out
    assert "The optimiser follows the drift" in out
    assert Path("demo.html").read_text(encoding="utf-8").count("<svg") == 4


def test_the_demo_shows_what_it_says():
    recommended, best = optimizer_demo(1).charts[0].series
    assert np.median(abs(recommended.y - best.y)) < 3
    trials, operators = loop_demo(1).charts[0].series
    assert trials.y.mean() < operators.y.mean() / 10
    live, once = classifier_demo(1).charts[0].series
    assert live.y[-20:].mean() > 0.85 > once.y[-20:].mean()
