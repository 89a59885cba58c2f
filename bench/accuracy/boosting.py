"""LightGBM with its defaults, refitted on all the rows whose labels have come."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from gemcore.checks import Floats

REFIT_ROWS = 2000


def with_categories(X: pd.DataFrame) -> pd.DataFrame:
    text = X.select_dtypes(exclude=["number", "bool"])
    return X.astype(dict.fromkeys(text, "category")).set_axis(range(X.shape[1]), axis=1)


def fitted(X: pd.DataFrame, y: Any, seed: int) -> lightgbm.LGBMClassifier:
    return lightgbm.LGBMClassifier(random_state=seed, n_jobs=1, verbose=-1).fit(X, y)


def refitted_probabilities(X: pd.DataFrame, y: Any, delay: int, seed: int) -> Floats:
    """A column for each class, sorted. The rows before the first fit get 0."""
    X, classes = with_categories(X), np.unique(y)
    chances = np.zeros((len(y), len(classes)))
    for start in range(REFIT_ROWS, len(y), REFIT_ROWS):
        model = fitted(X[: start - delay], y[: start - delay], seed)
        part, known = slice(start, start + REFIT_ROWS), classes.searchsorted(model.classes_)
        chances[part, known] = model.predict_proba(X[part])[:, : len(known)]
    return chances
