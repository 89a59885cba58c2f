"""The weights of sixteen networks that the core trains side by side."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Ints
from gemcore.classify.arrays import Singles, aligned, aligned_zeros
from gemcore.classify.members.member import Member

type Architecture = tuple[Ints, float, float, bool]

_SHORTEST_HORIZON = 8


class Design(NamedTuple):
    """See Architecture in cpp/gemcore/classify/mlp.hpp for `leak`, `input_gain` and `joined`."""

    leak: float = 0.01
    input_gain: float = 1.0
    joined: bool = False
    full_rate_inputs: int = 8
    """With more, the first layer learns more slowly."""
    start_scale: float = 1.0
    """Of the first weights."""
    he_start: bool = False
    """Whether hidden layers take He's draw, and not Glorot's."""
    distinct_lanes: int = core.LANES


RIVALS = Design()
"""Networks that differ, and vote."""
JOINED = Design(input_gain=2.0, joined=True, start_scale=0.25)
"""Parts of one network, whose outputs are added up."""


def averaging_horizon(lateness: int) -> int:
    """Averaged weights age better than the live ones, but follow a change more slowly."""
    return lateness // 3 if lateness // 3 >= _SHORTEST_HORIZON else 0


class MlpBank:
    """Sixteen networks of one shape, which starts with no inputs and no classes.

    Each step takes `batch_size` new rows and `replays` remembered ones.
    """

    horizon: int  # rows over which the weights that predict are averaged; 0 for the live ones
    copies: Singles  # copy, weight, lane
    traits: Singles  # trait, lane

    def __init__(
        self, design: Design, hidden: list[int], *, batch_size: int, replays: int = 0, seed: int
    ) -> None:
        self.design, self.sizes = design, np.array([0, *hidden, 0])
        self.batch_size, self.replays, self.horizon = batch_size, replays, 0
        self.key = int(np.random.default_rng([seed, replays]).integers(2**31))
        self.traits = np.zeros((core.TRAITS, core.LANES), np.float32)
        self.copies = self._fresh_copies()

    def architecture(self) -> Architecture:
        design, full = self.design, self.design.full_rate_inputs
        gain = design.input_gain * math.sqrt(full / max(int(self.sizes[0]), full))
        return self.sizes, design.leak, gain, design.joined

    def arrays(self) -> tuple[Architecture, Singles, Singles, tuple[int, int, int, int]]:
        """The bank as the core takes it."""
        self.copies = aligned(self.copies)  # a deep copy need not be
        plan = self.batch_size, self.replays, self.horizon, self.key
        return self.architecture(), self.copies, self.traits, plan

    def grow(self, inputs: int, classes: int) -> None:
        """Add inputs and classes, and keep what has been learned."""
        old_layers = self._layers(self.copies)
        self.sizes = np.array([inputs, *self.sizes[1:-1], classes])
        self.copies = self._fresh_copies()
        for old, new in zip(old_layers, self._layers(self.copies), strict=True):
            new[:, : old.shape[1], : old.shape[2]] = old

    def clone(self, parent: int, child: int) -> None:
        self.copies[..., child] = self.copies[..., parent]
        self.traits[core.LOSS :, child] = self.traits[core.LOSS :, parent]

    def revive(self, inputs: Singles) -> None:
        """Redraw the hidden units of identical networks that none of the scaled `inputs` wakes.

        Such a ReLU gets no gradient, so one bad window could otherwise end all learning.
        """
        layers, signals = self._layers(self.copies), inputs[:, 1:]
        for depth, layer in enumerate(layers[:-1]):
            weights = layer[core.LIVE, ..., 0]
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

    def _shapes(self) -> list[tuple[int, int]]:
        return [(units, below + 1) for below, units in itertools.pairwise(self.sizes.tolist())]

    def _layers(self, copies: Singles) -> list[Singles]:
        """Views of each layer: copy, unit, bias and inputs, lane."""
        layers, start = [], 0
        for units, fan_in in self._shapes():
            part = copies[:, start : start + units * fan_in]
            layers.append(part.reshape(len(copies), units, fan_in, core.LANES))
            start += units * fan_in
        return layers

    def _fresh_copies(self) -> Singles:
        rng = np.random.default_rng([self.key, *self.sizes.tolist()])
        size = sum(units * fan_in for units, fan_in in self._shapes())
        copies: Singles = aligned_zeros((core.COPIES, size, core.LANES), np.float32)
        for depth, layer in enumerate(self._layers(copies), start=2):
            _, units, fan_in, _ = layer.shape
            is_he = self.design.he_start and depth < len(self.sizes)
            limit = math.sqrt(6 / (fan_in if is_he else units + fan_in)) * self.design.start_scale
            shape = units, fan_in, self.design.distinct_lanes
            layer[core.LIVE] = rng.uniform(-limit, limit, shape)
        copies[core.AVERAGED] = copies[core.SNAPSHOT] = copies[core.LIVE]
        return copies


class BankMember(Member):
    """A member that is one bank."""

    smooth = True
    bank: MlpBank

    def kernel(self) -> Any:
        return core.bank_member(self.bank.arrays())

    def grow(self) -> None:
        self.bank.grow(self.recent.width, self.recent.classes)

    def state(self) -> Tree:
        bank = self.bank
        return {
            "weights": bank.copies,
            "traits": bank.traits,
            "horizon": bank.horizon,
            "key": bank.key,
        }

    def resume(self, state: Fields, version: int, time: int) -> None:
        bank = self.bank
        bank.copies[:] = state.array("weights", *bank.copies.shape, dtype=np.float32)
        traits = state.array("traits", None, core.LANES, dtype=np.float32)
        if len(traits) == core.SNAPSHOT_LOSS:  # format 1 has only the present loss
            traits = traits[[*range(len(traits)), core.LOSS]]
        bank.traits[:] = traits.reshape(bank.traits.shape)
        bank.horizon, bank.key = state.integer("horizon"), state.integer("key", 0, 2**31)

    def _average_over(self, horizon: int) -> None:
        bank = self.bank
        if horizon != bank.horizon:
            if not bank.horizon:
                bank.copies[core.AVERAGED] = bank.copies[core.LIVE]
            bank.horizon = horizon
            self.forget_kernel()
