"""Values as the cells of a line of output, in CSV or in JSON Lines."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gemcore.checks import Bools, Floats
from gemcore.tables.arrays import from_numpy

_HEADS = np.array([f"{head / 1000:.3f}" for head in range(1001)], "S5")
_TAILS = np.array([f"{tail:03}," for tail in range(1000)], "S4")
_SPECIAL = re.compile(r'[,"\r\n]|\0[-+=@\t]')
_FORMULA = re.compile(r"(?![-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?$)[-+=@\t\r]")


class Csv:
    _blank = ""

    def __init__(self, short: bool = False) -> None:
        self._short = short

    def texts(self, values: Iterable[str | None]) -> list[str]:
        """Users' text. An apostrophe keeps a spreadsheet from taking a cell for a formula."""
        cells: list[Any] = list(values)
        distinct = set(cells)
        if None not in distinct and not _SPECIAL.search("\0" + "\0".join(distinct)):
            return cells
        escaped = {cell: _escape(cell or "") for cell in distinct}
        return [escaped[cell] for cell in cells]

    def values(self, values: Iterable[Any]) -> list[str]:
        return self.texts(value_text(value, self._short) for value in values)

    def column(self, cells: NDArray[Any]) -> list[str]:
        """Of text or of numbers. Arrow writes numbers five times as fast as Python does."""
        if cells.dtype == object:
            return self.texts(cells.tolist())
        if self._short:
            return self.values(cells.tolist())
        texts: list[str] = from_numpy(cells).cast(pa.string()).to_pylist()
        for row in np.flatnonzero(cells != cells).tolist():
            texts[row] = self._blank
        return texts

    def shares(self, shares: Floats, blank: Bools) -> list[Sequence[str]]:
        """The columns of a table of numbers from 0 to 1, which are here already joined."""
        cells = _joined_shares(shares)
        for row in np.flatnonzero(blank):
            cells[row] = "," * (shares.shape[1] - 1)
        return [cells]

    def header(self, names: list[str]) -> str:
        return ",".join(self.texts(names)) + "\n"

    def lines(self, names: list[str], rows: Iterable[Sequence[str]]) -> str:
        lines = "\n".join(map(",".join, rows))
        return lines + "\n" * bool(lines)


class JsonLines(Csv):
    _blank = "null"

    def texts(self, values: Iterable[str | None]) -> list[str]:
        cells = list(values)
        written = {cell: json.dumps(cell or None) for cell in set(cells)}
        return [written[cell] for cell in cells]

    def values(self, values: Iterable[Any]) -> list[str]:
        plain = (value.item() if isinstance(value, np.generic) else value for value in values)
        return [json.dumps(value if value_text(value, False) else None) for value in plain]

    def shares(self, shares: Floats, blank: Bools) -> list[Sequence[str]]:
        rows = [row.split(",") for row in _joined_shares(shares)]
        for row in np.flatnonzero(blank):
            rows[row] = ["null"] * shares.shape[1]
        return list(zip(*rows, strict=True))

    def header(self, names: list[str]) -> str:
        return ""

    def lines(self, names: list[str], rows: Iterable[Sequence[str]]) -> str:
        keys = (json.dumps(name).replace("%", "%%") for name in names)
        line = "{" + ", ".join(f"{key}: %s" for key in keys) + "}\n"
        return "".join([line % tuple(row) for row in rows])


def value_text(value: Any, short: bool) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return f"{value:.6g}" if short and isinstance(value, float) else str(value)


def _joined_shares(shares: Floats) -> list[str]:
    """To six decimals. Formatting them one by one would take as long as the classifier does."""
    heads, tails = np.divmod(np.rint(shares * 1e6).astype(np.int32, order="C"), 1000)
    cells = np.empty(shares.shape, [("head", _HEADS.dtype), ("tail", _TAILS.dtype)])
    cells["head"], cells["tail"] = _HEADS[heads], _TAILS[tails]
    cells.view(np.uint8)[:, -1] = ord("\n")
    return cells.tobytes().decode().splitlines()


def _escape(cell: str) -> str:
    cell = "'" + cell if _FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,"\r\n]', cell) else cell
