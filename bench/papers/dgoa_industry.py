"""DGOA experiments 4 and 6: three industrial streams, also against refitted batch learners."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.papers.classifying import by_window, classifier, measure, read_stream, score_table
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task

STREAMS = ["C-MAPSS", "SKAB", "Card fraud"]
BATCH_LEARNERS = ["random forest", "svm", "gradient boosting"]
KEPT_WINDOWS = 10


class Refitted:
    """One of scikit-learn's learners at its defaults, fitted afresh to the latest rows."""

    def __init__(self, name: str, seed: int) -> None:
        from sklearn import ensemble, pipeline, preprocessing, svm

        self.learner = {
            "random forest": ensemble.RandomForestClassifier(random_state=seed),
            "svm": pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC()),
            "gradient boosting": ensemble.HistGradientBoostingClassifier(random_state=seed),
        }[name]
        self.batches: list[tuple[np.ndarray, np.ndarray]] = []

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> None:
        from sklearn.dummy import DummyClassifier

        self.batches = [*self.batches, (X, y)][-KEPT_WINDOWS:]
        X, y = (np.concatenate(parts) for parts in zip(*self.batches, strict=True))
        self.fitted: Any = (self.learner if np.ptp(y) else DummyClassifier()).fit(X, y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.fitted.predict(X)


def tasks(settings: Settings) -> Iterator[Task]:
    for stream in STREAMS:
        for protocol in ("row", "window"):
            for method in ["dgoa", "auto"] + BATCH_LEARNERS * (protocol == "window"):
                for seed in settings.seeds(1 if method in BATCH_LEARNERS else 5):
                    yield {"stream": stream, "protocol": protocol, "method": method, "seed": seed}


def run(settings: Settings, stream: str, protocol: str, method: str, seed: int) -> Task:
    X, y = read_stream(settings, stream)
    model = (Refitted if method in BATCH_LEARNERS else classifier)(method, seed)
    if protocol == "row":
        return measure(lambda: model.test_then_train(X, y), y)
    return measure(lambda: by_window(model, X, y), y)


def report(settings: Settings, results: pd.DataFrame) -> None:
    for stream, runs in results.groupby("stream", sort=False):
        scores = "accuracy", "precision", "recall", "macro_f1"
        title = f"{stream}; by row, the last label scores {runs.no_change_accuracy.mean():.2f}"
        print_table(title, score_table(runs, ["protocol", "method"], *scores), ".4g")
