"""Prints the tables of docs/regressor-results.md."""

import argparse
import statistics
from pathlib import Path

import joblib
import numpy as np

from bench import regressor
from bench.peers.timing import seconds_per_call
from bench.regressor.rivals import WARM_UP, forest_answers, refitted_errors
from bench.regressor.streams import Stream, plant_logs, river_streams
from gemcore import StreamRegressor
from gemcore.checks import Floats
from gemcore.evaluate import RegressionScores

SEEDS = range(1000, 1005)  # the defaults were chosen on seeds below 100
DELAYS = (0, 24)
_SHUFFLED_ROWS = 500


def scores(stream: Stream, delay: int, warm_up: int) -> dict[str, float]:
    """The means over the seeds."""
    found = []
    for seed in SEEDS:
        own, model = RegressionScores(warm_up=warm_up), StreamRegressor(delay=delay, seed=seed)
        own.update(stream[1], *model.test_then_train(*stream, return_std=True))
        found.append(own.summary())
    return {name: statistics.mean(each[name] for each in found) for name in found[0]}


def against_refitting(logs: dict[str, Stream]) -> None:
    rivals, ratios = joblib.Memory("bench/results", verbose=0).cache(refitted_errors), []
    print("| Log | Delay | gemcore | Best rival | Its error | Ratio | Coverage |")
    for name, (X, y) in logs.items():
        for delay in DELAYS:
            errors = rivals(X.to_numpy(float), y.to_numpy(float), delay)
            ours, best = scores((X, y), delay, WARM_UP), min(errors, key=errors.__getitem__)
            ratios.append(ours["mae"] / errors[best])
            cells = f"{ours['mae']:.3g} | {best} | {errors[best]:.3g} | {ratios[-1]:.2f}"
            print(f"| {name} | {delay} | {cells} | {ours['coverage']:.1%} |", flush=True)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}")


def against_forest(streams: dict[str, Stream], delays: tuple[int, ...]) -> None:
    ratios = []
    print("| Stream | Delay | Error over the forest's | Rows a second | Over the forest's |")
    for name, (X, y) in streams.items():
        for delay in delays:
            warm_up = min(WARM_UP, len(y) // 10)
            answers, theirs = forest_answers(X, y.to_numpy(), delay, SEEDS[0])
            error = scores((X, y), delay, warm_up)["mae"] / np.abs(answers - y)[warm_up:].mean()
            ours = _seconds((X, y), delay)
            ratios.append((error, theirs / ours))
            cells = f"{error:.2f} | {len(y) / ours:,.0f} | {theirs / ours:.0f}×"
            print(f"| {name} | {delay} | {cells} |", flush=True)
    print("Geometric means: {:.2f}, {:.0f}×".format(*np.exp(np.log(ratios).mean(axis=0))))


def _seconds(stream: Stream, delay: int) -> float:
    return seconds_per_call(lambda: StreamRegressor(delay=delay, seed=0).test_then_train(*stream))


def with_shuffled_labels(streams: dict[str, Stream]) -> None:
    print("| Stream | R², labels in order | Shuffled within 500 rows |")
    for name, (X, y) in streams.items():
        rows = np.arange(len(y))
        draws = np.random.default_rng(SEEDS[0]).random(len(y))
        orders = rows, np.argsort(rows // _SHUFFLED_ROWS + draws)
        found = (_by_id(X.to_numpy(float), y.to_numpy(float), order) for order in orders)
        print("| {} | {:.4f} | {:.4f} |".format(name, *found), flush=True)


def _by_id(X: Floats, y: Floats, order: Floats) -> float:
    """One label comes after each row, 500 rows late on average."""
    model, said, own = StreamRegressor(seed=SEEDS[0]), [], RegressionScores(warm_up=2 * WARM_UP)
    for row in range(len(y)):
        said.append(model.remember(X[row], row).item())
        if row >= _SHUFFLED_ROWS:
            model.label(late := int(order[row - _SHUFFLED_ROWS]), y[late])
    own.update(y, said)
    return own.summary()["r2"]


def main() -> None:
    studies = ["refitting", "forest-logs", "forest-river", "shuffled"]
    parser = argparse.ArgumentParser(
        prog="python -m bench.regressor", description=regressor.__doc__
    )
    parser.add_argument("data", type=Path, help="the folder with the three logs")
    parser.add_argument("--only", nargs="+", choices=studies, default=studies)
    options = parser.parse_args()
    logs, others = plant_logs(options.data), river_streams(SEEDS[0])
    if "refitting" in options.only:
        against_refitting(logs)
    if "forest-logs" in options.only:
        against_forest(logs, DELAYS)
    if "forest-river" in options.only:
        against_forest(others, (0,))
    if "shuffled" in options.only:
        with_shuffled_labels(logs | {name: own for name, own in others.items() if "Fried" in name})


if __name__ == "__main__":
    main()
