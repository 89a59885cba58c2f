"""A table in any text format: chooses the parser, feeds it whole lines and keeps the position."""

import zlib
from collections.abc import Callable, Collection, Iterator
from typing import Protocol

from gemcore.tables import arff, jsonl
from gemcore.tables.blocks import (
    BLOCK_CELLS,
    MAX_LINE,
    OPENING_CHARACTERS,
    SAMPLE_ROWS,
    Block,
    Declared,
    Fault,
    Position,
    changed_log,
    checksum,
)
from gemcore.tables.delimited import Delimited
from gemcore.tables.layout import LAYOUT_LINES, find_layout
from gemcore.tables.lines import Lines, Text

_MAX_HEAD = 8 * MAX_LINE
_CHUNKS = 2  # read at a time, once the layout is known
_BURST_SECONDS = 0.01  # a pipe that pauses for longer has sent what it has
_OPEN_QUOTE = "a quote opens here and is never closed"


class Parser(Protocol):
    names: list[str]
    has_header: bool
    delimiter: str
    declared: Declared

    def parse(self, text: Text) -> tuple[Block, int]:
        """The rows, and how many lines they took."""


class TextTable:
    def __init__(
        self,
        lines: Lines,
        expected: Collection[str],
        header_line: int | None,
        note: Callable[[str], None],
        from_sheet: bool = False,
    ) -> None:
        self._lines, self._from_sheet = lines, from_sheet
        self._note = note
        self._position = Position()
        self._parser = parser = self._open(expected, header_line)
        self.names, self.has_header = parser.names, parser.has_header
        self.delimiter, self.declared = "" if from_sheet else parser.delimiter, parser.declared
        self._most_rows = max(1, BLOCK_CELLS // len(self.names))

    def _open(self, expected: Collection[str], header_line: int | None) -> Parser:
        lines = self._lines
        while True:
            lines.extend()
            full = lines.size > _MAX_HEAD
            wanted = SAMPLE_ROWS + LAYOUT_LINES + (header_line or 0)
            if lines.ended or full or len(lines) > wanted or not lines.source.ready(_BURST_SECONDS):
                parser = self._try_parser(expected, header_line, final=lines.ended or full)
                if parser is not None:
                    return parser

    def _try_parser(
        self, expected: Collection[str], header_line: int | None, final: bool
    ) -> Parser | None:
        lines = self._lines
        head = str(lines.peek())
        if lines.ended and len(lines) < 2:  # too little to do without an unfinished line
            head += lines.rest.decode() + "\n"
        if arff.OPENING.match(head):
            data = arff.DATA_LINE.search(head)
            if data is None and final:
                raise Fault("the ARFF header has no @data line")
            if data is None or not (final or head[data.end() :].strip()):
                return None
            lines.drop(head.count("\n", 0, data.end()))
            return arff.Arff(head[: data.start()])
        parser: Parser
        if jsonl.OPENING.match(head):
            parser = jsonl.JsonLines(_first_lines(head, SAMPLE_ROWS), self._note)
        elif not final and all(line.startswith("%") for line in head.split("\n") if line.strip()):
            return None
        else:
            top = _first_lines(head, LAYOUT_LINES + (header_line or 0))
            layout = find_layout(top, expected, header_line, "," if self._from_sheet else "")
            if not (final or layout.settled or len(lines) > LAYOUT_LINES):
                return None
            parser = Delimited(layout)
            if layout.header and layout.start > layout.header.end:
                self._note(f"line {layout.start} is taken for a row of units, and is left out")
            if layout.start > len(lines):
                lines.rest = b""
            lines.drop(layout.start)
        if not parser.names and header_line and head.strip():
            raise Fault(f"it has nothing from line {header_line:,} on (--header-line)")
        if not parser.names:
            raise Fault("it is empty")
        return parser

    def sample(self) -> Block:
        lines = self._lines
        text = lines.peek(min(5 * SAMPLE_ROWS, self._most_rows))
        if not str(text).strip():
            text = Text.of((lines.rest.decode() if lines.ended else "") + "\n", lines.number)
        return self._parser.parse(text)[0]

    def skip_to(self, position: Position) -> bool:
        lines, position = self._lines, position.without_text()
        if not position.offset:
            return True
        while not len(lines) and lines.extend():
            pass
        if checksum(str(lines.peek(1))[:-1][:OPENING_CHARACTERS]) != position.first_row:
            return False
        size = min(position.offset, OPENING_CHARACTERS)
        while len(head := str(lines.peek())) < size:
            if not (lines.source.ready(_BURST_SECONDS) and lines.extend()):
                break
        if len(head) < size and not lines.source.live:
            raise changed_log()
        if checksum(head[:size]) != position.head:
            return False
        while (left := position.offset - self._position.offset) > 0:
            if not len(lines) and not lines.extend() and not len(lines):
                break
            text = lines.peek()
            self._advance(text if lines.size <= left else Text.of(str(text)[:left], text.line))
        if self._position != position:
            raise changed_log()
        return True

    def blocks(self, rows: int) -> Iterator[tuple[Block, Position]]:
        lines = self._lines
        count = rows = min(rows, self._most_rows)
        while len(lines) or lines.extend() or len(lines):
            # Each block costs the threads many turns at the GIL, so a file's are made full.
            if len(lines) < count and lines.size < _MAX_HEAD and not lines.source.live:
                lines.extend(_CHUNKS)
            text = lines.peek(count)
            if not text.lines:
                continue
            block, used = self._parser.parse(text)
            if used:
                self._advance(text if used == text.lines else lines.peek(used))
                count = rows
                yield block, self._position
            elif len(str(text)) > MAX_LINE:
                raise Fault(_OPEN_QUOTE, lines.number)
            elif count < len(lines):  # a quoted cell runs past these lines
                count *= 2
            elif not lines.extend():
                return

    def share_read(self) -> float | None:
        source, given = self._lines.source, self._position.offset
        if not source.size:
            return None
        return float(source.file.tell() / source.size * given / max(given + self._lines.size, 1))

    def unfinished(self) -> Block | None:
        lines = self._lines
        text = (lines.peek().data + lines.rest).decode() + "\n"
        if not text.strip():
            return None
        if text.endswith("\ufffd\n"):
            raise Fault("the file ends in the middle of a character", lines.number + len(lines))
        block, used = self._parser.parse(Text.of(text, lines.number))
        if used <= len(lines):
            raise Fault(_OPEN_QUOTE, lines.number + used)
        return block

    def _advance(self, text: Text) -> None:
        self._lines.drop(text.lines)
        before, opening = self._position, ""
        if before.offset < OPENING_CHARACTERS:
            opening = str(text)[: OPENING_CHARACTERS - before.offset]
        self._position = Position(
            before.offset + len(text.data if text.data.isascii() else str(text)),
            zlib.crc32(text.data, before.checksum),
            first_row=before.first_row if before.offset else checksum(opening.partition("\n")[0]),
            head=checksum(opening, before.head),
        )


def _first_lines(text: str, count: int) -> str:
    """At most `count` lines, and fewer if they are very long."""
    end = text.find("\n", MAX_LINE // 2) + 1
    lines = text.split("\n", count)[:-1]
    kept = max(text.count("\n", 0, end), 10) if end else count
    return "".join(line + "\n" for line in lines[:kept])
