"""Boosted trees, which earn time to grow as they earn trust."""

from typing import ClassVar, Self

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import check_number
from gemcore.classify.arrays import enlarged
from gemcore.classify.members.forest import NO_TREES, Forest, ForestMember, TreeShape
from gemcore.classify.members.member import Options, Window
from gemcore.classify.members.stored_rows import StoredRows
from gemcore.classify.recent_rows import RecentRows

# The time for growing, by the core's estimate and never by a clock, so that runs repeat.
_FIRST_SECONDS = 1.5e-3
_LEAST_EFFORT, _MOST_EFFORT = 0.07e-6, 1.5e-6  # seconds for each row, with no trust and with full
_FULL_HEADROOM = 0.02  # with fewer errors left, more trees have less to gain
_LATE_FACTOR = 3  # of the least: late labels take the networks' advantage away
# The worth (see Pool.audit) at which trust begins, and how much more makes it full.
_YOUNG_WORTH, _OLD_WORTH, _WORTH_ROWS, _WORTH_SPAN = 0.06, 0.01, 200, 0.35
_HOPE_RETENTION, _LEAST_HOPE = 0.8, 1 / 16  # from one window without trust to the next
_SMOOTH_TRUST = 0.35  # with less in the networks, the concept has edges, and hope stays
_FEWEST_AT_ONCE = 4
_MOST_UNTRUSTED, _MOST_TREES = 32, 160
_COMMON_SHARE = 0.1  # of a window
_REGROWN_SHARE = 0.5  # of a full forest, that must be affordable before it is replaced
# A forest grown afresh on much the same rows would be no better. It waits until they have grown by
# this share, or filled the store so many times, and the last of its trees are spread over the wait.
_NEW_SHARE, _MOST_FILLS, _SHARE_AT_ONCE = 0.5, 4, 0.6

_NO_ROWS = StoredRows(0)


