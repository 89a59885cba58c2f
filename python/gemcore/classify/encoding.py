"""Users' rows as the numbers that the committee reads.

Each numeric column has one input. A categorical column has one for each value, which is 1 in the
rows that hold the value. NaN fills the rest.
"""

import copy
import enum
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import stored
from gemcore.checks import as_floats, is_missing
from gemcore.classify.columns import (
    MAX_LEVELS,
    LazyRows,
    Levels,
    Rows,
    as_table,
    called,
    has_category_dtype,
    holds_dict_rows,
    inputs_of,
    is_row_of_a_frame,
    new_levels,
    refuse_numbers_as_text,
)
from gemcore.frames import Columns, named_columns, numeric_matrix, pick_columns

MAX_INPUTS = 10_000


@stored("classify.Encoder")
class Encoder:
    """The columns seen so far. It never changes: new columns or values give a new `Encoder`."""

    declared: list[Hashable]  # categorical, whatever they hold
    named: bool
    columns: dict[Hashable, int]  # each one's first input
    levels: dict[Hashable, Levels]  # of the categorical columns
    empty: dict[Hashable, None]  # with no value so far, and so of no known kind
    sources: list[Hashable]  # for each input, its numeric column, or None

    def __init__(self, categorical: list[Hashable]) -> None:
        self.declared, self.named = categorical, False
        self.columns, self.levels, self.empty, self.sources = {}, {}, {}, []

    def encode(self, X: Any) -> tuple["Encoder", Rows, int]:
        """This encoder with what is new in `X` added, the rows, and how many values are missing."""
        if type(X) is dict:
            settles = self.empty and not all(is_missing(X.get(name)) for name in self.empty)
            if self.named and not settles:
                found = core.read_dict_row(X, self.columns, self.levels, len(self.sources))
                if found:
                    return self, found[0], len(self.columns) - found[1]
        elif self.columns and not (self.levels or self.empty):
            if type(X) is np.ndarray and core.is_plain_row(X, len(self.sources)):
                return self, X, 0
            rows = numeric_matrix(X, self.sources)
            if rows is not None and (missing := core.count_missing(rows)) >= 0:
                return self, rows, missing
        return self._encode_columns(X)

    def _encode_columns(self, X: Any) -> tuple["Encoder", Rows, int]:
        if hasattr(type(X), "toarray"):
            raise TypeError("X is a sparse matrix; pass X.toarray()")
        if is_row_of_a_frame(X):
            X = X.to_dict()
        columns, count, named = self._matched_columns(X)
        if not count:
            return self, np.empty((0, len(self.sources))), 0
        grown = self._grown(X, columns, named)
        rows = LazyRows(count, len(grown.sources), {}, [])
        missing = count * len(grown.columns)
        for name, column in columns.items():
            if name in grown.levels:
                rows.categories.append(inputs_of(grown.levels[name], column.tolist()))
                missing -= int(np.count_nonzero(rows.categories[-1] >= 0))
            elif name in grown.columns:
                values = rows.numbers[grown.columns[name]] = as_floats(called(name), column)
                missing -= count - core.count_missing(values)
        return grown, rows, missing

    def _matched_columns(self, X: Any) -> tuple[Columns, int, bool]:
        """The columns of `X` under the names known here, the rows' count, and if `X` named them."""
        columns = named_columns("X", X)
        if columns is None:
            table = as_table(X)
            return self._by_position(list(table.T)) if len(table) else {}, len(table), False
        count = len(next(iter(columns.values()))) if columns else len(X) if type(X) is list else 1
        if not columns and not holds_dict_rows(X):
            raise ValueError("X has no columns")
        if self.columns and not self.named and columns.keys() != self.columns.keys():
            return self._by_position(list(columns.values())), count, False
        if self.columns and not holds_dict_rows(X):
            pick_columns("X", columns, self.columns)
            if extra := [name for name in columns if name not in self.columns]:
                raise ValueError(f"X has the column {extra[0]!r}, which earlier rows did not have")
        return columns, count, True

    def _by_position(self, columns: list[NDArray[Any]]) -> Columns:
        if not columns or (self.columns and len(columns) != len(self.columns)):
            expected = len(self.columns) or "at least 1"
            raise ValueError(f"X has {len(columns)} columns, and the classifier takes {expected}")
        return dict(zip(self.columns or range(len(columns)), columns, strict=True))

    def _grown(self, X: Any, columns: Columns, named: bool) -> "Encoder":
        """A copy with inputs for all that is new, numbered in the order of the rows."""
        grown = copy.copy(self)
        grown.named = self.named or named
        grown.columns, grown.sources = dict(self.columns), list(self.sources)
        grown.levels = {name: dict(levels) for name, levels in self.levels.items()}
        grown.empty = dict(self.empty)
        if not self.columns and not holds_dict_rows(X):
            pick_columns("X", columns, self.declared)
        arrivals: list[tuple[int, Hashable, Hashable]] = []
        for name, column in columns.items():
            if name not in grown.columns:
                grown.columns[name] = len(grown.sources)
                grown.sources.append(name)
                grown.empty[name] = None
            if name in grown.empty:
                grown._settle(name, column, X if named else None)
            if name in grown.levels:
                arrivals += new_levels(name, grown.levels[name], column.tolist())
        for _, name, value in sorted(arrivals, key=lambda new: (new[0], grown.columns[new[1]])):
            levels = grown.levels[name]
            if levels:
                grown.sources.append(None)
            levels[value] = len(grown.sources) - 1 if levels else grown.columns[name]
            if len(levels) == MAX_LEVELS and name not in self.declared:
                refuse_numbers_as_text(name, levels)
        if len(grown.sources) > MAX_INPUTS:
            raise ValueError(
                f"X brings the numeric columns and categories to {len(grown.sources):,}, "
                f"and the limit is {MAX_INPUTS:,}"
            )
        return grown

    def _settle(self, name: Hashable, column: NDArray[Any], table: Any) -> None:
        """Let a column's first value decide its kind."""
        first = next((value for value in column if not is_missing(value)), None)
        if first is None and (table is not None or column.dtype == object):
            return
        del self.empty[name]
        if (
            isinstance(first, str | bytes | enum.Enum)
            or name in self.declared
            or has_category_dtype(table, name)
        ):
            self.levels[name] = {}
            self.sources[self.columns[name]] = None
