"""The envelope of bowls: a model of separate optima that can place one from distant rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.data.summary import Summary
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.models.surrogate import FitContext, Surrogate, TrainingSet

_STANDARD_ERRORS = 3
_BOX_MISMATCH = 0.3  # as a share of the rows' range
# Ways of adding a bowl that are tried in a fit of the usual size; larger fits try fewer.
_ATTEMPTS, _USUAL_ROWS, _USUAL_COLUMNS = 8, 200, 10


@dataclass(frozen=True)
class Envelope(Surrogate):
    name = "envelope"

    bottoms: Floats
    std_error: Floats
    """Of each bowl's depth."""

    @classmethod
    def fit(
        cls, rows: TrainingSet, prior: MeanFunction | None, learned: Tree, context: FitContext
    ) -> Self | None:
        count, columns = rows.x.shape
        if count < core.rows_per_bowl(columns):
            return None
        if prior and (len(prior.shift) != columns or not len(prior.bowls)):
            prior = None
        # Bowls are round in the box if the rows span most of it, and in the rows' ranges if not.
        summary = Summary.of(rows.x)
        spanned = summary.high - summary.low
        spans_box = np.abs(spanned - context.box) < _BOX_MISMATCH * spanned
        units = np.where(spans_box, context.box, spanned)
        cost = max(count / _USUAL_ROWS, 1) * max((columns / _USUAL_COLUMNS + 1) / 2, 1) ** 2
        attempts = int(_ATTEMPTS * context.novelty / cost + context.chance)
        fields, bottoms, std_error = core.fit_bowls(
            rows.x, rows.y, units, prior, attempts, context.seed
        )
        return cls(MeanFunction(**fields), bottoms, std_error)

    def mean_to_search(self) -> MeanFunction:
        """A search would go for the bowl that is least well known, so such bowls are raised."""
        raised = self.mean.bowls.copy()
        raised[:, 0] += _STANDARD_ERRORS * (self.std_error - self.std_error.min())
        return self.mean._replace(bowls=raised)

    def promising_points(self) -> list[Floats]:
        return [self.bottoms]

    def cache(self) -> Tree:
        return super().cache() | {"bottoms": self.bottoms, "std_error": self.std_error}

    @classmethod
    def from_cache(cls, cache: Fields, learned: Tree, width: int) -> Self:
        mean = MeanFunction.from_cache(cache.part("mean"), width)
        bottoms = cache.array("bottoms", len(mean.bowls), len(mean.shift))
        return cls(mean, bottoms, cache.array("std_error", len(bottoms)))
