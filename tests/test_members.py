"""A new member of either ensemble is one class, and one entry in a list."""

import pickle

import numpy as np
import pytest

from gemcore import CheckpointError, StreamClassifier, StreamOptimizer
from gemcore.classify import live
from gemcore.classify.members.member import Member
from gemcore.regress import method
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.models.surrogate import Surrogate


class Parity(Member):
    """Knows what no other member can find: the label is the parity of the first input."""

    name, first_trust = "parity", (0.1, 0.0)

    def opinions(self, first, count, queries, after):
        values = self.recent.rows[self.recent.slots(first, first + count), 0]
        chances = np.ones((2, count + len(queries), self.recent.classes))
        chances[0, :count] = values[:, None] % 2 == np.arange(self.recent.classes)
        return chances


class Plane(Surrogate):
    """Exact where the rows lie on a plane."""

    name = "plane"

    @classmethod
    def fit(cls, rows, prior, learned, context):
        width, none = rows.x.shape[1], np.empty((0, 0))
        *slopes, offset = np.linalg.lstsq(np.c_[rows.x, np.ones(len(rows))], rows.y, None)[0]
        scaling = np.zeros(width), np.ones(width), np.array([0.0, 1, 1, 1])
        gaussians = np.empty(0), none, np.empty(0), np.empty(0)
        return cls(MeanFunction(*scaling, offset, *gaussians, np.array([slopes]), none, none))


def test_a_classifiers_new_member_joins_a_saved_model_and_earns_trust(rng, monkeypatch):
    X = np.append(0, rng.integers(10**6, size=2999))[:, None]
    y = X[:, 0] % 2
    old = StreamClassifier(seed=0)
    assert (old.test_then_train(X[:1000], y[:1000]) == y[:1000]).mean() < 0.6
    saved = pickle.dumps(old)
    with monkeypatch.context() as patch:
        patch.setattr(live.LiveMethod, "members", [*live.MEMBERS, Parity])
        model = pickle.loads(saved)
        assert model.predict_proba(X) == pytest.approx(old.predict_proba(X), abs=1e-6)
        assert (model.test_then_train(X[1000:], y[1000:]) == y[1000:])[-1000:].mean() > 0.99
        saved = pickle.dumps(model)
    with pytest.raises(CheckpointError, match="member 'parity' is from a newer gemcore"):
        pickle.loads(saved)


def test_an_optimisers_new_member_joins_a_saved_model_and_earns_weight(rng):
    X = rng.uniform(-1, 1, (12, 50, 3))
    model, others = StreamOptimizer(seed=0), method.DEFAULT.members.others
    for x in X[:3]:
        model.tell(x, x @ [1, 2, 3])
    saved, weights = pickle.dumps(model), []
    others.append(Plane)
    try:
        model = pickle.loads(saved)
        for x in X[3:]:
            model.tell(x, x @ [1, 2, 3])
            weights.append(
                pickle.loads(pickle.dumps(model))
                ._learned.process.tracker.models[0]
                .surrogate.weights[-1]
            )
    finally:
        others.remove(Plane)
    assert weights[0] == 0
    assert weights[-1] > 0.9
