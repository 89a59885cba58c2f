import numpy as np
import pytest

from gemcore.evaluate import closed_loop
from gemcore.problems import PLANTS, Furnace, LimitedReactor
from gemcore.problems.reactor import steady_state


def test_the_reactor_has_its_published_optimum():
    feed_b, celsius = np.meshgrid(np.arange(4.7, 4.9, 0.001), np.arange(89, 90.5, 0.01))
    profit, _ = steady_state(1.8275, feed_b, celsius, 1)
    best = profit.argmax()
    found = profit.max(), feed_b.flat[best], celsius.flat[best]
    assert found == pytest.approx((190.99, 4.787, 89.70), abs=0.02)


@pytest.mark.parametrize("kind", PLANTS)
def test_rows_are_the_same_however_they_are_cut(kind):
    whole, parts = kind(3), kind(3)
    settings = whole.operators[:200]
    readings = whole.run(settings)
    assert (readings.regret >= 0).all()
    cut = [parts.run(part).cost for part in np.split(settings, [1, 7, 100])]
    np.testing.assert_allclose(np.concatenate(cut), readings.cost)


def test_a_step_comes_late_and_slowly():
    costs = []
    for air in 4, 9:
        plant = Furnace(0)
        plant.run([[4, 5]] * 10)
        costs.append(plant.run([[air, 5]] * 10).cost)
    change = np.diff(costs, axis=0)[0]
    assert not change[:3].any()
    assert 0 < change[3] < change[9] / 2


def test_the_loop_scores_the_rows_after_the_history():
    class Hot:
        def tell(self, settings, readings):
            self.waste = readings.outcomes["waste"]

        def ask(self, context, current, max_step):
            return current + [0, 1] * max_step * (current[1] < 95)

    score = closed_loop(LimitedReactor(0), hot := Hot())
    assert len(score.regret) == 2800
    assert np.diff(score.settings[:20, 1]).max() == pytest.approx(4.5)
    assert score.over_limit.mean() > 0.5
    assert hot.waste.mean() > 0.08


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="it needs 2 columns"):
        Furnace().run([1, 2, 3])
    with pytest.raises(ValueError, match="only 4000 rows left"):
        Furnace().run(np.ones((4001, 2)))
