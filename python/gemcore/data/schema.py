"""The columns that a model has seen, their kinds, and the inputs that they become.

A numeric column has one input. A categorical column has one for each value.
"""

import enum
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import factorized, is_missing
from gemcore.data.frames import (
    Columns,
    Series,
    columns_by_position,
    holds_dict_rows,
    named_columns,
    pick_columns,
    row_by_name,
)

type Levels = dict[Hashable, int]  # each category's input


class Policy(NamedTuple):
    """Where the models must differ: one can set a setting only if it knows every value."""

    most_levels: int
    is_open: bool
    """Whether dict rows may lack keys and bring new ones, and later categories share inputs.

    A flat list is then always one row, and a frame must have no columns but the known ones.
    """
    reads_text_as_numbers: bool
    hashes: bool = False
    """Whether those later categories, their words and wide sparse matrices become tokens."""


class Table(NamedTuple):
    """Rows, under the names that a schema knows their columns by."""

    columns: Columns
    rows: int
    named: bool


@dataclass(frozen=True)
class Schema:
    """It never changes: new columns or categories give a new `Schema`, with inputs at the end."""

    argument: str  # through which the rows come, for messages
    policy: Policy
    declared: tuple[Hashable, ...] = ()  # categorical, whatever they hold
    named: bool = False
    inputs: dict[Hashable, int] = field(default_factory=dict)  # each column's first
    levels: dict[Hashable, Levels] = field(default_factory=dict)  # of the categorical columns
    closed: frozenset[Hashable] = frozenset()  # those that take no further categories
    empty: frozenset[Hashable] = frozenset()  # with no value so far, and so of no known kind
    sparse_columns: int = 0  # of a matrix that is so wide that only some have inputs

    @cached_property
    def names(self) -> list[Hashable]:
        return list(self.inputs)

    @cached_property
    def all_inputs(self) -> list[int]:
        return [at for name in self.inputs for at in self.inputs_of(name)]

    @cached_property
    def width(self) -> int:
        """One more than its last input."""
        return max(self.all_inputs, default=-1) + 1

    @cached_property
    def is_numeric(self) -> bool:
        return bool(self.inputs) and not (self.levels or self.empty or self.sparse_columns)

    @cached_property
    def hashed(self) -> dict[Hashable, int]:
        """The columns whose further categories become tokens, with their places among all."""
        most = self.policy.most_levels if self.policy.hashes else math.inf
        return {n: at for at, n in enumerate(self.inputs) if len(self.levels.get(n, ())) >= most}

    @property
    def may_have_tokens(self) -> bool:
        return bool(self.hashed or self.sparse_columns)

    def inputs_of(self, name: Hashable) -> list[int]:
        return list(self.levels.get(name, {}).values()) or [self.inputs[name]]

    def table(self, data: Any, rows: int | None = None) -> Table:
        """Match `data` by name if both sides have names, or else by position.

        The number of `rows`, if known, tells a flat column from a flat row in the first data.
        """
        name, is_open, count = self.argument, self.policy.is_open, len(self.inputs)
        if hasattr(type(data), "toarray"):
            raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
        is_long = not count and hasattr(data, "__len__") and len(data) == rows
        may_be_column = not is_open and (count == 1 or is_long)
        data = row_by_name(data, self.inputs if self.named else (), may_be_column)
        columns = named_columns(name, data)
        if columns is None:
            if np.shape(data[:1] if isinstance(data, list) else data)[:1] == (0,):
                return Table({}, 0, False)
            return self._by_position(columns_by_position(name, data, may_be_column))
        is_loose = is_open and holds_dict_rows(data)
        if not columns and not is_loose:
            raise ValueError(f"{name} has no columns")
        if count and not self.named and columns.keys() != self.inputs.keys():
            return self._by_position(list(columns.values()))
        if not is_loose:
            known = pick_columns(name, columns, self.inputs or self.declared)
            if count and is_open and (extra := [key for key in columns if key not in known]):
                raise ValueError(
                    f"{name} has the column {extra[0]!r}, which earlier rows did not have"
                )
            columns = known if count else columns
        blank_rows = len(data) if isinstance(data, list) else 1
        return Table(columns, next((len(s.values) for s in columns.values()), blank_rows), True)

    def extended(self, table: Table, free: int) -> Schema:
        """With inputs, numbered from `free` in the order of the rows, for all that is new."""
        if not self.inputs and not table.named:
            pick_columns(self.argument, table.columns, self.declared)
        new = [name for name in table.columns if name not in self.inputs]
        inputs = self.inputs | {name: free + at for at, name in enumerate(new)}
        free, levels, empty = free + len(new), dict(self.levels), {*self.empty, *new}
        arrivals: list[tuple[int, Hashable, Hashable]] = []
        for name, series in table.columns.items():
            if name in empty and (is_category := self._kind(name, series, table.named)) is not None:
                empty.remove(name)
                if is_category:
                    levels[name] = {}
            if name in levels and name not in self.closed:
                arrivals += self._new_levels(name, levels[name], series.values.tolist())
        if not (new or arrivals or table.named > self.named) and empty == self.empty:
            return self
        levels |= {name: dict(levels[name]) for name in {name for _, name, _ in arrivals}}
        for _, name, value in sorted(arrivals, key=lambda each: (each[0], inputs[each[1]])):
            known = levels[name]
            known[value], free = (free, free + 1) if known else (inputs[name], free)
            if len(known) == self.policy.most_levels and name not in self.declared:
                self._refuse_numbers_as_text(name, known)
        named = self.named or table.named
        return replace(self, named=named, inputs=inputs, levels=levels, empty=frozenset(empty))

    def renamed(self, names: Iterable[Hashable]) -> Schema:
        new = dict(zip(self.inputs, names, strict=True))
        return replace(
            self,
            named=True,
            inputs={new[name]: at for name, at in self.inputs.items()},
            levels={new[name]: levels for name, levels in self.levels.items()},
            closed=frozenset(map(new.__getitem__, self.closed)),
            empty=frozenset(map(new.__getitem__, self.empty)),
        )

    def state(self) -> Tree:
        columns = [
            {
                "name": name,
                "input": first,
                "levels": self.levels.get(name),
                "closed": name in self.closed,
                "empty": name in self.empty,
            }
            for name, first in self.inputs.items()
        ]
        return {"named": self.named, "columns": columns, "sparse_columns": self.sparse_columns}

    def resumed(self, state: Fields) -> Schema:
        columns = {column.tree["name"]: column for column in state.parts("columns")}
        return replace(
            self,
            named=state.value("named", bool),
            sparse_columns=state.integer("sparse_columns") if "sparse_columns" in state.tree else 0,
            inputs={name: column.integer("input") for name, column in columns.items()},
            levels={n: c.value("levels", dict) for n, c in columns.items() if c.optional("levels")},
            closed=frozenset(n for n, c in columns.items() if c.value("closed", bool)),
            empty=frozenset(n for n, c in columns.items() if c.value("empty", bool)),
        )

    def called(self, name: Hashable) -> str:
        return f"column {name!r} of {self.argument}"

    def _by_position(self, columns: list[Series]) -> Table:
        if not columns:
            raise ValueError(f"{self.argument} has no columns")
        if self.inputs and len(columns) != len(self.inputs):
            listed = ", ".join(map(repr, self.names[:20])) + ", ..." * (len(self.inputs) > 20)
            raise ValueError(
                f"{self.argument} has {len(columns)} columns, but the model has "
                f"{len(self.inputs)}: {listed}"
            )
        named = dict(zip(self.inputs or range(len(columns)), columns, strict=True))
        return Table(named, len(columns[0].values), False)

    def _kind(self, name: Hashable, series: Series, named: bool) -> bool | None:
        """Whether a column is categorical; None while nothing tells."""
        if series.is_categorical or name in self.declared:
            return True
        present = (value for value in series.values if not is_missing(value))
        if (first := next(present, None)) is None:
            return None if named or series.values.dtype == object else False
        if not isinstance(first, str | bytes | enum.Enum):
            return False
        return not (self.policy.reads_text_as_numbers and any(map(_is_number, [first, *present])))

    def _new_levels(
        self, name: Hashable, levels: Levels, values: list[Any]
    ) -> list[tuple[int, Hashable, Hashable]]:
        """Each with the row at which it arrives."""
        room = max(0, self.policy.most_levels - len(levels))
        if not room and self.policy.is_open:
            return []
        found, codes = factorized(self.called(name), values)
        new = [code for code, value in enumerate(found) if value not in levels]
        if len(new) > room and not self.policy.is_open:
            raise ValueError(
                f"column {name!r} has more than {self.policy.most_levels} different values, such "
                f"as {found[new[-1]]!r}, which is too many for a categorical column"
            )
        if not new[:room]:
            return []
        first_rows = np.maximum.accumulate(codes).searchsorted(new[:room]).tolist()
        return [(row, name, found[code]) for row, code in zip(first_rows, new, strict=False)]

    def _refuse_numbers_as_text(self, name: Hashable, levels: Levels) -> None:
        """Measurements that were never converted would be learned badly, and in silence."""
        texts = [value for value in levels if isinstance(value, str) and value]
        if all(map(_is_number, texts)) and not all(float(text).is_integer() for text in texts):
            raise ValueError(
                f"{self.called(name)} holds numbers as text, such as {texts[-1]!r}. "
                "Convert them, or name the column in `categorical` if they are codes"
            )


def check_inputs(*schemas: Schema) -> None:
    """For schemas from a checkpoint: together they must use each input once."""
    used = sorted(at for schema in schemas for at in schema.all_inputs)
    if used != list(range(len(used))):
        raise ValueError("the columns' inputs do not fit together")


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except TypeError, ValueError:
        return False
    return True


def check_categorical(given: Iterable[Hashable] | None) -> tuple[Hashable, ...]:
    """A model's `categorical`, which may be one column or several."""
    if given is None:
        return ()
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if any(isinstance(name, bool | np.bool_) for name in names):
        raise TypeError("categorical must list names or positions, and not be a mask")
    return names
