"""What every format hands to the reader, and the limits that they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

MAX_LINE = 1_000_000
MAX_COLUMNS = 10_000
BLOCK_CELLS = 500_000
SAMPLE_ROWS = 1000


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
    opening: str = ""


@dataclass(frozen=True)
class Block:
    """Consecutive rows, as one Arrow array for each column, and the line of each row."""

    cells: Sequence[pa.Array]
    lines: Sequence[int]


class Table(Protocol):
    """An open file of one format."""

    names: list[str]
    has_header: bool
    delimiter: str
    declared: dict[int, list[str] | None]
    """By column: the categories that the file declares, or None where it declares numbers."""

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


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise Fault(f"it has more than {MAX_COLUMNS:,} columns, which is the limit")


def changed_log() -> Fault:
    return Fault("the rows that were read before have since been changed or removed")
