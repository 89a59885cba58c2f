"""What the classifier keeps: steady concepts, earlier ones, and rare or absent classes."""

import pickle

import numpy as np
import pytest

from gemcore import StreamClassifier
from gemcore.classify import keeper, live
from gemcore.classify.ensemble import Ensemble
from gemcore.classify.members import trees
from gemcore.classify.members.class_balance import ClassBalance
from gemcore.classify.members.recent_trees import RecentTrees
from gemcore.classify.members.stored_rows import StoredRows
from gemcore.classify.members.swarm import Swarm
from gemcore.classify.members.trees import ConceptTrees, LongTrees
from gemcore.problems import DriftingClasses


def hits(X, y, **options):
    return StreamClassifier(seed=0, **options).test_then_train(X, y) == y


def leave_out(monkeypatch, kind):
    monkeypatch.setattr(live.LiveMethod, "members", [m for m in live.MEMBERS if m is not kind])


def squares(X):
    return (np.floor(6 * X[:, :2]).sum(axis=1) % 2).astype(int)


def returning(rows=4130, **options):
    """Two concepts, and then the first again."""
    first, second = (
        DriftingClasses(20, 10, drift="none", seed=k, **options).take(2 * rows) for k in (0, 1)
    )
    return [
        np.concatenate([a[:rows], b[:rows], a[rows:]]) for a, b in zip(first, second, strict=True)
    ]


