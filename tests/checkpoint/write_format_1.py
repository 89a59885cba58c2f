"""How v1-complete.zip was written, by gemcore 0.1.0 (commit b999569), from that checkout's root.

It stands for the files that users have, so it is never written again. Beside each model are the
rows that it is tried on, and the answers that 0.1.0 gave.
"""

import datetime
import pickle
import shutil
import sys
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np

import gemcore
from gemcore import Categorical, Fleet, GemParameters, Integer, StreamClassifier, StreamOptimizer
from gemcore.cli import main
from gemcore.drift import ErrorDrift, InputDrift
from gemcore.evaluate import ClassificationScores
from gemcore.integrations import river, sklearn
from gemcore.report import OptimizationHistory
from gemcore.search import DE, DGOA, GOA
from gemcore.tables import TableReader
from logs import CLASSIFY, OPTIMIZE, log

rng = np.random.default_rng(0)
OPTIMA = np.array([[2.0, -3], [-3, 2], [3, 3]])
COMMANDS = {
    "advice": OPTIMIZE + ",fuel,gear --integer gear --context air,state --limit smoke<=9",
    "advice-by": OPTIMIZE + " --context air --by machine --batch 20 --method gem-ea",
    "labels": CLASSIFY + " --delay 7 --balanced --history --json",
    "labels-by": CLASSIFY + " --by machine --json",
}


def keep(name, model, **answers):
    model.save(f"{name}.gem")
    Path(f"{name}.pickle").write_bytes(pickle.dumps(model))
    if answers:
        np.savez(f"{name}.npz", **answers)


def regimes(method):
    model = StreamOptimizer([(-5, 5)] * 2, method=method, seed=0)
    history = OptimizationHistory("cost")
    for regime in (0, 1, 2, 1):
        for _ in range(3):
            X = rng.uniform(-5, 5, (50, 2))
            y = ((X - OPTIMA[regime]) ** 2).sum(axis=1) + 0.3 * rng.normal(size=50)
            history.add(y, update := model.tell(X, y), model.recommend())
    keep(f"regimes-{method}", model, X=X, predicted=model.predict(X), regime=update.regime)
    keep("history", history, predicted=history.column("predicted"), first=history.setting(0))


def plant():
    bounds = {"air": (0, 10), "pumps": Integer(1, 6), "fuel": Categorical()}
    parameters = GemParameters(archive_size=7, population=80)
    model = StreamOptimizer(bounds, maximize=True, seed=0, threads=1, parameters=parameters)
    for best, fuels in ((2, ["gas", "oil"]), (7, ["gas", "oil", "coal"])):
        for _ in range(3):
            X = {"air": rng.uniform(0, 10, 50), "pumps": rng.integers(1, 7, 50)}
            X["fuel"], shift = rng.choice(fuels, 50), rng.choice(["day", "night"], 50)
            y = 3 * (X["fuel"] == "oil") - (X["air"] - best) ** 2 - (X["pumps"] - 4) ** 2
            others = {"smoke": 9 - X["air"], "never": np.full(50, np.nan)}
            model.tell(X, y, {"shift": shift}, others)
    keep("plant", model)
    keep("untold", StreamOptimizer({"a": (0, 1), "b": Categorical(), "c": Categorical([1, 2])}))
    model = StreamOptimizer({"a": (0, 1), "b": Categorical()}, seed=0)
    model.tell({"a": (a := rng.random(60)), "b": [None] * 60}, (a - 0.3) ** 2)
    keep("no-category-yet", model)


