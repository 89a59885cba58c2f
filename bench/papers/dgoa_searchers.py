"""DGOA experiments 1 and 10: other searchers in DGOA's place, on Electricity."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from bench.papers.classifying import classifier, measure, read_stream, score_table
from bench.papers.output import plot, print_table
from bench.papers.runner import Settings, Task
from bench.papers.searchers import SEARCHERS, TRIALS
from gemcore.checks import Floats
from gemcore.search import Searcher


class Watched:
    """Keeps the losses of each window's trials."""

    def __init__(self, searcher: Searcher) -> None:
        self.searcher, self.ask = searcher, searcher.ask
        self.windows: list[list[float]] = [[]]

    def __deepcopy__(self, _: object) -> Self:
        return self  # the classifier copies its searcher, and this one must be read afterwards

    def tell(self, values: Floats) -> None:
        self.windows[-1].extend(values)
        self.searcher.tell(values)

    def restart(self, severity: float) -> None:
        self.windows.append([])
        self.searcher.restart(severity)

    def trials_to_converge(self) -> float:
        """The mean number of trials until a loss is within 1% of its window's lowest."""
        windows = [np.array(losses[:TRIALS]) for losses in self.windows]
        return np.mean([1 + np.argmax(each <= 1.01 * np.nanmin(each)) for each in windows])


def tasks(settings: Settings) -> Iterator[Task]:
    for seed in settings.seeds(10):
        for searcher in SEARCHERS:
            yield {"searcher": searcher, "seed": seed}


def run(settings: Settings, searcher: str, seed: int) -> Task:
    X, y = read_stream(settings)
    watched = Watched(SEARCHERS[searcher](seed))
    model = classifier(searcher, seed, searcher=watched)
    return measure(lambda: model.test_then_train(X, y), y) | {
        "loss": model.trace["loss"].mean(),
        "trials_to_converge": watched.trials_to_converge(),
    }


def report(settings: Settings, results: pd.DataFrame) -> None:
    groups = results.groupby("searcher", sort=False)
    accuracies = results.pivot_table("accuracy", "seed", "searcher", sort=False)
    table = score_table(results, ["searcher"]).join(groups[["loss", "trials_to_converge"]].mean())
    for rival in accuracies.columns.drop("dgoa") if "dgoa" in accuracies else []:
        # Paired, since a seed gives every searcher the same first weights.
        test = stats.ttest_rel(accuracies["dgoa"], accuracies[rival], nan_policy="omit")
        table.loc[rival, ["t", "p"]] = test.statistic, test.pvalue
    print_table("Electricity by row; t is positive where DGOA is the more accurate", table)
    unchanged = results.no_change_accuracy.mean()
    print(f"\nRepeating the last label scores {unchanged:.2f}.")
    with plot(settings, "dgoa-searchers", (7.5, 2.6)) as axes:
        for position, name in enumerate(accuracies):
            axes.plot([position] * len(accuracies), accuracies[name], "o", color="C0", alpha=0.4)
        axes.axhline(89.5, color="C1", linestyle=":", label="claimed for DGOA")
        axes.axhline(unchanged, color="grey", linestyle="--", label="repeat the last label")
        axes.set_xticks(range(accuracies.shape[1]), accuracies.columns)
        axes.set_ylabel("accuracy of each run, %")
        axes.legend(loc="center left")
