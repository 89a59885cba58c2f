import collections
import math
import pickle

import numpy as np
import pytest
from sklearn import metrics

from gemcore.evaluate import ClassificationScores


def test_scores_agree_with_scikit_learn(rng):
    classes = np.array(["a", "b", "c"])
    y, chances = rng.choice(classes, 900, p=[0.6, 0.3, 0.1]), rng.dirichlet([3, 3, 3], 900)
    predicted = np.where(rng.random(900) < 0.5, y, rng.choice(classes, 900))
    scores = ClassificationScores(warm_up=100)
    for part in np.split(np.arange(900), [7, 7, 400]):
        scores.update(y[part], predicted[part], chances[part], classes)
    pair, unchanged = (y[100:], predicted[100:]), (y[100:] == y[99:-1]).mean()
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(*pair, average="macro")
    summary, truth = scores.summary(), y[100:, None] == classes
    assert [summary.pop("roc_auc"), summary.pop("pr_auc")] == pytest.approx(
        [f(truth, chances[100:]) for f in (metrics.roc_auc_score, metrics.average_precision_score)],
        abs=0.003,
    )
    assert summary == pytest.approx(
        {
            "rows": 800,
            "accuracy": metrics.accuracy_score(*pair),
            "macro_f1": f1,
            "precision": precision,
            "recall": recall,
            "kappa": metrics.cohen_kappa_score(*pair),
            "kappa_temporal": (metrics.accuracy_score(*pair) - unchanged) / (1 - unchanged),
            "log_loss": metrics.log_loss(y[100:], chances[100:]),
            "no_change_accuracy": unchanged,
            "majority_accuracy": (y[100:] == "a").mean(),
        }
    )


@pytest.mark.parametrize("delay", [0, 1, 25])
def test_baselines_know_only_the_labels_that_had_arrived(rng, delay):
    y = [None if rng.random() < 0.2 else int(rng.integers(3)) for _ in range(300)]
    counts, latest, leader, hits = collections.Counter(), None, None, []
    for row, label in enumerate(y):
        if label is not None:
            hits.append((latest == label, leader == label))
        if row >= delay and y[row - delay] is not None:
            latest = y[row - delay]
            counts[latest] += 1
            leader = latest if counts[latest] > counts[leader] else leader
    scores = ClassificationScores(delay=delay)
    for start in range(0, 300, 17):
        scores.update(y[start : start + 17], [None] * len(y[start : start + 17]))
    summary = scores.summary()
    assert [summary["no_change_accuracy"], summary["majority_accuracy"]] == pytest.approx(
        np.mean(hits, axis=0)
    )
    assert (summary["rows"], summary["accuracy"]) == (len(hits), 0)


def test_the_curve_is_bounded_and_shows_a_change():
    scores, sizes = ClassificationScores(), []
    for batch in range(20):
        scores.update(np.ones(10_000, int), np.full(10_000, int(batch < 10)))
        sizes.append(len(pickle.dumps(scores)))
    curve = scores.curve()
    assert max(sizes) < min(sizes) + 500
    np.testing.assert_array_equal(curve["accuracy"], curve["rows"] <= 100_000)


def test_no_rows_give_nan_and_a_bad_call_changes_nothing():
    scores = ClassificationScores()
    with pytest.raises(ValueError, match="a column for each class"):
        scores.update([1], [1], [[0.5, 0.5]], classes=[1])
    assert scores.summary()["rows"] == 0
    assert math.isnan(scores.summary()["macro_f1"])


def test_a_rare_class_is_ranked_across_calls_and_checkpoints(rng):
    chance = 1 / (1 + np.exp(rng.normal(6, 2, 20_000)))
    chance[:50] = 0  # the class is not known yet
    y, scores = rng.random(len(chance)) < chance, ClassificationScores()
    scores.update(y[:50], y[:50], np.ones((50, 1)), [False])
    scores.update(y[50:], chance[50:] > 0.5, np.c_[1 - chance, chance][50:], [False, True])
    scores = pickle.loads(pickle.dumps(scores))
    summary, best_first = scores.summary(), y[np.argsort(-chance)]
    assert summary["roc_auc"] == pytest.approx(metrics.roc_auc_score(y, chance), abs=1e-3)
    assert summary["pr_auc"] == pytest.approx(metrics.average_precision_score(y, chance), abs=5e-3)
    assert scores.precision_at(200) == pytest.approx(best_first[:200].mean(), abs=0.01)
    assert scores.precision_at(10**9, False) == pytest.approx(1 - y.mean())
    with pytest.raises(ValueError, match="'fraud' is not among the classes"):
        scores.precision_at(10, "fraud")
