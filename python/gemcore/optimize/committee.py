"""The default surrogate: a kernel model, an envelope of bowls and GeM-EA's network, in a blend."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.optimize.bowls import Bowls
from gemcore.optimize.kernel_model import KernelModel
from gemcore.optimize.network import Network
from gemcore.optimize.surrogate import Blend, Occasion, Sample

_EVIDENCE_ROWS = 300
_LEAST_WEIGHT = 0.05
_MIXES = np.array([(5 - a - b, a, b) for a in range(6) for b in range(6 - a)]) / 5


@stored("optimize.Committee")
@dataclass(frozen=True)
class Committee:
    kernel: KernelModel
    bowls: Bowls | None
    """None while there are too few rows for one."""
    network: Network
    misses: Floats
    """Each member's scaled errors on the latest rows, made before it learned them."""
    weights: Floats
    sample: Sample
    """The rows that speak for the present."""

    @classmethod
    def fit(
        cls, sample: Sample, previous: "Committee | None", prior: Blend | None, occasion: Occasion
    ) -> "Committee":
        sample = sample.without_wild_inputs()
        kernel, trusted = KernelModel.fit(sample, previous.kernel if previous else None, occasion)
        sample = sample[trusted]
        bowls = Bowls.fit(sample, prior.members[1] if prior else None, occasion)
        misses = previous.misses if previous else np.empty((3, 0))
        network = Network.fit(sample, prior, occasion)
        return cls(kernel, bowls, network, misses, _weights(misses), sample)

    @cached_property
    def blend(self) -> Blend:
        members = [self.kernel, self.bowls or self.kernel, self.network]
        return Blend([member.surface for member in members], self.weights, self.kernel.unit)

    @property
    def cautious_blend(self) -> Blend:
        """For the search, which would otherwise go for whichever bowl is least well known."""
        return replace(self, bowls=self.bowls and self.bowls.cautious()).blend

    @property
    def held_out(self) -> Floats:
        return self.kernel.held_out

    @property
    def own_share(self) -> float:
        return math.sqrt(self.kernel.flexibility)

    def spread(self, x: Floats, threads: int) -> Floats:
        return self.kernel.spread(x, threads)

    def judged(self, misses: Floats) -> "Committee":
        """With more evidence on the members: a row of scaled errors for each."""
        return replace(self, misses=np.hstack([self.misses, misses])[:, -_EVIDENCE_ROWS:])


def _weights(misses: Floats) -> Floats:
    """The mixes of the members, averaged by how well each would have predicted.

    The loss is the root of the error's size, so a member that is exact on most rows wins even if
    it is far off on a few.
    """
    count = misses.shape[1]
    if count < 10:
        return np.array([1.0, 0.0, 0.0])
    losses = np.log(np.sqrt(np.abs(_MIXES @ misses)).sum(axis=1) + 1e-300)
    odds = np.exp(count * (losses.min() - losses))
    weights = odds @ _MIXES / odds.sum()
    weights[weights < _LEAST_WEIGHT] = 0
    return np.asarray(weights / weights.sum())
