"""Whole lines of text out of bytes, with every kind of line end made a line feed."""

import codecs
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gemcore.tables.blocks import MAX_LINE, Fault
from gemcore.tables.source import Source

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 1 << 16


class Text(NamedTuple):
    """Whole lines in UTF-8. They stay bytes, since that is what Arrow parses."""

    data: bytes
    line: int  # the number of the first
    lines: int

    @classmethod
    def of(cls, text: str, line: int) -> Text:
        return cls(text.encode(), line, text.count("\n"))

    def __str__(self) -> str:
        return self.data.decode()

    @property
    def numbers(self) -> range:
        return range(self.line, self.line + self.lines)


class Lines:
    """A window on the text: the whole lines that have arrived and have not been dropped."""

    def __init__(self, source: Source, encoding: str | None, note: Callable[[str], None]) -> None:
        self.source, self._note = source, note
        self.number = 1  # of the first line in the window
        self.rest = b""  # what follows the last line end
        self.ended = False
        self._data = b""
        self._edges = np.zeros(1, np.int64)  # where each line starts, and where the last one ends
        self._after_return = False
        self._ahead = source.read()
        self._encoding = ""
        self._decoder: codecs.IncrementalDecoder = codecs.getincrementaldecoder("utf-8")()
        if encoding:
            self._decode_as(encoding)
        elif source.live or b"\0" in self._ahead:  # other files wait for text that is not ASCII
            self._detect_encoding(self._ahead)

    def __len__(self) -> int:
        return len(self._edges) - 1

    @property
    def size(self) -> int:
        """The bytes in the window."""
        return int(self._edges[-1] - self._edges[0])

    def peek(self, lines: int | None = None) -> Text:
        """The window, or its first `lines` lines."""
        lines = len(self) if lines is None else min(lines, len(self))
        return Text(self._data[self._edges[0] : self._edges[lines]], self.number, lines)

    def drop(self, lines: int) -> None:
        lines = min(lines, len(self))
        self._edges, self.number = self._edges[lines:], self.number + lines

    def extend(self, chunks: int = 1) -> bool:
        """Read once more, waiting if need be. False at the end of the input."""
        if self.ended:
            return False
        chunk, self._ahead = self._ahead or self.source.read(chunks), b""
        self.ended = not chunk
        data = self._unify_line_ends(self._as_utf_8(chunk))
        ends = 1 + np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        if len(ends):
            old, edges = self.peek().data + self.rest, self._edges - self._edges[0]
            self._data, self.rest = old + memoryview(data)[: ends[-1]], data[ends[-1] :]
            self._edges = np.append(edges, len(old) + ends)
        else:
            self.rest += data
        for line in np.flatnonzero(np.diff(self._edges) > MAX_LINE).tolist():
            self._check_length(self._data[self._edges[line] : self._edges[line + 1] - 1], line)
        self._check_length(self.rest, len(self))
        return not self.ended

    def _check_length(self, data: bytes, line: int) -> None:
        if len(data) > MAX_LINE and len(data.decode()) > MAX_LINE:
            cause = f"the line is longer than {MAX_LINE:,} characters, which is the limit"
            raise Fault(cause, self.number + line)

    def _unify_line_ends(self, data: bytes) -> bytes:
        # A final "\r" ends its line at once, so that a live pipe is not kept waiting.
        if data:
            data = data.removeprefix(b"\n") if self._after_return else data
            self._after_return = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

    def _decode_as(self, encoding: str) -> None:
        self._encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)()

    def _detect_encoding(self, data: bytes) -> None:
        if data.isascii() and b"\0" not in data:
            self._decode_as("utf-8")
            return
        import chardet  # slow to import

        accent = re.search(rb"[\x80-\xff]", data)
        sample = data[max(0, accent.start() - 1000) // 4 * 4 if accent else 0 :][:_SAMPLE_BYTES]
        found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
        self._decode_as(found["encoding"] or "utf-8")
        if not self._encoding.startswith("utf"):
            self._note(f"the text is taken to be {self._encoding}, which is a guess (--encoding)")

    def _as_utf_8(self, chunk: bytes) -> bytes:
        if self._encoding in ("", "utf-8") and chunk.isascii() and not self._decoder.getstate()[0]:
            return chunk
        if not self._encoding:
            self._ahead = self.source.read()  # the chunk may end within its first such character
            self._detect_encoding(chunk + self._ahead)
        try:
            text = self._decoder.decode(chunk)
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].count(b"\n")
            cause = f"the text is not {self._encoding}; give its encoding (--encoding)"
            raise Fault(cause, self.number + len(self) + before) from None
        if self.number + len(self) == 1 and not self.rest:
            text = text.removeprefix("\ufeff")
        cut_short = not chunk and self._decoder.getstate()[0]
        return (text + "\ufffd" if cut_short else text).encode()
