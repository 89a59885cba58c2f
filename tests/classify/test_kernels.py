"""The compiled kernels against plain NumPy, on every level."""

import itertools

import numpy as np
import pytest

from gemcore import StreamClassifier
from gemcore._native import core as native
from gemcore.classify import ensemble as ensemble_module
from gemcore.classify import recall
from gemcore.classify.members import forest, mlp_bank, neighbours, token_model, trees
from gemcore.classify.members.member import Options
from gemcore.classify.members.mlp_bank import JOINED, MlpBank
from gemcore.classify.pool import Pool
from gemcore.classify.recall import Recall
from gemcore.classify.recent_rows import RecentRows
from gemcore.data.tokens import value_tokens
from gemcore.problems import DriftingClasses

LIVE, MOMENTUM, RATE = native.LIVE, native.MOMENTUM, native.RATE
NOTHING = np.empty((0, 0)), np.empty(0, np.int64)


def unpack(flat, sizes):
    shapes = [(units, below + 1) for below, units in itertools.pairwise(sizes)]
    parts = np.split(flat.astype(float), np.cumsum([a * b for a, b in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def softmax(logits):
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def test_class_sums(core, rng):
    recent, slots = RecentRows(64), rng.permutation(64)[:40]
    recent.widen(np.ones(19))
    recent.inputs[:], recent.labels[:] = rng.normal(size=(64, 20)), rng.integers(3, size=64)
    inputs, labels = recent.inputs[slots, 1:], recent.labels[slots]
    kinds = inputs, abs(inputs), inputs**2
    expected = [kind[labels == label].sum(axis=0) for label in range(4) for kind in kinds]
    np.testing.assert_allclose(core.class_sums(recent.arrays(), 4, slots), expected, atol=1e-5)


def trial_oracle(layers, X, y, weights, batch, rate, momentum, leak, gain):
    velocity, total = [np.zeros_like(layer) for layer in layers], 0.0
    for start in range(0, len(y), batch):
        part = slice(start, start + batch)
        signals = [X[part]]
        for layer in layers:
            sums = signals[-1] @ layer.T
            signals.append(np.insert(np.maximum(sums, leak * sums), 0, 1, axis=1))
        chances, truth = softmax(sums), np.eye(sums.shape[1])[y[part]]
        total -= weights[part] @ np.log((chances * truth).sum(axis=1) + 1e-4)
        delta = (truth - chances) * weights[part, None] * rate / batch
        for depth in reversed(range(len(layers))):
            below = delta @ layers[depth][:, 1:] * np.where(signals[depth][:, 1:] > 0, 1, leak)
            velocity[depth] = momentum * velocity[depth] + delta.T @ signals[depth]
            layers[depth] += velocity[depth]
            delta = below * (gain if depth == 1 else 1)
    return total / len(y)


@pytest.mark.parametrize("sizes", [(3, 20, 2), (7, 5, 9, 4), (1, 1, 1, 3, 17)])
@pytest.mark.parametrize("batch", [1, 7, 16])
def test_trial_losses(core, rng, sizes, batch):
    count = sum(units * (below + 1) for below, units in itertools.pairwise(sizes))
    start = rng.normal(scale=0.4, size=count).astype(np.float32)
    X = np.insert(rng.normal(size=(40, sizes[0])), 0, 1, axis=1).astype(np.float32)
    y, weights = rng.integers(sizes[-1], size=40), rng.uniform(0.5, 2, 40)
    candidates = rng.uniform([0.001, 0], [0.05, 0.7], (19, 2))
    architecture = np.array(sizes), 0.1, 0.5, False
    examples = X, y.astype(np.int32), weights.astype(np.float32)
    losses = core.trial_losses(architecture, start, *examples, batch, candidates, 2)
    expected = [
        trial_oracle(unpack(start, sizes), X, y, weights, batch, *pair, leak=0.1, gain=0.5)
        for pair in candidates
    ]
    np.testing.assert_allclose(losses, expected, rtol=2e-4)


def identity_rows(width, classes):
    recent = RecentRows(4096)
    recent.widen(np.ones(width))
    recent.classes = classes
    return recent


def view_of(core, member, recent, trust):
    pool = Pool(trust, variance=0, label_noise=0)
    pool.grow(recent.classes)
    arrays = recent.arrays(), recent.classes, pool.arrays(), Recall().arrays()
    return core.view_ensemble([member], *arrays, 0, (1, 0, 0), 1)


def neighbours_view(core, relevance, classes, trust):
    member = neighbours.Neighbours(Options(None, 1, 500, 0, 1), identity_rows(3, classes))
    member.reindex(np.array(relevance), time=0)
    return member, view_of(
        core, core.neighbours_member(member.index, member.reach, 3, classes), member.recent, trust
    )


def test_joined_lanes_are_one_wide_network_and_step_down_its_gradient(core, rng):
    bank, memory = MlpBank(JOINED, [3], batch_size=1, seed=0), identity_rows(4, 5)
    bank.grow(4, 5)
    bank.copies[LIVE] *= 4
    bank.traits[RATE], bank.traits[MOMENTUM] = 0.01, 0
    x, before = rng.uniform(-1, 1, (1, 4)), bank.copies[LIVE].astype(float)

    def chances(weights):
        logits = 0
        for lane in weights.T:
            first, second = unpack(lane, (4, 3, 5))
            sums = first @ np.append(1, x)
            logits += second @ np.append(0.25, np.maximum(sums, 0.01 * sums))
        return softmax(logits)

    view = view_of(core, core.bank_member(bank.arrays()), memory, [1.0])
    served = core.advance_ensemble(view, 0, x, np.array([2]), None, *NOTHING)
    np.testing.assert_allclose(served[0], chances(before), atol=3e-4)
    for index, gain in (((1, 0), 2), ((7, 9), 2), ((15, 3), 1), ((25, 15), 1)):
        nudged = before.copy()
        nudged[index] += 1e-6
        slope = np.log(chances(nudged)[2] / chances(before)[2]) / 1e-6
        expected = (1 - 3e-4) * before[index] + 0.01 * gain * slope
        assert bank.copies[LIVE][index] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("classes", [3, 9])
def test_neighbours_vote_with_the_nearest_row_of_each_place(core, rng, classes):
    member, view = neighbours_view(core, [1.0, 0.5, 0.25], classes, [0, 1.0])
    X, y = rng.uniform(-1, 1, (645, 3)), rng.integers(classes, size=640)
    served = core.advance_ensemble(view, 0, X[:640], y, None, X[640:], np.full(5, 640))[640:]
    points = np.trunc(X.astype(np.float32) * member.index[2])
    for point, chances in zip(points[640:], served, strict=True):
        distances = np.abs(points[:640] - point).sum(axis=1) // 8 + 0.5
        nearest = (39 - distances.reshape(40, 16)[::-1].argmin(axis=0)) * 16 + np.arange(16)
        say = np.bincount(y[nearest], distances[nearest] ** -2.0, classes)
        expected = say / say.sum() + 0.0501
        np.testing.assert_allclose(chances, expected / expected.sum(), atol=5e-3)


@pytest.mark.parametrize("rows", [100, 2300])
def test_indexing_afresh_gives_the_points_that_learning_left(core, rng, rows):
    member, view = neighbours_view(core, [0.5, 1.0, 0.25], 2, [1.0])
    batch = rng.normal(0, 30, (rows, 3)), rng.integers(2, size=rows), None
    core.advance_ensemble(view, 0, *batch, *NOTHING)
    points, *rest = member.index
    afresh = np.zeros_like(points)
    core.index_neighbours((afresh, *rest), member.recent.arrays(), rows)
    assert points.any()
    np.testing.assert_array_equal(afresh, points)


def boosted(core, X, y, classes, count, shape=(32, 31, 3000, 0.4)):
    """Gives the trees, and the rows' scores as boosting left them."""
    scores, width = np.zeros((len(y), core.score_width(classes)), np.float32), X.shape[1]
    rows = (
        X.T.astype(np.float32, order="C"),
        y.astype(np.int32),
        np.ones(len(y), np.float32),
        scores,
    )
    plan = shape, np.ones(width), np.zeros(width), 0, count
    return core.boost_trees(rows, np.zeros(width, bool), classes, *plan), scores


def leaves_of(splits, X):
    feature, low, high, left = splits
    x = X.astype(np.float32)[:, feature]
    goes_right = (x > low.view(np.float32)) & (x <= high.view(np.float32))
    ruled_out = np.bitwise_or.reduce(left * goes_right, axis=1)
    return (ruled_out[:, None] >> np.arange(32) & 1).argmin(axis=1)


@pytest.mark.parametrize(("classes", "width"), [(2, 3), (4, 20), (20, 2)])
def test_each_tree_takes_a_newton_step_in_every_leaf(core, rng, classes, width):
    X = rng.normal(size=(1280, width))
    y = classes - 1 - ((X[:, 0] > 0) + 2 * (X[:, 1] > 0.5)) % classes
    (splits, values), kept = boosted(core, X, y, classes, 30)
    scores, outputs = np.zeros((len(y), classes)), core.outputs_for(classes)
    for tree, leaf_values in zip(splits, values[..., :outputs], strict=True):
        members, chances = np.eye(32)[leaves_of(tree, X)], softmax(scores)
        steps = members.T @ (np.eye(classes)[y] - chances)
        steps /= members.T @ (chances * (1 - chances)) + 6
        np.testing.assert_allclose(leaf_values, 0.4 * steps.clip(-3, 3)[:, -outputs:], atol=1e-3)
        scores[:, -outputs:] += members @ leaf_values
    assert (scores.argmax(axis=1) == y).mean() > 0.99
    features = np.arange(width), np.zeros(width, np.float32), width
    for found in (
        kept,
        core.score_rows(features, (splits, values, classes), X, np.arange(1280))[1],
    ):
        np.testing.assert_allclose(found[:, :outputs], scores[:, -outputs:], atol=1e-4)


def test_a_trees_shape_bounds_its_leaves_and_its_edges(core, rng):
    X = rng.random((1280, 1))
    y = np.sin(40 * X[:, 0]) > 0

    def most_leaves(leaves, edges):
        (splits, _), _ = boosted(core, X, y, 2, 10, (leaves, edges, 3000, 0.4))
        return max(len(set(leaves_of(tree, X))) for tree in splits)

    assert most_leaves(32, 31) > 10
    assert most_leaves(5, 31) == 5
    assert 2 < most_leaves(32, 3) <= 4


def test_the_token_model_is_a_kalman_filter_with_independent_weights(core, rng):
    member = token_model.TokenModel(Options(None, 1, 500, 0, 1), identity_rows(0, 2))
    member.make_room(10)
    arrays = member.input_weights, member.input_seen, member.weights, member.entries, member.used
    view = view_of(core, core.token_member(arrays, 0, 2), member.recent, [1.0])
    codes, y = rng.integers(5, size=200), rng.integers(2, size=200)
    rows = np.array([value_tokens(0, code) for code in codes]).view(np.float64)
    served = core.advance_ensemble(view, 0, rows, y, None, *NOTHING)[:, 1]
    mean, variance = np.zeros(6), np.ones(6)
    for code, label, found in zip(codes, y, served, strict=True):
        x = np.append(np.arange(5) == code, 3)  # and the bias
        chance = 1 / (1 + np.exp(-mean @ x))
        assert found == pytest.approx(chance, abs=1e-3)
        curvature = max(chance * (1 - chance), abs(label - chance) / 4)
        reach, damping = variance * x, 1 / (1 + curvature * variance @ x**2)
        mean += reach * (label - chance) * damping
        variance += 0.001 * (1 - variance) * (x > 0) - reach**2 * curvature * damping


def test_input_relevance(core):
    bank = MlpBank(JOINED, [3], batch_size=1, seed=0)
    bank.grow(4, 5)
    expected = 0
    for lane in bank.copies[LIVE].T:
        first, second = unpack(lane, (4, 3, 5))
        expected += (second[:, 1:] ** 2).sum(axis=0) @ first[:, 1:] ** 2
    np.testing.assert_allclose(core.input_relevance(bank.arrays()), expected, rtol=1e-5)


def test_inputs_that_are_shifted_stretched_or_shrunk_are_ill_scaled(core, rng):
    inputs = rng.normal([1, 0, 0.8, 0, 0, 0], [0, 1, 0.7, 2, 1, 0.3], (400, 6)).astype(np.float32)
    inputs[1::2, 1] = 9
    assert core.ill_scaled(inputs, np.arange(0, 400, 2)).tolist() == [1, 2, 4]


def test_scaling_makes_skewed_and_offset_columns_standard(core, rng):
    z = rng.normal(size=2000)
    X = np.column_stack([z, 1e9 + 1e-3 * z, np.exp(3 * z), -np.exp(z)])
    scaled = core.scale_rows(X, core.fit_scaling(X, np.zeros((5, 4))))
    assert (scaled[:, 0] == 1).all()
    np.testing.assert_allclose(scaled[:, 1:].mean(axis=0), 0, atol=0.03)
    np.testing.assert_allclose(scaled[:, 1:].std(axis=0), 1, atol=0.06)
    assert (np.abs(np.corrcoef(z, scaled[:, 1:].T)[0, 1:]) > 0.97).all()


def test_rescaling_some_columns_gives_what_scaling_each_row_does(core, rng):
    recent = identity_rows(5, 2)
    recent.rows[:100] = np.where(rng.random((100, 5)) < 0.1, np.nan, rng.lognormal(size=(100, 5)))
    recent.scaling[:] = core.fit_scaling(recent.rows[:100], recent.scaling)
    core.rescale(recent.arrays(), np.array([0, 3]), 70)
    expected = np.zeros((100, 5), np.float32)
    expected[:70, [0, 3]] = core.scale_rows(recent.rows[:70], recent.scaling)[:, [1, 4]]
    np.testing.assert_array_equal(recent.inputs[:100, 1:], expected)


def test_the_worst_run_of_errors_has_the_largest_deviance(core, rng):
    errors = 1.0 * (rng.random(200) < np.repeat([0.1, 0.6, 0.1], [60, 80, 60]))
    whole, worst, square, bursts = core.compare_errors(errors, 0.1, 0.09, 1000)
    runs, usual = {}, 0.1 + 1e-3
    for start, stop in itertools.combinations(range(0, 201, 20), 2):
        level = errors[start:stop].mean()
        deviance = 2 * (level * np.log(level / usual + 1e-300) - level + usual)
        variance = (0.09 + 1e-3) / usual * (1 / (stop - start) + 1e-3)
        runs[start, stop] = level, np.sign(level - usual) * deviance / variance
    assert max(runs, key=lambda run: runs[run][1]) == (60, 140)
    np.testing.assert_allclose([*whole, *worst], [*runs[0, 200], *runs[60, 140], 60])
    assert square == pytest.approx(errors.mean())
    assert bursts == pytest.approx(errors.reshape(10, 20).sum(axis=1).var(ddof=1) / 20)


def test_the_likeliest_class_is_the_first_of_equals_and_none_without_a_chance(core):
    chances = np.array([[0.2, 0.1, 0.7], [0.2, 0.4, 0.4], [0, 0, 0]])
    assert core.likeliest(chances).tolist() == [2, 1, -1]
    assert core.likeliest(chances[:, :0]).tolist() == [-1] * 3


def test_trailing_deviations(core):
    averages = np.full((2, 1), np.nan)
    rows = np.array([[1.0], [3.0], [np.nan], [4.0]])
    deviations = core.trailing_deviations(rows, np.array([1, 0.5]), averages)
    np.testing.assert_equal(deviations, [[np.nan] * 2, [2, 2], [np.nan] * 2, [1, 2]])
    np.testing.assert_equal(averages, [[4], [3]])


def test_every_level_learns_a_stream(core, monkeypatch):
    for module in (ensemble_module, recall, forest, mlp_bank, neighbours, token_model, trees):
        monkeypatch.setattr(module, "core", core)
    X, y = DriftingClasses(10, 3, seed=0).take(3000)
    assert (StreamClassifier(seed=0).test_then_train(X, y) == y)[1000:].mean() > 0.9


@pytest.mark.parametrize(
    "damage",
    [
        lambda ensemble: ensemble.members[0].bank.sizes.__setitem__(1, 99),
        lambda ensemble: setattr(ensemble.members[1].bank, "traits", np.zeros((3, 8), np.float32)),
        lambda ensemble: setattr(ensemble.members[1].bank, "batch_size", 0),
        lambda ensemble: setattr(ensemble.recent, "labels", np.zeros(5, np.int32)),
        lambda ensemble: setattr(ensemble.recent, "oldest", 10**9),
        lambda ensemble: ensemble.members[2].index[1].fill(1000),
        lambda ensemble: setattr(ensemble.pool, "trust", np.zeros(3, np.float32)),
    ],
)
def test_a_state_that_does_not_fit_together_is_refused(damage):
    X, y = DriftingClasses(seed=0).take(100)
    model = StreamClassifier(seed=0).partial_fit(X, y)
    damage(model._ensemble)
    model._ensemble._forget_kernels()
    with pytest.raises(ValueError, match=r"fit|range|shape"):
        model.partial_fit(X, y)
