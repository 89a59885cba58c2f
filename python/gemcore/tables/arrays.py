"""Between Arrow and NumPy by their buffers. pyarrow's own conversions import pandas if it is
installed, which would double the start-up time and the memory of the command line."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray


def to_numpy(array: pa.Array, dtype: DTypeLike, null: float = 0) -> NDArray[Any]:
    """A copy of a numeric array of that `dtype`, with `null` in place of its nulls."""
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))
    values = values[array.offset :].copy()
    if array.null_count:
        values[to_mask(array.is_null())] = null
    return values


def to_mask(array: pa.Array) -> NDArray[np.bool_]:
    """A boolean array, in which null is false."""
    return to_numpy(array.cast(pa.uint8()), np.uint8).view(np.bool_)


def count_lines(data: bytes) -> int:
    """`bytes.count` is far slower."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def from_numpy(values: NDArray[Any]) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def as_text(cells: pa.Array) -> pa.Array:
    """Strings, with numbers written as `typed_text` writes them."""
    text = cells.cast(pa.string())
    if not pa.types.is_floating(cells.type):
        return text
    return pc.replace_substring_regex(text, r"^(-?[0-9]+\.[0-9]{3})$", r"\10")


def from_texts(texts: Iterable[str]) -> pa.Array:
    """An array of strings, in which an empty one is null."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    present = np.packbits(np.diff(offsets) > 0, bitorder="little")
    buffers = [pa.py_buffer(part) for part in (present, offsets, b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def from_records(records: Sequence[Sequence[str]], width: int) -> list[pa.Array]:
    """The columns of rows that all have `width` cells."""
    columns = zip(*records, strict=True) if records else [()] * width
    return [from_texts(column) for column in columns]


def from_table(table: pa.Table) -> list[pa.Array]:
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in table.columns
    ]
