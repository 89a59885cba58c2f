"""DGOA experiment 2 and Figure 4: a stationary stream against one that drifts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.papers.classifying import WINDOW, classifier, measure, score_table
from bench.papers.output import plot, print_table
from bench.papers.runner import Settings, Task
from gemcore.problems import DriftingClasses

PERIOD = 15 * WINDOW
METHODS = {"dgoa": "DGOA", "fixed": "fixed rates", "auto": "the default"}
TRACES = {
    "learning_rate": "rate η",
    "momentum": "momentum μ",
    "step": "step Δ",
    "attraction": "attraction c",
}


def tasks(settings: Settings) -> Iterator[Task]:
    for seed in settings.seeds(10):
        for drift in ("none", "abrupt", "incremental"):
            for method in METHODS:
                yield {"drift": drift, "method": method, "seed": seed}


def run(settings: Settings, drift: str, method: str, seed: int) -> Task:
    stream = DriftingClasses(drift=drift, period=PERIOD, seed=seed)
    X, y = stream.take(PERIOD + 5 * WINDOW if settings.quick else 3 * PERIOD)
    model = classifier(method, seed)
    scores = measure(lambda: model.test_then_train(X, y), y)
    trace = {name: model.trace[name] for name in ("error", "severity", *TRACES)}
    return scores | trace | {"alarms": 100 * np.mean(trace["severity"] > 0)}


def report(settings: Settings, results: pd.DataFrame) -> None:
    table = score_table(results, ["drift", "method"], "accuracy", "alarms")
    means = results.groupby(["drift", "method"]).accuracy.mean()
    table["drop"] = means.rsub(means["none"], level="method")
    print_table("By row. Alarms are for 100 windows; the drop is from the stationary stream", table)
    abrupt = results[results.drift == "abrupt"]
    first = abrupt[abrupt.method == "dgoa"].iloc[0]
    windows = np.arange(1, len(first.error) + 1)
    with plot(
        settings, "dgoa-drift", (7.5, 6), nrows=5, sharex=True, height_ratios=[2, 1, 1, 1, 1]
    ) as panels:
        for method, label in METHODS.items():
            errors = np.mean(abrupt.error[abrupt.method == method].tolist(), axis=0)
            panels[0].plot(windows, 100 * errors, label=label)
        panels[0].set_ylabel("mean error, %")
        panels[0].legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
        for axes, (name, label) in zip(panels[1:], TRACES.items(), strict=True):
            axes.plot(windows, first[name], ".-")
            axes.set_ylabel(label)
        for axes in panels:
            for change in windows[PERIOD // WINDOW :: PERIOD // WINDOW]:
                axes.axvspan(change - 0.5, change + 0.5, color="red", alpha=0.12, linewidth=0)
        panels[-1].set_xlabel("window (shaded: the first of a new concept)")
