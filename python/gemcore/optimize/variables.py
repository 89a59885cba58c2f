"""The kinds of variable, and how each becomes numeric columns."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import stored
from gemcore.checks import Floats, as_floats, check_number, is_missing

MAX_CATEGORIES = 100
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Integer:
    """A setting that takes whole values. An end that is None comes from the rows seen."""

    low: int | None = None
    high: int | None = None


@dataclass(frozen=True)
class Categorical:
    """A setting that takes one of `choices` or, if that is None, of the values seen."""

    choices: Iterable[Hashable] | None = None


@stored("optimize.NumericVariable")
@dataclass(frozen=True)
class NumericVariable:
    """One column. An infinite bound stands for one that the rows decide."""

    name: Hashable
    column: int
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False

    @property
    def columns(self) -> list[int]:
        return [self.column]

    def write(self, argument: str, values: NDArray[Any], x: Floats) -> None:
        x[:, self.column] = as_floats(argument, values[:, None], [self.name])[:, 0]

    def read(self, x: Floats) -> NDArray[Any]:
        values = x[:, self.column]
        return np.rint(values).astype(np.int64) if self.whole else values


@stored("optimize.CategoricalVariable")
@dataclass(frozen=True)
class CategoricalVariable:
    """One column for each category, which is 1 in the rows that have it."""

    name: Hashable
    column_of: dict[Hashable, int]
    closed: bool

    @property
    def columns(self) -> list[int]:
        return list(self.column_of.values())

    def including(self, values: NDArray[Any], free_column: int) -> "CategoricalVariable":
        """With columns, from `free_column` on, for the categories that are new in `values`."""
        if self.closed:
            return self
        new = [
            value
            for value in dict.fromkeys(values.tolist())
            if value not in self.column_of and not is_missing(value)
        ]
        if not new:
            return self
        if len(self.column_of) + len(new) > MAX_CATEGORIES:
            raise ValueError(
                f"column {self.name!r} has more than {MAX_CATEGORIES} different values, such as "
                f"{new[-1]!r}, which is too many for a categorical column"
            )
        added = {value: free_column + offset for offset, value in enumerate(new)}
        return replace(self, column_of=self.column_of | added)

    def write(self, argument: str, values: NDArray[Any], x: Floats) -> None:
        cells = values.tolist()
        columns = np.fromiter(map(self.column_of.get, cells, repeat(-1)), np.int64, len(cells))
        (known,), (others,) = (columns >= 0).nonzero(), (columns < 0).nonzero()
        for row in others.tolist():
            if not is_missing(cells[row]):
                raise ValueError(
                    f"{argument} holds {cells[row]!r} at row {row}, column {self.name!r}, which is "
                    f"not among its categories: {', '.join(map(repr, self.column_of))}"
                )
        x[known, columns[known]] = 1
        if len(others):
            x[others[:, None], self.columns] = math.nan

    def read(self, x: Floats) -> NDArray[Any]:
        choices = np.fromiter(self.column_of, dtype=object)
        return np.asarray(choices[x[:, self.columns].argmax(axis=1)])


Variable = NumericVariable | CategoricalVariable


def declared_variable(name: Hashable, bounds: Any, free_column: int) -> Variable:
    """The variable that one entry of a user's `bounds` describes."""
    if isinstance(bounds, Categorical):
        variable = CategoricalVariable(name, {}, closed=False)
        if bounds.choices is None:
            return variable
        variable = variable.including(np.fromiter(bounds.choices, dtype=object), free_column)
        if isinstance(bounds.choices, str) or not variable.column_of:
            raise ValueError(f"the choices of {name!r} must be a list with at least one value")
        return replace(variable, closed=True)
    whole = isinstance(bounds, Integer)
    low, high = interval(f"bounds of {name!r}", (bounds.low, bounds.high) if whole else bounds)
    if whole and np.ceil(low) > np.floor(high):
        raise ValueError(f"bounds of {name!r} are ({low}, {high}), which hold no whole number")
    return NumericVariable(name, free_column, low, high, whole)


def observed_variable(name: Hashable, values: NDArray[Any], free_column: int) -> Variable:
    """A column is categorical if it holds text and nothing that reads as a number."""
    if values.dtype.kind in "OUST":
        present = [value for value in values.tolist() if not is_missing(value)]
        if present and not any(map(_reads_as_number, present)):
            return CategoricalVariable(name, {}, closed=False)
    return NumericVariable(name, free_column)


def interval(what: str, pair: Any) -> tuple[float, float]:
    """A (low, high) pair, with None as an open end."""
    try:
        low, high = (None, None) if pair is None else pair
    except (TypeError, ValueError):
        raise ValueError(f"{what} are {pair!r}; they must be a (low, high) pair") from None
    ends = -LARGEST_VALUE, LARGEST_VALUE
    low = -math.inf if low is None else check_number(f"the low end of the {what}", low, *ends)
    high = math.inf if high is None else check_number(f"the high end of the {what}", high, *ends)
    if low > high:
        raise ValueError(f"{what} are ({low}, {high}); low must not be above high")
    return low, high


def _reads_as_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True
