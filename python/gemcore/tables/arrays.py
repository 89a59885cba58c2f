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


def to_floats(array: pa.Array) -> NDArray[np.float64]:
    """Of numbers of any type, or of their text, with NaN for null."""
    return to_numpy(array.cast(pa.float64(), safe=False), np.float64, np.nan)


def to_mask(array: pa.Array) -> NDArray[np.bool_]:
    """A boolean array, in which null is false."""
    return to_numpy(array.cast(pa.uint8()), np.uint8).view(np.bool_)


def from_numpy(values: NDArray[Any], present: NDArray[np.bool_] | None = None) -> pa.Array:
    """Null where a value is not `present`."""
    return _array(pa.from_numpy_dtype(values.dtype), len(values), present, values)


def only(texts: pa.Array, kept: NDArray[np.bool_]) -> pa.Array:
    """With nulls in place of the strings that are not `kept`. It is not a copy."""
    characters, edges = text_bytes(texts)
    present = kept & ~to_mask(texts.is_null()) if texts.null_count else kept
    return _array(pa.string(), len(texts), present, edges, characters)


def from_fixed_width(texts: NDArray[Any], present: NDArray[np.bool_]) -> pa.Array:
    """Strings, each of which is all the bytes of one of the `texts`."""
    offsets = np.arange(0, texts.nbytes + 1, texts.itemsize, dtype=np.int32)
    return _array(pa.string(), len(texts), present, offsets, texts)


def scalar_text(text: str) -> pa.Scalar:
    data = np.frombuffer(text.encode(), np.uint8)
    return _array(pa.string(), 1, None, np.array([0, len(data)], np.int32), data)[0]


def text_bytes(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes of all the strings, and where each starts and the last one ends. Not a copy."""
    if not len(texts):  # its buffers may be empty
        return np.empty(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int32, texts.offset + len(texts) + 1)[texts.offset :]
    characters = np.frombuffer(data or b"", np.uint8)[edges[0] : edges[-1]]
    return characters, edges - edges[0] if edges[0] else edges


def as_text(cells: pa.Array) -> pa.Array:
    """Strings, with numbers written as `typed_text` writes them."""
    text = cells.cast(pa.string())
    if not pa.types.is_floating(cells.type):
        return text
    return pc.replace_substring_regex(text, r"^(-?[0-9]+\.[0-9]{3})$", r"\10")


def from_texts(texts: Iterable[str]) -> pa.Array:
    """An array of strings, in which an empty one is null."""
    parts: list[Any] = list(texts)
    if not (whole := "".join(parts)).isascii():  # or else each has a byte for each character
        parts = [text.encode(errors="replace") for text in parts]
    sizes = np.fromiter(map(len, parts), np.int32, len(parts))
    offsets = np.zeros(len(parts) + 1, np.int32)
    sizes.cumsum(out=offsets[1:])
    data = np.frombuffer(whole.encode(errors="replace"), np.uint8)
    return _array(pa.string(), len(parts), sizes > 0, offsets, data)


def from_records(records: Sequence[Sequence[str]], width: int) -> list[pa.Array]:
    """The columns of rows that all have `width` cells."""
    columns = zip(*records, strict=True) if records else [()] * width
    return [from_texts(column) for column in columns]


def from_table(table: pa.Table) -> list[pa.Array]:
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        for column in table.columns
    ]


def _array(
    kind: pa.DataType, rows: int, present: NDArray[np.bool_] | None, *parts: NDArray[Any]
) -> pa.Array:
    bits = None
    if present is not None and not present.all():
        bits = pa.py_buffer(np.packbits(present, bitorder="little"))
    buffers = [pa.py_buffer(np.ascontiguousarray(part)) for part in parts]
    return pa.Array.from_buffers(kind, rows, [bits, *buffers])
