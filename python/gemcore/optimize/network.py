"""GeM-EA's surrogate: a meta-learned radial basis function network with a linear residual."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.surface import Surface
from gemcore.optimize.surrogate import Blend, Occasion, Sample

_TASK_ROWS = 128
_ROWS_TO_JUDGE = 30


def rough_network(x: Floats, y: Floats, parameters: GemParameters, seed: int) -> Surface:
    """A quick fit to a few rows, with no prior and no meta-learning."""
    centres, ridge = math.isqrt(len(y)), parameters.ridge
    fields, _ = core.fit_network(x, y, [], None, centres, ridge, 0, 0, parameters.residual, seed)
    return Surface(**fields)


@stored("optimize.Network")
@dataclass(frozen=True)
class Network:
    surface: Surface
    held_out: Floats
    """An estimate of the error on each row, had the row been left out."""

    @classmethod
    def fit(cls, sample: Sample, prior: Blend | None, occasion: Occasion) -> "Network":
        """The centres start from those of the last member of `prior`."""
        parameters = occasion.parameters
        learns = parameters.meta_learning
        tasks = occasion.related if learns else []
        fields, held_out = core.fit_network(
            sample.x,
            sample.y,
            related=[(rows.x[:_TASK_ROWS], rows.y[:_TASK_ROWS, 0]) for rows in tasks],
            prior=prior.members[-1] if prior and (learns or not occasion.changed) else None,
            centres=min(parameters.centres or math.isqrt(len(sample)), len(sample)),
            ridge=parameters.ridge,
            inner_rate=parameters.inner_rate * learns,
            meta_rate=parameters.meta_rate * learns,
            residual=parameters.residual,
            seed=occasion.seed,
        )
        return cls(Surface(**fields), held_out)

    @classmethod
    def fit_without_outlier(
        cls, sample: Sample, prior: Blend | None, occasion: Occasion
    ) -> "Network":
        """Fit again without the worst row, if it alone makes up most of the squared error."""
        network = cls.fit(sample, prior, occasion)
        squares = np.square(network.held_out)
        if len(sample) < _ROWS_TO_JUDGE or 2 * squares.max() <= squares.sum():
            return network
        return cls.fit(sample[squares < squares.max()], prior, occasion)

    @cached_property
    def blend(self) -> Blend:
        return Blend.of(self.surface)

    @property
    def own_share(self) -> float:
        """How much of an error on a new row is the model's own, and not noise."""
        coefficients = len(self.surface.centres) + self.surface.powers.size
        return math.sqrt(min(coefficients / len(self.held_out), 1))

    def spread(self, x: Floats, threads: int) -> Floats:
        """The uncalibrated standard deviation of a reading at each row, in the blend's units."""
        low, high = self.surface.warp[:2]
        error = math.sqrt(self.held_out @ self.held_out / len(self.held_out))
        return np.full(len(x), max(error / (high - low), 1e-9))
