"""SDDObench (Zhong, Wang, Sun and Gong, GECCO 2024), the benchmark of the GeM-EA paper."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gemcore.checks import Floats, check_choice
from gemcore.problems.landscapes import DriftingProblem, Landscape

_PERIOD = 20
_PEAK_BOX = 5.0
_BASE_PEAKS, _FIRST_PEAKS, _FEWEST_PEAKS = 40, 8, 3


def _sphere(z: Floats) -> Floats:
    return np.asarray(np.sum(z**2, axis=1))


def _rosenbrock(z: Floats) -> Floats:
    head, tail = z[:, :-1], z[:, 1:]
    return np.asarray(np.sum(100 * (tail - head**2) ** 2 + (head - 1) ** 2, axis=1))


def _ackley(z: Floats) -> Floats:
    funnel = np.exp(-0.2 * np.sqrt(np.mean(z**2, axis=1)))
    return np.asarray(20 + math.e - 20 * funnel - np.exp(np.mean(np.cos(2 * np.pi * z), axis=1)))


def _griewank(z: Floats) -> Floats:
    ripple = np.prod(np.cos(z / np.sqrt(np.arange(1, z.shape[1] + 1))), axis=1)
    return np.asarray(1 + _sphere(z) / 4000 - ripple)


def _rastrigin(z: Floats) -> Floats:
    return np.asarray(np.sum(z**2 + 10 - 10 * np.cos(2 * np.pi * z), axis=1))


_CLASSICS: dict[str, tuple[Callable[[Floats], Floats], float]] = {
    "F4": (_sphere, 5.12),
    "F5": (_rosenbrock, 2.048),
    "F6": (_ackley, 32.768),
    "F7": (_griewank, 5.0),
    "F8": (_rastrigin, 5.12),
}


class SDDObench(DriftingProblem):
    """One of the 40 instances.

    Parameters
    ----------
    function : "F1" to "F8"
        F1 to F3 are moving peaks; then sphere, Rosenbrock, Ackley, Griewank and Rastrigin.
    drift : "D1" to "D5"
        None, sudden, recurrent sudden, recurrent incremental, and the last with noise.
    seed : int
        Decides what is random in F2, F3 and D5.
    """

    FUNCTIONS = ("F1", "F2", "F3", *_CLASSICS)
    DRIFTS = ("D1", "D2", "D3", "D4", "D5")

    def __init__(
        self, function: str, drift: str, dimension: int = 10, seed: int = 0, environments: int = 60
    ) -> None:
        self.function = check_choice("function", function, self.FUNCTIONS)
        self.drift = check_choice("drift", drift, self.DRIFTS)
        half_width = _CLASSICS[function][1] if function in _CLASSICS else _PEAK_BOX
        super().__init__(dimension, half_width, environments, seed)

    def deltas(self) -> Floats:
        """The drift δ of each environment."""
        t = np.arange(self.environments)
        phase = t % _PERIOD
        wave = -np.sin(2 * np.pi * phase / _PERIOD)
        if self.drift == "D2":
            times = np.random.RandomState(5).choice(t + 1, min(5, len(t)), replace=False)
            latest = [max(times[times <= now], default=0) for now in t]
            deltas = np.array([np.random.RandomState(s).uniform(-1, 1) for s in latest])
        elif self.drift == "D3":
            deltas = np.where(phase < _PERIOD / 2, -0.5, 0.5)
        elif self.drift == "D5":
            noise = np.random.default_rng([self.seed, 2]).uniform(-1, 1, len(t))
            deltas = np.where(phase == 0, 0, 0.95 * wave + 0.05 * noise)
        else:
            deltas = wave if self.drift == "D4" else np.zeros(len(t))
        return np.where(t == 0, 0.0, deltas)

    def landscapes(self) -> Iterator[Landscape]:
        if self.function not in _CLASSICS:
            yield from self._peak_landscapes()
            return
        deltas = self.deltas().tolist()
        by_delta = {delta: self._classic(delta) for delta in deltas}
        yield from (by_delta[delta] for delta in deltas)

    def _classic(self, delta: float) -> Landscape:
        base, b = _CLASSICS[self.function]
        return Landscape(lambda x: base(np.clip(_move(x, 0.8 * b, delta), -b, b)), 0.0)

    def _peak_landscapes(self) -> Iterator[Landscape]:
        base = _base_peaks(self.dimension)
        rng = np.random.default_rng([self.seed, 3])
        peaks, landscape = base[:_FIRST_PEAKS], None
        for delta in self.deltas():
            moved, before = _move_peaks(base, delta), peaks
            if self.function == "F1":
                peaks = moved[:_FIRST_PEAKS]
            elif self.function == "F2":
                chosen = rng.choice(_FIRST_PEAKS, 2, replace=False)
                peaks = peaks.copy()
                peaks[chosen] = moved[chosen]
            else:
                peaks = moved[_surviving_peaks(len(peaks), delta, rng)]
            if landscape is None or not np.array_equal(peaks, before):
                landscape = _peak_landscape(peaks)
            yield landscape


def _move(rows: Floats, reach: float, delta: float) -> Floats:
    """Shift by `reach` × δ, then turn each pair of coordinates."""
    moved = rows + reach * delta
    angle = 4 * math.asin(delta**2)
    paired = rows.shape[1] // 2 * 2
    even, odd = moved[:, 0:paired:2].copy(), moved[:, 1:paired:2].copy()
    moved[:, 0:paired:2] = even * math.cos(angle) + odd * math.sin(angle)
    moved[:, 1:paired:2] = odd * math.cos(angle) - even * math.sin(angle)
    return moved


def _base_peaks(dimension: int) -> Floats:
    """A row per peak: height, width, centre. The benchmark defines 50 coordinates; we draw more."""
    legacy = np.random.RandomState(65)
    centres = legacy.uniform(-_PEAK_BOX, _PEAK_BOX, (_BASE_PEAKS, 50))
    heights = legacy.uniform(-70, -30, _BASE_PEAKS)
    widths = legacy.uniform(1, 12, _BASE_PEAKS)
    further = legacy.uniform(-_PEAK_BOX, _PEAK_BOX, (_BASE_PEAKS, max(dimension - 50, 0)))
    return np.column_stack([heights, widths, centres[:, :dimension], further])


def _move_peaks(base: Floats, delta: float) -> Floats:
    return np.hstack(
        [
            np.clip(_move(base[:, :1], 0.3 * 40, delta), -70, -30),
            np.clip(_move(base[:, 1:2], 0.1 * 11, delta), 1, 12),
            np.clip(_move(base[:, 2:], 0.4 * 10, delta), -_PEAK_BOX, _PEAK_BOX),
        ]
    )


def _surviving_peaks(count: int, delta: float, rng: np.random.Generator) -> list[int]:
    wanted = round(count + 0.5 * (_BASE_PEAKS - _FEWEST_PEAKS) * delta)
    wanted = min(max(wanted, _FEWEST_PEAKS), _BASE_PEAKS)
    if wanted <= count:
        return list(range(wanted))
    added = rng.choice(np.arange(count, _BASE_PEAKS), wanted - count, replace=False)
    return [*range(count), *added]


def _peak_landscape(peaks: Floats) -> Landscape:
    heights, widths, centres = peaks[:, 0], peaks[:, 1], peaks[:, 2:]

    def lowest(x: Floats) -> Floats:
        squared_distances = np.sum((x[:, None, :] - centres) ** 2, axis=2)
        return np.asarray(np.min(heights / (1 + widths * squared_distances), axis=1))

    return Landscape(lowest, float(heights.min()))
