import numpy as np
import pytest

from gemcore import load
from gemcore.search import DGOA, GOA, Searcher

BOX = [(0, 1), (-20, 5)]
both = pytest.mark.parametrize("kind", [GOA, DGOA])


def forces_in_numpy(positions):
    offsets = positions[None] - positions[:, None]
    distances = np.linalg.norm(offsets, axis=2) + np.eye(len(positions))
    r = 1 + 3 * distances / np.sqrt(positions.shape[1])
    return np.einsum("ij,ijk->ik", (0.5 * np.exp(-r / 1.5) - np.exp(-r)) / distances, offsets)


def forces_of(core, positions, threads=1):
    """From a step so short that no agent meets a face of the cube."""
    centre = np.full(positions.shape[1], 0.5)
    return (core.goa_move(positions, centre, 0.01, 0.5, 1.5, threads) - centre) / (0.01**2 / 2)


def search(searcher, centre=(0.8, -3)):
    """Minimise a bowl, and return every point that was asked for."""
    asked = []
    while len(points := searcher.ask()):
        searcher.tell((((points - centre) / (1, 25)) ** 2).sum(axis=1))
        asked.append(points)
    return np.concatenate(asked)


@pytest.mark.parametrize("shape", [(2, 1), (30, 2), (71, 33)])
def test_kernels_agree_with_numpy(core, rng, shape):
    positions, best = rng.random(shape), rng.random(shape[1])
    forces = forces_in_numpy(positions)
    assert forces_of(core, positions) == pytest.approx(forces, abs=1e-9)
    standard = np.clip(best + 0.9**2 / 2 * forces, 0, 1)
    assert core.goa_move(positions, best, 0.9, 0.5, 1.5, 1) == pytest.approx(standard)
    velocity = 0.9 * (best - positions) + 4 * 0.9**3 * forces / len(positions)
    dynamic = np.clip(positions + 1.4 * velocity, 0, 1)
    assert core.dgoa_move(positions, best, 1.4, 0.9, 0.5, 1.5, 1) == pytest.approx(dynamic)


def test_forces_are_the_same_for_any_thread_count(core, rng):
    positions = rng.random((400, 10))
    serial, threaded = (forces_of(core, positions, threads) for threads in (1, 4))
    assert np.array_equal(serial, threaded)


def test_agents_in_one_place_part(core):
    forces = forces_of(core, np.ones((4, 2)))
    assert len(np.unique(forces, axis=0)) == 4


def test_kernels_refuse_a_best_of_the_wrong_size(core):
    with pytest.raises(ValueError, match="each column"):
        core.dgoa_move(np.ones((4, 2)), np.ones(3), 1, 1, 0.5, 1.5, 1)


@both
def test_finds_a_planted_minimum_within_bounds_and_budget(kind):
    searcher = kind(BOX, seed=0)
    asked = search(searcher)
    assert isinstance(searcher, Searcher)
    assert len(asked) == 600
    assert ((asked >= (0, -20)) & (asked <= (1, 5))).all()
    assert searcher.best_value < 1e-4
    with pytest.raises(ValueError, match="has ended"):
        searcher.tell(np.zeros(30))


@both
def test_stops_once_the_swarm_is_still(kind):
    assert len(search(kind(BOX, iterations=200, tolerance=0.05, seed=0))) < 30 * 200


@both
def test_nan_ranks_worst(kind):
    searcher = kind(BOX, agents=3, seed=0)
    searcher.tell([np.nan] * 3)
    points = searcher.ask()
    searcher.tell([np.nan, np.inf, np.nan])
    assert np.array_equal(searcher.best, points[1])


@both
def test_bad_values_change_nothing(kind):
    searcher = kind(BOX, seed=0)
    with pytest.raises(ValueError, match="each of the 30 points"):
        searcher.tell([1.0, 2.0])
    assert np.array_equal(search(searcher), search(kind(BOX, seed=0)))


@both
def test_resumes_exactly(kind, tmp_path):
    searcher = kind(BOX, seed=0)
    search(searcher)
    searcher.save(tmp_path / "swarm.gem")
    resumed = load(tmp_path / "swarm.gem")
    for each in (searcher, resumed):
        each.restart(0.5)
    assert np.array_equal(search(searcher), search(resumed))


def test_step_and_attraction_fall():
    searcher = DGOA(BOX, seed=0)
    trace = []
    while len(points := searcher.ask()):
        trace.append((searcher.step, searcher.attraction))
        searcher.tell(points.sum(axis=1))
    assert (np.diff(trace, axis=0) < 0).all()


def test_drift_reseeds_and_reheats_in_proportion():
    responses = []
    for severity in (0, 0.4, 1):
        searcher = DGOA(BOX, seed=0)
        last = search(searcher)[-30:]
        best = searcher.best
        searcher.restart(severity)
        assert np.array_equal(searcher.ask()[0], best)
        reseeded = (searcher.ask() != last).any(axis=1)[1:].sum()
        responses.append((reseeded, searcher.step, searcher.attraction))
    calm, mild, severe = np.array(responses)
    assert (calm[0], severe[0]) == (0, 15)
    assert (calm < severe).all()
    assert mild == pytest.approx(calm + 0.4 * (severe - calm))


def test_the_swarm_follows_a_minimum_that_jumps():
    searcher = DGOA(BOX, seed=0)
    search(searcher)
    searcher.restart(1.0)
    search(searcher, centre=(0.1, -18))
    assert searcher.best_value < 1e-3
    assert searcher.best == pytest.approx((0.1, -18), rel=0.3)
