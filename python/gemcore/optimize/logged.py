"""The columns that an optimiser has been told, for those who must match a file's to them."""

from collections.abc import Hashable
from typing import NamedTuple

from gemcore.data.schema import Schema
from gemcore.optimize.optimizer import StreamOptimizer


class LoggedColumns(NamedTuple):
    settings: Schema
    context: Schema
    outcomes: list[Hashable]
    context_ranges: dict[Hashable, list[float]]
    """The lowest and the highest value of each numeric column of the context."""


def logged_columns(optimizer: StreamOptimizer) -> LoggedColumns:
    """Requires that it has learned a row."""
    learned = optimizer._learned
    context = learned.space.context
    numeric = {name: at for name, at in context.inputs.items() if name not in context.levels}
    ranges = {name: learned.seen[:, at].tolist() for name, at in numeric.items()}
    return LoggedColumns(learned.space.settings, context, list(learned.outcomes), ranges)
