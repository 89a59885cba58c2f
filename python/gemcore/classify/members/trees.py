"""Boosted trees, which earn time to grow as they earn trust."""

import copy
import operator
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, check_number
from gemcore.classify.members.member import Member, Options, Window
from gemcore.classify.members.stored_rows import StoredRows
from gemcore.classify.recent_rows import Codes, FeatureMap, RecentRows, Singles

# The time for growing, by the core's estimate and never by a clock, so that runs repeat.
_FIRST_SECONDS = 1.5e-3
_LEAST_EFFORT, _MOST_EFFORT = 0.07e-6, 1.5e-6  # seconds for each row, with no trust and with full
_LATE_FACTOR = 3  # of the least: late labels take the networks' advantage away
# The worth (see Pool.audit) at which trust begins, and how much more makes it full.
_YOUNG_WORTH, _OLD_WORTH, _WORTH_ROWS, _WORTH_SPAN = 0.06, 0.01, 200, 0.35
_HOPE_RETENTION, _LEAST_HOPE = 0.8, 1 / 16  # from one window without trust to the next
_SMOOTH_TRUST = 0.35  # with less in the networks, the concept has edges, and hope stays
_FEWEST_AT_ONCE = 4
_MOST_TREES = 160
_REGROWN_SHARE = 0.5  # of a full forest, that must be affordable before it is replaced
_GAIN_RETENTION = 0.97  # from one tree to the next
_GAIN_PRIORITY = 3  # how much of the features' draw goes by their gains, beside 1 that is even
_TIMES = "fitted", "stored", "changed"
_LEVEL_RATE, _LEVEL_ROWS, _MOST_LEVELS = 1 / 350, 1000, 64


class Forest(NamedTuple):
    """Its arrays never change. See Trees in cpp/gemcore/classify/trees.hpp."""

    splits: Codes
    values: Singles

    @classmethod
    def empty(cls, classes: int) -> Self:
        splits = np.zeros((0, core.SPLIT_FIELDS, core.LEAVES), np.int32)
        return cls(splits, np.zeros((0, core.outputs_for(classes), core.LEAVES), np.float32))

    @classmethod
    def of_shares(cls, counts: Floats) -> Self:
        """One tree with no split, which gives each class its share."""
        logs = np.log(counts + 1)
        scores = logs[1:] - logs[0] if len(counts) == 2 else logs - logs.max()
        splits = np.zeros((1, core.SPLIT_FIELDS, core.LEAVES), np.int32)
        return cls(splits, scores.astype(np.float32)[None, :, None].repeat(core.LEAVES, axis=2))

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        splits = state.array("splits", None, core.SPLIT_FIELDS, core.LEAVES, dtype=np.int32)
        return cls(splits, state.array("values", len(splits), None, core.LEAVES, dtype=np.float32))


Generation: TypeAlias = tuple[Forest, Singles | None]  # see cpp/gemcore/classify/trees.hpp

_NO_TREES, _NO_ROWS = Forest.empty(2), StoredRows(0)


