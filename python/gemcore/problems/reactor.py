"""The reactor of Williams and Otto (1960), with a moving feed and two catalysts."""

import functools
from typing import Any, ClassVar

import numpy as np

from gemcore.checks import Bools, Floats
from gemcore.problems.plant import Limits, Plant, lingering

_TOLERANCE = 1.02  # of the limit
_FEEDS, _ACTIVITIES = np.linspace(1.45, 2.2, 16), np.linspace(0.45, 1, 12)


class Reactor(Plant):
    """Two settings. Two catalysts take turns every 700 rows, unlogged, and each decays."""

    rows, history, run_rows = 3000, 200, 700
    bounds: ClassVar[dict[str, Any]] = {"feed_b": (3, 7), "temperature": (70, 100)}

    def _draw(self, rng: np.random.Generator) -> None:
        row = np.arange(self.rows)
        feed = 1.8275 + 0.25 * np.sin(2 * np.pi * (row / 173 + rng.random()))
        self.context = (feed + 0.1 * np.sin(2 * np.pi * row / 41))[:, None]
        run, age = np.divmod(row, self.run_rows)
        self._activity = np.where(run % 2, 0.55, 1) * (1 - 0.15 * age / self.run_rows)
        self._noise = lingering(rng, self.rows, 0.9, 3) + rng.normal(0, 2, self.rows)
        self._waste_noise = rng.normal(0, 0.002, self.rows)
        self.operators = rng.normal([4.5, 78], [0.15, 1], (self.rows // 10, 2)).repeat(10, axis=0)
        by_feed = np.array(
            [np.interp(self.context[:, 0], _FEEDS, own) for own in _best_profits(self._most_waste)]
        )
        self._best_profit = np.array(
            [
                np.interp(now, _ACTIVITIES, own)
                for now, own in zip(self._activity, by_feed.T, strict=True)
            ]
        )

    @property
    def _most_waste(self) -> float:
        return self.limits.get("waste", (None, None))[1] or np.inf

    def _cost_and_regret(self, x: Floats, rows: slice) -> tuple[Floats, Floats]:
        profit, _ = self._steady(x, rows)
        return -profit, np.maximum(self._best_profit[rows] - profit, 0)

    def _outcomes(self, x: Floats, rows: slice) -> tuple[dict[str, Floats], Bools]:
        if not self.limits:
            return super()._outcomes(x, rows)
        _, waste = self._steady(x, rows)
        return {"waste": waste + self._waste_noise[rows]}, waste > _TOLERANCE * self._most_waste

    def _steady(self, x: Floats, rows: slice) -> tuple[Floats, Floats]:
        return steady_state(self.context[rows, 0], x[:, 0], x[:, 1], self._activity[rows])


class LimitedReactor(Reactor):
    """The reactor, with a limit on its waste that rules out the most profitable settings."""

    limits: ClassVar[Limits] = {"waste": (None, 0.08)}


def steady_state(feed_a: Any, feed_b: Any, celsius: Any, activity: Any) -> tuple[Floats, Floats]:
    """The profit and the share of waste G, where A + B → C, B + C → P + E and C + P → G."""
    flow, kelvin = feed_a + feed_b, celsius + 273.15
    # Each rate is times the time that the 2105.2 kg in the tank stay there.
    first, second, third = (
        2105.2 / flow * factor * np.exp(-energy / kelvin)
        for factor, energy in (
            (1.6599e6 * activity, 6666.7),
            (7.2117e8, 8333.3),
            (2.6745e12, 11111),
        )
    )
    b, product = feed_b / flow / 2, 0.1
    for _ in range(30):
        a = feed_a / flow / (1 + first * b)
        c = 2 * first * a * b / (1 + 2 * second * b + third * product)
        product = second * b * c / (1 + third * c / 2)
        b = feed_b / flow / (1 + first * a + second * c)
    sales = flow * (1143.38 * product + 25.92 * 2 * second * b * c)
    return sales - 76.23 * feed_a - 114.34 * feed_b, 1.5 * third * c * product


@functools.cache
def _best_profits(most_waste: float) -> Floats:
    """By activity and feed, on a grid of the settings."""
    settings = (np.linspace(low, high, 41) for low, high in Reactor.bounds.values())
    activity, feed_a, feed_b, celsius = np.ix_(_ACTIVITIES, _FEEDS, *settings)
    profit, waste = steady_state(feed_a, feed_b, celsius, activity)
    return np.asarray(np.where(waste <= most_waste, profit, -np.inf).max(axis=(2, 3)))
