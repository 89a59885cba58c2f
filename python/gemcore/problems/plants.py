"""Made-up plants, each with some of the troubles of a real one."""

from typing import Any, ClassVar

import numpy as np

from gemcore.checks import Floats
from gemcore.optimize import Integer
from gemcore.problems.plant import Plant, lingering


class Furnace(Plant):
    """Two settings and a quadratic cost, with dead time, lag, fouling and one abrupt change."""

    rows, history, dead_time, time_constant = 4000, 1000, 3, 4
    bounds: ClassVar[dict[str, Any]] = {"air": (0, 10), "draught": (0, 10)}

    def _draw(self, rng: np.random.Generator) -> None:
        row = np.arange(self.rows)
        day, age = 2 * np.pi * row / 48, row / self.rows
        load = 10 * np.sin(day) + lingering(rng, self.rows, 0.97, 6)
        weather = 3 * np.sin(day - 1) + lingering(rng, self.rows, 0.995, 4)
        self.context = np.column_stack([70 + load, 20 + weather])
        self._noise = lingering(rng, self.rows, 0.95, 1) + rng.normal(0, 0.3, self.rows)
        self.operators = np.column_stack([4 + 0.03 * load, np.full(self.rows, 5.0)])
        self.operators += lingering(rng, self.rows, 0.9, [0.3, 0.3])
        self._best = np.column_stack([5.5 + 0.04 * load, 3.5 + 0.08 * weather + age])
        self._best += np.outer(row >= 2500, [0.5, 3.5])
        self._least = 100 + 0.3 * load + 0.2 * weather + 3 * age

    def _cost_and_regret(self, x: Floats, rows: slice) -> tuple[Floats, Floats]:
        air, draught = (x - self._best[rows]).T
        regret = air**2 + 0.6 * air * draught + 0.6 * draught**2
        return self._least[rows] + regret, regret


class Kiln(Plant):
    """Six coupled settings whose optimum never stops moving.

    The cost rises exponentially on one side of it. Effects come late, and noise has heavy tails.
    """

    rows, history, dead_time, time_constant = 3500, 500, 2, 1.5
    bounds: ClassVar[dict[str, Any]] = {f"zone_{at}": (0, 100) for at in range(1, 7)}

    def _draw(self, rng: np.random.Generator) -> None:
        self.context = lingering(rng, self.rows, 0.99, [1, 1])
        self._noise = lingering(rng, self.rows, 0.9, 0.5) + 0.4 * rng.standard_t(3, self.rows)
        self._best = np.linspace(
            start := rng.uniform(25, 75, 6), start + rng.normal(0, 10, 6), self.rows
        )
        self._best += self.context @ rng.normal(0, 2, (2, 6))
        habit = start + rng.choice([-1, 1], 6) * rng.uniform(8, 20, 6)
        self.operators = (habit + lingering(rng, self.rows, 0.97, [1.5] * 6)).clip(0, 100)
        self._axes = np.linalg.qr(rng.normal(size=(6, 6))).Q / np.geomspace(12, 40, 6)

    def _cost_and_regret(self, x: Floats, rows: slice) -> tuple[Floats, Floats]:
        along = (x - self._best[rows]) @ self._axes
        regret = 5 * (np.exp(along) - along - 1).sum(axis=1)
        return 50 + self.context[rows] @ [2, -1] + regret, regret


class Extruder(Plant):
    """Ten settings, of which three do nothing, and two grades that take turns unlogged.

    The cost is a cone with a round tip, which flattens far away. Noise has heavy tails.
    """

    rows, history = 4500, 500
    bounds: ClassVar[dict[str, Any]] = {f"dial_{at}": (-1, 1) for at in range(1, 11)}

    def _draw(self, rng: np.random.Generator) -> None:
        self.context = lingering(rng, self.rows, 0.98, [1])
        self._noise = lingering(rng, self.rows, 0.8, 0.3) + 0.4 * rng.standard_t(2.5, self.rows)
        self._grade = np.arange(self.rows) // 1250 % 2
        self._best = rng.uniform(-0.5, 0.5, 10) + rng.uniform(-0.35, 0.35, (2, 10))
        habit = rng.normal(rng.uniform(-0.6, 0.6, 10), 0.05, (self.rows // 25, 10))
        self.operators = habit.repeat(25, axis=0).clip(-1, 1)
        self._axes = (
            np.eye(10, 7) + rng.normal(0, 0.25, (10, 7)) * (np.arange(10) < 7)[:, None]
        ) * 2

    def _cost_and_regret(self, x: Floats, rows: slice) -> tuple[Floats, Floats]:
        along = (x - self._best[self._grade[rows]]) @ self._axes
        regret = 12 * np.log1p(np.square(along).sum(axis=1) / 2)
        return 30 + 4 * self._grade[rows] + np.tanh(self.context[rows, 0]) + regret, regret


class Fermenter(Plant):
    """Four settings, one of them whole, and no log to begin from. The cost is the yield lost."""

    rows, history = 2000, 0
    bounds: ClassVar[dict[str, Any]] = {
        "temperature": (25, 42),
        "ph": (5, 8),
        "sugar": (1, 40),
        "stirrers": Integer(1, 8),
    }

    def _draw(self, rng: np.random.Generator) -> None:
        self.context = np.empty((self.rows, 0))
        self._noise = lingering(rng, self.rows, 0.7, 1) + rng.standard_t(4, self.rows)
        self._best = np.append(rng.uniform([29, 5.6, 8], [38, 7.4, 25]), rng.integers(3, 7))
        self.operators = np.tile([31.0, 6, 12, 3], (self.rows, 1))

    def _cost_and_regret(self, x: Floats, rows: slice) -> tuple[Floats, Floats]:
        heat, acid, *_ = ((x - self._best) / [9, 1.8, 1, 1]).T
        sugar, stirring = (x / self._best).T[2:]
        share = np.exp(-(heat**2) - acid**2 - 0.8 * heat * acid) * 2 * sugar / (1 + sugar**2)
        regret = 100 * (1 - share * np.sqrt(stirring * np.exp(1 - stirring)))
        return regret, regret


class Flotation(Plant):
    """Three settings. Operators dose more when the ore is poor, which is not logged.

    So the log shows that more reagent loses more metal, and the truth is the opposite.
    """

    rows, history = 4000, 2000
    bounds: ClassVar[dict[str, Any]] = {"reagent": (0, 100), "air": (0, 100), "level": (0, 100)}

    def _draw(self, rng: np.random.Generator) -> None:
        self.context = lingering(rng, self.rows, 0.98, [1])
        poorness = lingering(rng, self.rows, 0.95, 1)
        self._noise = 3 * poorness + 0.3 * rng.standard_t(4, self.rows)
        self._best = rng.uniform([60, 30, 30], [75, 70, 70])
        self.operators = np.add([35, 50, 50], lingering(rng, self.rows, 0.95, [0.5, 3, 3]))
        self.operators[:, 0] += 5 * poorness

    def _cost_and_regret(self, x: Floats, rows: slice) -> tuple[Floats, Floats]:
        distance = np.hypot.reduce((x - self._best) / [20, 30, 30], axis=1)
        regret = np.asarray(8 * np.log(np.cosh(distance)))
        return 20 + self.context[rows, 0] + regret, regret