class LongTrees(Member):
    """Trees on the whole stream. A full forest, or one that lacks a class, is grown afresh."""

    name = "long trees"
    keeps_classes = True
    first_trust: ClassVar[tuple[float, ...]] = (0.3,)
    most_rows: ClassVar[int] = 32_768
    most_untrusted_trees: ClassVar[int] = 32

    forest: Forest
    earlier: Forest  # which predicted the rows whose labels had not come by the time `fitted`
    fitted: int
    rows: StoredRows
    stored: int  # the time up to which rows have been offered to `rows`
    gains: Floats  # of each feature's recent splits
    seconds: float  # that have been earned and not yet spent
    changed: int  # the time at which the present concept began
    hope: float  # up to 1: it scales the work that trees get while they have no trust

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.is_late, self.hope, self.changed = False, 1.0, 0
        self._start_over(0)

    @property
    def is_audited(self) -> bool:
        return len(self.forest.splits) > 0

    def kernel(self) -> Any:
        recent, (present, earlier) = self.recent, self._generations()
        parts = recent.layout, recent.rows, recent.classes, self.fitted, *present, *earlier
        if not all(map(operator.is_, parts, (kept := vars(self).get("_kernel", [None])))):
            made = core.forest_member(self._map(), present, earlier, self.fitted, recent.classes)
            self._kernel = kept = [*parts, made]
        return kept[-1]

    def grow(self) -> None:
        if len(self.forest.splits) and self.recent.classes > max(2, self.forest.values.shape[1]):
            self.hope, self.seconds = 1.0, max(self.seconds, _FIRST_SECONDS)

    def expect_lateness(self, period: int) -> None:
        self.is_late = period > core.LATE_PERIOD

    def retune(self, window: Window) -> dict[str, float]:
        recent, time, features = self.recent, window.time, self._map()[2]
        trust = self._trust(window)
        # The other members' time grows with the classes and the features, and so may this.
        size = 0.6 + 0.4 * (outputs := core.outputs_for(recent.classes)) + features / 32
        edges = min(1 - window.smooth_trust / _SMOOTH_TRUST, 1)
        self.hope = 1.0 if trust else max(_HOPE_RETENTION * self.hope, _LEAST_HOPE, edges)
        effort = (
            _LEAST_EFFORT * (_LATE_FACTOR if self.is_late else self.hope) + _MOST_EFFORT * trust
        )
        self.seconds += (time - window.start) * size * effort
        rows = min(self.rows.count + int(self._share() * (time - self.stored)), self.most_rows)
        cost = core.tree_seconds(rows, features, recent.classes)
        most = min(self.most_untrusted_trees + round(2 * trust * _MOST_TREES), _MOST_TREES)
        count = len(self.forest.splits)
        regrows = count >= most or self.forest.values.shape[1] != outputs
        needed = int(_REGROWN_SHARE * min(most, count)) if regrows else 0
        affordable = min(int(self.seconds / cost), most - (0 if regrows else count))
        grows = (
            recent.classes > 1 and features and self.seconds >= cost * max(needed, _FEWEST_AT_ONCE)
        )
        if grows or time + self.options.window - self.stored > recent.most_rows // 2:
            self._store(time)
        if grows:
            self.seconds -= affordable * cost
            self._boost(affordable, regrows or not count, time)
        self.seconds = min(self.seconds, most * cost)
        return {}

    def frozen(self, recent: RecentRows) -> Self | None:
        frozen = copy.copy(self)
        frozen.recent, frozen.earlier, frozen.rows = recent, _NO_TREES, _NO_ROWS
        return frozen

    def state(self) -> Tree:
        return {
            "forest": self.forest._asdict(),
            "earlier": self.earlier._asdict(),
            "rows": self.rows.state() if self.rows.count else None,
            **{name: getattr(self, name) for name in (*_TIMES, "seconds", "hope", "gains")},
        }

    def resume(self, state: Fields, version: int, time: int) -> None:
        self.forest, self.earlier = (Forest.resumed(state.part(n)) for n in ("forest", "earlier"))
        self.fitted, self.stored, self.changed = (state.integer(name, 0, time) for name in _TIMES)
        self.seconds, self.gains = state.number("seconds"), state.array("gains", None)
        self.hope, features = check_number("hope", state.tree["hope"], 0, 1), self._map()[2]
        if rows := state.optional("rows"):
            self.rows.resume(rows, features, self.forest.values.shape[1])
        if len(self.gains) > features or len(self.rows.seen) > self.recent.classes:
            raise ValueError("the trees do not fit the rows")
        self.kernel()  # which checks them

    def _generations(self) -> tuple[Generation, Generation]:
        return (self.forest, None), (self.earlier, None)

    def _map(self) -> FeatureMap:
        return self.recent.feature_map()

    def _inputs(self, start: int, time: int) -> Floats:
        return self.recent.rows[self.recent.slots(start, time)]

    def _start_over(self, time: int) -> None:
        self.forest = self.earlier = _NO_TREES
        self.rows, self.gains = StoredRows(self.most_rows), np.zeros(0)
        self.fitted, self.stored, self.seconds = 0, time, _FIRST_SECONDS

    def _trust(self, window: Window) -> float:
        """From 0 to 1. A concept that has lasted will likely last, so a small gain then pays."""
        self.changed = self.changed if window.change is None else window.change
        least = min(max(_WORTH_ROWS / (window.time - self.changed), _OLD_WORTH), _YOUNG_WORTH)
        return min(max((window.worth - least) / _WORTH_SPAN, 0), 1) if window.trust[0] > 0 else 0

    def _share(self) -> float:
        """Of the new rows, that are stored."""
        return 1.0 if self.is_late else min(1.0, 2 * self.hope)

    def _store(self, time: int) -> None:
        recent = self.recent
        slots = recent.slots(start := max(self.stored, time - len(recent.labels)), time)
        labels, seed = recent.labels[slots], (self.options.seed, time)
        kept = self.rows.admit(labels, self._share())
        features, scores = core.score_rows(
            self._map(), self.forest, self._inputs(start, time)[kept]
        )
        self.rows.add(features, scores, labels[kept], recent.weights[slots][kept], seed)
        self.stored = time

    def _boost(self, trees: int, afresh: bool, time: int) -> None:
        rows, (feature, code, features) = self.rows, self._map()
        self.earlier, self.fitted = self.forest, time
        if afresh:
            self.forest = Forest.of_shares(_padded(rows.seen, self.recent.classes))
            rows.scores = self.forest.values[0, :, :1].repeat(len(rows.labels), axis=1)
        is_category = np.zeros(features, np.bool_)
        is_category[feature[code > 0]] = True
        gains = _padded(self.gains, features)
        priorities = 1 / max(features, 1) + _GAIN_PRIORITY * gains / (gains.sum() + 1e-30)
        self.gains, seed = gains * _GAIN_RETENTION**trees, self.options.seed + (time << 32)
        known = rows.features, is_category, rows.labels, rows.training_weights(), rows.scores
        splits, values = core.boost_trees(*known, priorities, self.gains, seed % 2**64, trees)
        old = self.forest
        self.forest = Forest(np.vstack([old.splits, splits]), np.vstack([old.values, values]))


