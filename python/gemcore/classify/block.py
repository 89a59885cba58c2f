"""The weights of sixteen networks that the core trains side by side."""

import itertools
import math
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats, Ints

Singles: TypeAlias = NDArray[np.float32]
Architecture: TypeAlias = tuple[Ints, float, float, bool]
Kind: TypeAlias = Literal["plain", "rivals", "joined"]

# These follow cpp/gemcore/swarm.hpp.
LANES = 16
LIVE, VELOCITY, AVERAGED, SNAPSHOT = COPIES = range(4)
RATE, MOMENTUM, LOSS = TRAITS = range(3)

_CACHE_LINE = 64
_LEAK = 0.01
_FULL_RATE_INPUTS = 8  # with more, the first layer learns more slowly
_JOINED_INPUT_GAIN = 2.0
_JOINED_START = 0.25  # of the usual size of the first weights


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load spans two."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start - _CACHE_LINE].view(dtype).reshape(shape)


@stored("classify.Block")
class Block:
    """Sixteen networks of one shape, which starts with no inputs and no classes.

    Parameters
    ----------
    kind : {"plain", "rivals", "joined"}
        Copies of the paper's network; or networks that differ and vote; or parts of one network,
        whose outputs are added up.
    batch_size, replays : int
        New and remembered rows in each step.
    """

    kind: Kind
    sizes: Ints
    batch_size: int
    replays: int
    horizon: int  # rows over which the weights that predict are averaged; 0 for the live ones
    key: int
    copies: Singles  # copy, weight, lane
    traits: Singles  # trait, lane

    def __init__(
        self, kind: Kind, hidden: list[int], *, batch_size: int, replays: int = 0, seed: int
    ) -> None:
        self.kind, self.sizes = kind, np.array([0, *hidden, 0])
        self.batch_size, self.replays, self.horizon = batch_size, replays, 0
        self.key = int(np.random.default_rng([seed, replays]).integers(2**31))
        self.traits = np.zeros((len(TRAITS), LANES), np.float32)
        self.copies = self._fresh_copies()

    def architecture(self) -> Architecture:
        """See Architecture in cpp/gemcore/mlp.hpp."""
        if self.kind == "plain":
            return self.sizes, 0.0, 1.0, False
        gain = math.sqrt(_FULL_RATE_INPUTS / max(self.sizes[0], _FULL_RATE_INPUTS))
        if self.kind == "joined":
            return self.sizes, _LEAK, _JOINED_INPUT_GAIN * gain, True
        return self.sizes, _LEAK, gain, False

    def state(self) -> tuple[Architecture, Singles, Singles, tuple[int, int, int, int]]:
        """The block as the core takes it."""
        if self.copies.ctypes.data % _CACHE_LINE:  # it was loaded from a checkpoint
            copies = aligned_zeros(self.copies.shape, np.float32)
            copies[:] = self.copies
            self.copies = copies
        plan = self.batch_size, self.replays, self.horizon, self.key
        return self.architecture(), self.copies, self.traits, plan

    def average_over(self, horizon: int) -> None:
        if horizon and not self.horizon:
            self.copies[AVERAGED] = self.copies[LIVE]
        self.horizon = horizon

    def grow(self, inputs: int, classes: int) -> None:
        """Add inputs and classes, and keep what has been learned."""
        old_layers = self._layers(self.copies)
        self.sizes = np.array([inputs, *self.sizes[1:-1], classes])
        self.copies = self._fresh_copies()
        for old, new in zip(old_layers, self._layers(self.copies), strict=True):
            new[:, : old.shape[1], : old.shape[2]] = old

    def clone(self, parent: int, children: Ints) -> None:
        for child in children.tolist():
            self.copies[..., child] = self.copies[..., parent]
        self.traits[LOSS, children] = self.traits[LOSS, parent]

    def revive(self, inputs: Singles) -> None:
        """Redraw the hidden units of a plain block that none of the scaled `inputs` wakes.

        Such a ReLU gets no gradient, so one bad window could otherwise end all learning.
        """
        layers, signals = self._layers(self.copies), inputs[:, 1:]
        for depth, layer in enumerate(layers[:-1]):
            weights = layer[LIVE, ..., 0]
            with np.errstate(all="ignore"):
                signals = np.maximum(
                    np.einsum("ri,ui->ru", signals, weights[:, 1:]) + weights[:, 0], 0
                )
            (dead,) = np.nonzero(~signals.any(axis=0))
            if len(dead):
                self.key = int(np.random.default_rng(self.key).integers(2**31))
                fresh = self._layers(self._fresh_copies())
                layer[:, dead] = fresh[depth][:, dead]
                layers[depth + 1][:, :, dead + 1] = 0

    def relevance(self) -> Floats:
        """How strongly the networks respond to each input."""
        return core.input_relevance(self.state())

    def _shapes(self) -> list[tuple[int, int]]:
        return [(units, below + 1) for below, units in itertools.pairwise(self.sizes.tolist())]

    def _layers(self, copies: Singles) -> list[Singles]:
        """Views of each layer: copy, unit, bias and inputs, lane."""
        layers, start = [], 0
        for units, fan_in in self._shapes():
            part = copies[:, start : start + units * fan_in]
            layers.append(part.reshape(len(copies), units, fan_in, LANES))
            start += units * fan_in
        return layers

    def _fresh_copies(self) -> Singles:
        rng = np.random.default_rng([self.key, *self.sizes.tolist()])
        size = sum(units * fan_in for units, fan_in in self._shapes())
        copies: Singles = aligned_zeros((len(COPIES), size, LANES), np.float32)
        for depth, layer in enumerate(self._layers(copies), start=2):
            _, units, fan_in, _ = layer.shape
            # He's draw suits the paper's inputs, which span only [0, 1]; the others take Glorot's.
            is_he = self.kind == "plain" and depth < len(self.sizes)
            limit = math.sqrt(6 / (fan_in if is_he else units + fan_in))
            limit *= _JOINED_START if self.kind == "joined" else 1
            shape = units, fan_in, 1 if self.kind == "plain" else LANES
            layer[[LIVE, AVERAGED, SNAPSHOT]] = rng.uniform(-limit, limit, shape)
        return copies
