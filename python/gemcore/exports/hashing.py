"""64-bit fingerprints of cells and rows, which are the same in every process and version."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core

type Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


def value_hashes(values: NDArray[Any]) -> Hashes:
    """Of floats or strings. A missing value gives 0, in a column of either kind."""
    if values.dtype != object:
        bits = (values + 0.0).view(np.uint64) + np.uint64(1)  # adding 0.0 makes -0.0 positive
        return np.where(np.isnan(values), np.uint64(0), bits)
    texts, codes = core.factorize(values.tolist())
    hashes = [1 + zlib.crc32(text.encode()) if isinstance(text, str) else 0 for text in texts]
    return np.array(hashes, np.uint64).take(codes)


def mixed(hashes: Hashes, more: Hashes) -> Hashes:
    """The fingerprints of rows with one more column."""
    hashes = (hashes ^ more ^ (more >> np.uint64(32))) * _ODD + _ODD
    return hashes ^ (hashes >> np.uint64(29))
