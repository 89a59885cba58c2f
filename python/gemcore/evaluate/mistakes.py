"""Which classes a classifier confuses, and whether its probabilities can be believed."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints

_BINS = 20
_UNITS = 10_000  # probabilities are added as whole numbers, so that no order changes their sum


class Calibration(NamedTuple):
    """By bin of the probability that was given to the predicted class."""

    rows: Ints
    probability: Floats
    accuracy: Floats

    @property
    def error(self) -> float:
        """The expected calibration error."""
        return float(np.average(np.abs(self.probability - self.accuracy), weights=self.rows))


@dataclass
class Mistakes:
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By true and predicted label."""
    _bins: Ints = field(default_factory=lambda: np.zeros((3, _BINS), np.int64))

    @classmethod
    def resumed(cls, state: Fields | None) -> Mistakes:
        if state is None:
            return cls()
        pairs = list(zip(state.items("true", str), state.items("predicted", str), strict=True))
        counts = state.indices("counts", len(pairs), low=1).tolist()
        return cls(Counter(dict(zip(pairs, counts, strict=True))), state.indices("bins", 3, _BINS))

    def state(self) -> Tree:
        pairs = sorted(self.confusions)
        return {
            "true": [pair[0] for pair in pairs],
            "predicted": [pair[1] for pair in pairs],
            "counts": np.array([self.confusions[pair] for pair in pairs], np.int64),
            "bins": self._bins,
        }

    def update(self, y: NDArray[Any], predicted: NDArray[Any], probabilities: Floats) -> None:
        """Labels are text. A row that lacks either is passed over."""
        # NumPy is slow to reduce along short rows, hence the copy.
        chances = (_UNITS * probabilities.T.copy().max(axis=0, initial=0)).round().astype(np.int64)
        right, scored = y == predicted, chances > 0
        (wrong,) = (scored & ~right).nonzero()
        scored[wrong] = y[wrong].astype(bool)
        wrong = wrong[scored[wrong]]
        self.confusions.update(zip(y[wrong].tolist(), predicted[wrong].tolist(), strict=True))
        if not scored.all():
            chances, right = chances[scored], right[scored]
        bins = np.minimum(chances // (_UNITS // _BINS), _BINS - 1)
        outcomes = np.bincount(2 * bins + right, minlength=2 * _BINS).reshape(_BINS, 2)
        totals = np.bincount(bins, chances, _BINS).astype(np.int64)
        self._bins += outcomes.sum(axis=1), totals, outcomes[:, 1]

    def calibration(self) -> Calibration:
        rows, chances, right = self._bins[:, self._bins[0] > 0]
        return Calibration(rows, chances / (_UNITS * rows), right / rows)
