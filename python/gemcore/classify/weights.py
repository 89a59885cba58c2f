"""How much rows and classes count."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from gemcore.checks import Floats, Ints, check_choice, check_number
from gemcore.classify.labels import Labels

_HEAVIEST = 20.0  # times the mean weight; a larger step would wreck the networks


class RowWeights:
    """Makes weights relative to the mean so far, so that their unit does not matter."""

    rows: int
    total: float

    def __init__(self) -> None:
        self.rows, self.total = 0, 0.0

    def of_next(self, weight: float) -> float:
        """What `relative` would give for one more row."""
        return min(weight / (self.total + weight) * (self.rows + 1), _HEAVIEST)

    def relative(self, weights: Floats | None, rows: int) -> Floats | None:
        """Take in the next `rows` positive weights. None stands for ones."""
        if weights is None and self.total == self.rows:
            self.total = float(rows + self.rows)
            self.rows += rows
            return None
        weights = np.ones(rows) if weights is None else weights
        totals = np.concatenate([[self.total], weights]).cumsum()
        counts = np.arange(self.rows + 1, self.rows + rows + 1)
        self.rows, self.total = self.rows + rows, float(totals[-1])
        relative: Floats = np.minimum(weights / totals[1:] * counts, _HEAVIEST)
        return relative


class ClassWeights:
    """Multiplies each class's probability by its weight.

    That is what training on weighted rows tends to, without the large steps for rare classes.
    """

    given: dict[Hashable, float] | None  # None: balanced
    counts: Floats  # by code

    def __init__(self, class_weight: str | Mapping[Any, float]) -> None:
        self.given, self.counts = None, np.zeros(0)
        if isinstance(class_weight, Mapping):
            self.given = {
                label: check_number(f"class_weight[{label!r}]", weight, 0)
                for label, weight in class_weight.items()
            }
        else:
            check_choice("class_weight", class_weight, ["balanced"])

    def count(self, codes: Ints, classes: int) -> Floats:
        """Take in learned rows. Gives the counts by class before them and after each one."""
        steps = np.zeros((len(codes) + 1, classes))
        steps[0, : len(self.counts)] = self.counts
        steps[np.arange(1, len(steps)), codes] = 1
        counts = steps.cumsum(axis=0)
        self.counts = counts[-1].copy()
        return counts

    def apply(self, probabilities: Floats, labels: Labels, counts: Floats) -> Floats:
        if self.given is None:
            weights = 1 / np.maximum(counts, 1)
        else:
            weights = np.array([self.given.get(label, 1.0) for label in labels.codes])
        tilted = probabilities * weights[..., : probabilities.shape[1]]
        totals = tilted.sum(axis=1, keepdims=True)
        np.divide(tilted, totals, out=probabilities, where=totals > 0)
        return probabilities
