import numpy as np
import pytest

from gemcore import StreamOptimizer
from gemcore.evaluate import Track, paper_ratio, track, track_controls
from gemcore.problems import SDDObench


def flags(text):
    return np.array([mark == "x" for mark in text])


def test_scores_and_detections():
    errors = np.arange(8.0)
    by_generation = np.column_stack([errors + 4, errors])
    run = Track(errors, by_generation, flags("...x...x"), flags(".x..x..."), flags("..xx..x."))
    assert (run.offline_error, run.tracking_error, run.online_error) == (5, 3.5, 5.5)
    assert (run.detections(within=2), run.detections(within=3)) == (1, 2)


def test_the_paper_ratio_is_floored():
    assert paper_ratio([0, 40], [1, 4]) == pytest.approx(1)


def test_controls_and_changes():
    problem = SDDObench("F4", "D3", 2, environments=3)
    batches = list(problem.batches("published"))
    controls = track_controls(problem, batches)
    X, y = np.vstack([b.X for b in batches[-4:]]), np.hstack([b.y for b in batches[-4:]])
    assert controls["centre"].errors[[0, -1]] == pytest.approx([0, 2 * 2.048**2])
    assert controls["best row"].errors[-1] == y.min()
    assert controls["elite mean"].errors[-1] == batches[-1].landscape(
        X[y.argsort()[:10]].mean(axis=0)
    )
    run = track(StreamOptimizer(problem.bounds, seed=0), batches)
    assert np.flatnonzero(run.changed).tolist() == np.flatnonzero(run.alarms).tolist() == [4]