def classifiers():
    X = {"a": rng.normal(size=400), "kind": rng.choice(["p", "q", "r"], 400)}
    X["code"], X["a"][::17] = rng.integers(3, size=400), np.nan
    y = np.where((X["a"] > 0) ^ (X["kind"] == "p"), "worn", "sound")
    first = {name: values[:300] for name, values in X.items()}
    rest = {name: values[300:] for name, values in X.items()}
    options = {
        "late": {"delay": 25, "history": True, "class_weight": "balanced"},
        "weighted": {"class_weight": {"worn": 2}, "hidden": (3, 2), "batch_size": 2},
        "dgoa": {"method": "dgoa", "hidden": 4},
        "goa": {"method": "dgoa", "hidden": 4, "searcher": GOA([(0, 1)] * 2, seed=0)},
    }
    np.savez("rows.npz", y=y, **X)
    for name, own in options.items():
        model = StreamClassifier(window=40, seed=0, categorical=["code"], **own)
        model.test_then_train(first, y[:300], rng.uniform(1, 2, 300))
        keep(name := f"classifier-{name}", model)
        now, error = model.predict_proba(rest), model.trace["error"]
        later = model.test_then_train(rest, y[300:], return_proba=True)[1]
        np.savez(f"{name}.npz", now=now, later=later, error=error)
    labels = [datetime.date(2024, 1, 1), (1, "a"), b"raw", frozenset([1]), 2.5]
    keep("odd-labels", StreamClassifier(seed=0).partial_fit(np.eye(5), labels))
    keep("untrained", StreamClassifier(delay=3, seed=0))

    numbers = np.nan_to_num(X["a"])[:, None]
    wrapped = [sklearn.StreamClassifier(random_state=0).fit(numbers, numbers[:, 0] > 0)]
    wrapped.append(river.StreamClassifier(seed=0))
    for value in numbers[:, 0].tolist():
        wrapped[1].learn_one({"a": value}, value > 0)
    Path("wrappers.pickle").write_bytes(pickle.dumps(wrapped))
    scores = ClassificationScores(warm_up=5, delay=4)
    scores.update(y[:300], y[1:301], np.full((300, 2), 0.5), ["sound", "worn"])
    keep("scores", scores)
    scores.update(y[300:], y[299:-1])
    np.savez("scores.npz", **scores.summary())


def small_parts():
    fleet, X = Fleet(StreamOptimizer([(0, 1)], seed=0)), rng.random((120, 1))
    fleet.tell(X, (X[:, 0] - [0.2, 0.7] * 60) ** 2, by=["pump", 7] * 60)
    keep("fleet", fleet)
    for kind in (DE, GOA, DGOA):
        searcher = kind([(-1, 1)] * 3, seed=0)
        for turn in range(6):
            if turn == 3:
                keep(kind.__name__, searcher)
            searcher.tell(np.square(searcher.ask()).sum(axis=1))
        np.savez(f"{kind.__name__}.npz", asked=searcher.ask())
    errors, inputs = ErrorDrift(sigmas=4), InputDrift()
    for _ in range(5):
        errors.update(rng.random(500) < 0.05)
        inputs.update(rng.normal(size=(200, 2)))
    keep("errors", errors)
    keep("inputs", inputs)


def runs():
    Path("log.csv").write_text(log(170)[:-1])  # its last line has no end
    for name, command in COMMANDS.items():
        assert main(f"{command} --state {name}.gem -o {name}.csv".split()) == 0
    with TableReader("log.csv") as reader:
        next(reader.batches(rows=100))
        plain = [reader.bookmark(), GemParameters(anchors=2), Integer(1, 3), Categorical(["a"])]
    optimizer = gemcore.load("regimes-auto.gem")
    Path("plain.pickle").write_bytes(pickle.dumps([*plain, optimizer.recommend()]))


if __name__ == "__main__":
    assert gemcore.__version__ == "0.1.0"
    pages = [Path("README.md").resolve(), *Path("docs").resolve().glob("*.md")]
    with (
        zipfile.ZipFile(sys.argv[1], "x") as archive,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
    ):
        for page in pages:
            shutil.copy(page, page.name)
        regimes("gem-ea")
        regimes("auto")
        plant()
        classifiers()
        small_parts()
        runs()
        for path in sorted(Path().iterdir()):
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_LZMA)
