"""The rows that trees are grown on: all of them at first, and then a sample of bounded size."""

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.arrays import Codes, Singles, enlarged
from gemcore.classify.members.forest import TrainingRows

_CELLS_PER_ROW, _FEWEST_ROWS = 128, 1024  # wider rows are kept in smaller numbers
_SMALL_SHARE = 0.25  # of an even share: a class with fewer rows than that loses none
_GOLDEN = np.uint32(0x9E3779B9)


def whole_blocks(rows: int) -> int:
    return -(-rows // core.TREE_BLOCK) * core.TREE_BLOCK


class StoredRows:
    """Once it is full, new rows replace random ones, but never those of a rare or absent class."""

    features: Singles  # feature, row
    scores: Singles  # row, score: what the trees say
    labels: Codes
    weights: Singles
    seen: Floats  # rows of each class, kept or not

    def __init__(self, most_rows: int) -> None:
        self.most_rows, self.count, self.seen = most_rows, 0, np.zeros(0)
        self.features, self.scores = np.zeros((0, 0), np.float32), np.zeros((0, 1), np.float32)
        self.labels, self.weights = np.zeros(0, np.int32), np.zeros(0, np.float32)

    def admit(self, labels: Codes, share: float) -> Ints | slice:
        """Count new rows, and choose those to `add`: this share, and all of a rare class."""
        seen = np.bincount(labels, minlength=len(self.seen)).astype(np.float64)
        seen[: len(self.seen)] += self.seen
        self.seen = seen
        if share == 1:
            return slice(None)
        # Multiples of the golden ratio are spread evenly, and lock onto no cycle in the stream.
        draws = (np.arange(len(labels), dtype=np.uint32) * _GOLDEN).view(np.int32)
        shares = np.where(seen < _SMALL_SHARE * seen.mean(), 1, share)
        return np.flatnonzero(draws < (2**32 * (shares - 0.5)).take(labels))

    def add(
        self,
        features: Singles,
        scores: Singles,
        labels: Codes,
        weights: Singles,
        seed: tuple[int, int],
    ) -> None:
        """The features may be more than before."""
        fit = self.most_rows * _CELLS_PER_ROW // (len(features) + 3 * scores.shape[1])
        most = min(self.most_rows, max(fit, _FEWEST_ROWS))
        if self.count > most + most // 4:
            self._keep(np.sort(self._by_expendability(self.count, seed)[-most:]))
        if len(features) > len(self.features):
            lowest = float(np.finfo(np.float32).min)  # stands for a missing value
            self.features = enlarged(self.features, len(features), len(self.labels), fill=lowest)
        appended = min(len(labels), max(0, most - self.count))
        self._make_room(self.count + appended, most)
        slots: Ints | slice = slice(self.count, self.count + appended)
        taken = len(labels)
        if appended < taken:
            replaced = self._by_expendability(2 * (taken - appended), seed)[: taken - appended]
            slots, taken = (
                np.append(np.arange(self.count, self.count + appended), np.sort(replaced)),
                appended + len(replaced),
            )
        latest = slice(len(labels) - taken, len(labels))
        self.features[:, slots], self.scores[slots] = features[:, latest], scores[latest]
        self.labels[slots], self.weights[slots] = labels[latest], weights[latest]
        self.count += appended

    def score_all(self, scores: Singles) -> None:
        self.scores = np.tile(scores, (len(self.labels), 1))

    def for_training(self) -> TrainingRows:
        return TrainingRows(self.features, self.labels, self.training_weights(), self.scores)

    def training_weights(self) -> Singles:
        """They give each class its true share again. The rows that fill up a block have none."""
        weights, labels = self.weights[: whole_blocks(self.count)], self.labels[: self.count]
        if (seen := self.seen.sum()) == self.count:
            return weights
        kept = np.bincount(labels, minlength=len(self.seen))
        by_class = (self.seen / np.maximum(kept, 1) * (self.count / seen)).astype(np.float32)
        weighted: Singles = weights * by_class.take(self.labels[: len(weights)])
        return weighted

    def state(self, classes: int) -> Tree:
        arrays = {n: getattr(self, n)[..., : self.count] for n in ("features", "labels", "weights")}
        scores = self.scores[: self.count, : core.outputs_for(classes)].T.copy()
        return arrays | {"scores": scores, "seen": self.seen}

    def resume(self, state: Fields, features: int, classes: int) -> None:
        self.labels, self.seen = (
            state.array("labels", None, dtype=np.int32),
            state.array("seen", None),
        )
        self.count = len(self.labels)
        self.weights = state.array("weights", self.count, dtype=np.float32)
        self.features = state.array("features", None, self.count, dtype=np.float32)
        scores = state.array("scores", core.outputs_for(classes), self.count, dtype=np.float32)
        self.scores = enlarged(scores.T, self.count, core.score_width(classes))
        known = (self.labels >= 0) & (self.labels < len(self.seen))
        if len(self.features) > features or not known.all():
            raise ValueError("the trees' rows do not fit")
        self._make_room(self.count, self.count)

    def _by_expendability(self, count: int, seed: tuple[int, int]) -> Ints:
        """So many random slots, those of small classes last."""
        kept = np.bincount(self.labels[: self.count])
        slots = np.random.default_rng(seed).choice(
            self.count, min(count, self.count), replace=False
        )
        is_small = kept < _SMALL_SHARE * self.count / max(len(kept), 1)
        return slots[is_small[self.labels[slots]].argsort(kind="stable")]

    def _keep(self, slots: Ints) -> None:
        self.features, self.scores = self.features.take(slots, axis=1), self.scores[slots]
        self.labels, self.weights, self.count = self.labels[slots], self.weights[slots], len(slots)

    def _make_room(self, rows: int, most: int) -> None:
        if whole_blocks(rows) > len(self.labels):
            # An odd number of blocks spreads the features over the cache's sets.
            blocks = whole_blocks(max(rows, min(2 * rows, most))) // core.TREE_BLOCK | 1
            room = blocks * core.TREE_BLOCK
            self.features = enlarged(self.features, len(self.features), room)
            self.scores = enlarged(self.scores, room, self.scores.shape[1])
            self.labels, self.weights = enlarged(self.labels, room), enlarged(self.weights, room)