class ConceptTrees(LongTrees):
    """Trees on the rows since the last drift alarm. Until the first, the long ones do that."""

    name = "concept trees"
    keeps_classes = False
    first_trust = (0.0,)
    most_rows = 16_384

    def retune(self, window: Window) -> dict[str, float]:
        if window.change is not None:
            self._start_over(window.change)
            self.seconds *= self._share() / 2  # a stream may have many alarms
        return super().retune(window) if self.stored else {}


class LevelTrees(LongTrees):
    """Trees on each input's distance from its recent mean, for sensors whose level wanders.

    With prompt labels the networks follow such a level, so these grow only when labels are late.
    """

    name = "level trees"
    keeps_classes = False
    most_untrusted_trees = 48

    levels: Singles  # for `forest` and for `earlier`: each scaled input's mean

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.levels = np.zeros((2, 0), np.float32)

    @property
    def is_resting(self) -> bool:
        return not len(self.forest.splits)

    def grow(self) -> None:
        super().grow()
        self.levels = np.pad(self.levels, [(0, 0), (0, self.recent.width - self.levels.shape[1])])

    def retune(self, window: Window) -> dict[str, float]:
        if not self.is_resting:
            self.earlier, self.fitted = self.forest, window.time  # since the levels move on
        if self.is_late and self.recent.width <= _MOST_LEVELS:
            return super().retune(window)
        self.stored = window.time
        return {}

    def reindex(self, relevance: Floats, time: int) -> None:
        if not self.is_resting:
            inputs = self.recent.inputs[self.recent.slots(max(0, time - 2 * _LEVEL_ROWS), time), 1:]
            before = inputs[: max(1, len(inputs) - self.options.window)]
            self.levels = np.array([_recent_mean(inputs), _recent_mean(before)])

    def frozen(self, recent: RecentRows) -> None:
        return None

    def state(self) -> Tree:
        return super().state() | {"levels": self.levels}

    def resume(self, state: Fields, version: int, time: int) -> None:
        self.levels = state.array("levels", *self.levels.shape, dtype=np.float32)
        super().resume(state, version, time)

    def _generations(self) -> tuple[Generation, Generation]:
        if self.is_resting:
            return super()._generations()
        return (self.forest, self.levels[0]), (self.earlier, self.levels[1])

    def _map(self) -> FeatureMap:
        width = self.recent.width
        return np.arange(width), np.zeros(width, np.float32), width

    def _inputs(self, start: int, time: int) -> Floats:
        first = max(0, start - _LEVEL_ROWS, time - len(self.recent.labels))
        inputs = self.recent.inputs[self.recent.slots(first, time), 1:].astype(np.float64)
        levels = inputs[None, : _LEVEL_ROWS // 5].mean(axis=1)
        return core.trailing_deviations(inputs, np.array([_LEVEL_RATE]), levels)[start - first :]


def _padded(values: Floats, length: int) -> Floats:
    return np.append(values, np.zeros(length - len(values)))


def _recent_mean(inputs: Singles) -> Singles:
    weights = np.exp(_LEVEL_RATE * np.arange(-len(inputs), 0, dtype=np.float32))
    mean: Singles = np.einsum("r,ri->i", weights / weights.sum(), inputs)  # BLAS would use threads
    return mean
