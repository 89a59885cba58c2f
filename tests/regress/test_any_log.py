"""Random logs with everything awkward in them give finite answers, and resume exactly."""

import pickle

import numpy as np
import pytest

from gemcore import StreamOptimizer
from plants import delayed, wandering


def random_log(rng):
    rows, unit = int(rng.choice([40, 300, 1500])), 10.0 ** rng.choice([-40, -3, 0, 6, 40])
    columns = wandering(rng, (rows, 4), rng.choice([0, 0.9, 0.999]))
    columns = columns[np.arange(rows) // (hold := rng.choice([1, 1, 25])) * hold]
    columns[: rng.integers(rows), rng.integers(4)] = rng.choice([0, 1, np.nan])
    a, b, c, d = np.nan_to_num(columns).T
    kinds = np.minimum(rng.integers(4, size=rows), np.arange(rows) * 5 // rows)
    y = delayed((a - 0.3) ** 2 + a * c + b, rng.integers(4), rng.integers(4)) + kinds + np.sin(d)
    y += rng.choice([0, 0.1, 3]) * rng.standard_t(rng.choice([1.5, 30]), rows)
    y[rng.integers(rows) :] *= rng.choice([1, -1, 100, 0])
    y = unit * (y.round() if rng.random() < 0.2 else y)
    y[rng.random(rows) < rng.choice([0, 0.1, 0.9])] = np.nan
    columns[rng.random(columns.shape) < rng.choice([0, 0.05])] = np.nan
    X = {"a": columns[:, 0] * unit, "b": columns[:, 1] + 1e6, "kind": np.array(list("pqrs"))[kinds]}
    time = rng.choice([1, 1, 1, 0, 500], rows).cumsum() if rng.random() < 0.5 else np.arange(rows)
    return X, y, columns[:, 2:], np.where(rng.random(rows) < 0.5, a, np.nan), time


@pytest.mark.parametrize("seed", range(16))
def test_answers_are_finite_and_a_resumed_model_agrees(seed):
    rng = np.random.default_rng(seed)
    X, y, context, other, time = random_log(rng)
    cuts = np.unique(np.append(rng.integers(len(y), size=10), np.arange(rng.integers(6))))
    model = twin = StreamOptimizer(seed=seed)
    for rows in np.split(np.arange(len(y)), cuts):
        twin, settings = pickle.loads(pickle.dumps(model)), {name: X[name][rows] for name in X}
        for each in (model, twin):
            each.tell(settings, y[rows], context[rows], {"other": other[rows]}, time=time[rows])
        if not model.rows_seen or np.isnan(model._learned.seen[:, :2]).any():
            continue
        best, again = model.recommend(), twin.recommend()
        assert (best.settings, best.gain_interval) == (again.settings, again.gain_interval)
        assert np.isfinite([*best.x[:2], best.predicted, best.std, *best.gain_interval]).all()
        assert best.gain_interval[0] <= best.gain <= best.gain_interval[1]
