"""Dead times and time constants that the user has stated."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gemcore.checks import Floats, check_number
from gemcore.data.frames import named_columns, row_by_name
from gemcore.data.schema import Schema
from gemcore.regress.memory.dynamics import LONGEST_DELAY


class Delays(NamedTuple):
    """Each is None, one number for all settings, a list of one for each, or a dict by name."""

    dead_time: Any = None
    time_constant: Any = None

    @classmethod
    def checked(cls, dead_time: Any, time_constant: Any) -> Delays:
        def plain(argument: str, value: Any) -> Any:
            value = row_by_name(value, ())
            if isinstance(value, Mapping):
                return {name: plain(argument, each) for name, each in value.items()}
            if np.ndim(value):
                return [plain(argument, each) for each in value]
            return None if value is None else check_number(argument, value, 0, LONGEST_DELAY)

        return cls(plain("dead_time", dead_time), plain("time_constant", time_constant))

    def by_column(self, settings: Schema, context: Schema, width: int) -> Floats:
        """A row for each of the two, with NaN where nothing is stated."""
        values = np.full((2, width), np.nan)
        for row, (argument, given) in zip(values, self._asdict().items(), strict=True):
            for name, value in by_name_or_position(argument, given, settings).items():
                schema = settings if name in settings.inputs else context
                if name not in schema.inputs:
                    raise ValueError(
                        f"{argument} names {name!r}, which is neither a setting nor context"
                    )
                row[schema.inputs_of(name)] = np.nan if value is None else value
        return values


def by_name_or_position(argument: str, values: Any, settings: Schema) -> Mapping[Hashable, Any]:
    """From None, one value for all settings, a list of one for each, or a row or dict by name."""
    values, names = row_by_name(values, settings.inputs if settings.named else ()), settings.names
    if values is None or isinstance(values, Mapping):
        return values or {}
    if columns := named_columns(argument, values):
        return {name: each.values.item() for name, each in columns.items()}
    if np.ndim(values) == 0:
        return dict.fromkeys(names, values)
    if len(values) != len(names):
        raise ValueError(f"{argument} has {len(values)} values for {len(names)} settings")
    return dict(zip(names, values, strict=True))
