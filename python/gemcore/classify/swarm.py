"""The networks' weights, in blocks of sixteen that the core trains side by side."""

import itertools
import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import stored
from gemcore.checks import Floats, Ints

Singles: TypeAlias = NDArray[np.float32]

# These follow cpp/gemcore/swarm.hpp.
LANES = 16
LIVE, VELOCITY, AVERAGED, SNAPSHOT = range(4)
RATE, MOMENTUM, LOSS = range(3)

_CACHE_LINE = 64
_FULL_RATE_INPUTS = 8


def aligned_zeros(*shape: int) -> Singles:
    """Zeros that start on a cache line, so that no vector load spans two."""
    spare = np.zeros(math.prod(shape) + LANES, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[start : start - LANES].reshape(shape)


@stored("classify.Swarm")
class Swarm:
    """Networks of one shape, which starts with no inputs and no classes.

    `replays` has an entry for each block. With `plain`, the networks are the paper's: ordinary
    ReLUs, and one learning rate for all layers.
    """

    plain: bool
    sizes: Ints
    copies: Singles  # block, copy, weight, lane
    traits: Singles  # block, trait, lane
    plans: Ints  # by block: batch size, replays, random key
    random: np.random.Generator

    def __init__(
        self, hidden: list[int], batch_size: int, replays: list[int], plain: bool, seed: int
    ) -> None:
        self.plain, self.random = plain, np.random.default_rng(seed)
        self.sizes = np.array([0, *hidden, 0])
        self.plans = np.array([[batch_size, n, self.random.integers(2**31)] for n in replays])
        self.traits = np.zeros((len(replays), 3, LANES), np.float32)
        self.copies = self._fresh_copies()

    def architecture(self) -> tuple[Ints, float, float]:
        """The sizes, the ReLU's slope below zero, and the first layer's relative rate."""
        if self.plain:
            return self.sizes, 0.0, 1.0
        return self.sizes, 0.01, min(1.0, math.sqrt(_FULL_RATE_INPUTS / max(self.sizes[0], 1)))

    def state(self) -> tuple[Singles, Singles, Ints]:
        return self.copies, self.traits, self.plans

    def grow(self, inputs: int, classes: int) -> None:
        """Add inputs and classes, and keep what has been learned."""
        old_layers = self._layers(self.copies)
        self.sizes = np.array([inputs, *self.sizes[1:-1], classes])
        self.copies = self._fresh_copies()
        for old, new in zip(old_layers, self._layers(self.copies), strict=True):
            new[:, :, : old.shape[2], : old.shape[3]] = old

    def realign(self) -> None:
        """Regain the alignment that loading a checkpoint loses."""
        if self.copies.ctypes.data % _CACHE_LINE:
            copies = aligned_zeros(*self.copies.shape)
            copies[:] = self.copies
            self.copies = copies

    def clone(self, block: int, parent: int, children: Ints) -> None:
        self.copies[block][..., children] = self.copies[block][..., parent, None]
        self.traits[block, LOSS, children] = self.traits[block, LOSS, parent]

    def relevance(self) -> Floats:
        """How strongly the last block's best network responds to each input."""
        lane = self.traits[-1, LOSS].argmin()
        first, second = (layer[-1, LIVE, :, 1:, lane] for layer in self._layers(self.copies)[:2])
        with np.errstate(all="ignore"):
            strength = np.square(second, dtype=np.float64).sum(axis=0) @ np.square(first)
        return np.sqrt(np.where(strength < np.inf, strength, 0))

    def _shapes(self) -> list[tuple[int, int]]:
        return [(units, below + 1) for below, units in itertools.pairwise(self.sizes.tolist())]

    def _layers(self, copies: Singles) -> list[Singles]:
        """Views of each layer: block, copy, unit, bias and inputs, lane."""
        layers, start = [], 0
        for units, fan_in in self._shapes():
            part = copies[:, :, start : start + units * fan_in]
            layers.append(part.reshape(*copies.shape[:2], units, fan_in, LANES))
            start += units * fan_in
        return layers

    def _fresh_copies(self) -> Singles:
        size = sum(units * fan_in for units, fan_in in self._shapes())
        copies = aligned_zeros(len(self.plans), 4, size, LANES)
        for layer in self._layers(copies):
            blocks, _, units, fan_in, _ = layer.shape
            shape = (blocks, 1, units, fan_in, 1 if self.plain else LANES)
            limit = math.sqrt(6 / (units + fan_in))  # Glorot's uniform draw
            layer[:, [LIVE, AVERAGED, SNAPSHOT]] = self.random.uniform(-limit, limit, shape)
        return copies
