"""Moving cones, in the manner of the Generalized Moving Peaks Benchmark."""

from collections.abc import Iterator

import numpy as np

from gemcore.checks import Floats, check_integer
from gemcore.problems.landscapes import DriftingProblem, Landscape

_HALF_WIDTH = 50.0
_CENTRE_RANGE = (-45.0, 45.0)
_DEPTH_RANGE, _DEPTH_STEP = (-70.0, -30.0), 7.0
_SLOPE_RANGE, _SLOPE_STEP = (1.0, 12.0), 1.0
_SHIFT = 5.0  # per coordinate, as a root mean square
_TURN = 0.2  # about as many radians


class MovingCones(DriftingProblem):
    """The lowest of several rotated, ill-conditioned cones on [-50, 50] in each dimension.

    Every coordinate of a tip starts 10 to 45 from the centre. In each environment every cone
    moves, turns, and changes its depth and its slope along each axis. Nothing recurs.

    Parameters
    ----------
    cones : int
        How many there are.
    rugged : bool
        Whether the axes are rippled, which makes a cone asymmetric and gives it local minima.
    """

    def __init__(
        self,
        dimension: int = 10,
        cones: int = 5,
        rugged: bool = False,
        seed: int = 0,
        environments: int = 30,
    ) -> None:
        super().__init__(dimension, _HALF_WIDTH, environments, seed)
        self.cones = check_integer("cones", cones, 1)
        self.rugged = rugged

    def landscapes(self) -> Iterator[Landscape]:
        rng = np.random.default_rng([self.seed, 4])
        shape, square = (self.cones, self.dimension), (self.cones, self.dimension, self.dimension)
        tips = rng.uniform(10, _CENTRE_RANGE[1], shape) * rng.choice([-1, 1], shape)
        depths = rng.uniform(*_DEPTH_RANGE, self.cones)
        slopes = rng.uniform(*_SLOPE_RANGE, shape)
        axes = _nearest_rotation(rng.standard_normal(square))
        ripples = rng.uniform(0, 20, (4, self.cones, 1, 1)) * self.rugged
        for _ in range(self.environments):
            yield _cone_landscape(tips, depths, slopes, axes, ripples)
            heading = rng.standard_normal(shape)
            heading /= np.sqrt(np.mean(heading**2, axis=1, keepdims=True))
            tips = _reflect(tips + _SHIFT * heading, *_CENTRE_RANGE)
            depths = _reflect(rng.normal(depths, _DEPTH_STEP), *_DEPTH_RANGE)
            slopes = _reflect(rng.normal(slopes, _SLOPE_STEP), *_SLOPE_RANGE)
            axes = _nearest_rotation(rng.normal(axes, _TURN * np.sqrt(2 / self.dimension)))


def _nearest_rotation(matrices: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrices)
    return np.asarray(left @ right)


def _reflect(values: Floats, low: float, high: float) -> Floats:
    return high - np.abs((values - low) % (2 * (high - low)) - (high - low))


def _cone_landscape(
    tips: Floats, depths: Floats, slopes: Floats, axes: Floats, ripples: Floats
) -> Landscape:
    def lowest(x: Floats) -> Floats:
        offsets = (x - tips[:, None, :]) @ axes
        logs = np.log(np.abs(offsets) + 1e-300)
        first, second = np.where(offsets > 0, ripples[:2], ripples[2:])
        rippled = offsets * np.exp(0.2 * (np.sin(first * logs) + np.sin(second * logs)))
        heights = depths[:, None] + np.linalg.norm(rippled * slopes[:, None, :], axis=2)
        return np.asarray(heights.min(axis=0))

    return Landscape(lowest, float(depths.min()))
