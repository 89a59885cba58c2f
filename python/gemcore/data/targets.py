"""The objective and the other logged outcomes, as one matrix."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, as_floats
from gemcore.data.frames import as_series, named_columns, pick_columns, row_by_name

LARGEST_VALUE = 1e100


def as_targets(
    y: Any, sign: int, outcomes: Any, known: list[Hashable] | None
) -> tuple[Floats, list[Hashable]]:
    """A column for `sign` × `y` and one for each outcome, with the outcomes' names.

    The first rows, for which no names are `known`, decide which outcomes there are.
    """
    objective = as_floats("y", y if type(y) is np.ndarray else as_series(y).values)
    objective = np.atleast_1d(objective)
    if objective.shape[1:] not in ((), (1,)):
        raise ValueError(f"y has shape {objective.shape}; it must have one value per row")
    outcomes = row_by_name(outcomes, known or (), may_be_column=len(objective) > 1)
    columns = {} if outcomes is None else named_columns("outcomes", outcomes)
    if columns is None:
        raise TypeError("outcomes must be a data frame or a dict of columns")
    names = list(columns) if known is None else known
    if columns and not names:
        raise ValueError("outcomes were given, but the model's first rows had none")
    targets = np.full((len(objective), 1 + len(names)), np.nan)
    targets[:, 0] = sign * objective.ravel()
    for at, (name, (values, _)) in enumerate(
        pick_columns("outcomes", columns, names if columns else ()).items(), 1
    ):
        if len(values) != len(targets):
            raise ValueError(f"outcomes has {len(values)} rows, but y has {len(targets)}")
        targets[:, at] = as_floats("outcomes", values, [name])
    if core.largest_size(targets) > LARGEST_VALUE:
        row, column = np.argwhere(np.abs(targets) > LARGEST_VALUE)[0]
        raise ValueError(f"{['y', *names][column]} is beyond ±{LARGEST_VALUE} at row {row}")
    return targets, names
