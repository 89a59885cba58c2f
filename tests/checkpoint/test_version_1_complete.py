"""Every class that format 1 stored opens, from files and pickles that gemcore 0.1.0 wrote."""

import ast
import datetime
import importlib
import json
import pickle
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from examples import run_examples
from gemcore import Categorical, GemParameters, Integer, load
from gemcore.checkpoint import Saveable, format_1, state
from gemcore.cli import main
from gemcore.tables import TableReader
from logs import CLASSIFY, OPTIMIZE, log
from plants import bowl_rows

ARCHIVE = Path(__file__).with_name("v1-complete.zip")
STORED_CLASSES = {
    "": "Fleet StreamClassifier StreamOptimizer",
    "classify.": "Backlog Block ClassWeights Committee Encoder History Labels LiveMethod Memory "
    "PaperMethod Record RowWeights",
    "cli.": "ClassifyJob OptimizeJob Parts Plant Run Scoreboard Written",
    "drift.": "ErrorDrift InputDrift",
    "evaluate.": "ClassificationScores",
    "optimize.": "Blend Bowls CategoricalVariable Committee Elite Forecaster GemParameters Group "
    "KernelModel KernelTuning Memory Network NumericVariable Record Regime Rows Sample Space "
    "Surface Tracker",
    "report.": "OptimizationHistory",
    "search.": "DE DGOA GOA",
    "tables.": "Bookmark Column Position",
}
PAGES_WITH_EXAMPLES = (
    "README api checkpoints classifier cli files gem-ea many-streams minimize optimizer"
)
COMMANDS = {
    "advice": OPTIMIZE + ",fuel,gear --integer gear --context air,state --limit smoke<=9",
    "advice-by": OPTIMIZE + " --context air --by machine --batch 20 --method gem-ea",
    "labels": CLASSIFY + " --delay 7 --balanced --history --json",
    "labels-by": CLASSIFY + " --by machine --json",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("v1"))
    return folder


@pytest.fixture(params=["file", "pickle", "saved again"])
def opened(request, folder, tmp_path):
    def open_model(name):
        if request.param == "pickle":
            return pickle.loads((folder / f"{name}.pickle").read_bytes())
        model = load(folder / f"{name}.gem")
        if request.param == "saved again":
            model.save(tmp_path / "again.gem")
            model = load(tmp_path / "again.gem")
        return model

    return open_model


def test_every_stored_class_has_a_fixture(folder):
    found = set()
    for path in folder.glob("*.gem"):
        with zipfile.ZipFile(path) as file:
            found.update(re.findall(r'"object": \["([^"]+)"', file.read("state.json").decode()))
    assert found == {p + name for p, names in STORED_CLASSES.items() for name in names.split()}

    def public_subclasses(base):
        for kind in base.__subclasses__():
            if kind.__module__.startswith("gemcore.") and not kind.__name__.startswith("_"):
                yield kind.__name__
            yield from public_subclasses(kind)

    opened = {type(load(path)).__name__ for path in folder.glob("*.gem")}
    newer = {"StreamRegressor", "RegressionScores"}  # no release has written these yet
    for name, package in state.PACKAGES.items():
        getattr(importlib.import_module(f"gemcore.{package}"), name)
    assert opened | newer == set(state.PACKAGES) == set(public_subclasses(Saveable))


def test_the_reader_of_format_1_imports_no_model():
    nodes = ast.walk(ast.parse(Path(format_1.__file__).read_text()))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {name for name in modules if "gemcore" in name} == {"gemcore.checkpoint.codec"}


@pytest.mark.parametrize(("method", "within"), [("auto", 0.1), ("gem-ea", 0.6)])
def test_an_optimiser_keeps_its_skill_and_recalls_its_regimes(opened, folder, rng, method, within):
    model, old = opened(f"regimes-{method}"), np.load(folder / f"regimes-{method}.npz")
    truth = ((old["X"] - [-3, 2]) ** 2).sum(axis=1)
    before, after = (np.abs(y - truth).mean() for y in (old["predicted"], model.predict(old["X"])))
    assert after < 1.25 * before
    assert (model.rows_seen, model.recommend().regime) == (600, old["regime"])
    for regime, optimum in ((0, [2, -3]), (2, [3, 3])):
        update = model.tell(*bowl_rows(rng, 50, optimum, noise=0.3))
        assert (update.drifted, update.recalled, update.regime) == (True, True, regime)
        assert model.recommend().x == pytest.approx(optimum, abs=within)
        model.tell(*bowl_rows(rng, 50, optimum, noise=0.3))


def test_an_optimiser_keeps_its_options_categories_and_outcomes(opened):
    model = opened("plant")
    best = model.recommend({"shift": "night"}, limits={"smoke": (None, 3)})
    assert best.settings == {"air": pytest.approx(7, abs=0.3), "pumps": 4, "fuel": "oil"}
    assert best.outcomes == pytest.approx({"smoke": 2, "never": np.nan}, abs=0.3, nan_ok=True)
    assert model._learned.process.tracker.parameters.archive_size == 7
    model.tell({"air": 7, "pumps": 4, "fuel": "peat"}, 0, {"shift": "day"})
    assert model.rows_seen == 301


