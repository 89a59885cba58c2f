"""A fitted surrogate."""

from collections.abc import Sequence
from dataclasses import dataclass

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats


@stored("optimize.Surface")
@dataclass(frozen=True)
class Surface:
    """The arrays that the core evaluates. cpp/gemcore/surface.hpp gives their meaning."""

    shift: Floats
    scale: Floats
    warp: Floats
    offset: float
    metric: Floats
    centres: Floats
    sharpness: Floats
    weights: Floats
    powers: Floats
    cross: Floats
    bowls: Floats

    def __call__(self, x: Floats, threads: int = 1) -> Floats:
        values: Floats = evaluate([self], x, threads)[0]
        return values


def evaluate(surfaces: Sequence[Surface], x: Floats, threads: int = 1) -> Floats:
    """A row of predictions for each surface."""
    return core.evaluate_surfaces(surfaces, x, threads)
