"""Categories, words and sparse cells as hashed tokens, which follow a row's inputs.

A token is one cell, a NaN with a payload: see cpp/gemcore/classify/tokens.hpp.
"""

import re
import zlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints

MOST_TOKENS = 100_000  # in one row
COLUMNS = 1 << core.COLUMN_BITS  # that tokens can tell apart

_WORDS = re.compile(r"\w+")
_LONGEST_CATEGORY = 8  # words; a longer text will hardly come again
_HASH_MASK = (1 << core.HASH_BITS) - 1
_NAN, _IS_PART, _ONE = 0xFFF << 51, 1 << core.KEY_BITS - 1, 0x3F80 << core.KEY_BITS


class Tokens(NamedTuple):
    """Those of one column, or of one sparse matrix."""

    starts: Ints  # of each row, and the end
    cells: Floats

    @classmethod
    def of_values(cls, column: int, values: list[Hashable], which: Ints) -> Tokens:
        """Each row has the value that `which` names, or none for -1."""
        found = [value_tokens(column, value) for value in values]
        bits = np.array([token for tokens in found for token in tokens], np.int64)
        starts = np.array([0, 0, *map(len, found)]).cumsum()
        return cls(starts, bits.view(np.float64)).take(which + 1)

    @classmethod
    def of_sparse(cls, starts: Ints, columns: Ints, values: Floats) -> Tokens:
        largest = np.finfo(np.float32).max / 2
        halves = values.clip(-largest, largest).astype(np.float32).view(np.uint32) >> 16
        bits = halves.astype(np.int64) << core.KEY_BITS | columns & _HASH_MASK | _NAN | _IS_PART
        return cls(starts, bits.view(np.float64))

    def take(self, rows: Ints) -> Tokens:
        firsts = self.starts[rows]
        counts = self.starts[rows + 1] - firsts
        starts = np.append(0, counts.cumsum())
        return Tokens(
            starts, self.cells[np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(counts)]
        )


def value_tokens(column: int, value: Any) -> list[int]:
    """The bits of a value's tokens: one for the whole, and one for each word if it has spaces."""
    text = value if type(value) is str else _as_text(value)
    base = _NAN | _ONE | column % COLUMNS << core.HASH_BITS
    if " " not in text and "\n" not in text:
        return [base | _hash(text, column)]
    words = dict.fromkeys(_WORDS.findall(text.lower()))
    whole = text if len(words) <= _LONGEST_CATEGORY else f"{len(words).bit_length()} bits of words"
    return [base | _hash(whole, column), *(base | _IS_PART | _hash(w, column) for w in words)]


def column_of(cells: Floats) -> Ints:
    """The column of each token, modulo `COLUMNS`; -1 for any other cell."""
    bits = cells.view(np.int64)
    is_token = (bits >> 51 == 0xFFF) & (bits >> core.KEY_BITS & 0x7FFF != 0)
    return np.where(is_token, bits >> core.HASH_BITS & COLUMNS - 1, -1)


def most_in_a_row(tokens: list[Tokens], argument: str) -> int:
    counts = sum((np.diff(each.starts) for each in tokens), np.zeros(1, np.int64))
    if (most := int(counts.max(initial=0))) > MOST_TOKENS:
        raise ValueError(
            f"{argument} has {most:,} different words or sparse cells at row {counts.argmax()}, "
            f"and the limit is {MOST_TOKENS:,}"
        )
    return most


def row_numbers(part: slice | Ints, rows: int) -> Ints:
    return np.arange(*part.indices(rows)) if isinstance(part, slice) else part


def blank_rows_with(tokens: list[Tokens], rows: Ints, width: int) -> Floats:
    """Those rows, each as `width` NaNs and then its tokens."""
    taken = [each.take(rows) for each in tokens]
    cells = width + (int(np.max(sum(np.diff(each.starts) for each in taken))) if taken else 0)
    found = np.full((len(rows), cells), np.nan)
    free = np.arange(len(rows)) * cells + width
    for starts, values in taken:
        counts = np.diff(starts)
        found.ravel()[np.arange(len(values)) + (free - starts[:-1]).repeat(counts)] = values
        free += counts
    return found


def _as_text(value: Any) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | bool) and value == int(value):
        value = int(value)  # a column of codes turns into floats wherever it has a gap
    return str(value)


def _hash(text: str, column: int) -> int:
    return zlib.crc32(text.encode(errors="replace"), column) & _HASH_MASK
