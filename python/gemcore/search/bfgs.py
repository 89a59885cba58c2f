"""A local descent by BFGS on forward differences, which finishes smooth problems quickly."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gemcore.checks import Floats

DIFFERENCE = 2.0**-27  # near the root of the precision, as a share of each variable's size
FIRST_STEP = 0.01
MAX_STEP_TRIALS = 6
STEPS_PER_VARIABLE = 15  # a descent that needs more is crawling along a crease
MAX_DIMENSION = 1000  # the inverse Hessian is a dense matrix


def bfgs(
    evaluate: Callable[[Floats], Floats], box: Floats, point: Floats, value: float, budget: int
) -> None:
    """Descend from `point` until no step helps, with at most `budget` evaluations.

    Nothing is returned: `evaluate` sees every point, and so can keep the best.
    """
    if len(point) > MAX_DIMENSION or not math.isfinite(value):
        return
    descent = _Descent(evaluate, budget, box[0], box[1], box[1] - box[0], point, value)
    inverse_hessian, move, previous = None, np.zeros_like(point), np.zeros_like(point)
    for _ in range(STEPS_PER_VARIABLE * len(point)):
        if descent.budget < len(point) + MAX_STEP_TRIALS:
            return
        gradient = descent.gradient()
        with np.errstate(all="ignore"):  # a slope that is not finite ends the descent
            free = descent.free(gradient)
            inverse_hessian = _updated(inverse_hessian, move, free * (gradient - previous))
            direction = -free * gradient
            if inverse_hessian is None:
                direction *= FIRST_STEP / np.abs(direction).max()
            else:
                direction = free * (inverse_hessian @ direction)
                direction /= max(1, np.abs(direction).max())
            slope = float(gradient @ direction)
        if not -math.inf < slope < 0:
            return
        move, previous = descent.step(direction, slope), gradient
        if not move.any():
            return


@dataclass(eq=False)
class _Descent:
    """Where a descent stands. Moves and gradients are in units of each variable's range."""

    evaluate: Callable[[Floats], Floats]
    budget: int
    lower: Floats
    upper: Floats
    width: Floats
    point: Floats
    value: float

    def gradient(self) -> Floats:
        # Small enough for a narrow valley in a wide box, large enough to change the variable.
        size = np.minimum(np.maximum(np.abs(self.point), 1e-3 * self.width), 1e4 * self.width)
        shift = np.where(self.point + DIFFERENCE * size > self.upper, -size, size) * DIFFERENCE
        probes = self._inside(self.point + np.diag(shift))
        values = self._spend(probes)
        moved = self._relative(probes.diagonal() - self.point)
        with np.errstate(all="ignore"):
            return np.where(moved != 0, (values - self.value) / moved, 0.0)

    def free(self, gradient: Floats) -> Floats:
        """1 for each variable, or 0 if the gradient presses it against a bound."""
        return 1.0 - np.where(gradient > 0, self.point <= self.lower, self.point >= self.upper)

    def step(self, direction: Floats, slope: float) -> Floats:
        """Go to near the lowest point along `direction`, and return the move, which may be zero."""
        start, start_value, length = self.point, self.value, 1.0
        for trial in range(MAX_STEP_TRIALS):
            point = self._inside(start + length * direction * self.width)
            value = self._spend(point[None]).item()
            if value < self.value:
                self.point, self.value = point, value
            if trial and self.value < start_value:
                break
            # The next length is the minimum of the parabola through what is known, within reason.
            curvature = value - start_value - slope * length
            ratio = math.inf if curvature <= 0 else -slope * length / (2 * curvature)
            length *= min(4.0, max(0.02, ratio))
        return self._relative(self.point - start)

    def _spend(self, points: Floats) -> Floats:
        self.budget -= len(points)
        return self.evaluate(points)

    def _inside(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self.lower), self.upper)

    def _relative(self, move: Floats) -> Floats:
        return move / np.where(self.width > 0, self.width, 1)


def _updated(inverse_hessian: Floats | None, move: Floats, change: Floats) -> Floats | None:
    """The BFGS update for a `move` that made this `change` in the gradient."""
    curvature = move @ change
    if not curvature > 0:
        return inverse_hessian
    if inverse_hessian is None:
        inverse_hessian = np.eye(len(move)) * (move @ move) / curvature
    pulled = inverse_hessian @ change
    half = np.outer(move, (1 + change @ pulled / curvature) / 2 * move - pulled) / curvature
    return np.asarray(inverse_hessian + half + half.T)
