"""The envelope of bowls: a model of separate optima that can place one from distant rows."""

from dataclasses import dataclass, replace

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats
from gemcore.optimize.summary import Summary
from gemcore.optimize.surface import Surface
from gemcore.optimize.surrogate import Occasion, Sample

_STANDARD_ERRORS = 3
_BOX_MISMATCH = 0.3  # as a share of the rows' range
# Ways of adding a bowl that are tried in a fit of the usual size; larger fits try fewer.
_ATTEMPTS, _USUAL_ROWS, _USUAL_COLUMNS = 8, 200, 10


@stored("optimize.Bowls")
@dataclass(frozen=True)
class Bowls:
    surface: Surface
    bottoms: Floats
    doubt: Floats
    """The standard error of each bowl's depth."""

    @classmethod
    def fit(cls, sample: Sample, prior: Surface | None, occasion: Occasion) -> "Bowls | None":
        rows, columns = sample.x.shape
        if rows < core.rows_per_bowl(columns):
            return None
        if prior and (len(prior.shift) != columns or not len(prior.bowls)):
            prior = None
        # Bowls are round in the box if the rows span most of it, and in the rows' ranges if not.
        summary = Summary.of(sample.x)
        spanned = summary.high - summary.low
        spans_box = np.abs(spanned - occasion.box) < _BOX_MISMATCH * spanned
        units = np.where(spans_box, occasion.box, spanned)
        cost = max(rows / _USUAL_ROWS, 1) * max((columns / _USUAL_COLUMNS + 1) / 2, 1) ** 2
        attempts = int(_ATTEMPTS * occasion.novelty / cost + occasion.chance)
        fields, bottoms, doubt = core.fit_bowls(
            sample.x, sample.y, units, prior, attempts, occasion.seed
        )
        return cls(Surface(**fields), bottoms, doubt)

    def cautious(self) -> "Bowls":
        """With each bowl raised by as much as its depth is more in doubt than the surest one's."""
        raised = self.surface.bowls.copy()
        raised[:, 0] += _STANDARD_ERRORS * (self.doubt - self.doubt.min())
        return replace(self, surface=replace(self.surface, bowls=raised))
