"""Ctrl-C at any moment leaves a model that has learned exactly its first `rows_seen` rows."""

import pickle
import sys
from inspect import CO_GENERATOR
from signal import SIGINT, default_int_handler, raise_signal, signal

import numpy as np
import pytest

from gemcore import Fleet, StreamClassifier, StreamOptimizer
from gemcore.interrupts import InterruptsHeld


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A shell's background job inherits a Ctrl-C that is ignored."""
    before = signal(SIGINT, default_int_handler)
    yield
    signal(SIGINT, before)


def interrupted(call, at):
    """Send SIGINT as the `at`-th function is entered or left. Gives how many such moments came."""
    moments = 0

    def profile(frame, event, _):
        nonlocal moments
        # Python does not look for signals just before it calls C, nor as it discards a generator.
        # The second cannot be told from a generator's other turns, so those are passed over too.
        is_a_turn = frame.f_code.co_flags & CO_GENERATOR and event in ("call", "return")
        if event != "c_call" and not is_a_turn:
            moments += 1
            if moments == at:
                raise_signal(SIGINT)

    try:
        sys.setprofile(profile)
        call()
    except KeyboardInterrupt:
        return None
    finally:
        sys.setprofile(None)
    return moments


def arriving(rng, rows):
    """New classes and categories keep coming."""
    newest = np.arange(rows) // 40
    kinds = np.minimum(rng.integers(12, size=rows), newest).astype(str)
    return {"a": rng.normal(size=rows), "kind": kinds}, np.minimum(
        rng.integers(9, size=rows), newest
    )


def part(X, rows):
    return {name: values[rows] for name, values in X.items()}


@pytest.mark.parametrize(
    "options", [{}, {"delay": 7, "history": True}, {"method": "dgoa", "hidden": 2}]
)
def test_a_classifier_goes_on_from_where_it_was_stopped(rng, options):
    X, y = arriving(rng, 200)
    whole = StreamClassifier(window=20, seed=0, **options)
    whole.test_then_train(X, y)
    moments, stops = (
        interrupted(
            lambda: StreamClassifier(window=20, seed=0, **options).test_then_train(X, y), 0
        ),
        set(),
    )
    for at in rng.integers(1, moments - 500, 15 if "method" in options else 80):
        model = StreamClassifier(window=20, seed=0, **options)
        assert interrupted(lambda model=model: model.test_then_train(X, y), at) is None
        model = pickle.loads(pickle.dumps(model))
        stops.add(done := model.rows_seen)
        model.test_then_train(part(X, slice(done, None)), y[done:])
        np.testing.assert_array_equal(model.predict_proba(X), whole.predict_proba(X))
    assert stops >= {160, 200}


def test_one_row_is_learned_and_counted_or_neither(rng):
    X, y = rng.normal(size=(41, 2)), rng.integers(2, size=41)
    before = pickle.dumps(model := StreamClassifier(delay=0, seed=0).partial_fit(X[:40], y[:40]))
    after, found = pickle.dumps(model.partial_fit(X[40:], y[40:])), set()
    for at in range(1, 80):
        model = pickle.loads(before)
        model.predict(X)
        interrupted(lambda model=model: model.partial_fit(X[40:], y[40:]), at)
        found.add(pickle.dumps(model))
    assert {pickle.loads(each).predict_proba(X).tobytes() for each in found} == {
        pickle.loads(each).predict_proba(X).tobytes() for each in (before, after)
    }
    assert len({(m.rows_seen, m.predict_proba(X).tobytes()) for m in map(pickle.loads, found)}) == 2


@pytest.mark.parametrize("as_fleet", [False, True])
def test_an_optimiser_is_left_as_it_was(rng, as_fleet):
    X, y = arriving(rng, 200)
    model = Fleet(StreamOptimizer(seed=0)) if as_fleet else StreamOptimizer(seed=0)
    by = {"by": [0, 1] * 50} if as_fleet else {}
    model.tell(part(X, slice(100)), y[:100], **by)

    def tell(model):
        model.tell(part(X, slice(100, None)), y[100:], **by)

    def answers(model):
        return model.predict(part(X, slice(100)), **by).tolist()

    before, spare = answers(model), [pickle.loads(pickle.dumps(model)) for _ in range(2)]
    tell(spare[0])
    for at in rng.integers(1, 0.9 * interrupted(lambda: tell(spare[1]), 0), 65):
        assert interrupted(lambda: tell(model), at) is None
        assert answers(model) == before


def test_a_held_interrupt_comes_as_the_block_ends():
    steps = []

    def work():
        with InterruptsHeld():
            with InterruptsHeld():
                raise_signal(SIGINT)
            steps.append("outer")
        steps.append("after")

    with pytest.raises(KeyboardInterrupt):
        work()
    assert steps == ["outer"]
