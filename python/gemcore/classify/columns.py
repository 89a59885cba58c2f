"""What the encoder needs to know about one table or column of a user's."""

import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Floats, Ints, is_missing
from gemcore.classify.labels import distinct_labels

MAX_LEVELS = 200  # of one column; later values share the inputs of these

Levels = dict[Hashable, int]  # each category's input


@dataclass
class LazyRows:
    """Encoded rows that are spread out a slice at a time, since categories make them wide."""

    count: int
    width: int
    numbers: dict[int, Floats]  # by input
    categories: list[Ints]  # each row's input, or -1

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, part: slice) -> Floats:
        rows = np.full((len(range(self.count)[part]), self.width), np.nan)
        for position, values in self.numbers.items():
            rows[:, position] = values[part]
        for inputs in self.categories:
            (present,) = np.nonzero(inputs[part] >= 0)
            rows[present, inputs[part][present]] = 1
        return rows


Rows = Floats | LazyRows


def called(name: Hashable) -> str:
    return f"column {name!r} of X"


def as_table(X: Any) -> NDArray[Any]:
    try:
        table = np.asanyarray(X)
    except ValueError:
        raise ValueError("X has rows of different lengths") from None
    if type(table).__name__ == "MaskedArray":
        table = np.array(table.tolist(), object)
    elif table.dtype.kind in "US":
        table = np.asarray(X, object)  # numbers beside text stay numbers
    if table.ndim not in (1, 2):
        raise ValueError(f"X has shape {table.shape}; it must be rows of columns, or one row")
    return np.asarray(table if table.ndim == 2 or not table.size else table[None])


def is_row_of_a_frame(X: Any) -> bool:
    is_series = hasattr(type(X), "to_dict") and getattr(X, "ndim", 0) == 1
    return is_series and all(isinstance(name, str) for name in X.index)


def holds_dict_rows(X: Any) -> bool:
    """Unlike a table, dict rows may leave keys out and bring new ones."""
    if isinstance(X, Mapping):
        return all(np.ndim(value) == 0 for value in X.values())
    return isinstance(X, list) and isinstance(X[0], Mapping)


def has_category_dtype(table: Any, name: Hashable) -> bool:
    if table is None or isinstance(table, list):
        return False
    column = table[name]
    return str(getattr(column, "dtype", getattr(column, "type", ""))).startswith(("cat", "dict"))


def new_levels(
    name: Hashable, levels: Levels, values: list[Any]
) -> list[tuple[int, Hashable, Hashable]]:
    new = [value for value in distinct_labels(called(name), values) if value not in levels]
    row, arrivals = 0, []
    for value in new[: MAX_LEVELS - len(levels)]:
        row = values.index(value, row)
        arrivals.append((row, name, value))
    return arrivals


def refuse_numbers_as_text(name: Hashable, levels: Levels) -> None:
    """Measurements that were never converted would be learned badly, and in silence."""
    try:
        numbers = [float(value) for value in levels if isinstance(value, str) and value]
    except ValueError:
        return
    if not all(number.is_integer() for number in numbers):
        raise ValueError(
            f"{called(name)} holds numbers as text, such as {next(reversed(levels))!r}. "
            "Convert them, or name the column in `categorical` if they are codes"
        )


def _input_of(levels: Levels, value: Hashable) -> int:
    if value in levels:
        return levels[value]
    return list(levels.values())[zlib.crc32(str(value).encode(errors="replace")) % MAX_LEVELS]


def inputs_of(levels: Levels, values: list[Any]) -> Ints:
    inputs = {v: -1 if is_missing(v) else _input_of(levels, v) for v in dict.fromkeys(values)}
    return np.fromiter(map(inputs.__getitem__, values), np.int64, len(values))
