"""Columns out of whatever holds users' rows: arrays, lists, dicts and data frames."""

import sys
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Floats, is_masked


class Series(NamedTuple):
    """One column. A missing value is whatever `checks.is_missing` accepts."""

    values: NDArray[Any]
    is_categorical: bool = False
    """Whether its type declares categories."""


type Columns = dict[Hashable, Series]


def named_columns(name: str, data: Any) -> Columns | None:
    """The columns of a frame, a dict of columns, one dict row or a list of them; else None."""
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
    columns = {column: as_series(data[column]) for column in names}
    shapes = {column: series.values.shape for column, series in columns.items()}
    if len(set(shapes.values())) > 1 or any(len(shape) != 1 for shape in shapes.values()):
        listed = ", ".join(f"{column!r} {shape}" for column, shape in shapes.items())
        raise ValueError(f"{name} must have flat columns of one length; the shapes are {listed}")
    return columns


def row_by_name(data: Any, names: Collection[Hashable], may_be_column: bool = False) -> Any:
    """A pandas series that is one row, such as `frame.iloc[-1]`, as a dict. Others as they are."""
    if getattr(data, "ndim", 0) != 1 or not hasattr(type(data), "to_dict"):
        return data
    labels = data.index
    if all(isinstance(label, str) for label in labels):
        is_row = not may_be_column or any(name in labels for name in names)
    else:
        is_row = not may_be_column and len(names) > 0 and all(name in labels for name in names)
    return data.to_dict() if is_row else data


def holds_dict_rows(data: Any) -> bool:
    if isinstance(data, Mapping):
        return all(
            isinstance(value, str | int | float) or np.ndim(value) == 0 for value in data.values()
        )
    return isinstance(data, list) and len(data) > 0 and isinstance(data[0], Mapping)


def numeric_matrix(data: Any, names: list[Hashable]) -> Floats | None:
    """The quick way for numbers in a known order of columns; None for anything else.

    It may be a view, and may hold infinities. A flat array or list is one row.
    """
    if type(data) is not np.ndarray:
        if type(data) is not list and (isinstance(data, Mapping) or column_names(data) != names):
            return None
        try:
            data = np.asarray(data)
        except ValueError:
            return None
    rows: Floats = data[None] if data.ndim == 1 else data
    if rows.shape[1:] != (len(names),) or rows.dtype.kind not in "fiub" or not rows.flags.aligned:
        return None
    return np.ascontiguousarray(rows, np.float64)


def as_series(values: Any) -> Series:
    """A column of any library's, a list or a single value. Numbers beside text stay numbers."""
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) or not hasattr(values, "__array__"):
        return Series(as_cells(values))
    if getattr(dtype, "type", None) is str and not hasattr(dtype, "categories"):
        return Series(np.asarray(values.array))  # pandas' text, which this reads twice as fast
    import narwhals.stable.v2 as nw  # only now, so that arrays alone need only NumPy

    if (arrow := sys.modules.get("pyarrow")) and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    elif (pandas := sys.modules.get("pandas")) and isinstance(
        values, pandas.Index | pandas.Categorical
    ):
        values = pandas.Series(values)
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return Series(as_cells(values))
    kind = series.dtype
    # Gaps make floats of integers, and two long ids would then be one.
    is_long = kind.is_integer() and series.null_count() and (series.abs() >= 2**53).any()
    if (kind.is_numeric() and not is_long) or kind.is_temporal():
        return Series(series.to_numpy())
    return Series(np.fromiter(series.to_list(), object), isinstance(kind, nw.Categorical | nw.Enum))


def as_cells(values: Any) -> NDArray[Any]:
    """An array of at least one dimension, with None in masked cells."""
    if is_masked(values):
        return np.atleast_1d(np.array(values.tolist(), object))
    cells = np.asarray(values)
    if cells.dtype.kind in "US" and not isinstance(values, np.ndarray):
        cells = np.asarray(values, dtype=object)
    return cells if cells.ndim else cells[None]


def columns_by_position(name: str, data: Any, flat_is_column: bool) -> list[Series]:
    """The columns of an array or a list of rows. A flat one is one row, or else one column."""
    try:
        cells, is_categorical = as_series(data)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if cells.ndim > 2:
        raise ValueError(f"{name} has shape {cells.shape}; it must be rows of columns, or one row")
    if cells.ndim == 1:
        cells = cells[:, None] if flat_is_column else cells[None]
    return [Series(values, is_categorical) for values in cells.T]


def pick_columns(name: str, columns: Columns, wanted: Iterable[Hashable]) -> Columns:
    """The `wanted` columns in order; the error for an absent one lists those that exist."""
    try:
        return {column: columns[column] for column in wanted}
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


def value_list(name: str, data: Any, rows: int | None, noun: str = "labels") -> list[Any]:
    """A list of one value for each of the `rows`, if those are known. One may be bare."""
    if type(data) is list:
        values = data
    elif type(data) is np.ndarray and data.ndim == 1:
        values = data.tolist()
    elif rows in (1, None) and _is_bare(data):
        return [data]
    elif hasattr(data, "to_pylist") or hasattr(data, "to_list"):  # these keep integers beside gaps
        values = data.to_pylist() if hasattr(data, "to_pylist") else data.to_list()
    elif hasattr(data, "__array__"):
        array = np.asanyarray(data)
        if array.shape[1:] not in ((), (1,)):
            raise ValueError(
                f"{name} has shape {array.shape}; it must be one {noun[:-1]} for each row"
            )
        values = array.ravel().tolist()
    elif isinstance(data, str | bytes | set | dict) or not isinstance(data, Iterable):
        raise TypeError(f"{name} is {data!r:.60}; it must be a list of {rows or 'some'} {noun}")
    else:
        values = list(data)
    if rows not in (None, len(values)):
        raise ValueError(f"{name} has {len(values)} {noun} for {rows} rows")
    return values


def _is_bare(data: Any) -> bool:
    if isinstance(data, tuple):
        return len(data) != 1
    return not hasattr(data, "__len__") or isinstance(data, (str, bytes, frozenset))
