"""Lines of output, and their text in CSV or in JSON Lines.

Arrow joins the cells, since it is quicker than Python and lets the model work meanwhile.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.tables.arrays import (
    from_fixed_width,
    from_numpy,
    from_texts,
    scalar_text,
    text_bytes,
)

# The eight characters of a probability are those of its thousandths and those of the rest.
_HEADS = np.array([f"{head / 1000:.3f}" for head in range(1001)], "S8").view(np.uint64)
_TAILS = np.array([f"\0\0\0\0\0{tail:03}" for tail in range(1000)], "S8").view(np.uint64)
_SPECIAL = [*',"\r\n', *("\0" + sign for sign in "-+=@\t")]  # NUL stands for a cell's start
_FORMULA = re.compile(r"(?![-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?$)[-+=@\t\r]")


@dataclass(frozen=True)
class Lines:
    """By column, with the rows' numbers first. None and NaN are empty cells."""

    columns: Sequence[NDArray[Any]] = ()
    probabilities: Floats | None = None  # a row for each of the last columns, with six decimals

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[Any]]) -> Lines:
        return cls([np.array(column, object) for column in zip(*rows, strict=True)])

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def led_by(self, columns: list[NDArray[Any]]) -> Lines:
        return Lines([*columns, *self.columns], self.probabilities)

    def after(self, row: int) -> Lines:
        if not self:
            return self
        kept, last = self.columns[0] > row, self.probabilities
        return Lines([each[kept] for each in self.columns], last if last is None else last[:, kept])


class Csv:
    def __init__(self, short: bool = False) -> None:
        self._short = short

    def header(self, names: list[str]) -> bytes:
        return (",".join(self._texts(names)) + "\n").encode(errors="replace")

    def text(self, names: list[str], lines: Lines) -> memoryview:
        columns = list(map(self._cells, lines.columns))
        if lines.probabilities is not None:
            columns += _six_decimals(lines.probabilities)
        characters, edges = text_bytes(self._lines(names, columns))
        characters[edges[1:] - 1] = ord("\n")
        return characters.data

    def _lines(self, names: list[str], columns: list[pa.Array]) -> pa.Array:
        """Each ends in a spare character, which saves joining them to their line ends."""
        return _joined([*columns, scalar_text("")], ",", blank="")

    def _cells(self, column: NDArray[Any]) -> pa.Array:
        if column.dtype != object and not self._short:
            return from_numpy(column, ~np.isnan(column) if column.dtype == float else None).cast(
                pa.string()
            )
        values = column.tolist()
        distinct, codes = core.factorize(values)
        if not set(map(type, distinct)) <= {str, type(None)}:
            return from_texts(self._values(values))
        texts: list[Any] = [text or "" for text in distinct]
        return from_texts(self._texts(texts)).take(from_numpy(codes))

    def _texts(self, texts: list[str]) -> list[str]:
        """Users' text. An apostrophe keeps a spreadsheet from taking a cell for a formula."""
        whole = "\0" + "\0".join(texts)
        # A search for one character is many times quicker than one for two.
        is_special = any(mark[-1] in whole and mark in whole for mark in _SPECIAL)
        return list(map(_escape, texts)) if is_special else texts

    def _values(self, values: list[Any]) -> list[str]:
        return self._texts([_value_text(value, self._short) for value in values])


class JsonLines(Csv):
    def header(self, names: list[str]) -> bytes:
        return b""

    def _lines(self, names: list[str], columns: list[pa.Array]) -> pa.Array:
        pieces: list[Any] = []
        for name, cells in zip(names, columns, strict=True):
            pieces += [scalar_text(f"{', ' if pieces else '{'}{json.dumps(name)}: "), cells]
        return _joined([*pieces, scalar_text("}\n")], "", blank="null")

    def _texts(self, texts: list[str]) -> list[str]:
        return [json.dumps(text or None) for text in texts]

    def _values(self, values: list[Any]) -> list[str]:
        plain = (value.item() if isinstance(value, np.generic) else value for value in values)
        return [json.dumps(value if _value_text(value, False) else None) for value in plain]


def _value_text(value: Any, short: bool) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return f"{value:.6g}" if short and isinstance(value, float) else str(value)


def _six_decimals(probabilities: Floats) -> list[pa.Array]:
    """Formatting them one by one would take as long as the classifier does."""
    millionths = np.rint(np.fmax(probabilities, 0) * 1e6).astype(np.int64)
    heads = millionths // 1000
    characters = _HEADS.take(heads) | _TAILS.take(millionths - 1000 * heads)
    cells = from_fixed_width(characters.ravel(), present=~np.isnan(probabilities).ravel())
    rows = probabilities.shape[1]
    return [cells[start : start + rows] for start in range(0, len(cells), rows)]


def _joined(pieces: list[Any], separator: str, blank: str) -> pa.Array:
    options = pc.JoinOptions("replace", blank)
    return pc.binary_join_element_wise(*pieces, scalar_text(separator), options=options)


def _escape(cell: str) -> str:
    cell = "'" + cell if _FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,"\r\n]', cell) else cell
