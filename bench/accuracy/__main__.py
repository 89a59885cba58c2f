"""Prints the tables of docs/classifier-results.md."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import joblib
import numpy as np

from bench import accuracy
from bench.accuracy import streams
from bench.accuracy.boosting import REFIT_ROWS, fitted, refitted_probabilities, with_categories
from bench.accuracy.forest import forest_answers
from bench.accuracy.moa import moa_answers
from gemcore import StreamClassifier
from gemcore.checks import Floats
from gemcore.classify import live
from gemcore.classify.ensemble import Ensemble
from gemcore.evaluate import ClassificationScores

FIRST_SEED = 1000  # the defaults were chosen on seeds below 100
WINDOW = 500
DELAYS = 0, 500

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


def by_id(shuffled: bool) -> Learner:
    """Labels come 250 rows late, or from 0 to 500 rows late at random."""

    def answers(X: Any, y: Any, block: int, seed: int) -> Any:
        model, served, rows = StreamClassifier(seed=seed), [], np.arange(len(y))
        ages = np.random.default_rng(seed).integers(0, 501, len(y)) if shuffled else 250
        due, X = (rows + ages) // block, X.to_numpy()
        for start in range(0, len(y), block):
            served += model.remember(X[start : start + block], rows[start : start + block]).tolist()
            (arrived,) = np.nonzero(due == start // block)
            model.label(arrived, y[arrived])
        return served

    return answers


def without_opinions(*left_out: int) -> Any:
    """A patch under which these opinions start with no trust and can gain none."""
    whole = Ensemble.__init__

    def initialise(ensemble: Ensemble, *arguments: Any) -> None:
        whole(ensemble, *arguments)
        ensemble.pool.trust[list(left_out)] = ensemble.pool.covariance[list(left_out)] = 0

    return mock.patch.object(Ensemble, "__init__", initialise)


ABLATIONS = {
    "Nothing": mock.patch.dict({}),
    "Drift alarms": mock.patch.object(live, "_ALARM_SIGMAS", 1e9),
    "The swarm": without_opinions(0),
    "The wide network": without_opinions(1),
    "The neighbours": without_opinions(2, 3, 4),
    "The latest labels": without_opinions(5, 6),
    "The long trees": without_opinions(7),
    "The concept trees": without_opinions(8),
    "The recent trees": without_opinions(9),
    "The class balance": without_opinions(10),
    "The token model": without_opinions(11, 12),
}


def ranked_scores(y: Any, chances: Floats, warm_up: int) -> list[float]:
    """Log loss, accuracy in % and PR-AUC."""
    scores, classes = ClassificationScores(warm_up=warm_up), np.unique(y)
    scores.update(y, classes[chances.argmax(axis=1)], chances, classes)
    summary = scores.summary()
    return [summary["log_loss"], 100 * summary["accuracy"], summary["pr_auc"]]


def our_probabilities(X: Any, y: Any, delay: int, seed: int) -> Floats:
    return StreamClassifier(delay=delay, seed=seed).test_then_train(X, y, return_proba=True)[1]


@dataclass
class Study:
    folder: Path
    seeds: range
    cache: joblib.Memory
    with_forest: bool

    def stream(self, name: str, seed: int = FIRST_SEED) -> streams.Stream:
        return self.cache.cache(streams.load_stream)(name, self.folder, seed)

    def score(self, learner: Learner, name: str, block: int = 1, runs: int | None = None) -> Floats:
        """Accuracy and macro-F1, in %, as means over the seeds."""
        found = []
        for seed in self.seeds[:runs]:
            (X, y), scores = self.stream(name, seed), ClassificationScores(warm_up=WINDOW)
            scores.update(y, learner(X, y, block, seed))
            found.append([scores.summary()[key] for key in ("accuracy", "macro_f1")])
        return 100 * np.mean(found, axis=0)

    def protocols(self) -> None:
        print_head("Learner", "Electricity by row", "by window", "Weather by row", "by window")
        learners = {"Default": ours(), '`method="dgoa"`': ours(method="dgoa")}
        if self.with_forest:
            learners["Forest"] = self.cache.cache(forest_answers)
        cases = [(name, block) for name in ("Electricity", "Weather") for block in (1, WINDOW)]
        for title, learner in learners.items():
            print_row(title, [self.score(learner, *case)[0] for case in cases], digits=2)
        for title in ("SRP", "SAM-kNN"):
            learner = partial(self.cache.cache(moa_answers), title)
            print_row(title, [self.score(learner, *case, runs=1)[0] for case in cases], digits=2)

    def tuning(self) -> None:
        self._against_forest(streams.tuning_streams(self.folder, FIRST_SEED))

    def held_back(self) -> None:
        self._against_forest(streams.held_back_streams(self.folder, FIRST_SEED))

    def steady(self) -> None:
        """LightGBM's defaults draw nothing at random, so it runs once."""
        titles = "Log loss", "LightGBM", "Accuracy", "LightGBM", "PR-AUC", "LightGBM", "Loss ratio"
        for delay in DELAYS:
            print_head(f"Labels {delay} rows late", *titles, "Worst seed")
            ratios = []
            for name in streams.steady_streams(self.folder):
                X, y = self.stream(name)
                refitted = self.cache.cache(refitted_probabilities)(X, y, delay, FIRST_SEED)
                rival = ranked_scores(y, refitted, REFIT_ROWS)
                served = (our_probabilities(X, y, delay, seed) for seed in self.seeds)
                runs = np.array([ranked_scores(y, chances, REFIT_ROWS) for chances in served])
                ratios.append(runs[:, 0].mean() / rival[0])
                pairs = np.column_stack([runs.mean(axis=0), rival]).ravel()
                print_row(name, [*pairs, ratios[-1], runs[:, 0].max() / rival[0]], digits=3)
            print_row("**Geometric mean ratio**", [np.exp(np.log(ratios).mean())], digits=3)

    def frozen(self) -> None:
        """Both learn 70% of the rows in one call, and then predict the others."""
        print_head("Stream, held back", "Accuracy", "LightGBM")
        for name in ("adult", "occupancy"):
            X, y = self.stream(name)
            table, rows, cut = with_categories(X), np.arange(len(y)), int(0.7 * len(y))
            mixed = np.random.default_rng(FIRST_SEED).permutation(rows)
            splits = {
                "the last rows": np.split(rows, [cut]),
                "shuffled": np.split(mixed, [cut]),
                "random rows, the rest in order": map(np.sort, np.split(mixed, [cut])),
            }
            for split, (known, held) in splits.items():
                models = [StreamClassifier(seed=seed) for seed in self.seeds]
                served = [
                    m.partial_fit(X.iloc[known], y[known]).predict(X.iloc[held]) for m in models
                ]
                rival = fitted(table.iloc[known], y[known], FIRST_SEED).predict(table.iloc[held])
                print_row(
                    f"{name}, {split}", [100 * np.mean(a == y[held]) for a in (served, rival)]
                )

    def returning(self) -> None:
        """Errors in %, over the first 500 rows for which a label of the concept has come."""
        for delay in DELAYS:
            titles = "First sight", "Return", "Return, with no recall", "Once settled"
            print_head(f"Labels {delay} rows late", *titles)
            span, rows = np.arange(delay, delay + WINDOW), streams.CONCEPT_ROWS
            for name in streams.returning_streams(FIRST_SEED):
                wrong = self._mistakes(name, delay)
                with mock.patch.object(live.LiveMethod, "recalls", False):
                    forgetful = self._mistakes(name, delay)
                parts = wrong[span], wrong[2 * rows + span], forgetful[2 * rows + span]
                print_row(name, [100 * part.mean() for part in (*parts, wrong[rows - 1000 : rows])])

    def shuffled(self) -> None:
        print_head("Labels by id, 20 rows to a call", "In order", "Shuffled")
        for name in ("Electricity", "Weather", "Agrawal", "RBF", "occupancy"):
            print_row(name, [self.score(by_id(each), name, 20)[0] for each in (0, 1)], digits=2)

    def ablations(self) -> None:
        """Changes in accuracy, in points, on the tuning streams and the steady ones."""
        print_head("Left out", "Mean", "Largest loss", "Mean, late", "Largest loss, late")
        names = [*streams.tuning_streams(self.folder, 0), *streams.steady_streams(self.folder)]
        table = []
        for part, patch in ABLATIONS.items():
            with patch:
                table.append(
                    [[self.score(ours(delay=d), n, runs=2)[0] for n in names] for d in DELAYS]
                )
            change = np.subtract(table[-1], table[0])
            where = " and ".join(names[at] for at in change.argmin(axis=1))
            figures = np.column_stack([change.mean(axis=1), change.min(axis=1)]).ravel()
            print_row(f"{part} ({where})", figures, digits=2)

    def _mistakes(self, name: str, delay: int) -> Floats:
        runs = ((seed, *self.stream(name, seed)) for seed in self.seeds)
        return np.mean([np.asarray(ours(delay=delay)(X, y, 1, s)) != y for s, X, y in runs], axis=0)

    def _against_forest(self, names: Iterable[str]) -> None:
        learners = [ours(), *[self.cache.cache(forest_answers)] * self.with_forest]
        print_head("Stream", "Accuracy", "Macro-F1", *["Forest", "Forest's F1"] * self.with_forest)
        table = []
        for name in names:
            table.append(np.concatenate([self.score(learner, name) for learner in learners]))
            print_row(name, table[-1], digits=2)
        print_row("**Mean**", np.mean(table, axis=0), digits=2)


def print_head(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n|---|{'--:|' * (len(titles) - 1)}")


def print_row(title: str, figures: Iterable[float], digits: int = 1) -> None:
    print(f"| {title} | {' | '.join(f'{figure:.{digits}f}' for figure in figures)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=accuracy.__doc__)
    parser.add_argument("folder", type=Path, help="holds the data files")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", help="a folder that keeps the streams and the rivals' answers")
    parser.add_argument("--no-forest", action="store_true", help="it takes most of the time")
    tables = [
        "protocols",
        "tuning",
        "held-back",
        "steady",
        "frozen",
        "returning",
        "shuffled",
        "ablations",
    ]
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    args = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    study = Study(args.folder, seeds, joblib.Memory(args.cache, verbose=0), not args.no_forest)
    for table in args.only:
        getattr(study, table.replace("-", "_"))()


if __name__ == "__main__":
    main()
