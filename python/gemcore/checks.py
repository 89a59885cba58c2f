"""Checks of users' options and arrays. Models run them before they change any state."""

import math
import numbers
from collections.abc import Collection, Hashable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")
    return value


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}; it must be a whole number")
    check_number(name, value, low, high)
    return int(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number from `low` to `high`, both included."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}; it must be a number")
    if not math.isfinite(value):
        raise ValueError(f"{name} is {value!r}; it must be finite")
    if not low <= float(value) <= high:
        rule = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} is {value!r}; it must be {rule}")
    return float(value)


def check_threads(threads: int | None) -> int | None:
    return None if threads is None else check_integer("threads", threads, 1, 4096)


def check_seed(seed: int | None) -> int:
    """The seed, or a fresh one from the operating system."""
    if seed is None:
        return int(np.random.default_rng().integers(2**63))
    return check_integer("seed", seed, 0, 2**63)


def is_missing(value: Any) -> bool:
    """Whether a cell is None, any kind of NaN, NA or NaT, a masked value, or an Arrow null."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    if value is None or isinstance(value, str | int):
        return value is None
    kind = type(value).__name__
    if kind in ("Decimal", "datetime64", "timedelta64"):
        return bool(value != value)
    return kind in ("NAType", "NaTType", "MaskedConstant") or not getattr(value, "is_valid", True)


def is_masked(values: object) -> bool:
    return type(values).__name__ in ("MaskedArray", "MaskedConstant")  # without importing numpy.ma


def distinct_values(name: str, values: list[Any]) -> list[Hashable]:
    """The labels or categories among `values`, in order and without the missing ones."""
    return factorized(name, values)[0]


def factorized(name: str, values: list[Any]) -> tuple[list[Hashable], Ints]:
    """The `distinct_values`, and which of them each row has; -1 for a missing one."""
    try:
        found, codes = core.factorize(values)
    except TypeError:
        raise TypeError(f"{name} must hold hashable values, such as numbers or text") from None
    if set(map(type, found)) <= {str, int}:  # none of which is missing or infinite
        return found, codes
    for code, value in enumerate(found):
        if isinstance(value, float) and math.isinf(value):
            raise ValueError(f"{name} is infinite at row {(codes == code).argmax()}")
    is_present = [not is_missing(value) for value in found]
    if not all(is_present):
        codes = np.where(is_present, np.cumsum(is_present) - 1, -1)[codes]
    return list(compress(found, is_present)), codes


def as_floats(name: str, values: Any, columns: Sequence[object] | None = None) -> Floats:
    """`values` as a C-ordered float array in which NaN means missing. It may be a view.

    Text that is no number and infinities are refused, by row and by column (named in `columns`).
    """
    try:
        cells = np.ma.filled(values.astype(object), np.nan) if is_masked(values) else values
        cells = np.asarray(cells)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if cells.dtype.kind in "biuf":
        floats = np.asarray(cells, dtype=np.float64, order="C")
        if not floats.flags.aligned:  # as from a network buffer; the core may not read it
            floats = floats.copy()
    elif cells.dtype.kind in "OUST":
        floats = _convert_cells(name, cells, columns)
    else:
        raise TypeError(f"{name} holds {cells.dtype} values; it must hold real numbers")
    if core.largest_size(floats) == math.inf:
        place = _place(tuple(np.argwhere(np.isinf(floats))[0]), columns)
        raise ValueError(f"{name} is infinite{place}; use NaN for a missing value")
    return floats


def check_sample_weight(sample_weight: Any, rows: int) -> Floats:
    weights = as_floats("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, and X has {rows} rows")
    if len(bad := np.flatnonzero(~(weights >= 0))):
        raise ValueError(
            f"sample_weight is {weights[bad[0]]} at row {bad[0]}; it must be 0 or more"
        )
    return weights


def with_plain_strides(rows: Floats) -> Floats:
    """A lone row or column counts as contiguous whatever its stride, but the core may refuse it."""
    return rows.ravel().reshape(rows.shape)


def _convert_cells(name: str, cells: NDArray[Any], columns: Sequence[object] | None) -> Floats:
    floats = np.empty(cells.shape)
    for index, cell in np.ndenumerate(cells.astype(object)):
        try:
            floats[index] = math.nan if is_missing(cell) else float(cell)
        except TypeError, ValueError, OverflowError:
            raise ValueError(
                f"{name} holds {cell!r:.60}{_place(index, columns)}, which is not a number"
            ) from None
    return floats


def _place(index: tuple[int, ...], columns: Sequence[object] | None) -> str:
    if not index:
        return ""
    if len(index) == 1:
        return f" at row {index[0]}" + (f", column {columns[0]!r}" if columns else "")
    column = int(index[1])
    return f" at row {index[0]}, column {columns[column] if columns else column!r}"