@pytest.mark.parametrize("name", ["untold", "no-category-yet"])
def test_categories_that_had_no_value_yet_can_get_one(opened, rng, name):
    model, a, b = opened(name), rng.random(200), rng.choice(["p", "q"], 200)
    model.tell({"a": a, "b": b, "c": [1] * 200}, (a - 0.3) ** 2 + 0.1 * (b == "p"))
    assert model.recommend().x[:2].tolist() == [pytest.approx(0.3, abs=0.05), "q"]


@pytest.mark.parametrize("name", ["late", "weighted", "dgoa", "goa"])
def test_a_classifier_answers_and_learns_as_it_did(opened, folder, name):
    model, old = opened(f"classifier-{name}"), np.load(folder / f"classifier-{name}.npz")
    X = {column: values[300:] for column, values in np.load(folder / "rows.npz").items()}
    y = X.pop("y")
    assert model.predict_proba(X) == pytest.approx(old["now"], abs=1e-4)
    np.testing.assert_array_equal(model.trace["error"], old["error"])
    later = model.test_then_train(X, y, return_proba=True)[1]
    # Rounding differs between processors, and a search for the next window's rates amplifies it.
    # Late labels are weighed by a better rule than in 0.1, which shows from the first that is due.
    same = 1 if name == "late" else 20
    assert later[:same] == pytest.approx(old["later"][:same], abs=2e-3)
    assert (later.argmax(axis=1) == old["later"].argmax(axis=1)).mean() > 0.85
    assert model.rows_seen == 400


def test_odd_labels_and_an_untrained_classifier(opened):
    labels = [datetime.date(2024, 1, 1), (1, "a"), b"raw", frozenset([1]), 2.5]
    assert opened("odd-labels").classes_.tolist() == labels
    served = opened("untrained").test_then_train(np.zeros((5, 1)), list("aaaaa"))
    assert served.tolist() == ["", "", "", "", "a"]


def test_a_fleet(opened):
    best = opened("fleet").recommend()
    assert {key: each.x[0] for key, each in best.items()} == pytest.approx(
        {"pump": 0.2, 7: 0.7}, abs=0.02
    )


@pytest.mark.parametrize("name", ["DE", "GOA", "DGOA"])
def test_a_searcher_goes_on(opened, folder, name):
    searcher = opened(name)
    for _ in range(3):
        searcher.tell(np.square(searcher.ask()).sum(axis=1))
    assert searcher.ask() == pytest.approx(np.load(folder / f"{name}.npz")["asked"], abs=1e-6)


def test_detectors_scores_and_histories(opened, folder, rng):
    assert opened("errors").update(rng.random(500) < 0.3) > 0
    assert opened("inputs").update(rng.normal(3, 1, (200, 2))) > 0
    scores, y = opened("scores"), np.load(folder / "rows.npz")["y"]
    scores.update(y[300:], y[299:-1])
    old = dict(np.load(folder / "scores.npz"))
    assert {name: scores.summary()[name] for name in old} == old
    history, old = opened("history"), np.load(folder / "history.npz")
    np.testing.assert_array_equal(
        [history.column("predicted"), history.setting(0)], [*old.values()]
    )


def test_pickles_of_wrappers_and_plain_objects(folder):
    estimator, river_model = pickle.loads((folder / "wrappers.pickle").read_bytes())
    assert estimator.predict([[-2.0], [2.0]]).tolist() == [False, True]
    assert river_model.predict_one({"a": 2.0}) is True
    bookmark, *options, best = pickle.loads((folder / "plain.pickle").read_bytes())
    assert options == [GemParameters(anchors=2), Integer(1, 3), Categorical(["a"])]
    assert best.x == pytest.approx([-3, 2], abs=0.1)
    with TableReader(folder / "log.csv") as reader:
        assert reader.resume(bookmark)
        assert sum(len(rows["air"]) for rows in reader.batches()) == 70


@pytest.mark.parametrize("name", COMMANDS)
def test_a_run_goes_on_and_its_output_keeps_its_columns(
    folder, tmp_path, monkeypatch, capsys, name
):
    monkeypatch.chdir(tmp_path)
    for file in (f"{name}.gem", f"{name}.csv"):
        shutil.copy(folder / file, file)
    before = Path(f"{name}.csv").read_text().splitlines()
    for rows in (250, 300):
        Path("log.csv").write_text(log(rows))
        assert main(f"{COMMANDS[name]} --state {name}.gem -o {name}.csv".split()) == 0
    after, out = Path(f"{name}.csv").read_text().splitlines(), capsys.readouterr().out
    assert after[: len(before) - 2] == before[:-2]
    assert {line.count(",") for line in after} == {before[0].count(",")}
    numbers = [int(line.split(",")[0]) for line in after[1:]]
    assert len(set(numbers)) == len(numbers)
    assert max(numbers) == 300
    if "labels" in name:
        assert json.loads(out.splitlines()[-1])["rows"] == len(numbers) == 300


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES.split())
def test_the_examples_of_the_released_manual_run(folder, page, tmp_path, monkeypatch):
    run_examples(folder / f"{page}.md", tmp_path, monkeypatch)
