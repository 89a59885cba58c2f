"""The columns that an optimiser has been told, for those who must match a file's to them."""

from collections.abc import Hashable
from typing import NamedTuple

from gemcore.data.schema import Schema
from gemcore.optimize.optimizer import StreamOptimizer


class LoggedColumns(NamedTuple):
    settings: Schema
    context: Schema
    outcomes: list[Hashable]


def logged_columns(optimizer: StreamOptimizer) -> LoggedColumns:
    """Requires that it has learned a row."""
    learned = optimizer._learned
    return LoggedColumns(learned.space.settings, learned.space.context, list(learned.outcomes))
