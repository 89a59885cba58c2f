"""Users' settings and context, by name or by position, as one matrix of numbers."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import Floats, with_plain_strides
from gemcore.frames import Columns, as_column, named_columns, numeric_matrix, pick_columns
from gemcore.optimize.variables import (
    LARGEST_VALUE,
    CategoricalVariable,
    NumericVariable,
    Variable,
    declared_variable,
    observed_variable,
)

MAX_COLUMNS = 500


@stored("optimize.Group")
@dataclass(frozen=True)
class Group:
    """The variables that arrive through one argument."""

    argument: str
    variables: list[Variable]
    named: bool = False

    @cached_property
    def columns(self) -> list[int]:
        return [column for variable in self.variables for column in variable.columns]

    @cached_property
    def names(self) -> list[Hashable]:
        return [variable.name for variable in self.variables]

    @cached_property
    def is_numeric(self) -> bool:
        return all(isinstance(variable, NumericVariable) for variable in self.variables)

    def plain(self, data: Any) -> Floats | None:
        """`data` as this group's columns, if it is that already and all of it is in range."""
        x = numeric_matrix(data, self.names) if self.is_numeric else None
        if x is None or core.largest_size(x) > LARGEST_VALUE:
            return None
        return with_plain_strides(x)

    def split(self, data: Any, rows: int | None) -> list[NDArray[Any]]:
        """The values of each variable. A table is matched by name, an array by position."""
        columns = named_columns(self.argument, data)
        if columns is None:
            values = list(as_matrix(self.argument, data, len(self.variables), rows).T)
        elif self.named:
            values = pick_columns(self.argument, columns, (v.name for v in self.variables))
        else:
            values = list(columns.values())
        if len(values) != len(self.variables):
            raise ValueError(
                f"{self.argument} has {len(values)} columns, but the model has "
                f"{len(self.variables)}: {', '.join(repr(v.name) for v in self.variables)}"
            )
        return values

    def meeting(self, data: Any, rows: int, free_column: int) -> "Group":
        """With the variables, names and categories that `data` is the first to show."""
        names = None if self.named else named_columns(self.argument, data)
        variables = self.variables
        if variables and self.is_numeric and not names:
            return self
        if not variables:
            found: Columns = names or dict(enumerate(as_matrix(self.argument, data, None, rows).T))
            variables = []
            for name, values in found.items():
                variables.append(observed_variable(name, values, free_column))
                free_column += len(variables[-1].columns)
        elif names and len(names) == len(variables):
            variables = [replace(v, name=name) for v, name in zip(variables, names, strict=True)]
        group = Group(self.argument, variables, self.named or bool(names))
        if group.is_numeric:
            return group
        grown = list(variables)
        for position, values in enumerate(group.split(data, rows)):
            if isinstance(old := variables[position], CategoricalVariable):
                grown[position] = new = old.including(values, free_column)
                free_column += len(new.column_of) - len(old.column_of)
        return replace(group, variables=grown)


