"""GeM-EA's surrogate: a meta-learned radial basis function network with a linear residual."""

import math
from typing import Self

from gemcore._native import core
from gemcore.checkpoint import Tree
from gemcore.checks import Floats
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.models.surrogate import FitContext, Surrogate, TrainingSet
from gemcore.regress.parameters import GemParameters

_TASK_ROWS = 128


def rough_network(x: Floats, y: Floats, parameters: GemParameters, seed: int) -> MeanFunction:
    """A quick fit to a few rows, with no prior and no meta-learning."""
    centres, ridge = math.isqrt(len(y)), parameters.ridge
    fields, _ = core.fit_network(x, y, [], None, centres, ridge, 0, 0, parameters.residual, seed)
    return MeanFunction(**fields)


def fit_network(
    rows: TrainingSet, prior: MeanFunction | None, context: FitContext
) -> tuple[MeanFunction, Floats]:
    """The network, whose centres start from those of `prior`, and its held-out errors."""
    parameters = context.parameters
    learns = parameters.meta_learning
    tasks = context.related if learns else []
    fields, held_out = core.fit_network(
        rows.x,
        rows.y,
        related=[(task.x[:_TASK_ROWS], task.y[:_TASK_ROWS, 0]) for task in tasks],
        prior=prior if learns or not context.changed else None,
        centres=min(parameters.centres or math.isqrt(len(rows)), len(rows)),
        ridge=parameters.ridge,
        inner_rate=parameters.inner_rate * learns,
        meta_rate=parameters.meta_rate * learns,
        residual=parameters.residual,
        seed=context.seed,
    )
    return MeanFunction(**fields), held_out


class RbfNetwork(Surrogate):
    name = "rbf"

    @classmethod
    def fit(
        cls, rows: TrainingSet, prior: MeanFunction | None, learned: Tree, context: FitContext
    ) -> Self:
        return cls(fit_network(rows, prior, context)[0])
