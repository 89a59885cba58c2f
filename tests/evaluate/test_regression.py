import pickle

import numpy as np
import pandas as pd
import pytest

from gemcore.evaluate import RegressionScores


@pytest.mark.parametrize("delay", [0, 13])
def test_scores_match_pandas_however_the_rows_are_cut(rng, delay):
    y = pd.Series(1e6 + rng.normal(size=7000).cumsum()).mask(rng.random(7000) < 0.2)
    predicted, scores = y + rng.normal(size=7000), RegressionScores(warm_up=50, delay=delay)
    for rows in np.split(np.arange(7000), np.sort(rng.integers(7000, size=12))):
        scores.update(y[rows], predicted[rows], np.ones(len(rows)))
        scores = pickle.loads(pickle.dumps(scores))
    known, scored = y.shift(delay + 1), y[50:].dropna()
    errors = (predicted - y)[scored.index]
    expected = {
        "rows": len(scored),
        "mae": errors.abs().mean(),
        "r2": 1 - (errors**2).mean() / scored.var(ddof=0),
        "coverage": (errors.abs() < 1.64485).mean(),
        "last_value_mae": (known.ffill() - scored).abs().mean(),
        "mean_rmse": np.sqrt(((known.expanding().mean() - scored) ** 2).mean()),
    }
    assert {name: scores.summary()[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    curve, latest = scores.curve(), scores.latest()
    assert (len(curve["rows"]) <= 512, curve["rows"][-1]) == (True, 7000)
    assert curve["mae"].mean() == pytest.approx(expected["mae"], rel=0.02)
    assert latest["actual"].tolist() == scored[-1000:].tolist()