@stored("optimize.Space")
@dataclass(frozen=True)
class Space:
    """All the variables. New categories add columns at the end, so old models stay valid."""

    settings: Group
    context: Group
    bounds: Floats
    """A row of lower and a row of upper ends, infinite where the user gave none."""

    @classmethod
    def of(cls, settings: Group, context: Group) -> "Space":
        width = len(settings.columns) + len(context.columns)
        if width > MAX_COLUMNS:
            raise ValueError(
                f"the settings and context make {width} columns, counting one for each category; "
                f"the limit is {MAX_COLUMNS}"
            )
        bounds = np.repeat([[-math.inf], [math.inf]], width, axis=1)
        for variable in settings.variables:
            if isinstance(variable, NumericVariable):
                bounds[:, variable.column] = variable.low, variable.high
        return cls(settings, context, bounds)

    @classmethod
    def declared(cls, bounds: Any) -> "Space":
        named = isinstance(bounds, Mapping)
        variables: list[Variable] = []
        if bounds is not None:
            if not hasattr(bounds, "__len__") or not len(bounds):
                raise ValueError(f"bounds is {bounds!r}; it must have an entry for each setting")
            free_column = 0
            for name, entry in bounds.items() if named else enumerate(bounds):
                variables.append(declared_variable(name, entry, free_column))
                free_column += len(variables[-1].columns)
        return cls.of(Group("X", variables, named), Group("context", []))

    @property
    def width(self) -> int:
        return int(self.bounds.shape[1])

    def meeting(self, X: Any, context: Any, rows: int, first: bool) -> "Space":
        """The space once these rows are known. Only the `first` rows can introduce a context."""
        space = self._with(self.settings.meeting(X, rows, self.width), self.context)
        if not space.settings.variables:
            raise ValueError("X has no columns")
        if context is None or not (first or self.context.variables):
            return space
        space = space._with(space.settings, self.context.meeting(context, rows, space.width))
        if first and space.settings.named and space.context.named:
            for variable in space.context.variables:
                if any(variable.name == setting.name for setting in space.settings.variables):
                    raise ValueError(f"column {variable.name!r} is both a setting and context")
        return space

    def encode(self, X: Any, context: Any, rows: int | None = None) -> Floats:
        """A matrix, perhaps a view, with NaN for missing values. One context row serves all."""
        if context is None and self.context.variables:
            names = ", ".join(repr(variable.name) for variable in self.context.variables)
            raise ValueError(f"context is needed, since earlier rows had it: {names}")
        if (plain := self.settings.plain(X)) is not None:
            if context is None:
                return plain
            x = np.zeros((len(plain), self.width))
            x[:, self.settings.columns] = plain
        else:
            values = self.settings.split(X, rows)
            x = np.zeros((len(values[0]), self.width))
            for variable, column in zip(self.settings.variables, values, strict=True):
                variable.write("X", column, x)
        return self._bounded(x) if context is None else self.with_context(x, context)

    def with_context(self, x: Floats, context: Any) -> Floats:
        """A copy of `x` with `context` in its context columns."""
        if not self.context.variables:
            raise ValueError("context was given, but the model's first rows had none")
        x, plain = x.copy(), self.context.plain(context)
        if plain is not None and len(plain) in (1, len(x)):
            x[:, self.context.columns] = plain
            return self._bounded(x)
        values = self.context.split(context, len(x))
        if len(values[0]) not in (1, len(x)):
            raise ValueError(f"context has {len(values[0])} rows; it must have {len(x)}")
        x[:, self.context.columns] = 0
        for variable, column in zip(self.context.variables, values, strict=True):
            variable.write("context", np.broadcast_to(column, len(x)), x)
        return self._bounded(x)

    def decode(self, x: Floats) -> NDArray[Any]:
        """Rows of settings as users know them: floats, or objects if any is categorical."""
        if self.settings.is_numeric:
            return x[:, : len(self.settings.variables)].copy()
        return np.stack([v.read(x).astype(object) for v in self.settings.variables], axis=1)

    def by_name(self, x: Floats) -> list[dict[Hashable, Any]]:
        columns = [variable.read(x).tolist() for variable in self.settings.variables]
        return [
            dict(zip(self.settings.names, row, strict=True)) for row in zip(*columns, strict=True)
        ]

    def reach(self, seen: Floats) -> tuple[Floats, Floats]:
        """The bounds, with the lowest and highest values `seen` where there are none."""
        low, high = np.where(np.isinf(self.bounds), seen, self.bounds)
        return low, high

    def missing(self, x: Floats) -> int:
        """The number of values that are missing."""
        gaps = np.isnan(x)
        variables = self.settings.variables + self.context.variables
        return sum(int(gaps[:, variable.columns].any(axis=1).sum()) for variable in variables)

    def _with(self, settings: Group, context: Group) -> "Space":
        unchanged = settings is self.settings and context is self.context
        return self if unchanged else Space.of(settings, context)

    def _bounded(self, x: Floats) -> Floats:
        if core.largest_size(x) > LARGEST_VALUE:
            row, column = np.argwhere(np.abs(x) > LARGEST_VALUE)[0]
            for group in (self.settings, self.context):
                for variable in (v for v in group.variables if column in v.columns):
                    raise ValueError(
                        f"{group.argument} is {x[row, column]} at row {row}, column "
                        f"{variable.name!r}; the limit is ±{LARGEST_VALUE}"
                    )
        return x


def as_matrix(argument: str, data: Any, columns: int | None, rows: int | None) -> NDArray[Any]:
    """`data` with a row per point. A flat list is one row, unless it can only be one column."""
    try:
        cells = as_column(data)
    except ValueError:
        raise ValueError(f"{argument} has rows of different lengths") from None
    if cells.ndim > 2:
        raise ValueError(f"{argument} has shape {cells.shape}; it must be (rows, columns)")
    if cells.ndim == 2:
        return cells
    if columns and not len(cells):
        return cells.reshape(0, columns)
    is_column = columns == 1 if columns else len(cells) == rows
    return cells[:, None] if is_column else cells[None, :]