class LongTrees(ForestMember):
    """Trees on the whole stream. A full forest, or one that lacks a class, is grown afresh."""

    name = "long trees"
    keeps_classes = True
    successor: ClassVar[str | None] = "concept trees"
    first_trust: ClassVar[tuple[float, ...]] = (0.3,)
    shape = TreeShape(leaves=32, edges=31, sample_rows=3000, rate=0.4)
    most_rows: ClassVar[int] = 32_768

    rows: StoredRows
    begun: int  # the time of the first of them
    stored: int  # the time up to which rows have been offered to them
    regrown: int  # the time at which the forest was last grown afresh
    seconds: float  # that have been earned and not yet spent
    changed: int  # the time at which the present concept began
    hope: float  # up to 1: it scales the work that trees get while they have no trust

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.hope, self.changed = 1.0, 0
        self._start_over(0)

    @property
    def is_audited(self) -> bool:
        return len(self.forest.splits) > 0

    def grow(self) -> None:
        if len(self.forest.splits) and self.recent.classes > self.forest.classes:
            self.hope, self.seconds = 1.0, max(self.seconds, _FIRST_SECONDS)

    def retune(self, window: Window) -> dict[str, float]:
        recent, time = self.recent, window.time
        features, trust = self.recent.feature_map()[2], self._trust(window)
        self._earn(window, trust, features)
        rows = min(self.rows.count + int(self._share() * (time - self.stored)), self.most_rows)
        cost = core.tree_seconds(self.shape, rows, features, recent.classes)
        most = min(_MOST_UNTRUSTED + round(2 * trust * _MOST_TREES), _MOST_TREES)
        affordable = int(self.seconds / cost) if recent.classes > 1 and features else 0
        if self._lacks_a_common_class(window) and features:
            affordable = max(affordable, int(_REGROWN_SHARE * most))
        trees, afresh = self._plan(affordable, most, time)
        if trees or time + self.options.window - self.stored > recent.most_rows:
            self._store(time)
        if trees:
            stock = self._new_stock(time) if afresh else self.forest
            self._boost(stock, self.rows.for_training(), trees, time)
        self.seconds = min(max(self.seconds - trees * cost, 0), most * cost)
        return {}

    def frozen(self, recent: RecentRows) -> Self | None:
        frozen = self._copy_for(recent)
        frozen.earlier, frozen.rows = NO_TREES, _NO_ROWS
        return frozen

    def state(self) -> Tree:
        own = "begun", "stored", "regrown", "changed", "seconds", "hope"
        rows = self.rows.state(self.forest.classes) if self.rows.count else None
        return super().state() | {"rows": rows} | {name: getattr(self, name) for name in own}

    def resume(self, state: Fields, version: int, time: int) -> None:
        super().resume(state, version, time)
        self.stored, self.changed = (state.integer(name, 0, time) for name in ("stored", "changed"))
        if "begun" in state.tree:
            self.begun, self.regrown = (state.integer(n, 0, time) for n in ("begun", "regrown"))
        self.seconds = state.number("seconds")
        self.hope = check_number("hope", state.tree["hope"], 0, 1)
        if rows := state.optional("rows"):
            self.rows.resume(rows, self.recent.feature_map()[2], self.forest.classes)
        if len(self.rows.seen) > self.recent.classes:
            raise ValueError("the trees do not fit the rows")

    def _start_over(self, time: int) -> None:
        self._clear()
        self.rows, self.seconds = StoredRows(self.most_rows), _FIRST_SECONDS
        self.begun = self.stored = self.regrown = time

    def _trust(self, window: Window) -> float:
        """From 0 to 1. A concept that has lasted will likely last, so a small gain then pays."""
        self.changed = self.changed if window.change is None else window.change
        least = min(max(_WORTH_ROWS / (window.time - self.changed), _OLD_WORTH), _YOUNG_WORTH)
        return min(max((window.worth - least) / _WORTH_SPAN, 0), 1) if window.trust[0] > 0 else 0

    def _earn(self, window: Window, trust: float, features: int) -> None:
        edges = min(1 - window.smooth_trust / _SMOOTH_TRUST, 1)
        self.hope = 1.0 if trust else max(_HOPE_RETENTION * self.hope, _LEAST_HOPE, edges)
        least = _LEAST_EFFORT * (_LATE_FACTOR if self.is_late else self.hope)
        # The other members' time grows with the classes and the features, and so may this.
        size = 0.85 + 0.15 * core.outputs_for(self.recent.classes) + features / 32
        earned = _MOST_EFFORT * trust * min(window.headroom / _FULL_HEADROOM, 1)
        self.seconds += (window.time - window.start) * size * (least + earned)

    def _lacks_a_common_class(self, window: Window) -> bool:
        """The keeper cannot wait to earn its time, as the class may not come again."""
        recent, known = self.recent, self.forest.classes
        if not self.keeps_classes or known >= recent.classes:
            return False
        labels = recent.labels[recent.slots(window.start, window.time)]
        return bool((labels >= known).mean() > _COMMON_SHARE)

    def _plan(self, affordable: int, most: int, time: int) -> tuple[int, bool]:
        """How many trees to grow now, and whether they replace the forest."""
        count = len(self.forest.splits)
        wait = min(_NEW_SHARE * (self.regrown - self.begun), _MOST_FILLS * self.most_rows)
        waited = min((time - self.regrown) / max(wait, 1), 1)
        is_outgrown = self.forest.classes != self.recent.classes or (count >= most and waited == 1)
        if is_outgrown or not count:
            needed = max(int(_REGROWN_SHARE * min(most, count)), _FEWEST_AT_ONCE)
            return min(affordable, int(_SHARE_AT_ONCE * most)) * (affordable >= needed), True
        due = round(most * (_SHARE_AT_ONCE + (1 - _SHARE_AT_ONCE) * waited)) - count
        trees = min(affordable, due)
        return trees * (trees >= max(min(_FEWEST_AT_ONCE, most - count), 1)), False

    def _new_stock(self, time: int) -> Forest:
        """What a forest is grown afresh from."""
        stock, self.regrown = Forest.of_shares(enlarged(self.rows.seen, self.recent.classes)), time
        self.rows.score_all(stock.values[0, 0])
        return stock

    def _share(self) -> float:
        """Of the new rows, that are stored."""
        return 1.0 if self.is_late else min(1.0, 2 * self.hope)

    def _store(self, time: int) -> None:
        recent = self.recent
        slots = recent.slot_numbers(max(self.stored, time - len(recent.labels)), time)
        kept = slots[self.rows.admit(recent.labels[slots], self._share())]
        features, scores = self._features_and_scores(self.forest, kept)
        seed = self.options.seed, time
        self.rows.add(features, scores, recent.labels[kept], recent.weights[kept], seed)
        self.stored = time


class ConceptTrees(LongTrees):
    """Trees on the rows since the last drift alarm. Until the first, the long ones do that."""

    name = "concept trees"
    keeps_classes = False
    successor = None
    first_trust = (0.0,)
    most_rows = 16_384

    def retune(self, window: Window) -> dict[str, float]:
        if window.change is not None:
            self._start_over(window.change)
            self.seconds *= self._share() / 2  # a stream may have many alarms
        return super().retune(window) if self.stored else {}
