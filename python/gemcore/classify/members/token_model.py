"""A linear model, for the categories, words and sparse cells that have no input of their own."""

from typing import Any, Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.arrays import Singles, enlarged
from gemcore.classify.members.member import Member, Options, Window
from gemcore.classify.recent_rows import RecentRows

_MOST_ENTRIES, _MOST_WEIGHTS = 1 << 19, 1 << 22
_MOST_FROZEN_WEIGHTS = 1 << 15
_HALF_LIFE = 100_000  # rows, of a token's claim to its place
# See TokenEntry in cpp/gemcore/classify/token_model.hpp.
_ENTRY = np.dtype([("key", "i8"), ("seen", "i8"), ("rows", "f4"), ("largest", "f4")])
_ENTRY_FIELDS = _ENTRY.itemsize // 8


class TokenModel(Member):
    """Its table grows with the tokens. When it is nearly full, the least used half is dropped."""

    name = "token model"
    first_trust = (0.2, 0.3)  # of the whole row, and of its tokens alone

    input_weights: Singles  # bias or input, part, output
    input_seen: Ints
    weights: Singles  # entry, part, output
    entries: Ints
    used: Ints  # one number, which the core changes

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.weights = self.input_weights = _untrained(0, 1)
        self.entries, self.input_seen = (
            np.zeros((0, _ENTRY_FIELDS), np.int64),
            np.zeros(0, np.int64),
        )
        self.used = np.zeros(1, np.int64)

    @property
    def is_resting(self) -> bool:
        return not len(self.entries)

    def kernel(self) -> Any:
        arrays = self.input_weights, self.input_seen, self.weights, self.entries, self.used
        return core.token_member(arrays, self.recent.width, self.recent.classes)

    def make_room(self, tokens: int) -> bool:
        room = min(1 << (self.used.item() + tokens).bit_length(), self._most_entries())
        if grows := room > len(self.entries):
            self._resize(room, np.arange(self.used.item()))
        return grows

    def grow(self) -> None:
        self._resize(
            min(len(self.entries), self._most_entries()), self._most_used(self._most_entries())
        )

    def retune(self, window: Window) -> dict[str, float]:
        if not self.used.item():
            return {}
        if window.change is not None:
            for weights in (self.weights, self.input_weights):
                variance = weights[:, core.VARIANCE]
                variance += window.severity * (core.PRIOR_VARIANCE - variance)
        if self.used.item() > 7 * self._most_entries() // 8:
            self._resize(self._most_entries(), self._most_used(self._most_entries() // 2))
        return {}

    def frozen(self, recent: RecentRows) -> Self | None:
        used = self.used.item()
        if not 0 < used * self.weights.shape[2] <= _MOST_FROZEN_WEIGHTS:
            return None
        frozen = self._copy_for(recent)
        frozen._resize(1 << used.bit_length(), np.arange(used))
        return frozen

    def state(self) -> Tree:
        if not (used := self.used.item()):
            return {}
        inputs = {"input_weights": self.input_weights, "input_seen": self.input_seen}
        return {"weights": self.weights[:used], "entries": self.entries[:used], **inputs}

    def resume(self, state: Fields, version: int, time: int) -> None:
        if state.tree:
            inputs, shape = self.recent.width + 1, self.weights.shape[1:]
            self.entries = state.array("entries", None, _ENTRY_FIELDS, dtype=np.int64)
            used = len(self.entries)
            self.weights = state.array("weights", used, *shape, dtype=np.float32)
            self.input_weights = state.array("input_weights", inputs, *shape, dtype=np.float32)
            self.input_seen = state.array("input_seen", inputs, dtype=np.int64)
            self._resize(1 << max(used - 1, 0).bit_length(), np.arange(used))

    def _most_entries(self) -> int:
        outputs = core.outputs_for(self.recent.classes)
        return min(_MOST_ENTRIES, _MOST_WEIGHTS >> (outputs - 1).bit_length())

    def _most_used(self, count: int) -> Ints:
        if self.used.item() <= count:
            return np.arange(self.used.item())
        entries = self.entries[: self.used.item()].view(_ENTRY)[:, 0]
        claims: Floats = np.log2(entries["rows"]) + entries["seen"] / _HALF_LIFE
        return np.sort(claims.argsort(kind="stable")[-count:])

    def _resize(self, room: int, kept: Ints) -> None:
        """New arrays that fit the inputs and classes, with these entries."""
        outputs, inputs = (
            core.outputs_for(self.recent.classes),
            self.recent.width + 1 if room else 0,
        )
        self.weights = _with_untrained(self.weights[kept], room, outputs)
        self.input_weights = _with_untrained(self.input_weights, inputs, outputs)
        self.entries = enlarged(self.entries[kept], room, _ENTRY_FIELDS)
        self.input_seen = enlarged(self.input_seen, inputs, fill=-1)
        self.used = np.array([len(kept)], np.int64)
        self.forget_kernel()


def _untrained(count: int, outputs: int) -> Singles:
    weights = np.zeros((count, core.WEIGHT_PARTS, outputs), np.float32)
    weights[:, core.VARIANCE] = core.PRIOR_VARIANCE
    return weights


def _with_untrained(weights: Singles, count: int, outputs: int) -> Singles:
    larger, known = _untrained(count, outputs), weights.shape[2]
    first = int(known == 1 < outputs)  # a lone output was the second class's
    larger[: len(weights), :, first : first + known] = weights
    return larger
