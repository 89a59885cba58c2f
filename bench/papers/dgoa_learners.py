"""DGOA experiments 7 and 9: river's online tuners and drift-aware learners, on Electricity."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.papers.classifying import classifier, measure, read_stream, score_table
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task

OURS = ["dgoa", "fixed", "auto"]
# Accuracies from the paper's Table 3, for learners that river lacks.
QUOTED = {"DeepStreamEnsemble": "87.9 ± 0.33", "ATNN": "86.8 ± 0.37", "BELS": "87.2 ± 0.35"}


def river_learners(seed: int) -> dict[str, Callable[[], Any]]:
    from river import bandit, ensemble, forest, linear_model, metrics, optim, tree
    from river.model_selection import BanditClassifier, SuccessiveHalvingClassifier
    from river.preprocessing import StandardScaler

    # river has no neural classifier, so its tuners choose among logistic models.
    models = [
        linear_model.LogisticRegression(optim.Momentum(rate, momentum), intercept_lr=rate)
        for rate in (0.0001, 0.001, 0.01, 0.1)
        for momentum in (0.1, 0.5, 0.9)
    ]
    policy = bandit.EpsilonGreedy(0.1, burn_in=100, seed=seed)
    return {
        "bandit tuner": lambda: (
            StandardScaler() | BanditClassifier(models, metrics.Accuracy(), policy)
        ),
        "successive halving": lambda: (
            StandardScaler() | SuccessiveHalvingClassifier(models, metrics.Accuracy(), 60_000)
        ),
        "Hoeffding adaptive tree": lambda: tree.HoeffdingAdaptiveTreeClassifier(seed=seed),
        "ADWIN bagging": lambda: ensemble.ADWINBaggingClassifier(
            tree.HoeffdingTreeClassifier(), seed=seed
        ),
        "adaptive random forest": lambda: forest.ARFClassifier(seed=seed),
        "streaming random patches": lambda: ensemble.SRPClassifier(seed=seed),
    }


def by_row(learner: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    predicted = []
    for values, label in zip(X.tolist(), y.astype(bool).tolist(), strict=True):
        row = dict(enumerate(values))
        predicted.append(int(bool(learner.predict_one(row))))
        learner.learn_one(row, label)
    return np.array(predicted)


def tasks(settings: Settings) -> Iterator[Task]:
    for seed in settings.seeds(3):
        for method in [*OURS, *river_learners(seed)]:
            yield {"method": method, "seed": seed}


def run(settings: Settings, method: str, seed: int) -> Task:
    X, y = read_stream(settings)
    if method in OURS:
        return measure(lambda: classifier(method, seed).test_then_train(X, y), y)
    learner = river_learners(seed)[method]()
    return measure(lambda: by_row(learner, X, y), y)


def report(settings: Settings, results: pd.DataFrame) -> None:
    table = score_table(results, ["method"]).astype(object)
    for name, accuracy in QUOTED.items():
        table.loc[f"{name} (quoted)", "accuracy"] = accuracy
    print_table("Electricity by row", table)
