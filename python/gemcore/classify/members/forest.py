"""Boosted trees, and what the members that grow them have in common."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.arrays import Codes, Singles, enlarged
from gemcore.classify.members.member import Member, Options
from gemcore.classify.recent_rows import FeatureMap, RecentRows
from gemcore.threads import thread_count

_GAIN_RETENTION = 0.97  # from one tree to the next
_GAIN_PRIORITY = 3  # how much of the features' draw goes by their gains, beside 1 that is even


class TreeShape(NamedTuple):
    """See cpp/gemcore/classify/tree_growing.hpp."""

    leaves: int
    edges: int
    sample_rows: int
    rate: float


class TrainingRows(NamedTuple):
    """See cpp/gemcore/classify/boosting.hpp."""

    features: Singles
    labels: Codes
    weights: Singles
    scores: Singles


class Forest(NamedTuple):
    """Its arrays never change. See Trees in cpp/gemcore/classify/trees.hpp."""

    splits: Codes
    values: Singles
    classes: int

    @classmethod
    def of_odds(cls, odds: Floats) -> Self:
        """One tree with no split, whose chances are in proportion to these."""
        logs = np.log(odds)
        scores = logs[1:] - logs[0] if len(odds) == 2 else logs - logs.max()
        values = np.zeros((1, core.LEAVES, core.score_width(len(odds))), np.float32)
        values[..., : len(scores)] = scores
        return cls(np.zeros((1, core.SPLIT_FIELDS, core.LEAVES), np.int32), values, len(odds))

    @classmethod
    def of_shares(cls, counts: Floats) -> Self:
        return cls.of_odds(counts + 1)

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        splits = state.array("splits", None, core.SPLIT_FIELDS, core.LEAVES, dtype=np.int32)
        values = state.array("values", len(splits), None, core.LEAVES, dtype=np.float32)
        width = core.score_width(classes := max(values.shape[1], 2))
        return cls(
            splits, enlarged(values.swapaxes(1, 2), len(splits), core.LEAVES, width), classes
        )

    def chances(self, features: FeatureMap, rows: Floats, chosen: Ints) -> Singles:
        """For the chosen raw rows, by class."""
        scores = core.score_rows(features, self, rows, chosen)[1][: len(chosen), : self.classes]
        if self.classes == 2:
            scores = np.hstack([np.zeros_like(scores), scores])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances: Singles = odds / odds.sum(axis=1, keepdims=True)
        return chances

    def state(self) -> Tree:
        values = self.values[..., : core.outputs_for(self.classes)]
        return {"splits": self.splits, "values": values.swapaxes(1, 2).copy()}


NO_TREES = Forest(
    np.zeros((0, core.SPLIT_FIELDS, core.LEAVES), np.int32),
    np.zeros((0, core.LEAVES, 1), np.float32),
    2,
)


class ForestMember(Member):
    shape: ClassVar[TreeShape]
    keeps_classes: ClassVar[bool] = False
    """Whether it speaks for classes that have been absent; at most one member does."""

    forest: Forest
    earlier: Forest  # which predicted the rows whose labels had not come by the time `fitted`
    fitted: int
    gains: Floats  # of each feature's recent splits

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        self.is_late = False
        self._clear()

    @property
    def is_resting(self) -> bool:
        """A keeper never is, since it would then seem sure of every class."""
        return not (len(self.forest.splits) or len(self.earlier.splits) or self.keeps_classes)

    def kernel(self) -> Any:
        features, classes = self.recent.feature_map(), self.recent.classes
        return core.forest_member(features, self.forest, self.earlier, self.fitted, classes)

    def expect_lateness(self, period: int) -> None:
        self.is_late = period > core.LATE_PERIOD

    def state(self) -> Tree:
        forests = {"forest": self.forest.state(), "earlier": self.earlier.state()}
        return forests | {"fitted": self.fitted, "gains": self.gains}

    def resume(self, state: Fields, version: int, time: int) -> None:
        self.forest, self.earlier = (Forest.resumed(state.part(n)) for n in ("forest", "earlier"))
        self.fitted, self.gains = state.integer("fitted", 0, time), state.array("gains", None)
        if len(self.gains) > self.recent.feature_map()[2]:
            raise ValueError("the trees do not fit the rows")
        self.kernel()  # which checks them

    def _clear(self) -> None:
        self.forest = self.earlier = NO_TREES
        self.fitted, self.gains = 0, np.zeros(0)
        self.forget_kernel()

    def _serve(self, forest: Forest, time: int) -> None:
        self.earlier, self.forest, self.fitted = self.forest, forest, time
        self.forget_kernel()

    def _features_and_scores(self, forest: Forest, slots: Ints) -> tuple[Singles, Singles]:
        recent, threads = self.recent, thread_count(self.options.threads)
        return core.score_rows(recent.feature_map(), forest, recent.rows, slots, threads)

    def _rest(self, time: int) -> None:
        if not self.is_resting:
            self._serve(NO_TREES, time)

    def _boost(self, stock: Forest, rows: TrainingRows, trees: int, time: int) -> None:
        """Serve `stock` with so many more trees. The rows' scores are its own, and gain theirs."""
        feature, code, features = self.recent.feature_map()
        is_category = np.zeros(features, np.bool_)
        is_category[feature[code > 0]] = True
        gains = enlarged(self.gains, features)
        priorities = 1 / features + _GAIN_PRIORITY * gains / (gains.sum() + 1e-30)
        self.gains, seed = gains * _GAIN_RETENTION**trees, self.options.seed + (time << 32)
        plan = self.shape, priorities, self.gains, seed % 2**64, trees
        splits, values = core.boost_trees(rows, is_category, stock.classes, *plan)
        grown = np.concatenate([stock.splits, splits]), np.concatenate([stock.values, values])
        self._serve(Forest(*grown, stock.classes), time)
