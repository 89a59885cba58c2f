"""Takes back the other members' leaning toward the classes that happen to have come lately."""

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.classify.arrays import enlarged
from gemcore.classify.members.forest import Forest, ForestMember
from gemcore.classify.members.member import Options, Window
from gemcore.classify.recent_rows import RecentRows

_LATELY_ROWS, _USUAL_ROWS = 1600, 50_000  # over which a row's count falls to 1/e
_MOST_ROWS = 3072
_PRIOR_ROWS = 500  # of each class, since the first few runs say little of the usual shares
_FLOOR = 0.1  # of an even share; it is added to both shares
_RUN_CHANGES = 0.3  # labels come in runs if they change this much less often than by chance


class ClassBalance(ForestMember):
    """Its one tree gives each class its usual share, over its share of the latest rows.

    Where labels come in runs, the second is mostly chance, and a late label's run is over.
    """

    name = "class balance"
    first_trust = (0.6,)
    corrects = True

    seen: Floats  # rows of each class

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.seen = np.zeros(0)

    def grow(self) -> None:
        self.seen = enlarged(self.seen, self.recent.classes)

    def retune(self, window: Window) -> dict[str, float]:
        if self.is_late and (usual := self._usual_shares_of_runs(window)) is not None:
            recent, time = self.recent, window.time
            start = max(recent.oldest, time - _MOST_ROWS)
            weights = np.exp(np.arange(start - time, 0) / _LATELY_ROWS)
            lately = np.bincount(recent.labels[recent.slots(start, time)], weights, len(usual))
            floor = _FLOOR / len(usual)
            self._serve(Forest.of_odds((usual + floor) / (lately / lately.sum() + floor)), time)
        else:
            self._rest(window.time)
        return {}

    def state(self) -> Tree:
        return super().state() | {"seen": self.seen}

    def resume(self, state: Fields, version: int, time: int) -> None:
        super().resume(state, version, time)
        self.seen = state.array("seen", self.recent.classes)

    def _usual_shares_of_runs(self, window: Window) -> Floats | None:
        """Counts the window's labels. None unless they come in runs."""
        labels = self.recent.labels[self.recent.slots(window.start, window.time)]
        self.seen *= 1 - len(labels) / _USUAL_ROWS
        self.seen += np.bincount(labels, minlength=len(self.seen))
        counts = self.seen + _PRIOR_ROWS
        usual: Floats = counts / counts.sum()
        by_chance = len(labels) * (1 - usual @ usual)
        changes = np.count_nonzero(labels[1:] != labels[:-1])
        return usual if changes < _RUN_CHANGES * by_chance else None
