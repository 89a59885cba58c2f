"""What every model promises."""

import copy
import pickle
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

from gemcore import GemParameters, StreamClassifier, StreamOptimizer, StreamRegressor, load
from gemcore.classify import recall
from gemcore.classify.members import trees
from gemcore.problems import DriftingClasses


@dataclass
class Kind:
    new: Callable
    batches: Callable
    learn: Callable
    read: Callable

    def trained(self, batches, model=None, **options):
        model = model or self.new(**{"seed": 0} | options)
        for X, y in batches:
            self.learn(model, X, y)
        return model


def plant_batches(count):
    rng = np.random.default_rng(0)
    for batch in range(count):
        if batch % 3 == 0:
            optimum = rng.uniform(-3, 3, 4)
        X = rng.uniform(-5, 5, (120, 4))
        yield X, ((X - optimum) ** 2).sum(axis=1) + rng.normal(size=120)


def sensor_batches(count):
    rng = np.random.default_rng(0)
    for batch in range(count):
        X = rng.normal(size=(400, 4))
        yield X, np.sin(X[:, 0]) + X[:, 1 + batch // 5 % 2] + rng.normal(0, 0.1, 400)


def optimizer(method):
    def new(**options):
        return StreamOptimizer(method=method, parameters=GemParameters(archive_size=2), **options)

    def read(model, X):
        return np.concatenate([model.recommend().x, *model.predict(X, return_std=True)])

    return Kind(new, plant_batches, StreamOptimizer.tell, read)


def classifier(method):
    return Kind(
        lambda **options: StreamClassifier(method=method, **options),
        lambda count: DriftingClasses(4, 3, period=1500, seed=0).batches(count * 400, 400),
        StreamClassifier.test_then_train,
        StreamClassifier.predict_proba,
    )


KINDS = {
    "optimizer": optimizer("auto"),
    "gem-ea": optimizer("gem-ea"),
    "classifier": classifier("auto"),
    "dgoa": classifier("dgoa"),
    "regressor": Kind(
        lambda threads=None, **options: StreamRegressor(delay=3, **options),
        sensor_batches,
        StreamRegressor.test_then_train,
        lambda model, X: np.concatenate(model.predict(X, return_std=True)),
    ),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture
def batches(kind):
    return list(kind.batches(8))


@pytest.fixture
def answers(kind, batches):
    return lambda model: kind.read(model, batches[0][0]).tolist()


def test_the_seed_decides_the_result(kind, batches, answers):
    first, again, other = (answers(kind.trained(batches, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_threads_change_nothing(kind, batches):
    many = np.random.default_rng(0).normal(size=(5000, 4))
    one, two = (kind.read(kind.trained(batches, threads=count), many) for count in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("stop", [0, 5])
@pytest.mark.parametrize("way", ["file", "pickle", "copy"])
def test_a_resumed_run_equals_an_unbroken_one(kind, batches, answers, way, stop, tmp_path):
    model = kind.trained(batches[:stop])
    if way == "file":
        model.save(tmp_path / "model.gem")
        resumed = load(tmp_path / "model.gem")
    else:
        resumed = pickle.loads(pickle.dumps(model)) if way == "pickle" else copy.deepcopy(model)
    assert answers(kind.trained(batches[stop:], resumed)) == answers(kind.trained(batches))


def test_reads_change_nothing(kind, batches, answers):
    model = kind.new(seed=0)
    for batch in batches:
        answers(kind.trained([batch], model))
    assert answers(model) == answers(kind.trained(batches))


def test_inputs_are_neither_changed_nor_kept(kind, batches, answers):
    model = kind.new(seed=0)
    for X, y in batches:
        own_X, own_y = X.copy(), y.copy()
        kind.learn(model, own_X, own_y)
        kind.read(model, own_X)
        assert (own_X == X).all()
        assert (own_y == y).all()
        own_X[:], own_y[:] = 0, 0
    assert answers(model) == answers(kind.trained(batches))


def test_the_layout_of_an_array_changes_nothing(kind, batches, answers):
    awkward = [(np.asfortranarray(X), np.repeat(y, 2)[::2]) for X, y in batches]
    for X, y in awkward:
        X.flags.writeable = y.flags.writeable = False
    assert answers(kind.trained(awkward)) == answers(kind.trained(batches))


@pytest.mark.parametrize("fault", ["infinity", "columns", "rows"])
def test_a_failed_call_changes_nothing(kind, batches, answers, fault):
    model, (X, y) = kind.trained(batches[:4]), batches[4]
    late_infinity = np.vstack([X[:-1], [0, np.inf, 0, 0]])
    with pytest.raises(ValueError, match=r"X|rows"):
        kind.learn(model, {"infinity": late_infinity, "columns": X[:, :3], "rows": X[1:]}[fault], y)
    assert answers(kind.trained(batches[4:], model)) == answers(kind.trained(batches))


def test_memory_is_bounded(kind, monkeypatch):
    # The classifier's stores are made small enough to fill early, as the optimiser's archive is.
    monkeypatch.setattr(recall, "MOST_CONCEPTS", 2)
    monkeypatch.setattr(trees, "_MOST_TREES", 16)
    monkeypatch.setattr(trees, "_MOST_UNTRUSTED", 16)
    for member in (trees.LongTrees, trees.ConceptTrees):
        monkeypatch.setattr(member, "most_rows", 1024)
    model, held = kind.new(seed=0), []
    tracemalloc.start()
    try:
        for X, y in kind.batches(180):
            kind.learn(model, X, y)
            held.append(len(pickle.dumps(model)))
        leaked = tracemalloc.get_traced_memory()[0] - held[-1]
    finally:
        tracemalloc.stop()
    assert max(held[150:]) < 1.05 * max(held[:120])
    assert leaked < 3e6


def test_knowledge_survives_without_the_cache(kind, batches, monkeypatch):
    model, (X, y) = kind.trained(batches[:7]), batches[7]
    stored = pickle.dumps(model)
    monkeypatch.setattr("gemcore.checkpoint.file.__version__", "later")
    resumed = pickle.loads(stored)
    assert resumed.rows_seen == model.rows_seen
    before, after = (np.mean(np.abs(each.predict(X) - y)) for each in (model, resumed))
    assert after <= 1.25 * before


def arrays_in(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict) and "$array" in value:
            yield key, value["$array"]
        elif isinstance(value, dict | list):
            yield from arrays_in(value)


def test_a_checkpoint_with_an_edited_shape_is_refused_or_still_works(kind, batches):
    restore, (document, arrays, foreign) = kind.trained(batches[:7]).__reduce_ex__(5)
    refused, places = 0, list(arrays_in(document))
    for _, at in places:
        for edited in (arrays[at][:-1], arrays[at][..., :-1], arrays[at][None]):
            try:
                model = restore(document, [*arrays[:at], edited, *arrays[at + 1 :]], foreign)
            except ValueError, TypeError:
                refused += 1
            else:
                assert np.isfinite(kind.read(kind.trained(batches[7:], model), batches[0][0])).all()
    assert refused > 2 * len(places)


def test_threads_that_read_and_save_change_nothing(kind, answers, tmp_path):
    batches = list(kind.batches(20))
    model, rows = kind.trained(batches[:1]), len(batches[0][0])

    def save():
        model.save(tmp_path / "model.gem")
        saved = load(tmp_path / "model.gem")
        assert saved.rows_seen % rows == 0
        answers(saved)

    def repeat(action):
        action()
        while not learning.done():
            action()

    with ThreadPoolExecutor(3) as pool:
        learning = pool.submit(kind.trained, batches[1:], model)
        others = [pool.submit(repeat, each) for each in (save, lambda: answers(model))]
    assert [each.result() for each in others] == [None, None]
    assert answers(learning.result()) == answers(kind.trained(batches))


def test_two_threads_that_teach_lose_no_row(kind, batches):
    model = kind.new(seed=0)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(kind.trained, [batches] * 2, [model] * 2))
    assert model.rows_seen == 2 * sum(len(y) for _, y in batches)


class Named(StreamClassifier):
    def __init__(self, name):
        super().__init__(seed=0)
        self.name = name


def test_a_users_subclass_keeps_its_type_and_attributes_in_a_pickle():
    resumed = pickle.loads(pickle.dumps(Named("pump").partial_fit([[1.0]], ["worn"])))
    assert (type(resumed), resumed.name, resumed.predict([1.0])) == (Named, "pump", ["worn"])


def test_there_is_no_fit_and_the_error_says_what_to_call(kind):
    assert not hasattr(kind.new(), "fit")
    with pytest.raises(AttributeError, match=r"call (tell|partial_fit.*integrations.sklearn)"):
        kind.new().fit([[1.0]], [1.0])
