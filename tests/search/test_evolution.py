import numpy as np
import pytest

from gemcore import load
from gemcore.search import DE, Searcher

BOX = [(-5, 5)] * 4
both = pytest.mark.parametrize("adaptive", [True, False])


def search(searcher, generations=10**9):
    asked = []
    while len(asked) < generations and len(points := searcher.ask()):
        searcher.tell(((points - 2) ** 2).sum(axis=1))
        asked.append(points)
    return asked


@pytest.fixture
def state(rng):
    return {
        "bounds": np.array([[0.0] * 3, [1.0] * 3]),
        "population": rng.random((12, 3)),
        "values": rng.random(12),
        "archive": rng.random((12, 3)),
        "trials": rng.random((12, 3)),
        "controls": rng.random((12, 2)),
        "memory": np.full((3, 2), 0.5),
        "trial_values": rng.random(12),
    } | {"adaptive": True, "islands": 1, "migrate": False, "survivors": 12, "seed": 0, "number": 1}


def test_selection_and_adaptation_agree_with_numpy(core, state):
    state["trial_values"][0] = np.nan
    won = state["trial_values"] < state["values"]
    values = np.where(won, state["trial_values"], state["values"])
    population = np.where(won[:, None], state["trials"], state["population"])
    controls = state["controls"][won]
    assert core.evolve(**state)
    assert np.array_equal(state["values"], np.sort(values))
    assert np.array_equal(state["population"], population[values.argsort()])
    assert state["memory"][0] == pytest.approx((controls**2).sum(axis=0) / controls.sum(axis=0))
    assert (state["memory"][1:] == 0.5).all()


def test_each_islands_best_migrates_to_the_next(core, state):
    state |= {"adaptive": False, "islands": 3, "migrate": True, "values": np.arange(12.0)}
    core.evolve(**state | {"trial_values": np.full(12, np.inf)})
    assert state["values"].reshape(3, 4).tolist() == [[0, 1, 2, 8], [0, 4, 5, 6], [4, 8, 9, 10]]


@pytest.mark.parametrize(
    "change",
    [{"archive": np.zeros((3, 3))}, {"survivors": 3}, {"survivors": 13}, {"islands": 0}],
)
def test_the_kernel_refuses_a_state_that_does_not_fit(core, state, change):
    with pytest.raises(ValueError, match=r"shapes|survivors"):
        core.evolve(**state | change)


@both
def test_ask_and_tell_spend_the_budget_and_can_restart(adaptive):
    searcher = DE(BOX, max_evals=2001, adaptive=adaptive, seed=0)
    assert isinstance(searcher, Searcher)
    assert sum(map(len, search(searcher))) == 2001
    assert searcher.best == pytest.approx(2, abs=0.01)
    with pytest.raises(ValueError, match="has ended"):
        searcher.tell([])
    best = searcher.best
    searcher.restart(0.0)
    assert np.array_equal(searcher.ask()[0], best)
    assert sum(map(len, search(searcher))) == 2001


def test_the_adaptive_population_shrinks():
    sizes = [len(points) for points in search(DE(BOX, max_evals=2000, seed=0))]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] > 4 * sizes[-2]


@both
def test_a_converged_population_is_replaced_and_the_best_is_kept(adaptive):
    searcher = DE([(-5, 5)], max_evals=30_000, adaptive=adaptive, seed=0)
    spreads = np.array([np.ptp(points) for points in search(searcher)])
    assert ((spreads[:-1] < 1e-9) & (spreads[1:] > 1)).any()
    assert searcher.best_value < 1e-28


@both
def test_resumes_exactly_after_reads_and_failed_calls(adaptive, tmp_path):
    searcher = DE(BOX, max_evals=1000, adaptive=adaptive, seed=0)
    search(searcher, generations=5)
    searcher.save(tmp_path / "de.gem")
    searcher.ask()[:] = 0
    with pytest.raises(ValueError, match="one for each"):
        searcher.tell([1.0])
    assert np.array_equal(np.vstack(search(searcher)), np.vstack(search(load(tmp_path / "de.gem"))))
