"""Votes of the nearest rows, and of the latest labels."""

from typing import Any, Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.arrays import Singles, aligned_zeros
from gemcore.classify.members.member import Member, Options, Window
from gemcore.classify.recent_rows import RecentRows

_MOST_FEATURES = 12
_LEAST_RELEVANCE = 0.05  # relative to the greatest
_SHORTEST_REACH, _REACH_PER_TRUST = 384, 4096  # rows; far votes that count little may look less far
_LEAST_TRUST = 0.1
_LARGEST_DISTANCE = 30_000  # fits in 16 bits


class Neighbours(Member):
    """The rows are indexed on their most relevant inputs, each stretched by its relevance."""

    name = "neighbours"
    first_trust = (0.05, 0.1, 0.15, 0.0, 0.0)  # three votes, the last label, the recent labels
    signed = (3, 4)  # a late label may be half a cycle old

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.reach = core.NEIGHBOUR_ROWS
        self.reindex(np.empty(0), time=0)

    def kernel(self) -> Any:
        return core.neighbours_member(
            self.index, self.reach, self.recent.width, self.recent.classes
        )

    def retune(self, window: Window) -> dict[str, float]:
        earned = int(_REACH_PER_TRUST * (sum(window.trust[1:3]) - _LEAST_TRUST))
        if (reach := min(max(earned, _SHORTEST_REACH), core.NEIGHBOUR_ROWS)) != self.reach:
            self.reach = reach
            self.forget_kernel()
        return {}

    def reindex(self, relevance: Floats, time: int) -> None:
        features = (-relevance).argsort(kind="stable")[:_MOST_FEATURES]
        greatest = relevance[features]
        features = features[greatest >= _LEAST_RELEVANCE * greatest[:1]]
        stretch = greatest[: len(features)] + 1e-30
        stretch = _LARGEST_DISTANCE / (2 * core.SCALED_CLIP) * stretch / stretch.sum()
        self._fill(features, stretch.astype(np.float32), time)

    def frozen(self, recent: RecentRows) -> Self:
        frozen = self._copy_for(recent)
        frozen.index = self.index[0].copy(), *self.index[1:]
        return frozen

    def lasting_trust(self, trust: list[float]) -> list[float]:
        return [*trust[:3], 0, 0]

    def state(self) -> Tree:
        points, features, stretch = self.index
        own = {"features": features, "stretch": stretch, "reach": self.reach}
        return own | {"points": points} if self.recent.is_frozen else own

    def resume(self, state: Fields, version: int, time: int) -> None:
        self.reach = state.integer("reach", 1) if "reach" in state.tree else self.reach
        features = state.indices("features", None, below=self.recent.width)
        self._fill(features, state.array("stretch", len(features), dtype=np.float32), time)
        if self.recent.is_frozen:
            self.index[0][:] = state.array("points", *self.index[0].shape, dtype=np.int16)

    def _fill(self, features: Ints, stretch: Singles, time: int) -> None:
        shape = core.NEIGHBOUR_ROWS // core.NEIGHBOUR_TILE, len(features) + 1, core.NEIGHBOUR_TILE
        self.index = aligned_zeros(shape, np.int16), features, stretch
        self.forget_kernel()
        if not self.recent.is_frozen:
            core.index_neighbours(self.index, self.recent.arrays(), time)
