import numpy as np
import pytest

from gemcore.optimize.box import Box
from gemcore.optimize.island_search import FirstPopulation, Goal
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean

BOX = Box(np.full(3, -5.0), np.full(3, 5.0), [], [])


def bowl_at(centre):
    none, empty = np.empty(0), np.empty((0, 0))
    bowl = np.array([[0, 1, *(-2 * np.array(centre))]], float)
    warp = np.array([0.0, 1, 1, 1])
    surface = MeanFunction(
        np.zeros(3), np.ones(3), warp, 0, none, empty, none, none, empty, empty, bowl
    )
    return Goal(WeightedMean.of(surface))


def search(core, goals, points, generations=50, interval=10, crossover=0.9, tolerance=0):
    populations = [FirstPopulation(len(own), own) for own in points]
    options = generations, interval, 0.5, crossover, tolerance
    return core.search_islands(goals, populations, BOX, *options, 0, 1)


def watched(objective, seen):
    def watch(points):
        seen.append(points.copy())
        return np.zeros(len(points))

    return Goal(objective, constraints=watch)


def first_points(core, population):
    seen = []
    goal = watched(bowl_at([0, 0, 0]).objective, seen)
    core.search_islands([goal], [population], BOX, 1, 10, 0.5, 0.9, 0, 0, 1)
    return seen[0]


def test_given_points_are_made_up_with_uniform_draws(core):
    points = first_points(core, FirstPopulation(5000, np.array([[1.0, 2, 9]])))
    assert points[0].tolist() == [1, 2, 5]
    np.testing.assert_allclose(np.quantile(points, [0.1, 0.9], axis=0).T, [[-4, 4]] * 3, atol=0.2)


def test_draws_about_an_elite_have_its_mean_and_half_its_correlation(core, rng):
    elite = rng.normal(size=(12, 2)) @ [[0.5, 0.4], [0, 0.2]] + [1, -1]
    points, covariance = first_points(core, FirstPopulation(20_000, elite=elite)), np.cov(elite.T)
    np.testing.assert_allclose(points.mean(axis=0), [*elite.mean(axis=0), 0], atol=0.02)
    shrunk = (covariance + np.diag(covariance.diagonal())) / 2 * 11 / 12
    np.testing.assert_allclose(np.cov(points[:, :2].T), shrunk, rtol=0.06)


def test_a_lone_island_stops_once_it_has_converged(core, rng):
    goal = watched(bowl_at([1, -2, 4]).objective, seen := [])
    trace, _, _ = search(core, [goal], [BOX.uniform(60, rng)], tolerance=0.01)
    assert len(seen) < 30
    np.testing.assert_allclose(trace[len(seen) :], [[1, -2, 4]] * (50 - len(seen)), atol=0.02)


def test_the_meta_island_converges_and_never_gets_worse(core, rng):
    trace, violation, _ = search(core, [bowl_at([1, -2, 4])], [BOX.uniform(60, rng)])
    distances = np.linalg.norm(trace - [1, -2, 4], axis=1)
    assert violation == 0
    assert distances[-1] < 1e-4
    assert (np.diff(distances) < 1e-7).all()


def test_an_optimum_outside_the_box_is_met_at_its_face(core, rng):
    trace, _, _ = search(core, [bowl_at([5.5, 0, 0])], [BOX.uniform(60, rng)])
    assert np.abs(trace).max() <= 5
    np.testing.assert_allclose(trace[-1], [5, 0, 0], atol=1e-2)


def test_an_anchor_elite_arrives_at_the_migration(core):
    stuck, at_optimum = np.zeros((4, 3)), np.ones((4, 3))
    trace, _, _ = search(core, [bowl_at([1, 1, 1])] * 2, [stuck, at_optimum], 6, interval=5)
    assert trace[:, 0].tolist() == [0, 0, 0, 0, 1, 1]


def test_an_anchor_admits_the_leader_only_if_its_own_model_prefers_it(core):
    populations = [np.ones((4, 3)), np.zeros((4, 3))]
    for anchor_optimum, admitted in ([2, 2, 2], 1), ([-2, -2, -2], 0):
        goals = [bowl_at([1, 1, 1]), bowl_at(anchor_optimum)]
        assert search(core, goals, populations, 1, interval=1)[2] == admitted


@pytest.mark.parametrize("cancelling", [0, 1e8], ids=["single precision", "double precision"])
def test_the_search_finds_a_gaussians_tip_whatever_its_weights(core, rng, cancelling):
    tip, empty = np.array([1.0, -2, 3]), np.empty((0, 0))
    centres, weights = np.array([tip, -tip, -tip]), np.array([-1, cancelling, -cancelling], float)
    scaling, warp = (np.zeros(3), np.ones(3)), np.array([0.0, 1, 1, 1])
    surface = MeanFunction(
        *scaling, warp, 0, np.ones(3), centres, np.full(3, 0.05), weights, *[empty] * 3
    )
    trace, _, _ = search(core, [Goal(WeightedMean.of(surface))], [BOX.uniform(60, rng)])
    np.testing.assert_allclose(trace[-1], tip, atol=0.01)


@pytest.mark.parametrize("size", [4, 17, 32, 33])
def test_without_crossover_one_coordinate_moves_at_a_time(core, rng, size):
    seen, population = [], BOX.uniform(size, rng)
    search(core, [watched(bowl_at([0, 0, 0]).objective, seen)], [population], 1, crossover=0)
    assert (seen[1] != population).sum(axis=1).tolist() == [1] * size


def test_conjugate_gradients_move_only_along_its_axes(core):
    point = core.conjugate_gradients(bowl_at([1, -2, 4]), BOX, np.zeros(3), np.eye(3)[:2], 10)
    np.testing.assert_allclose(point, [1, -2, 0], atol=1e-2)
