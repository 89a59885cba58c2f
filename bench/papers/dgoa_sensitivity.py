"""DGOA experiment 5: depth, batch size and window, one at a time, on Electricity."""

from collections.abc import Iterator

import pandas as pd

from bench.papers.classifying import classifier, measure, read_stream, score_table
from bench.papers.output import print_table
from bench.papers.runner import Settings, Task

VARIATIONS = {"layers": [1, 3, 5, 7], "batch_size": [16, 64, 128], "window": [200, 800]}


def tasks(settings: Settings) -> Iterator[Task]:
    for seed in settings.seeds(3):
        for setting, values in VARIATIONS.items():
            for value in values:
                yield {"setting": setting, "value": value, "seed": seed}


def run(settings: Settings, setting: str, value: int, seed: int) -> Task:
    X, y = read_stream(settings)
    options = {"hidden": [20] * value} if setting == "layers" else {setting: value}
    model = classifier("dgoa", seed, **options)
    return measure(lambda: model.test_then_train(X, y), y)


def report(settings: Settings, results: pd.DataFrame) -> None:
    title = "By row. Unless varied: 1 layer, a batch size of 1 and a window of 500"
    print_table(title, score_table(results, ["setting", "value"]))
