"""Rows as the numbers that a schema's inputs hold."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from gemcore.checks import Floats, Ints, as_floats, factorized
from gemcore.data.schema import Schema, Table
from gemcore.data.tokens import Tokens, blank_rows_with, most_in_a_row, row_numbers

_MISSING = -1
_LEVELS_OF_FORMAT_1 = 200


@dataclass(frozen=True)
class EncodedRows:
    """They are spread out only when asked, since categories make them wide."""

    count: int
    width: int
    numbers: dict[int, Floats]  # by input
    categories: list[tuple[list[int], Ints]]  # a column's inputs, and the one that each row has
    tokens: list[Tokens]
    most_cells: int  # in a row

    @classmethod
    def of(cls, schema: Schema, table: Table) -> EncodedRows:
        numbers, categories, tokens = {}, [], {}
        for name, (values, _) in table.columns.items():
            if name not in schema.levels:
                numbers[schema.inputs[name]] = as_floats(schema.argument, values, [name])
                continue
            inputs, unlisted, which = _inputs(schema, name, values.tolist())
            categories.append((schema.inputs_of(name), inputs))
            if (
                unlisted
                and (column := schema.hashed.get(name)) is not None
                and not shares_inputs(schema, name)
            ):
                tokens[column] = Tokens.of_values(column, unlisted, which)
        in_order = [tokens[column] for column in sorted(tokens)]
        cells = schema.width + (most_in_a_row(in_order, schema.argument) if tokens else 0)
        return cls(table.rows, schema.width, numbers, categories, in_order, cells)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, part: slice | Ints) -> Floats:
        """With 1 for the category that a row has. NaN fills all that is absent or missing."""
        rows = blank_rows_with(self.tokens, row_numbers(part, self.count), self.width)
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


def shares_inputs(schema: Schema, name: Hashable) -> bool:
    """Whether a column's later categories take the inputs of its first ones."""
    # gemcore 0.1 trained its classifiers so, and only they have more levels than their policy.
    return not schema.policy.hashes or len(schema.levels[name]) == _LEVELS_OF_FORMAT_1


def _inputs(schema: Schema, name: Hashable, values: list[Any]) -> tuple[Ints, list[Hashable], Ints]:
    """Each row's input; the values that have none of their own; and which of those each row has."""
    levels = schema.levels[name]
    found, codes = factorized(schema.called(name), values)
    inputs = np.array([*map(levels.get, found, repeat(_MISSING)), _MISSING])
    others = np.flatnonzero(inputs[:-1] == _MISSING)
    unlisted = [found[code] for code in others.tolist()]
    if unlisted and not schema.policy.is_open:
        raise ValueError(
            f"{schema.argument} holds {unlisted[0]!r} at row {(codes == others[0]).argmax()}, "
            f"column {name!r}, which is not among its categories: {', '.join(map(repr, levels))}"
        )
    if unlisted and shares_inputs(schema, name):
        own = list(levels.values())
        digests = (zlib.crc32(str(value).encode(errors="replace")) for value in unlisted)
        inputs[others] = [own[at % len(own)] for at in digests]
    which = np.full(len(inputs), _MISSING)
    which[others] = range(len(others))
    return inputs[codes], unlisted, which[codes]
