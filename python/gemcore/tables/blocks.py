"""What every format hands to the reader, and the limits that they share."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import pyarrow as pa

MAX_LINE = 1_000_000
MAX_COLUMNS = 10_000
BLOCK_CELLS = 500_000
SAMPLE_ROWS = 1000
OPENING_CHARACTERS = 4096

type Declared = dict[int, list[str] | str | None]
"""By column, what a file declares: its categories, "string", "date", or None for numbers."""


class TableError(ValueError):
    """A table cannot be read. The message gives the file, the line, the column and the cause."""


class Fault(Exception):
    """A cause and its place, raised where the file's name is not known."""

    def __init__(self, cause: str, line: int | None = None, column: str | None = None) -> None:
        super().__init__(cause)
        self.line = line
        self.column = column


@dataclass(frozen=True)
class Position:
    """How much of a log's data has been read, and the means to recognise it again."""

    offset: int = 0  # characters of text, or rows of Parquet
    checksum: int = 0
    opening: str = ""  # its first characters, which only gemcore 0.1 kept
    first_row: int = 0  # the checksum of that row,
    head: int = 0  # and of the first OPENING_CHARACTERS

    def without_text(self) -> Position:
        if not self.opening:
            return self
        first_row = checksum(self.opening.partition("\n")[0])
        return replace(self, opening="", first_row=first_row, head=checksum(self.opening))


@dataclass(frozen=True)
class Block:
    """Consecutive rows, as one Arrow array for each column, and the line of each row."""

    cells: Sequence[pa.Array]
    lines: Sequence[int]
    left_out: Sequence[tuple[int, str]] = ()  # other lines that held something, and what


class Table(Protocol):
    """An open file of one format."""

    names: list[str]
    has_header: bool
    delimiter: str
    """Empty where the format tells numbers from text."""
    declared: Declared

    def sample(self) -> Block:
        """The first rows, which stay unread."""

    def skip_to(self, position: Position) -> bool:
        """Pass over what was read before. False, with nothing read, if this is another log."""

    def blocks(self, rows: int) -> Iterator[tuple[Block, Position]]:
        """The finished rows, at most `rows` at a time, each with the position after them."""

    def share_read(self) -> float | None:
        """How much of a file `blocks` has given, from 0 to 1; None for a pipe."""

    def unfinished(self) -> Block | None:
        """What is left after `blocks`: a last row that no line end closes."""


def checksum(text: str, before: int = 0) -> int:
    return zlib.crc32(text.encode(), before)


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise Fault(f"it has more than {MAX_COLUMNS:,} columns, which is the limit")


class ChangedLog(Fault):
    pass


def changed_log() -> Fault:
    return ChangedLog("the rows that were read before have since been changed or removed")
