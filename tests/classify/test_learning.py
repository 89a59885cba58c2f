"""How well the classifier learns, on streams whose answer is planted."""

import numpy as np
import pytest

from gemcore import StreamClassifier
from gemcore.problems import DriftingClasses
from gemcore.search import GOA


def hits(X, y, **options):
    return StreamClassifier(seed=0, **options).test_then_train(X, y) == y


def plane(rng, rows=4000):
    X = rng.normal(size=(rows, 4))
    return X, X[:, 0] + X[:, 1] > 0


def test_shuffled_labels_score_at_the_majority_rate(rng):
    X, y = DriftingClasses(5, 3, imbalance=4, seed=0).take(20_000)
    assert hits(X, rng.permutation(y)).mean() == pytest.approx((y == 0).mean(), abs=0.01)


@pytest.mark.parametrize("options", [{}, {"noise": 0.3}, {"persistence": 0.99}, {"imbalance": 50}])
def test_a_stationary_stream_raises_at_most_one_alarm_in_100_windows(options):
    model = StreamClassifier(seed=0)
    model.partial_fit(*DriftingClasses(4, 3, drift="none", seed=0, **options).take(100_000))
    assert len(model.trace["rows"]) == 200
    assert model.drift_count <= 2


def test_an_abrupt_drift_gives_one_alarm_and_accuracy_recovers():
    X, y = DriftingClasses(8, 3, period=5230, seed=0).take(10_000)
    model = StreamClassifier(seed=0)
    right = model.test_then_train(X, y) == y
    assert right[5230:5260].mean() < 0.8
    assert right[6000:7000].mean() > right[4000:5000].mean() - 0.03
    assert [event.rows for event in model.drift_events] == [5500]


def test_a_network_that_has_died_is_replaced(rng):
    X, y = plane(rng)
    model = StreamClassifier(seed=0).partial_fit(X[:1000], y[:1000])
    bank = model._ensemble.members[0].bank
    bank.copies[..., 5] = np.nan
    model.test_then_train(X[1000:], y[1000:])
    assert np.isfinite(bank.copies).all()


def test_probabilities_are_calibrated():
    X, y = DriftingClasses(6, 3, noise=0.3, seed=0).take(20_000)
    served, chances = StreamClassifier(seed=0).test_then_train(X, y, return_proba=True)
    np.testing.assert_allclose(chances[1:].sum(axis=1), 1)
    confidence = chances.max(axis=1)
    bands = np.array_split(np.argsort(confidence), 10)
    assert (
        np.mean([abs((served == y)[band].mean() - confidence[band].mean()) for band in bands])
        < 0.04
    )


@pytest.mark.parametrize("method", ["auto", "dgoa"])
def test_units_and_offsets_do_not_matter(rng, method):
    X, y = plane(rng, 2000)
    awkward = X * [1e-6, 1e9, 1, 1e-200] + [1e3, 0, 1e12, 0]
    plain, rescaled = (hits(rows, y, method=method)[1000:].mean() for rows in (X, awkward))
    assert plain > 0.85
    assert rescaled == pytest.approx(plain, abs=0.02)


def test_heavy_tails_hide_no_threshold(rng):
    z = rng.normal(size=(4000, 3))
    assert hits(np.exp(4 * z), z[:, 0] < -0.5)[1000:].mean() > 0.96


@pytest.mark.parametrize("row", [0, 3, 1200])
@pytest.mark.parametrize("value", [np.nan, 1e12, -1.7e308])
def test_one_gap_or_wild_reading_does_no_lasting_harm(rng, row, value):
    X, y = plane(rng)
    X[row, 0] = value
    assert hits(X, y)[2000:].mean() > 0.97


def test_a_near_constant_column_that_moves(rng):
    X, y = plane(rng)
    X[:, 2:] = 0.3
    X[2000:, 2] += 1e-9
    X[::7, 3] = 0.1 + 0.2
    assert hits(X, y)[2000:].mean() > 0.97


def test_inputs_that_move_to_a_new_level_are_scaled_again(rng):
    X, y = plane(rng, 12_000)
    X[3000:] += 1000
    assert hits(X, y)[5000:].mean() > 0.95


