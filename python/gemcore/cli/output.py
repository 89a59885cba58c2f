"""CSV output that a resumed run continues with no row lost or repeated."""

import os
import re
import stat
import sys
import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np

from gemcore.checks import Floats
from gemcore.cli.console import CommandError

_HEADS = np.array([f"{head / 1000:.3f}" for head in range(1001)], "S5")
_TAILS = np.array([f"{tail:03}," for tail in range(1000)], "S4")
_SPECIAL = re.compile(r'[,"\r\n]|\0[-+=@\t]')
_FORMULA = re.compile(r"(?![-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?$)[-+=@\t\r]")


@dataclass(frozen=True)
class Written:
    """How much of an output file is final."""

    size: int = 0
    checksum: int = 0


class Output:
    """A file, or standard output if `path` is "-".

    A file is cut back to what had been `written` when the state was saved, since the rows after
    that will be read again.
    """

    def __init__(
        self, path: str, header: Sequence[str], written: Written | None, resources: ExitStack
    ) -> None:
        self.written = Written()
        self.can_retract = path != "-" and (os.path.isfile(path) or not os.path.exists(path))
        self._file: IO[bytes] = sys.stdout.buffer
        if self.can_retract and written and written.size and os.path.exists(path):
            self._file = resources.enter_context(open(path, "r+b"))  # noqa: SIM115
            self._continue(path, written)
        elif path != "-":
            self._file = resources.enter_context(open(path, "wb"))  # noqa: SIM115
        appending = self.written.size or (written and _holds_data(self._file))
        self._header = "" if appending else ",".join(text_cells(_distinct(header))) + "\n"
        self.is_terminal = self._file.isatty()

    def write(self, rows: Iterable[Sequence[str]]) -> None:
        """Write rows of finished cells, after the header if that is still due."""
        lines = "\n".join(map(",".join, rows))
        data = (self._header + lines + "\n" * bool(lines)).encode(errors="replace")
        self._header = ""
        rest = memoryview(data)
        while rest:  # unbuffered standard output may take only a part
            rest = rest[self._file.write(rest) :]
        self._file.flush()
        self._count(data)

    def sync(self) -> None:
        if self.can_retract:
            os.fsync(self._file.fileno())

    def _continue(self, path: str, written: Written) -> None:
        while data := self._file.read(min(1 << 20, written.size - self.written.size)):
            self._count(data)
        if self.written != written and self.written.size:
            raise CommandError(
                f"{path} is not the output that the state goes with, or it has been changed. "
                "It is left as it is; move it away, or name another file"
            )
        self._file.truncate(self.written.size)

    def _count(self, data: bytes) -> None:
        self.written = Written(
            self.written.size + len(data), zlib.crc32(data, self.written.checksum)
        )


def text_cells(values: Iterable[str | None]) -> list[str]:
    """Users' text as CSV cells. An apostrophe keeps a spreadsheet from taking one for a formula."""
    cells = [value or "" for value in values]
    distinct = set(cells)
    if not _SPECIAL.search("\0" + "\0".join(distinct)):
        return cells
    escaped = {cell: _escape(cell) for cell in distinct}
    return [escaped[cell] for cell in cells]


def share_cells(shares: Floats) -> list[str]:
    """Each row of numbers from 0 to 1 as its cells, to six decimals and already joined.

    Formatting them one by one would take as long as the classifier does.
    """
    heads, tails = np.divmod(np.rint(shares * 1e6).astype(np.int32, order="C"), 1000)
    cells = np.empty(shares.shape, [("head", _HEADS.dtype), ("tail", _TAILS.dtype)])
    cells["head"], cells["tail"] = _HEADS[heads], _TAILS[tails]
    cells.view(np.uint8)[:, -1] = ord("\n")
    return cells.tobytes().decode().splitlines()


def _escape(cell: str) -> str:
    cell = "'" + cell if _FORMULA.match(cell) else cell
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,"\r\n]', cell) else cell


def _distinct(names: Sequence[str]) -> list[str]:
    """Users' columns come before ours, except for `row`, and keep their names."""
    taken: dict[str, None] = {}
    for name in [*names[1:], names[0]]:
        while name in taken:
            name += "_"
        taken[name] = None
    *others, first = taken
    return [first, *others]


def _holds_data(file: IO[bytes]) -> bool:
    """As standard output does after `>> advice.csv`."""
    try:
        status = os.fstat(file.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 0