def test_what_was_shown_long_ago_is_still_known(rng, monkeypatch):
    X = rng.random((13_000, 2))
    X[:12_000] = X[np.argsort(X[:12_000, 0] // 0.5, kind="stable")]  # one half, then the other
    assert hits(X, squares(X))[12_000:12_300].mean() > 0.9
    leave_out(monkeypatch, LongTrees)
    assert hits(X, squares(X))[12_000:12_300].mean() < 0.87


def test_trees_start_afresh_when_the_concept_changes(rng, monkeypatch):
    X = rng.random((16_000, 6))
    steps = (X > 0.3) & (X < 0.6)
    y = np.where(np.arange(len(X)) < 10_100, steps[:, 0] ^ steps[:, 1], steps[:, 2] ^ steps[:, 3])
    errors = 1 - hits(X, y)[13_000:].mean()
    leave_out(monkeypatch, ConceptTrees)
    assert errors < min(0.02, 0.7 * (1 - hits(X, y)[13_000:].mean()))


def test_late_labels_on_a_sensor_whose_level_wanders(rng):
    y = rng.random(20_000) < 0.3
    X = (2e-4 * np.arange(len(y)) + y + rng.normal(0, 0.1, len(y)))[:, None]
    assert hits(X, y, delay=500)[10_000:].mean() > 0.99


def test_late_labels_on_edges_that_creep(rng, monkeypatch):
    X = rng.random((20_000, 8))
    y = ((X[:, :3] + 5e-5 * np.arange(len(X))[:, None]) % 1 < 0.5).sum(axis=1) > 1
    monkeypatch.setattr(live.LiveMethod, "members", [LongTrees, RecentTrees])
    monkeypatch.setattr(live.LiveMethod, "recalls", False)
    errors = 1 - hits(X, y, delay=200)[10_000:].mean()
    monkeypatch.setattr(live.LiveMethod, "members", [LongTrees])
    assert errors < 0.7 * (1 - hits(X, y, delay=200)[10_000:].mean())


def late_accuracy_on_runs(features, classes, **options):
    streams = (DriftingClasses(features, classes, period=6100, seed=k, **options) for k in range(4))
    return np.mean([hits(*each.take(9000), delay=500)[7000:] for each in streams])


def test_late_labels_in_runs_leave_no_leaning_toward_the_latest_classes(monkeypatch):
    stream = {"persistence": 0.99, "noise": 0.15}
    accuracy = late_accuracy_on_runs(8, 8, **stream)
    leave_out(monkeypatch, ClassBalance)
    assert accuracy > late_accuracy_on_runs(8, 8, **stream) + 0.01


def test_labels_in_no_runs_are_left_to_follow_the_latest_shares(rng, monkeypatch):
    y = rng.random(8000) < np.linspace(0.1, 0.9, 8000)
    X = rng.normal(size=(len(y), 2)) + y[:, None]
    served = hits(X, y, delay=100)
    leave_out(monkeypatch, ClassBalance)
    np.testing.assert_array_equal(served, hits(X, y, delay=100))


def test_long_trees_that_are_wrong_about_many_classes_claim_none_of_them(monkeypatch):
    accuracy = late_accuracy_on_runs(3, 12, persistence=0.98)
    monkeypatch.setattr(keeper, "_LATE_TOLERANCE", 1)
    assert accuracy > late_accuracy_on_runs(3, 12, persistence=0.98) + 0.01


def test_late_labels_that_announce_a_change_move_trust_at_once(rng, monkeypatch):
    X = rng.random((12_000, 6))
    steps = (X > 0.3) & (X < 0.6)
    y = np.where(np.arange(len(X)) < 8100, steps[:, 0] ^ steps[:, 1], steps[:, 2] ^ steps[:, 3])
    errors = 1 - hits(X, y, delay=500)[9000:10_500].mean()
    monkeypatch.setattr(Ensemble, "_begin_concept", lambda *_: None)
    assert errors < 0.7 * (1 - hits(X, y, delay=500)[9000:10_500].mean())


def test_an_alarm_that_leaves_most_old_rules_true_leaves_the_long_trees_their_trust(rng):
    X = rng.random((9500, 6))
    steps = (X > 0.3) & (X < 0.6)
    y = steps[:, 0] ^ steps[:, 1] ^ ((np.arange(len(X)) > 8600) & (X[:, 2] > 0.9))
    model = StreamClassifier(seed=0, delay=500)
    model.test_then_train(X, y)
    trust, places = model._ensemble.pool.trust, model._ensemble._places
    assert model.drift_events[-1].rows == 9000
    assert trust[places["long trees"]] > trust[places["concept trees"]]


def test_a_batch_is_judged_on_the_answers_that_it_was_given(rng, monkeypatch):
    monkeypatch.setattr(live.LiveMethod, "members", [Swarm])
    monkeypatch.setattr(live.LiveMethod, "recalls", False)
    X, y = DriftingClasses(4, 5, period=700, seed=0).take(3000)
    model, errors = StreamClassifier(seed=0).partial_fit(X[:500], y[:500]), []
    pool = model._ensemble.pool
    pool.trust[0], pool.covariance[:], pool.estimates[:] = 1, 0, 0
    for rows, labels in zip(np.split(X[500:], 5), np.split(y[500:], 5), strict=True):
        errors.append((model.predict(rows) != labels).mean())
        model.partial_fit(rows, labels)
    np.testing.assert_allclose(model.trace["error"][1:], errors)


def trees_grown(monkeypatch, X, y):
    counts, boost = [], LongTrees._boost
    with monkeypatch.context() as patch:
        patch.setattr(LongTrees, "_boost", lambda *a: (counts.append(a[3]), boost(*a)))
        late_errors = 1 - hits(X, y)[-5000:].mean()
    return sum(counts), late_errors


@pytest.mark.parametrize(("rule", "noise"), [("_NEW_SHARE", 0.02), ("_FULL_HEADROOM", 0)])
def test_trees_that_could_add_little_are_not_grown(rng, monkeypatch, rule, noise):
    X = rng.random((60_000, 2))
    y = squares(X) ^ (rng.random(len(X)) < noise)
    count, errors = trees_grown(monkeypatch, X, y)
    monkeypatch.setattr(trees, rule, 1e-9)
    more, least_errors = trees_grown(monkeypatch, X, y)
    assert count < 0.9 * more
    assert errors < least_errors + 0.002


def test_a_returning_concept_is_recalled(monkeypatch):
    X, y = returning()
    wrong = ~hits(X, y)
    assert wrong[8260:8760].mean() < 0.5 * wrong[:500].mean()
    monkeypatch.setattr(live.LiveMethod, "recalls", False)
    assert wrong[8260:8760].mean() < 0.7 * (~hits(X, y))[8260:8760].mean()


def test_with_late_labels_a_short_return_leaves_the_present_concept_its_say():
    X, y = returning()
    rows = np.arange(8310)
    model = StreamClassifier(seed=0)
    for part in np.array_split(rows, 20):
        model.partial_fit(X[part], y[part])
    chances = model.predict_proba(X[5000:6000])[np.arange(1000), y[5000:6000]]
    assert (model.predict(X[9000:10_000]) == y[9000:10_000]).mean() > 0.7
    assert np.median(chances) > 0.2


def test_a_checkpoint_opens_without_a_member_that_was_retired(monkeypatch):
    class Retired(RecentTrees):
        name = "level trees"

    X, y = DriftingClasses(seed=0).take(3000)
    with monkeypatch.context() as patch:
        patch.setattr(live.LiveMethod, "members", [*live.MEMBERS, Retired])
        stored = pickle.dumps(StreamClassifier(seed=0).partial_fit(X[:2000], y[:2000]))
    assert (pickle.loads(stored).predict(X[2000:]) == y[2000:]).mean() > 0.9


@pytest.mark.parametrize(("delay", "persistence"), [(0, 0), (100, 0), (100, 0.9)])
def test_trees_and_concepts_resume_exactly_and_ignore_calls_and_threads(delay, persistence):
    X, y = returning(persistence=persistence)
    whole = StreamClassifier(delay=delay, seed=0, threads=2).test_then_train(X, y, None, True)[1]
    model = StreamClassifier(delay=delay, seed=0, threads=1)
    model.test_then_train(X[:3210], y[:3210])
    for part in np.split(np.arange(3210, len(y)), [2000, 5100, 5101, 5102, 5400]):
        model = pickle.loads(pickle.dumps(model))
        served = model.test_then_train(X[part], y[part], return_proba=True)[1]
        np.testing.assert_array_equal(served, whole[part])


def test_stored_rows_are_bounded_and_keep_a_rare_class_at_its_true_weight():
    rows, zeros = StoredRows(1024), np.zeros((1, 512), np.float32)
    for call in range(40):
        labels = (np.arange(512) < 20 * (call == 0)).astype(np.int32)
        kept = labels[rows.admit(labels, 0.25)]
        rows.add(zeros, zeros.T, kept, np.ones(len(kept), np.float32), (0, call))
    is_rare, weights = rows.labels[: rows.count] == 1, rows.training_weights()
    assert (rows.count, is_rare.sum()) == (1024, 20)
    assert weights[is_rare].sum() / weights.sum() == pytest.approx(20 / (40 * 512), rel=1e-3)


@pytest.mark.parametrize(("block", "call"), [(1000, 3000), (1000, 1), (1000, 1000), (5000, 500)])
def test_classes_that_come_in_blocks_are_all_kept(rng, block, call):
    centres, y = np.array([[0, 0], [6, 0], [0, 6]]), np.repeat([0, 1, 2], block)
    (X, later), model = centres[y] + rng.normal(size=(2, len(y), 2)), StreamClassifier(seed=0)
    for start in range(0, len(y), call):
        model.partial_fit(X[start : start + call], y[start : start + call])
    assert (model.predict(later) == y).mean() > (0.98 if call > block else 0.95)


@pytest.mark.parametrize("call", [10, 1000])
def test_ten_classes_that_come_one_after_another_are_all_kept(rng, call):
    y, model = np.repeat(np.arange(10), 1000), StreamClassifier(seed=0)
    X, later = 4.3 * np.eye(10)[y] + rng.normal(size=(2, len(y), 10))
    for start in range(0, len(y), call):
        model.partial_fit(X[start : start + call], y[start : start + call])
    assert (model.predict(later) == y).mean() > 0.93


@pytest.mark.parametrize("delay", [0, 100])
def test_a_class_that_has_been_replaced_is_not_claimed(rng, delay):
    X = rng.normal(size=(12_000, 2))
    y = (X[:, 0] > 0) * np.where(np.arange(len(X)) < 10_000, 1, 2)
    assert hits(X, y, delay=delay)[10_200 + 2 * delay :].mean() > 0.97


def test_positives_that_come_last_in_each_call_do_no_harm(rng):
    X = rng.normal(size=(5, 2000, 3))
    y = X[..., 0] + rng.normal(0, 0.5, (5, 2000)) > 2
    model = StreamClassifier(seed=0)
    for rows, labels in zip(X[:4], y, strict=False):
        model.partial_fit(rows[np.argsort(labels)], np.sort(labels))
    chances = model.predict_proba(X[4])[:, 1]
    assert chances.mean() == pytest.approx(y.mean(), rel=0.25)
    assert chances[y[4]].mean() > 0.4


@pytest.mark.parametrize("delay", [0, 500])
def test_a_rare_class_gets_honest_probabilities(rng, delay):
    X = rng.normal(size=(80_000, 5))
    y = rng.random(len(X)) < 1 / (1 + np.exp(7.2 - 1.5 * X[:, 0]))
    chances = StreamClassifier(delay=delay, seed=0).test_then_train(X, y, None, True)[1][20_000:, 1]
    y = y[20_000:]
    assert chances.mean() == pytest.approx(y.mean(), rel=0.3)
    assert (chances[y, None] > chances[~y][::20]).mean() > 0.75
