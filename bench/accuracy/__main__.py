"""Prints the tables of docs/classifier.md."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import joblib
import numpy as np

from bench import accuracy
from bench.accuracy.forest import forest_answers
from bench.accuracy.streams import held_back_streams, load_stream, tuning_streams
from gemcore import StreamClassifier
from gemcore.checks import Floats
from gemcore.classify import live
from gemcore.classify.ensemble import Ensemble
from gemcore.classify.members import swarm
from gemcore.classify.members.mlp_bank import MlpBank
from gemcore.evaluate import ClassificationScores

FIRST_SEED = 1000  # the defaults were chosen on seeds below 100
WINDOW = 500

Learner = Callable[[Any, Any, int, int], Any]  # (X, y, block, seed) to the answers served


def ours(**options: Any) -> Learner:
    def answers(X: Any, y: Any, block: int, seed: int) -> Any:
        model = StreamClassifier(seed=seed, **options)
        if block == 1:
            return model.test_then_train(X, y)
        served = []
        for start in range(0, len(y), block):
            served += model.predict(X[start : start + block]).tolist()
            model.partial_fit(X[start : start + block], y[start : start + block])
        return served

    return answers


def without_opinions(*left_out: int) -> Any:
    """A patch under which these opinions start with no trust and can gain none."""
    whole = Ensemble.__init__

    def initialise(ensemble: Ensemble, *arguments: Any) -> None:
        whole(ensemble, *arguments)
        ensemble.trust[list(left_out)] = ensemble.covariance[list(left_out)] = 0

    return mock.patch.object(Ensemble, "__init__", initialise)


ABLATIONS = {
    "Nothing": mock.patch.dict({}),
    "The DGOA move": mock.patch.object(swarm, "dgoa_move", lambda positions, *_: positions),
    "Cloning": mock.patch.object(MlpBank, "clone"),
    "Drift alarms": mock.patch.object(live, "_ALARM_SIGMAS", 1e9),
    "The swarm": without_opinions(0),
    "The wide network": without_opinions(1),
    "The neighbours": without_opinions(2, 3, 4),
    "The latest labels": without_opinions(5, 6),
}


@dataclass
class Study:
    folder: Path
    seeds: range
    cache: joblib.Memory

    def score(self, learner: Learner, name: str, block: int = 1) -> Floats:
        """Accuracy, macro-F1 and the no-change accuracy, in %, as means over the seeds."""
        runs = []
        for seed in self.seeds:
            X, y = self.cache.cache(load_stream)(name, self.folder, seed)
            scores = ClassificationScores(warm_up=WINDOW)
            scores.update(y, learner(X, y, block, seed))
            summary = scores.summary()
            runs.append([summary[key] for key in ("accuracy", "macro_f1", "no_change_accuracy")])
        return 100 * np.mean(runs, axis=0)

    def against_forest(self, names: Iterable[str]) -> None:
        print_head("Stream", "Accuracy", "Forest", "Macro-F1", "Forest", "No-change accuracy")
        table = []
        for name in names:
            mine, forest = (
                self.score(ours(), name),
                self.score(self.cache.cache(forest_answers), name),
            )
            table.append([mine[0], forest[0], mine[1], forest[1], mine[2]])
            print_row(name, table[-1])
        print_row("**Mean**", np.mean(table, axis=0))

    def protocols(self) -> None:
        print_head("Learner", "Electricity by row", "by window", "Weather by row", "by window")
        learners = {
            "Default": ours(),
            '`method="dgoa"`': ours(method="dgoa"),
            "Forest": self.cache.cache(forest_answers),
        }
        cases = [(name, block) for name in ("Electricity", "Weather") for block in (1, WINDOW)]
        for title, learner in learners.items():
            print_row(title, [self.score(learner, *case)[0] for case in cases], digits=2)

    def ablations(self, names: list[str]) -> None:
        print_head("Left out", "Mean accuracy", "Electricity", "Weather", "Largest loss")
        table = []
        for part, patch in ABLATIONS.items():
            with patch:
                table.append(np.array([self.score(ours(), name)[0] for name in names]))
            print_row(
                part, [table[-1].mean(), *table[-1][:2], (table[0] - table[-1]).max()], digits=2
            )


def print_head(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")


def print_row(title: str, figures: Iterable[float], digits: int = 1) -> None:
    print(f"| {title} | {' | '.join(f'{figure:.{digits}f}' for figure in figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=accuracy.__doc__)
    parser.add_argument("folder", type=Path, help="holds the data files")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", help="a folder that keeps the streams and the forest's answers")
    tables = ["protocols", "tuning", "held-back", "ablations"]
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    args = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    study = Study(args.folder, seeds, joblib.Memory(args.cache, verbose=0))
    tuning = list(tuning_streams(args.folder, FIRST_SEED))
    if "protocols" in args.only:
        study.protocols()
    if "tuning" in args.only:
        study.against_forest(tuning)
    if "held-back" in args.only:
        study.against_forest(held_back_streams(args.folder, FIRST_SEED))
    if "ablations" in args.only:
        study.ablations(tuning)


if __name__ == "__main__":
    main()
