"""Named columns out of pandas, polars and Arrow tables and dicts, without importing any of them."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Floats

Columns: TypeAlias = dict[Hashable, NDArray[Any]]


def named_columns(name: str, data: Any) -> Columns | None:
    """The columns of a table, a dict of columns, one dict row or a list of them; else None."""
    if isinstance(data, np.ndarray):
        return None
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    names = column_names(data)
    if names is None:
        return None
    if len(set(names)) < len(names):
        repeated = next(column for column in names if names.count(column) > 1)
        raise ValueError(f"{name} has more than one column named {repeated!r}")
    columns = {column: as_column(data[column]) for column in names}
    if len({values.shape for values in columns.values()}) > 1 or any(
        values.ndim != 1 for values in columns.values()
    ):
        shapes = ", ".join(f"{column!r} {values.shape}" for column, values in columns.items())
        raise ValueError(f"{name} must have flat columns of one length; the shapes are {shapes}")
    return columns


def numeric_matrix(data: Any, names: list[Hashable]) -> Floats | None:
    """The quick way for numbers in a known order of columns; None for anything else.

    It may be a view, and may hold infinities. A flat array or list is one row.
    """
    if type(data) is not np.ndarray:
        if type(data) is not list and (type(data) is dict or column_names(data) != names):
            return None
        try:
            data = np.asarray(data)
        except ValueError:
            return None
    rows: Floats = data[None] if data.ndim == 1 else data
    if rows.shape[1:] != (len(names),) or rows.dtype.kind not in "fiub" or not rows.flags.aligned:
        return None
    return np.ascontiguousarray(rows, np.float64)


def as_column(values: Any) -> NDArray[Any]:
    """A series, list or single value as an array. Numbers mixed with text stay numbers."""
    column = np.asarray(values)
    if column.dtype.kind in "US" and not isinstance(values, np.ndarray):
        column = np.asarray(values, dtype=object)
    return np.atleast_1d(column)


def pick_columns(name: str, columns: Columns, wanted: Iterable[Hashable]) -> list[NDArray[Any]]:
    """The `wanted` columns in order; the error for an absent one lists those that exist."""
    try:
        return [columns[column] for column in wanted]
    except KeyError as error:
        present = ", ".join(map(repr, columns))
        raise ValueError(f"{name} has no column {error.args[0]!r}; it has {present}") from None


def column_names(data: Any) -> list[Hashable] | None:
    if isinstance(data, Mapping):
        return list(data)
    # Arrow's `columns` are the arrays themselves, so its names are asked for first.
    for attribute in ("column_names", "columns"):
        if hasattr(type(data), attribute):
            names = getattr(data, attribute)
            return list(names.tolist() if hasattr(names, "tolist") else names)
    return None
