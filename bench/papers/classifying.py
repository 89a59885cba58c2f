"""What the DGOA paper's classifier studies share: streams, protocols and scores."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bench.papers.output import mean_and_spread
from bench.papers.runner import Settings, Task
from bench.papers.searchers import SEARCHERS
from gemcore import StreamClassifier
from gemcore.evaluate import ClassificationScores

WINDOW = 500
FILES = {
    "Electricity": "electricity.csv",
    "C-MAPSS": "cmapss_fd001.txt",
    "SKAB": "skab.csv",
    "Card fraud": "card_fraud.csv",
}


def read_stream(settings: Settings, name: str = "Electricity") -> tuple[np.ndarray, np.ndarray]:
    """A real stream's features, and its labels as 0 and 1."""
    from bench.accuracy.streams import tuning_streams

    table, labels = tuning_streams(settings.data_file(FILES[name]).parent, 0)[name]()
    rows = slice(4 * WINDOW if settings.quick else None)
    return table.to_numpy(float)[rows], np.unique(labels, return_inverse=True)[1][rows]


def classifier(method: str, seed: int, **options: Any) -> StreamClassifier:
    """The default if `method` is "auto"; otherwise the paper's method with the searcher named."""
    if method != "auto":
        options = {"method": "dgoa", "searcher": SEARCHERS[method](seed)} | options
    return StreamClassifier(seed=seed, threads=1, **options)


def by_window(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Predict a window of rows, then learn them."""
    predicted = np.zeros_like(y)
    for start in range(0, len(y), WINDOW):
        rows = slice(start, start + WINDOW)
        if start:
            predicted[rows] = model.predict(X[rows])
        model.partial_fit(X[rows], y[rows])
    return predicted


def measure(serve: Callable[[], np.ndarray], y: np.ndarray) -> Task:
    """Scores in percent, with the first window unscored, and the processor time for 500 rows."""
    start = time.process_time()
    predicted = serve()
    seconds = time.process_time() - start
    scores = ClassificationScores(warm_up=WINDOW)
    scores.update(y, predicted)
    summary = scores.summary()
    names = "accuracy", "macro_f1", "precision", "recall", "no_change_accuracy"
    return {name: 100 * summary[name] for name in names} | {
        "ms_per_window": 1000 * seconds * WINDOW / len(y)
    }


def score_table(results: pd.DataFrame, keys: list[str], *scores: str) -> pd.DataFrame:
    groups = results.groupby(keys, sort=False)
    table = groups[list(scores or ("accuracy", "macro_f1"))].agg(mean_and_spread)
    return table.assign(ms_per_window=groups.ms_per_window.median(), runs=groups.size())
