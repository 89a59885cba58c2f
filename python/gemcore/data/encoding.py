"""Rows as the numbers that a schema's inputs hold."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemcore.checks import Floats, Ints, as_floats, is_missing
from gemcore.data.schema import Schema, Table

_MISSING = -1


@dataclass(frozen=True)
class EncodedRows:
    """They are spread out only when asked, since categories make them wide."""

    count: int
    width: int
    numbers: dict[int, Floats]  # by input
    categories: list[tuple[list[int], Ints]]  # a column's inputs, and the one that each row has

    @classmethod
    def of(cls, schema: Schema, table: Table) -> "EncodedRows":
        numbers, categories = {}, []
        for name, (values, _) in table.columns.items():
            if name in schema.levels:
                categories.append((schema.inputs_of(name), _inputs(schema, name, values.tolist())))
            else:
                numbers[schema.inputs[name]] = as_floats(schema.argument, values, [name])
        return cls(table.rows, schema.width, numbers, categories)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, part: slice) -> Floats:
        """With 1 for the category that a row has. NaN fills all that is absent or missing."""
        rows = np.full((len(range(self.count)[part]), self.width), np.nan)
        for position, values in self.numbers.items():
            rows[:, position] = values[part]
        for _, inputs in self.categories:
            (present,) = np.nonzero(inputs[part] != _MISSING)
            rows[present, inputs[part][present]] = 1
        return rows

    def write_one_hot(self, x: Floats) -> None:
        """Into `x`, with 0 for the categories that a row does not have. One row serves all."""
        for position, values in self.numbers.items():
            x[:, position] = values
        for columns, inputs in self.categories:
            x[:, columns] = np.where(
                inputs[:, None] == _MISSING, np.nan, inputs[:, None] == columns
            )


def _inputs(schema: Schema, name: Hashable, values: list[Any]) -> Ints:
    levels = schema.levels[name]
    inputs = {value: levels.get(value, _MISSING) for value in dict.fromkeys(values)}
    for value, found in inputs.items():
        if found != _MISSING or is_missing(value):
            continue
        if not schema.policy.is_open:
            row = next(row for row, cell in enumerate(values) if cell is value)
            raise ValueError(
                f"{schema.argument} holds {value!r} at row {row}, column {name!r}, which is "
                f"not among its categories: {', '.join(map(repr, levels))}"
            )
        digest = zlib.crc32(str(value).encode(errors="replace"))
        inputs[value] = list(levels.values())[digest % len(levels)]
    return np.fromiter(map(inputs.__getitem__, values), np.int64, len(values))
