"""Boosted trees for sensors whose level wanders."""

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.arrays import Singles, enlarged
from gemcore.classify.members.member import Options, Window
from gemcore.classify.members.trees import LongTrees
from gemcore.classify.recent_rows import FeatureMap, RecentRows

_LEVEL_RATE, _LEVEL_ROWS, _MOST_LEVELS = 1 / 350, 1000, 64


class LevelTrees(LongTrees):
    """Trees on each input's distance from its recent mean.

    With prompt labels the networks follow such a level, so these grow only when labels are late.
    """

    name = "level trees"
    keeps_classes = False
    most_untrusted_trees = 48
    looks_back = _LEVEL_ROWS

    levels: Singles  # for `forest` and for `earlier`: each scaled input's mean

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.levels = np.zeros((2, 0), np.float32)

    @property
    def is_resting(self) -> bool:
        return not len(self.forest.splits)

    def grow(self) -> None:
        super().grow()
        self.levels = enlarged(self.levels, 2, self.recent.width)

    def retune(self, window: Window) -> dict[str, float]:
        if not self.is_resting:
            self._serve(self.forest, window.time)  # since the levels move on
        if self.is_late and self.recent.width <= _MOST_LEVELS:
            return super().retune(window)
        self.stored = window.time
        return {}

    def reindex(self, relevance: Floats, time: int) -> None:
        if not self.is_resting:
            inputs = self.recent.inputs[self.recent.slots(max(0, time - 2 * _LEVEL_ROWS), time), 1:]
            before = inputs[: max(1, len(inputs) - self.options.window)]
            self.levels = np.array([_recent_mean(inputs), _recent_mean(before)])
            self.forget_kernel()

    def frozen(self, recent: RecentRows) -> None:
        return None

    def state(self) -> Tree:
        return super().state() | {"levels": self.levels}

    def resume(self, state: Fields, version: int, time: int) -> None:
        self.levels = state.array("levels", *self.levels.shape, dtype=np.float32)
        super().resume(state, version, time)

    def _levels(self) -> tuple[Singles | None, Singles | None]:
        return (None, None) if self.is_resting else (self.levels[0], self.levels[1])

    def _map(self) -> FeatureMap:
        width = self.recent.width
        return np.arange(width), np.zeros(width, np.float32), width

    def _inputs(self, start: int, time: int) -> tuple[Floats, Ints]:
        first = max(0, start - _LEVEL_ROWS, time - len(self.recent.labels))
        inputs = self.recent.inputs[self.recent.slots(first, time), 1:].astype(np.float64)
        levels = inputs[None, : _LEVEL_ROWS // 5].mean(axis=1)
        deviations = core.trailing_deviations(inputs, np.array([_LEVEL_RATE]), levels)
        return deviations, np.arange(start - first, time - first)


def _recent_mean(inputs: Singles) -> Singles:
    weights = np.exp(_LEVEL_RATE * np.arange(-len(inputs), 0, dtype=np.float32))
    mean: Singles = np.einsum("r,ri->i", weights / weights.sum(), inputs)  # BLAS would use threads
    return mean
