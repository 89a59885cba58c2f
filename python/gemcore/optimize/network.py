"""GeM-EA's surrogate: a meta-learned radial basis function network with a linear residual."""

import math
from dataclasses import dataclass

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.optimize.surface import Surface
from gemcore.optimize.surrogate import Blend, Occasion, Sample

_TASK_ROWS = 128


@stored("optimize.Network")
@dataclass(frozen=True)
class Network:
    surface: Surface
    held_out: Floats
    """An estimate of the error on each row, had the row been left out."""

    @classmethod
    def fit(cls, sample: Sample, previous: "Network | None", occasion: Occasion) -> "Network":
        parameters = occasion.parameters
        learns = parameters.meta_learning
        tasks = [rows[:_TASK_ROWS] for rows in occasion.related if learns]
        centres = min(parameters.centres or math.isqrt(len(sample)), len(sample))
        fields, held_out = core.fit_network(
            sample.x,
            sample.y,
            related=[(task.x, task.y[:, 0]) for task in tasks],
            prior=previous.surface if previous and (learns or not occasion.changed) else None,
            centres=centres,
            ridge=parameters.ridge,
            inner_rate=parameters.inner_rate * learns,
            meta_rate=parameters.meta_rate * learns,
            residual=parameters.residual,
            seed=occasion.seed,
        )
        return cls(Surface(**fields), held_out)

    @property
    def blend(self) -> Blend:
        return Blend([self.surface], np.ones(1), 1.0)

    def spread(self, x: Floats, threads: int) -> Floats:
        """The uncalibrated standard deviation of a reading at each row, in the blend's units."""
        low, high = self.surface.warp[:2]
        error = math.sqrt(self.held_out @ self.held_out / len(self.held_out))
        return np.full(len(x), max(error / (high - low), 1e-9))
