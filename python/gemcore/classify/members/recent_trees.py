"""Small trees on the latest rows, grown afresh after each window."""

import numpy as np

from gemcore.classify.arrays import enlarged
from gemcore.classify.members.forest import Forest, ForestMember, TrainingRows, TreeShape
from gemcore.classify.members.member import Window

_MOST_ROWS, _MEMORY_ROWS = 3072, 1000  # over the second, a row's weight falls to 1/e
_MOST_CELLS, _FEWEST_ROWS = 1 << 18, 512  # of wider rows, fewer are taken
_LEAST_WAIT = 250  # rows, for short windows
_FEWEST_TREES, _MOST_TREES, _FULL_TRUST = 8, 28, 0.15


class RecentTrees(ForestMember):
    """With prompt labels the networks follow slow change, so these grow only with late ones."""

    name = "recent trees"
    first_trust = (0.2,)
    shape = TreeShape(leaves=8, edges=3, sample_rows=500, rate=0.3)

    def retune(self, window: Window) -> dict[str, float]:
        recent, time = self.recent, window.time
        if not (self.is_late and recent.classes > 1 and recent.width):
            self._rest(time)
        elif window.change is not None or time >= self.fitted + _LEAST_WAIT:
            trust = min(max(window.trust[0] / _FULL_TRUST, 0), 1)
            trees = _FEWEST_TREES + round(trust * (_MOST_TREES - _FEWEST_TREES))
            rows = min(max(_MOST_CELLS // recent.width, _FEWEST_ROWS), _MOST_ROWS)
            self._grow_afresh(max(recent.oldest, time - rows), time, trees)
        return {}

    def _grow_afresh(self, start: int, time: int, trees: int) -> None:
        recent, ages = self.recent, np.arange(start - time, 0, dtype=np.float32)
        slots = recent.slot_numbers(start, time)
        labels, weights = recent.labels[slots], recent.weights[slots] * np.exp(ages / _MEMORY_ROWS)
        stock = Forest.of_shares(np.bincount(labels, weights, recent.classes).astype(np.float64))
        features, scores = self._features_and_scores(stock, slots)
        labels, weights = enlarged(labels, len(scores)), enlarged(weights, len(scores))
        self._boost(stock, TrainingRows(features, labels, weights, scores), trees, time)