def test_a_new_class_in_mid_stream(rng):
    X, y = plane(rng)
    labels = np.where(y, "up", "down")
    X[2000::3, 2], labels[2000::3] = 8, "stop"
    assert hits(X, labels)[2300:].mean() > 0.95


@pytest.mark.parametrize("levels", [30, 400])
def test_categories(rng, levels):
    codes = (
        np.minimum(rng.geometric(0.03, 8000), levels)
        if levels > 200
        else rng.integers(levels, size=8000)
    )
    codes[:levels] = np.sort(np.arange(levels))
    y = rng.integers(3, size=levels + 1)[codes]
    as_text = hits({"code": codes.astype(str)}, y)
    assert as_text[4000:].mean() > 0.95
    if levels < 200:
        np.testing.assert_array_equal(hits(codes[:, None], y, categorical=[0]), as_text)


def test_keys_that_are_there_only_when_they_apply(rng):
    words = rng.integers(20, size=(2500, 3))
    rows = [{f"word {word}": 1 for word in row} for row in words]
    assert hits(rows, (words < 4).any(axis=1))[1500:].mean() > 0.95


def test_weights_move_the_decision(rng):
    X = rng.normal(size=(12_000, 2))
    y = X[:, 0] + rng.normal(size=len(X)) > 2

    def recall(sample_weight=None, **options):
        served = StreamClassifier(seed=0, **options).test_then_train(X, y, sample_weight)
        return served[y].mean()

    assert recall() < 0.35
    assert recall(class_weight="balanced") > 0.75
    assert recall(class_weight={True: 12}) > 0.75
    assert recall(np.where(y, 12e6, 1e6)) > 0.7


def test_history_finds_a_label_that_depends_on_the_last_change(rng):
    walk = rng.normal(size=(4000, 1)).cumsum(axis=0)
    y = np.diff(walk[:, 0], prepend=0) > 0
    assert hits(walk, y, history=True)[1000:].mean() > 0.95 > hits(walk, y)[1000:].mean()


def test_late_labels_are_not_trusted_to_come_in_runs():
    X, y = DriftingClasses(6, 3, drift="none", persistence=0.95, seed=0).take(10_000)
    inferred, prompt = StreamClassifier(seed=0), StreamClassifier(seed=0, delay=0)
    right = {inferred: 0, prompt: 0}
    for start in range(0, len(y), 500):
        for model in right:
            right[model] += (model.predict(X[start : start + 500]) == y[start : start + 500]).sum()
            model.partial_fit(X[start : start + 500], y[start : start + 500])
    assert right[inferred] > right[prompt] + 300


class Fixed:
    """A searcher that never ends, and asks for one point again and again."""

    def __init__(self, point):
        self.point, self.evaluations, self.restarts = point, 0, 0

    def ask(self):
        return np.array([self.point] * 100)

    def tell(self, values):
        self.evaluations += len(values)

    def restart(self, severity):
        self.restarts += 1


def test_another_searcher_takes_dgoas_place(rng):
    X, y = plane(rng, 1500)
    mine = Fixed([0.5, 0.0])
    model = StreamClassifier(method="dgoa", searcher=mine, seed=0).partial_fit(X, y)
    used = model._ensemble.members[0].searcher
    assert (used.evaluations, used.restarts, mine.evaluations) == (1800, 2, 0)
    np.testing.assert_allclose(model.trace["learning_rate"], 0.05005)
    np.testing.assert_allclose(model.trace["momentum"], 0.1)
    assert hits(X, y, method="dgoa", searcher=GOA([(0, 1)] * 2, seed=0))[500:].mean() > 0.88


def test_the_papers_network_outlives_a_ruinous_window(rng):
    X, y = plane(rng)
    model = StreamClassifier(method="dgoa", seed=0).partial_fit(X[:1000], y[:1000])
    model._ensemble.members[0].bank.copies[0, :100] = -50  # every ReLU is dead
    assert (model.test_then_train(X, y) == y)[2000:].mean() > 0.9


def test_the_record_is_bounded():
    model = StreamClassifier(window=20, seed=0)
    model.partial_fit(*DriftingClasses(2, seed=0).take(21_000))
    assert model.trace["rows"].tolist() == list(range(1020, 21_001, 20))
