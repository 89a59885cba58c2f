"""Other ways to predict a number whose true value is known `delay` rows late."""

import time
import warnings
from collections import deque

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from river import forest, preprocessing
from sklearn.linear_model import Ridge

from gemcore.checks import Floats

WARM_UP, _REFIT_ROWS = 500, 250


def refitted_errors(x: Floats, y: Floats, delay: int) -> dict[str, float]:
    """After the warm-up. "With lags" adds the latest known outcome, and the inputs' changes."""
    x = (x - x[:WARM_UP].mean(axis=0)) / x[:WARM_UP].std(axis=0)
    known = np.maximum(np.arange(len(y)) - delay - 1, 0)
    lagged, trees = (
        np.column_stack([x, x - x[known], y[known]]),
        LGBMRegressor(verbose=-1, n_jobs=1),
    )
    answers = {"last value": y[known][WARM_UP:]}
    for name, model, inputs in (
        ("LightGBM", trees, x),
        ("LightGBM with lags", trees, lagged),
        ("ridge with lags", Ridge(), lagged),
    ):
        parts = []
        for start in range(WARM_UP, len(y), _REFIT_ROWS):
            with warnings.catch_warnings(action="ignore"):
                model.fit(inputs[: start - delay], y[: start - delay])
                parts.append(model.predict(inputs[start : start + _REFIT_ROWS]))
        answers[name] = np.concatenate(parts)
    return {name: float(np.abs(said - y[WARM_UP:]).mean()) for name, said in answers.items()}


def forest_answers(X: pd.DataFrame, y: Floats, delay: int, seed: int) -> tuple[Floats, float]:
    """Of river's `ARFRegressor` after a scaler, as river's manual has it; and the seconds taken."""
    rows = pd.get_dummies(X).astype(float).rename(columns=str).to_dict("records")
    model = preprocessing.StandardScaler() | forest.ARFRegressor(seed=seed)
    answers, waiting, start = [], deque(), time.perf_counter()
    for row, outcome in zip(rows, y.tolist(), strict=True):
        answers.append(model.predict_one(row))
        waiting.append((row, outcome))
        if len(waiting) > delay:
            model.learn_one(*waiting.popleft())
    return np.array(answers), time.perf_counter() - start
