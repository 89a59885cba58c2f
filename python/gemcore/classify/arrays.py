"""Arrays as the core likes them."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Singles = NDArray[np.float32]
type Codes = NDArray[np.int32]

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector load spans two."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % _CACHE_LINE)


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    if not array.ctypes.data % _CACHE_LINE:
        return array
    moved = aligned_zeros(array.shape, array.dtype)
    moved[:] = array
    return moved


def enlarged(array: NDArray[Any], *shape: int, fill: float = 0) -> NDArray[Any]:
    """A copy that is filled up to this shape, in a tenth of the time that `np.pad` takes."""
    larger = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
